"""What the training loop needs of a batch, whatever kind of grid it came from."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from mf_core._bars import Bars
from mf_core._network import Network


@dataclass(frozen=True)
class Batch:
    """Every tensor has one entry for each scored cell, in standard units."""

    predict: Callable[[Network], Bars]
    target: Tensor
    episode: Tensor  # which episode of the batch the cell belongs to; each has at least one
    draft: Tensor  # the drafts' fixed mix
    spread: Tensor  # and its spread

    def per_episode(self, cells: Tensor) -> Tensor:
        """The mean over each episode's scored cells."""
        counts = self.episode.bincount()
        return cells.new_zeros(len(counts)).index_add(0, self.episode, cells) / counts
