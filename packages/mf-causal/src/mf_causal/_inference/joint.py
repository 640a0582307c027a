"""Several estimates at once: their covariance, a test that all are zero, and bands that hold for all."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array
from scipy.stats import f as fisher, norm, t as student

from mf_core.base import Floats, Indices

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


def equal_p_value(averages: Sequence[Average]) -> float:
    """Return the p-value of Wald's test that the effects are equal. In logs, it is the lifts that are compared."""
    known = [each.uncertainty for each in averages if each.uncertainty]
    if len(known) < max(2, len(averages)):
        return np.nan
    units = np.array([each.counterfactual if each.in_logs else max(one.se for one in known) or 1 for each in averages])
    estimates, errors = np.transpose([(each.statistic, each.se) for each in averages]) / units
    differences = np.diff(np.eye(len(averages)), axis=0)
    spread = differences @ (_correlations(known) * errors * errors[:, None]) @ differences.T
    if not np.isfinite(estimates).all() or np.linalg.matrix_rank(spread) < len(spread):
        return np.nan
    statistic = np.diff(estimates) @ np.linalg.solve(spread, np.diff(estimates)) / len(spread)
    return float(fisher.sf(statistic, len(spread), min(each.freedom for each in known)))


def _standard_pieces(estimates: Sequence[Uncertainty]) -> tuple[csc_array, Indices]:
    """Return the pieces over their standard errors (estimates, keys), and each key's source."""
    keys = np.concatenate([each.keys for each in estimates])
    _, firsts, columns = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.repeat(np.arange(len(estimates)), [len(each.keys) for each in estimates])
    values = np.concatenate([each.pieces / (each.se or 1) for each in estimates])
    sources = np.concatenate([np.broadcast_to(each.sources, each.keys.shape) for each in estimates])
    return csc_array((values, (rows, columns)), (len(estimates), len(firsts))), sources[firsts]


def _correlations(estimates: Sequence[Uncertainty]) -> Floats:
    pieces, _ = _standard_pieces(estimates)
    return np.asarray((pieces @ pieces.T).toarray())


def _smallest_p_values(estimates: Sequence[Uncertainty]) -> Floats:
    """Draw the smallest p-value under no effect: from one treated unit's placebos, or else by a bootstrap."""
    placebos = [each.placebos / (each.se or 1) for each in estimates if each.placebos is not None]
    if len(placebos) == len(estimates) and len({each.keys.tobytes() for each in estimates}) == 1:
        squares, count = np.square(placebos), len(placebos[0])
        # Each placebo is measured against the others alone, as the treated unit is.
        largest = np.max(squares * (count - 1) / (count - squares).clip(min=1e-9), 0) ** 0.5
        return np.asarray(2 * student.sf(largest, count - 1))
    return np.asarray(2 * norm.sf(np.abs(_bootstrap(estimates)).max(1)))


def _bootstrap(estimates: Sequence[Uncertainty]) -> Floats:
    """Draw the estimates' errors, in standard units (draws, estimates).

    An error that has pretended values takes one of them, with either sign, and so keeps their heavy tails. The rest
    are normal.
    """
    rng = np.random.default_rng(0)
    pieces, sources = _standard_pieces(estimates)
    variances, directions = np.linalg.eigh((pieces[:, sources == 0] @ pieces[:, sources == 0].T).toarray())
    draws = rng.standard_normal((DRAWS, len(estimates))) @ (directions * variances.clip(min=0) ** 0.5 @ directions.T)
    for source in np.unique(sources[sources > 0]):
        values = pieces[:, sources == source].toarray().T
        values = values[np.argsort((values**2).sum(1))] * len(values) ** 0.5  # in an order that ignores the units' own
        draws += np.r_[values, -values][rng.integers(2 * len(values), size=DRAWS)]
    return np.asarray(draws)
