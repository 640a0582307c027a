"""What a training run does, as typed values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from mf_core._config import NetworkConfig

from ._batch import Batch
from ._objective import Objective

Prior = Callable[[Generator], Batch]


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
        return self.peak * min(1.0, (step + 1) / self.warmup) * level


@dataclass(frozen=True)
class Recipe:
    name: str
    network: NetworkConfig
    features: str | None  # the version of the features that the priors' batches hold
    prior: Prior
    validation: dict[str, Prior]
    steps: int
    schedule: Schedule
    objective: Objective
    seed: int = 0
    weight_decay: float = 0.05
    clip: float = 1.0
    averaging: float = 0.995  # the decay of the running mean of the weights, which is what is kept
    pool: int = 400  # batches prepared at a time
    passes: int = 3  # over each pool; drafts cost almost as much as the network's step
    validation_batches: int = 8  # of each family
    validate_every: int = 1200
    save_every: int = 200
