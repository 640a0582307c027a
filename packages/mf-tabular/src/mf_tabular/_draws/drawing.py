"""Multiple imputation: joint draws that carry the uncertainty of the fit itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from mf_core import Completion, InputError
from mf_core.base import Floats, Indices, Mask, without_copies

from .._fill.filler import CodeFiller, pick
from .._fill.series import SeriesFiller
from .._schema.bounds import Bounds
from .._schema.columns import Column, Labels, Numbers, Times
from .._schema.names import by_position
from .._schema.schema import Schema
from .._schema.support import Support
from .corrections import Corrections, chance_below
from .halves import half_filler, halves
from .layouts import Flat, Groups, Stratum, Visits
from .recoding import Recoding
from .terms import Predictors

Drawer = Callable[[Floats, Mask], Floats]  # from codes and the gaps that are wanted, to the codes with those drawn
Shifts = Mapping[int, Any]  # by column: what is added to its codes, or to the log odds of each level


def drawer(filler: CodeFiller, fitted: Floats, known: Floats, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws one imputation of the `known` rows, from a fit to half of the `fitted` ones, corrected on the
    other half.

    A fit on half the rows varies about the full fit as the full fit varies about the truth. The
    bootstrap does too, but its repeated rows would be their own nearest neighbours.
    """
    if isinstance(filler, SeriesFiller):
        return _subject_drawer(filler, fitted, known, bounds, shifts, rng)
    recoding = Recoding(filler.columns, fitted[without_copies(filler.codes)])
    return _half_drawer(filler, recoding, Flat(recoding.codes), np.asarray(np.isnan(known).any(0)), bounds, shifts, rng)


def _subject_drawer(
    filler: SeriesFiller, fitted: Floats, known: Floats, bounds: Bounds, shifts: Shifts, rng: Generator
) -> Drawer:
    """Draw what is fixed within a subject once for each, and then the rows. A cell that is copied is not shifted."""
    subjects, timeline = filler.subjects, filler.timeline
    known = subjects.copied(known, timeline)
    fixed = np.isin(np.arange(known.shape[1]), subjects.fixed)

    @cache
    def of_subjects() -> Drawer:
        own, table = subjects.filler, subjects.table(known, timeline)
        own_shifts = {index: shift for index, shift in shifts.items() if index in subjects.fixed}
        table = np.where(subjects.is_fixed, table, 0)  # its other gaps are not drawn
        return drawer(own, own.screened, table, Bounds(own.columns), own_shifts, rng)

    @cache
    def of_rows() -> Drawer:
        if filler.past_only or (np.ptp(filler.history.time) > 0 and not filler.in_visits):
            return _path_drawer(filler, bounds, shifts, rng)
        rows = without_copies(np.column_stack([filler.history.subject, filler.history.time, filler.codes]))
        history = filler.history.rows(rows)
        recoding = Recoding(filler.columns, subjects.copied(fitted, filler.history)[rows])
        cells = recoding.numbers(recoding.codes), history, recoding.numbers(recoding.encode(known)), timeline
        varying = ~fixed[recoding.number_sources]
        layout = Visits(*cells, varying) if filler.in_visits else Groups(*cells, varying, rng)
        return _half_drawer(filler, recoding, layout, np.isnan(known).any(0) & ~fixed, bounds, shifts, rng)

    def draw(codes: Floats, gaps: Mask) -> Floats:
        codes = subjects.copied(codes, timeline)
        if len(subjects.unknown(codes)):
            table = subjects.table(codes, timeline)
            table = of_subjects()(table, np.isnan(table) & subjects.is_fixed)
            table = table[subjects.places(timeline), : codes.shape[1]]
            codes = np.where(np.isnan(codes) & fixed, bounds.clip(codes, np.where(fixed, table, np.nan)), codes)
        gaps = gaps & np.isnan(codes)
        drawn = of_rows()(codes, gaps) if gaps[:, filler.used].any() else filler.start(codes)
        return np.where(filler.without_past(codes), np.nan, drawn)

    return draw


