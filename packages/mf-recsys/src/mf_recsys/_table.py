"""Ratings, checked and laid out as a sparse grid."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mf_core import InputError, InputWarning
from mf_core._grid import Floats
from mf_core._ratings.triples import Triples

from ._ids import Ids


def settle(triples: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows with no rating, and all but the last rating of each pair."""
    rated = triples[triples["rating"].notna()]
    if rated.empty:
        raise InputError("there are no ratings; at least one is needed")
    repeated = rated.duplicated(["user", "item"], keep="last")
    if repeated.any():
        message = f"{repeated.sum():,} of the ratings were replaced by a later rating of the same user and item"
        warnings.warn(message, InputWarning, stacklevel=3)
    return rated[~repeated]


@dataclass(frozen=True, eq=False)
class RatingTable:
    users: Ids
    items: Ids
    ratings: Triples  # with an empty last row and column, for unknown ids

    @classmethod
    def of(cls, triples: pd.DataFrame, seed: int) -> "RatingTable":
        """From the output of `settle`."""
        users, items = Ids.of("user", triples["user"]), Ids.of("item", triples["item"])
        rows, columns = users.positions(triples["user"]), items.positions(triples["item"])
        # A long line is capped at its first cells, which must be a fair sample whatever the input's order.
        order = np.lexsort((columns, rows))[np.random.default_rng(seed).permutation(len(rows))]
        values = triples["rating"].to_numpy(float)[order]
        return cls(users, items, Triples(rows[order], columns[order], values, (len(users) + 1, len(items) + 1)))

    @cached_property
    def levels(self) -> Floats:
        return np.unique(self.ratings.values)

    def clip(self, ratings: Floats) -> Floats:
        return np.asarray(ratings.clip(self.levels[0], self.levels[-1]))

    @cached_property
    def seen(self) -> csr_array:
        return self.ratings.matrix(np.ones(len(self.ratings.values)))
