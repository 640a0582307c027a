"""Answers for censored cells, which are settled before any other gap.

The pre-trained model sees only observed cells, and so knows nothing of what lies past a limit of detection. A Tobit
model does. The rest of the table is then filled as if those cells were observed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import Floats, Indices, Mask, Timeline, shuffled_rows, spans
from mf_core.plugins import Settings

from .._schema.columns import Column
from .._schema.support import decimals_of
from .filler import CodeFiller
from .powers import Scale, Scales
from .series import never_changes
from .tobit import CutNormal, Tobit

# A fill mixes fits on three scales, and three widths of each. What lies past a limit is an extrapolation, so the
# observed cells tell its shape less well than their likelihood claims. Chosen on real tables that lost their low cells.
SCALE_LEVELS, SCALE_CELLS = (1 / 6, 1 / 2, 5 / 6), 30
WIDTHS = 0.7, 1.0, 2.0
LEVELS = (np.arange(20) + 0.5) / 20  # the quantiles that stand for each part of the mixture
MOST_ROWS = 5000  # that the Tobit model is fitted on
WINDOW, BESIDE = 300, 60  # a wider table is modelled this many columns at a time, with the most related of the others
EXTRA_PLACES = 2  # a censored cell gets this many more decimals than its column has
BLOCK_CELLS = 10_000


@dataclass(frozen=True)
class Censored:
    """Rows of codes, with the two `ends` (2, rows, columns) of each censored cell and NaN at the others."""

    codes: Floats
    ends: Floats | None
    timeline: Timeline | None = None

    @cached_property
    def cells(self) -> Mask:
        return np.zeros(self.codes.shape, bool) if self.ends is None else ~np.isnan(self.ends[0])

    def shifted(self, codes: Floats, index: int, amount: float) -> Floats:
        """Return `codes` with `amount` added to one column's censored cells, as far as their limits allow."""
        codes, at = codes.copy(), self.cells[:, index]
        if self.ends is not None:
            codes[at, index] = (codes[at, index] + amount).clip(*self.ends[:, at, index])
        return codes


@dataclass(frozen=True)
class _Fit:
    """A Tobit model of some columns of the expanded table, on their `scales`."""

    columns: Indices
    scales: list[Scale]
    model: Tobit

    def predict(self, ends: Floats, rng: Generator | None = None) -> tuple[CutNormal, Floats]:
        return self.model.predict(*_standard(ends[..., self.columns], self.scales), rng)


