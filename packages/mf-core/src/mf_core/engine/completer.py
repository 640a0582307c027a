"""Completing dense rows against a grid: screened, and then read by the blend. It warns of no cell."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from ..base import Distribution, Expert, Floats, Grid, Piecewise, Rescaled, RowIndex, isolated
from ..plugins import Settings
from ..screening.screen import Screened
from .blend import Blend
from .completion import Axes, Completion
from .interpolation import empty_periods
from .models import SavedFit, prepare


class Completer:
    """The experts are fitted once, when `fit` is called or a gap is first met."""

    def __init__(
        self,
        grid: Grid,
        settings: Settings,
        screen: Callable[[Floats], Screened] | None = None,
        saved: SavedFit | None = None,
        learners: Mapping[str, Expert] | None = None,
    ) -> None:
        """The `learners` join the blend of a standard model. Any other model answers alone."""
        self._model, self._run = prepare(settings, saved)
        self._experts = {**self._model.experts, **(learners if learners and self._model.is_standard else {})}
        self._screen = screen
        self._grid = replace(grid, cells=self.screen(grid.values).tame)
        self._blend: Blend | None = None

    def saved(self) -> SavedFit:
        return SavedFit(self._model.checksum, dict(self._run.solved.arrays))

    def screen(self, rows: Floats) -> Screened:
        if self._screen is None:
            return Screened(rows, np.zeros(rows.shape, bool), None)
        screened = self._screen(rows)
        if self._model.as_in_the_paper:
            return Screened(np.where(screened.wild, np.nan, rows), screened.wild, None)
        return screened

    def fit(self) -> Blend:
        self._blend = self._blend or Blend(self._grid, replace(self._model, experts=self._experts), self._run)
        return self._blend

    @isolated
    def complete(self, rows: Floats, labels: Axes | None = None) -> Completion:
        row, column = np.isnan(rows).nonzero()
        if not len(row):
            weights = {name: float(not rank) for rank, name in enumerate(self._model.experts)}
            return Completion(weights, rows, Piecewise(0, []), lambda normals: normals, labels)
        blend = self.fit()
        screened = self.screen(rows)
        places = self._fitted_rows.find(screened.tame[:, self._grid.varied])[row]
        bridged, bridges = empty_periods(self._grid, screened.tame, (row, column))
        old = np.flatnonzero((places >= 0) & ~bridged)
        new = np.flatnonzero((places < 0) & ~bridged)
        pieces = [
            (old, blend.predict(None, (places[old], column[old]))),
            (new, blend.predict(replace(self._grid, cells=screened.tame), (row[new], column[new]))),
            (np.flatnonzero(bridged), bridges),
        ]
        distribution: Distribution = Piecewise(len(row), pieces)
        if screened.stretch is not None:
            stretch = torch.from_numpy(screened.stretch[row, column])
            middle = torch.from_numpy(np.broadcast_to(screened.middle, rows.shape[1])[column])
            distribution = Rescaled(distribution, middle * (1 - stretch), stretch)
        correlate = partial(blend.correlate, np.isnan(screened.tame))
        return Completion(dict(blend.weights), rows, distribution, correlate, labels)

    @cached_property
    def _fitted_rows(self) -> RowIndex:
        """Experts know rows by position. One that is handed back is looked up, so as not to be its own neighbour."""
        return RowIndex(self._grid.values[:, self._grid.varied])
