"""The recipe of the rating expert that ships with mf-core."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from mf_core import Network, NetworkConfig
from mf_core.base import Bars, Floats, Indices, Mask, Triples
from mf_core.experts.ratings import FEATURES, VERSION, Featuriser, Users, level_step
from mf_core.network import query, remember

from .._objective import Batch, Objective
from .._recipe import Prior, Recipe, Schedule
from .prior import FAMILIES, Ratings, draw_ratings

HIDDEN = 0.3
MOST_SCORED = 2000
NEWCOMERS = 0.15  # the share of episodes with users outside the context, and of such users in them
EXPECTATION_WEIGHT = 40.0


@dataclass(frozen=True, kw_only=True)
class RatingBatch(Batch):
    expected: Tensor


@dataclass(frozen=True)
class RatingObjective(Objective):
    """The mean learns each rating's expectation: what the draft misses is faint beside a rating's noise."""

    def __call__(self, bars: Bars, batch: Batch) -> Tensor:
        assert isinstance(batch, RatingBatch)
        miss = (bars.mean() - batch.expected) / batch.spread.mean()
        return super().__call__(bars, batch) + EXPECTATION_WEIGHT * miss.square().mean()


class _Group:
    """Users' observed cells and the gaps that are asked of them."""

    def __init__(self, featuriser: Featuriser, users: Users, rows: Indices, columns: Indices) -> None:
        self.ratings = users.ratings
        self.rows = rows
        self.columns = columns
        self.observed, self.gaps = featuriser.observed(users), featuriser.gaps(users, rows, columns)


def _predict(groups: list[_Group], network: Network) -> Bars:
    """The first group is the context."""
    context = None
    parts = []
    device = network.borders.device
    for group in groups:
        seen = group.ratings
        memory = remember(network, group.observed.to(device), seen.rows, seen.columns, seen.shape, context)
        parts.append(query(network, group.gaps.to(device), group.rows, group.columns, memory))
        context = memory
    names = [field.name for field in fields(Bars) if field.name != "borders"]
    return Bars(borders=network.borders, **{name: torch.cat([getattr(p, name) for p in parts]) for name in names})


def _hide(rng: Generator, ratings: Ratings) -> tuple[Mask, Mask]:
    """Which ratings are hidden, and which belong to newcomers, who may show very few."""
    users = ratings.shape[0]
    new = (rng.random(users) < NEWCOMERS) & (rng.random() < NEWCOMERS)
    share = np.where(new, rng.uniform(HIDDEN, 1, users), HIDDEN)
    hidden = rng.random(len(ratings.users)) < share[ratings.users]
    newcomer = new[ratings.users]
    hidden[:3] = [True, False, False]
    newcomer[:3] = False
    return hidden, newcomer


def _units(rng: Generator, ratings: Ratings, context: Mask, by_item: bool) -> tuple[Floats, Floats]:
    """Each rating's offset and scale. A table's columns have their own, of either sign."""
    values = ratings.values[context]
    centre, deviation = values.mean(), values.std() or 1.0
    if not by_item:
        return np.full(len(context), centre), np.full(len(context), deviation)
    columns = Triples(ratings.items[context], ratings.users[context], values, ratings.shape[::-1])
    centres = columns.row_means(values, centre, 1e-6)
    deviations = np.sqrt(columns.row_means((values - centres[columns.rows]) ** 2, deviation**2, 0.3))
    signs = np.where(rng.random(len(centres)) < rng.uniform(-0.3, 0.7), -1, 1)
    return centres[ratings.items], (signs * deviations)[ratings.items]


def rating_batch(rng: Generator, family: str) -> RatingBatch:
    """One episode, through the same draft and features as a user's ratings."""
    ratings = draw_ratings(rng, family)
    hidden, newcomer = _hide(rng, ratings)
    offset, scale = _units(rng, ratings, ~hidden & ~newcomer, by_item=family == "table")
    values, expected = (ratings.values - offset) / scale, (ratings.expected - offset) / scale

    def shown(cells: Mask) -> Triples:
        return Triples(ratings.users[cells], ratings.items[cells], values[cells], ratings.shape)

    # Light users are scored more often than their share of the ratings, as errors are also averaged by user.
    turn = rng.standard_exponential(len(values)) * np.sqrt(np.bincount(ratings.users))[ratings.users]
    scored = np.flatnonzero(hidden)[np.argsort(turn[hidden])[:MOST_SCORED]]
    old, new = scored[~newcomer[scored]], scored[newcomer[scored]]
    featuriser = Featuriser(shown(~hidden & ~newcomer), seed=0)
    groups = [_Group(featuriser, featuriser.users, ratings.users[old], ratings.items[old])]
    if len(new):
        users = featuriser.fold_in(shown(~hidden & newcomer))
        groups.append(_Group(featuriser, users, ratings.users[new], ratings.items[new]))
    scored = np.r_[old, new]
    # Spread over its level's width, a rating has a density whose mass there is the level's probability.
    target = values[scored] + level_step(featuriser.levels) * rng.uniform(-0.5, 0.5, len(scored))
    return RatingBatch(
        predict=lambda network: _predict(groups, network),
        target=torch.from_numpy(target).float(),
        episode=torch.zeros(len(scored), dtype=torch.long),
        draft=torch.cat([group.gaps.drafts[:, 0] for group in groups if group.gaps.drafts is not None]),
        spread=torch.cat([group.gaps.spread for group in groups if group.gaps.spread is not None]),
        expected=torch.from_numpy(expected[scored]).float(),
    )


def _family(name: str) -> Prior:
    return lambda rng: rating_batch(rng, name)


def recsys() -> Recipe:
    return Recipe(
        name="recsys",
        network=NetworkConfig(width=32, blocks=2, heads=2, hidden=64, border=1, bins=64, features=FEATURES, drafts=1),
        features=VERSION,
        prior=lambda rng: rating_batch(rng, rng.choice(list(FAMILIES), p=list(FAMILIES.values()))),
        validation={name: _family(name) for name in FAMILIES},
        steps=4200,
        schedule=Schedule(peak=2e-3, warmup=50, decay=0.8, floor=0.02),
        objective=RatingObjective(point_weight=0.0),
        validation_batches=24,
        validate_every=1400,
    )
