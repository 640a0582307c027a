"""A picture of each series, with its fills and their bands."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from pandas.api.types import is_numeric_dtype

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask

from .._fill.timing import Timing
from .._imputer.imputer import MatrixFormerImputer
from .._schema.containers import as_frame
from .._schema.names import listed, position
from .tables import FILLED, part, say_what_is_shown, short_text

OBSERVED = "#57606a"
MOST_COLUMNS, MOST_SUBJECTS = 8, 3


def plot_series(
    imputer: MatrixFormerImputer,
    table: Any,
    columns: Sequence[Any] | None = None,
    subjects: Sequence[Any] | None = None,
    level: float = 0.9,
) -> Figure:
    """Return a figure of the numbers in `table` through time, with their fills and intervals at this `level`.

    `imputer` must have been fitted with `time`. `columns` and `subjects` list those to show; by default they are the
    eight columns and the three subjects with the most gaps. To look closer, pass fewer rows.
    """
    if imputer.time is None:
        raise InputError("plot_series needs an imputer with time=; plot_filled shows the fills of an ordinary table")
    frame = as_frame(table)
    read = imputer._read(table)  # noqa: SLF001 - once, so that no warning comes twice
    answers = [as_frame(imputer._like(table, own, read.codes)) for own in (read.point(), *read.interval(level))]  # noqa: SLF001
    timing = Timing.infer(frame, imputer.time, imputer.by)
    timeline = timing.read(frame)
    gaps = answers[0].notna().to_numpy() & np.isnan(read.codes)
    down = _chosen_columns(frame, gaps, columns)
    across = _chosen_subjects(timing, np.bincount(timeline.subject, gaps[:, down].sum(1)), subjects)
    size = 8 if len(across) == 1 else 3.2 * len(across), 0.8 + 1.5 * len(down)
    figure, panels = plt.subplots(
        len(down), len(across), figsize=size, sharex="col", sharey="row", squeeze=False, layout="constrained"
    )
    time = timeline.time if timeline.clock is None else timeline.clock / 86400  # Matplotlib's dates are days
    for subject, stack in zip(across, panels.T, strict=True):
        rows = np.flatnonzero(timeline.subject == subject)
        rows = rows[timeline.time[rows].argsort(kind="stable")]
        for index, axes in zip(down, stack, strict=True):
            filled, low, high = (answer.iloc[rows, index].to_numpy(float, na_value=np.nan) for answer in answers)
            _draw(axes, time[rows], gaps[rows, index], filled, low, high)
        if timing.by:
            stack[0].set_title(short_text(", ".join(map(str, timing.subjects[subject]))), fontsize="medium")
        if timeline.clock is None:
            stack[-1].set_xlabel(short_text(imputer.time))
        else:
            stack[-1].xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            stack[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))
    for index, axes in zip(down, panels[:, 0], strict=True):
        axes.set_ylabel(short_text(frame.columns[index], 16))
    handles = [Line2D([], [], color=OBSERVED), Line2D([], [], color=FILLED), Patch(color=FILLED, alpha=0.25)]
    names = ["observed", "filled", f"{level:.0%} interval"]
    figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
    say_what_is_shown(
        figure,
        part(len(set(down)), frame.shape[1] - len(timing.keys(frame)), "columns"),
        part(len(set(across)), len(timing.subjects), "subjects", most_gaps=subjects is None),
    )
    return figure


def _chosen_columns(frame: pd.DataFrame, gaps: Mask, columns: Sequence[Any] | None) -> list[int]:
    numeric = np.array([is_numeric_dtype(dtype) for dtype in frame.dtypes])
    if columns is None:
        counts = gaps.sum(0) * numeric
        chosen = sorted(int(index) for index in np.argsort(-counts, kind="stable")[:MOST_COLUMNS] if counts[index])
    else:
        chosen = [position(frame.columns.tolist(), key, "columns") for key in listed(columns)]
    if not chosen or not numeric[chosen].all():
        raise InputError("only columns of numbers can be plotted" if chosen else "there is no filled number to plot")
    return chosen


def _chosen_subjects(timing: Timing, gaps: Indices, subjects: Sequence[Any] | None) -> list[int]:
    if subjects is None:
        return sorted(np.argsort(-gaps, kind="stable")[:MOST_SUBJECTS].tolist())
    keys = [key if isinstance(key, tuple) else (key,) for key in listed(subjects)]
    if not keys or (absent := [key for key in keys if key not in timing.subjects]):
        raise InputError(f"the table has no subject {', '.join(map(repr, absent[0]))}" if keys else "subjects is empty")
    return [timing.subjects.index(key) for key in keys]


def _draw(axes: Axes, time: Floats, gaps: Mask, filled: Floats, low: Floats, high: Floats) -> None:
    """Draw one column. Fills and bands are joined to the observed cells on either side."""
    joined = gaps | np.r_[gaps[1:], False] | np.r_[False, gaps[:-1]]
    marker = "." if len(time) <= 60 else None
    axes.fill_between(time, low, high, joined, color=FILLED, alpha=0.25, linewidth=0)
    axes.plot(time, np.where(joined, filled, np.nan), color=FILLED, linewidth=1, marker=marker)
    axes.plot(time, np.where(gaps, np.nan, filled), color=OBSERVED, linewidth=1, marker=marker)
    axes.spines[["top", "right"]].set_visible(False)
