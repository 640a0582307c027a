"""The model's completion of a panel (section 3.3).

Every model gets the same input: period effects and each unit's early level are removed, all cells share one scale, and
the units are ordered by their content. So the effect keeps its invariances under a model that lacks them.
"""

import numpy as np

from mf_core.base import Floats, Grid, drawn_rows, fit_scaling, without_copies
from mf_core.engine import Completer
from mf_core.plugins import Settings

from ._panel import Panel


class Completed:
    """The model's predictions for a panel. `values` is NaN where the untreated cells cannot identify a cell."""

    def __init__(self, panel: Panel, explained: Floats, settings: Settings) -> None:
        rest = panel.untreated - explained
        units, periods = (np.flatnonzero(~np.isnan(rest).all(axis)) for axis in (1, 0))
        rest = rest[np.ix_(units, periods)]
        scaling = fit_scaling(Grid(rest, np.arange(len(periods)), periods=True))
        standard, (offset, self._scale) = scaling.forward(rest), scaling.affine(rest)
        order = drawn_rows(standard, settings.seed)
        self._cells = np.ix_(units[order], periods)
        self._offset = np.where(panel.identified, explained, np.nan)[self._cells] + offset[order]
        self._shape = explained.shape
        # Copies are told from chance ties on the outcomes as given: in standard units, no two rows are near.
        context = standard[order][without_copies(panel.untreated[units[order]])]
        self._completion = Completer(Grid.of(context, periods=True), settings).complete(standard[order])
        self.values = self._restore(self._completion.values)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the interval of each single cell. Their errors are correlated, so this says little of an average."""
        ends = [self._restore(end) for end in self._completion.interval(level)]
        return np.minimum(*ends), np.maximum(*ends)

    def _restore(self, standard: Floats) -> Floats:
        values = np.full(self._shape, np.nan)
        values[self._cells] = self._offset + self._scale * standard
        return values
