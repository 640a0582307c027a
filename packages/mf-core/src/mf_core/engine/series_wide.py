"""Series that share their times, read side by side so that they inform one another."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..base import Floats, Grid, Indices, Mask, Piece, Piecewise, Timeline, Where, isolated
from ..plugins import Settings
from .completion import Completion
from .models import SavedFit
from .series import SeriesCompleter

LEAST_TIMES = 48  # shorter series gain more from sharing one model than from reading one another
LEAST_SHARED = 0.5  # the share of the subjects that must have a row at a time, beside a given one
MOST_REPEATS = 0.02  # the share of the rows that may repeat a subject and a time, as when the clocks go back
MOST_COLUMNS = 512


class SideBySide:
    """Completes a long table in its wide form, which has a row for each time and columns for each subject.

    A cell that has no place there is completed in the long form: that of a new subject, or of a column in which
    nothing of its subject has been observed.
    """

    def __init__(
        self, grid: Grid, modelled: Mask, varying: Mask, settings: Settings, past_only: bool, saved: SavedFit | None
    ) -> None:
        """The `varying` columns are laid side by side. The other arguments are those of `SeriesCompleter`."""
        assert grid.timeline is not None
        self._grid, self._history, self._modelled = grid, grid.timeline, modelled
        self._settings, self._past_only, self._saved = settings, past_only, saved
        cells = pd.DataFrame(grid.values).groupby(self._history.subject)
        told = (cells.max() > cells.min()).reindex(range(self._history.subject.max() + 1), fill_value=False) & varying
        told = told.to_numpy()
        # The wide column of each subject and column, or −1. The last line is for new subjects.
        self._places = np.pad(
            np.where(told, told.cumsum().reshape(told.shape) - 1, -1), ((0, 1), (0, 0)), constant_values=-1
        )
        sources = np.nonzero(told)[1]
        values, timeline, _ = self._pivot(grid.values, self._history)
        self._first = np.where(np.isnan(values), np.inf, timeline.time[:, None]).min(0)
        labels = {place: grid.labels[source] for place, source in enumerate(sources.tolist()) if source in grid.labels}
        wide = Grid(values, np.arange(len(sources)), labels=labels, timeline=timeline)
        self._wide = SeriesCompleter(wide, np.ones(len(sources), bool), settings, past_only, saved)

    @staticmethod
    def suits(grid: Grid, varying: Mask) -> bool:
        """Tell whether a grid holds several long series that mostly share their times."""
        assert grid.timeline is not None
        rows = pd.DataFrame(np.column_stack([grid.timeline.subject, grid.timeline.time, grid.values[:, varying]]))
        rows = rows.drop_duplicates()
        subjects, times = rows[0].nunique(), rows[1].nunique()
        others = rows.groupby(1)[0].transform("nunique").mean() - 1
        changing = (rows.groupby(0).nunique().iloc[:, 1:] > 1).to_numpy().sum()
        return bool(
            subjects > 1
            and times >= LEAST_TIMES
            and 1 < changing <= MOST_COLUMNS
            and others >= LEAST_SHARED * (subjects - 1)
            and rows.duplicated([0, 1]).mean() <= MOST_REPEATS
        )

    def saved(self) -> SavedFit:
        return self._wide.saved()

    def fit(self) -> None:
        self._wide.fit()

    @isolated
    def complete(self, values: Floats, timeline: Timeline) -> Completion:
        """Return each gap's own distribution. `paths` makes their draws dependent."""
        row, column = np.nonzero(np.isnan(values))
        wide, times, (rows, columns) = self._with_history(values, timeline)
        inside = columns[row, column] >= 0
        pieces: list[Piece] = []
        weights: dict[str, float] = {}
        if len(at := np.flatnonzero(~inside)):
            distribution, weights = self._long.predict(values, timeline, (row[at], column[at]))
            pieces.append((at, distribution))
        if len(at := np.flatnonzero(inside)):
            distribution, weights = self._wide.predict(wide, times, (rows[row[at]], columns[row[at], column[at]]))
            pieces.append((at, distribution))
        return Completion(weights, values, Piecewise(len(row), pieces), lambda normals: normals, None)

    def paths(self, values: Floats, timeline: Timeline, rng: Generator) -> Floats:
        """Return a standard normal for each cell. Those of the gaps depend on one another, across subjects too."""
        wide, times, (rows, columns) = self._with_history(values, timeline)
        outside = (np.isnan(values) & (columns < 0) & self._modelled).any()
        normals = self._long.paths(values, timeline, rng) if outside else rng.standard_normal(values.shape)
        return np.where(columns < 0, normals, self._wide.paths(wide, times, rng)[rows[:, None], columns])

    @cached_property
    def _long(self) -> SeriesCompleter:
        return SeriesCompleter(self._grid, self._modelled, self._settings, self._past_only)

    def _with_history(self, values: Floats, timeline: Timeline) -> tuple[Floats, Timeline, Where]:
        """Return the wide rows at the times of these rows, with each row's place and each cell's column, or −1.

        The subjects that have no row among them keep their fitted cells.
        """
        history = self._history
        keys = (pd.MultiIndex.from_arrays([own.subject, own.time]) for own in (history, timeline))
        kept = np.flatnonzero(np.isin(history.time, timeline.time) & ~next(keys).isin(next(keys)))
        wide, times, rows = self._pivot(
            np.vstack([values, self._grid.values[kept]]), timeline.joined(history.rows(kept))
        )
        rows, columns = rows[: len(values)], self._columns(timeline)
        if self._past_only:  # a subject that starts late has no past of its own, but the long form has the others'
            columns = np.where(timeline.time[:, None] > self._first[columns], columns, -1)
        # Of two rows with one subject and time, one may have a gap where the other has a cell.
        return wide, times, (rows, np.where(np.isnan(wide[rows[:, None], columns]), columns, -1))

    def _pivot(self, values: Floats, timeline: Timeline) -> tuple[Floats, Timeline, Indices]:
        """Return the wide form, its times, and each row's place in it. Rows that share a place give their least."""
        _, first, rows = np.unique(timeline.time, return_index=True, return_inverse=True)
        columns = self._columns(timeline)
        wide = np.full((len(first), self._places.max() + 2), np.nan)  # the last column takes what has no place
        np.fmin.at(wide, (rows[:, None], columns), values)
        times = timeline.rows(first)
        return wide[:, :-1], Timeline(times.time, np.zeros(len(first), int), times.clock), rows

    def _columns(self, timeline: Timeline) -> Indices:
        return np.asarray(self._places[timeline.subject.clip(max=len(self._places) - 1)])
