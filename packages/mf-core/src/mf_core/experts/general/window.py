"""The drafts and the network's keys, fitted on a batch of standardised contexts (batch, rows, columns)."""

import numpy as np
import torch
from torch import Tensor

from ...base import Bars, Floats, Indices, Mask, Solutions, chunks, student_bars, track
from ...network.axial import Cells, Network
from .drafts import Drafter, Drafts
from .features import Featuriser
from .versions import Version

DRAFT_SCALE = 0.92  # of the drafts' spread; gives 90% coverage on hidden synthetic cells


class Window:
    @torch.inference_mode()
    def __init__(
        self,
        context: Floats,
        groups: Indices,
        periods: bool,
        network: Network | None,
        solved: Solutions,
        version: Version,
    ) -> None:
        self.network = network
        self.periods = periods
        self.key_rows = network.config.key_rows if network else 0
        self.context = context
        arguments = torch.from_numpy(context).float(), torch.from_numpy(groups), periods, solved, version
        if network is None:
            self.drafter = Drafter(*arguments)
            self.cells = _draft_cells(self.drafter.context)
        else:
            self.featuriser = Featuriser(*arguments)
            self.drafter = self.featuriser.drafter
            self.cells = self.featuriser.context
            keys = self.cells.select(np.s_[:, : self.key_rows]).to(network.borders.device)
            self.hidden, self.memory = network.encode(keys, periods)

    @torch.inference_mode()
    def predict(self, standard: Floats, wanted: Mask, places: Indices) -> list[tuple[Indices, Bars]]:
        """Bars for chunks of the rows. `places` holds each row's position in the context, or −1.

        A row of the context keeps its leave-one-out drafts: as a query it would find itself.
        """
        asked = np.asarray(wanted.any((0, 2)))
        columns = standard.shape[2]
        # Rows with as many gaps go together, because the drafts and the network pad to a chunk's longest list.
        order = np.argsort(np.isnan(standard).sum((0, 2)), kind="stable")
        order = order[asked[order]]
        new = order[places[order] < 0]
        results = [
            (rows, self._bars(self._inputs(torch.from_numpy(standard[:, rows]).float()), wanted[:, rows]))
            for rows in track(chunks(new, columns), "chunks of rows")
        ]
        for encoded, members in ((True, (places >= 0) & (places < self.key_rows)), (False, places >= self.key_rows)):
            for rows in chunks(order[members[order]], columns):
                index = slice(None), torch.from_numpy(places[rows])
                hidden = self.hidden[index] if encoded and self.network is not None else None
                results.append((rows, self._bars(self.cells.select(index), wanted[:, rows], hidden)))
        if self.network is None or self.periods:
            return results
        return [(rows, self._bounded(bars, standard[:, rows], wanted[:, rows])) for rows, bars in results]

    def _bounded(self, bars: Bars, standard: Floats, wanted: Mask) -> Bars:
        """An empty row is one more draw from each column, so its distributions are no wider than that. The
        network's can be.
        """
        empty = np.isnan(standard).all(2, keepdims=True)
        if not empty.any():
            return bars
        widest = np.where(empty, _predictive_deviations(self.context), np.inf)[wanted]
        bars = bars.rescaled(0, 1)
        factors = (widest / bars.std().numpy().clip(min=1e-12)).clip(max=1)
        return bars.rescaled(bars.mean().numpy() * (1 - factors), factors)

    def _inputs(self, standard: Tensor) -> Cells:
        return self.featuriser.predict(standard) if self.network else _draft_cells(self.drafter.predict(standard))

    def _bars(self, cells: Cells, wanted: Mask, hidden: Tensor | None = None) -> Bars:
        selection = torch.from_numpy(wanted)
        if self.network is None:
            assert cells.spread is not None
            return student_bars(cells.values[selection], DRAFT_SCALE * cells.spread[selection])
        device = self.network.borders.device
        cells = cells.to(device)
        if hidden is None:
            hidden, _ = self.network.encode(cells, self.periods, memory=self.memory, wanted=selection.to(device))
        return self.network.decode(hidden[selection], cells.select(selection))


def _predictive_deviations(context: Floats) -> Floats:
    """(batch, 1, columns): of a further cell, by Student's distribution. Under four cells it has none."""
    cells = np.ma.masked_invalid(context)
    counts, variances = cells.count(1, keepdims=True), cells.var(1, keepdims=True).filled(0)
    return np.where(
        (counts > 3) & (variances > 0), (variances * (counts + 1) / (counts - 3).clip(min=1)) ** 0.5, np.inf
    )


def _draft_cells(drafts: Drafts) -> Cells:
    return Cells(drafts.mean, spread=drafts.spread)
