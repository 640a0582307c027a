"""Predicting a cohort by a regression over time on its donors' paths, with errors that persist.

It needs no more than one donor. Its errors in earlier periods, each predicted from those before, give the inference
over time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from mf_core.base import Floats, Indices

from .cohort import Cohort
from .dynamics import variograms

COMPONENTS = 6  # of the donors' departures from their mean path
SIGNALS = np.geomspace(1e-3, 1e6, 10)  # the prior variances of their slopes that are tried, over the errors' variance
RECENT = 64  # the errors' persistence is judged on at most this many periods, to bound the cost


@dataclass(frozen=True)
class Regression:
    """One cohort's fit, on the fit's scale. A target's error is `carry` times the targets' innovations."""

    fitted: Floats  # (units, seen)
    predicted: Floats  # (units, targets)
    innovations: Floats  # (units, seen − 1): each period's error given those before it, in standard units
    carry: Floats  # (targets, targets)
    slope_errors: Floats  # (units, targets): how far one standard error of the slope moves each prediction


def regress(ours: Floats, theirs: Floats, cohort: Cohort, sizes: Floats, freedom: float, prior: Floats) -> Regression:
    """Regress the cohort's paths, `ours` (units, seen), on the donors' complete paths, `theirs` (donors, periods).

    `sizes` say how much each of our units counts. `freedom` runs from 0, which holds the slope on the donors' mean path
    at one, to 1, which fits it. `prior` is minus twice the log prior of each kernel.
    """
    seen, targets, weights = cohort.seen, cohort.targets, cohort.donors.weights
    order, past = np.r_[seen, targets], len(seen) - 1
    unit = np.abs(ours - ours[:, :1]).max() or 1.0
    first, theirs = ours[:, :1], (theirs[:, order] - theirs[:, seen[:1]]) / unit
    ours = (ours - first) / unit
    common = np.average(theirs, 0, weights)
    components = _components((theirs - common) * weights[:, None] ** 0.5, len(seen))
    slopes, slope_errors = np.ones((2, len(ours), 1)) * [[[1]], [[0]]]
    if freedom:
        root = _root(np.average(ours, 0, sizes), common, components, order, prior)
        whitened = solve_triangular(root[:past, :past], np.c_[common[1 : past + 1], ours[:, 1:].T], lower=True)
        slopes, slope_errors = _slopes(whitened[:, 1:].T, whitened[:, 0])
        slopes, slope_errors = 1 + freedom * (slopes - 1), freedom * slope_errors
    gaps = ours - slopes * common[: len(seen)]
    root = _root(np.average(gaps, 0, sizes), None, components, order, prior)
    innovations = solve_triangular(root[:past, :past], np.c_[common[1 : past + 1], gaps[:, 1:].T], lower=True).T
    forecasts = innovations @ root[past:, :past].T
    predicted = slopes * common[len(seen) :] + forecasts[1:]
    design = np.c_[np.ones(len(seen)), components[: len(seen)]]
    fitted = ours - gaps + (design @ np.linalg.lstsq(design, gaps.T)[0]).T
    return Regression(
        first + unit * fitted,
        first + unit * predicted,
        unit * innovations[1:],
        root[past:, past:],
        unit * slope_errors * (common[len(seen) :] - forecasts[0]),
    )


def _components(departures: Floats, seen: int) -> Floats:
    """Return the leading components (periods, count) of the departures, as found in the first `seen` periods."""
    departures = departures - departures[:, :seen].mean(1, keepdims=True)
    loadings, strengths, _ = np.linalg.svd(departures[:, :seen], full_matrices=False)
    kept = np.flatnonzero(strengths > 1e-9 * max(strengths[0], 1))[: min(COMPONENTS, seen // 4)]
    return np.asarray(departures.T @ loadings[:, kept] / (strengths[0] or 1) * seen**0.5)


def _slopes(ours: Floats, common: Floats) -> tuple[Floats, Floats]:
    """Return each unit's slope on the common path, and its standard error, from whitened paths.

    The donors' own noise pulls a least-squares slope toward zero. So the true one lies between it and the ratio of the
    two paths' deviations (Frisch's bounds), and the value nearest to one is taken, shrunk by its error.
    """
    energy = common @ common + 1e-18
    lower = ours @ common / energy
    errors = np.sqrt(((ours - np.outer(lower, common)) ** 2).sum(1) / (len(common) - 1) / energy)
    upper = np.where(lower + 2 * errors > 0, np.sqrt((ours**2).sum(1) / energy), lower)
    change = np.clip(1, lower, upper) - 1
    trust = change**2 / (change**2 + errors**2 + 1e-18)
    # Where the history says nothing of the slope, it is still taken to be within about a half of one.
    return (1 + trust * change)[:, None], (errors / np.hypot(1, 2 * errors * (1 - trust)))[:, None]


def _root(path: Floats, fixed: Floats | None, components: Floats, order: Indices, prior: Floats) -> Floats:
    """Return the Cholesky factor of the covariance of a path's changes since its first period, in the given `order`.

    It is the mean over kernels, weighted by their likelihood, plus that of the components. `fixed` is a regressor whose
    slope is free.
    """
    table = variograms(int(np.ptp(order)) + 1)
    prior = np.pad(prior, (0, len(table) - len(prior)), constant_values=np.median(prior))
    recent = np.arange(len(path))[-RECENT:]
    columns = np.c_[path[recent], np.zeros(len(recent)) if fixed is None else fixed[recent], components[recent]]
    roots = np.linalg.cholesky(_since_first(table, order[recent]))
    whitened = np.array([solve_triangular(each, columns[1:] - columns[0], lower=True) for each in roots])
    products = whitened.mT @ whitened
    products -= products[:, :, 1:2] * products[:, 1:2] / (products[:, 1:2, 1:2] + 1e-18)
    strengths, directions = np.linalg.eigh(products[:, 2:, 2:])
    shrunk = 1 / SIGNALS[:, None, None] + strengths.clip(min=0)  # (signals, kernels, components)
    explained = ((products[:, :1, 2:] @ directions)[:, 0] ** 2 / shrunk).sum(2)
    variances = (products[:, 0, 0] - explained).clip(min=1e-12) / (len(recent) - 1)
    costs = (len(recent) - 1) * np.log(variances) + np.log(shrunk * SIGNALS[:, None, None]).sum(2)
    belief = softmax(-(prior + costs + 2 * np.log(roots.diagonal(0, 1, 2)).sum(1)) / 2)
    signal = np.exp((belief * np.log(variances * SIGNALS[:, None])).sum())
    changes = components[1:] - components[0]
    covariance = _since_first((belief * variances).sum(0) @ table, order) + signal * changes @ changes.T
    return np.linalg.cholesky(covariance)


def _since_first(variogram: Floats, periods: Indices) -> Floats:
    """Return the covariance of the changes since the first of the periods, for one variogram or a stack of them."""
    spread = variogram[..., np.abs(periods[:, None] - periods)]
    return np.asarray(spread[..., 1:, :1] + spread[..., :1, 1:] - spread[..., 1:, 1:]) / 2
