"""How a unit's departures from the two-way effects move in time: a few factors, and a stationary kernel.

A unit's level is free, so everything here is a statement about differences between periods.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import torch
from scipy.linalg import solve_triangular, toeplitz
from scipy.sparse import csr_array
from scipy.special import softmax
from scipy.stats import hmean

from mf_core.base import Floats, Indices, Mask
from mf_core.gaussian import factor_penalty, trusted_strength

# The memory of an AR(1), the variance of white noise beside it, and that of a drifting slope.
KERNELS = list(product((0.5, 0.8, 0.95, 0.999), (0, 0.1, 0.3, 1, 3, 10, 100), (0, 0.02, 0.2)))
# One path may be smoother than any of those, since a panel's factors take up most of its trends.
SMOOTH_KERNELS = list(product((0.8, 0.999), (0, 1, 10), (1, 10)))
FACTORS = 5
FACTOR_PENALTY = 2  # a factor must gain this many times the likelihood that the strongest one in pure noise would
POOLED_STEPS = 8  # a row's variance is shrunk to the median, as if by this many more periods
MOST_UNITS = 1_000
MOST_PERIODS = 64  # the kernel is chosen on at most this many periods, to bound the cost
VOLATILITY_PRIOR = 4  # a group's volatility is shrunk to the median, as if by this many more periods
FLOORS = np.geomspace(0.03, 30, 7)  # variance that is common to all, over the median volatility
KNEES = np.geomspace(1e-3, 1e3, 13)  # the size at which the two parts of the noise are equal, over the median size


@dataclass(frozen=True)
class Dynamics:
    covariance: Floats  # (periods, periods), of the changes since the first period
    factors: Floats  # (periods, factors), which the covariance includes
    kernel_costs: Floats  # minus twice the log likelihood of each kernel, for an average path


def fit_dynamics(residuals: Floats) -> Dynamics:
    """Fit the kernel and factors to `residuals`, which have NaN in their gaps and their rows in a random order."""
    residuals = residuals[:MOST_UNITS]
    residuals = residuals * noise_weights(residuals)[:, None] ** 0.5  # or one noisy unit would pass for a factor
    periods = residuals.shape[1]
    # The kernel is judged on the latest stretch in which most units are still seen.
    end = np.flatnonzero((counts := (~np.isnan(residuals)).sum(0)) >= counts.max() / 2)[-1] + 1
    recent = residuals[:, max(0, end - MOST_PERIODS) : max(end, min(periods, MOST_PERIODS))]
    costs = _costs(*_innovations(recent, _every_root(recent.shape[1]))).min(1)
    root = _root(periods, *KERNELS[costs.argmin()])
    innovations, known, log_variances = _innovations(residuals, root[None])
    rank = int(_costs(innovations, known, log_variances).argmin())
    _, strengths, directions = np.linalg.svd(innovations[0], full_matrices=False)
    aspect = (periods - 1) / _effective_units(known)
    noise = np.sum(strengths[rank:] ** 2) / (periods - 1 - rank) + 1e-12
    trusted = trusted_strength(torch.from_numpy(strengths[:rank] ** 2 / noise), aspect).numpy()
    factors = root @ directions[:rank].T * trusted**0.5
    paths = np.pad(np.c_[factors, root].cumsum(0), ((1, 0), (0, 0)))
    return Dynamics(paths @ paths.T, paths[:, :rank], costs)


def noise_weights(paths: Floats) -> Floats:
    """Return a weight for each row that falls with the variance of its steps: near 2 at best, and 1 at the median."""
    squares, counts = mean_squares(np.diff(paths))
    moving = squares * counts > 1e-12
    if not moving.any():
        return np.ones(len(paths))
    relative = squares / np.median(squares[moving])
    return np.asarray(2 / (1 + (counts * relative + POOLED_STEPS) / (counts + POOLED_STEPS)))


def size_noise(residuals: Floats, sizes: Floats) -> Floats:
    """Return the variance that each row's size leads one to expect, as a constant plus a part that falls with size."""
    squares, counts = mean_squares(np.diff(residuals))
    known = (counts > 0) & (sizes > sizes.min())  # a unit that has only zeros is the smallest, and shows no noise
    if not (squares[known] > 0).any():
        return np.ones(len(sizes))
    variances = 1 + np.outer(KNEES * np.median(sizes[known]), 1 / sizes)
    costs = np.log(variances[:, known]).sum(1) + known.sum() * np.log(np.mean((squares / variances)[:, known], 1))
    return np.asarray(np.exp(softmax(-costs) @ np.log(variances)))


def bridged(values: Floats) -> Floats:
    """Fill each gap with the mean of the nearest values on its two sides, or with the only one that there is."""
    if not np.isnan(values).any():
        return values
    before, after = _carried(values), _carried(values[:, ::-1])[:, ::-1]
    return (np.fmin(before, after) + np.fmax(before, after)) / 2


def _carried(values: Floats) -> Floats:
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, last, 1)


def _root(periods: int, memory: float, noise: float, drift: float) -> Floats:
    """Return the Cholesky factor of the covariance of first differences."""
    lags = np.arange(periods)
    levels = toeplitz(memory**lags / (1 - memory) + noise * (lags == 0)) / 2
    return np.linalg.cholesky(np.diff(np.diff(levels, axis=0)) + drift * toeplitz(0.9 ** lags[:-1]))


