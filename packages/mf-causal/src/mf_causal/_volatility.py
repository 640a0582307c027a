"""How much each unit or cluster moves from one period to the next, which sizes its errors."""

import numpy as np
from scipy.sparse import csr_array

from mf_core.base import Floats, Indices

POOLED_STEPS = 4  # a group's volatility is shrunk to the median, as if by this many more periods
FLOORS = np.geomspace(0.02, 8, 7)  # variance that is common to all, over the median volatility


def group_means(values: Floats, groups: Indices, weights: Floats, count: int) -> Floats:
    """Return each group's weighted mean of its known values (count, columns), or NaN where it has none."""
    adder = csr_array((weights, (groups, np.arange(len(groups)))), (count, len(groups)))
    totals = adder @ np.isfinite(values).astype(float)
    return np.asarray(adder @ np.nan_to_num(values) / np.where(totals > 0, totals, np.nan))


def mean_squares(steps: Floats) -> tuple[Floats, Indices]:
    """Return the mean square of each row's known steps, which is zero if it has none, and their number."""
    counts = np.isfinite(steps).sum(1)
    return np.nansum(steps**2, 1) / counts.clip(min=1), counts


class Volatility:
    """The groups' volatilities: the mean squares of their residuals' steps from one period to the next."""

    def __init__(self, residuals: Floats, groups: Indices, weights: Floats) -> None:
        steps, count = np.diff(residuals), groups.max() + 1
        means = group_means(steps, groups, weights, count)
        self._steps = means
        # A few periods may show a small cluster as calm, but the spread of its units says how calm it can be.
        spread = np.nan_to_num(group_means((steps - means[groups]) ** 2, groups, weights, count))
        sizes = np.bincount(groups, weights) ** 2 / np.bincount(groups, weights**2)
        self._least = spread.sum(1) / np.isfinite(means).sum(1).clip(min=1) / (sizes - 1).clip(min=1)

    def of(self, group: int, controls: Indices) -> tuple[float, Floats]:
        """Return the volatility of the group and of each control, in the group's periods, over the controls' median."""
        rows = np.r_[group, controls]
        squares, counts = mean_squares(self._steps[rows][:, np.isfinite(self._steps[group])])
        own = np.maximum(squares, self._least[rows]) + 1e-12
        own /= np.median(own[1:])
        shrunk = np.maximum((counts * own + POOLED_STEPS * np.minimum(1, 10 * own)) / (counts + POOLED_STEPS), 1e-12)
        shrunk = np.where(counts > 0, shrunk, 1)
        return float(shrunk[0]), shrunk[1:]


def error_ratios(ours: float, theirs: Floats, errors: Floats) -> Floats:
    """Return the size of a treated group's error over each control's.

    Volatility predicts only part of an error's variance. The controls' `errors` show how large a part.
    """
    variances = theirs + FLOORS[:, None]
    squares = (errors / (np.abs(errors).max() or 1)) ** 2 + 1e-12
    costs = np.log(variances).sum(1) + len(errors) * np.log(np.mean(squares / variances, 1))
    floor = np.exp(np.average(np.log(FLOORS), weights=np.exp((costs.min() - costs) / 4)))
    return np.asarray(((ours + floor) / (theirs + floor)) ** 0.5)
