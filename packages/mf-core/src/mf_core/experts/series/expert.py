"""The expert on rows in time. Unlike the others, it reads each row together with those around it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ...base import (
    Bars,
    Distribution,
    Expert,
    Fitted,
    Floats,
    Grid,
    Indices,
    Mask,
    Piecewise,
    Run,
    Spec,
    Timeline,
    Where,
    spans,
    student_bars,
    track,
)
from ...network.axial import Network, placed
from .drafts import Drafter, Drafts
from .features import STEPS, VERSION, featurise, in_stretches
from .kalman import Chunks

BLOCK_CELLS, LEAST_BLOCK, MARGIN = 1 << 17, 1024, np.arange(1, 200)  # a long grid is read in blocks of rows
NETWORK_CELLS = 1 << 13  # in one pass
DRAFT_SCALE = 0.8  # a Student distribution of this scale has the drafts' 90% interval


@dataclass(frozen=True)
class Reading:
    """Of some of the wanted cells, in the grid's units."""

    at: Indices
    bars: Bars
    drafts: Floats  # (cells, drafts)


@dataclass(frozen=True)
class SeriesExpert(Expert):
    network: Network | None  # None leaves the drafts alone
    past_only: bool = False  # then so does this, since the network reads later rows

    def parameters(self) -> Mapping[str, Tensor]:
        return self.network.state_dict() if self.network else {}

    def refusal(self, grid: Grid) -> str | None:
        return None if grid.timeline else "this model is for rows in time; use it in MatrixFormerImputer, with time="

    def fit(self, grid: Grid, run: Run) -> "FittedSeries":
        """The rows of every grid are in order of subject, and then of time."""
        network = self.network if grid.timeline and grid.timeline.span and not self.past_only else None
        return FittedSeries(grid, Drafter(grid, run.solved), network and placed(network, run.device), self.past_only)


@dataclass(frozen=True)
class FittedSeries(Fitted):
    grid: Grid
    drafter: Drafter
    network: Network | None
    past_only: bool

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        return Piecewise(len(wanted[0]), [(found.at, found.bars) for found in self.read(rows or self.grid, wanted)])

    def read(self, rows: Grid, wanted: Where) -> Iterator[Reading]:
        assert rows.timeline is not None
        count, width = rows.shape
        length = -(-count // -(-count // max(LEAST_BLOCK, BLOCK_CELLS // width)))
        blocks = Chunks.cut(rows.timeline, rows.observed, length, MARGIN, width)
        for number in track(np.unique(wanted[0] // length).tolist(), "blocks of rows"):
            block = blocks.rows[blocks.counted[:, number], number]
            at = np.flatnonzero(wanted[0] // length == number)
            cells = block.searchsorted(wanted[0][at]), wanted[1][at]
            values, timeline = self.drafter.standard(rows.values[block]), rows.timeline.rows(block)
            drafts = self.drafter.predict(values, timeline, self.past_only)
            centre, scale = self.drafter.centre[cells[1]], self.drafter.scale[cells[1]]
            bars = self._bars(values, timeline, drafts, cells).rescaled(centre, scale)
            yield Reading(at, bars, centre[:, None] + scale[:, None] * drafts.means[cells])

    def paths(self, missing: Mask, timeline: Timeline, rng: Generator) -> Floats:
        """Standard normals that depend on one another as the gaps do: the drafts' errors on a simulated grid."""
        normals = np.zeros(missing.shape)
        for model in self.drafter.joint:
            simulated = model.simulate(timeline, missing.shape[1], rng)
            mean, variance = model.predict(np.where(missing, np.nan, simulated), timeline, self.past_only)
            normals += (simulated - mean) / np.sqrt(variance.clip(min=1e-12))
        return np.asarray(normals * np.sign(self.drafter.scale))

    @torch.inference_mode()
    def _bars(self, values: Floats, timeline: Timeline, drafts: Drafts, cells: Where) -> Bars:
        if self.network is None:
            return student_bars(*(torch.from_numpy(part[cells]) for part in (drafts.mean, DRAFT_SCALE * drafts.spread)))
        inputs = featurise(values, timeline, drafts, self.drafter.seasons.phases(timeline))
        asked = np.zeros(values.shape, bool)
        asked[cells] = True
        wanted = in_stretches(asked)
        needed = wanted.flatten(1).any(1).nonzero()[:, 0]
        parts = [
            self.network(inputs.cells.select(needed[span]).to(self.network.borders.device), wanted[needed[span]], True)
            for span in spans(len(needed), max(1, NETWORK_CELLS // (STEPS * values.shape[1])))
        ]
        logits, location, scale = (
            torch.cat([vars(part)[name] for part in parts]) for name in ("logits", "location", "scale")
        )
        places = wanted.flatten().cumsum(0).view(wanted.shape) - 1  # of each cell, among the network's answers
        chosen = places[cells[0] // STEPS, cells[1], cells[0] % STEPS]
        bars = Bars(logits, self.network.borders, location, scale).select(chosen)
        return bars.rescaled(inputs.centre[cells], inputs.unit[cells[1]])


SERIES = Spec("series", VERSION, SeriesExpert)
