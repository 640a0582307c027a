"""Repeated visits as an ordinary table, in which each row also holds what its subject showed before and after it."""

from functools import cached_property

import numpy as np
import pandas as pd

from mf_core import Completion
from mf_core.base import Floats, Indices, RowIndex, Timeline

from .._schema.columns import Numbers
from .filler import CodeFiller

LEAST_SUBJECTS = 10  # with fewer, half of the subjects cannot stand for all
ROWS_A_SUBJECT = 2  # visits have at most this many rows a subject for each subject there is; longer ones are series
REPEATS = 0.2  # if more of the rows repeat a subject and a time, those name groups and not visits


def are_visits(timeline: Timeline) -> bool:
    """Tell whether rows are the visits of many subjects, as opposed to a few long series or to groups."""
    keys = pd.DataFrame({"subject": timeline.subject, "time": timeline.time})
    subjects, visits = keys.subject.nunique(), len(keys.drop_duplicates())
    # Rows that are all given twice are still visits.
    repeats = keys.value_counts().to_numpy()
    groups = np.mean(repeats > repeats.min()) > REPEATS or repeats.min() > 2
    return bool(subjects >= LEAST_SUBJECTS and subjects < visits <= ROWS_A_SUBJECT * subjects**2 and not groups)


class Courses:
    """Some rows, amid the fitted rows of their subjects that they do not replace, in order of subject and time."""

    def __init__(self, timeline: Timeline, history: Timeline | None = None) -> None:
        self._kept = np.empty(0, int)
        if history is not None:
            keys = (np.column_stack([own.subject, own.time]) for own in (timeline, history))
            replaced = RowIndex(next(keys)).find(next(keys)) >= 0
            self._kept = np.flatnonzero(np.isin(history.subject, timeline.subject) & ~replaced)
            timeline = history.rows(self._kept).joined(timeline)
        # A visit that is given twice has one place, so that it is not its own past.
        _, self._order, places = np.unique(
            np.column_stack([timeline.subject, timeline.time]), return_index=True, return_inverse=True, axis=0
        )
        self._places = places[len(self._kept) :]
        self._timeline = line = timeline.rows(self._order)
        self._visits = np.arange(len(line)) - np.flatnonzero(line.starts)[line.spell]
        self.visit: Indices = self._visits[self._places]  # each row's number among its subject's visits, from zero

    def before(self, cells: Floats, fitted: Floats) -> Floats:
        """Return each row's time, its wait, the cells of its last two visits, and the means of all earlier ones.

        `cells` are those of the rows, and `fitted` those of the history.
        """
        line, table = self._timeline, self._table(cells, fitted)
        lags = [np.where(self._visits[:, None] >= lag, np.roll(table, lag, 0), np.nan) for lag in (1, 2)]
        waits = np.where(line.starts, np.nan, line.waits)
        return np.column_stack([line.time, waits, *lags, _earlier_means(table, line.spell)])[self._places]

    def after(self, cells: Floats, fitted: Floats) -> Floats:
        """Return each row's next observed cells, the means of all later ones, and the wait until the first of them."""
        line, table = self._timeline, self._table(cells, fitted)
        following = line.neighbours(~np.isnan(table))[1]
        nearest = np.where(following < 0, np.nan, np.take_along_axis(table, following, 0))
        waits = np.where(following < 0, np.nan, line.time[following] - line.time[:, None])
        means = _earlier_means(table[::-1], line.spell[::-1])[::-1]
        return np.column_stack([nearest, means, np.fmin.reduce(waits, 1, initial=np.nan)])[self._places]

    def _table(self, cells: Floats, fitted: Floats) -> Floats:
        return np.vstack([fitted[self._kept], cells])[self._order]


class Dropout:
    """Carries subjects on past their last observed cell, one visit at a time, from their past and their fixed columns.

    A model of series returns such a subject to the course that all share, which hides the effect of a treatment.
    """

    def __init__(self, rows: CodeFiller, codes: Floats, history: Timeline, fixed: list[int]) -> None:
        """`rows` describes the columns of the fitted `codes`."""
        self._rows, self._codes, self._history = rows, codes, history
        self._courses = Courses(history)
        followed = (~np.isnan(codes[self._courses.visit > 0])).sum(0) >= LEAST_SUBJECTS
        self._varying = [index for index in rows.measures if followed[index] and index not in {*fixed, *rows.angles}]

    def offsets(self, codes: Floats, timeline: Timeline, completion: Completion) -> Floats:
        """Return what to add to each mean of a series' `completion`: zero, but for the cells after a dropout."""
        rows, varying = self._rows, self._varying
        courses, fitted = Courses(timeline, self._history), self._codes[:, varying]
        means = rows.widen(completion.values)
        gone = np.zeros(codes.shape, bool)
        gone[:, varying] = np.isnan(codes[:, varying]) & np.isnan(
            courses.after(codes[:, varying], fitted)[:, : len(varying)]
        )
        gone &= (courses.visit > 0)[:, None]
        carried = means.copy()
        for visit in np.unique(courses.visit[gone.any(1)]).tolist():
            at = gone.any(1) & (courses.visit == visit)
            table = np.hstack([codes, courses.before(carried[:, varying], fitted)])[at]
            carried[at] = np.where(gone[at], self._filler.point(table)[:, : codes.shape[1]], carried[at])
        return np.asarray(np.where(gone, carried - means, 0)[:, rows.used])

    @cached_property
    def _filler(self) -> CodeFiller:
        rows, cells = self._rows, self._codes[:, self._varying]
        courses = self._courses
        table = np.hstack([self._codes, courses.before(cells, cells)])
        columns = [*rows.columns, *[Numbers()] * (table.shape[1] - len(rows.columns))]
        told = (courses.visit > 0) & ~np.isnan(cells).all(1)
        return CodeFiller(columns, table[told], rows.settings, range(len(columns)))


def _earlier_means(table: Floats, subject: Indices) -> Floats:
    """Return the mean of the observed cells in each subject's rows above each row, or NaN."""
    starts = np.r_[True, subject[1:] != subject[:-1]]
    parts = np.stack([np.nan_to_num(table), ~np.isnan(table)])
    above = parts.cumsum(1) - parts
    sums, counts = above - above[:, np.flatnonzero(starts)[starts.cumsum() - 1]]
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
