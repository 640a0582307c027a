"""Making a row's gaps agree with its observed results, by weighing draws (approximate Bayesian computation).

Many values of the gaps are drawn from the model, and those that miss the rules least are kept. A random search then
moves each until it misses by nothing. The rules are only ever evaluated forward, so any formula, flag or chain will do.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from mf_core.base import Floats, Indices, Mask, spans

from .._fill.filler import CodeFiller
from .._rules.formulas import Formulas, Rows
from .._schema.columns import Labels

DRAWS = 256  # draws of each row's gaps, from which the best are kept
ROUNDS = 100  # the most rounds of the search
ENOUGH = 0.5  # the share of a row's draws that must agree for its search to end; a few may stay trapped for long
RETRY = 32  # a row in which the search failed gets this many times as many draws
BLOCK_ROWS = 1024  # rows that are searched at a time, if each has one gap
SCORES = np.linspace(-3, 3, 13)  # the normal scores at which a gap's distribution is tabulated

Codes = dict[int, Floats]  # by column


class Proposals:
    """The model's distribution of each ruled gap in some rows, as a function of a normal score."""

    def __init__(self, formulas: Formulas, filler: CodeFiller, known: Floats, rows: Indices) -> None:
        self.formulas = formulas
        self.known = known[rows]
        self.columns = [index for index in formulas.free(filler.used) if np.isnan(self.known[:, index]).any()]
        self._low, self._high = formulas.schema.bounds.at(self.known)
        self._tables: Codes = {}  # (rows, scores) of quantiles for numbers, and (rows, levels) of chances for labels
        for hidden, columns in formulas.stages(self.columns).items():
            own = filler.without(hidden).select(rows)
            if numbers := [index for index in columns if index not in own.labels]:
                quantiles = own.quantiles(self.known, ndtr(SCORES))
                self._tables |= {index: quantiles[..., index].T for index in numbers}
            if labels := [index for index in columns if index in own.labels]:
                chances = own.probabilities(self.known)
                self._tables |= {index: chances[index] for index in labels}

    def __call__(self, rows: Indices, scores: Floats, exact: bool = False) -> Codes:
        """Return the values, flattened, that `scores` (rows, tries, columns) give. `exact` ones keep every decimal."""
        return {index: self._values(index, rows, scores[..., place], exact) for place, index in enumerate(self.columns)}

    def _values(self, index: int, rows: Indices, scores: Floats, exact: bool) -> Floats:
        table = self._tables[index][rows]
        if isinstance(self.formulas.schema.columns[index], Labels):
            return (table.cumsum(1)[:, None, :-1] < ndtr(scores)[..., None]).sum(-1).ravel().astype(float)
        left = (SCORES.searchsorted(scores) - 1).clip(0, len(SCORES) - 2)  # the end pieces go on as straight lines
        start, end = (np.take_along_axis(table, place, 1) for place in (left, left + 1))
        values = start + (end - start) * (scores - SCORES[left]) / (SCORES[1] - SCORES[0])
        return (
            self.formulas.snap(index, values, exact)
            .clip(self._low[rows, index, None], self._high[rows, index, None])
            .ravel()
        )


