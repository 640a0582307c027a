"""The half of a table that one imputation is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mf_core import load_model
from mf_core.base import Expert, Fitted, Floats, Grid, Indices, Mask, Run
from mf_core.plugins import Settings

from .._experts.trees import LONG_COLUMN
from .._fill.filler import LEARNERS, CodeFiller
from .._schema.columns import Column

LEAST_CELLS = 8  # the cells of each column that always stay in a half context


def halves(codes: Floats, units: Indices, rng: Generator) -> tuple[Indices, Mask]:
    """Return the rows in a random order, and which places of it hold the half of the `units` that is fitted."""
    units = np.unique(units, return_inverse=True)[1]
    ranks = rng.permutation(units.max() + 1).argsort()[units]
    order = np.argsort(ranks, kind="stable")
    observed = ~np.isnan(codes[order])
    needed = ranks[order][(observed & (observed.cumsum(0) <= LEAST_CELLS)).any(1)]
    return order, np.isin(ranks[order], needed) | (ranks[order] < (units.max() + 1) / 2)


def half_filler(columns: list[Column], codes: Floats, settings: Settings, keep_extremes: Sequence[int]) -> CodeFiller:
    """Return a filler of half of a table, which leaves to the learners the columns that the whole table would.

    Otherwise a long table's half would count as short, and its draws would cost many times its fit.
    """
    filler, model = CodeFiller(columns, codes, settings, keep_extremes), load_model(settings.model)
    if not (
        model.is_standard and filler.used and all(own.answers(filler.grid(codes)).any() for own in LEARNERS.values())
    ):
        return filler
    model = replace(model, experts={name: _ShortColumns(expert) for name, expert in model.experts.items()})
    return CodeFiller(columns, codes, replace(settings, model=model), keep_extremes)


@dataclass(frozen=True)
class _ShortColumns(Expert):
    """A pre-trained expert that answers only for the columns that would be short at twice their length."""

    expert: Expert

    def fit(self, grid: Grid, run: Run) -> Fitted:
        return self.expert.fit(grid, run)

    def answers(self, grid: Grid) -> Mask:
        return np.asarray(self.expert.answers(grid) & (2 * grid.observed.sum(0) <= LONG_COLUMN))

    def refusal(self, grid: Grid) -> str | None:
        return self.expert.refusal(grid)

    def covers(self, grid: Grid) -> Mask:
        return self.expert.covers(grid)

    def promise(self, grid: Grid) -> float:
        return self.expert.promise(grid)
