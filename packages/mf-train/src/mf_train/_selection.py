"""Which checkpoint of a run is kept (appendix A.3)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

Errors = dict[str, float]  # by validation suite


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
