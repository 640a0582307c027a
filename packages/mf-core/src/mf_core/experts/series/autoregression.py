"""A vector autoregression, for long series at even steps. It sees leads and lags, and the previous cycles.

There is one forward in time and one backward. The gaps are the values that surprise the two least.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ...base import Floats, Indices, Mask, Timeline

LEAST_EQUATIONS = 120
LEAST_CYCLES = 10  # for a cycle to be worth lags of its own
PENALTIES = 3.0, 30.0, 300.0, 3e3, 1e5  # on the other columns' lags
TETHER = 0.03  # how firmly a gap is held to its first fill
ITERATIONS = 30


@dataclass(frozen=True)
class Autoregression:
    step: Floats
    lags: Indices  # none, where the rows do not suit it
    slopes: Floats  # (directions, lags, columns, columns)
    precisions: Floats  # (directions, columns, columns), of the surprises

    @classmethod
    def fit(cls, values: Floats, filled: Floats, timeline: Timeline, periods: Floats) -> "Autoregression":
        width = values.shape[1]
        model = cls(np.array(timeline.step), _lags(timeline, periods), np.zeros((2, 0, width, width)), np.zeros(0))
        if not len(model.lags):
            return model
        lattice = _Lattice(timeline, model, values, filled)
        if lattice.equations[0].sum() < max(LEAST_EQUATIONS, 3 * width):
            return cls(model.step, model.lags[:0], model.slopes, model.precisions)
        model = model.regressed(lattice, lattice.start)
        return model.regressed(lattice, model.solve(lattice))

    def predict(self, values: Floats, filled: Floats, timeline: Timeline) -> Floats:
        """`filled` is a first answer, which rows without an equation keep. Observed cells are left out in turn."""
        if not len(self.lags):
            return filled
        lattice = _Lattice(timeline, self, values, filled)
        solved = self.solve(lattice)
        weight = self._curvature(lattice)
        alone = np.where(lattice.known, solved - self._gradient(lattice, solved) / weight.clip(min=1e-6), solved)
        return np.where((weight > 0)[lattice.rows], alone[lattice.rows] + lattice.levels, filled)

    def regressed(self, lattice: "_Lattice", cells: Floats) -> "Autoregression":
        slopes, precisions = zip(
            *(
                _regress(cells[::way].astype(float), lattice.known[::way], equations[::way], self.lags)
                for way, equations in zip((1, -1), lattice.equations, strict=True)
            ),
            strict=True,
        )
        return Autoregression(self.step, self.lags, np.array(slopes, np.float32), np.array(precisions, np.float32))

    def solve(self, lattice: "_Lattice") -> Floats:
        gaps = np.flatnonzero(~lattice.known)
        scale = (self._curvature(lattice).ravel()[gaps] + TETHER) ** -0.5

        def spread(change: Floats) -> Floats:
            cells: Any = np.zeros(lattice.start.size, np.float32)
            cells[gaps] = scale * change
            return cells.reshape(lattice.start.shape)

        def curve(change: Floats) -> Floats:
            return np.asarray(scale * (self._gradient(lattice, spread(change)).ravel()[gaps] + TETHER * scale * change))

        pull = -scale * self._gradient(lattice, lattice.start).ravel()[gaps]
        change, _ = cg(LinearOperator((len(gaps),) * 2, curve, dtype=float), pull, maxiter=ITERATIONS, rtol=3e-3)
        return lattice.start + spread(change)

    def _gradient(self, lattice: "_Lattice", cells: Floats) -> Floats:
        """Of half the squared surprises, averaged over the two directions."""
        top, size = self.lags[-1], len(cells)
        total = np.zeros_like(cells)
        for way, slopes, precision, equations in zip(
            (1, -1), self.slopes, self.precisions, lattice.equations, strict=True
        ):
            now = slice(top, size) if way > 0 else slice(0, size - top)
            lagged = [slice(now.start - way * lag, now.stop - way * lag) for lag in self.lags]
            surprise = cells[now] - sum(cells[rows] @ slope for rows, slope in zip(lagged, slopes, strict=True))
            weighted = surprise @ (precision / 2) * equations[now, None]
            total[now] += weighted
            for rows, slope in zip(lagged, slopes, strict=True):
                total[rows] -= weighted @ slope.T
        return total

    def _curvature(self, lattice: "_Lattice") -> Floats:
        total = np.zeros(lattice.start.shape)
        for way, slopes, precision, equations in zip(
            (1, -1), self.slopes, self.precisions, lattice.equations, strict=True
        ):
            held = np.column_stack([np.roll(equations, -way * lag) for lag in (0, *self.lags)])
            total += held @ np.vstack([precision.diagonal(), (slopes @ precision * slopes).sum(-1)]) / 2
        return total


class _Lattice:
    """The rows at even steps, about their subjects' levels. Absent rows are gaps, and a long absence is a break."""

    def __init__(self, timeline: Timeline, model: Autoregression, values: Floats, filled: Floats) -> None:
        top = int(model.lags[-1])
        steps = (timeline.waits / model.step).round().clip(min=1)
        broken = steps > 48
        self.rows = np.where(broken, 1, steps).astype(int).cumsum() - 1
        size = max(int(self.rows[-1]) + 1, top + 1)
        cells = np.where(np.isnan(values), filled, values)
        self.levels = timeline.subject_means(cells)
        places = np.arange(size)
        self.start = np.column_stack([np.interp(places, self.rows, c) for c in (cells - self.levels).T])
        self.start = self.start.astype(np.float32)
        self.known: Mask = np.zeros(self.start.shape, bool)
        self.known[self.rows] = ~np.isnan(values)
        stretch = np.searchsorted(np.r_[self.rows[broken], self.rows[-1] + 1], places, "right")
        whole = stretch[top:] == stretch[:-top]
        self.equations = np.pad(whole, (top, 0)), np.pad(whole, (0, top))


