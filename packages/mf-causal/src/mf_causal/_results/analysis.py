"""One fit with its inference: the averages that can be read from it, and the fits that check it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Floats, Indices, about, root_mean_square
from mf_core.frames import read_times
from mf_core.plugins import Settings

from .._estimator.counterfactual import Counterfactual
from .._inference.average import Average, average
from .._inference.methods import METHODS, check_method, make_inference
from .._panel.panel import Panel
from .notes import omissions


class PanelAnalysis:
    def __init__(self, panel: Panel, scale: str, inference: str | None, settings: Settings) -> None:
        self.panel = panel
        self.notes = [*omissions(panel), *check_method(panel, inference)]
        self.fit = Counterfactual(panel, settings, scale)
        self.inference = make_inference(self.fit, inference)
        self.method = self.inference.name if self.inference else None
        self._asked = inference
        self._backdated: dict[int, PanelAnalysis] = {}

    @cached_property
    def overall(self) -> Average:
        return average(self.fit, self.inference, np.arange(len(self.panel.cells[0])))

    @property
    def rmse(self) -> float:
        """The root mean square of the treated cells' effects."""
        return root_mean_square((self.panel.outcomes - self.fit.values)[self.panel.cells])

    def by(self, keys: Floats | Indices) -> dict[Any, Average]:
        """Return the average effect for each distinct key. `keys` has one entry for each treated cell."""
        groups = pd.Series(keys).groupby(keys).indices
        return {key: average(self.fit, self.inference, chosen) for key, chosen in groups.items()}

    def backdated(self, lead: int | None = None) -> PanelAnalysis | None:
        lead = lead or default_lead(self.panel)
        if lead not in self._backdated and (panel := backdate(self.panel, lead)):
            method = "auto" if self._asked in METHODS and METHODS[self._asked].refusal(panel) else self._asked
            self._backdated[lead] = PanelAnalysis(panel, self.fit.scale_name, method, self.fit.settings)
        return self._backdated.get(lead)

    def lags(self, elapsed: bool) -> dict[Any, Average]:
        """Return the average effects by the time since each spell of treatment began."""
        rows, columns = self.panel.cells
        return self.by(self._between(columns - self.panel.event_times[rows, columns], columns, elapsed))

    def leads(self, lead: int | None, elapsed: bool) -> dict[Any, Average]:
        """Return the backdated placebo's effects, by the negative time since each unit's first treatment."""
        if (early := self.backdated(lead)) is None:
            return {}
        rows, columns = early.panel.cells
        return early.by(self._between(self.panel.treated.argmax(1)[rows], columns, elapsed))

    def _between(self, starts: Indices, ends: Indices, elapsed: bool) -> Floats | Indices:
        if not elapsed:
            return ends - starts
        periods = self.panel.periods
        with about("cannot tell the time between the periods"):
            times = read_times(
                periods.astype(str) if isinstance(periods, pd.CategoricalIndex) else periods
            ).in_own_units
        spans = (times[ends] - times[starts]).round(6)
        return spans.astype(int) if (spans % 1 == 0).all() else spans


def default_lead(panel: Panel) -> int:
    """Return how many periods to backdate: as many as were treated, up to a third of the usual time before that."""
    before = np.median(panel.treated[panel.treated_units].argmax(1))
    return int(max(1, min(panel.event_times[panel.cells].max() + 1, before // 3)))


def backdate(panel: Panel, lead: int) -> Panel | None:
    """Return the panel with only the `lead` periods before each first treatment marked, or None if none can be.

    A unit keeps at least its first outcome, and loses every outcome from its true start.
    """
    time = np.arange(len(panel.periods))
    started = panel.treated.cumsum(1) > 0
    outcomes = np.where(started, np.nan, panel.untreated)
    first_seen = (~np.isnan(outcomes)).argmax(1)[:, None]
    marked = ~started & (time >= panel.treated.argmax(1)[:, None] - lead) & (time > first_seen)
    marked[~np.isin(np.arange(len(marked)), panel.treated_units)] = False
    if not marked.any():
        return None
    early = replace(panel, outcomes=outcomes, treated=marked, cooldown=0).until(time[marked.any(0)][-1] + 1)
    return early if len(early.treated_units) else None
