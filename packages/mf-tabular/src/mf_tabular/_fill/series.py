"""Answers in codes for rows in time."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import Completion
from mf_core.base import Floats, Indices, Mask, Timeline
from mf_core.engine import SavedFit, SeriesCompleter, SideBySide, moved
from mf_core.plugins import Settings
from mf_core.screening import Screen, lasting

from .._schema.columns import Column, Numbers, Passed
from .filler import CodeFiller, Cuts
from .visits import Dropout, are_visits

LEAST_EVIDENCE = 6.0  # chance makes a column so steady about once in e⁶


class SeriesFiller(CodeFiller):
    """A filler of rows in time. It answers for rows at its `timeline`: the fitted ones, or those given to `at`."""

    def __init__(
        self,
        columns: list[Column],
        codes: Floats,
        settings: Settings,
        keep_extremes: Sequence[int] = (),
        saved: SavedFit | None = None,
        *,
        timeline: Timeline,
        past_only: bool = False,
    ) -> None:
        super().__init__(columns, codes, settings, keep_extremes, saved)
        self.timeline = self.history = timeline
        self.past_only = past_only

    def at(self, timeline: Timeline) -> Self:
        with self._lock:
            _ = self.used and self._series and self.in_visits and self._dropout  # so that the copy shares them
        view = copy.copy(self)
        view.timeline = timeline
        return view

    def saved(self) -> SavedFit | None:
        return self._series.saved() if "_series" in vars(self) else self._saved

    def state(self) -> dict[str, Any]:
        return super().state() | {"timeline": asdict(self.history), "past_only": self.past_only}

    def fit(self) -> None:
        with self._lock:
            if self.used:
                self._series.fit()

    def select(self, rows: Indices) -> Self:
        return self.at(self.timeline.rows(rows))

    def without(self, hidden: frozenset[int]) -> Self:
        return super().without(hidden).at(self.timeline) if hidden else self

    def _with_columns(self, columns: list[Column]) -> Self:
        return type(self)(
            columns, self.codes, self.settings, self.keep_extremes, timeline=self.history, past_only=self.past_only
        )

    def wild(self, codes: Floats) -> Mask:
        """Mark the cells that are far from all others, unless they are part of a lasting change of level."""
        wild = self._far(codes)
        if wild.any():
            both = np.vstack([self.codes, codes])
            wild &= ~lasting(both, self._far(both), self.history.joined(self.timeline))[len(self.codes) :]
        return wild

    @cached_property
    def screened(self) -> Floats:
        far = self._far(self.codes)
        return np.where(far & ~lasting(self.codes, far, self.history), np.nan, self.codes)

    def _far(self, codes: Floats) -> Mask:
        far = np.zeros(codes.shape, bool)
        if self.used:
            far[:, self.used] = self._screen(self.known(codes)).wild[:, : len(self.used)]
        return far

    def complete(self, codes: Floats) -> Completion:
        """Return each gap's own distribution. `paths` makes their draws dependent."""
        tame = self._tame(codes)
        with self._lock:
            completion = self._turned(self._series.complete(tame, self.timeline), codes)
        if not self.in_visits:
            return completion
        return moved(
            completion, self._dropout.offsets(np.where(self.wild(codes), np.nan, codes), self.timeline, completion)
        )

    def paths(self, codes: Floats, rng: np.random.Generator) -> Floats:
        """Return a standard normal for each cell, which depends on those of the gaps near it."""
        return self.widen(self._series.paths(self._tame(codes), self.timeline, rng))

    def point(self, codes: Floats, coded: Collection[int] = (), cuts: Cuts | None = None) -> Floats:
        codes = self.subjects.copied(codes, self.timeline)
        return self.settled(
            super().point(codes, coded, cuts),
            codes,
            lambda filler, table: filler.point(table, coded, self.subjects.padded(cuts)),
        )

    def quantiles(self, codes: Floats, levels: Floats, cuts: Cuts | None = None) -> Floats:
        codes = self.subjects.copied(codes, self.timeline)
        return self.settled(
            super().quantiles(codes, levels, cuts),
            codes,
            lambda filler, rows: filler.quantiles(rows, levels, self.subjects.padded(cuts)),
        )

    def probabilities(self, codes: Floats) -> dict[int, Floats]:
        subjects = self.subjects
        codes = subjects.copied(codes, self.timeline)
        found = super().probabilities(codes)
        if len(subjects.unknown(codes)):
            whole = subjects.filler.probabilities(subjects.table(codes, self.timeline))
            found |= {index: chances[subjects.places(self.timeline)] for index, chances in whole.items()}
        return found

    def settled(self, answer: Floats, copied: Floats, ask: Callable[[CodeFiller, Floats], Floats]) -> Floats:
        """Return `answer` (…, rows, columns) with what `ask` says of whole subjects, and without gaps that have no
        past.
        """
        subjects = self.subjects
        if len(rows := subjects.unknown(copied)[:, None]):
            found = ask(subjects.filler, subjects.table(copied, self.timeline))
            answer[..., rows, subjects.fixed] = found[..., subjects.places(self.timeline)[rows], subjects.fixed]
        return np.where(self.without_past(copied), np.nan, answer)

    def without_past(self, codes: Floats) -> Mask:
        """Mark the gaps that come before every observed cell of their column."""
        if not self.past_only:
            return super().without_past(codes)
        time = np.r_[self.history.time, self.timeline.time][:, None]
        first = np.where(np.isnan(np.vstack([self.codes, codes])), np.inf, time).min(0)
        return np.asarray((self.timeline.time[:, None] < first) & np.isfinite(first))

    @cached_property
    def subjects(self) -> "Subjects":
        return Subjects(self, self.screened, self.history, self.past_only)

    @cached_property
    def _screen(self) -> Screen:
        return self._screen_of(self.grid(self.codes))

    @cached_property
    def _series(self) -> SeriesCompleter | SideBySide:
        grid = replace(self.grid(self.subjects.copied(self.screened, self.history)), timeline=self.history)
        varying = ~np.isin(self.sources, self.subjects.fixed)
        modelled = self.past_only | varying
        if not self.in_visits and SideBySide.suits(grid, varying):
            return SideBySide(grid, modelled, varying, self.settings, self.past_only, self._saved)
        return SeriesCompleter(grid, modelled, self.settings, self.past_only, self._saved)

    @cached_property
    def in_visits(self) -> bool:
        """Whether the rows are the repeated visits of many subjects, and may read one another freely."""
        return not self.past_only and are_visits(self.history)

    @cached_property
    def _dropout(self) -> Dropout:
        return Dropout(self, self.subjects.copied(self.screened, self.history), self.history, self.subjects.fixed)

    def _tame(self, codes: Floats) -> Floats:
        return self.known(np.where(self.wild(codes), np.nan, codes))