def variograms(periods: int) -> Floats:
    """Return the variance of the change over every lag (kernels, periods), for `KERNELS` and then `SMOOTH_KERNELS`."""
    memory, noise, drift = np.transpose(KERNELS + SMOOTH_KERNELS)[:, :, None]
    lags = np.arange(periods)
    drifted = np.r_[0, (2 * (0.9 ** lags[:-1]).cumsum() - 1).cumsum()]
    return np.asarray((1 - memory**lags) / (1 - memory) + noise * (lags > 0) + drift * drifted)


@lru_cache(maxsize=2)
def _every_root(periods: int) -> Floats:
    return np.array([_root(periods, *kernel) for kernel in KERNELS])


def _innovations(residuals: Floats, roots: Floats) -> tuple[Floats, Mask, Floats]:
    """Return the innovations (kernels, units, steps), where they are known, and each kernel's mean log variance.

    Unknown innovations are zero. A period that few units have is scaled up, so that every period has the same sum of
    squares.
    """
    observed = ~np.isnan(residuals)
    known = observed[:, 1:] & (observed.cumsum(1)[:, :-1] > 0)
    steps = np.nan_to_num(np.diff(_carried(residuals)))
    counts = known.sum(0).clip(min=1)
    innovations = np.array([solve_triangular(root, steps.T, lower=True, check_finite=False).T for root in roots])
    return innovations * known / counts**0.5, known, 2 * np.log(roots.diagonal(0, 1, 2)).mean(1)


def _costs(innovations: Floats, known: Mask, log_variances: Floats) -> Floats:
    """Return (kernels, ranks): minus twice the log likelihood of one unit, plus the penalty on its factors."""
    _, rows, steps = innovations.shape
    units = _effective_units(known)
    ranks = np.arange(min(FACTORS, steps // 3, int(units) // 4) + 1)
    gram = innovations @ innovations.mT if rows < steps else innovations.mT @ innovations
    strengths = np.linalg.eigvalsh(gram)[:, ::-1].clip(min=1e-12)
    leading = np.pad(np.log(strengths).cumsum(1), ((0, 0), (1, 0)))[:, ranks]
    noise = strengths[:, ::-1].cumsum(1)[:, ::-1][:, ranks] / (steps - ranks)
    penalty = FACTOR_PENALTY * factor_penalty(steps / units) * ranks
    return np.asarray(steps * log_variances[:, None] + (steps - ranks) * np.log(noise) + leading + penalty)


def _effective_units(known: Mask) -> float:
    counts = known.sum(0)
    return max(1.0, float(hmean(counts[counts > 0])) - 1) if known.any() else 1.0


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

    def __init__(self, residuals: Floats, groups: Indices, weights: Floats, noise: Floats | None = None) -> None:
        """`noise` is the variance that each unit's size leads one to expect, up to a factor."""
        steps, count = np.diff(residuals), groups.max() + 1
        means = group_means(steps, groups, weights, count)
        self._steps = means
        self._expected = np.ones(count) if noise is None else group_means(noise[:, None], groups, weights, count)[:, 0]
        # A few periods may show a small cluster as calm, but the spread of its units says how calm it can be.
        spread = np.nan_to_num(group_means((steps - means[groups]) ** 2, groups, weights, count))
        sizes = np.bincount(groups, weights) ** 2 / np.bincount(groups, weights**2)
        self._least = spread.sum(1) / np.isfinite(means).sum(1).clip(min=1) / (sizes - 1).clip(min=1)

    def of(self, group: int, controls: Indices) -> tuple[float, Floats]:
        """Return the volatility of the group and of each control, in the group's periods.

        The unit is the volatility of a median control, or less if the group's size makes it calmer than that.
        """
        rows = np.r_[group, controls]
        squares, counts = mean_squares(self._steps[rows][:, np.isfinite(self._steps[group])])
        expected = self._expected[rows] / min(self._expected[group], np.median(self._expected[controls]))
        own = np.maximum(squares, self._least[rows]) / expected + 1e-12
        own /= np.quantile(own[1:], 0.5, weights=self.likeness(group, controls), method="inverted_cdf")
        shrunk = np.maximum(
            (counts * own + VOLATILITY_PRIOR * np.minimum(1, 10 * own)) / (counts + VOLATILITY_PRIOR), 1e-12
        )
        shrunk = np.where(counts > 0, shrunk, 1) * expected
        return float(shrunk[0]), shrunk[1:]

    def likeness(self, group: int, controls: Indices) -> Floats:
        """Return each control's weight as a placebo, which falls as its size makes it noisier than the group."""
        return np.asarray(np.minimum(1, self._expected[group] / self._expected[controls]))


def error_ratios(ours: float, theirs: Floats, errors: Floats, weights: Floats) -> Floats:
    """Return the size of a treated group's error over each control's.

    Volatility predicts only part of an error's variance. The controls' `errors` show how large a part.
    """
    variances = theirs + FLOORS[:, None]
    squares = (errors / (np.abs(errors).max() or 1)) ** 2 + 1e-12
    weights = weights / weights.max()
    costs = np.log(variances) @ weights + weights.sum() * np.log(squares / variances @ weights)
    floor = np.exp(softmax(-costs / 4) @ np.log(FLOORS))
    return np.asarray(((ours + floor) / (theirs + floor)) ** 0.5)
