"""Synthetic ratings: who meets what, what they think of it, and how they use the scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from mf_core.base import Floats, Indices

from .._priors.draws import log_integer, log_uniform, population, standardise

FAMILIES = {"stars": 0.68, "slider": 0.12, "tiny": 0.08, "table": 0.12}
MOST_CELLS = 500_000  # users times items
REPEATS = 16  # draws of each rating, whose mean stands for its expectation


@dataclass(frozen=True)
class Ratings:
    """Each array has one entry a rating, in a random order."""

    users: Indices
    items: Indices
    values: Floats
    expected: Floats
    shape: tuple[int, int]


def draw_ratings(rng: Generator, family: str) -> Ratings:
    """A `table` is well filled and has strong structure, like the dense grids on which the experts are blended."""
    shape = _shape(rng, family)
    users, items, count = shape
    traits = log_integer(rng, 4, 32)
    interests, genres = population(rng, users, traits), population(rng, items, traits)
    activity, popularity = rng.standard_normal(users), rng.standard_normal(items)
    opinions = _opinions(rng, interests, genres, activity, popularity, family == "table")
    appeal = (
        _product(interests, genres, rng.uniform(0.2, 0.8)) * rng.choice([0, 1], p=[0.15, 0.85]) * rng.uniform(0.5, 2)
    )
    appeal += popularity * rng.uniform(0.3, 1.8) + opinions * rng.uniform(0, 0.5)
    rows, columns = _meet(rng, appeal, np.exp(activity * rng.uniform(0, 1.3)), count)
    rate = _raters(rng, standardise(opinions[rows, columns]), rows, columns, (users, items), family)
    return Ratings(rows, columns, rate(), np.mean([rate() for _ in range(REPEATS)], 0), (users, items))


def _shape(rng: Generator, family: str) -> tuple[int, int, int]:
    """Users, items and ratings."""
    if family == "table":
        users, items = log_integer(rng, 20, 250), log_integer(rng, 8, 64)
        return users, items, max(4 * users, int(users * items * rng.uniform(0.2, 0.9)))
    count = log_integer(rng, 40, 1000) if family == "tiny" else log_integer(rng, 1500, 14_000)
    while True:
        users, items = (max(4, int(count / log_uniform(rng, 3, most))) for most in (160, 300))
        if 1.2 * count < users * items < MOST_CELLS:
            return users, items, count


def _product(first: Floats, second: Floats, decay: float) -> Floats:
    """Of unit variance, with component k weighted by k to the power of minus `decay`."""
    product = first * np.arange(1, first.shape[1] + 1) ** -decay @ second.T
    return np.asarray(product / product.std())


def _opinions(
    rng: Generator, interests: Floats, genres: Floats, activity: Floats, popularity: Floats, strong: bool
) -> Floats:
    """Generosity, quality and taste. Each is partly told by what decides who meets what."""

    def like(known: Floats, share: float) -> Floats:
        return np.asarray(share * known + np.sqrt(1 - share**2) * rng.standard_normal(known.shape))

    def level(traits: Floats, fame: Floats, share: float) -> Floats:
        told = standardise(traits @ (rng.standard_normal(traits.shape[1]) / np.arange(1, traits.shape[1] + 1)))
        own = like(told, rng.uniform(0, 0.7))
        return standardise(own - rng.uniform(0, 0.15) * own**2) * np.sqrt(1 - share**2) + share * fame

    generosity = level(interests, activity, rng.uniform(-0.4, 0.15)) * rng.uniform(0.25, 0.9)
    quality = level(genres, popularity, rng.uniform(-0.1, 0.6)) * rng.uniform(0.15, 0.9)
    conformity = 1 + rng.uniform(0, 0.5) * rng.standard_normal((len(interests), 1))
    tastes, styles = like(interests, rng.uniform(0, 0.9)), like(genres, rng.uniform(0.4, 1))
    taste = _product(tastes, styles, rng.uniform(0.2, 1.2)) * log_uniform(rng, 0.15, 2.0 if strong else 0.9)
    return np.asarray(generosity[:, None] + conformity * quality + taste)


def _meet(rng: Generator, appeal: Floats, activity: Floats, count: int) -> tuple[Indices, Indices]:
    """Each user draws items without replacement, in proportion to the exponential of their appeal."""
    least = rng.uniform(0, 0.4) * rng.integers(2)  # some collections keep only their active users
    quota = np.ceil(count / len(activity) * (least + (1 - least) * activity / activity.mean()))
    order = np.argsort(np.log(rng.standard_exponential(appeal.shape) + 1e-300) - appeal, 1)
    rows, ranks = rng.permutation(np.argwhere(np.arange(appeal.shape[1]) < quota[:, None])).T
    return rows, order[rows, ranks]


def _raters(
    rng: Generator, opinion: Floats, rows: Indices, columns: Indices, shape: tuple[int, int], family: str
) -> Callable[[], Floats]:
    """A function that draws every rating anew, from the same opinions and habits."""
    users, items = shape

    def spread(lines: int, most: float) -> Floats:
        return np.exp(rng.uniform(0.2, 1) * most * rng.standard_normal(lines))

    def some(most: float) -> Floats:
        """A habit's strength in each user: absent from some collections, and strong in few users."""
        share = rng.uniform(0.01, most)
        return np.asarray(rng.beta(0.6 * share, 0.6 * (1 - share), users)[rows] * (rng.random() < 0.6))

    signal = rng.uniform(0.5, 0.95) if family == "table" else rng.uniform(0.2, 0.7)
    noise = np.sqrt(1 - signal) * spread(users, 0.3)[rows] * spread(items, 0.2)[columns]
    noise *= np.exp(-rng.uniform(0, 0.15) * opinion)
    centre = (np.bincount(rows, opinion, users) / np.bincount(rows, minlength=users).clip(min=1))[rows]
    gain = spread(users, 0.4)[rows]
    freedom = log_uniform(rng, 5, 60)
    skew = rng.uniform(0, 0.1)
    scale = _scale(rng, rows, users, family)
    favourite = scale(np.sqrt(signal) * centre + (rng.uniform(0, 0.7) + 0.5 * rng.standard_normal(users))[rows])
    loyal, careless, extreme = some(0.2), some(0.06), some(0.1)

    def rate() -> Floats:
        shock = rng.standard_t(freedom, len(rows)).clip(-5, 5)
        felt = np.sqrt(signal) * (centre + gain * (opinion - centre)) + gain * noise * (shock - skew * (shock**2 - 1))
        chance = rng.random((3, len(rows)))
        felt = np.where(chance[0] < careless, 1.5 * rng.standard_normal(len(rows)), felt)
        felt = np.where(chance[1] < extreme, 3 * felt + 1, felt)
        return np.where(chance[2] < loyal, favourite, scale(felt))

    return rate


