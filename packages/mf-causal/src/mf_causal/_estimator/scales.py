"""The scale on which a panel is fitted, and the way back to the outcome's units."""

from dataclasses import dataclass, replace

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, listing
from mf_core.frames import period_name

from .._panel.panel import Panel
from .._panel.sizes import moves_in_proportion, usual_sizes
from .cohort import Cohort
from .covariates import trait_names
from .dynamics import mean_squares
from .weighting import Weighting

MUCH_BETTER = 1.2  # on levels, units are fitted relative to their sizes only if that cuts the error by this factor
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


def choose_scale(panel: Panel, name: str) -> tuple[str, Scale]:
    """Return the name of the scale, "level" or "log", and the scale. With "auto", the untreated cells choose it."""
    if name not in ("auto", "level", "log"):
        raise InputError(f"scale must be 'auto', 'level' or 'log', got {name!r}")
    negative = (panel.outcomes < 0).any()
    if name == "auto":
        name = "log" if not negative and moves_in_proportion(panel.untreated) else "level"
    if name == "level":
        # Where logs were possible, levels are the caller's choice, and so need stronger evidence to depart from.
        if not moves_in_proportion(panel.untreated, 0 if negative else MUCH_BETTER):
            return "level", Ratios(np.ones((len(panel.units), 1)))
        usual = usual_sizes(panel.untreated)
        return "level", Proportional(usual.mean(1, keepdims=True) / usual.max())
    _check_sign(panel)
    return "log", Logs() if np.nanmin(panel.untreated) > 0 else Tangents(usual_sizes(panel.untreated))


def _check_sign(panel: Panel) -> None:
    if (negative := panel.outcomes < 0).any():
        row, column = np.argwhere(negative)[0]
        raise InputError(
            f"the log scale needs outcomes of zero or more, but unit {listing(panel.units[[row]])} has "
            f"{panel.outcomes[row, column]:g} in period {period_name(panel.periods[column])}; use the level scale"
        )
    if not (panel.untreated > 0).any():
        raise InputError("the log scale needs an untreated outcome above zero; use the level scale")


def retransformation(weighting: Weighting) -> tuple[Floats, list[Floats]]:
    """Return each cell's smearing factor and, by cohort, how much more than its weight each donor counts.

    A unit's own noise gives a first factor, which is then calibrated on the donors' totals.
    """
    factors, sizes = np.ones(weighting.values.shape), []
    for cohort in weighting.cohorts:
        ours, theirs = _noise_factors(weighting, cohort)
        corrections, parts = _calibration(weighting, cohort, theirs)
        sizes.append(parts)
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
