"""Invertible scalings between a user's units and the standard units that the experts see."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import Floats, Indices, Mask, magnitude, mean_and_deviation, standardise
from .grid import Grid

LIMIT = 40.0  # no standardised input lies further out


class Scaling(Protocol):
    """A cell is `offset + scale × standard`. Both broadcast against the rows."""

    @property
    def scale(self) -> Floats: ...

    @property
    def groups(self) -> Indices:
        """Columns that share a number are left out together by the drafts."""

    def affine(self, rows: Floats) -> tuple[Floats, Floats]: ...

    def forward(self, rows: Floats) -> Floats: ...


@dataclass(frozen=True)
class ColumnScaling:
    """Each column by its mean and deviation.

    The scale is negative for a column skewed to the left, so that negating a column negates its answer.
    """

    centre: Floats
    scale: Floats
    groups: Indices

    def affine(self, rows: Floats) -> tuple[Floats, Floats]:
        return self.centre, self.scale

    def forward(self, rows: Floats) -> Floats:
        return standardise(rows, self.centre, self.scale).clip(-LIMIT, LIMIT)


@dataclass(frozen=True)
class PanelScaling:
    """Removes each period's effect, and each row's mean over the same early periods.

    A row's mean over its own observed cells would mean something else in a row that ends early.
    """

    periods: Floats
    scale: Floats
    early: Mask

    @property
    def groups(self) -> Indices:
        """The late periods go together, so a draft's error there is a forecast's, as at the gaps."""
        return np.minimum(np.arange(len(self.early)), self.early.sum())

    def affine(self, rows: Floats) -> tuple[Floats, Floats]:
        observed = ~np.isnan(rows)
        used = np.where((observed & self.early).any(1, keepdims=True), observed & self.early, observed)
        share = used / np.maximum(used.sum(1, keepdims=True), 1)
        return self.periods + np.nansum((rows - self.periods) * share, 1, keepdims=True), self.scale

    def forward(self, rows: Floats) -> Floats:
        return standardise(rows, *self.affine(rows)).clip(-LIMIT, LIMIT)


def fit_scaling(grid: Grid) -> Scaling:
    """Fit the scaling that suits a grid. Every column must hold an observed cell."""
    if grid.periods:
        return _fit_panel(grid.values)
    centre, scale = np.array([mean_and_deviation(column[~np.isnan(column)]) for column in grid.values.T]).T
    return ColumnScaling(centre, scale, grid.groups)


def _fit_panel(values: Floats) -> PanelScaling:
    values = values[~np.isnan(values).all(1)]
    size = magnitude(values)
    observed = ~np.isnan(values)
    periods = period_effects(values / size) * size
    ends = observed.shape[1] - observed[:, ::-1].argmax(1)
    early = np.arange(observed.shape[1]) < max(ends.min(), ends.max() // 4)
    offset, _ = PanelScaling(periods, np.ones(1), early).affine(values)
    _, deviation = mean_and_deviation((values - offset)[observed])
    # What is left of an exactly additive panel is rounding error.
    return PanelScaling(periods, np.array([deviation if abs(deviation) > 1e-12 * size else 0.0]), early)


def period_effects(values: Floats) -> Floats:
    """Return the periods' effects by two-way least squares, with the rows' effects averaging zero."""
    observed = ~np.isnan(values)
    within = np.nansum(values - np.nanmean(values, 1, keepdims=True), 0)
    normal = np.diag(observed.sum(0)) - observed.T @ (observed / observed.sum(1, keepdims=True))
    effects = np.linalg.lstsq(normal, within, rcond=1e-10)[0]
    return np.asarray(effects + np.nanmean(values - effects, 1).mean())
