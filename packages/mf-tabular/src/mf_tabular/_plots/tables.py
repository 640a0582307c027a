"""Pictures of where the gaps are, and of what was put in them."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mf_core import InputError

from .._schema.column_types import infer_column
from .._schema.columns import Labels, Passed, Times
from .._schema.containers import as_frame
from .._schema.names import position

OBSERVED, FILLED = "#c9d1d9", "#d9541e"
MOST_COLUMNS, MOST_BANDS, MOST_PANELS, MOST_BARS = 60, 500, 12, 10


def plot_missing(table: Any) -> Figure:
    """Return a figure with a map of the gaps in `table`, and the share of each column that is missing.

    Of a wide table it shows the 60 columns with the most gaps.
    """
    frame = as_frame(table)
    if frame.empty:
        raise InputError(f"the table is empty: its shape is {frame.shape}")
    missing = frame.isna().to_numpy()
    shown = np.sort(np.argsort(-missing.mean(0), kind="stable")[:MOST_COLUMNS])
    bands = [band.mean(0) for band in np.array_split(missing[:, shown], min(len(frame), MOST_BANDS))]
    size = 8, 1.1 + 0.24 * len(shown)
    figure, (cells, shares) = plt.subplots(1, 2, figsize=size, sharey=True, width_ratios=(4, 1), layout="constrained")
    colours = LinearSegmentedColormap.from_list("gaps", ["#eef1f4", FILLED])
    extent = -0.5, len(frame) - 0.5, len(shown) - 0.5, -0.5
    cells.imshow(np.transpose(bands), colours, aspect="auto", interpolation="nearest", vmin=0, vmax=1, extent=extent)
    cells.set_yticks(range(len(shown)), [short_text(name) for name in frame.columns[shown]])
    rows = "row" if len(frame) <= MOST_BANDS else f"row (averaged in {MOST_BANDS} bands)"
    cells.set(xlabel=rows, title=f"{missing.sum():,} of {missing.size:,} cells are missing")
    cells.xaxis.set_major_locator(MaxNLocator(integer=True))
    shares.barh(range(len(shown)), missing.mean(0)[shown], color=FILLED)
    shares.set(xlabel="missing", xlim=(0, None))
    shares.xaxis.set_major_formatter(PercentFormatter(1))
    shares.spines[["top", "right"]].set_visible(False)
    say_what_is_shown(figure, part(len(shown), frame.shape[1], "columns", most_gaps=True))
    return figure


def plot_filled(table: Any, filled: Any, columns: Sequence[Any] | None = None) -> Figure:
    """Return a figure that compares each column's filled cells with its observed ones.

    `table` has the gaps, and `filled` is what `transform` or `sample` made of it.
    `columns` lists those to show; by default they are the 12 with the most fills.
    """
    before, after = as_frame(table), as_frame(filled)
    if len(after) != len(before) or not after.columns[: before.shape[1]].equals(before.columns):
        raise InputError("the filled table must have the rows and columns of the original")
    gaps = before.isna().to_numpy() & after.iloc[:, : before.shape[1]].notna().to_numpy()
    if columns is None:
        chosen = sorted(
            index for index in np.argsort(-gaps.sum(0), kind="stable")[:MOST_PANELS] if gaps[:, index].any()
        )
    else:
        chosen = [position(before.columns.tolist(), key, "columns") for key in columns]
    if not chosen:
        raise InputError("there is nothing to plot: no gap was filled")
    across = min(len(chosen), 2 if len(chosen) == 4 else 3)
    down = -(-len(chosen) // across)
    figure = plt.figure(figsize=(3 * across + 0.2, 2.2 * down + 0.4), layout="constrained")
    for place, index in enumerate(chosen, 1):
        axes = figure.add_subplot(down, across, place)
        _compare(axes, after.iloc[:, index], before.iloc[:, index].notna().to_numpy(), gaps[:, index])
        axes.set_title(f"{short_text(before.columns[index])} ({gaps[:, index].sum():,} filled)", fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Patch(color=colour) for colour in (OBSERVED, FILLED)]
    figure.legend(handles, ["observed", "filled"], loc="outside lower center", ncols=2, frameon=False)
    total = len({*chosen, *np.flatnonzero(gaps.any(0))})
    say_what_is_shown(figure, part(len(set(chosen)), total, "filled columns", most_gaps=columns is None))
    return figure


def part(shown: int, total: int, things: str, most_gaps: bool = False) -> str:
    """Return the words for a part of some things, or none if it is the whole."""
    return f"{shown:,} of {total:,} {things}{' (most gaps)' * most_gaps}" if shown < total else ""


def say_what_is_shown(figure: Figure, *parts: str) -> None:
    if any(parts):
        figure.suptitle(f"Showing {' and '.join(filter(None, parts))}", fontsize="medium", style="italic")


def _compare(axes: Axes, cells: pd.Series, observed: np.ndarray, filled: np.ndarray) -> None:
    column = infer_column(cells, categorical=False, marked=False)
    column = infer_column(cells, categorical=True, marked=False) if isinstance(column, Passed) else column
    codes = column.read(cells)
    if isinstance(column, Labels):
        levels = np.arange(min(len(column.levels), MOST_BARS))
        for rows, colour, offset in ((observed, OBSERVED, -0.2), (filled, FILLED, 0.2)):
            axes.barh(levels + offset, (codes[rows, None] == levels).sum(0) / max(rows.sum(), 1), 0.4, color=colour)
        axes.set_yticks(levels, [short_text(column.levels[level], 18) for level in levels])
        axes.set_xlabel(part(len(levels), len(column.levels), "labels"), style="italic")
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return
    if isinstance(column, Times):
        codes = codes / 86400  # Matplotlib's dates are days since 1970
        if column.duration:
            axes.set_xlabel("days")
        else:
            axes.xaxis_date()
            axes.tick_params("x", labelrotation=30)
    known = codes[observed | filled]
    few = len(known) and np.ptp(known) <= 30 and (known == known.round()).all()
    edges = np.arange(known.min() - 0.5, known.max() + 1) if few else np.histogram_bin_edges(known, 20)
    for rows, colour, width in ((observed, OBSERVED, 0), (filled, FILLED, 1.8)):
        shares = np.histogram(codes[rows], edges)[0] / max(rows.sum(), 1)
        axes.stairs(shares, edges, fill=rows is observed, color=colour, linewidth=width)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def short_text(label: Any, width: int = 28) -> str:
    """Return a name as short text that Matplotlib does not read as mathematics."""
    text = " ".join(str(label).split())
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")
