"""The distribution of any rating: from the experts or, for a new user or item, from the other side's ratings.

The experts would read a new item's empty column as a sign that it is unpopular, so they are not asked about it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from mf_core.base import (
    Floats,
    Grid,
    Indices,
    Piece,
    Piecewise,
    Run,
    Triples,
    isolated,
    mean_and_deviation,
    student_bars,
)
from mf_core.engine import Blend, Model

from ._feedback.histories import Histories

NOISE_CELLS = 12  # pseudo-ratings that pull a line's variance toward the pooled one
LEAST_VARIANCE = 0.01  # the least variance within and between users or items, in standard units
STUDENT_SCALE = 0.82  # of a deviation: the Student-t then has a normal's 90% interval


@dataclass(frozen=True)
class RandomEffects:
    """A random-effects model of the users' standardised ratings, or of the items'."""

    within: float  # the variance of a rating around its line's mean
    between: float  # that of the lines' means around the trend
    slope: float  # of a line's mean on the logarithm of its count
    middle: float  # that logarithm, averaged over the ratings

    @classmethod
    def fit(cls, lines: Indices, ratings: Floats, trend: bool = False) -> "RandomEffects":
        """Fit the model. With `trend`, the number of a line's ratings also predicts their mean."""
        sizes = np.log(np.bincount(lines)[lines])
        middle = sizes.mean()
        slope = trend * (sizes - middle) @ ratings / (np.square(sizes - middle).sum() + 10)
        left = ratings - slope * (sizes - middle)
        counts, _, squares = _summary(lines, left, 0)
        within = (squares.sum() + 1) / (len(lines) - np.count_nonzero(counts) + 1)
        return cls(max(within, LEAST_VARIANCE), max(np.mean(left**2) - within, LEAST_VARIANCE), slope, middle)

    @property
    def prior_count(self) -> float:
        """The number of ratings that the prior is worth."""
        return self.within / self.between

    def next_rating(self, lines: Indices, ratings: Floats, size: int) -> tuple[Floats, Floats]:
        """Return the mean and variance of one more rating in each line. An empty line gets those of all ratings."""
        counts, means, squares = _summary(lines, ratings, size)
        prior = self.slope * (np.log(counts.clip(min=1)) - self.middle)
        mean = (counts * means + self.prior_count * prior) / (counts + self.prior_count)
        noise = (squares + NOISE_CELLS * self.within) / (counts.clip(min=1) - 1 + NOISE_CELLS)
        return mean * (counts > 0), np.where(counts > 0, noise + self.within / (counts + self.prior_count), 1.0)


def _summary(lines: Indices, ratings: Floats, size: int) -> tuple[Indices, Floats, Floats]:
    """Return each line's count, mean, and sum of squares around that mean."""
    counts = np.bincount(lines, minlength=size)
    means = np.bincount(lines, ratings, size) / counts.clip(min=1)
    return counts, means, np.asarray(np.bincount(lines, (ratings - means[lines]) ** 2, size), float)


@dataclass(frozen=True)
class UserBatch:
    """A batch of users whose ratings or lists are asked for."""

    histories: Histories
    fitted: Indices  # each one's row in the fit, or -1 if their history is not the fitted one


@dataclass(frozen=True)
class Forecast:
    """The predictive distribution of a flat list of ratings."""

    distribution: Piecewise
    shift: Floats

    @isolated
    def mean(self) -> Floats:
        return np.asarray(self.distribution.mean().numpy() + self.shift)

    @isolated
    def std(self) -> Floats:
        return self.distribution.std().numpy()

    @isolated
    def quantile(self, level: float) -> Floats:
        levels = torch.full((len(self.shift),), level, dtype=torch.float64)
        return np.asarray(self.distribution.quantile(levels).numpy() + self.shift)

    @isolated
    def cdf(self, value: float) -> Floats:
        return self.distribution.cdf(torch.from_numpy(value - self.shift)).numpy()


