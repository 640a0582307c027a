"""Pretended tests on an untreated history."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import t as student

from mf_core import InputError
from mf_core.base import Floats, Indices, counted, listing
from mf_core.plugins import Settings

from .._inference.average import Average, average
from .._panel.panel import Panel
from .._results.analysis import PanelAnalysis

LEAST_HISTORY = 2  # periods before a pretended test
TRUSTED_TESTS = 6  # the standard errors count for as much as this many pretended tests that do not overlap


@dataclass(frozen=True, eq=False)
class Replay:
    """The results of the pretended tests. Errors are relative to the counterfactual, and in logs if the fit is."""

    in_logs: bool
    errors: Floats  # (tests,)
    standard_errors: Floats
    half_widths: Floats
    independent: float  # how many tests would fit in the same span without overlap
    detected: Floats  # (tests, lifts)

    @property
    def spreads(self) -> Floats:
        """The deviation of each test's error: its standard error, corrected as far as the tests show it to be wrong."""
        excess = np.mean((self.errors / (self.standard_errors + 1e-12)) ** 2)
        return np.asarray(
            self.standard_errors * np.average([excess, 1], weights=[self.independent, TRUSTED_TESTS]) ** 0.5
        )

    def power(self, lifts: Floats) -> Floats:
        """Return the chance that the interval excludes zero at each lift, allowing for uncertainty in the spread."""
        shifts = np.abs(np.log1p(lifts) if self.in_logs else lifts)[:, None]
        chances = [
            student.sf(
                (self.half_widths - side * shifts) / (self.spreads + 1e-12), 4 * (self.independent + TRUSTED_TESTS)
            )
            for side in (1, -1)
        ]
        return np.asarray(np.sum(chances, 0).mean(1))


def window_ends(history: int, periods: int, tests: int) -> Indices:
    """Return where the pretended tests end: in the later half of the history, so that each has a long past."""
    if history < periods + LEAST_HISTORY:
        raise InputError(
            f"a test of {counted(periods, 'period')} needs at least {periods + LEAST_HISTORY} of history, "
            f"and the panel has {history}"
        )
    first = periods + max(LEAST_HISTORY, (history - periods) // 2)
    return np.unique(np.linspace(history, first, tests).round().astype(int))


def replay(
    panel: Panel,
    rows: Indices,
    periods: int,
    ends: Indices,
    lifts: Floats,
    scale: str,
    level: float,
    settings: Settings,
) -> tuple[Replay, list[str]]:
    """Run a pretended test up to each of `ends`, and return the results and any notes.

    A test sees nothing after its own end. A lift leaves the counterfactual alone, so one fit serves all the lifts.
    """
    nulls: list[Average] = []
    detected, notes = [], []
    for end in ends:
        treated = np.zeros((len(panel.units), end), bool)
        treated[rows, end - periods :] = True
        analysis = PanelAnalysis(replace(panel.until(end), treated=treated), scale, "auto", settings)
        if analysis.overall.uncertainty is None or np.isnan(analysis.overall.lift):
            why = "; ".join(analysis.notes) if analysis.method is None else "a lift needs enough outcomes above zero"
            raise InputError(f"a test on {listing(panel.units[rows], 5)} could detect nothing: {why}")
        nulls.append(analysis.overall)
        notes += analysis.notes
        cells = np.arange(len(analysis.panel.cells[0]))
        lifted = (
            average(analysis.fit, analysis.inference, cells, analysis.panel.outcomes * (1 + each)) for each in lifts
        )
        detected.append([abs(each.statistic) > each.half_width(level) for each in lifted])
    relative = [np.array([each.statistic, each.se, each.half_width(level)]) / each.counterfactual for each in nulls]
    errors, standard_errors, half_widths = np.transpose(relative)
    independent = min(len(ends), 1 + np.ptp(ends) / periods)
    return Replay(scale == "log", errors, standard_errors, half_widths, independent, np.array(detected)), notes
