"""A Kalman smoother for rows that are a sum of decaying states and noise, at any spacing in time.

Each of a window's columns has one state for each rate of decay. A long series is cut into chunks that are solved
side by side. A chunk also reads some rows on either side, ever more thinly, so that it sees far at little cost.
"""

from dataclasses import dataclass

import numpy as np

from ...base import Floats, Indices, Mask, Timeline


@dataclass(frozen=True)
class Process:
    """Parameters, for several independent windows of columns."""

    rates: Floats  # (states,), for a unit of time
    states: Floats  # (windows, states × width, states × width): their stationary covariance
    noise: Floats  # (windows, width, width)


@dataclass(frozen=True)
class Chunks:
    rows: Indices  # (steps, chunks)
    counted: Mask  # false where a row repeats the one before it
    waits: Floats  # infinite at the start of a chunk or of a subject
    own: Mask  # the rows that a chunk answers for

    @classmethod
    def cut(cls, timeline: Timeline, observed: Mask, length: int, margin: Indices, anchors: int = 0) -> "Chunks":
        """Across a long gap, `anchors` more rows on each side hold the nearest observed cells."""
        count = len(timeline)
        first = np.arange(0, count, length)
        last = (first + length - 1).clip(max=count - 1)
        parts = [first + np.arange(min(length, count))[:, None]]
        if len(first) > 1:
            margin = margin[margin < np.bincount(timeline.spell).max(), None]
            parts += [first - margin, last + margin]
            if anchors:
                before, after = timeline.neighbours(observed)
                parts.append(np.sort(np.where(before[first].T < 0, first, before[first].T), 0)[:anchors])
                parts.append(np.sort(np.where(after[last].T < 0, last, after[last].T), 0)[-anchors:])
        rows = np.sort(np.vstack(parts).clip(0, count - 1), 0)
        counted = np.diff(rows, axis=0, prepend=-1) > 0
        continued = np.diff(timeline.spell[rows], axis=0, prepend=-1) == 0
        waits = np.where(continued, np.diff(timeline.time[rows], axis=0, prepend=0), np.inf)
        return cls(rows, counted, waits, counted & (rows >= first) & (rows <= last))

    def some(self, chosen: Indices | slice) -> "Chunks":
        return Chunks(*(part[:, chosen] for part in vars(self).values()))


@dataclass(frozen=True)
class _Step:
    """What the forward pass leaves of one row. The leading shape is (windows, chunks)."""

    decay: Floats
    forecast: Floats  # of the row, before it is seen
    covariance: Floats  # of the row
    precision: Floats  # of its observed cells, with zeros elsewhere
    weighted: Floats  # the precision times the forecast's error
    cross: Floats  # the covariance of the states with the row
    gain: Floats


class Smoother:
    def __init__(self, process: Process, cells: Floats, waits: Floats) -> None:
        """`cells` is (steps, windows, chunks, width)."""
        self.cells = cells
        _, windows, chunks, width = cells.shape
        self.count = count = len(process.rates)
        self.summing = summing = np.tile(np.eye(width), (count, 1))  # a row is the sum of the states
        prior_cross = (process.states @ summing)[:, None]
        mean = np.zeros((windows, chunks, count * width, 1))
        explained = np.zeros((windows, chunks, count * width, count * width))
        seen = ~np.isnan(cells)[..., None]
        pairs, unseen = seen & seen.mT, np.eye(width) * ~seen
        self.steps = []
        for step, (row, decay) in enumerate(zip(np.nan_to_num(cells), decays(process.rates, waits), strict=True)):
            decay = decay.repeat(width, -1)[..., None]
            mean *= decay
            explained *= decay * decay.mT
            cross = prior_cross - _times(explained, summing)
            covariance = summing.T @ cross + process.noise[:, None]
            masked = covariance * pairs[step] + unseen[step]
            precision = (1 / masked if width == 1 else np.linalg.inv(masked)) * pairs[step]
            precision = (precision + precision.mT) / 2  # or rounding errors grow from row to row
            forecast = summing.T @ mean
            weighted = precision @ (row[..., None] - forecast)
            gain = cross @ precision
            mean += cross @ weighted
            explained += gain @ cross.mT
            self.steps.append(_Step(decay, forecast, covariance, precision, weighted, cross, gain))

    def predictions(self, past_only: bool = False) -> tuple[Floats, Floats]:
        """Each cell's mean and variance, given all of the others or, `past_only`, those of its row and earlier ones."""
        means, variances = np.empty((2, *self.cells.shape))
        pull, information = self._nothing()
        for number, step in reversed(list(enumerate(self.steps))):
            left = step.cross - step.gain @ step.covariance
            variance = _diagonal(step.covariance - step.covariance @ step.precision @ step.covariance)
            variance = variance - (left * (information @ left)).sum(-2)
            mean = step.forecast + step.covariance @ step.weighted + left.mT @ pull
            error, precision = (step.weighted, step.precision) if past_only else self._absorb(step, pull, information)
            row, alone = self.cells[number], 1 / _diagonal(precision).clip(min=1e-12)
            means[number] = np.where(np.isnan(row), mean[..., 0], row - error[..., 0] * alone)
            variances[number] = np.where(np.isnan(row), variance, alone)
            pull *= step.decay
            information *= step.decay * step.decay.mT
        return means, variances.clip(min=1e-12)

    def scores(self) -> tuple[Floats, Floats]:
        """For the states and for the noise: (found, expected), whose difference is twice the likelihood's gradient."""
        pull, information = self._nothing()
        states = np.zeros((2, *information[:, 0].shape))
        noise = np.zeros((2, *self.steps[0].covariance[:, 0].shape))
        for step in reversed(self.steps):
            error, precision = self._absorb(step, pull, information)
            noise += _outer(error), precision.sum(1)
            states += _outer(pull), information.sum(1)
            pull *= step.decay
            information *= step.decay * step.decay.mT
            states -= _outer(pull), information.sum(1)
        return states, noise

    def _nothing(self) -> tuple[Floats, Floats]:
        """What no later row says of the states: a gradient, and its covariance."""
        *leading, size, _ = self.steps[0].cross.shape
        return np.zeros((*leading, size, 1)), np.zeros((*leading, size, size))

    def _absorb(self, step: _Step, pull: Floats, information: Floats) -> tuple[Floats, Floats]:
        """Add a row to what later ones say (de Jong, 1989). Returns its weighted error, and that one's covariance."""
        through = information @ step.gain
        error = step.weighted - step.gain.mT @ pull
        precision = step.precision + step.gain.mT @ through
        pull += self.summing @ error
        half = _times(self.summing @ precision / 2 - through, self.summing.T)
        information += half
        information += half.mT
        return error, precision


def decays(rates: Floats, waits: Floats) -> Floats:
    """(…, states): how much of each state outlasts each wait."""
    finite = np.isfinite(waits)[..., None]
    return np.asarray(np.exp(-np.where(finite, waits[..., None], 0) * rates) * finite)


def _times(batch: Floats, matrix: Floats) -> Floats:
    return (batch.reshape(-1, len(matrix)) @ matrix).reshape(*batch.shape[:-1], -1)


def _outer(vectors: Floats) -> Floats:
    """Summed over the chunks."""
    return np.asarray(vectors[..., 0].mT @ vectors[..., 0])


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(0, -2, -1)
