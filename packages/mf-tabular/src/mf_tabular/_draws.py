"""Multiple imputation: joint draws that carry the uncertainty of the fit itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mf_core import Completion
from mf_core.base import Floats, Indices, Mask, without_copies

from ._bounds import Bounds
from ._corrections import Corrections, chance_below
from ._filler import CodeFiller, pick
from ._recoding import Recoding
from ._shifts import Shifts, shifted

LEAST_CELLS = 8  # the cells of each column that always stay in a half context

Drawer = Callable[[Floats, Mask], Floats]  # from codes and the gaps that are wanted, to the codes with those drawn


def drawer(filler: CodeFiller, columns: Mask, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws one imputation of these `columns`, from a fit to half of the rows corrected on the other half.

    A fit on half the rows varies about the full fit as the full fit varies about the truth. The
    bootstrap does too, but its repeated rows would be their own nearest neighbours.
    """
    recoding = Recoding(filler.columns, filler.screened[without_copies(filler.codes)])
    drawable = columns[recoding.sources] & np.isin(recoding.sources, filler.used)
    kept, held_out = _halves(recoding.codes, rng)
    half = CodeFiller(recoding.columns, kept, replace(filler.settings, seed=int(rng.integers(2**32))), filler.real)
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
        """A number that falls outside its bounds is drawn again, from the part of its law that lies within them."""
        filler, supports = self.filler, self.recoding.supports
        joint = completion.sample(1, int(self.rng.integers(2**63)))[0]
        levels = self.corrections.levels(completion, self.recoded[rows], self.waiting[rows], joint)
        for now in self.bounds.turns(self.waiting[rows, : len(supports)] & ready[:, None]):
            columns = np.flatnonzero(now.any(0)).tolist()
            low, high = self.bounds.at(self.codes[rows])
            ends = np.zeros((2, *self.recoded[rows].shape))
            for index in columns:
                own = supports[index]
                low[:, index], high[:, index] = least, most = own.within(low[:, index], high[:, index])
                ends[..., index] = own.scaled(np.stack([own.edges(least)[0], own.edges(most)[1]]))
            below, above = (chance_below(completion, end[:, filler.used]) for end in ends)
            again = below + (above - below) * self.rng.random(levels.shape)
            chosen = np.where((below <= levels) & (levels <= above), levels, again)
            drawn = filler.widen(completion.quantile(np.nan_to_num(chosen, nan=0.5).clip(1e-12, 1 - 1e-12)))
            for index in columns:
                values = supports[index].nearest(supports[index].unscaled(drawn[:, index]))
                self.codes[rows[now[:, index]], index] = values.clip(low[:, index], high[:, index])[now[:, index]]
        self.waiting[rows[ready]] = False