def _scale(rng: Generator, rows: Indices, users: int, family: str) -> Callable[[Floats], Floats]:
    """From what a user feels to the rating that they give."""
    if family == "slider" or (family == "table" and rng.random() < 0.7):
        slope = log_uniform(rng, 0.1, 1.2)
        shift = rng.uniform(-0.3, 0.6)
        end = rng.uniform(0.85, 1.1)
        return lambda felt: np.tanh(slope * felt + shift).clip(-end, end).round(3)
    levels = rng.choice([2, 3, 4, 5, 7, 10, 20], p=[0.03, 0.03, 0.04, 0.5, 0.05, 0.32, 0.03])
    # The shares of the levels: mostly a hump above the middle, and at times a J.
    middle = rng.uniform(0.4, 0.8)
    prior_count = log_uniform(rng, 1.8, 8)
    places = (np.arange(levels) + 0.5) / levels
    shares = places ** (middle * prior_count - 1) * (1 - places) ** ((1 - middle) * prior_count - 1) + 0.005
    shares *= np.exp(0.15 * rng.standard_normal(levels))
    cuts = ndtri(shares.cumsum()[:-1] / shares.sum())
    cuts = np.sort(cuts + rng.uniform(0, 0.5) * levels**-0.5 * rng.standard_normal((users, levels - 1)), 1)[rows]
    whole = (rng.random(users) < rng.uniform(0, 0.6) * (levels >= 10))[rows]  # these users give no half stars

    def scale(felt: Floats) -> Floats:
        level = (felt[:, None] > cuts).sum(1)
        return np.where(whole, level | 1, level).astype(float)

    return scale
