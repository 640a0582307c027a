"""Any number of experts, fitted on one grid and mixed column by column."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..base import (
    Chances,
    Copula,
    Distribution,
    Empirical,
    Expert,
    Fitted,
    Floats,
    Grid,
    Indicators,
    Indices,
    InputError,
    Mask,
    Piece,
    Piecewise,
    Run,
    Shortlister,
    Solutions,
    Where,
    chances_at,
    isolated,
    mean_and_deviation,
    mixture,
    student_bars,
)
from ..experts.general.expert import GENERAL
from ..experts.ratings.expert import RATINGS
from .holdout import Holdout, hide_cells, hide_like_gaps, split_rows
from .models import Model, SavedFit
from .weights import best_weight, weigh


class _Member:
    """An expert on the columns that it covers, with indicators for labels if it needs them. It is fitted lazily."""

    def __init__(self, expert: Expert, grid: Grid, run: Run) -> None:
        self.expert = expert
        self.run = run
        self._indicators = Indicators(grid.shape[1], {} if expert.reads_codes() else grid.labels)
        wide = grid if expert.reads_codes() else grid.expanded
        self._read = expert.covers(wide)
        self.grid = wide.columns(self._read)
        marks = np.tile(self._read, (3, 1))
        if self._read.any():
            marks[1:, self._read] = expert.answers(self.grid), expert.suffices(self.grid)
        self.covered, self.answered, self.sufficient = np.logical_or.reduceat(marks, self._indicators.starts, 1)

    def set_aside(self, rows: Indices, spare: Indices) -> None:
        """Have it learn only from `rows`, and pass it the `spare` ones."""
        self.run = replace(self.run, spare=self.grid.rows(spare))
        self.grid = self.grid.rows(rows)

    @cached_property
    def fitted(self) -> Fitted:
        return self.expert.fit(self.grid, self.run)

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        row, column = self._indicators.cells(wanted)
        if rows and self._indicators.labels:
            asked, row = np.unique(row, return_inverse=True)
            rows = rows.rows(asked).expanded
        at = np.flatnonzero(self._read[column])
        found = self.fitted.predict(rows and rows.columns(self._read), (row[at], self._read.cumsum()[column[at]] - 1))
        return self._indicators.collapse(Piecewise(len(row), [(at, found)]), wanted[1])

    def correlate(self, copula: Copula, missing: Mask, normals: Tensor) -> Tensor:
        """Apply its copula to the numbers of the whole grid. A row's labels are drawn before them."""
        sources = self._indicators.sources
        wide, read = normals[..., sources], torch.from_numpy(self._read)
        wide[..., read] = copula((missing & ~self._indicators.is_label)[:, sources[self._read]], wide[..., read])
        return wide[..., self._indicators.starts]