@dataclass(frozen=True, eq=False)
class RatingForecaster:
    fitted: Histories  # the last row and column are empty, and stand for unknown ids
    blend: Blend
    shifts: Floats  # (items,): what ratings that came after the fit say of each item

    @classmethod
    def fit(cls, histories: Histories, model: Model, run: Run) -> "RatingForecaster":
        blend = Blend(_grid(histories, histories.shape[1], run.seed), model, run)
        return cls(histories, blend, np.zeros(histories.shape[1]))

    def extended(self, histories: Histories, added: Histories) -> "RatingForecaster":
        """Return the model with each item moved by its shrunken mean error on the `added` ratings.

        `histories` must include those ratings.
        """
        users, members = np.unique(added.rows, return_inverse=True)
        rows = users.clip(max=self.fitted.shape[0] - 1)
        widened = replace(self, shifts=np.zeros(histories.shape[1]))
        before = widened.forecast(UserBatch(self.fitted.take(rows), rows), members, added.columns)
        errors = self.clip(added.values) - before.mean()
        habits = np.bincount(members, errors) / (histories.lengths[users] + self._users.prior_count)
        totals = np.bincount(added.columns, errors - habits[members], histories.shape[1])
        return replace(self, shifts=totals / (histories.audiences + self._items.prior_count))

    @cached_property
    def levels(self) -> Floats:
        return np.unique(self.fitted.values)

    @cached_property
    def units(self) -> tuple[float, float]:
        """The ratings' mean and deviation."""
        mean, deviation = mean_and_deviation(self.fitted.values)
        return mean, abs(deviation)

    def clip(self, ratings: Floats) -> Floats:
        return np.asarray(ratings.clip(self.levels[0], self.levels[-1]))

    @isolated
    def forecast(self, audience: UserBatch, members: Indices, columns: Indices) -> Forecast:
        """Return the forecast for pairs of a user in the batch and an item."""
        known = self._known(audience.histories)
        new = (columns >= self._width) | (known.lengths[members] == 0)
        rows = audience.fitted[members]
        pieces: list[Piece] = []
        if len(at := np.flatnonzero(~new & (rows >= 0))):
            pieces.append((at, self.blend.predict(None, (rows[at], columns[at]))))
        if len(at := np.flatnonzero(~new & (rows < 0))):
            changed, places = np.unique(members[at], return_inverse=True)
            pieces.append((at, self.blend.predict(self._grid(known.take(changed)), (places, columns[at]))))
        if len(at := np.flatnonzero(new)):
            mean, variance = self._cold_start(audience.histories, members[at], columns[at])
            bars = student_bars(torch.from_numpy(mean), torch.from_numpy(STUDENT_SCALE * np.sqrt(variance)))
            pieces.append((at, bars.rescaled(*self.units)))
        return Forecast(Piecewise(len(members), pieces), self.shifts[columns])

    def user_vectors(self, audience: UserBatch) -> Floats:
        """Return vectors whose products with `item_vectors` are the draft's ratings in standard units."""
        vectors = self.blend.shortlister.user_vectors(None)[audience.fitted]
        if len(changed := np.flatnonzero(audience.fitted < 0)):
            vectors[changed] = self.blend.shortlister.user_vectors(
                self._grid(self._known(audience.histories).take(changed))
            )
        return np.asarray(vectors)

    @cached_property
    def item_vectors(self) -> Floats:
        """The items' vectors. That of a new item is the mean of the others, weighted by their numbers of users."""
        fitted = self.blend.shortlister.item_vectors()
        vectors = np.tile(np.average(fitted, 0, self.fitted.audiences), (len(self.shifts), 1))
        vectors[: self._width] = fitted[:-1]
        vectors[:, 0] += self.shifts / (self.units[1] or np.inf)
        return vectors

    @property
    def _width(self) -> int:
        return self.fitted.shape[1] - 1

    def _known(self, histories: Histories) -> Histories:
        """Return only the ratings of the items that were fitted on."""
        return histories.select(histories.columns < self._width)

    def _grid(self, histories: Histories) -> Grid:
        return _grid(replace(histories, values=self.clip(histories.values)), self._width + 1, None)

    def _standard(self, histories: Histories) -> Floats:
        return (self.clip(histories.values) - self.units[0]) / (self.units[1] or np.inf)

    @cached_property
    def _users(self) -> RandomEffects:
        return RandomEffects.fit(self.fitted.rows, self._standard(self.fitted))

    @cached_property
    def _items(self) -> RandomEffects:
        return RandomEffects.fit(self.fitted.columns, self._standard(self.fitted))

    @cached_property
    def _by_item(self) -> Floats:
        cells = self.fitted.columns, self._standard(self.fitted)
        return np.array(RandomEffects.fit(*cells, trend=True).next_rating(*cells, self._width + 1))

    def _cold_start(self, histories: Histories, members: Indices, columns: Indices) -> Floats:
        """Return the mean and variance in standard units: the user's for a new item, and otherwise the item's."""
        by_user = np.array(self._users.next_rating(histories.rows, self._standard(histories), histories.shape[0]))
        return np.where(columns < self._width, self._by_item[:, columns.clip(max=self._width)], by_user[:, members])


def _grid(histories: Histories, width: int, seed: int | None) -> Grid:
    """Return the shuffled grid. The experts read only the first cells of a long line, which must be a fair sample."""
    if seed is None:  # by item alone, so that no user's sample depends on who else is asked about
        order = np.argsort(np.random.default_rng(0).permutation(width)[histories.columns], kind="stable")
    else:
        order = np.random.default_rng(seed).permutation(len(histories))
    cells = histories.rows[order], histories.columns[order], histories.values[order]
    return Grid.of(Triples(*cells, (histories.shape[0], width)))
