"""The distribution of any rating: from the experts, and for what is new from the rest of its row or column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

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

from ._histories import Histories
from ._strangers import Lines

STUDENT_SCALE = 0.82  # of a deviation: the Student-t then has a normal's 90% interval


@dataclass(frozen=True)
class Audience:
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
class RatingModel:
    fitted: Histories  # the last row and column are empty, and stand for unknown ids
    blend: Blend
    shifts: Floats  # (items,): what ratings that came after the fit say of each item

    @classmethod
    def fit(cls, histories: Histories, model: Model, run: Run) -> "RatingModel":
        blend = Blend(_grid(histories, histories.shape[1], run.seed), model, run)
        return cls(histories, blend, np.zeros(histories.shape[1]))

    def extended(self, histories: Histories, added: Histories) -> "RatingModel":
        """Return the model with each item moved by its shrunken mean error on the `added` ratings.

        `histories` must include those ratings.
        """
        users, members = np.unique(added.rows, return_inverse=True)
        rows, widened = users.clip(max=self.fitted.shape[0] - 1), replace(self, shifts=np.zeros(histories.shape[1]))
        before = widened.forecast(Audience(self.fitted.take(rows), rows), members, added.columns)
        errors = self.clip(added.values) - before.mean()
        habits = np.bincount(members, errors) / (histories.lengths[users] + self._users.firmness)
        totals = np.bincount(added.columns, errors - habits[members], histories.shape[1])
        return replace(self, shifts=totals / (histories.audiences + self._items.firmness))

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
    def forecast(self, audience: Audience, members: Indices, columns: Indices) -> Forecast:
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
            mean, variance = self._with_a_stranger(audience.histories, members[at], columns[at])
            bars = student_bars(torch.from_numpy(mean), torch.from_numpy(STUDENT_SCALE * np.sqrt(variance)))
            pieces.append((at, bars.rescaled(*self.units)))
        return Forecast(Piecewise(len(members), pieces), self.shifts[columns])

    def user_vectors(self, audience: Audience) -> Floats:
        """Return vectors whose products with `item_vectors` are the draft's ratings in standard units."""
        vectors = self._draft.user_vectors(None)[audience.fitted]
        if len(changed := np.flatnonzero(audience.fitted < 0)):
            vectors[changed] = self._draft.user_vectors(self._grid(self._known(audience.histories).take(changed)))
        return np.asarray(vectors)

    @cached_property
    def item_vectors(self) -> Floats:
        """The items' vectors. That of a new item is the mean of the others, weighted by their numbers of users."""
        fitted = self._draft.item_vectors()
        vectors = np.tile(np.average(fitted, 0, self.fitted.audiences), (len(self.shifts), 1))
        vectors[: self._width] = fitted[:-1]
        vectors[:, 0] += self.shifts / (self.units[1] or np.inf)
        return vectors

    @property
    def _draft(self) -> Any:
        return cast(Any, self.blend.shortlister)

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
    def _users(self) -> Lines:
        return Lines.fit(self.fitted.rows, self._standard(self.fitted))

    @cached_property
    def _items(self) -> Lines:
        return Lines.fit(self.fitted.columns, self._standard(self.fitted))

    @cached_property
    def _by_item(self) -> Floats:
        cells = self.fitted.columns, self._standard(self.fitted)
        return np.array(Lines.fit(*cells, trend=True).next_rating(*cells, self._width + 1))

    def _with_a_stranger(self, histories: Histories, members: Indices, columns: Indices) -> Floats:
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
