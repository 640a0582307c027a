"""Planning a test: which lifts it could detect, and on which units."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.optimize import brentq

from mf_core import InputError, load_model
from mf_core.base import Floats, Indices, check_count, check_level, counted, listing, root_mean_square, track, warn
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from .._estimator.scales import choose_scale
from .._panel.panel import Panel, make_panel
from .._panel.screening import screened
from .._results.notes import cautions
from .._results.summary import percent, report
from .replay import Replay, replay, window_ends

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LIFTS = (0.01, 0.02, 0.05, 0.1, 0.2)
LARGEST_LIFT = 100.0
MOST_CURVES = 6


def power(
    panel: Any,
    units: Collection[Any] | Mapping[Hashable, Collection[Any]],
    periods: int,
    lifts: Sequence[float] = LIFTS,
    *,
    target: float = 0.8,
    tests: int = 12,
    scale: str = "auto",
    cluster: Any = None,
    weights: Any = None,
    level: float = 0.95,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> Power:
    """Estimate the power of a test that would treat `units` for `periods`, from pretended tests on a history.

    `panel` holds untreated outcomes, as units × periods.
    `units` is a list of the panel's units. To rank several candidates, give a list or a mapping of such lists.
    `periods` is the length of the test.
    `lifts` are shares, so 0.05 is 5%. `target` is the power that makes a lift detectable.
    `tests` is the number of pretended tests, each of which costs a fit.
    `scale`, `cluster`, `weights` and `level` are as for `estimate_att`; use the same in both.
    `model`, `device` and `seed` are as for `mf_core.complete`.

    Returns a `Power`.
    """
    level = check_level(level)
    if not 0 < target < 1:
        raise InputError(f"target must be a power between 0 and 1, got {target!r}")
    shares = _checked_lifts(lifts)
    history = make_panel(panel, np.zeros(np.shape(panel)), cluster=cluster, weights=weights)
    candidates = named_rows(history, units)
    history, notes = screened(history, np.isin(np.arange(len(history.units)), np.concatenate([*candidates.values()])))
    scale, _ = choose_scale(history, scale)
    ends = window_ends(len(history.periods), check_count("periods", periods), check_count("tests", tests))
    settings = Settings(load_model(model), device, seed)
    notes += cautions(history)
    replays = {}
    for name, rows in track(candidates.items(), "candidates", len(candidates)):
        replays[name], found = replay(history, rows, periods, ends, np.r_[0, shares], scale, level, settings)
        notes += found
    for note in dict.fromkeys(notes):
        warn(note)
    ranked = sorted(replays.items(), key=lambda item: _detectable(item[1], target))
    return Power(periods, target, level, scale, history.units[candidates[ranked[0][0]]].tolist(), shares, dict(ranked))


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """What `power` and `choose_markets` return. Of several candidates, the single figures are those of the best."""

    periods: int  #: the length of the test
    target: float  #: the power that makes a lift detectable
    level: float  #: the coverage of the interval that must exclude zero
    scale: str  #: "level" or "log"; give it to `estimate_att` after the test
    units: list[Any]  #: the units of the best candidate
    _lifts: Floats
    _replays: dict[Hashable, Replay]  # the best first

    @property
    def detectable(self) -> float:
        """The smallest lift that has the target power, or infinity if none has."""
        return float(self.ranking()["detectable"].iloc[0])

    @property
    def false_positive_rate(self) -> float:
        """The chance of detecting a lift when there is none. It should be near 1 − `level`."""
        return float(self.ranking()["false_positive_rate"].iloc[0])

    def by_lift(self) -> pd.DataFrame:
        """Return a frame with the `power` at each lift, and the share of pretended tests that `detected` it."""
        return self.tidy().iloc[: len(self._lifts)].drop(columns="units").set_index("lift")

    def ranking(self) -> pd.DataFrame:
        """Return a frame of the candidates, best first, with each one's `detectable` lift and `false_positive_rate`.

        `bias` and `rmse` are the mean and the root mean square of the lifts that its pretended tests showed.
        """
        rows = [
            (
                _detectable(each, self.target),
                each.power(np.zeros(1))[0],
                each.errors.mean(),
                root_mean_square(each.errors),
            )
            for each in self._replays.values()
        ]
        names = pd.Index([*self._replays], name="units", tupleize_cols=False)
        return pd.DataFrame(rows, names, ["detectable", "false_positive_rate", "bias", "rmse"])

    def tidy(self) -> pd.DataFrame:
        """Return the table of `by_lift` for every candidate."""
        rows = [
            (name, *row)
            for name, each in self._replays.items()
            for row in zip(self._lifts, each.power(self._lifts), each.detected.mean(0)[1:], strict=True)
        ]
        return pd.DataFrame(rows, columns=["units", "lift", "power", "detected"])

    def summary(self) -> str:
        """Return the plan as text: the units, the detectable lift, the power at each lift and any ranking."""
        name, best = next(iter(self._replays.items()))
        alarms = f"{best.detected[:, 0].sum()} of {counted(len(best.errors), 'pretended test')}"
        lines = {
            "Units": str(name) if len(self._replays) == 1 else f"{name}, the best of {len(self._replays)} candidates",
            "Scale": self.scale,
            "Detectable lift": f"{percent(self.detectable)}, with {percent(self.target)} power",
            "False positives": f"{self.false_positive_rate:.1%} expected of a {100 * self.level:g}% interval; {alarms}",
        }
        lines |= {f"Power at {percent(lift)}": f"{chance:.0%}" for lift, chance in self.by_lift()["power"].items()}
        text = report(f"A test of {counted(self.periods, 'period')}", lines)
        if len(self._replays) > 1:
            text += "\n\n" + self.ranking().rename_axis(None).to_string(float_format="{:.1%}".format)
        return text

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the power against the lift for the six best candidates, on `ax` if given, and return the figure."""
        from .._results.plots import plot_power

        lifts = np.linspace(min(0, self._lifts.min()), max(0, self._lifts.max()), 200)
        curves = {str(name): each.power(lifts) for name, each in [*self._replays.items()][:MOST_CURVES]}
        return plot_power(pd.DataFrame(curves, lifts), self.target, len(self._replays), ax)

    def __repr__(self) -> str:
        return self.summary()


