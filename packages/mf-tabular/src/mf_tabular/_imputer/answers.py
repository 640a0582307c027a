"""A fitted table's answers for the rows of a frame: fills, intervals, probabilities and draws that keep its rules."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import (
    Floats,
    Indices,
    Mask,
    check_count,
    check_seed,
    counted,
    listing,
    tail_of,
    track,
    warn,
)
from mf_core.plugins import Settings

from .._draws.agreement import Agreement, Codes, answer_rates, most_typical
from .._draws.drawing import Shifts, drawer, read_shifts
from .._fill.censoring import Censored, Censoring
from .._fill.filler import CodeFiller, Cuts
from .._fill.series import make_filler
from .._fill.timing import Timing
from .._rules.formulas import Formulas, Rounding, Rows
from .._rules.skips import choose_skips, skipped_cells
from .._schema.columns import Numbers
from .._schema.schema import Schema

# Draws that are made to agree with the rules: for a fill and its interval, and for one imputation.
SUMMARY_DRAWS, SPARE_DRAWS = 40, 4


@dataclass(frozen=True)
class Answers:
    """A table's schema with its fit.

    `rounding` writes a column's fills as its file does, and `coded` lists the columns that it rounds to levels.
    """

    schema: Schema
    filler: CodeFiller  # its codes hold each censored cell's mean
    censoring: Censoring
    timing: Timing | None = None
    rounding: Rounding = lambda _, codes: codes
    coded: Collection[int] = ()

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        schema: Schema,
        settings: Settings,
        keep_extremes: list[int],
        timing: Timing | None,
        past_only: bool,
    ) -> Self:
        """Make the rows of `frame` the context. The experts are fitted when they are first needed."""
        rows = _read(schema, frame, timing)
        censoring = Censoring(schema.columns, rows, settings.seed, keep_extremes, past_only)
        filler = make_filler(schema.columns, censoring.point(rows), settings, keep_extremes, rows.timeline, past_only)
        return cls(schema, filler, censoring, timing)

    @property
    def codes(self) -> Floats:
        """The fitted codes as they were read, with a gap for each censored cell."""
        return self.censoring.fitted.codes

    @property
    def observed(self) -> Floats:
        """The fitted codes, with a gap for each wild or censored cell."""
        cells = self.censoring.fitted.cells
        return np.where(cells, np.nan, self.filler.screened) if cells.any() else self.filler.screened

    def checked(self, frame: pd.DataFrame, fill_skipped: bool | None, spelling: tuple[str, str]) -> Self:
        """Check the rules against the fitted frame, and return the fit with the skips that it is to keep."""
        self.formulas.check(frame)
        skips = choose_skips(self.schema, self.filler.codes, self.censoring.fitted.timeline, fill_skipped, spelling)
        return replace(self, schema=replace(self.schema, skips=skips)) if skips else self

    def to(self, frame: pd.DataFrame, said: set[str] | None = None) -> "FrameAnswers":
        """Return the answers for a frame. Frames that share `said`, as a file's chunks do, give each warning once."""
        rows = _read(self.schema, frame, self.timing)
        filler = self.filler if rows.timeline is None else self.filler.at(rows.timeline)
        return FrameAnswers(self, filler, frame, rows, set() if said is None else said)

    @cached_property
    def cuts(self) -> Cuts | None:
        schema = self.schema
        return partial(schema.bounds.cuts, fitted=self.codes, stated=schema.bounded) if schema.bounded else None

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.schema, self.observed, self.rounding)

    @cached_property
    def answer_rates(self) -> dict[int, float]:
        return answer_rates(self.formulas, self.filler)


def _read(schema: Schema, frame: pd.DataFrame, timing: Timing | None) -> Censored:
    """Read a frame's codes. A cell that was not asked is not censored, nor is one that an observed result settles."""
    codes = schema.read(frame)
    ends = schema.read_limits(frame, codes)
    if ends is not None and (schema.where or schema.derived):
        formulas = Formulas(schema, codes, lambda _, cells: cells)
        rows = Rows.of(formulas, frame, codes)
        for index in formulas.where.keys() & schema.limits.keys():
            ends[:, ~rows.holds(index), index] = np.nan
        for index in formulas.derived:
            for source in formulas.sources([index]) & schema.limits.keys():
                ends[:, ~np.isnan(codes[:, index]), source] = np.nan
    return Censored(codes, ends, timing.read(frame) if timing else None)


