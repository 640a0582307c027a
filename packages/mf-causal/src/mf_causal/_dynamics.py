"""How a unit's departures from the two-way effects move in time: a few factors, and a stationary kernel.

A unit's level is free, so everything here is a statement about differences between periods.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular, toeplitz
from scipy.stats import hmean

from mf_core.base import Floats, Mask

from ._volatility import mean_squares

# The memory of an AR(1), the variance of white noise beside it, and that of a drifting slope.
KERNELS = list(product((0.5, 0.8, 0.95, 0.999), (0, 0.1, 0.3, 1, 3, 10, 100), (0, 0.02, 0.2)))
FACTORS = 5
TOLL = 2  # a factor must gain this many times the likelihood that the strongest one in pure noise would
POOLED_STEPS = 8  # a row's variance is shrunk to the median, as if by this many more periods
MOST_UNITS = 1_000
MOST_PERIODS = 64  # the kernel is chosen on at most this many periods, to bound the cost


@dataclass(frozen=True)
class Dynamics:
    covariance: Floats  # (periods, periods), of the changes since the first period
    factors: Floats  # (periods, factors), which the covariance includes


def fit_dynamics(residuals: Floats) -> Dynamics:
    """Fit the kernel and factors to `residuals`, which have NaN in their gaps and their rows in a random order."""
    residuals = residuals[:MOST_UNITS]
    residuals = residuals * calmness(residuals)[:, None] ** 0.5  # or one noisy unit would pass for a factor
    periods = residuals.shape[1]
    # The kernel is judged on the latest stretch in which most units are still seen.
    end = np.flatnonzero((counts := (~np.isnan(residuals)).sum(0)) >= counts.max() / 2)[-1] + 1
    recent = residuals[:, max(0, end - MOST_PERIODS) : max(end, min(periods, MOST_PERIODS))]
    kernel = KERNELS[_costs(*_innovations(recent, _every_root(recent.shape[1]))).min(1).argmin()]
    root = _root(periods, *kernel)
    innovations, known, log_variances = _innovations(residuals, root[None])
    rank = int(_costs(innovations, known, log_variances).argmin())
    _, strengths, directions = np.linalg.svd(innovations[0], full_matrices=False)
    aspect = (periods - 1) / _effective_units(known)
    noise = np.sum(strengths[rank:] ** 2) / (periods - 1 - rank) + 1e-12
    factors = root @ directions[:rank].T * _trusted(strengths[:rank] ** 2 / noise, aspect) ** 0.5
    paths = np.pad(np.c_[factors, root].cumsum(0), ((1, 0), (0, 0)))
    return Dynamics(paths @ paths.T, paths[:, :rank])


def calmness(paths: Floats) -> Floats:
    """Return a weight for each row that falls with the variance of its steps: near 2 at best, and 1 at the median."""
    squares, counts = mean_squares(np.diff(paths))
    moving = squares * counts > 1e-12
    if not moving.any():
        return np.ones(len(paths))
    relative = squares / np.median(squares[moving])
    return np.asarray(2 / (1 + (counts * relative + POOLED_STEPS) / (counts + POOLED_STEPS)))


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
    edge = (1 + (steps / units) ** 0.5) ** 2
    toll = TOLL * (edge - 1 - np.log(edge)) * ranks
    return np.asarray(steps * log_variances[:, None] + (steps - ranks) * np.log(noise) + leading + toll)


def _effective_units(known: Mask) -> float:
    counts = known.sum(0)
    return max(1.0, float(hmean(counts[counts > 0])) - 1) if known.any() else 1.0


def _trusted(eigenvalues: Floats, aspect: float) -> Floats:
    """The variance to credit along a sample eigenvector, over unit noise, under the spiked covariance model."""
    excess = np.maximum(eigenvalues - 1 - aspect, 2 * aspect**0.5)
    spike = (excess + np.sqrt(np.maximum(excess**2 - 4 * aspect, 0))) / 2
    return np.asarray(np.maximum(spike**2 - aspect, 0) / (spike + aspect))