def _detectable(replayed: Replay, target: float) -> float:
    def shortfall(lift: float) -> float:
        return float(target - replayed.power(np.array([lift]))[0])

    if shortfall(0) <= 0 or not shortfall(LARGEST_LIFT) < 0:
        return 0.0 if shortfall(0) <= 0 else np.inf
    return float(brentq(shortfall, 0, LARGEST_LIFT))


def _checked_lifts(lifts: Any) -> Floats:
    shares = pd.to_numeric(pd.Series(np.ravel(lifts)), errors="coerce").to_numpy(float)
    if not len(shares) or not ((shares > -1) & (shares <= LARGEST_LIFT)).all():
        raise InputError(f"lifts must be shares above -1, such as 0.05 for 5%, got {lifts!r}")
    return shares


def named_rows(panel: Panel, units: Any) -> dict[Hashable, Indices]:
    """Return each candidate set's rows, under its name or else its units' labels."""
    if not isinstance(units, Mapping):
        units = list(units) if is_list_like(units) else [units]
        several = any(is_list_like(each) and not (isinstance(each, tuple) and each in panel.units) for each in units)
        sets = [list(each) if is_list_like(each) else [each] for each in units] if several else [units]
        units = {", ".join(map(str, each)): each for each in sets}
    found = {}
    for name, given in units.items():
        labels = list(given) if is_list_like(given) else [given]
        if absent := [label for label in labels if label not in panel.units]:
            raise InputError(f"there is no unit {listing(absent, 3)}; the units are {listing(panel.units, 5)}")
        found[name] = np.unique(panel.units.get_indexer(labels))
    if not found or not all(map(len, found.values())):
        raise InputError("units must name at least one unit to treat, in every candidate set")
    return found
