"""Several estimates at once: their covariance, a test that all are zero, and bands that hold for all."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import norm, t as student

from mf_core.base import Floats

from .average import Average
from .uncertainty import Uncertainty

DRAWS = 9_999


def covariance(averages: Sequence[Average]) -> Floats:
    """Return the estimates' covariance matrix, with NaN for an estimate that has no standard error."""
    known = [at for at, each in enumerate(averages) if each.uncertainty]
    correlations = np.full((len(averages), len(averages)), np.nan)
    if known:
        correlations[np.ix_(known, known)] = _correlations([each.uncertainty for each in averages if each.uncertainty])
    errors = np.array([each.se for each in averages])
    return np.asarray(correlations * errors * errors[:, None])


class Family:
    """A family of estimates, tested jointly by the smallest Student p-value of those that have a standard error."""

    def __init__(self, averages: Sequence[Average]) -> None:
        self._averages = averages
        known = [each.uncertainty for each in averages if each.uncertainty]
        self._smallest = np.sort(_smallest_p_values(known)) if known else np.zeros(0)

    @property
    def p_value(self) -> float:
        seen = [each.uncertainty.student_p_value(each.statistic) for each in self._averages if each.uncertainty]
        return float(1 + np.sum(self._smallest <= min(seen))) / (len(self._smallest) + 1) if seen else np.nan

    def half_widths(self, level: float) -> list[float]:
        """Return the half widths of uniform bands.

        If the placebos are too few to reach the level, it uses Bonferroni's bound, or their extreme if that is wider.
        """
        rank = int((1 - level) * (len(self._smallest) + 1) + 1e-9)
        tail = self._smallest[rank - 1] if rank else self._smallest.min(initial=(1 - level) / len(self._averages))
        return [
            each.se * float(student.isf(tail / 2, each.uncertainty.freedom)) if each.uncertainty else np.nan
            for each in self._averages
        ]


def _correlations(estimates: Sequence[Uncertainty]) -> Floats:
    _, columns = np.unique(np.concatenate([each.keys for each in estimates]), return_inverse=True)
    rows = np.repeat(np.arange(len(estimates)), [len(each.keys) for each in estimates])
    pieces = csr_array((np.concatenate([each.pieces / (each.se or 1) for each in estimates]), (rows, columns)))
    return np.asarray((pieces @ pieces.T).toarray())


def _smallest_p_values(estimates: Sequence[Uncertainty]) -> Floats:
    """Draw the smallest p-value under no effect: from one treated unit's placebos, or else from correlated normals."""
    placebos = [each.placebos / (each.se or 1) for each in estimates if each.placebos is not None]
    own_keys = {each.keys[-len(ranked) :].tobytes() for each, ranked in zip(estimates, placebos, strict=False)}
    if len(placebos) == len(estimates) and len(own_keys) == 1:
        squares, count = np.square(placebos), len(placebos[0])
        # Each placebo is measured against the others alone, as the treated unit is.
        largest = np.max(squares * (count - 1) / (count - squares).clip(min=1e-9), 0) ** 0.5
        return np.asarray(2 * student.sf(largest, count - 1))
    variances, directions = np.linalg.eigh(_correlations(estimates))
    root = directions * variances.clip(min=0) ** 0.5 @ directions.T
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(estimates))) @ root
    return np.asarray(2 * norm.sf(np.abs(draws).max(1)))