class FrameAnswers:
    """The answers for one frame. The rules see a wild cell as a gap, though it is never written."""

    def __init__(
        self,
        fit: Answers,
        filler: CodeFiller,
        frame: pd.DataFrame,
        rows: Censored,
        said: set[str],
        settled: Floats | None = None,
    ) -> None:
        """`settled` holds the codes with a value in each censored cell. By default that is its mean."""
        self.frame = frame
        self.codes = rows.codes
        self.wild = filler.wild(rows.codes)
        self._rows = rows
        self._said = said
        self._fit = fit
        self._filler = filler
        self._schema = fit.schema
        self._formulas = fit.formulas
        self._known = np.where(self.wild, np.nan, fit.censoring.point(rows) if settled is None else settled)
        self._agreement = Agreement(fit.formulas, filler, frame, self._known, lambda: fit.answer_rates)

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            warn(message)

    def point(self) -> pd.DataFrame:
        return self._write(*self._point)

    def interval(self, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the two ends. A derived cell whose inputs are observed is certain, and one not asked has none."""
        tail = tail_of(level)
        levels = np.array([tail, 1 - tail])
        ends = np.array([self._known] * 2)
        for hidden, columns in self._stages.items():
            ends[..., columns] = self._filler.without(hidden).quantiles(self._known, levels, self._fit.cuts)[
                ..., columns
            ]
        for index, period in self._filler.angles.items():  # an interval lies around its fill, even past the seam
            turns = (self._point[0][:, index] - ends[..., index].mean(0)) / period
            ends[..., index] += period * np.nan_to_num(turns).round()
        low, high = (self._rounded(end).clip(*self._schema.bounds.at(self._known)) for end in ends)
        if (censored := self._rows.cells).any():
            low, high = np.where(censored, self._fit.censoring.summary(self._rows, levels)[1:], [low, high])
        if not (self._formulas.order or self._schema.skips):
            return self._write(low, {}), self._write(high, {})
        point, results = self._point
        rows, gaps = self._agreement.rows, np.isnan(self._known)
        for index, cells in self._agreeing.items():
            at = self._agreement.bound[rows, index] & ~np.isnan(low[rows, index])
            low[rows[at], index] = np.quantile(cells[at], tail, axis=1, method="lower")
            high[rows[at], index] = np.quantile(cells[at], 1 - tail, axis=1, method="higher")
        low, high = np.minimum(low, point), np.maximum(high, point)  # a gap in either stays a gap
        for index in (index for index in self._formulas.order if index in self._formulas.derived):
            gaps[:, index] &= (gaps | censored)[:, self._formulas.derived[index].inputs].any(1)
            low[~gaps[:, index], index] = high[~gaps[:, index], index] = point[~gaps[:, index], index]
        certain = {index: cells.mask(gaps[:, index]) for index, cells in results.items()}
        return self._write(low, certain), self._write(high, certain)

    def probabilities(self) -> dict[int, Floats]:
        """Return (rows, levels) for each column of labels."""
        found: dict[int, Floats] = {}
        for hidden, columns in self._stages.items():
            own = self._filler.without(hidden).probabilities(self._known)
            found |= {index: own[index] for index in columns if index in own}
        for index in found.keys() & self._agreeing.keys():
            at = self._agreement.bound[self._agreement.rows, index]
            counts = (self._agreeing[index][at, :, None] == np.arange(found[index].shape[1])).sum(1)
            found[index][self._agreement.rows[at]] = counts / counts.sum(1, keepdims=True).clip(min=1)
        return dict(sorted(found.items()))

    def draws(self, count: int, shift: Any = None, seed: int | None = None) -> Iterator[pd.DataFrame]:
        count = check_count("count", count)
        shifts = read_shifts(self._schema, shift)
        seed = self._filler.settings.seed if seed is None else check_seed(seed)
        for rng in track(np.random.default_rng(seed).spawn(count), "imputations"):
            answers, fitted = self, self._filler.screened
            if (censored := self._fit.censoring.fitted.cells).any() or self._rows.cells.any():
                settled, context = self._fit.censoring.draws(self._rows, rng)
                for index in shifts.keys() - self._filler.labels.keys():
                    settled = self._rows.shifted(settled, index, shifts[index])
                answers = FrameAnswers(self._fit, self._filler, self.frame, self._rows, self._said, settled)
                fitted = np.where(censored, context, fitted)
            yield answers.draw(fitted, shifts, rng)

    def draw(self, fitted: Floats, shifts: Shifts, rng: Generator) -> pd.DataFrame:
        """Return one imputation, from a fit to the `fitted` codes."""
        return self._write(*self._finish(self._draw(fitted, shifts, rng)))

    @cached_property
    def _stages(self) -> dict[frozenset[int], list[int]]:
        """The columns in the order in which they are filled, by the follow-ups that must be hidden meanwhile."""
        gaps = np.asarray(np.isnan(self._known).any(0))
        gates = self._formulas.stages(index for index in self._formulas.free(self._filler.used) if gaps[index])
        gates.pop(frozenset(), None)
        taken = {index for columns in gates.values() for index in columns}
        return gates | {frozenset(): [index for index in range(len(gaps)) if index not in taken]}

    @cached_property
    def _agreeing(self) -> Codes:
        """Draws of the ruled columns, in the rows whose gaps are bound by a rule."""
        return self._search(np.arange(len(self._agreement.rows)), SUMMARY_DRAWS)

    @cached_property
    def _point(self) -> tuple[Floats, dict[int, pd.Series]]:
        filled = self._known.copy()
        if self._agreeing:
            self._settle(filled, self._agreement.rows, most_typical(self._agreeing, self._formulas))
        whole = [index for index, c in enumerate(self._schema.columns) if isinstance(c, Numbers) and c.whole]
        gates = [gate for _, gate, _ in self._schema.skips]
        for hidden, columns in self._stages.items():
            coded = columns if hidden else {*whole, *gates, *self._fit.coded}  # a gate of 0 and 1 cannot be 0.8
            filled = self._put(filled, self._filler.without(hidden).point(filled, coded, self._fit.cuts), columns)
        return self._finish(filled)

    def _draw(self, fitted: Floats, shifts: Shifts, rng: Generator) -> Floats:
        """Draw every gap. Where that breaks a rule, take values that agree, and draw the rest of the row again."""
        gaps = np.isnan(self._known)
        drawers = cache(
            lambda hidden: drawer(self._filler.without(hidden), fitted, self._known, self._schema.bounds, shifts, rng)
        )
        drawn = self._draw_stages(self._known, drawers, np.ones(len(gaps), bool))
        if len(self._agreement.rows) and len(places := self._agreement.disagreeing(drawn, rng)):
            rows = self._agreement.rows[places]
            found = self._search(places, SPARE_DRAWS, rng)
            drawn[rows] = self._known[rows]
            self._settle(drawn, rows, {index: cells[:, 0] for index, cells in found.items()})
            drawn = self._draw_stages(drawn, drawers, np.isin(np.arange(len(gaps)), rows))
        return drawn

    def _draw_stages(self, drawn: Floats, drawers: Callable[[frozenset[int]], Any], rows: Mask) -> Floats:
        for hidden, columns in self._stages.items():
            wanted = np.isnan(drawn) & np.isin(np.arange(drawn.shape[1]), columns) & rows[:, None]
            wanted[:, list(self._formulas.derived)] = False
            if not hidden:  # the gates are known by now
                for index, asked in self._apply(drawn)[1].items():
                    wanted[:, index] &= asked
            if wanted.any():
                drawn = self._put(drawn, np.where(wanted, drawers(hidden)(drawn, wanted), np.nan), columns)
        return drawn.copy()

    def _search(self, places: Indices, count: int, rng: Generator | None = None) -> Codes:
        if not len(places):
            return {}
        codes, agreed = self._agreement.search(places, count, rng)
        if len(failed := self.frame.index[self._agreement.rows[places[~agreed]]]):
            self.warn_once(
                "agreement",
                f"no values of the gaps agree with the rules and the observed cells in {counted(len(failed), 'row')} "
                f"({listing(failed.tolist())}), so the nearest were taken; check those cells, the rules and the bounds",
            )
        return codes

    def _settle(self, filled: Floats, rows: Indices, codes: Codes) -> None:
        for index in self._formulas.free(self._filler.used):
            at = self._agreement.bound[rows, index]
            filled[rows[at], index] = self._formulas.round(index, codes[index][at])

    def _put(self, known: Floats, filled: Floats, columns: list[int]) -> Floats:
        """Return `known` with the gaps of `columns` taken from `filled`, as they will be written."""
        chosen = np.where(np.isin(np.arange(known.shape[1]), columns), filled, np.nan)
        for index, column in enumerate(self._schema.columns):
            if isinstance(column, Numbers) and column.period:  # rounding may take an angle to the end of its turn
                chosen[:, index] = column.wrapped(self._formulas.round(index, column.wrapped(chosen[:, index])))
        return self._schema.bounds.clip(known, self._rounded(chosen))

    def _rounded(self, codes: Floats) -> Floats:
        return np.column_stack(list(map(self._formulas.round, range(codes.shape[1]), codes.T)))

    def _apply(self, filled: Floats) -> tuple[Rows, dict[int, Mask]]:
        rows = Rows.of(self._formulas, self.frame, filled)
        return rows, rows.apply({index: self._known[:, index] for index in self._formulas.columns})

    def _finish(self, filled: Floats) -> tuple[Floats, dict[int, pd.Series]]:
        """Return the codes with the rules applied, and the derived columns that have no codes."""
        filled[skipped_cells(self._schema.skips, filled) & np.isnan(self._known) & ~self._agreement.bound] = np.nan
        rows, _ = self._apply(filled)
        for index, cells in rows.codes.items():
            filled[:, index] = cells
        if early := [self._schema.names[i] for i in np.flatnonzero(self._filler.without_past(self.codes).any(0))]:
            self.warn_once(
                "past",
                f"the gaps that come before every observed cell of column {listing(early)} have no past, and stay; "
                "drop those rows, or leave out past_only",
            )
        return filled, rows.results

    def _write(self, filled: Floats, results: dict[int, pd.Series]) -> pd.DataFrame:
        coded = np.where(np.isin(np.arange(filled.shape[1]), list(results)), np.nan, filled)
        table = self._schema.write(self.frame, self.codes, coded)
        for index, cells in results.items():
            table.isetitem(index, cells.set_axis(table.index))
        return table
