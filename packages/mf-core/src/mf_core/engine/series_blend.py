"""The expert on rows in time, moved toward its drafts and toward the experts that read one row at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator

from ..base.arrays import Floats, Indices, Mask, Where
from ..base.bars import Bars
from ..base.distributions import Piece
from ..base.expert import Run
from ..base.grid import Grid
from ..base.isolation import isolated
from ..experts.series.drafts import NAMES
from ..experts.series.expert import SERIES, SeriesExpert
from .blend import Blend
from .models import Model
from .stacking import stack, widths
from .trial import cells_to_hide, rows_to_fit
from .weights import LEAST_WEIGHT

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
        self._expert, self._model, self.columns = replace(expert, past_only=past_only), model, columns
        grid = grid.rows(rows_to_fit(grid))
        row, column = (cells_to_hide(grid, run.seed) & columns).nonzero()
        trial = grid.hiding(hidden := (row, column))

        def tried() -> tuple[Floats, Floats]:
            self._fit(trial, replace(run, solved=run.solved.within("trial")))
            return self._calibrate(trial, hidden, grid.values[hidden])

        self._weights, self._widths = run.solved.recall("stack", tried)
        if grid.values.size <= REFIT_CELLS:
            self._fit(grid, run)
        elif not hasattr(self, "_series"):
            self._fit(trial, replace(run, solved=run.solved.within("trial")))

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
                ours, theirs = reading.bars.std().numpy()[asked], other.std().numpy()
                trust = (2 * (ours / np.hypot(ours, theirs).clip(min=1e-300)) ** 2).clip(max=1) * (theirs > 0)
                offsets[asked, -1] = trust * (other.mean().numpy() - mean[asked])
            yield _Candidates(reading.at, reading.bars, mean, offsets, group)

    def _calibrate(self, trial: Grid, hidden: Where, truth: Floats) -> tuple[Floats, Floats]:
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
        assert trial.timeline is not None
        starts = trial.observed | trial.timeline.starts[:, None]
        run = np.unique(starts.cumsum(0)[hidden][at] * groups + group, return_inverse=True)[1]
        unit = np.abs(self._series.drafter.scale)[self.columns.cumsum()[group // 2] - 1]
        weights = stack((truth[at] - mean) / unit, offsets / unit[:, None], group, run, groups)
        weights[weights < LEAST_WEIGHT] = 0
        misses = truth[at] - mean - (offsets * weights[group]).sum(1)
        reach = np.where(misses > 0, high - mean, mean - low).clip(min=(high - low) / 10 + 1e-12 * unit)
        return weights, widths(np.abs(misses) / reach, group // 2, run, trial.shape[1], LEVEL)
