"""From a prediction of the logarithm to an expected outcome, which is larger than its exponential."""

import numpy as np

from mf_core.base import Floats

from ._cohort import Cohort
from ._volatility import mean_squares
from ._weighting import Weighting

LEAST_STEPS = 8  # fewer say too little of one unit's noise


def retransformation(weighting: Weighting) -> tuple[Floats, dict[int, Floats]]:
    """Return each cell's smearing factor and, by cohort, how much more than its weight each donor counts.

    A unit's own noise gives a first factor, which is then calibrated on the donors' totals.
    """
    factors, sizes = np.ones(weighting.values.shape), {}
    for cohort in weighting.cohorts:
        ours, theirs = _noise_factors(weighting, cohort)
        corrections, sizes[id(cohort)] = _calibration(weighting, cohort, theirs)
        factors[np.ix_(cohort.units, cohort.seen)] = ours.mean(1, keepdims=True)
        factors[np.ix_(cohort.units, cohort.targets)] = ours * corrections
    return factors, sizes


def _noise_factors(weighting: Weighting, cohort: Cohort) -> list[Floats]:
    """Return the lognormal factors of the cohort's units and of its donors, for the noise that a prediction lacks."""
    rows = np.r_[cohort.units, cohort.donors.units]
    squares, counts = mean_squares(np.diff(weighting.scale * weighting.residuals[np.ix_(rows, cohort.seen)]))
    noises = np.where(counts < LEAST_STEPS, np.median(squares), squares) / 2
    lost = (1 - (cohort.time_weights**2).sum(1)).clip(min=0)
    return np.split(np.exp(np.outer(noises, lost) / 2), [len(cohort.units)])


def _calibration(weighting: Weighting, cohort: Cohort, factors: Floats) -> tuple[Floats, Floats]:
    """Return the donors' total over that of their predictions in each target period, and the donors' parts in it.

    With few donors the ratio is mostly noise, so it is shrunk toward one unless the errors are large.
    """
    errors = weighting.scale * cohort.errors
    weights = cohort.donors.weights[:, None] * ~np.isnan(errors)
    errors, mass = np.nan_to_num(errors), weights.sum(0).clip(min=1e-12)
    logs = weighting.panel.outcomes[np.ix_(cohort.donors.units, cohort.targets)]
    actual = weights * np.nan_to_num(np.exp(logs - np.nanmax(weighting.panel.untreated)))
    expected = actual * np.exp(-errors) * factors
    actual, shares = np.array([actual, expected]) / expected.sum(0).clip(min=1e-300)
    ratios = actual.sum(0)
    noise = ((actual - ratios * shares) ** 2).sum(0) / (1 - (shares**2).sum(0) + 1e-9) ** 2
    need = ((weights * errors**2).sum(0) / mass / 2) ** 2
    belief = need / (need + noise + 1e-18)
    relative = shares * mass / cohort.donors.weights[:, None]
    return 1 + belief * (ratios - 1), 1 + np.mean(belief * (relative - 1) * (weights > 0), 1)