def make_filler(
    columns: list[Column],
    codes: Floats,
    settings: Settings,
    keep_extremes: Sequence[int],
    timeline: Timeline | None,
    past_only: bool,
    saved: SavedFit | None = None,
) -> CodeFiller:
    """Return a filler of rows in time if there is a `timeline`, and otherwise of an ordinary table."""
    if timeline is None:
        return CodeFiller(columns, codes, settings, keep_extremes, saved)
    return SeriesFiller(columns, codes, settings, keep_extremes, saved, timeline=timeline, past_only=past_only)


class Subjects:
    """The columns that never change within a subject, and a table of subjects from which their gaps are filled."""

    def __init__(self, rows: CodeFiller, codes: Floats, timeline: Timeline, past_only: bool) -> None:
        """`rows` describes the columns of `codes`."""
        self._rows, self._codes, self._timeline, self._past_only = rows, codes, timeline, past_only
        several = np.ptp(timeline.subject) > 0
        self.fixed = [i for i in rows.used if several and never_changes(pd.Series(codes[:, i], timeline.subject))]
        self._followed = [i for i in rows.measures if i not in self.fixed and np.ptp(timeline.time) > 0]

    def copied(self, codes: Floats, timeline: Timeline) -> Floats:
        if not np.isnan(codes[:, self.fixed]).any():
            return codes
        both = self._timeline.joined(timeline)
        cells = pd.DataFrame(np.vstack([self._codes[:, self.fixed], codes[:, self.fixed]]))
        cells = cells.iloc[both.time.argsort(kind="stable")].groupby(pd.Series(both.subject)).ffill()
        if not self._past_only:
            cells = cells.groupby(pd.Series(both.subject)).bfill()
        copied = codes.copy()
        copied[:, self.fixed] = cells.sort_index().to_numpy()[len(self._codes) :]
        return copied

    def unknown(self, copied: Floats) -> Indices:
        """Return the rows that still lack a fixed cell. Those that may read only their past are answered row by row."""
        return np.flatnonzero(np.isnan(copied[:, self.fixed]).any(1) & (not self._past_only))

    def table(self, codes: Floats, timeline: Timeline) -> Floats:
        """Return a row for each subject: the fixed columns, and the means of the others.

        In time, the first and the last cell of each other number follow, with the last one's time. A mean alone would
        confuse a subject's course with the length of their stay.
        """
        order = np.argsort(timeline.time, kind="stable")
        cells = pd.DataFrame(codes[order]).groupby(timeline.subject[order])
        table = cells.mean()
        table[self.fixed] = cells[self.fixed].first()
        times = np.where(np.isnan(codes[:, self._followed]), np.nan, timeline.time[:, None])
        ends = cells[self._followed].first(), cells[self._followed].last()
        return np.hstack([table, *ends, pd.DataFrame(times).groupby(timeline.subject).max()]).astype(float)

    @property
    def is_fixed(self) -> Mask:
        """Which columns of a `table` are fixed."""
        return np.isin(np.arange(len(self._rows.columns) + 3 * len(self._followed)), self.fixed)

    def padded(self, cuts: Cuts | None) -> Cuts:
        """Return the same cuts, for the rows of a `table`."""
        width = len(self._rows.columns)

        def padded(table: Floats) -> tuple[Floats, Floats]:
            low, high = np.full(table.shape, -np.inf), np.full(table.shape, np.inf)
            if cuts:
                low[:, :width], high[:, :width] = cuts(table[:, :width])
            return low, high

        return padded

    @staticmethod
    def places(timeline: Timeline) -> Indices:
        """Return the position of each row's subject in its `table`."""
        return np.unique(timeline.subject, return_inverse=True)[1]

    @cached_property
    def filler(self) -> CodeFiller:
        rows = self._rows
        columns = [
            Passed("varies") if i in rows.labels and i not in self.fixed else c for i, c in enumerate(rows.columns)
        ]
        columns += [Numbers()] * 3 * len(self._followed)
        return CodeFiller(columns, self.table(self._codes, self._timeline), rows.settings, range(len(columns)))


def never_changes(cells: pd.Series) -> bool:
    """Tell whether cells, indexed by subject, are the same within each subject beyond what chance would give."""
    cells = cells.dropna()
    subjects = cells.groupby(level=0)
    if (subjects.max() > subjects.min()).any():
        return False
    agreement = (subjects.first().value_counts(normalize=True) ** 2).sum()
    return bool((len(cells) - subjects.ngroups) * -np.log(agreement) >= LEAST_EVIDENCE)
