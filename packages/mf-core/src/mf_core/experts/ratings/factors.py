"""The rating draft: variational low rank, linear in the observed cells.

A rating is its user's bias, its item's bias, and the product of their factors. The precision of its noise
is a user's times an item's. A line's prior mean is a regression on its place in who-rated-what.
Users and items are treated alike, so each is a `Side` whose lines are the rows of its triples.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...base import Floats, Indices, Triples, spans
from .spectrum import leading_directions

LEAST_RANK, GREATEST_RANK = 6, 16
SWEEPS = 40
USER_NOISE_PRIOR, ITEM_NOISE_PRIOR = 12.0, 30.0  # pseudo-cells that pull a line's noise toward the pooled noise
NOISE_FLOOR = 1e-3
PRIOR_LINES, PRIOR_VARIANCE = 10.0, 0.1  # pseudo-lines that steady the learned covariance
RIDGE_RANGE = 3.0, 100.0
CHUNK_CELLS = 1 << 11
CHUNK_LINES = 1 << 8
CACHED_BYTES = 1 << 20  # a sparse product reads its dense operand at random, so that must fit the cache


@dataclass(frozen=True)
class Prior:
    """What a side believes of a line before it sees the line's ratings."""

    centre: Floats  # (traits,): of the traits that the mean is regressed on
    unit: Floats  # (traits,)
    floor: Floats  # (traits,): a newcomer with few ratings is no reason to extrapolate
    slopes: Floats  # (1 + traits, 1 + rank)
    ridge: float
    covariance: Floats  # (1 + rank, 1 + rank)
    noise: float
    noise_cells: float

    def design(self, traits: Floats) -> Floats:
        return np.column_stack([np.ones(len(traits)), (np.maximum(traits, self.floor) - self.centre) / self.unit])


@dataclass(frozen=True)
class Side:
    mean: Floats  # (lines, 1 + rank): the bias, then the factors
    covariance: Floats  # (lines, 1 + rank, 1 + rank)
    precision: Floats  # (lines,)
    prior: Prior

    def packed(self) -> list[Any]:
        """As arrays and numbers, with half of each covariance in single precision."""
        halves = self.covariance[:, *np.triu_indices(self.mean.shape[1])].astype(np.float32)
        return [self.mean, halves, self.precision, *vars(self.prior).values()]

    @classmethod
    def unpack(cls, arrays: Sequence[Any]) -> Self:
        mean, halves, precision, *prior = arrays
        return cls(mean, halves.astype(float).take(_mirror(mean.shape[1]), 1), precision, Prior(*prior))


def _mirror(size: int) -> Indices:
    """For each entry of a symmetric matrix, its place in the upper triangle."""
    first, second = np.triu_indices(size)
    mirror = np.zeros((size, size), np.int64)
    mirror[first, second] = mirror[second, first] = np.arange(len(first))
    return mirror


@dataclass(frozen=True)
class Draft:
    """Each array has one entry a cell."""

    mean: Floats
    noise: Floats  # a variance
    user_variance: Floats
    item_variance: Floats

    @property
    def spread(self) -> Floats:
        return np.sqrt(self.noise + self.user_variance + self.item_variance)

    def select(self, cells: slice) -> "Draft":
        return Draft(self.mean[cells], self.noise[cells], self.user_variance[cells], self.item_variance[cells])


