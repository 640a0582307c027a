"""Periods in which nothing is observed. No expert can learn them, so each row is interpolated across them."""

import numpy as np
import torch

from ..base import Distribution, Floats, Grid, Indices, Mask, Piecewise, student_bars
from .completion import STUDENT_SCALE

LEAST_TRIALS = 2  # the fewest errors that give a spread


def empty_periods(grid: Grid, rows: Floats, gaps: tuple[Indices, Indices]) -> tuple[Mask, Distribution]:
    """Mark the `gaps` of `rows` that are interpolated, and return their distribution."""
    chosen = np.zeros(len(gaps[0]), bool)
    if grid.periods:
        chosen = np.asarray(~grid.observed.any(0))[gaps[1]] & np.asarray(~np.isnan(rows).all(1))[gaps[0]]
    if not chosen.any():
        return chosen, Piecewise(0, [])
    centres, spreads = np.array(
        [_interpolate(rows[row], period) for row, period in zip(gaps[0][chosen], gaps[1][chosen], strict=True)]
    ).T
    spreads = np.where(np.isnan(spreads), np.nanstd(grid.values), spreads).clip(min=np.finfo(float).tiny)
    return chosen, student_bars(torch.tensor(centres), torch.tensor(STUDENT_SCALE * spreads))


def _interpolate(row: Floats, period: int) -> tuple[float, float]:
    """Return the line between the nearest observed cells, and its error over such distances elsewhere in the row."""
    offsets = np.flatnonzero(~np.isnan(row)) - period
    nearest = np.r_[offsets[offsets < 0][-1:], offsets[offsets > 0][:1]]
    weights = 1 / np.abs(nearest)
    padded = np.pad(row, len(row), constant_values=np.nan)
    line = padded[len(row) + np.arange(len(row))[:, None] + nearest] @ (weights / weights.sum())
    errors = (row - line)[~np.isnan(row - line)]
    return line[period], np.sqrt(np.mean(errors**2)) if len(errors) >= LEAST_TRIALS else np.nan
