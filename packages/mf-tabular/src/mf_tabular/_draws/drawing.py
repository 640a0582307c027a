"""Multiple imputation: joint draws that carry the uncertainty of the fit itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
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
from .recoding import Recoding

LEAST_CELLS = 8  # the cells of each column that always stay in a half context

Drawer = Callable[[Floats, Mask], Floats]  # from codes and the gaps that are wanted, to the codes with those drawn
Shifts = Mapping[int, Any]  # by column: what is added to its codes, or to the log odds of each level


def drawer(filler: CodeFiller, columns: Mask, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws one imputation of these `columns`, from a fit to half of the rows corrected on the other half.

    A fit on half the rows varies about the full fit as the full fit varies about the truth. The
    bootstrap does too, but its repeated rows would be their own nearest neighbours.
    """
    recoding = Recoding(filler.columns, filler.screened[without_copies(filler.codes)])
    drawable = columns[recoding.sources] & np.isin(recoding.sources, filler.used)
    kept, held_out = _halves(recoding.codes, rng)
    half = CodeFiller(
        recoding.columns, kept, replace(filler.settings, seed=int(rng.integers(2**32))), filler.keep_extremes
    )
    corrections = Corrections(half, recoding, held_out, drawable, rng) if drawable.any() else None

    def draw(codes: Floats, gaps: Mask) -> Floats:
        drawn = filler.start(codes)
        if corrections:
            wanted = gaps[:, recoding.sources] & drawable
            Draw(half, recoding, bounds, corrections, rng, drawn, recoding.encode(codes), wanted).run(shifts)
        for index in shifts.keys() - filler.labels.keys():
            if (at := gaps[:, index]).any():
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
        drawn[:, index] = own.nearest(own.unscaled(drawn[:, index])).clip(*limits[index])
    return drawn


def _halves(codes: Floats, rng: Generator) -> tuple[Floats, Floats]:
    codes = rng.permutation(codes)
    observed = ~np.isnan(codes)
    kept = (observed & (observed.cumsum(0) <= LEAST_CELLS)).any(1) | (np.arange(len(codes)) < len(codes) / 2)
    return codes[kept], codes[~kept]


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


def path_drawer(filler: SeriesFiller, columns: Mask, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws one imputation of rows in time. A cell that is copied from its subject is not shifted."""
    supports = {
        index: replace(Support.infer(filler.columns[index], filler.screened[:, index]), power=1)
        for index in filler.measures
    }

    def draw(codes: Floats, gaps: Mask) -> Floats:
        copied = filler.subjects.copied(codes, filler.timeline)
        gaps = gaps & np.isnan(copied)
        if not filler.has_gaps(copied):
            return filler.start(copied)
        completion = filler.complete(copied)
        drawn = filler.start(copied)
        levels = ndtr(filler.paths(copied, rng))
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
        return filler.settled(drawn, copied, partial(_of_subjects, filler, shifts, int(rng.integers(2**32))))

    return draw


def _of_subjects(rows: SeriesFiller, shifts: Shifts, seed: int, filler: CodeFiller, table: Floats) -> Floats:
    fixed = rows.subjects.fixed
    gaps = np.isnan(table) & np.isin(np.arange(table.shape[1]), fixed)
    own = {index: shift for index, shift in shifts.items() if index in fixed}
    (rng,) = np.random.default_rng(seed).spawn(1)
    drawn = drawer(filler, np.asarray(gaps.any(0)), Bounds(filler.columns), own, rng)(table, gaps)
    return np.where(gaps, drawn, table)
