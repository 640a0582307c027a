"""The average effect on the treated, and the ways to look at it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import check_count, check_level, warn
from mf_core.engine import ModelSpec, check_no_network
from mf_core.plugins import Settings

from .._inference.average import COLUMNS, Average
from .._inference.joint import Family, covariance, equal_p_value
from .._inference.uncertainty import control_weights
from .._panel.panel import Panel, make_panel, treated_labels
from .._panel.screening import screened
from .analysis import PanelAnalysis
from .comparison import comparison, leave_one_out
from .notes import cautions, disagreement
from .summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Leads = bool | int | Literal["all"]
_SIZES = ["lift", "lift_low", "lift_high", "total", "total_low", "total_high"]


def estimate_att(
    panel: Any,
    treated_mask: Any,
    *,
    covariates: Mapping[Hashable, Any] | None = None,
    scale: str = "auto",
    cluster: Any = None,
    weights: Any = None,
    cooldown: int = 0,
    level: float = 0.95,
    inference: str | None = "auto",
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> Effect:
    """Estimate the average effect on the treated cells of a panel of units × periods.

    `panel` is an array or a frame of outcomes, with NaN for a gap.
    `treated_mask` has the panel's shape and is true where a unit is under treatment.
    `covariates` maps names to matrices of that shape too, or to one value for each unit.
    `scale` is "level", "log" for units that move in proportion to size, or "auto" for the one that better predicts
    held-out untreated cells. The effect keeps the outcome's units on either.
    `cluster` and `weights` have one value for each unit, and a Series is matched by label.
    `cooldown` is the number of periods after a spell of treatment that are neither treated nor controls.
    `level` is the coverage of the intervals.
    `inference` is "placebo", "jackknife", "time", "auto" for a mixture of those that suit the panel, or None.
    `model`, `device` and `seed` are as for `mf_core.complete`.

    Returns an `Effect`.
    """
    level = check_level(level)
    checked = make_panel(panel, treated_mask, covariates, cluster, weights, cooldown)
    checked, odd = screened(checked, np.asarray(checked.treated.any(1)))
    analysis = PanelAnalysis(checked, scale, inference, Settings(model, device, seed))
    if not analysis.fit.uses_model:
        check_no_network(analysis.fit.settings, "so few controls")
    notes = (*odd, *cautions(checked), *analysis.notes)
    for note in notes:
        warn(note)
    return Effect(level, analysis.method, (*notes, *disagreement(analysis.overall, level)), analysis)


def compare(panel: Any, treated_mask: Any, **options: Any) -> pd.DataFrame:
    """Return a frame with our estimate and those of DiD, synthetic control, synthetic DiD and TROP.

    `panel`, `treated_mask` and the `options` are those of `estimate_att`.
    """
    return estimate_att(panel, treated_mask, **options).compare()


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """What `estimate_att` returns. Without inference, the standard error, intervals and p-value are NaN.

    Each table of effects is a frame with the columns `att`, `se`, `low` and `high` (the interval), `p_value`, and
    `cells`, the number of treated cells in that row's average.
    """

    level: float  #: the coverage of every interval
    inference: str | None  #: "placebo", "jackknife" or "time"; of a mixture, the one with the largest share
    notes: tuple[str, ...]  #: what was warned of, and why the interval and the p-value disagree if they do
    _analysis: PanelAnalysis

    @property
    def scale(self) -> str:
        """The scale of the fit, "level" or "log"."""
        return self._analysis.fit.scale_name

    @property
    def att(self) -> float:
        """The average effect on the treated: the mean of outcome minus counterfactual over the treated cells."""
        return self._overall.att

    @property
    def se(self) -> float:
        """The standard error of `att`."""
        return self._overall.se

    @property
    def ci(self) -> tuple[float, float]:
        """The two ends of the interval for `att`."""
        return self._overall.interval(self._overall.half_width(self.level))

    @property
    def p_value(self) -> float:
        """The two-sided p-value against an average effect of zero."""
        return self._overall.p_value

    @property
    def lift(self) -> float:
        """The total effect over the total counterfactual, so 0.05 is 5%. It is NaN unless that total is positive."""
        return self._overall.lift

    @property
    def lift_ci(self) -> tuple[float, float]:
        """The two ends of the interval for `lift`."""
        return self._overall.lift_interval(self.level)

    @property
    def total(self) -> float:
        """The effect times the number of treated cells."""
        return self.att * len(self._panel.cells[0])

    @property
    def total_ci(self) -> tuple[float, float]:
        """The two ends of the interval for `total`."""
        (low, high), cells = self.ci, len(self._panel.cells[0])
        return low * cells, high * cells

    @property
    def counterfactual(self) -> Any:
        """The panel with its treated cells replaced by their untreated prediction."""
        return self._panel.labelled(np.where(self._panel.treated, self._analysis.fit.values, self._panel.outcomes))

    @property
    def effects(self) -> Any:
        """Each treated cell's outcome minus its counterfactual, and NaN elsewhere."""
        panel = self._panel
        return panel.labelled(np.where(panel.treated, panel.outcomes - self._analysis.fit.values, np.nan))

    @property
    def coefficients(self) -> dict[Hashable, float]:
        """The slopes of the covariates that vary in time, on the scale of the fit."""
        return dict(self._analysis.fit.adjustment.coefficients)

    @property
    def held_out_rmse(self) -> float:
        """The error in single cells of the backdated placebo, or NaN if there is too little time before treatment."""
        return early.rmse if (early := self._analysis.backdated()) else np.nan

    def by_period(self) -> pd.DataFrame:
        """Return the table of effects with a row for each period in which a unit is treated."""
        return self._labelled(self._analysis.by(self._panel.cells[1]), _named(self._panel.periods, "period"))

    def by_unit(self) -> pd.DataFrame:
        """Return the table of effects with a row for each treated unit."""
        return self._labelled(self._analysis.by(self._panel.cells[0]), _named(self._panel.units, "unit"))

    def by_cohort(self) -> pd.DataFrame:
        """Return the table of effects by cohort, which is the units that are first treated in the same period."""
        return self._labelled(self._cohorts(), self._panel.periods.to_flat_index().rename("cohort"))

    def by_group(self, labels: Any) -> pd.DataFrame:
        """Return the table of effects by subgroup of the units, with each one's lift and a test of their difference.

        `labels` has one value for each unit. A Series or a mapping is matched by label, and may leave out the controls.
        The column `p_equal` repeats the p-value of the test that all the effects are equal, or in logs all the lifts.
        """
        numbers, names = treated_labels(self._panel, labels)
        averages = self._analysis.by(numbers[self._panel.cells[0]])
        table = self._labelled(averages, names.rename(getattr(labels, "name", None) or "group"))
        table[_SIZES[:3]] = [(each.lift, *each.lift_interval(self.level)) for each in averages.values()]
        return table.assign(p_equal=equal_p_value([*averages.values()]))

    def by_event_time(self, leads: Leads = False, *, elapsed: bool = False, uniform: bool = False) -> pd.DataFrame:
        """Return the event study: the table of effects by time, where 0 is the first period of a spell of treatment.

        `leads` adds the backdated placebo's negative times: True for the default number, a number, or "all".
        Each number costs one more fit. "all" leaves each unit only its first outcome, so its bands are wide.
        `elapsed` counts time in the periods' own units, and not in columns: dates in months if it can, or else in days.
        `uniform` widens the bands so that those of the effects all hold at once, and likewise those of the leads.
        """
        rows: dict[Any, tuple[float, ...]] = {}
        for part in self._event_study(leads, elapsed):
            widths = Family([*part.values()]).half_widths(self.level) if uniform and part else [None] * len(part)
            rows |= {
                time: each.row(self.level, width) for (time, each), width in zip(part.items(), widths, strict=True)
            }
        return pd.DataFrame([*rows.values()], pd.Index([*rows], name="event_time"), COLUMNS)

    def event_covariance(self, leads: Leads = False, *, elapsed: bool = False) -> pd.DataFrame:
        """Return the covariance of the estimates that `by_event_time` gives with the same `leads` and `elapsed`."""
        before, after = self._event_study(leads, elapsed)
        times = pd.Index([*before, *after], name="event_time")
        return pd.DataFrame(covariance([*before.values(), *after.values()]), times, times)

    def pretrend_p_value(self, leads: Leads = True) -> float:
        """Return the p-value of the joint test that the effects before treatment are all zero.

        `leads` is as for `by_event_time`, whose uniform bands invert this test.
        """
        return Family([*self._leads(leads, elapsed=False).values()]).p_value

    def control_weights(self) -> pd.Series:
        """Return how much the weighting estimator leans on each control unit or cluster, largest first.

        The weights sum to one, and some may be negative.
        """
        return control_weights(self._analysis.fit, self._overall.contrast)

    def leave_one_out(self) -> pd.DataFrame:
        """Return a frame with the effect refitted without each unit or cluster, largest change first.

        Its columns are `treated`, `att` and `change`. Where there are over 100, only the 100 most influential are
        refitted.
        """
        return leave_one_out(self._analysis)

    def tidy(self) -> pd.DataFrame:
        """Return every estimate in one frame, with its lift and total.

        The overall effect comes first, then those by period, unit and event time, and by cohort if there are several.
        """
        panel, analysis = self._panel, self._analysis
        found = [("overall", None, self._overall)]
        found += [("period", panel.periods[at], each) for at, each in analysis.by(panel.cells[1]).items()]
        found += [("unit", panel.units[at], each) for at, each in analysis.by(panel.cells[0]).items()]
        found += [("event_time", time, each) for time, each in analysis.lags(elapsed=False).items()]
        if len(cohorts := self._cohorts()) > 1:
            found += [("cohort", panel.periods[at], each) for at, each in cohorts.items()]
        table = pd.DataFrame([each.row(self.level) for *_, each in found], columns=COLUMNS)
        lifts = [(each.lift, *each.lift_interval(self.level)) for *_, each in found]
        table[_SIZES] = np.c_[lifts, table[["att", "low", "high"]].mul(table["cells"], axis=0)]
        return pd.DataFrame([row[:2] for row in found], columns=["by", "label"], dtype=object).join(table)

    def backdated(self, periods: int | None = None) -> Effect:
        """Return the `Effect` of a pretended treatment just before the real one, which should be near zero.

        `periods` is its length. By default it lasts as long as the treatment, and at most a third of the time before
        it.
        """
        early = self._analysis.backdated(None if periods is None else check_count("periods", periods))
        if early is None:
            raise InputError("backdating needs a treated unit with two outcomes before its treatment")
        return Effect(self.level, early.method, (*early.notes, *disagreement(early.overall, self.level)), early)

    def compare(self) -> pd.DataFrame:
        """Return a table of effects with a row for our estimate and for each baseline's.

        The baselines get the same cells, scale, covariates and weights, and each cluster's units are pooled. Their
        standard errors come from refits, by the jackknife or else by placebos.
        """
        return comparison(self._analysis, self.level)

    def summary(self) -> str:
        """Return the design, the estimate and its checks as text. The first call fits the backdated placebo."""
        return summarise(self._analysis, self.level, self.notes)

    def plot(
        self,
        kind: str = "both",
        ax: Axes | None = None,
        *,
        leads: Leads = True,
        elapsed: bool = False,
        window: tuple[float, float] | None = None,
    ) -> Figure:
        """Draw the effect, and return the figure.

        `kind` is "paths" (observed against counterfactual), "event" (the event study), "both", or "cumulative" (the
        running total of the effect). `ax` is the Matplotlib axes on which to draw a single kind.
        `leads` and `elapsed` are as for `by_event_time`.
        `window` is the first and last event time to draw. By default, distant times that few units reach are left out.
        """
        from .plots import plot

        def event_study(uniform: bool) -> pd.DataFrame:
            return self.by_event_time(leads, elapsed=elapsed, uniform=uniform)

        return plot(self._analysis, self.level, event_study, elapsed, kind, ax, window)

    def __repr__(self) -> str:
        low, high = self.ci
        return f"Effect(att={self.att:.4g}, se={self.se:.4g}, ci=({low:.4g}, {high:.4g}), inference={self.inference!r})"

    @property
    def _panel(self) -> Panel:
        return self._analysis.panel

    @property
    def _overall(self) -> Average:
        return self._analysis.overall

    def _cohorts(self) -> dict[int, Average]:
        return self._analysis.by(self._panel.treated.argmax(1)[self._panel.cells[0]])

    def _event_study(self, leads: Leads, elapsed: bool) -> tuple[dict[Any, Average], dict[Any, Average]]:
        return self._leads(leads, elapsed), self._analysis.lags(elapsed)

    def _leads(self, leads: Leads, elapsed: bool) -> dict[Any, Average]:
        if not leads:
            return {}
        if isinstance(leads, bool | np.bool_):
            return self._analysis.leads(None, elapsed)
        return self._analysis.leads(
            len(self._panel.periods) if leads == "all" else check_count("leads", leads), elapsed
        )

    def _labelled(self, averages: dict[int, Average], labels: pd.Index) -> pd.DataFrame:
        return pd.DataFrame([each.row(self.level) for each in averages.values()], labels[[*averages]], COLUMNS)


def _named(labels: pd.Index, default: str) -> pd.Index:
    return labels.rename(default) if labels.nlevels == 1 and labels.name is None else labels
