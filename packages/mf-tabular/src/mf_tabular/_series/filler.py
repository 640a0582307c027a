"""Answers in codes for rows in time."""

import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from mf_core import Completion
from mf_core.base import Floats, Indices, Mask, Screen, Timeline, lasting
from mf_core.engine import SavedFit, SeriesCompleter
from mf_core.plugins import Settings

from .._columns import Column
from .._experts.pretrained import Indicators
from .._filler import CodeFiller
from .subjects import Subjects


class SeriesFiller(CodeFiller):
    """A filler of rows in time. It answers for rows at its `timeline`: the fitted ones, or those given to `at`."""

    def __init__(
        self,
        columns: list[Column],
        codes: Floats,
        settings: Settings,
        real: Sequence[int] = (),
        saved: SavedFit | None = None,
        *,
        timeline: Timeline,
        past_only: bool = False,
    ) -> None:
        super().__init__(columns, codes, settings, real, saved)
        self.timeline = self.history = timeline
        self.past_only = past_only
        self._indicators = Indicators(len(self.used), {self.used.index(i): column for i, column in self.labels.items()})

    def at(self, timeline: Timeline) -> Self:
        with self._lock:
            _ = self.used and self._series  # so that the copy shares it
        view = copy.copy(self)
        view.timeline = timeline
        return view

    def saved(self) -> SavedFit | None:
        return self._series.saved() if "_series" in vars(self) else self._saved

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
            columns, self.codes, self.settings, self.real, timeline=self.history, past_only=self.past_only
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
            far[:, self.used] = self._indicators.screen(self._screen, self.known(codes)).wild
        return far

    def complete(self, codes: Floats) -> Completion:
        """Return each gap's own distribution. `paths` makes their draws dependent."""
        tame = self._tame(codes)
        with self._lock:
            weights, predicted = self._series.predict(self._indicators.expand(tame), self.timeline)
        distribution = self._indicators.collapse(predicted, np.isnan(tame).nonzero()[1])
        return Completion(weights, tame, distribution, lambda normals: normals, None)

    def paths(self, codes: Floats, rng: np.random.Generator) -> Floats:
        """Return a standard normal for each cell, which depends on those of the gaps near it."""
        normals = self._series.paths(self._indicators.expand(self._tame(codes)), self.timeline, rng)
        return self.widen(normals[:, self._indicators.starts])

    def point(self, codes: Floats, coded: Collection[int] = ()) -> Floats:
        codes = self.subjects.copied(codes, self.timeline)
        return self.settled(super().point(codes, coded), codes, lambda filler, table: filler.point(table, coded))

    def quantiles(self, codes: Floats, levels: Floats) -> Floats:
        codes = self.subjects.copied(codes, self.timeline)
        return self.settled(
            super().quantiles(codes, levels), codes, lambda filler, rows: filler.quantiles(rows, levels)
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
        return np.where(self.without_past(copied), np.nan, answer) if self.past_only else answer

    def without_past(self, codes: Floats) -> Mask:
        """Mark the gaps that come before every observed cell of their column."""
        time = np.r_[self.history.time, self.timeline.time][:, None]
        first = np.where(np.isnan(np.vstack([self.codes, codes])), np.inf, time).min(0)
        return np.asarray((self.timeline.time[:, None] < first) & np.isfinite(first))

    @cached_property
    def subjects(self) -> Subjects:
        return Subjects(self, self.screened, self.history, self.past_only)

    @cached_property
    def _screen(self) -> Screen:
        real = np.isin(self.used, [*self.real, *self.labels])[self._indicators.groups]
        return Screen(self._indicators.grid(self.known(self.codes)), real)

    @cached_property
    def _series(self) -> SeriesCompleter:
        grid = self._indicators.grid(self.known(self.subjects.copied(self.screened, self.history)))
        modelled = (self.past_only | ~np.isin(self.used, self.subjects.fixed))[self._indicators.groups]
        return SeriesCompleter(
            replace(grid, timeline=self.history), modelled, self.settings, self.past_only, self._saved
        )

    def _tame(self, codes: Floats) -> Floats:
        return self.known(np.where(self.wild(codes), np.nan, codes))


def make_filler(
    columns: list[Column],
    codes: Floats,
    settings: Settings,
    real: Sequence[int],
    timeline: Timeline | None,
    past_only: bool,
    saved: SavedFit | None = None,
) -> CodeFiller:
    """Return a filler of rows in time if there is a `timeline`, and otherwise of an ordinary table."""
    if timeline is None:
        return CodeFiller(columns, codes, settings, real, saved)
    return SeriesFiller(columns, codes, settings, real, saved, timeline=timeline, past_only=past_only)