class Blend:
    """Columns that no expert covers go to the rating draft on a sparse grid, and to their marginals on a dense one."""

    @isolated
    def __init__(self, grid: Grid, model: Model, run: Run) -> None:
        self._grid = grid
        self._model = model
        self._run = run
        experts = (grid.sparse and model.for_sparse) or model.experts
        members = _candidates(experts, grid, run)
        self._split: tuple[Indices, Indices] | None = None
        if learners := [member for member in members.values() if member.expert.needs_spare_rows()]:
            self._split = split_rows(grid, run.seed)
            settled = np.any([member.sufficient for member in learners], 0)
            for member in members.values():
                member.set_aside(*self._split)
                if member not in learners:
                    member.answered &= ~settled
        weighing = run.solved.within("+".join(members))
        (shares,) = weighing.recall("weights", lambda: [self._weigh(list(members.values()))])
        shares = shares * [member.answered for member in members.values()] if members else np.zeros((0, grid.shape[1]))
        answered = shares.any(0)
        means = [float(own[m.covered & answered].mean()) for own, m in zip(shares, members.values(), strict=True)]
        # Each expert's mean weight over the columns.
        self.weights = dict.fromkeys(experts, 0.0) | dict(
            zip(members or experts, [1.0 - sum(means[1:]), *means[1:]], strict=False)
        )
        fallback = _Member(RATINGS.load(None) if grid.sparse else _MarginalExpert(), grid, run)
        self._members = [*members.values(), fallback]
        self._shares = np.vstack([shares, ~answered])
        self._used = [member for member, share in zip(self._members, self._shares, strict=True) if share.any()]
        self._fitted = [member.fitted for member in self._used]
        # An expert that runs at all answers for all its columns, so that it is asked once and not for each pattern.
        self._active = np.array([member.answered & (member in self._used) for member in self._members])
        self._active[-1] = ~answered

    @isolated
    def predict(self, rows: Grid | None, wanted: Where) -> Piecewise:
        """Predict the `wanted` cells of new rows or, given None, of the fitted ones."""
        if rows or self._split is None:
            return self._mix(rows, wanted)
        places = pd.Index(self._split[0]).get_indexer(wanted[0])
        kept, others = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        pieces: list[Piece] = [
            (kept, self._mix(None, (places[kept], wanted[1][kept]))),
            (others, self._mix(self._grid, (wanted[0][others], wanted[1][others]))),
        ]
        return Piecewise(len(places), pieces)

    def _mix(self, rows: Grid | None, wanted: Where) -> Piecewise:
        patterns, pattern = np.unique(self._active, axis=1, return_inverse=True)
        pieces: list[Piece] = []
        for number, active in enumerate(patterns.T):
            if len(at := np.flatnonzero(pattern[wanted[1]] == number)):
                cells = wanted[0][at], wanted[1][at]
                parts = [
                    (self._shares[n, cells[1]], self._members[n].predict(rows, cells)) for n in active.nonzero()[0]
                ]
                pieces.append((at, mixture(parts)))
        return Piecewise(len(wanted[0]), pieces)

    def saved(self) -> SavedFit:
        return SavedFit(self._model.checksum, dict(self._run.solved.arrays))

    @cached_property
    def shortlister(self) -> Shortlister:
        """The fit that scores every column of a sparse grid: the first that can, or else the rating draft."""
        found = next((fitted for fitted in self._fitted if isinstance(fitted, Shortlister)), None)
        return found or cast(Shortlister, self._members[-1].fitted)

    def correlate(self, missing: Mask, normals: Tensor) -> Tensor:
        """Make the normals of each row's gaps dependent, by the first expert's copula or else the Gaussian draft's."""
        if not self._grid.varied.any():
            return normals
        member, copula = self._copula
        return member.correlate(copula, missing, normals)

    @cached_property
    def _copula(self) -> tuple[_Member, Copula]:
        members = [*self._used, _Member(GENERAL.load(None), self._grid, self._run)]
        return next((member, copula) for member in members if (copula := member.fitted.copula()))

    def _weigh(self, members: list[_Member]) -> Floats:
        """Return the weights (members, columns): from the spare rows if there are any, or else from a trial fit."""
        grid, seed = self._grid, self._run.seed
        answered = np.array([member.answered for member in members])
        if (answered.sum(0) < 2).all():
            return answered.astype(float)
        if self._model.as_in_the_paper:  # one weight, fitted on cells that the experts can see
            held = Holdout.of(grid, (grid.triples.rows, grid.triples.columns), grid.triples.rows)
            share = best_weight(*_errors(members, grid, held, None)[0])
            return np.where(answered.all(0), [[1 - share], [share]], answered)
        if self._split:
            held = hide_like_gaps(grid, self._split[1], seed)
            return weigh(*_errors(members, grid, held, held.shown), answered)
        held = hide_cells(grid, seed)
        trials = [_Member(member.expert, held.shown, replace(self._run, solved=Solutions())) for member in members]
        return weigh(*_errors(trials, grid, held, None), answered)


