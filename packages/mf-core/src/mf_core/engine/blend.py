"""Any number of experts, fitted on one grid and mixed column by column."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..base.arrays import Floats, Indices, Mask, Where
from ..base.bars import student_bars
from ..base.distributions import Chances, Distribution, Empirical, Piece, Piecewise, chances_at, mixture
from ..base.errors import InputError
from ..base.expert import Copula, Expert, Fitted, Run, Shortlister
from ..base.grid import Grid
from ..base.isolation import isolated
from ..base.scaling import mean_and_deviation
from ..base.solutions import Solutions
from ..experts.general.expert import GENERAL
from ..experts.ratings.expert import RATINGS
from .models import Model, SavedFit
from .weights import CAUTION, LEAST_ROWS, SPARE_MASKS, choose_hidden, choose_in_spare, split_rows, weigh


class _Member:
    """An expert, on the columns that it covers. It is fitted when first needed."""

    def __init__(self, expert: Expert, grid: Grid, run: Run) -> None:
        self.expert = expert
        self.run = run
        self.covered = expert.covers(grid)
        self.grid = grid.columns(self.covered)
        self.answered = self.covered.copy()
        if self.covered.any():
            self.answered[self.covered] = expert.answers(self.grid)

    def keep(self, rows: Indices, spare: Indices) -> None:
        """Before it is fitted."""
        self.run = replace(self.run, spare=self.grid.rows(spare))
        self.grid = self.grid.rows(rows)

    @cached_property
    def fitted(self) -> Fitted:
        return self.expert.fit(self.grid, self.run)

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        return self.fitted.predict(
            rows and rows.columns(self.covered), (wanted[0], self.covered.cumsum()[wanted[1]] - 1)
        )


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
        if any(member.expert.needs_spare_rows() for member in members.values()):
            self._split = split_rows(grid, run.seed)
            for member in members.values():
                member.keep(*self._split)
        weighing = run.solved.within("+".join(members))
        (shares,) = weighing.recall("weights", lambda: [self._weigh(list(members.values()), model.as_in_the_paper)])
        answered = np.any([member.answered for member in members.values()], 0)
        means = [float(share[m.covered & answered].mean()) for share, m in zip(shares, members.values(), strict=True)]
        self.weights = dict.fromkeys(experts, 0.0)  # each expert's mean over the columns
        self.weights |= dict(zip(members or experts, [1.0 - sum(means[1:]), *means[1:]], strict=False))

        self._members = [
            *members.values(),
            _Member(RATINGS.load(None) if grid.sparse else _MarginalExpert(), grid, run),
        ]
        covered = np.array([member.answered for member in self._members])
        shares = np.vstack([shares, np.zeros(grid.shape[1])]) * covered
        shares[covered.argmax(0), np.arange(grid.shape[1])] += 1 - shares.sum(0)
        self._shares = shares.clip(0, 1) * (shares > 1e-12)
        self._active = covered & self._shares.any(1, keepdims=True)
        self._active[-1] = self._shares[-1] > 0
        self._fitted = [
            member.fitted for member, active in zip(self._members, self._active, strict=True) if active.any()
        ]

    @isolated
    def predict(self, rows: Grid | None, wanted: Where) -> Piecewise:
        """As `Fitted.predict`."""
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
        """On a sparse grid."""
        found = next((fitted for fitted in self._fitted if isinstance(fitted, Shortlister)), None)
        return found or cast(Shortlister, self._members[-1].fitted)

    def correlate(self, missing: Mask, normals: Tensor) -> Tensor:
        """A `Copula` over all of the columns."""
        if self._grid.varied.any():
            columns, copula = self._copula
            chosen = torch.from_numpy(columns)
            normals[..., chosen] = copula(missing[:, columns], normals[..., chosen])
        return normals

    @cached_property
    def _copula(self) -> tuple[Mask, Copula]:
        used = [member for member, active in zip(self._members, self._active, strict=True) if active.any()]
        draft = _Member(GENERAL.load(None), self._grid, self._run)
        offered = ((member.covered, member.fitted.copula()) for member in [*used, draft])
        return next((columns, copula) for columns, copula in offered if copula)

    def _weigh(self, members: list[_Member], as_in_the_paper: bool) -> Floats:
        """(members, columns). The paper's weight is fitted on cells that the experts can see."""
        grid = self._grid
        usual = np.eye(len(members), 1).repeat(grid.shape[1], 1)
        if len(members) < 2:
            return usual
        if self._split:
            return _weigh_on_spare(members, grid.rows(self._split[1]), _deviations(grid), self._run.seed)
        if as_in_the_paper:
            rows, columns = grid.triples.rows, grid.triples.columns
        else:
            rows, columns = choose_hidden(members[0].grid, self._run.seed)
            columns = np.flatnonzero(members[0].covered)[columns]
            trial = grid.hiding((rows, columns))
            members = [_Member(member.expert, trial, replace(self._run, solved=Solutions())) for member in members]
        shared = np.all([member.covered[columns] for member in members], 0)
        cells = rows[shared], columns[shared]
        if not shared.any() or (len(np.unique(cells[0])) < LEAST_ROWS and not as_in_the_paper):
            return usual
        errors = np.array([member.predict(None, cells).mean().numpy() for member in members]) - _values_at(grid, cells)
        answered = np.array([member.answered for member in members])
        return weigh(errors / _deviations(grid)[cells[1]], cells, answered, None if as_in_the_paper else CAUTION)


