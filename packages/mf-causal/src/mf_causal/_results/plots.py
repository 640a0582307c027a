"""Observed against counterfactual paths, the event study, the running total, and power curves."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from mf_core import InputError
from mf_core.frames import period_name

from .._estimator.dynamics import group_means
from .._inference.average import average
from .analysis import PanelAnalysis

OBSERVED, PREDICTED, HELD_OUT = "#222222", "#1f6fb2", "#8a8a8a"
LEAST_SHARE = 0.25  # by default, the event study ends at the last times that have this share of the most cells
MOST_POINTS = 60  # of the running total, each of which costs a standard error

EventStudy = Callable[[bool], pd.DataFrame]  # made only if it is drawn, since its leads cost a fit
Window = tuple[float, float] | None


def plot(
    analysis: PanelAnalysis, level: float, study: EventStudy, elapsed: bool, kind: str, ax: Axes | None, window: Window
) -> Figure:
    band = f"{100 * level:g}% interval" if analysis.inference else None
    drawings = {
        "paths": partial(_paths, analysis, level, band),
        "event": partial(_event_study, study, window, elapsed, band),
    }
    drawings["cumulative"] = partial(_cumulative, analysis, level, band)
    kinds = ["paths", "event"] if kind == "both" else [kind]
    if kinds[0] not in drawings:
        raise InputError(f"kind must be 'paths', 'event', 'both' or 'cumulative', got {kind!r}")
    if ax is not None and len(kinds) > 1:
        raise InputError("one ax holds one plot; choose kind='paths' or kind='event'")
    axes = [ax] if ax else side_by_side(pyplot.figure(), len(kinds))
    for name, place in zip(kinds, axes, strict=True):
        drawings[name](place)
        finish(place)
    return axes[0].figure.figure


def _within(study: pd.DataFrame, window: Window) -> pd.DataFrame:
    """Return the rows of an event study from the first time in `window` to the last, or else those that many reach."""
    if window is None:
        most = study["cells"].groupby(study.index < 0).transform("max")
        common = study.index[study["cells"] >= LEAST_SHARE * most]
        window = common.min(), common.max()
    if np.shape(window) != (2,) or not all(isinstance(end, Real) for end in window):
        raise InputError(f"window must be the first and the last event time, such as (-5, 10), got {window!r}")
    shown = study[(study.index >= window[0]) & (study.index <= window[1])]
    if shown.empty:
        raise InputError(f"window {window!r} holds no event time; they run from {study.index[0]} to {study.index[-1]}")
    return shown


def plot_power(curves: pd.DataFrame, target: float, candidates: int, ax: Axes | None) -> Figure:
    """Draw the power `curves`, which have a row for each lift and a column for each of the best `candidates`."""
    ax = ax or side_by_side(pyplot.figure(), 1)[0]
    lines = [ax.plot(curves.index, curve)[0] for _, curve in curves.items()]
    ax.axhline(target, color=HELD_OUT, linewidth=0.8, linestyle=":")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(title="Chance of detecting a lift", xlabel="Lift", ylabel="Power", ylim=(0, 1.02))
    if len(lines) < candidates:
        _footnote(ax, f"the best {len(lines)} of {candidates} candidates")
    finish(ax, lines, [literal(shorten(str(name), 50)) for name in curves])
    return ax.figure.figure


def finish(ax: Axes, *entries: Any) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(*entries, frameon=False, fontsize="small")


def _footnote(ax: Axes, text: str) -> None:
    """Say under the axis label which part of the data is drawn."""
    if text:
        place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate(text[0].upper() + text[1:], (0.5, 0), (0, -3), fontsize="small", color="0.35", **place)


def side_by_side(figure: Figure, count: int) -> list[Axes]:
    figure.set(size_inches=(5.2 * count, 3.8), layout_engine="constrained")
    return list(figure.subplots(1, count, squeeze=False)[0])


def _paths(analysis: PanelAnalysis, level: float, band: str | None, ax: Axes) -> None:
    """Draw the treated units' average paths. Where a unit is untreated, its counterfactual is its outcome."""
    panel = analysis.panel
    units = panel.treated_units
    time = np.arange(len(panel.periods))
    usable = (panel.usable & panel.identified)[units]
    observed, fitted = (
        group_means(np.where(usable, values[units], np.nan), 0 * units, panel.weights[units], 1)[0]
        for values in (panel.outcomes, analysis.fit.values)
    )
    effects = analysis.by(panel.cells[1])
    under = np.array([*effects])
    share = np.bincount(panel.cells[1], panel.weights[panel.cells[0]])[under] / (panel.weights[units] @ usable)[under]
    predicted, low, high = paths = np.tile(observed, (3, 1))
    paths[:, under] -= share * np.transpose([each.row(level) for each in effects.values()])[[0, 3, 2]]
    shown = time >= under[0] - 1
    ax.plot(time, observed, color=OBSERVED, label="Observed")
    ax.plot(time[shown], predicted[shown], color=PREDICTED, linestyle="--", label="Without treatment")
    ax.plot(time[: under[0]], fitted[: under[0]], color=PREDICTED, linestyle=":", label="Fit before treatment")
    if band:
        ax.fill_between(time, low, high, shown.tolist(), color=PREDICTED, alpha=0.15, linewidth=0, label=band)
    ax.axvline(under[0] - 0.5, color=HELD_OUT, linewidth=0.8)
    _name_periods(panel.periods, ax)
    title = panel.units[units[0]] if len(units) == 1 and panel.framed else None
    title = title or ("The treated unit" if len(units) == 1 else f"Average of {len(units)} treated units")
    ax.set(title=literal(title), ylabel="Outcome")
    parts = [f"{len(units)} of {every} treated units"] if (every := panel.treated.any(1).sum()) > len(units) else []
    if absent := (~usable).sum():
        parts.append(f"{absent:,} of their {usable.size:,} cells left out")
    _footnote(ax, "; ".join(parts))