class Censoring:
    """The fitted rows, from which the censored cells of any rows are predicted. It is fitted at the first such cell."""

    def __init__(
        self, columns: list[Column], fitted: Censored, seed: int, keep_extremes: Sequence[int], past_only: bool
    ) -> None:
        self.fitted = fitted
        self._past_only = past_only
        # It gives wild cells and indicators, and is never fitted.
        self._plain = CodeFiller(columns, fitted.codes, Settings("draft", "cpu", seed), keep_extremes)
        self._fits: dict[tuple[int, float], _Fit] = {}

    def point(self, rows: Censored) -> Floats:
        """Return the codes with each censored cell's mean."""
        return self.summary(rows, np.empty(0))[0] if rows.cells.any() else rows.codes

    def summary(self, rows: Censored, levels: Floats) -> Floats:
        """Return the codes with each censored cell's mean, and then with its quantile at each of `levels`."""
        found = np.array([rows.codes] * (1 + len(levels)))
        ends = self._expanded(rows)
        for window, indices in self._windows(rows):
            fits = [self._tempered(window, level) for level in SCALE_LEVELS]
            predictions = [fit.predict(ends)[0] for fit in fits]
            for index in indices:
                at = np.flatnonzero(rows.cells[:, index])
                for span in spans(len(at), BLOCK_CELLS):
                    parts = [
                        self._values(fit, replace(own, spread=width * own.spread), at[span], index, LEVELS[:, None])
                        for fit, own in zip(fits, predictions, strict=True)
                        for width in WIDTHS
                    ]
                    values = np.vstack(parts)
                    found[:, at[span], index] = [values.mean(0), *np.quantile(values, levels, 0, method="hazen")]
        return self._written(found, rows)

    def draws(self, rows: Censored, rng: Generator) -> tuple[Floats, Floats]:
        """Return the codes of `rows` and the fitted ones, with their censored cells drawn from one random fit.

        That fit has its scales from their posterior, and weighs the rows by the Bayesian bootstrap.
        """
        same = rows.codes.shape == self.fitted.codes.shape and np.array_equal(self._expanded(rows), self._ends)
        tables = [rows] if same else [rows, self.fitted]
        drawn = [table.codes.copy() for table in tables]
        level, weights = rng.random(), rng.exponential(size=len(self._sample))
        fits: dict[int, _Fit] = {}
        for table, codes in zip(tables, drawn, strict=True):
            for window, indices in self._windows(table):
                fits[window] = fit = fits.get(window) or self._fit(window, level, np.inf, weights)
                predicted, levels = fit.predict(self._expanded(table), rng)
                for index in indices:
                    at = np.flatnonzero(table.cells[:, index])
                    codes[at, index] = self._values(fit, predicted, at, index, levels[at, self._place(fit, index)])
        return self._written(drawn[0], rows), self._written(drawn[-1], self.fitted)

    def _values(self, fit: _Fit, predicted: CutNormal, rows: Indices, index: int, levels: Floats) -> Floats:
        """Return the quantiles of some censored cells of one column, in its own units."""
        place = self._place(fit, index)
        own = CutNormal(*(part[rows, place] for part in vars(predicted).values()))
        return fit.scales[place].back(own.quantile(levels))

    def _written(self, codes: Floats, rows: Censored) -> Floats:
        """Round the censored cells, unless that would take one to its limit. A fixed column has one for a subject."""
        if rows.ends is None:
            return codes
        for index in np.flatnonzero(rows.cells.any(0)).tolist():
            at = rows.cells[:, index]
            low, high = rows.ends[:, at, index]
            if rows.timeline is not None and index in self._fixed:
                _, first, subject = np.unique(rows.timeline.subject[at], return_index=True, return_inverse=True)
                codes[..., at, index] = codes[..., at, index][..., first[subject]]
            cells = self.fitted.codes[:, index]
            if (places := decimals_of(cells[~np.isnan(cells)])) is not None:
                short = codes[..., at, index].round(places + EXTRA_PLACES)
                codes[..., at, index] = np.where((low < short) & (short < high), short, codes[..., at, index])
            codes[..., at, index] = codes[..., at, index].clip(low, high)
        return codes

    def _windows(self, rows: Censored) -> Iterator[tuple[int, list[int]]]:
        """Yield each window's number, with its columns of codes that have censored cells."""
        indices = [index for index in np.flatnonzero(rows.cells.any(0)).tolist() if index in self._plain.used]
        numbers = [int(self._window_of[self._starts[index]]) for index in indices]
        for number in sorted(set(numbers)):
            yield number, [index for index, own in zip(indices, numbers, strict=True) if own == number]

    def _tempered(self, window: int, level: float) -> _Fit:
        if (window, level) not in self._fits:
            self._fits[window, level] = self._fit(window, level, SCALE_CELLS, np.ones(len(self._sample)))
        return self._fits[window, level]

    def _fit(self, window: int, level: float, most_cells: float, weights: Floats) -> _Fit:
        own = (self._window_of == window) & self._told
        ranks = pd.DataFrame(_limit(self._sampled)).rank(pct=True)
        ranks = np.where(np.isinf(self._sampled).all(0), 0, ranks - ranks.mean())
        related = np.where(own | ~self._told, -1, np.abs(ranks.T @ ranks[:, own]).max(1))
        others = np.argsort(-related, kind="stable")[: min(BESIDE, (related >= 0).sum())]
        columns = np.union1d(np.flatnonzero(own), others)
        scales = [self._scales[column].at(level, most_cells) for column in columns]
        return _Fit(columns, scales, Tobit(*_standard(self._sampled[..., columns], scales), weights))

    def _place(self, fit: _Fit, index: int) -> int:
        return int(fit.columns.searchsorted(self._starts[index]))

    def _expanded(self, rows: Censored) -> Floats:
        """Return the ends (2, rows, columns) of every cell, with indicators for labels, and infinite ones at a gap."""
        plain = self._plain
        codes = np.where(plain.wild(rows.codes), np.nan, rows.codes)
        ends = np.stack([plain.grid(codes).expanded.values] * 2)
        if rows.ends is not None:
            at = [self._starts[index] for index in plain.measures]
            ends[..., at] = np.where(rows.cells[:, plain.measures], rows.ends[..., plain.measures], ends[..., at])
        if rows.timeline is not None:
            at = [self._starts[index] for index in plain.measures if index in self._censored - self._fixed]
            around = _around(_limit(ends)[:, at], rows.timeline, self._past_only)
            ends = np.concatenate([ends, [around] * 2], -1)
        return np.where(np.isnan(ends), [[[-np.inf]], [[np.inf]]], ends)

    @cached_property
    def _censored(self) -> set[int]:
        return set(np.flatnonzero(self.fitted.cells.any(0)).tolist())

    @cached_property
    def _fixed(self) -> set[int]:
        """The columns with censored cells that never change within a subject."""
        rows = self.fitted
        if rows.timeline is None or rows.ends is None or not np.ptp(rows.timeline.subject):
            return set()
        cells = np.where(rows.cells, _limit(rows.ends), rows.codes)
        return {index for index in self._censored if never_changes(pd.Series(cells[:, index], rows.timeline.subject))}

    @cached_property
    def _starts(self) -> dict[int, int]:
        """The place in the expanded table of each column of codes."""
        starts = self._plain.grid(self.fitted.codes[:0]).indicators.starts
        return dict(zip(self._plain.used, starts.tolist(), strict=False))

    @cached_property
    def _ends(self) -> Floats:
        return self._expanded(self.fitted)

    @cached_property
    def _sample(self) -> Indices:
        """The rows that are fitted: enough to hold `MOST_ROWS`, and some of each column's observed cells."""
        observed = self._ends[0] == self._ends[1]
        order = np.arange(len(observed))
        if len(order) > MOST_ROWS:
            order = shuffled_rows(pd.DataFrame(self._ends[1]).rank().to_numpy(), self._plain.settings.seed)
        first = (observed[order] & (observed[order].cumsum(0) <= 2)).any(1)
        return np.asarray(order[first | (np.arange(len(order)) < MOST_ROWS)])

    @cached_property
    def _sampled(self) -> Floats:
        return self._ends[:, self._sample]

    @cached_property
    def _told(self) -> Mask:
        """The columns of the expanded table that hold an observed cell."""
        return np.asarray((self._sampled[0] == self._sampled[1]).any(0))

    @cached_property
    def _scales(self) -> dict[int, Scales]:
        return {column: Scales(*self._sampled[..., column]) for column in np.flatnonzero(self._told).tolist()}

    @cached_property
    def _window_of(self) -> Indices:
        width = self._ends.shape[2]
        return np.arange(width) * (-(-max(width - BESIDE, 1) // WINDOW)) // width


def _limit(ends: Floats) -> Floats:
    """Return each cell's upper end, or its lower one if that is infinite."""
    return np.where(np.isinf(ends[1]), ends[0], ends[1])


def _standard(ends: Floats, scales: list[Scale]) -> tuple[Floats, Floats]:
    """Return the ends in standard units. An observed cell that its scale cannot hold becomes a gap."""
    scaled = np.stack([scale(ends[..., place]) for place, scale in enumerate(scales)], -1)
    gaps = np.isinf(ends).all(0) | np.isneginf(scaled[1])
    return np.where(gaps, -np.inf, scaled[0]), np.where(gaps, np.inf, scaled[1])


def _around(cells: Floats, timeline: Timeline, past_only: bool) -> Floats:
    """Return each row's time, its subject's cells before and after it, and their mean in the subject's other rows."""
    order = np.lexsort((timeline.time, timeline.subject))
    table = pd.DataFrame(cells[order], order)
    subjects = table.groupby(timeline.subject[order])
    in_time = pd.Series(timeline.time[order], order).groupby(timeline.subject[order]).diff
    steps = [1] if past_only else [1, -1]
    parts = [subjects.shift(step).where(in_time(step).abs() > 0, axis=0) for step in steps]
    if not past_only:
        others = subjects.transform("count") - table.notna()
        parts.append((subjects.transform("sum") - table.fillna(0)) / others.where(others > 1))
    return np.column_stack([timeline.time, *(part.sort_index() for part in parts)])