def _lags(timeline: Timeline, periods: Floats) -> Indices:
    steps = timeline.waits[~timeline.starts] / timeline.step
    even = (np.abs(steps - steps.round()) < 0.15) & (steps > 0.5)
    if len(steps) < LEAST_EQUATIONS or even.mean() < 0.9 or steps.clip(max=48).mean() > 2:
        return np.zeros(0, int)
    length = np.bincount(timeline.spell)[timeline.spell].mean()
    if length < 30:
        return np.zeros(0, int)
    lags = {1, 2, 3}
    for cycle in (periods / timeline.step).round().astype(int)[:1]:
        if LEAST_CYCLES * cycle <= length:
            lags |= {cycle - 1, cycle, cycle + 1, 2 * cycle}
    return np.array(sorted(lags))


def _regress(cells: Floats, known: Mask, equations: Mask, lags: Indices) -> tuple[Floats, Floats]:
    """Each column where it is known. Generalised cross-validation chooses how far other columns' lags are shrunk."""
    width = cells.shape[1]
    rows = np.flatnonzero(equations)
    inputs, targets, seen = cells[rows[:, None] - lags].reshape(len(rows), -1), cells[rows], known[rows]
    whole = inputs.T @ inputs
    size = np.mean(np.diff(cells, axis=0) ** 2, 0) + 1e-9
    units = np.tile(size / size.mean(), len(lags)) ** 0.5
    slopes = np.zeros((inputs.shape[1], width))
    for column, (target, kept) in enumerate(zip(targets.T, seen.T, strict=True)):
        gram, moment = whole - inputs[~kept].T @ inputs[~kept], inputs.T @ (target * kept)
        own, least = np.arange(len(gram)) % width == column, np.inf
        for penalty in PENALTIES:
            inverse = np.linalg.inv(
                gram + np.diag(np.where(own, 2 * size[column], penalty * units * size.mean() ** 0.5))
            )
            slope = inverse @ moment
            misfit = target[kept] @ target[kept] - 2 * slope @ moment + slope @ gram @ slope
            cost = misfit / max(1 - 2 * (inverse * gram).sum() / max(kept.sum(), 1), 1e-3) ** 2
            if cost < least:
                least, slopes[:, column] = cost, slope
    surprises = targets - inputs @ slopes
    scale = np.sqrt((((surprises * seen) ** 2).sum(0) + size) / (seen.sum(0) + 1))
    unit = surprises / np.sqrt((surprises**2).sum(0) + 1e-12)
    shrink = 0.005 + width / (width + len(rows))
    correlation = (1 - shrink) * unit.T @ unit + shrink * np.eye(width)
    return slopes.reshape(len(lags), width, width), np.linalg.inv(correlation * scale * scale[:, None])
