"""From a prediction of the logarithm to an expected outcome, which is larger than its exponential."""

import numpy as np

from mf_core.base import Floats

from ._cohort import Cohort
from ._scales import Logs
from ._weighting import Weighting

LEAST_STEPS = 8


def retransformation(scale: Logs, weighting: Weighting) -> tuple[Floats, dict[int, Floats]]:
    """Each cell's factor; and, by cohort, how much more than its weight each donor counts in the result.

    A unit's own noise gives a first factor. The donors' totals then show what that still misses. With few
    donors they show mostly noise, so they are believed only as far as the errors are large enough to need it.
    """
    factors, sizes = np.ones(weighting.values.shape), {}
    for cohort in weighting.cohorts:
        errors, cells = weighting.scale * cohort.errors, np.ix_(cohort.donors.units, cohort.targets)
        ours, theirs = _noise_factors(scale, weighting, cohort)
        known = cohort.donors.weights[:, None] * ~np.isnan(errors)
        logs = weighting.panel.outcomes[cells]
        actual = known * np.nan_to_num(scale.back(logs, cells) / scale.usual.max())
        expected = known * np.nan_to_num(theirs * scale.back(logs - errors, cells) / scale.usual.max())
        totals = np.where(known.any(0), expected.sum(0), 1)
        ratios = np.where(known.any(0), actual.sum(0) / totals, 1)
        shares = expected / totals
        noise = (
            (np.hypot.reduce(actual - ratios * expected, 0, initial=0) / totals) / (1 - (shares**2).sum(0) + 1e-9)
        ) ** 2
        need = ((known * np.nan_to_num(errors) ** 2).sum(0) / known.sum(0).clip(min=1e-12) / (2 + 2 * scale.shift)) ** 2
        belief = need / (need + noise + 1e-18)
        factors[np.ix_(cohort.units, cohort.seen)] = ours.mean(1, keepdims=True)
        factors[np.ix_(cohort.units, cohort.targets)] = ours * (1 + belief * (ratios - 1))
        relative = shares * known.sum(0) / cohort.donors.weights[:, None]
        sizes[id(cohort)] = 1 + np.mean(belief * (relative - 1) * (known > 0), 1)
    return factors, sizes


def _noise_factors(scale: Logs, weighting: Weighting, cohort: Cohort) -> list[Floats]:
    """For the cohort's units and for its donors. An outcome has all its noise, and a prediction only part of it."""
    paths = weighting.scale * weighting.residuals[np.ix_(np.r_[cohort.units, cohort.donors.units], cohort.seen)]
    squares = np.diff(paths) ** 2
    sums, counts = np.nansum(squares, 1), np.isfinite(squares).sum(1)
    # A short history says too little of one unit's noise.
    own = counts / (counts + LEAST_STEPS) * (counts >= LEAST_STEPS)
    noises = (own * sums / counts.clip(min=1) + (1 - own) * np.median(sums / counts.clip(min=1))) / 2
    lost = (1 - (cohort.time_weights**2).sum(1)).clip(min=0)
    return np.split(np.exp(np.outer(noises, lost) / (2 + 2 * scale.shift)), [len(cohort.units)])
