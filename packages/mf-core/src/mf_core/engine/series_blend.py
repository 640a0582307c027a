"""The expert on rows in time, moved toward its drafts and toward the experts that read one row at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from numpy.random import Generator

from ..base import Bars, Floats, Grid, Indices, Mask, Piece, Run, Where, isolated
from ..experts.series.drafts import NAMES
from ..experts.series.expert import SERIES, SeriesExpert
from .blend import Blend
from .holdout import Holdout, hide_runs, rows_to_fit
from .models import Model
from .weights import weigh, widths

CONTEXT_ROWS, MOST_COLUMNS = 512, 64  # for the experts that read one row at a time
REFIT_CELLS = 16_000  # a smaller grid is fitted again with the cells that the trial hid
LEVEL = 0.9


@dataclass(frozen=True)
class _Candidates:
    """The series expert's answer for some of the wanted cells, and the way to each other answer."""

    at: Indices
    bars: Bars
    mean: Floats
    offsets: Floats  # (cells, candidates): to each draft, and last to the other experts
    group: Indices  # twice the column, and one more where the rest of the row is missing


class SeriesBlend:
    """The blend of a grid in order of subject and time. It answers for `columns`; the other experts read them all."""

    @isolated
    def __init__(self, grid: Grid, columns: Mask, model: Model, run: Run, past_only: bool) -> None:
        expert = model.experts[SERIES.name]
        assert isinstance(expert, SeriesExpert)
        self._expert = replace(expert, past_only=past_only)
        self._model = model
        self.columns = columns
        grid = grid.rows(rows_to_fit(grid))
        held = hide_runs(grid, columns, run.seed)
        trial = cache(lambda: self._fit(held.shown, replace(run, solved=run.solved.within("trial"))))
        self._weights, self._widths = run.solved.recall("stack", lambda: self._calibrate(held, trial))
        if grid.values.size <= REFIT_CELLS:
            self._fit(grid, run)
        else:
            trial()

    @property
    def weights(self) -> dict[str, float]:
        """Each expert's mean over the columns, in rows that hold other cells."""
        share = float(self._weights[::2][self.columns, -1].mean())
        others = {name: share * weight for name, weight in self._rowwise.weights.items()} if self._rowwise else {}
        return others | {SERIES.name: 1 - share}

    @isolated
    def predict(self, rows: Grid, wanted: Where) -> list[Piece]:
        pieces: list[Piece] = []
        for found in self._candidates(rows, wanted, self._weights[:, -1] > 0):
            mean = found.mean + (found.offsets * self._weights[found.group]).sum(1)
            width = self._widths[found.group // 2]
            pieces.append((found.at, found.bars.rescaled(mean - width * found.mean, width)))
        return pieces

    def paths(self, rows: Grid, rng: Generator) -> Floats:
        """Return standard normals (rows, `columns`) that depend on one another as the gaps do."""
        assert rows.timeline is not None
        return self._series.paths(~rows.observed[:, self.columns], rows.timeline, rng)

    def _fit(self, grid: Grid, run: Run) -> None:
        self._series = self._expert.fit(grid.columns(self.columns), run)
        self._rowwise = None
        if len(self._model.experts) > 1 and 1 < grid.shape[1] <= MOST_COLUMNS:
            shuffled = np.random.default_rng(run.seed).permutation(np.flatnonzero(grid.observed.any(1)))
            self._rowwise = Blend(self._with_time(grid.rows(shuffled[:CONTEXT_ROWS])), self._model, run)

    def _with_time(self, grid: Grid) -> Grid:
        """Return the grid as ordinary rows, with the time and the phase of its cycle as further columns."""
        assert grid.timeline is not None
        extra = np.column_stack([grid.timeline.time, self._series.drafter.seasons.phases(grid.timeline)])
        return Grid(
            np.hstack([grid.values, extra]),
            np.r_[grid.groups, grid.groups.max() + 1 + np.arange(extra.shape[1]).clip(max=1)],
        )

    def _candidates(self, rows: Grid, wanted: Where, weighed: Mask) -> Iterator[_Candidates]:
        """Yield the candidate answers. The other experts are asked only for the groups that are `weighed`."""
        lonely = np.asarray(~rows.observed[:, self.columns].any(1))
        places = self.columns.cumsum() - 1
        for reading in self._series.read(rows.columns(self.columns), (wanted[0], places[wanted[1]])):
            row, column = wanted[0][reading.at], wanted[1][reading.at]
            mean, group = reading.bars.mean().numpy(), 2 * column + lonely[row]
            offsets = np.column_stack([reading.drafts - mean[:, None], np.zeros(len(mean))])
            if self._rowwise and (asked := weighed[group] & ~lonely[row]).any():
                needed, place = np.unique(row[asked], return_inverse=True)
                other = self._rowwise.predict(self._with_time(rows.rows(needed)), (place, column[asked]))
                # In a short gap the series knows far more than the row does.
                ours = reading.bars.std().numpy()[asked]
                theirs = other.std().numpy()
                trust = (2 * (ours / np.hypot(ours, theirs).clip(min=1e-300)) ** 2).clip(max=1) * (theirs > 0)
                offsets[asked, -1] = trust * (other.mean().numpy() - mean[asked])
            yield _Candidates(reading.at, reading.bars, mean, offsets, group)

    def _calibrate(self, held: Holdout, fit_trial: Callable[[], None]) -> tuple[Floats, Floats]:
        """Return the weights (groups, candidates) and each column's width, from a fit without the held-out cells."""
        fit_trial()
        trial, hidden, truth = held.shown, held.cells, held.truth
        groups = 2 * trial.shape[1]
        if not len(truth):
            return np.zeros((groups, len(NAMES) + 1)), np.ones(trial.shape[1])
        found = list(self._candidates(trial, hidden, np.ones(groups, bool)))
        at, mean, offsets, group = (
            np.concatenate([vars(f)[name] for f in found]) for name in ("at", "mean", "offsets", "group")
        )
        low, high = (
            np.concatenate([f.bars.quantile(torch.full((len(f.at),), level, dtype=torch.float64)) for f in found])
            for level in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
        )
        run = held.runs[at]
        unit = np.abs(self._series.drafter.scale)[self.columns.cumsum()[group // 2] - 1]
        errors = (mean - truth[at] + np.pad(offsets, ((0, 0), (1, 0))).T) / unit
        weights = weigh(errors, group, run, np.ones((len(errors), groups), bool))[1:].T
        misses = truth[at] - mean - (offsets * weights[group]).sum(1)
        reach = np.where(misses > 0, high - mean, mean - low).clip(min=(high - low) / 10 + 1e-12 * unit)
        return weights, widths(np.abs(misses) / reach, group // 2, run, trial.shape[1], LEVEL)