@dataclass(frozen=True)
class Agreement:
    """The rules that bind the gaps of `frame`, whose screened codes are `known`."""

    formulas: Formulas
    filler: CodeFiller
    frame: pd.DataFrame
    known: Floats
    answer_rates: Callable[[], Mapping[int, float]]

    @cached_property
    def bound(self) -> Mask:
        """Mark the gaps that something observed depends on, through any chain of rules."""
        formulas, gaps = self.formulas, np.isnan(self.known)
        bound = np.zeros(gaps.shape, bool)
        for index in reversed(formulas.order):
            told = ~gaps[:, index] | bound[:, index]
            for source in formulas.derived[index].inputs if index in formulas.derived else ():
                bound[:, source] |= gaps[:, source] & told
            for source in formulas.where[index].inputs if index in formulas.where else ():
                if gaps[:, source].any():
                    bound[:, source] |= gaps[:, source] & (told | (self.answer_rates()[index] > 0))
        return bound

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(self.bound[:, self.formulas.free(self.filler.used)].any(1))

    def disagreeing(self, drawn: Floats, rng: Generator) -> Indices:
        """Return the places among `rows` at which a completed table breaks a rule."""
        tried = {index: drawn[self.rows, index] for index in self._proposals.columns}
        luck = rng.standard_normal((len(self.rows), len(self.formulas.where)))
        return np.flatnonzero(self._misses(self.rows, tried, luck)[0] > 0)

    def search(self, places: Indices, count: int, rng: Generator | None = None) -> tuple[Codes, Mask]:
        """Return values (places, count) of each ruled column at these places among `rows`, and where they agree.

        With no `rng`, every row gets the same evenly spread draws, so that its answer does not depend on the others.
        """
        codes = {index: np.empty((len(places), count)) for index in self.formulas.columns}
        agreed = np.zeros(len(places), bool)
        widths = self._slots[places].max(1)
        # Rounding can trap the search, as when two gaps must have a given product, so it starts again without.
        for exact, kept in ((False, count), (True, max(count, RETRY))):
            for width in np.unique(widths[~agreed]).tolist():
                left = np.flatnonzero(~agreed & (widths == width))
                for block in spans(len(left), max(1, BLOCK_ROWS // width // (RETRY if exact else 1))):
                    found, agreed[left[block]] = self._search(places[left[block]], width, kept, rng, exact)
                    for index, cells in codes.items():
                        cells[left[block]] = found[index][:, :count]
        return codes, agreed

    @cached_property
    def _slots(self) -> Indices:
        """Return, for each of `rows`, the score that each proposed column and each `where` reads, or 0 for none."""
        formulas, gaps = self.formulas, np.isnan(self.known)
        lucky = [gaps[:, index] & self._mendable(rule.inputs) for index, rule in formulas.where.items()]
        used = np.column_stack([self.bound[:, self._proposals.columns], *lucky])[self.rows]
        return np.asarray(used.cumsum(1) * used)

    @cached_property
    def _proposals(self) -> Proposals:
        return Proposals(self.formulas, self.filler, self.known, self.rows)

    def _search(
        self, places: Indices, width: int, count: int, rng: Generator | None, exact: bool
    ) -> tuple[Codes, Mask]:
        scores = _even_scores((len(places), DRAWS * (RETRY if exact else 1), width), rng) * (1.5 if exact else 1)
        misses = self._try(places, scores, exact)[0]
        best = np.argsort(misses, axis=1, kind="stable")[:, :count]
        scores, misses = np.take_along_axis(scores, best[..., None], 1), np.take_along_axis(misses, best, 1)
        steps = np.full(scores.shape, 0.3)
        for move in _moves(count, width):
            row, kept = np.nonzero((misses > 0) & ((misses == 0).mean(1, keepdims=True) < ENOUGH))
            if not len(row):
                break
            tried = scores[row, kept, None] + move[kept] * steps[row, kept, None]
            tried[:, 0] = 3 * move[kept, 0]  # a leap, since a flag does not tell which way is nearer
            found = self._try(places[row], tried, exact)[0]
            choice = np.arange(len(row)), np.lexsort(((tried**2).sum(-1), found))[:, 0]
            better = found[choice] < misses[row, kept]
            # Each column's step shrinks if its own moves all fail, and grows if they help or change nothing.
            own = found[:, 2:].reshape(len(row), width, -1).min(-1)
            steps[row, kept] = (steps[row, kept] * np.where(own <= misses[row, kept, None], 1.5, 0.3)).clip(max=3)
            scores[row[better], kept[better]] = tried[choice][better]
            misses[row[better], kept[better]] = found[choice][better]
        # The draws that never agreed give way to those that did or, failing that, to the nearest.
        agreeing = (misses == 0).sum(1, keepdims=True)
        turns = np.take_along_axis(np.argsort(misses, axis=1, kind="stable"), np.arange(count) % agreeing.clip(1), 1)
        return self._try(places, np.take_along_axis(scores, turns[..., None], 1), exact)[1], agreeing[:, 0] > 0

    def _try(self, places: Indices, scores: Floats, exact: bool) -> tuple[Floats, Codes]:
        """Return the misses and the codes that normal `scores` (places, tries, width) give."""
        shape = scores.shape[:2]
        scores = np.take_along_axis(np.pad(scores, ((0, 0), (0, 0), (1, 0))), self._slots[places, None], 2)
        luck = scores.reshape(-1, scores.shape[2])[:, len(self._proposals.columns) :]
        misses, codes = self._misses(self.rows[places].repeat(shape[1]), self._proposals(places, scores, exact), luck)
        return misses.reshape(shape), {index: cells.reshape(shape) for index, cells in codes.items()}

    def _misses(self, positions: Indices, tried: Codes, luck: Floats) -> tuple[Floats, Codes]:
        """Return how far each tried row is from agreeing, and its codes. What no gap can mend does not count.

        `luck` holds a normal score for each `where`, which decides whether that question would be answered if asked.
        """
        formulas = self.formulas
        given = {index: self.known[positions, index] for index in formulas.columns}
        rows = Rows.trying(formulas, self.frame, positions, given, tried)
        gaps = {index: np.isnan(cells) for index, cells in given.items()}
        misses = np.zeros(len(positions))
        for (index, asked), chance in zip(rows.apply(given).items(), ndtr(luck).T, strict=True):
            if (mendable := self._mendable(formulas.where[index].inputs)[positions]).any():
                misses += mendable & np.where(gaps[index], asked & (chance < self.answer_rates()[index]), ~asked)
        for index in filter(formulas.takes_codes, formulas.derived):
            excess = (np.abs(rows.formula_codes[index] - given[index]) - formulas.tolerance(index)).clip(min=0)
            size = np.sign(excess) if index in self.filler.labels else excess / formulas.unit(index)
            mendable = ~gaps[index] & self._mendable(formulas.derived[index].inputs)[positions]
            misses += np.where(mendable, np.nan_to_num(size, nan=1e6) ** 2, 0)
        for lesser, greater in formulas.schema.orders:
            if lesser in tried and greater in tried:
                excess = np.nan_to_num(rows.codes[lesser] - rows.codes[greater]).clip(min=0)
                misses += (excess / formulas.unit(lesser)) ** 2 * (gaps[lesser] & gaps[greater])
        return misses, rows.codes

    def _mendable(self, inputs: tuple[int, ...]) -> Mask:
        """Mark the rows in which the search can change an expression that reads these columns."""
        return np.asarray(self.bound[:, list(self.formulas.sources(inputs) & set(self.filler.used))].any(1))


def answer_rates(formulas: Formulas, filler: CodeFiller) -> dict[int, float]:
    """Estimate how often each question that was asked is answered, among the fitted rows that lack its gate.

    If those who skip a gate skip its follow-up too, the rate is zero, and a missing follow-up says nothing of the
    gate. If they seldom do, it says that the question was not asked.
    """
    gaps = np.isnan(formulas.context)
    rates = dict.fromkeys(formulas.where, 0.0)
    for index, condition in formulas.where.items():
        unknown = gaps[:, condition.inputs].any(1) & gaps[:, list(formulas.sources(condition.inputs))].any(1)
        rows = np.flatnonzero(unknown)[:: unknown.sum() // BLOCK_ROWS + 1]
        if answered := (~gaps[rows, index]).sum():
            proposals = Proposals(formulas, filler, formulas.context, rows)
            tried = proposals(np.arange(len(rows)), _even_scores((len(rows), DRAWS, len(proposals.columns) + 1), None))
            given = {own: formulas.context[rows.repeat(DRAWS), own] for own in formulas.columns}
            asked = Rows.trying(formulas, None, rows.repeat(DRAWS), given, tried).apply(given)[index].sum() / DRAWS
            rates[index] = answered / max(asked, answered + 0.5)
    return rates


def most_typical(codes: Codes, formulas: Formulas) -> Codes:
    """Return each row's draw that lies nearest to the others. Their mean might not itself agree with the rules."""
    distance = sum(
        (cells[..., None] != cells[:, None]).mean(-1)
        if isinstance(formulas.schema.columns[index], Labels)
        else np.nan_to_num((cells - cells.mean(1, keepdims=True)) / formulas.unit(index)) ** 2
        for index, cells in codes.items()
    )
    choice = np.argmin(distance, axis=1, keepdims=True)
    return {index: np.take_along_axis(cells, choice, 1)[:, 0] for index, cells in codes.items()}


def _moves(count: int, width: int) -> Iterator[Floats]:
    """Yield each round's moves (count, moves, width): two in any direction, and then four along each column."""
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        sizes = np.exp(rng.normal(-0.5, 1, (count, width, 2)))
        along = np.concatenate([sizes, -sizes], -1)[..., None] * np.eye(width)[:, None]
        yield np.concatenate([rng.standard_normal((count, 2, width)), along.reshape(count, -1, width)], 1)


def _even_scores(shape: tuple[int, int, int], rng: Generator | None) -> Floats:
    """Return normal scores (rows, draws, width) from a Sobol sequence, which `rng` shifts at random in each row."""
    rows, draws, width = shape
    levels = qmc.Sobol(width, seed=0).random(draws) + (rng.random((rows, 1, width)) if rng else 0)
    return np.broadcast_to(ndtri((levels % 1).clip(1e-9)), shape)
