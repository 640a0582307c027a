"""A synthetic task, and its passage through the same scaling and drafts as a user's data."""

from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from numpy.random import Generator

from mf_core.base import Floats, Grid, Indices, Mask, fit_scaling
from mf_core.experts.general import Featuriser
from mf_core.network import Cells
from mf_core.screening import Screen

from .._objective import Batch

TARGET_LIMIT = 12.0  # standard units; nothing could predict a cell further out


@dataclass(frozen=True)
class Episode:
    values: Floats  # (rows, columns), complete
    hidden: Mask
    scored: Mask  # the hidden cells that count in the loss
    groups: Indices
    periods: bool = False
    queries: int = 0  # this many last rows are outside the context

    @property
    def context_rows(self) -> int:
        return len(self.values) - self.queries

    def made_usable(self, rng: Generator) -> "Episode":
        """Show a cell of each column that the context lacks, and score no column that looks constant."""
        hidden = self.hidden.copy()
        context = slice(self.context_rows)
        for column in np.flatnonzero(hidden[context].all(0)):
            hidden[rng.integers(self.context_rows), self.groups == self.groups[column]] = False
        shown = np.where(hidden, np.nan, self.values)[context]
        varied = self.periods | (np.nanmax(shown, 0) > np.nanmin(shown, 0))
        placed = ~hidden.all(1, keepdims=True) | (not self.periods)  # a panel's empty row has no level
        return replace(self, hidden=hidden, scored=self.scored & hidden & varied & placed)


@torch.no_grad()
def prepare(episodes: list[Episode]) -> Batch:
    """The episodes share a shape, an ordering and a number of queries."""
    first = episodes[0]
    inputs, targets, groups = (
        torch.from_numpy(np.stack(part)) for part in zip(*map(_standardise, episodes), strict=True)
    )
    context, queries = inputs.float().split([first.context_rows, first.queries], 1)
    featuriser = Featuriser(context, groups, first.periods)
    cells = _stack_rows(featuriser.context, featuriser.predict(queries)) if first.queries else featuriser.context
    scored = torch.from_numpy(np.stack([episode.scored for episode in episodes]))
    assert cells.drafts is not None
    assert cells.spread is not None
    draft = featuriser.drafter.mix(cells.drafts[scored])
    target = targets[scored].clamp(-TARGET_LIMIT, TARGET_LIMIT).float()
    return Batch(
        predict=lambda network: network(cells.to(network.borders.device), scored, first.periods, first.context_rows),
        target=target,
        episode=scored.nonzero()[:, 0],
        draft=draft,
        spread=cells.spread[scored],
    )


def _standardise(episode: Episode) -> tuple[Floats, Floats, Indices]:
    shown = np.where(episode.hidden, np.nan, episode.values)
    truth = episode.values
    if not episode.periods:
        screen = Screen(Grid(shown[: episode.context_rows], episode.groups))
        screened, middle = screen(shown), screen.extent.middle
        shown = screened.tame
        truth = truth if screened.stretch is None else middle + (truth - middle) / screened.stretch
    scaling = fit_scaling(Grid(shown[: episode.context_rows], episode.groups, episode.periods))
    offset, scale = scaling.affine(shown)
    return scaling.forward(shown), (truth - offset) / np.where(scale == 0, 1, scale), scaling.groups


def _stack_rows(top: Cells, bottom: Cells) -> Cells:
    return Cells(*(torch.cat([getattr(top, part.name), getattr(bottom, part.name)], 1) for part in fields(Cells)))
