"""The grid: all that an expert is told of a user's data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .arrays import Floats, Indices, Mask, Where
from .labels import Indicators, Levels
from .timeline import Timeline


@dataclass(frozen=True, eq=False)
class Triples:
    """A sparse grid's observed cells, each once. Of a line too long to attend to, the earliest are used."""

    rows: Indices
    columns: Indices
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, grid: Floats) -> "Triples":
        rows, columns = np.nonzero(~np.isnan(grid))
        return cls(rows, columns, grid[rows, columns], (grid.shape[0], grid.shape[1]))

    @cached_property
    def transposed(self) -> "Triples":
        return Triples(self.columns, self.rows, self.values, (self.shape[1], self.shape[0]))

    @cached_property
    def counts(self) -> Indices:
        """The number of cells in each row."""
        return np.bincount(self.rows, minlength=self.shape[0])

    def select(self, cells: Mask) -> "Triples":
        return Triples(self.rows[cells], self.columns[cells], self.values[cells], self.shape)

    def matrix(self, entries: Floats) -> csr_array:
        return csr_array((entries, (self.rows, self.columns)), shape=self.shape)

    def row_means(self, entries: Floats, prior: float | Floats = 0.0, strength: float = 1.0) -> Floats:
        """Return each row's mean of `entries`, as if it also held `strength` cells of value `prior`."""
        return np.asarray(
            (np.bincount(self.rows, entries, self.shape[0]) + strength * prior) / (self.counts + strength)
        )


@dataclass(frozen=True, eq=False)
class Grid:
    """Dense cells have NaN for a gap. Sparse ones share one scale, as ratings do, and come in a random order."""

    cells: Floats | Triples
    groups: Indices  # (columns,): the indicator columns of one category share a number
    periods: bool = False  # the columns are evenly spaced periods of one quantity
    labels: Mapping[int, Levels] = field(default_factory=dict)  # the columns that hold codes
    timeline: Timeline | None = None  # without one, rows are exchangeable

    @classmethod
    def of(cls, cells: Floats | Triples, periods: bool = False) -> Self:
        """Make a grid with no categories. A single period is an ordinary column."""
        grid = cls(cells, np.arange(cells.shape[1]))
        return replace(grid, periods=periods and bool(grid.observed.any(0).sum() > 1))

    @property
    def sparse(self) -> bool:
        return isinstance(self.cells, Triples)

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape[0], self.cells.shape[1]

    @cached_property
    def values(self) -> Floats:
        """The cells as a dense matrix, however they are held."""
        if not isinstance(self.cells, Triples):
            return self.cells
        values = np.full(self.shape, np.nan)
        values[self.cells.rows, self.cells.columns] = self.cells.values
        return values

    @cached_property
    def triples(self) -> Triples:
        return self.cells if isinstance(self.cells, Triples) else Triples.of(self.cells)

    @property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def fill(self) -> float:
        """The share of the cells that are observed."""
        return float((len(self.triples.values) if self.sparse else self.observed.sum()) / np.prod(self.shape))

    @cached_property
    def varied(self) -> Mask:
        """The columns that hold two different values; among periods, any value."""
        if self.periods:
            return np.asarray(self.observed.any(0))
        return np.asarray(np.fmax.reduce(self.values) > np.fmin.reduce(self.values))

    @cached_property
    def indicators(self) -> Indicators:
        return Indicators(self.shape[1], self.labels)

    @cached_property
    def expanded(self) -> "Grid":
        """The grid of numbers that has indicator columns in place of the labels."""
        if not self.labels:
            return self
        groups = self.groups[self.indicators.sources]
        return Grid(self.indicators.expand(self.values), groups, timeline=self.timeline)

    def columns(self, chosen: Mask) -> "Grid":
        if chosen.all():
            return self
        if not isinstance(self.cells, Triples):
            labels = {int(chosen[:column].sum()): levels for column, levels in self.labels.items() if chosen[column]}
            return Grid(self.cells[:, chosen], self.groups[chosen], self.periods, labels, self.timeline)
        kept = self.cells.select(chosen[self.cells.columns])
        shape = self.shape[0], int(chosen.sum())
        return Grid(replace(kept, columns=chosen.cumsum()[kept.columns] - 1, shape=shape), self.groups[chosen])

    def rows(self, chosen: Indices) -> "Grid":
        return replace(self, cells=self.values[chosen], timeline=self.timeline and self.timeline.rows(chosen))

    def hiding(self, hidden: Where) -> "Grid":
        if isinstance(self.cells, Triples):
            held = np.ravel_multi_index((self.cells.rows, self.cells.columns), self.shape)
            return replace(self, cells=self.cells.select(~np.isin(held, np.ravel_multi_index(hidden, self.shape))))
        values = self.cells.copy()
        values[hidden] = np.nan
        return replace(self, cells=values)