def _half_drawer(
    filler: CodeFiller, recoding: Recoding, layout: Flat, columns: Mask, bounds: Bounds, shifts: Shifts, rng: Generator
) -> Drawer:
    """Return what draws these `columns` of rows with this `layout`."""
    sides = layout.sides.shape[1]
    drawable = np.pad(columns[recoding.sources] & np.isin(recoding.sources, filler.used), (0, sides))
    table = np.hstack([recoding.codes, layout.sides])
    order, kept = halves(recoding.codes[layout.told], layout.units[layout.told], rng)
    order = np.flatnonzero(layout.told)[order]
    half = half_filler(
        [*recoding.columns, *[Numbers()] * sides],
        table[order[kept]],
        replace(filler.settings, seed=int(rng.integers(2**32))),
        [*filler.keep_extremes, *range(len(recoding.columns), table.shape[1])],
    )
    predictors = cache(lambda: Predictors(half))

    @cache
    def corrections(stratum: Stratum) -> Corrections:
        rows, hidden = layout.like(stratum)
        held_out = np.where(np.pad(hidden, (len(recoding.columns), 0)), np.nan, table[order[~kept & rows[order]]])
        return Corrections(predictors(), recoding, held_out, drawable, stratum.empty, rng)

    def draw(codes: Floats, gaps: Mask) -> Floats:
        drawn = filler.start(codes)
        wanted = np.pad(gaps[:, recoding.sources], ((0, 0), (0, sides))) & drawable
        for now in layout.rounds(np.asarray(wanted.any(1))) if wanted.any() else ():
            recoded = recoding.encode(drawn)
            cells = recoding.numbers(recoded)
            recoded = np.hstack([recoded, layout.beside(cells)])
            for stratum, rows in layout.strata(cells, now):
                own = corrections(stratum)
                Draw(half, recoding, bounds, own, rng, drawn, recoded, wanted & rows[:, None]).run(shifts)
        for index in shifts.keys() - filler.labels.keys():
            if (at := gaps[:, index]).any():
                drawn[at, index] = shifted(filler.columns[index], drawn[at, index], shifts[index], rng)
        return drawn

    return draw


