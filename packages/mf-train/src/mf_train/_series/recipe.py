"""The recipe of the expert on rows in time.

An episode's drafts cost far more than a step of the network, so batches are cut from a fixed pool of episodes.
"""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from mf_core import NetworkConfig
from mf_core.base import Grid, Solutions
from mf_core.experts.series import CANDIDATES, FEATURES, VERSION, Drafter, featurise, in_stretches
from mf_core.network import Cells

from .._objective import Batch, Objective
from .._recipe import Prior, Recipe, Schedule
from .prior import FAMILIES, draw

POOLS = {1: 200, 2: 300, 3: 400, 5: 500, 8: 400, 14: 120}  # episodes of each width; about 1 GB in all
KEPT_LINES, EPISODE_LINES, BATCH_LINES = 160, 8, 128  # a line is one column of one stretch
TARGET_LIMIT = 25.0  # usual spreads
_POOL = 7  # a random stream apart from those of training and validation


@dataclass(frozen=True)
class _Stretches:
    cells: Cells
    target: Tensor  # NaN where a cell is not scored


def _episode(rng: Generator, family: str, width: int) -> _Stretches:
    while True:
        truth, hidden, timeline = draw(rng, family, width)
        grid = Grid(np.where(hidden, np.nan, truth), np.arange(width), timeline=timeline)
        if grid.varied.all() and hidden.any():
            break
    drafter = Drafter(grid, Solutions())
    values = drafter.standard(grid.values)
    inputs = featurise(values, timeline, drafter.predict(values, timeline), drafter.seasons.phases(timeline))
    misses = ((drafter.standard(truth) - inputs.centre) / inputs.unit).clip(-TARGET_LIMIT, TARGET_LIMIT)
    target = in_stretches(np.where(hidden, misses, np.nan), np.nan).float()
    kept = torch.from_numpy(rng.permutation(np.flatnonzero(target.isfinite().any((1, 2))))[: KEPT_LINES // width])
    cells = inputs.cells.select(kept)
    assert cells.features is not None
    return _Stretches(Cells(cells.values, cells.features.half(), cells.drafts, cells.spread), target[kept])


@cache
def _pooled(width: int, number: int) -> _Stretches:
    rng = np.random.default_rng([_POOL, width, number])
    return _episode(rng, str(rng.choice(list(FAMILIES), p=list(FAMILIES.values()))), width)


def _batch(episodes: list[_Stretches]) -> Batch:
    cells = Cells(*(torch.cat([getattr(e.cells, part.name) for e in episodes]).float() for part in fields(Cells)))
    target = torch.cat([episode.target for episode in episodes])
    scored = target.isfinite()
    owner = torch.repeat_interleave(torch.tensor([len(episode.target) for episode in episodes]))
    assert cells.spread is not None
    return Batch(
        predict=lambda network: network(cells.to(network.borders.device), scored, ordered=True),
        target=target[scored],
        episode=owner[scored.nonzero()[:, 0]],
        draft=torch.zeros_like(target[scored]),
        spread=cells.spread[scored],
    )


def _from_pool(rng: Generator) -> Batch:
    width = int(rng.choice(list(POOLS), p=np.divide(list(POOLS.values()), sum(POOLS.values()))))
    count = -(-EPISODE_LINES // width)
    parts = []
    for number in rng.integers(POOLS[width], size=BATCH_LINES // (count * width)):
        episode = _pooled(width, int(number))
        chosen = torch.from_numpy(rng.permutation(len(episode.target))[:count])
        parts.append(_Stretches(episode.cells.select(chosen), episode.target[chosen]))
    return _batch(parts)


def _family(name: str) -> Prior:
    return lambda rng: _batch([_episode(rng, name, int(rng.choice([3, 5, 8])))])


def series() -> Recipe:
    return Recipe(
        name="series",
        network=NetworkConfig(40, 2, 2, 80, 1, 48, FEATURES, CANDIDATES, rotary_base=1e2),
        features=VERSION,
        prior=_from_pool,
        validation={name: _family(name) for name in FAMILIES},
        steps=3500,
        schedule=Schedule(peak=3e-3, warmup=100, decay=0.85, floor=0.02),
        objective=Objective(point_weight=8.0, huber_threshold=2.5),
        weight_decay=0.1,
        validation_batches=24,
        validate_every=500,
    )
