"""What a training run does, as typed values."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Literal

from numpy.random import Generator

from mf_core import InputError, NetworkConfig
from mf_core.network import Execution

from ._objective import Batch, Objective, PaperBatch

Errors = dict[str, float]  # by validation suite
Prior = Callable[[Generator], Batch | PaperBatch]


@dataclass(frozen=True)
class Selection:
    """The checkpoint with the lowest score is kept.

    With a `guarded` suite, errors are relative to those of the starting weights, which are themselves
    a candidate, and a checkpoint is ruled out if its error on that suite has risen by over `tolerance`.
    """

    mean: Callable[[Iterable[float]], float] = geometric_mean  # over a suite's batches, then over the suites
    guarded: str | None = None
    tolerance: float = 0.03

    def score(self, errors: Errors, initial: Errors) -> float:
        if self.guarded is None:
            return self.mean(errors.values())
        if errors[self.guarded] > (1 + self.tolerance) * initial[self.guarded]:
            return math.inf
        return self.mean(error / initial[suite] for suite, error in errors.items())


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, a plateau, and a cosine decay over the last `decay` of the run."""

    peak: float
    warmup: int
    decay: float = 1.0
    floor: float = 0.05

    def rate(self, step: int, steps: int) -> float:
        start = max(self.warmup, (1 - self.decay) * steps)
        progress = max(0.0, step - start) / max(1.0, steps - 1 - start)
        level = self.floor + (1 - self.floor) * (1 + math.cos(math.pi * progress)) / 2
        return self.peak * min(1.0, (step + 1) / max(1, self.warmup)) * level


@dataclass(frozen=True)
class Recipe:
    """One run of the optimiser. Change one with `dataclasses.replace`."""

    name: str  #: of the phase
    network: NetworkConfig  #: the architecture to train
    features: str | None  #: the version of the features that the priors' batches hold
    prior: Prior  #: draws the synthetic training batches
    validation: dict[str, Prior]  #: the prior of each family of validation batches
    steps: int  #: updates of the weights
    schedule: Schedule  #: of the learning rate
    objective: Objective  #: the terms of the loss
    seed: int = 0  #: of the first weights and of the batches
    weight_decay: float = 0.05  #: of the optimiser
    clip: float = 1.0  #: the greatest norm of a gradient
    averaging: float = 0.995  #: the decay of the running mean of the weights, which is what is kept; 0 for none
    validation_batches: int = 8  #: of each family
    validate_every: int = 1200  #: steps
    save_every: int = 200  #: steps
    batches: int = 1  #: averaged in each update, and shared out among the processes
    optimiser: Literal["muon", "adamw"] = "muon"  #: what updates the weight matrices
    bf16_parameters: bool = False  #: and optimiser state
    execution: Execution = field(default_factory=Execution)  #: how the network spends memory
    selection: Selection = field(default_factory=Selection)  #: which checkpoint is kept
    stages: dict[float, Prior] = field(default_factory=dict)  #: each takes over after that share of the steps
    start: str | None = None  #: the earlier phase whose selected checkpoint this one continues
    teachers: tuple[str, ...] = ()  #: the earlier phases that it distils

    def __post_init__(self) -> None:
        counts = ("steps", "batches", "validation_batches", "validate_every", "save_every")
        for name, least in (dict.fromkeys(counts, 1) | {"seed": 0}).items():
            if not isinstance(count := getattr(self, name), int) or count < least:
                raise InputError(f"a recipe's {name} must be an integer of at least {least}, got {count!r}")
        if not 0 < self.schedule.peak < math.inf:
            raise InputError(f"the learning rate must be a positive number, got {self.schedule.peak!r}")
        if self.optimiser not in ("muon", "adamw"):
            raise InputError(f"the optimiser must be muon or adamw, got {self.optimiser!r}")
        if self.teachers and self.network.drafted:
            raise InputError("only a network that reads values alone can have teachers")

    def prior_at(self, step: int) -> Prior:
        """Return the prior of the last stage that has begun by `step`, or else `prior`."""
        begun = [share for share in self.stages if step >= round(share * self.steps)]
        return self.stages[max(begun)] if begun else self.prior
