"""Holding cells out of a grid, to weigh the experts on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..base import Floats, Grid, Indices, Mask, Where, drawn_rows, fit_scaling, shuffled_rows

HELD_OUT = 0.15  # the share of a row's cells that are hidden at once
TRIAL_ROWS = 256  # cells are hidden in at most this many rows of a grid that is then fitted again
SPARE_SHARE = 0.07  # the share of a long grid's rows that no expert learns from
SPARE_COPIES, SPARE_TRIAL_ROWS = 3, 2048  # this many masks are laid over at most this many spare rows
BANDWIDTH = 1.0  # in standard units: how near a spare row must be to a row with gaps, to stand in for it
FAR = 3.0  # standard units beyond which cells count as equally far
LEAST_GAPS = 50  # fewer gaps do not show where a column's gaps fall
LEAST_KEPT = 8  # each column's first cells are never spare
STRETCHES, STRETCH_ROWS = 4, 3072  # a long series is fitted on this many stretches of rows
COLUMN_ROWS = 64  # and on at least this many cells of each column
SHIFTS = 0.38, 0.62, 0.24, 0.85, 0.15, 0.53  # shares of the rows by which a series' gaps are moved, in turn
LEAST_HIDDEN, MOST_HIDDEN, SINGLE_CELLS = 0.08, 0.2, 0.03  # shares of a series' column
PARTS = 24  # a series' column with many gaps hides cells in only some of this many parts


@dataclass(frozen=True)
class Holdout:
    """A grid with some cells hidden. Errors within one of the `runs`, such as a row, are not independent."""

    shown: Grid
    cells: Where
    truth: Floats
    runs: Indices

    @classmethod
    def of(cls, grid: Grid, cells: Where, runs: Indices) -> "Holdout":
        truth = grid.triples.matrix(grid.triples.values)[cells] if grid.sparse else grid.values[cells]
        return cls(grid.hiding(cells), cells, np.asarray(truth), runs)


def hide_cells(grid: Grid, seed: int) -> Holdout:
    """Hide cells that are chosen by content. Those of one category go together."""
    if grid.sparse:
        first = slice(int(np.ceil(HELD_OUT * len(grid.triples.values))))
        return Holdout.of(grid, (grid.triples.rows[first], grid.triples.columns[first]), grid.triples.rows[first])
    varied = grid.columns(grid.varied)
    scaling = fit_scaling(varied)
    standard = scaling.forward(varied.values)
    rows = shuffled_rows(standard, seed)[:TRIAL_ROWS]
    columns = np.arange(varied.shape[1]) if grid.periods else drawn_rows(standard[rows].T, seed)
    observed = varied.observed[np.ix_(rows, columns)]
    _, leader, group = np.unique(scaling.groups[columns], return_index=True, return_inverse=True)
    held = observed & (np.random.default_rng(seed).random(observed.shape) < HELD_OUT)[:, leader[group]]
    row, column = (held & (observed & ~held).any(1, keepdims=True)).nonzero()
    return Holdout.of(grid, (rows[row], np.flatnonzero(grid.varied)[columns[column]]), row)


def split_rows(grid: Grid, seed: int) -> tuple[Indices, Indices]:
    """Return the rows to learn from and the spare rows, each shuffled by content."""
    order = shuffled_rows(fit_scaling(grid).forward(grid.values), seed)
    observed = grid.observed[order]
    spare = np.arange(len(order)) >= (1 - SPARE_SHARE) * len(order)
    spare &= ~(observed & (observed.cumsum(0, np.int32) <= LEAST_KEPT)).any(1)
    return order[~spare], order[spare]


def hide_like_gaps(grid: Grid, spare: Indices, seed: int) -> Holdout:
    """Give spare rows the gaps of the grid's rows that are most like them, in several copies.

    So the experts are judged where they will be asked, and with what they will know there. A column that has no gap
    yet loses cells at random, as the gaps of later rows may fall there.
    """
    rng = np.random.default_rng(seed)
    spare = spare[:SPARE_TRIAL_ROWS]
    standard = fit_scaling(grid).forward(grid.values).clip(-FAR, FAR)
    gaps = np.isnan(standard)
    order = shuffled_rows(standard, seed)
    count = SPARE_COPIES * len(spare)
    rows = np.arange(count) % len(spare)
    hidden = np.zeros((count, grid.shape[1]), bool)
    if len(models := order[gaps[order].any(1)]):
        first = len(spare) * bool((gaps.sum(0) < LEAST_GAPS).any())  # one copy is left for the columns without gaps
        models = np.resize(models, count - first)
        known, others = np.nan_to_num(standard[models]), np.nan_to_num(standard[spare])
        # A draw from the spare rows under a Gaussian kernel, on the cells that the model row has.
        distances = (~gaps[models] @ others.T**2 - 2 * known @ others.T) / (2 * BANDWIDTH**2)
        distances /= np.sqrt((~gaps[models]).sum(1, keepdims=True))
        rows[first:] = (rng.gumbel(size=distances.shape) - distances).argmax(1)
        hidden[first:] = gaps[models]
    hidden |= (rng.random(hidden.shape) < HELD_OUT) & (gaps.sum(0) < LEAST_GAPS) & ~hidden.any(1, keepdims=True)
    copies = grid.rows(spare[rows])
    row, column = (hidden & copies.observed).nonzero()
    return Holdout.of(copies, (row, column), rows[row])


def hide_runs(grid: Grid, columns: Mask, seed: int) -> Holdout:
    """Hide runs of cells in these `columns` of a series, in the shape of its own gaps."""
    assert grid.timeline is not None
    hidden = cells_to_hide(grid, seed) & columns
    row, column = hidden.nonzero()
    starts = (grid.observed & ~hidden) | grid.timeline.starts[:, None]
    return Holdout.of(grid, (row, column), starts.cumsum(0)[row, column] * grid.shape[1] + column)


def rows_to_fit(grid: Grid) -> Indices:
    """Return a few long stretches, spread over the rows, and enough of every column."""
    count = grid.shape[0]
    if count <= STRETCHES * STRETCH_ROWS:
        return np.arange(count)
    starts = np.linspace(0, count - STRETCH_ROWS, STRETCHES).astype(int)
    rows = (starts[:, None] + np.arange(STRETCH_ROWS)).ravel()
    for cells in grid.values.T:
        if np.nanmin(cells) < np.nanmax(cells) and len(np.unique(cells[rows])) < COLUMN_ROWS:
            seen = np.flatnonzero(~np.isnan(cells))
            rows = np.r_[rows, seen[:: len(seen) // COLUMN_ROWS + 1], np.nanargmin(cells), np.nanargmax(cells)]
    return np.unique(rows)


def cells_to_hide(grid: Grid, seed: int, shifts: Iterable[float] = SHIFTS) -> Mask:
    """Mark the grid's own gaps, moved in time, and single cells where those are few. Every column stays varied."""
    rng = np.random.default_rng(seed)
    observed, count = grid.observed, grid.shape[0]
    hidden = np.zeros(grid.shape, bool)
    for shift in shifts:
        hidden |= np.roll(~observed, int(shift * count), 0) & (hidden.mean(0) < LEAST_HIDDEN)
    part = rng.permutation(PARTS)[np.arange(count) * PARTS // count, None]
    hidden &= part * hidden.mean(0) < MOST_HIDDEN * PARTS
    hidden |= (rng.random((count, grid.groups.max() + 1)) < SINGLE_CELLS)[:, grid.groups] & (
        hidden.mean(0) < SINGLE_CELLS
    )
    hidden &= observed
    rows, columns = hidden.nonzero()
    return hidden & ~np.isin(grid.groups, grid.groups[~grid.hiding((rows, columns)).varied])
