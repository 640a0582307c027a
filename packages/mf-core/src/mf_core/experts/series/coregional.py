"""A Gaussian process over columns × time: noise, rough and smooth decays at several scales, and a subject's level.

Each of those components has a covariance between the columns of its own, fitted by likelihood.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ...base import Floats, Indices, Timeline, spans
from .kalman import Chunks, Process, Smoother, decays

SCALES, WIDEST_RATIO = 4, 7.0  # time scales, from one step up
LENGTH, MARGIN, ANCHORS = 64, np.array([1, 2, 3, 4, 6, 9, 14, 25, 50, 120, 400]), 3
FIT_LENGTH, FIT_MARGIN, FIT_CHUNKS = 24, np.array([2, 7, 19, 53, 157]), 64
SWEEPS, STRIDE = 9, 2.2  # a stride of 1 never lowers the likelihood, but needs many more sweeps
EVIDENCE_PRIOR = 1.0  # degrees of freedom, against which a component's evidence is weighed
LEAST_NOISE = 1e-7
ENTRIES = 1 << 17  # of the states' covariances that are held at once


@dataclass(frozen=True)
class Coregional:
    windows: Indices  # (windows, width): the columns that are modelled together, padded with −1
    rates: Floats
    components: Floats  # (windows, components, width, width); the first is the noise

    @classmethod
    def fit(cls, values: Floats, timeline: Timeline, windows: Indices) -> "Coregional":
        """By the multiplicative updates of Zhou, Hu, Zhou and Lange (2019), on chunks spread over the rows."""
        ratio = np.clip((2 * timeline.span / timeline.step) ** (1 / (SCALES - 1)), 2, WIDEST_RATIO)
        rates = np.r_[1 / (timeline.step * ratio ** np.arange(SCALES)), 0]
        chunks = Chunks.cut(timeline, ~np.isnan(values), FIT_LENGTH, FIT_MARGIN)
        count = chunks.rows.shape[1]
        chunks = chunks.some(np.linspace(0, count - 1, min(count, FIT_CHUNKS)).astype(int))
        model = cls(windows, rates, _first_guess(values, timeline, windows, rates))
        cells = model._cells(values, chunks)
        shape = 2, len(windows), *(len(rates), windows.shape[1]) * 2
        for _ in range(SWEEPS):
            states, noise = Smoother(model.process, cells, chunks.waits).scores()
            scores = np.einsum("swaibj,cab->swcij", states.reshape(shape), _patterns(rates))
            found, expected = np.concatenate([noise[:, :, None], scores], 2)
            model = cls(windows, rates, _improved(model.components, found, expected))
        return model

    @property
    def process(self) -> Process:
        states = np.einsum("cab,wcij->waibj", _patterns(self.rates), self.components[:, 1:])
        width = self.windows.shape[1]
        noise = self.components[:, 0] + LEAST_NOISE * np.eye(width)
        return Process(self.rates, states.reshape(len(states), len(self.rates) * width, -1), noise)

    def apart(self) -> "Coregional":
        """Each column on its own."""
        real = self.windows >= 0
        variances = self.components.diagonal(0, -2, -1).transpose(0, 2, 1)[real]
        return Coregional(self.windows[real, None], self.rates, variances[..., None, None])

    def predict(self, values: Floats, timeline: Timeline, past_only: bool = False) -> Floats:
        """(2, rows, columns): means and variances, each without its own cell. Zero in columns of no window."""
        anchors = 0 if past_only else ANCHORS
        chunks = Chunks.cut(timeline, ~np.isnan(values), LENGTH, MARGIN, anchors)
        process = self.process
        answers = np.zeros((2, len(values), values.shape[1] + 1))
        for span in spans(chunks.rows.shape[1], max(8, ENTRIES // process.states.size)):
            some = chunks.some(span)
            found = np.array(Smoother(process, self._cells(values, some), some.waits).predictions(past_only))
            answers[:, some.rows[some.own][:, None, None], self.windows] = found.transpose(0, 1, 3, 2, 4)[:, some.own]
        return answers[..., :-1]

    def simulate(self, timeline: Timeline, columns: int, rng: Generator) -> Floats:
        """(rows, columns), from the process alone."""
        process = self.process
        windows, width = self.windows.shape
        decay = decays(self.rates, timeline.waits)
        states = np.zeros((len(timeline), len(self.rates), windows, width))
        for pattern, roots in zip(_patterns(self.rates), _root(self.components[:, 1:]).swapaxes(0, 1), strict=True):
            used = np.flatnonzero(pattern.diagonal())
            fresh = _root(pattern[np.ix_(used, used)] * (1 - decay[:, used, None] * decay[:, None, used]))
            normals = rng.standard_normal((len(timeline), len(used), windows, width))
            states[:, used] += np.einsum("tab,tbwi->tawi", fresh, np.einsum("wij,tbwj->tbwi", roots, normals))
        for shift in 2 ** np.arange(int(np.bincount(timeline.spell).max()).bit_length()):  # a scan by doubling
            states[shift:] += decay[shift:, :, None, None] * states[:-shift]
            decay[shift:] = decay[shift:] * decay[:-shift]
        noise = np.einsum("wij,twj->twi", _root(process.noise), rng.standard_normal((len(timeline), windows, width)))
        values = np.zeros((len(timeline), columns + 1))
        values[:, self.windows] = states.sum(1) + noise
        return values[:, :-1]

    def _cells(self, values: Floats, chunks: Chunks) -> Floats:
        cells = values[chunks.rows[:, None, :, None], self.windows[:, None]]
        return np.where(chunks.counted[:, None, :, None] & (self.windows >= 0)[:, None], cells, np.nan)


def _patterns(rates: Floats) -> Floats:
    """(components, states, states): how each component, of unit variance, loads on the states.

    One state alone is rough. The difference of two that share their shocks is smooth.
    """
    units = np.eye(len(rates))
    shocks = units[1:SCALES] - units[: SCALES - 1]
    smooth = shocks[:, :, None] * shocks[:, None] / (rates[:, None] + rates).clip(min=1e-300)
    return np.concatenate([units[:, :, None] * units[:, None], smooth / smooth.sum((1, 2), keepdims=True)])


def _first_guess(values: Floats, timeline: Timeline, windows: Indices, rates: Floats) -> Floats:
    """Each component starts with an equal share of the changes from row to row, or of the variance if that is less."""
    changes = np.where(timeline.starts[:, None], np.nan, np.diff(values, axis=0, prepend=np.nan)) / np.sqrt(2)
    quick, whole = (_second_moments(cells, windows) for cells in (changes, values))
    kept = decays(rates, np.array(timeline.step))
    turnover = np.r_[1, 1 - _patterns(rates).sum(2) @ kept].clip(min=1e-9)[:, None]
    ratio = (quick.diagonal(0, -2, -1) / whole.diagonal(0, -2, -1))[:, None] / turnover
    scale = np.sqrt(ratio.clip(max=1) * whole.diagonal(0, -2, -1)[:, None] / len(turnover) * 2)
    slow = (1 - turnover[..., None]) ** 8
    correlation = slow * _correlation(whole)[:, None] + (1 - slow) * _correlation(quick)[:, None]
    return np.asarray(correlation * scale[..., None] * scale[..., None, :])


def _second_moments(values: Floats, windows: Indices) -> Floats:
    """Positive definite, since gaps count as zeros."""
    cells = np.where(windows >= 0, values[:, windows], np.nan).transpose(1, 0, 2)
    counts = (~np.isnan(cells)).sum(1, keepdims=True)
    cells = np.nan_to_num(cells) / np.sqrt(counts + 1)
    return np.asarray(cells.mT @ cells + np.eye(windows.shape[1]) * (1 / (counts + 1) ** 2))


def _correlation(moments: Floats) -> Floats:
    scale = np.sqrt(moments.diagonal(0, -2, -1))
    return np.asarray(0.95 * moments / scale[..., None] / scale[..., None, :] + 0.05 * np.eye(scale.shape[-1]))


def _improved(components: Floats, found: Floats, expected: Floats) -> Floats:
    """In a component's own basis, the update X solves X · expected · X = found."""
    width = components.shape[-1]
    root = _root(components)
    found, expected = (root.mT @ part @ root + EVIDENCE_PRIOR * np.eye(width) for part in (found, expected))
    half, inverse = _power(expected, 0.5), _power(expected, -0.5)
    update = _power(inverse @ _power(half @ found @ half, 0.5) @ inverse, STRIDE, 0.05, 8.0)
    improved = root @ update @ root.mT
    # Correlations that rest on few degrees of freedom are shrunk.
    shrink = (EVIDENCE_PRIOR / 4 * width / np.trace(expected, 0, -2, -1))[..., None, None]
    return np.asarray((1 - shrink) * improved + shrink * improved * np.eye(width))


def _power(matrices: Floats, power: float, least: float = 0.0, most: float = np.inf) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray(vectors * (values.clip(min=1e-30) ** power).clip(least, most)[..., None, :] @ vectors.mT)


def _root(matrices: Floats) -> Floats:
    return _power(matrices, 0.5)