def _path_drawer(filler: SeriesFiller, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws long series, whose gaps are paths from the one fit that fills them."""
    supports = {
        index: replace(Support.infer(filler.columns[index], filler.screened[:, index]), power=1)
        for index in filler.measures
    }

    def draw(codes: Floats, gaps: Mask) -> Floats:
        completion = filler.complete(codes)
        drawn = filler.start(codes)
        levels = ndtr(filler.paths(codes, rng))
        for index in filler.labels:
            at, shift = gaps[:, index], shifts.get(index, 0.0)
            odds = filler.chances(completion, index)[at] * np.exp(shift - np.max(shift))
            drawn[at, index] = pick(odds / odds.sum(1, keepdims=True), levels[at, index])
        for now in bounds.turns(gaps & np.isin(np.arange(codes.shape[1]), filler.measures)):
            low, high = bounds.at(drawn)
            numbers = within_bounds(filler, completion, supports, levels[:, filler.used], (low, high), rng)
            # A spike at zero takes all that falls nearer to it than to any other value.
            free = filler.widen(completion.quantile(levels[:, filler.used].clip(1e-12, 1 - 1e-12)))
            for index in (index for index, own in supports.items() if own.spike):
                least, _ = supports[index].within(low[:, index], high[:, index])
                numbers[(low[:, index] == 0) & (free[:, index] < least / 2), index] = 0
            drawn[now] = numbers[now]
        for index in shifts.keys() & set(filler.measures):
            at = gaps[:, index]
            drawn[at, index] = shifted(filler.columns[index], drawn[at, index], shifts[index], rng)
        return drawn

    return draw


def within_bounds(
    filler: CodeFiller,
    completion: Completion,
    supports: Mapping[int, Support],
    levels: Floats,
    bounds: tuple[Floats, Floats],
    rng: Generator,
) -> Floats:
    """Return the quantiles at `levels` of the columns with `supports`, as values that those columns can take.

    A number that falls outside its bounds is drawn again, from the part of its distribution that lies within them.
    """
    limits = {index: own.within(bounds[0][:, index], bounds[1][:, index]) for index, own in supports.items()}
    ends = np.zeros((2, len(levels), len(filler.columns)))
    for index, own in supports.items():
        ends[..., index] = own.scaled(np.stack([own.edges(limits[index][0])[0], own.edges(limits[index][1])[1]]))
    below, above = (chance_below(completion, end[:, filler.used]) for end in ends)
    chosen = np.where((below <= levels) & (levels <= above), levels, below + (above - below) * rng.random(levels.shape))
    drawn = filler.widen(completion.quantile(np.nan_to_num(chosen, nan=0.5).clip(1e-12, 1 - 1e-12)))
    for index, own in supports.items():
        column, values = filler.columns[index], own.unscaled(drawn[:, index])
        drawn[:, index] = own.nearest(column.wrapped(values) if isinstance(column, Numbers) else values).clip(
            *limits[index]
        )
    return drawn


@dataclass(frozen=True)
class Draw:
    """One imputation by the chain rule: a row's labels one at a time, then its numbers together."""

    filler: CodeFiller  # of recoded rows
    recoding: Recoding
    bounds: Bounds
    corrections: Corrections
    rng: Generator
    codes: Floats  # these three are filled in as it runs
    recoded: Floats
    waiting: Mask  # the recoded cells still to be drawn

    def run(self, shifts: Shifts) -> None:
        labels = list(self.filler.labels)
        while len(rows := np.flatnonzero(self.waiting.any(1))):
            completion = self.filler.complete(self.recoded[rows])
            waiting = self.waiting[rows][:, labels]
            if (ready := waiting.sum(1) == 0).any():
                self._numbers(completion, rows, ready)
            for place, now in zip(labels, (waiting & (waiting.cumsum(1) == 1)).T, strict=True):
                if now.any():
                    shift = shifts.get(place, 0.0)
                    odds = np.exp(shift - np.max(shift))  # a shift of numbers is one for all labels, and cancels
                    self._labels(place, rows[now], self.filler.chances(completion, place)[now], odds)

    def _labels(self, place: int, rows: Indices, chances: Floats, odds: Floats) -> None:
        source = self.recoding.sources[place]
        low, high = (end[:, source] for end in self.bounds.at(self.codes[rows]))
        allowed = self.recoding.allowed(place, low, high)
        chances = self.corrections.chances(place, self.recoded[rows], chances) * odds
        chances *= allowed | ~allowed.any(1, keepdims=True)
        self.recoded[rows, place] = labels = pick(chances / chances.sum(1, keepdims=True), self.rng.random(len(rows)))
        self.codes[rows, source] = self.recoding.settled(place, labels).clip(low, high)
        self.waiting[rows, place] = False
        self.waiting[rows, source] = np.isnan(self.codes[rows, source])

    def _numbers(self, completion: Completion, rows: Indices, ready: Mask) -> None:
        supports = self.recoding.supports
        joint = completion.sample(1, int(self.rng.integers(2**63)))[0]
        levels = self.corrections.levels(completion, self.recoded[rows], self.waiting[rows], joint)
        for now in self.bounds.turns(self.waiting[rows, : len(supports)] & ready[:, None]):
            own = {index: supports[index] for index in np.flatnonzero(now.any(0)).tolist()}
            drawn = within_bounds(self.filler, completion, own, levels, self.bounds.at(self.codes[rows]), self.rng)
            self.codes[rows] = np.where(now, drawn[:, : len(supports)], self.codes[rows])
        self.waiting[rows[ready]] = False


def shifted(column: Column, draws: Floats, amount: float, rng: Generator) -> Floats:
    """Add `amount` to draws. Where they will be rounded, a part of a step moves that share of them by a whole one."""
    step = column.seconds if isinstance(column, Times) else float(isinstance(column, Numbers) and column.whole)
    return draws + (step * np.floor(amount / step + rng.random(len(draws))) if step else amount)


def read_shifts(schema: Schema, shift: Any) -> Shifts:
    shifts = {}
    for index, size in by_position(schema.names, shift, "shift").items():
        column, name = schema.columns[index], schema.names[index]
        if index in schema.derived:
            raise InputError(f"column {name!r} is derived, so a shift would have no effect; shift its inputs")
        try:
            if isinstance(column, Labels):
                if not isinstance(size, Mapping) or not set(size) <= set(column.levels):
                    raise ValueError
                amount: Any = np.array([float(size.get(level, 0)) for level in column.levels])
            elif isinstance(column, Times) and not isinstance(size, int | float):
                amount = pd.Timedelta(size).total_seconds()
            else:
                amount = float(size) if isinstance(column, Numbers) else np.nan
        except (TypeError, ValueError):
            amount = np.nan
        if not np.isfinite(amount).all():
            raise InputError(
                f"column {name!r} cannot be shifted by {size!r}: numbers take a number, dates a Timedelta, "
                "and labels a dict from some of their levels to log odds"
            )
        shifts[index] = amount
    return shifts
