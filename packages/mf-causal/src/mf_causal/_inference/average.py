"""The effect in a set of treated cells: per cell, in total, and as a share of the counterfactual."""

from dataclasses import dataclass

import numpy as np

from mf_core.base import Floats, Indices

from .._estimator.counterfactual import Counterfactual
from .uncertainty import Contrast, Inference, Uncertainty

COLUMNS = ["att", "se", "low", "high", "p_value", "cells"]


@dataclass(frozen=True, eq=False)
class Average:
    """An average effect with its uncertainty.

    In logs, the counterfactual is uncertain by a factor, and the test is of the logarithm of the lift.
    """

    att: float
    counterfactual: float
    in_logs: bool
    contrast: Contrast
    uncertainty: Uncertainty | None

    @property
    def statistic(self) -> float:
        """The effect on the scale on which its error is symmetric."""
        if not self.in_logs:
            return self.att
        return self.counterfactual * float(np.log1p(self.lift)) if self.lift > -1 else -np.inf

    @property
    def se(self) -> float:
        return self.uncertainty.se if self.uncertainty else np.nan

    @property
    def p_value(self) -> float:
        return self.uncertainty.p_value(self.statistic) if self.uncertainty else np.nan

    @property
    def lift(self) -> float:
        return self.att / self.counterfactual if self.counterfactual > 0 else np.nan

    def half_width(self, level: float) -> float:
        return self.uncertainty.half_width(level) if self.uncertainty else np.nan

    def interval(self, half_width: float) -> tuple[float, float]:
        if not self.in_logs:
            return self.att - half_width, self.att + half_width
        with np.errstate(over="ignore"):
            above, below = self.counterfactual * np.expm1(np.array([1, -1]) * half_width / self.counterfactual)
        return float(self.att - above), float(self.att - below)

    def lift_interval(self, level: float) -> tuple[float, float]:
        """Return the lift at each end of the effect's interval. An end that leaves no counterfactual is unbounded."""
        half_width = self.half_width(level)
        if np.isnan([self.lift, half_width]).any():
            return np.nan, np.nan
        observed = self.counterfactual + self.att
        ends = (
            end / (observed - end) if observed > end else np.copysign(np.inf, observed)
            for end in self.interval(half_width)
        )
        low, high = sorted(map(float, ends))
        return (low, high) if np.isfinite(low) or observed < 0 else (-1.0, high)

    def row(self, level: float, half_width: float | None = None) -> tuple[float, ...]:
        low, high = self.interval(self.half_width(level) if half_width is None else half_width)
        return self.att, self.se, low, high, self.p_value, len(self.contrast.rows)


def average(
    fit: Counterfactual, inference: Inference | None, chosen: Indices, outcomes: Floats | None = None
) -> Average:
    """Return the average effect in the `chosen` entries of the panel's `cells`.

    If `outcomes` is given, it takes the place of the treated outcomes.
    """
    panel = fit.panel
    cells = rows, columns = panel.cells[0][chosen], panel.cells[1][chosen]
    shares = panel.weights[rows] / panel.weights[rows].sum()
    predicted = fit.values[cells]
    effects = (panel.outcomes if outcomes is None else outcomes)[cells] - predicted
    att, counterfactual = float(shares @ effects), float(shares @ predicted)
    # Units differ in size, which is known. So only their departures from a common proportional effect are uncertain.
    deviations = effects - att * fit.slopes[cells] / (shares @ fit.slopes[cells])
    if in_logs := fit.scale_name == "log":
        growth = 1 + att / counterfactual
        deviations = (effects - (growth - 1) * predicted) / (growth if growth > 0 else 1)
    contrast = Contrast(rows, columns, shares * fit.slopes[cells], shares * deviations)
    return Average(att, counterfactual, in_logs, contrast, inference.of(contrast) if inference else None)