def _errors(members: list[_Member], grid: Grid, held: Holdout, rows: Grid | None) -> tuple[Floats, Indices, Indices]:
    """Return the members' errors in standard units, with each one's column and run, where several members answer.

    A label has an error for each level's chance, as in the Brier score.
    """
    contested = np.flatnonzero(np.sum([member.answered for member in members], 0)[held.cells[1]] > 1)
    row, column = (part[contested] for part in held.cells)
    truth = held.truth[contested]
    widths = np.array([len(grid.labels[index].counts) if index in grid.labels else 1 for index in column], int)
    columns = column.repeat(widths)
    deviations = _deviations(grid)
    errors = np.zeros((len(members), len(columns)))
    for member, error in zip(members, errors, strict=True):
        if not (asked := member.answered[column]).any():
            continue
        predicted = member.predict(rows, (row[asked], column[asked]))
        misses = (predicted.mean().numpy() - truth[asked]) / deviations[column[asked]]
        error[member.answered[columns]] = misses.repeat(widths[asked])
        for index in grid.labels.keys() & set(column[asked].tolist()):
            at = np.flatnonzero(column[asked] == index)
            levels = len(grid.labels[index].counts)
            hits = truth[asked][at, None] == np.arange(levels)
            error[columns == index] = (chances_at(predicted, at, levels) - hits).ravel()
    return errors, columns, held.runs[contested].repeat(widths)


def _candidates(experts: Mapping[str, Expert], grid: Grid, run: Run) -> dict[str, _Member]:
    """Return the experts that are worth weighing, with the usual one first."""
    refusals = {name: expert.refusal(grid) for name, expert in experts.items()}
    if all(refusals.values()):
        raise InputError(next(iter(refusals.values())))
    able = {
        name: _Member(experts[name], grid, replace(run, solved=run.solved.within(name)))
        for name, refusal in refusals.items()
        if not refusal
    }
    promise = {name: member.expert.promise(member.grid) for name, member in able.items() if member.answered.any()}
    ranked = sorted(promise, key=lambda name: -promise[name])
    return {name: able[name] for name in ranked if promise[name] > 0 or name == ranked[0]}


def _deviations(grid: Grid) -> Floats:
    """Return each column's deviation, or infinity where it has none."""
    columns = [grid.triples.values] if grid.sparse else [column[~np.isnan(column)] for column in grid.values.T]
    deviations = [abs(mean_and_deviation(cells)[1]) if len(cells) else 0 for cells in columns]
    return np.broadcast_to([deviation or np.inf for deviation in deviations], grid.shape[1])


class _MarginalExpert(Expert):
    def reads_codes(self) -> bool:
        return True

    def covers(self, grid: Grid) -> Mask:
        return np.ones(grid.shape[1], bool)

    def fit(self, grid: Grid, run: Run) -> Fitted:
        return Marginals(grid)


class Marginals(Fitted):
    """Each column's own observed distribution. With fewer than two cells, the other columns give the spread."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        cells = [np.flatnonzero(wanted[1] == column) for column in np.unique(wanted[1])]
        return Piecewise(len(wanted[1]), [(at, self._of_column(int(wanted[1][at[0]]), len(at))) for at in cells])

    def _of_column(self, column: int, count: int) -> Distribution:
        grid = self._grid
        cells = np.sort(grid.values[~np.isnan(grid.values[:, column]), column])
        if column in grid.labels and len(cells):
            counts = np.bincount(cells.astype(int), minlength=len(grid.labels[column].counts))
            return Chances(torch.from_numpy(counts / len(cells)).expand(count, -1))
        if len(cells) > 1:
            return Empirical(torch.from_numpy(cells), count)
        mean, deviation = mean_and_deviation(grid.values[grid.observed])
        location, scale = np.tile([[cells[0] if len(cells) else mean], [abs(deviation)]], count)
        return student_bars(torch.from_numpy(location), torch.from_numpy(scale))
