"""The rows that a long series is fitted on, and cells to hide among them in the shape of its own gaps."""

from collections.abc import Iterable

import numpy as np

from ..base.arrays import Indices, Mask
from ..base.grid import Grid

STRETCHES, STRETCH_ROWS, COLUMN_ROWS = 4, 3072, 64
SHIFTS = 0.38, 0.62, 0.24, 0.85, 0.15, 0.53  # shares of the rows by which the gaps are moved, in turn
LEAST_HIDDEN, MOST_HIDDEN, SINGLE_CELLS = 0.08, 0.2, 0.03  # shares of a column
PARTS = 24  # of the rows; a column with many gaps hides cells in only some of them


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