def fit_factors(ratings: Triples, user_places: Floats, item_places: Floats, seed: int) -> tuple[Side, Side]:
    rank = int(np.clip(len(ratings.values) // (2 * sum(ratings.shape)), LEAST_RANK, GREATEST_RANK))
    by_user, by_item = _Evidence(ratings, user_places), _Evidence(ratings.transposed, item_places)
    users = by_user.blank(by_user.first_prior(rank, USER_NOISE_PRIOR))
    items = replace(by_item.blank(by_item.first_prior(rank, ITEM_NOISE_PRIOR)), mean=_first_items(ratings, rank, seed))
    for _ in range(SWEEPS):
        users = by_user.learn(users, items)
        items = by_item.learn(items, users)
    return by_user.infer(users, items, 1), items


def fold_in(ratings: Triples, places: Floats, prior: Prior, items: Side) -> Side:
    """New users against fitted items. Each is independent of the others."""
    evidence = _Evidence(ratings, places)
    return evidence.infer(evidence.blank(prior), items, 4)


def predict(users: Side, items: Side, rows: Indices, columns: Indices) -> Draft:
    mean, user_variance, item_variance = np.empty((3, len(rows)))
    for chunk in spans(len(rows), CHUNK_CELLS):
        user, item = users.mean[rows[chunk]], items.mean[columns[chunk]]
        mean[chunk] = user[:, 0] + item[:, 0] + np.einsum("ck,ck->c", user[:, 1:], item[:, 1:])
        user[:, 0] = item[:, 0] = 1
        user_variance[chunk] = (item[:, None] @ users.covariance[rows[chunk]] @ item[..., None])[:, 0, 0]
        item_variance[chunk] = (user[:, None] @ items.covariance[columns[chunk]] @ user[..., None])[:, 0, 0]
    return Draft(mean, 1 / (users.precision[rows] * items.precision[columns]), user_variance, item_variance)


def leave_out(users: Side, items: Side, ratings: Triples, in_items: bool) -> Draft:
    """The draft of each observed cell without its own pull on its user and, if it had one, on its item."""
    fitted = predict(users, items, ratings.rows, ratings.columns)
    user_gain = 1 / (1 - fitted.user_variance / fitted.noise).clip(min=0.1)
    item_gain = 1 / (1 - in_items * fitted.item_variance / fitted.noise).clip(min=0.1)
    mean = ratings.values - (ratings.values - fitted.mean) * (user_gain + item_gain - 1)
    return Draft(mean, fitted.noise, fitted.user_variance * user_gain, fitted.item_variance * item_gain)


def _first_items(ratings: Triples, rank: int, seed: int) -> Floats:
    """Biases, and the leading directions of what they leave: a start that no order of the lines can change."""
    by_item = ratings.transposed
    bias = by_item.row_means(ratings.values, strength=5)
    left = ratings.values - bias[ratings.columns]
    left -= ratings.row_means(left, strength=5)[ratings.rows]
    weight = ((ratings.counts[ratings.rows] + 5.0) * (by_item.counts[ratings.columns] + 5.0)) ** -0.25
    directions = leading_directions(ratings.matrix(left * weight), rank, seed)
    size = np.sqrt(np.square(directions).mean()) + 1e-12
    return np.column_stack([bias, 0.3 * directions / size])


class _Evidence:
    """The ratings of one side's lines, and the updates that they drive."""

    def __init__(self, ratings: Triples, places: Floats) -> None:
        self.counts = ratings.counts
        self.traits = np.column_stack([np.log1p(self.counts), places])
        self.ones, self.values, self.squares = (ratings.matrix(ratings.values**power) for power in range(3))
        self.single_ones = self.ones.astype(np.float32)

    def first_prior(self, rank: int, noise_cells: float) -> Prior:
        variance = self.traits.var(0)
        # The places share one unit, which keeps the weak components weak and ignores their rotation.
        unit = np.sqrt(np.r_[variance[0] / 4 + 0.01, np.full(len(variance) - 1, variance[1:].mean() + 1e-6)])
        slopes = np.zeros((1 + len(unit), 1 + rank))
        covariance = 0.15 * np.eye(1 + rank)
        floor = np.r_[self.traits[self.counts > 0, 0].min(), np.full(len(unit) - 1, -np.inf)]
        return Prior(self.traits.mean(0), unit, floor, slopes, 30.0, covariance, 0.7, noise_cells)

    def blank(self, prior: Prior) -> Side:
        lines, size = len(self.counts), len(prior.covariance)
        return Side(np.zeros((lines, size)), np.zeros((lines, size, size)), np.full(lines, 1 / prior.noise), prior)

    def infer(self, side: Side, other: Side, steps: int) -> Side:
        """Update each line under the prior as it stands."""
        sums = self._sums(other)
        for _ in range(steps):
            side, misfit = self._posterior(side, *sums)
            side = replace(side, precision=self._precision(misfit, side.prior))
        return side

    def learn(self, side: Side, other: Side) -> Side:
        """Update each line, and then the prior."""
        side, misfit = self._posterior(side, *self._sums(other))
        prior = replace(self._regress(side), noise=misfit.sum() / self.counts.sum())
        return replace(side, precision=self._precision(misfit, prior), prior=prior)

    def _sums(self, other: Side) -> tuple[Floats, Floats, Floats]:
        """Over each line's cells, with z the other side's (1, factors) and y the rating less its bias: zz', zy, y²."""
        weight, bias = other.precision, other.mean[:, 0]
        inputs = np.column_stack([np.ones(len(bias)), other.mean[:, 1:]])
        with_bias = inputs * bias[:, None]
        with_bias[:, 1:] += other.covariance[:, 0, 1:]
        cross = self.values @ (weight[:, None] * inputs) - self.ones @ (weight[:, None] * with_bias)
        energy = self.squares @ weight - 2 * (self.values @ (weight * bias))
        gram = self._gram(inputs, other)
        return gram, cross, energy + self.ones @ (weight * (bias**2 + other.covariance[:, 0, 0] + NOISE_FLOOR))

    def _gram(self, inputs: Floats, other: Side) -> Floats:
        """The costly sum, so it takes half of each symmetric matrix, in single precision."""
        size = inputs.shape[1]
        first, second = np.triu_indices(size)
        halves = np.empty((len(inputs), len(first)), np.float32)
        for lines in spans(len(inputs), CHUNK_LINES):
            uncertainty = other.covariance[lines, first, second] * (first > 0)
            halves[lines] = (inputs[lines, first] * inputs[lines, second] + uncertainty) * other.precision[lines, None]
        tiles = np.array_split(halves, min(-(-halves.nbytes // CACHED_BYTES), len(first) // 8), axis=1)
        return np.hstack([self.single_ones @ tile for tile in tiles], dtype=float).take(_mirror(size), 1)

    def _posterior(self, side: Side, gram: Floats, cross: Floats, energy: Floats) -> tuple[Side, Floats]:
        """Each line's Gaussian, and its expected squared error under it."""
        prior = side.prior
        prior_count = np.linalg.inv(side.prior.covariance)
        covariance = np.empty_like(gram)
        for lines in spans(len(gram), CHUNK_LINES):
            covariance[lines] = np.linalg.inv(gram[lines] * side.precision[lines, None, None] + prior_count)
        pull = cross * side.precision[:, None] + prior.design(self.traits) @ (prior.slopes @ prior_count)
        mean = np.einsum("nkl,nl->nk", covariance, pull)
        explained = np.einsum("nk,nk->n", 2 * cross - np.einsum("nkl,nl->nk", gram, mean), mean)
        misfit = energy - explained + np.einsum("nkl,nkl->n", gram, covariance)
        return replace(side, mean=mean, covariance=covariance), misfit

    def _precision(self, misfit: Floats, prior: Prior) -> Floats:
        return np.asarray((self.counts + prior.noise_cells) / (misfit + prior.noise_cells * prior.noise))

    def _regress(self, side: Side) -> Prior:
        """A ridge regression of the lines on their traits, whose strength follows the evidence."""
        design = side.prior.design(self.traits)
        ridge = side.prior.ridge
        size = side.mean.shape[1]
        uncertainty = np.linalg.inv(design.T @ design + np.diag(np.r_[1.0, np.full(design.shape[1] - 1, ridge)]))
        slopes = uncertainty @ (design.T @ side.mean)
        left = side.mean - design @ slopes
        reach = slopes[1:].T @ slopes[1:]
        scatter = left.T @ left + ridge * reach + side.covariance.sum(0)
        covariance = (scatter + PRIOR_LINES * PRIOR_VARIANCE * np.eye(size)) / (len(design) + PRIOR_LINES)
        used = len(uncertainty) - 1 - ridge * np.trace(uncertainty[1:, 1:])
        ridge = (used * size + 1) / (np.trace(np.linalg.solve(covariance, reach)) + 1 / 30)
        return replace(side.prior, slopes=slopes, ridge=float(np.clip(ridge, *RIDGE_RANGE)), covariance=covariance)
