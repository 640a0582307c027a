"""Completing rows in time, in any order, as a continuation of the fitted history."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d

from ..base import (
    Distribution,
    Floats,
    Grid,
    Indices,
    Mask,
    Piece,
    Piecewise,
    RowIndex,
    Timeline,
    Where,
    drawn_rows,
    isolated,
    student_bars,
    without_copies,
)
from ..plugins import Settings
from .blend import Marginals
from .completion import Completion
from .models import SavedFit, load_model, prepare, with_series
from .series_blend import SeriesBlend

HISTORY_ROWS = 1024  # fitted rows that are read on either side of a new row
FIRST_ROWS = 24  # rows that the first fit of a past-only completer waits for
SHARED_KEYS = 0.5  # the share of distinct rows that repeat a subject and a time, past which those name groups


class SeriesCompleter:
    """With `past_only`, nothing later than a row shapes its answer. Not even the fit does: there is one for each
    time that the number of rows has doubled, and a row is answered by the last one before it.
    """

    def __init__(
        self, grid: Grid, modelled: Mask, settings: Settings, past_only: bool = False, saved: SavedFit | None = None
    ) -> None:
        """Columns that are not `modelled` only inform the others, and their own answers mean nothing."""
        self._model, self._run = prepare(replace(settings, model=with_series(load_model(settings.model))), saved)
        self._indicators = grid.indicators
        self._modelled = modelled[self._indicators.sources]
        self._past_only = past_only
        grid = grid.expanded
        distinct = pd.DataFrame(_contents(grid)).drop_duplicates()
        # Whether a subject and a time name a row. Otherwise they name a group, such as a school or a day's customers.
        self._keyed = bool(distinct[1].nunique() > 1 and distinct.duplicated([0, 1]).mean() < SHARED_KEYS)
        grid = grid.rows(self._without_copies(grid))
        self._grid = grid.rows(self._order(grid))
        times = np.sort(_timeline(grid).time)
        doublings = FIRST_ROWS << np.arange((len(times) // FIRST_ROWS).bit_length() * past_only)
        self._ends = np.unique(np.r_[times[doublings - 1], times[-1]])
        self._blends: dict[int, SeriesBlend | None] = {}

    def saved(self) -> SavedFit:
        return SavedFit(self._model.checksum, dict(self._run.solved.arrays))

    def fit(self) -> SeriesBlend | None:
        return self._blend(len(self._ends) - 1)

    @isolated
    def complete(self, values: Floats, timeline: Timeline) -> Completion:
        """Return each gap's own distribution. `paths` makes their draws dependent."""
        row, column = np.nonzero(np.isnan(values))
        distribution, weights = self.predict(values, timeline, (row, column))
        return Completion(weights, values, distribution, lambda normals: normals, None)

    @isolated
    def predict(self, values: Floats, timeline: Timeline, gaps: Where) -> tuple[Distribution, dict[str, float]]:
        """Return the distribution of some of the `gaps` in these rows, and the experts' weights."""
        grid, places, fits = self._continued(values, timeline)
        row, column = self._indicators.cells(gaps)
        row = places[row]
        left = np.ones(len(row), bool)
        pieces: list[Piece] = []
        weights: dict[str, float] = {}
        for number in np.unique(fits[row[self._modelled[column]]]).tolist():
            if blend := self._blend(number):
                at = np.flatnonzero((fits[row] == number) & blend.columns[column])
                known = np.flatnonzero(fits <= number)
                found = blend.predict(grid.rows(known), (known.searchsorted(row[at]), column[at]))
                pieces += [(at[cells], distribution) for cells, distribution in found]
                left[at], weights = False, blend.weights
        if left.any():
            cells = row[left], column[left]
            plain = _carried(grid, cells) if self._past_only else Marginals(self._grid).predict(None, cells)
            pieces.append((np.flatnonzero(left), plain))
        return self._indicators.collapse(Piecewise(len(row), pieces), gaps[1]), weights

    def paths(self, values: Floats, timeline: Timeline, rng: Generator) -> Floats:
        """Return a standard normal for each cell. Those of the gaps depend on one another, across columns and
        in time.
        """
        grid, places, fits = self._continued(values, timeline)
        normals = rng.standard_normal(grid.shape)
        for number in np.unique(fits[places]).tolist():
            if blend := self._blend(number):
                known = np.flatnonzero(fits <= number)
                normals[np.ix_(fits == number, blend.columns)] = blend.paths(grid.rows(known), rng)[
                    fits[known] == number
                ]
        return normals[np.ix_(places, self._indicators.starts)]

    def _blend(self, number: int) -> SeriesBlend | None:
        """Return the blend of the rows up to that end, or None if nothing varies in them."""
        if number >= 0 and number not in self._blends:
            grid = self._grid.rows(np.flatnonzero(_timeline(self._grid).time <= self._ends[number]))
            run = replace(self._run, solved=self._run.solved.within(f"series {number}"))
            columns = self._modelled & grid.varied
            self._blends[number] = (
                SeriesBlend(grid, columns, self._model, run, self._past_only) if columns.any() else None
            )
        return self._blends.get(number)

    def _continued(self, values: Floats, timeline: Timeline) -> tuple[Grid, Indices, Indices]:
        """Return the rows in order, amid the history that is near them; where each of them is; and each row's fit.

        A row takes the place of its earlier self in the history, and a repeated row is read once.
        """
        given = replace(self._grid, cells=self._indicators.expand(values), timeline=timeline)
        kept = self._without_copies(given)
        places = RowIndex(_contents(given)[kept]).find(_contents(given))
        places[kept] = np.arange(len(kept))
        new = given.rows(kept)
        identity = slice(2 if self._keyed else None)
        replaced = RowIndex(_contents(new)[:, identity]).find(_contents(self._grid)[:, identity]) >= 0
        history = self._grid.rows(np.flatnonzero(~replaced))
        whole = replace(
            history, cells=np.vstack([history.values, new.values]), timeline=_timeline(history).joined(_timeline(new))
        )
        order = self._order(whole)
        order = order[maximum_filter1d(order >= history.shape[0], 2 * HISTORY_ROWS + 1, mode="constant")]
        grid = whole.rows(order)
        fits = self._ends.searchsorted(_timeline(grid).time) - 1 if self._past_only else np.zeros(len(order), int)
        return grid, order.argsort()[-len(kept) :][places], fits

    def _without_copies(self, grid: Grid) -> Indices:
        contents = _contents(grid)
        return np.flatnonzero(~pd.DataFrame(contents).duplicated()) if self._keyed else without_copies(contents)

    def _order(self, grid: Grid) -> Indices:
        """Order the rows by subject and time. Ties are broken pseudo-randomly, by the rows' content."""
        timeline = _timeline(grid)
        order = np.lexsort((timeline.time, timeline.subject))
        ties = timeline.rows(order).waits == 0
        if len(tied := np.flatnonzero(ties | np.roll(ties, -1))):
            shuffled = order[tied][drawn_rows(pd.DataFrame(grid.values[order[tied]]).rank().to_numpy(), self._run.seed)]
            order[tied] = shuffled[np.lexsort((timeline.time[shuffled], timeline.subject[shuffled]))]
        return order


def _timeline(grid: Grid) -> Timeline:
    assert grid.timeline is not None
    return grid.timeline


def _contents(grid: Grid) -> Floats:
    """Return each row's subject, time and cells."""
    return np.column_stack([_timeline(grid).subject, _timeline(grid).time, grid.values])


def _carried(grid: Grid, cells: Where) -> Distribution:
    """Predict before there is a fit: the subject's last value, or else the column's mean so far, or else NaN."""
    timeline = _timeline(grid)
    so_far = pd.DataFrame(grid.values).iloc[timeline.time.argsort(kind="stable")].expanding()
    mean, deviation = (part.sort_index().to_numpy()[cells] for part in (so_far.mean(), so_far.std()))
    last = pd.DataFrame(grid.values).groupby(timeline.spell).ffill().to_numpy()[cells]
    location = np.where(np.isnan(last), mean, last)
    return student_bars(
        torch.from_numpy(location), torch.from_numpy(np.where(np.isnan(deviation), np.abs(mean), deviation))
    )
