"""The items that each user interacted with, as the rows of a sparse grid."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mf_core.base import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Histories:
    """Users' histories. Each array has one entry for each pair, in order of row and then of column."""

    rows: Indices
    columns: Indices
    values: Floats  # ratings or counts
    times: Indices  # of the pair's latest event. Only their order counts, and all are equal where none are known
    elapsed: Floats  # since that event, in the periods of `Log`
    occasions: NDArray[np.float32]  # (pairs, half-lives): the moments at which the pair occurred, each decayed by age
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lengths(self) -> Indices:
        return np.bincount(self.rows, minlength=self.shape[0])

    @cached_property
    def audiences(self) -> Indices:
        """The number of users who interacted with each item."""
        return np.bincount(self.columns, minlength=self.shape[1])

    @cached_property
    def starts(self) -> Indices:
        return np.r_[0, self.lengths.cumsum()]

    @cached_property
    def timed(self) -> bool:
        return bool(np.diff(self.times)[np.diff(self.rows) == 0].any())

    @cached_property
    def repeat_share(self) -> float:
        """The share of all occasions on which a user came back to an item."""
        return float(1 - len(self) / self.occasions[:, -1].sum(dtype=float))

    @cached_property
    def ages(self) -> Floats:
        """For each pair, the number of the user's pairs that came later. Those of the same moment count half."""
        keys = self._keys()
        ordered = np.sort(keys)
        middle = (ordered.searchsorted(keys) + ordered.searchsorted(keys, "right") + 1) / 2
        return np.asarray(self.starts[self.rows + 1] - middle)

    @property
    def earlier(self) -> Indices:
        """For each pair, the number of the user's pairs that came at an earlier moment."""
        keys = self._keys()
        return np.asarray(np.sort(keys).searchsorted(keys) - self.starts[self.rows])

    def places(self, rng: np.random.Generator) -> Indices:
        """Return each pair's place in its row, counted from the latest. Ties in time are broken at random."""
        shuffled = rng.permutation(len(self))
        keys = self._keys()
        places = np.empty(len(self), np.int64)
        places[shuffled[np.argsort(keys[shuffled], kind="stable")]] = np.arange(len(self))
        return np.asarray(self.starts[self.rows + 1] - 1 - places)

    def take(self, rows: Indices) -> "Histories":
        lengths = self.lengths[rows]
        members = np.arange(len(rows)).repeat(lengths)
        at = np.arange(len(members)) + (self.starts[rows + 1] - lengths.cumsum())[members]
        return replace(self.select(at), rows=members, shape=(len(rows), self.shape[1]))

    def select(self, pairs: Mask | Indices) -> "Histories":
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "shape"}
        return replace(self, **{name: array[pairs] for name, array in arrays.items()})

    def totals(self, entries: NDArray[np.floating]) -> Floats:
        """Return the sum of `entries` in each row."""
        return np.asarray(np.bincount(self.rows, entries, self.shape[0]), float)

    def matrix(self, entries: NDArray[np.floating] | float = 1.0) -> csr_array:
        """Return the sparse matrix with these `entries`, in single precision."""
        data = np.full(len(self), entries, np.float32)
        return csr_array((data, self.columns.astype(np.int32), self.starts.astype(np.int32)), self.shape)

    def _keys(self) -> Indices:
        """Return numbers that order the pairs by row and then by time."""
        return np.asarray(self.rows * (self.times.max(initial=0) + 1) + self.times)
