"""The scale on which a panel is fitted, and the way back to the outcome's units."""

from dataclasses import dataclass, replace

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Indices, listing, period_name

from ._additive import two_way_fit
from ._covariates import trait_names
from ._inference import root_mean_square
from ._panel import Panel

MUCH_BETTER = 2.0  # the error of a fit on levels, over that of one in logs
MOST_ZEROS = 0.2  # past this share of the cells, the two fits cannot be compared
ROUNDS = 50


@dataclass(frozen=True)
class Levels:
    """Each unit's outcomes over its size, which is 1 unless the units move in proportion to their sizes."""

    sizes: Floats  # (units, 1)
    proportional: bool = False

    def forward(self, panel: Panel) -> Panel:
        traits = trait_names(panel)
        covariates = {name: each if name in traits else each / self.sizes for name, each in panel.covariates.items()}
        return replace(panel, outcomes=panel.outcomes / self.sizes, covariates=covariates)

    def back(self, fitted: Floats) -> Floats:
        return fitted * self.sizes

    def slope(self, outcomes: Floats) -> Floats:
        """Of `back`, where it gives these outcomes."""
        return np.broadcast_to(self.sizes, outcomes.shape)


@dataclass(frozen=True)
class Logs:
    """With zeros, log(y) gives way to log(m) + 2 log((y/m + 1)/2), where m is the cell's usual size.

    That is finite at zero, touches log(y) at m, and has no constant that depends on the outcome's units.
    """

    usual: Floats
    shift: float  # 1 with zeros, and 0 without

    def forward(self, panel: Panel) -> Panel:
        """Zeros stand in for the treated outcomes, which no fit reads."""
        ratios = np.where(panel.exposed | ~panel.usable, 1, panel.outcomes / self.usual)
        logs = np.log(self.usual) + (1 + self.shift) * np.log((ratios + self.shift) / (1 + self.shift))
        return replace(panel, outcomes=np.where(panel.usable, np.where(panel.exposed, 0, logs), np.nan))

    def back(self, fitted: Floats, cells: tuple[Indices, ...] | slice = slice(None)) -> Floats:
        usual = self.usual[cells]
        ratios = (1 + self.shift) * np.exp((fitted - np.log(usual)) / (1 + self.shift)) - self.shift
        return np.asarray(usual * ratios.clip(min=1e-3 * self.shift))

    def slope(self, outcomes: Floats) -> Floats:
        return (outcomes + self.shift * self.usual) / (1 + self.shift)


def choose_scale(panel: Panel, name: str) -> Levels | Logs:
    if name not in ("level", "log"):
        raise InputError(f"scale must be 'level' or 'log', got {name!r}")
    if name == "log":
        _check_sign(panel)
        return _logs(panel)
    known = panel.untreated[~np.isnan(panel.untreated)]
    if known.min() >= 0 and np.mean(known == 0) <= MOST_ZEROS and _lead_of(logs := _logs(panel), panel) > MUCH_BETTER:
        sizes = logs.usual.mean(1, keepdims=True)
        return Levels(sizes / sizes.max(), proportional=True)
    return Levels(np.ones((len(panel.units), 1)))


def _check_sign(panel: Panel) -> None:
    if (negative := panel.outcomes < 0).any():
        row, column = np.argwhere(negative)[0]
        raise InputError(
            f"the log scale needs outcomes of zero or more, but unit {listing(panel.units[[row]])} has "
            f"{panel.outcomes[row, column]:g} in period {period_name(panel.periods[column])}; use the level scale"
        )
    if not (panel.untreated > 0).any():
        raise InputError("the log scale needs an untreated outcome above zero; use the level scale")


def _logs(panel: Panel) -> Logs:
    """The usual size is a unit's factor times a period's, matched to the totals of the untreated cells."""
    observed = ~np.isnan(panel.untreated)
    largest = np.nanmax(panel.untreated)
    values = np.nan_to_num(panel.untreated) / largest
    least = values[values > 0].min() / 2  # the total of a unit or period that has only zeros
    by_unit, by_period = values.sum(1).clip(min=least), values.sum(0).clip(min=least)
    periods = np.ones(len(by_period))
    for _ in range(ROUNDS):
        units = by_unit / np.where(observed.any(1), observed @ periods, 1)
        periods = np.where(observed.any(0), by_period / (units @ observed).clip(min=least), 1)
    return Logs(largest * np.outer(units, periods), float((panel.untreated == 0).any()))


def _lead_of(logs: Logs, panel: Panel) -> float:
    """The ratio of the two-way fits' errors. The mean slope puts that of the logs in the outcome's units (Box–Cox)."""
    observed = ~np.isnan(panel.untreated)
    in_levels, in_logs = (
        root_mean_square((values - two_way_fit(values))[observed])
        for values in (panel.untreated, logs.forward(panel).untreated)
    )
    return in_levels / float(np.exp(np.log(logs.slope(panel.untreated)[observed]).mean())) / (in_logs + 1e-9)
