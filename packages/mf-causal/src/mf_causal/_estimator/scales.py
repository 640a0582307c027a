"""The scale on which a panel is fitted, and the way back to the outcome's units."""

from dataclasses import dataclass, replace

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, listing, root_mean_square
from mf_core.frames import period_name

from .._panel.panel import Panel, two_way_fit
from .cohort import Cohort
from .covariates import trait_names
from .dynamics import mean_squares
from .weighting import Weighting

MUCH_BETTER = 1.4  # the error of a fit on levels, over that of one in logs
MOST_ZEROS = 0.2  # past this share of the cells, the two fits cannot be compared
ROUNDS = 50
LEAST_RATIO = 1e-3
LEAST_STEPS = 8  # fewer say too little of one unit's noise


@dataclass(frozen=True)
class Ratios:
    """The scale of each outcome over its unit's size, which is 1 on plain levels."""

    sizes: Floats  # (units, 1)

    def forward(self, panel: Panel) -> Panel:
        return replace(panel, outcomes=panel.outcomes / self.sizes)

    def back(self, fitted: Floats) -> Floats:
        return fitted * self.sizes

    def slope(self, outcomes: Floats) -> Floats:
        """Return the derivative of `back`, at the point where it gives these outcomes."""
        return np.broadcast_to(self.sizes, outcomes.shape)


class Proportional(Ratios):
    """The scale for levels when the units move in proportion to their sizes. A covariate's slope keeps its meaning."""

    def forward(self, panel: Panel) -> Panel:
        traits = trait_names(panel)
        covariates = {name: each if name in traits else each / self.sizes for name, each in panel.covariates.items()}
        return replace(super().forward(panel), covariates=covariates)


class Logs:
    def forward(self, panel: Panel) -> Panel:
        """Return the panel in logs. Zeros stand in for the treated outcomes, which no fit reads."""
        logs = np.log(np.where(panel.exposed, 1, panel.untreated))
        return replace(panel, outcomes=np.where(panel.usable, logs, np.nan))

    def back(self, fitted: Floats) -> Floats:
        return np.exp(fitted)

    def slope(self, outcomes: Floats) -> Floats:
        return outcomes


@dataclass(frozen=True)
class Tangents:
    """The scale for outcomes with zeros: the logarithm's tangent at each cell's usual size, as in Poisson
    regression.
    """

    usual: Floats

    def forward(self, panel: Panel) -> Panel:
        return replace(panel, outcomes=np.log(self.usual) + panel.outcomes / self.usual - 1)

    def back(self, fitted: Floats) -> Floats:
        return np.asarray(self.usual * (fitted - np.log(self.usual) + 1).clip(min=LEAST_RATIO))

    def slope(self, outcomes: Floats) -> Floats:
        return self.usual


Scale = Ratios | Logs | Tangents


def choose_scale(panel: Panel, name: str) -> Scale:
    if name not in ("level", "log"):
        raise InputError(f"scale must be 'level' or 'log', got {name!r}")
    known = panel.untreated[~np.isnan(panel.untreated)]
    if name == "log":
        _check_sign(panel)
        return Logs() if known.min() > 0 else Tangents(_usual_sizes(panel))
    if known.min() >= 0 and np.mean(known == 0) <= MOST_ZEROS:
        usual = _usual_sizes(panel)
        if _lead_of_logs(panel, usual) > MUCH_BETTER:
            return Proportional(usual.mean(1, keepdims=True) / usual.max())
    return Ratios(np.ones((len(panel.units), 1)))


def _check_sign(panel: Panel) -> None:
    if (negative := panel.outcomes < 0).any():
        row, column = np.argwhere(negative)[0]
        raise InputError(
            f"the log scale needs outcomes of zero or more, but unit {listing(panel.units[[row]])} has "
            f"{panel.outcomes[row, column]:g} in period {period_name(panel.periods[column])}; use the level scale"
        )
    if not (panel.untreated > 0).any():
        raise InputError("the log scale needs an untreated outcome above zero; use the level scale")


def _usual_sizes(panel: Panel) -> Floats:
    """Return each cell's usual size: a unit's factor times a period's, matched to the untreated cells' totals."""
    observed = ~np.isnan(panel.untreated)
    largest = np.nanmax(panel.untreated)
    values = np.nan_to_num(panel.untreated) / largest
    least = values[values > 0].min() / 2  # the total of a unit or period that has only zeros
    by_unit, by_period = values.sum(1).clip(min=least), values.sum(0).clip(min=least)
    periods = np.ones(len(by_period))
    for _ in range(ROUNDS):
        units = by_unit / np.where(observed.any(1), observed @ periods, 1)
        periods = np.where(observed.any(0), by_period / (units @ observed).clip(min=least), 1)
    return np.asarray(largest * np.outer(units, periods))


def _lead_of_logs(panel: Panel, usual: Floats) -> float:
    """Return the error of two-way effects in levels, over the smaller of two errors of a multiplicative fit.

    One is in the outcome's units. The other is in logs, which the geometric mean puts in those units (Box–Cox);
    there a zero counts as a tenth of its usual size.
    """
    observed = ~np.isnan(panel.untreated)
    logs = np.log(np.where(panel.untreated == 0, usual / 10, panel.untreated))
    residuals = panel.untreated - two_way_fit(panel.untreated), panel.untreated - usual, logs - two_way_fit(logs)
    additive, multiplicative, in_logs = (root_mean_square(each[observed]) for each in residuals)
    typical = float(np.exp(logs[observed].mean()))
    return additive / (min(multiplicative, in_logs * typical) + 1e-9 * typical)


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
