"""How large the units are, whether they move in proportion to that, and which cells fall far short of it."""

import warnings

import numpy as np

from mf_core.base import Floats, Indices, Mask, without_copies

from .panel import two_way_fit

ROUNDS = 50  # of proportional fitting
# Where the two scales' held-out errors are within this factor, the noise decides: logs if it grows with size.
TIE = 1.03
NOISE_POWERS = np.array([0, 0.25, 0.5, 0.75, 1])  # errors may grow as size to any of these powers
MOST_NEGATIVE = 0.05  # of the positive total. Sales net of returns still have sizes, and a balance does not
NEAR_ZERO = 0.25  # an outage leaves at most this share of a cell's usual size
OUTAGE_DEVIATIONS = 6  # and is this many standard deviations short of it, on the scale of square roots
# Near-zero cells in more than this many units, and in more than this share of the periods, are ordinary outcomes.
OUTAGE_UNITS, OUTAGE_PERIODS = 5, 0.2


def usual_sizes(outcomes: Floats) -> Floats:
    """Return each cell's usual size: a unit's factor times a period's, matched to the totals of the known cells.

    This is Poisson regression with unit and period effects. A negative outcome counts by its magnitude.
    """
    observed = ~np.isnan(outcomes)
    values = np.abs(np.nan_to_num(outcomes))
    values /= (largest := values.max())
    least = values[values > 0].min() / 2  # the total of a unit or period that has only zeros
    by_unit, by_period = values.sum(1).clip(min=least), values.sum(0).clip(min=least)
    periods = np.ones(len(by_period))
    for _ in range(ROUNDS):
        units = by_unit / np.where(observed.any(1), observed @ periods, 1)
        periods = np.where(observed.any(0), by_period / (units @ observed).clip(min=least), 1)
    return np.asarray(largest * np.outer(units, periods))


def moves_in_proportion(outcomes: Floats, lead: float = 0) -> bool:
    """Return whether unit and period effects predict a held-out cell better as a product than as a sum.

    Each cell is left out in turn, in closed form. Errors count relative to the noise at their unit's size.
    The product must also be `lead` times as accurate as a sum whose noise is the same at every size.
    """
    observed = ~np.isnan(outcomes)
    by_unit, by_period = observed.sum(1, keepdims=True), observed.sum(0)
    held_out = observed & (by_unit > 1) & (by_period > 1)
    # Any rescaling of two values is linear, so they have no scale to choose.
    if not held_out.any() or len(np.unique(outcomes[observed])) <= 2:
        return False
    outcomes = outcomes / np.nanmax(np.abs(outcomes))
    if -outcomes[outcomes < 0].sum() > MOST_NEGATIVE * outcomes[outcomes > 0].sum():
        return False
    usual = usual_sizes(outcomes)
    actual, expected = np.abs(np.nan_to_num(outcomes)), usual * observed
    least = actual[actual > 0].min() / 2
    with np.errstate(divide="ignore", invalid="ignore"):  # in the cells that cannot be held out
        unit_factors, period_factors = (
            (actual.sum(axis, keepdims=True) - actual).clip(min=least) / (expected.sum(axis, keepdims=True) - expected)
            for axis in (1, 0)
        )
        additive = (outcomes - two_way_fit(outcomes)) / (1 - 1 / by_unit) / (1 - 1 / by_period)
    errors = np.abs([additive, outcomes - usual * unit_factors * period_factors])[:, held_out]
    sizes = np.log((usual.mean(1, keepdims=True) * unit_factors)[held_out])
    costs = np.array([errors @ np.exp(power * (sizes.mean() - sizes)) for power in NOISE_POWERS])
    best = costs.min(1).argmin()
    noise_grows = costs[best].min() * TIE < costs[0].min()
    as_sum, as_product = costs[best]
    return bool(as_product + 1e-9 < as_sum * (TIE if noise_grows else 1 / TIE) and lead * as_product < costs[0, 0])


def near_zero(outcomes: Floats) -> Mask:
    """Mark the cells that are a small share of their usual size, and further below it than noise takes their unit.

    Where such cells are spread over many units and periods they are ordinary outcomes, and none is marked.
    """
    if not (outcomes > 0).any() or (outcomes < 0).any():
        return np.zeros(outcomes.shape, bool)
    usual = usual_sizes(outcomes)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of lines with no cell, or only zeros
        # An outage or a wild value moves its unit's and its period's totals, but not their medians.
        for axis in (1, 0, 1):
            usual *= np.nanmedian(np.where(outcomes > 0, outcomes / usual, np.nan), axis, keepdims=True)
        shortfalls = 2 * (1 - np.sqrt(outcomes / usual))
        noise = 1.4826 * np.nanmedian(np.abs(shortfalls), 1, keepdims=True)
        noise = np.fmax(noise, np.nanmedian(noise))
    # Counts are at least as noisy as Poisson's, whatever a short history shows.
    noise = np.fmax(noise, np.sqrt(np.diff(np.unique(np.r_[0, outcomes[outcomes > 0]])).min() / usual))
    low = (outcomes < NEAR_ZERO * usual) & (shortfalls > OUTAGE_DEVIATIONS * noise)
    return np.asarray(low & (low.any(1).sum() <= OUTAGE_UNITS or low.any(0).mean() <= OUTAGE_PERIODS))


def distinct_rows(outcomes: Floats) -> Indices:
    """Return all the rows but the copies. Rows that are mostly zeros repeat by chance, and so they stay."""
    sparse = np.flatnonzero(2 * (outcomes == 0).sum(1) >= (~np.isnan(outcomes)).sum(1))
    return np.union1d(without_copies(outcomes), sparse)
