"""Pretending that treatment began early, to test the counterfactual on outcomes that are known."""

from dataclasses import replace

import numpy as np

from ._panel import Panel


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
