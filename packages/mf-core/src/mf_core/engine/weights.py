"""The experts' weights in the blend (equation 12), and the widths of their intervals, from held-out cells."""

import numpy as np

from ..base import Floats, Indices, Mask, least_on_simplex, root_mean_square

SHARED_PRIOR = 0.15  # the prior deviation of the weights that all columns share, around the usual expert alone
OWN_PRIOR = 0.12  # the least prior deviation of a column's own weights around those; it grows as the columns differ
SHARED_EVIDENCE, OWN_EVIDENCE = 1.5, 3.0  # standard errors by which an expert must help: overall, or in one column
LEAST_RUNS = 6  # fewer runs of hidden cells are no evidence
LEAST_WEIGHT = 0.05  # a smaller weight does not pay for running its expert
SWEEPS = 4  # of fitting the weights and then the noise that they leave
WIDTH_RUNS = 40  # the width that all columns share is worth this many runs of a column's own
NARROWEST, WIDEST = 0.5, 4.0  # bounds on the factor by which an interval is widened


def weigh(errors: Floats, column: Indices, runs: Indices, answered: Mask) -> Floats:
    """Return the weights (experts, columns) by stacking: a hierarchical ridge regression on held-out cells.

    `errors` is (experts, cells), and counts only where `answered` (experts, columns) is true. The first expert that
    answers for a column is its usual one, and keeps all the weight that the others do not earn.
    """
    experts, columns = answered.shape
    errors = errors.clip(-1e6, 1e6)  # so that no square overflows
    usual = np.arange(experts)[:, None] == answered.argmax(0)
    rivals = (answered & ~usual).T
    misses = errors.T[usual.T[column]]
    gains = np.where(rivals[column], misses[:, None] - errors.T, 0)
    weights = np.zeros(rivals.shape)
    deviation = OWN_PRIOR
    for _ in range(SWEEPS * bool(len(column))):
        precision = _precision(misses - (gains * weights[column]).sum(1), column, runs, columns)
        design, target = gains * precision[:, None], misses * precision
        helpful = _evidence(design, target) > SHARED_EVIDENCE
        shared = _ridge(design * helpful, target, np.zeros(experts), SHARED_PRIOR)
        for index in np.flatnonzero(rivals.any(1)):
            own, at = rivals[index], column == index
            own = own & (helpful | (_evidence(design[at], target[at]) > OWN_EVIDENCE))
            weights[index] = _ridge(design[at] * own, target[at], shared * own, deviation)
        deviation = np.hypot(OWN_PRIOR, root_mean_square((weights - shared)[rivals]))
    weights = weights.T + usual * (1 - weights.sum(1))
    weights[(weights < LEAST_WEIGHT) & (weights < weights.max(0))] = 0
    return np.asarray(weights / weights.sum(0) * answered)


def best_weight(usual: Floats, other: Floats) -> float:
    """Return equation 12 for two experts' errors: least squares, clipped to [0, 1], and zero without evidence."""
    gap = usual - other
    return float(np.clip(gap @ usual / (gap @ gap), 0, 1)) if gap @ gap > 1e-12 else 0.0


def _precision(residuals: Floats, column: Indices, runs: Indices, columns: int) -> Floats:
    """Return one over each cell's noise: its column's, raised as far as the errors in one run move together."""
    keys, run = np.unique(runs * columns + column, return_inverse=True)
    by_run = np.bincount(keys % columns, np.bincount(run, residuals) ** 2, columns)
    squares = np.maximum(by_run, np.bincount(column, residuals**2, columns))
    counts = np.bincount(column, minlength=columns).clip(min=1)
    variance = (squares + LEAST_RUNS * np.median(squares[column] / counts[column]) / counts) / counts
    return np.asarray((len(np.unique(runs)) >= LEAST_RUNS) / np.sqrt(variance + 1e-12)[column])


def _evidence(design: Floats, target: Floats) -> Floats:
    """Return the t statistic of each rival's gains, taken alone."""
    return np.asarray(target @ design / (np.linalg.norm(design, axis=0) + 1e-12))


def _ridge(design: Floats, target: Floats, prior: Floats, deviation: float) -> Floats:
    """Fit a ridge regression about `prior`, with weights that are not negative and sum to one at most."""
    stacked = np.vstack([design, np.eye(len(prior)) / deviation])
    return least_on_simplex(np.pad(stacked, ((0, 0), (1, 0))) - np.r_[target, prior / deviation][:, None])[1:]


def widths(needed: Floats, column: Indices, run: Indices, columns: int, level: float) -> Floats:
    """Return the factor on each column's intervals that covers `level`, given the one that each cell `needed`."""

    def estimate(at: Indices, prior: float) -> float:
        runs = len(np.unique(run[at]))
        own = np.log(np.quantile(needed[at], level).clip(NARROWEST, WIDEST)) if runs else 0
        return float((runs * own + WIDTH_RUNS * prior) / (runs + WIDTH_RUNS))

    shared = estimate(np.arange(len(needed)), 0.0)
    return np.exp([estimate(np.flatnonzero(column == index), shared) for index in range(columns)])