def _cumulative(analysis: PanelAnalysis, level: float, band: str | None, ax: Axes) -> None:
    """Draw the total effect up to each period. The last point is the result's `total`."""
    columns = analysis.panel.cells[1]
    every = np.unique(columns)
    ends = every[np.unique(np.linspace(0, len(every) - 1, MOST_POINTS).round().astype(int))]
    parts = [f"drawn at {len(ends)} of {len(every):,} periods"] if len(ends) < len(every) else []
    if len(columns) < (treated := analysis.panel.treated.sum()):
        parts.append(f"{len(columns):,} of {treated:,} treated cells")
    _footnote(ax, "; ".join(parts))
    rows = np.array(
        [average(analysis.fit, analysis.inference, np.flatnonzero(columns <= end)).row(level) for end in ends]
    )
    total, low, high = np.pad(rows[:, [0, 2, 3]] * rows[:, -1:], ((1, 0), (0, 0))).T
    time = np.r_[ends[0] - 1, ends]
    ax.plot(time, total, color=PREDICTED, label="Total so far")
    if band:
        ax.fill_between(time, low, high, color=PREDICTED, alpha=0.15, linewidth=0, label=band)
    ax.axhline(0, color=OBSERVED, linewidth=0.8)
    _name_periods(analysis.panel.periods, ax)
    ax.set(title="Cumulative effect", ylabel="Observed minus predicted")


def _name_periods(periods: pd.Index, ax: Axes) -> None:
    names = [period_name(period) for period in periods]
    ax.xaxis.set_major_locator(MaxNLocator(max(2, min(7, 40 // max(map(len, names)))), integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: literal(names[int(x)]) if 0 <= x < len(names) else ""))
    ax.set_xlabel(literal(periods.name or "Period"))


def _event_study(study: EventStudy, window: Window, elapsed: bool, band: str | None, ax: Axes) -> None:
    whole = study(False)
    table, uniform = _within(whole, window), _within(study(True), window)
    if len(table) < len(whole):
        why = "few units reach the others" if window is None else "the others are outside the window"
        _footnote(ax, f"{len(table)} of {len(whole)} event times; {why}")
    for part, colour, label in (
        (table.index < 0, HELD_OUT, "Backdated placebo"),
        (table.index >= 0, PREDICTED, "Effect"),
    ):
        if part.any():
            times = table.index[part]
            ax.vlines(times, uniform["low"][part], uniform["high"][part], color=colour, linewidth=0.6)
            ax.vlines(times, table["low"][part], table["high"][part], color=colour, linewidth=2)
            ax.plot(times, table["att"][part], "o", color=colour, markersize=5, label=label)
    ax.axhline(0, color=OBSERVED, linewidth=0.8)
    ax.axvline(max(table.index[table.index < 0], default=-1) / 2, color=HELD_OUT, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        title=f"Event study: {band}s, and uniform bands" if band else "Event study",
        xlabel=f"{'Time' if elapsed else 'Periods'} since treatment began",
        ylabel="Observed minus predicted",
    )


def literal(text: object) -> str:
    """Matplotlib reads what lies between two dollar signs as a formula."""
    return str(text).replace("$", r"\$")
