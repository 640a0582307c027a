"""A batch of any kind of grid, and the training objective on it (equation 11)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from mf_core import Network
from mf_core.base import Bars, student_log_density
from mf_core.network import Cells

RESOLUTION = 0.2  # of the drafts' spread; without it the scale collapses on a discrete column


@dataclass(frozen=True)
class _Scored:
    """One entry for each scored cell, in standard units."""

    target: Tensor
    episode: Tensor  # which episode of the batch the cell belongs to; each has at least one

    def per_episode(self, cells: Tensor) -> Tensor:
        """The mean over each episode's scored cells."""
        counts = self.episode.bincount()
        return cells.new_zeros(len(counts)).index_add(0, self.episode, cells) / counts

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: part.to(device) for name, part in vars(self).items() if isinstance(part, Tensor)})


@dataclass(frozen=True)
class Batch(_Scored):
    """For a network that reads drafts."""

    predict: Callable[[Network], Bars]
    draft: Tensor  # the drafts' fixed mix at each scored cell
    spread: Tensor  # and its spread

    def error(self, network: Network) -> float:
        """The geometric mean over episodes of the network's RMSE over the drafts'."""
        ours, drafts = (
            self.per_episode((mean - self.target) ** 2) + 1e-4 for mean in (self.predict(network).mean(), self.draft)
        )
        return float(((ours / drafts).log().mean() / 2).exp())


@dataclass(frozen=True)
class PaperBatch(_Scored):
    """For the paper's network, which reads values alone."""

    values: Tensor  # (episodes, rows, columns), NaN where hidden
    scored: Tensor

    def measure(self, network: Network, function: Callable[..., Tensor], *per_cell: Tensor) -> Tensor:
        """`function(bars, *per_cell)` at the scored cells, a few at a time: all their logits may not fit in memory."""
        hidden, execution = network.encode(Cells(self.values))[0][self.scored], network.execution

        def piece(tokens: Tensor, *parts: Tensor) -> Tensor:
            return function(network.decode(tokens), *parts)

        pieces = zip(*(part.split(execution.cells) for part in (hidden, *per_cell)), strict=True)
        return torch.cat([execution.call(piece, *parts) for parts in pieces])

    def error(self, network: Network) -> float:
        """The mean over episodes of the RMSE."""
        return float(self.per_episode((self.measure(network, Bars.mean) - self.target) ** 2).sqrt().mean())


@dataclass(frozen=True)
class Objective:
    """The defaults are the paper's."""

    point_weight: float = 2.0
    huber_threshold: float = 1.0
    cdf_weight: float = 0.05

    def loss(self, network: Network, batch: Batch | PaperBatch, teachers: Sequence[Network] = ()) -> Tensor:
        """The mean over episodes. The point target is the teachers' mean if there are any, and else the truth."""
        if isinstance(batch, Batch):
            return self(batch.predict(network), batch)
        with torch.no_grad():
            means = [batch.measure(teacher, Bars.mean) for teacher in teachers] or [batch.target]
        losses = batch.measure(network, self.cell_losses, batch.target, torch.stack(means).mean(0))
        return batch.per_episode(losses).mean()

    def cell_losses(self, bars: Bars, target: Tensor, point_target: Tensor, unit: Tensor | float = 1.0) -> Tensor:
        """Equation 11 for each cell, with the point error measured in `unit`."""
        shape = bars.pinned()
        point = self.point_loss((bars.mean() - point_target) / unit)
        return -shape.log_prob(target) + point + self.cdf_weight * _ranked_probability(shape, target)

    def point_loss(self, error: Tensor) -> Tensor:
        return self.point_weight * huber_loss(error, torch.zeros_like(error), "none", self.huber_threshold)

    def __call__(self, bars: Bars, batch: Batch) -> Tensor:
        """The loss of a network that predicts a location and scale."""
        # In plain units the easy episodes would count for nothing.
        unit = batch.per_episode((batch.draft - batch.target) ** 2).sqrt()[batch.episode] + 0.05
        # The bars need no more than their own range: a target past it would swamp the batch.
        reach = bars.scale.detach() * bars.borders[-1]
        within = batch.target.clamp(bars.location.detach() - reach, bars.location.detach() + reach)
        losses = self.cell_losses(bars, within, batch.target, unit)
        # Inside a bin the likelihood says nothing of the location and always shrinks the scale.
        miss = torch.hypot(bars.location - batch.target, RESOLUTION * batch.spread)
        return batch.per_episode(losses + (bars.scale.log() - student_log_density(miss / bars.scale)) / 2).mean()


def _ranked_probability(bars: Bars, target: Tensor) -> Tensor:
    midpoints = (bars.borders[1:] + bars.borders[:-1]) / 2
    reached = (bars.standardise(target)[:, None] <= midpoints).float()
    return (bars.masses.cumsum(-1) - reached).square().mean(-1)
