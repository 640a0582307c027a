"""The rating draft and the network, fitted on a sparse grid of standardised ratings."""

from dataclasses import dataclass

import numpy as np
import torch

from ...base import Bars, Distribution, Floats, Indices, Piecewise, Run, Triples, Where, spans, student_bars
from ...network.axial import Network, placed
from ...network.sparse import SparseMemory, query, remember
from .features import Featuriser, Users

CHUNK_CELLS = 1 << 18  # queried at a time; each chunk gathers the keys of nearly every item anew
DRAFT_SCALE = 0.82  # of the draft's spread: the Student-t then has a normal's 90% interval


@dataclass(frozen=True)
class EncodedUsers:
    """Users whose gaps can be predicted."""

    users: Users
    memory: SparseMemory | None


class RatingModel:
    """Without a network it gives the draft alone."""

    def __init__(self, ratings: Triples, network: Network | None, run: Run) -> None:
        self.featuriser = Featuriser(ratings, run.seed, run.solved)
        self.network = network and placed(network, run.device)
        self.context = self._encode(self.featuriser.users, None)

    def fold_in(self, ratings: Triples) -> EncodedUsers:
        """New users. They read the context, and neither it nor one another's answers change."""
        return self._encode(self.featuriser.fold_in(ratings), self.context.memory)

    def predict(
        self, encoded: EncodedUsers, wanted: Where, offset: Floats | float, scale: Floats | float
    ) -> Distribution:
        """Of `offset + scale × cell`."""
        rows, columns = wanted
        offset, scale = (np.broadcast_to(part, len(rows)) for part in (offset, scale))
        order = np.argsort(rows, kind="stable")  # a row's keys are then gathered once
        parts = (order[span] for span in spans(len(rows), CHUNK_CELLS))
        pieces = [(at, self._bars(encoded, rows[at], columns[at]).rescaled(offset[at], scale[at])) for at in parts]
        return Piecewise(len(rows), pieces)

    @torch.no_grad()
    def _encode(self, users: Users, context: SparseMemory | None) -> EncodedUsers:
        if self.network is None:
            return EncodedUsers(users, None)
        cells = self.featuriser.observed(users).to(self.network.borders.device)
        ratings = users.ratings
        memory = remember(self.network, cells, ratings.rows, ratings.columns, ratings.shape, context)
        return EncodedUsers(users, memory)

    @torch.no_grad()
    def _bars(self, encoded: EncodedUsers, rows: Indices, columns: Indices) -> Bars:
        if self.network is None or encoded.memory is None:
            draft = self.featuriser.draft(encoded.users, rows, columns)
            return student_bars(torch.from_numpy(draft.mean), DRAFT_SCALE * torch.from_numpy(draft.spread))
        cells = self.featuriser.gaps(encoded.users, rows, columns).to(self.network.borders.device)
        return query(self.network, cells, rows, columns, encoded.memory)
