"""The general expert on a whole grid: scaled, cut into windows, and each window read against a context of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...base import (
    Bars,
    Copula,
    Distribution,
    Expert,
    Fitted,
    Grid,
    Mask,
    Piecewise,
    Run,
    Spec,
    Where,
    fit_scaling,
    track,
)
from ...gaussian.conditioning import correlate_gaps
from ...network.axial import Network, placed
from .cutting import CONTEXT_ROWS, Bridge, bridged, choose_context, column_windows
from .versions import CURRENT, VERSIONS, Version
from .window import Window

KEPT_WINDOWS = 4  # a grid with more rebuilds each window as it is needed, to bound memory
BLEND_CELLS, BLEND_FILL = 1 << 16, 0.25  # it helps on a sparse grid only if that is so small and so well filled


@dataclass(frozen=True)
class GeneralExpert(Expert):
    network: Network | None  # None leaves the drafts alone
    version: Version = CURRENT

    def parameters(self) -> Mapping[str, Tensor]:
        return self.network.state_dict() if self.network else {}

    def answers(self, grid: Grid) -> Mask:
        """A lone column with more cells than a context holds is better described by all of them."""
        return np.full(grid.shape[1], np.ptp(grid.groups) > 0 or grid.observed.any(1).sum() <= CONTEXT_ROWS)

    def promise(self, grid: Grid) -> float:
        if not grid.sparse:
            return 1.0
        return 0.5 * (grid.shape[0] * grid.shape[1] <= BLEND_CELLS and grid.fill >= BLEND_FILL)

    def fit(self, grid: Grid, run: Run) -> "FittedGeneral":
        return FittedGeneral(grid, self.network and placed(self.network, run.device), run, self.version)


class FittedGeneral(Fitted):
    def __init__(self, grid: Grid, network: Network | None, run: Run, version: Version) -> None:
        self.version = version
        self.grid = grid
        self.network = network
        self.run = run
        self.scaling = fit_scaling(grid)
        standard = self.scaling.forward(grid.values)
        self.columns = column_windows(standard, self.scaling.groups, grid.periods)
        self.contexts = [choose_context(standard[:, columns], run.seed) for columns in self.columns]
        self.bridge = Bridge(standard, grid.periods, run.seed, run.solved) if len(self.columns) > 1 else None
        self._kept: dict[int, Window] = {}
        self._moments: dict[int, Tensor] = {}
        if len(self.columns) <= KEPT_WINDOWS:
            self._kept = {number: self._window(number) for number in self._numbers()}

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        asked, row = np.unique(wanted[0], return_inverse=True)
        values = (rows or self.grid).values[asked]
        standard = self.scaling.forward(values)
        needed = np.zeros(values.shape, bool)
        needed[row, wanted[1]] = True
        found: dict[int, Bars] = {}
        source, slot = np.zeros((2, *values.shape), np.int64)  # of each cell: which of those, and where in it
        whole = self.bridge and self.bridge.predict(standard)
        for number in self._numbers():
            columns = self.columns[number]
            if not (cells := needed[:, columns]).any():
                continue
            places = np.full(len(asked), -1) if rows else pd.Index(self.contexts[number]).get_indexer(asked)
            near = self.bridge and self.bridge.predict(standard, columns)
            for chunk, bars in self._window(number).predict(standard[None][..., columns], cells[None], places):
                down, along = cells[chunk].nonzero()
                source[chunk[down], columns[along]] = len(found)
                slot[chunk[down], columns[along]] = np.arange(len(down))
                if near and whole:
                    mean, variance = (part[chunk[down], along] for part in near)
                    whole_mean, whole_variance = (part[chunk[down], columns[along]] for part in whole)
                    found[len(found)] = bridged(bars.rescaled(0, 1), (mean, variance), (whole_mean, whole_variance))
                else:
                    found[len(found)] = bars
        source, slot, offset, scale = (
            np.broadcast_to(part, values.shape)[row, wanted[1]] for part in (source, slot, *self.scaling.affine(values))
        )
        pieces = [
            (at, found.pop(key).select(torch.from_numpy(slot[at])).rescaled(offset[at], scale[at]))
            for key, at in pd.Series(source).groupby(source).indices.items()
        ]
        return Piecewise(len(row), pieces)

    def copula(self) -> Copula:
        for number in set(range(len(self.columns))) - set(self._moments):
            self._window(number)
        windows = [(columns, self._moments[number]) for number, columns in enumerate(self.columns)]
        return partial(correlate_gaps, windows, np.broadcast_to(self.scaling.scale < 0, self.grid.shape[1]))

    def _numbers(self) -> Iterator[int]:
        return track(range(len(self.columns)), "windows of columns")

    def _window(self, number: int) -> Window:
        if number in self._kept:
            return self._kept[number]
        columns = self.columns[number]
        context = self.scaling.forward(self.grid.values[self.contexts[number]])[None][..., columns]
        groups = self.scaling.groups[columns][None]
        solved = self.run.solved.within(self.version.name, context, groups, np.array(self.grid.periods))
        window = Window(context, groups, self.grid.periods, self.network, solved, self.version)
        self._moments[number] = window.drafter.moments
        return window


GENERAL_SPECS = [Spec("impute", version.name, partial(GeneralExpert, version=version)) for version in VERSIONS]
GENERAL = GENERAL_SPECS[0]