def _weigh_on_spare(members: list[_Member], spare: Grid, deviations: Floats, seed: int) -> Floats:
    """The real fits are scored. A label's error is that of each level's chance, as in the Brier score."""
    copies, hidden = choose_in_spare(spare, seed)
    trial = copies.hiding(hidden)
    answered = np.array([member.answered for member in members])
    row, column = (part[answered.sum(0)[hidden[1]] > 1] for part in hidden)
    widths = np.array([spare.labels.get(index, 1) for index in range(spare.shape[1])])
    entries = row.repeat(widths[column]), column.repeat(widths[column])
    errors = np.zeros((len(members), len(entries[0])))
    for member, error in zip(members, errors, strict=True):
        asked = member.answered[column]
        if not asked.any():
            continue
        cells = row[asked], column[asked]
        predicted, truth = member.predict(trial, cells), copies.values[cells]
        misses = (predicted.mean().numpy() - truth) / deviations[cells[1]]
        for index in np.unique(cells[1]).tolist():
            at = np.flatnonzero(cells[1] == index)
            found = misses[at]
            if levels := spare.labels.get(index):
                found = chances_at(predicted, at, levels) - (truth[at, None] == np.arange(levels))
            error[entries[1] == index] = found.ravel()
    return weigh(errors, (entries[0] % (copies.shape[0] // SPARE_MASKS), entries[1]), answered, caution=0)


def _candidates(experts: Mapping[str, Expert], grid: Grid, run: Run) -> dict[str, _Member]:
    """The experts that are worth weighing, the usual one first."""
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


def _values_at(grid: Grid, cells: Where) -> Floats:
    return np.asarray(grid.triples.matrix(grid.triples.values)[cells] if grid.sparse else grid.values[cells])


def _deviations(grid: Grid) -> Floats:
    """Of each column; infinite where there is none."""
    columns = [grid.triples.values] if grid.sparse else [column[~np.isnan(column)] for column in grid.values.T]
    deviations = [abs(mean_and_deviation(cells)[1]) if len(cells) else 0 for cells in columns]
    return np.broadcast_to([deviation or np.inf for deviation in deviations], grid.shape[1])


class _MarginalExpert(Expert):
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
            counts = np.bincount(cells.astype(int), minlength=grid.labels[column])
            return Chances(torch.from_numpy(counts / len(cells)).expand(count, -1))
        if len(cells) > 1:
            return Empirical(torch.from_numpy(cells), count)
        mean, deviation = mean_and_deviation(grid.values[grid.observed])
        location, scale = np.tile([[cells[0] if len(cells) else mean], [abs(deviation)]], count)
        return student_bars(torch.from_numpy(location), torch.from_numpy(scale))
