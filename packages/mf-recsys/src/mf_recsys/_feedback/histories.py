"""The items that each user interacted with, as the rows of a sparse grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask

from .feedback import Feedback
from .ids import Ids


@dataclass(frozen=True, eq=False)
class Histories:
    """Users' histories. Each array has one entry for each pair, in order of row and then of column."""

    rows: Indices
    columns: Indices
    values: Floats  # ratings or counts
    times: Indices  # only their order counts; all equal where none are known
    shape: tuple[int, int]

    @classmethod
    def of(
        cls, rows: Indices, columns: Indices, values: Floats, times: Indices, shape: tuple[int, int], counts: bool
    ) -> "Histories":
        """Make histories in which a repeated pair has its latest time, and its counts' sum or its last rating."""
        keys = rows * shape[1] + columns
        order = np.argsort(keys, kind="stable")
        first = np.flatnonzero(np.diff(keys[order], prepend=-1))
        last = order[np.r_[first, len(keys)][1:] - 1]
        merged = np.add.reduceat(values[order], first) if counts else values[last]
        return cls(rows[last], columns[last], merged, np.maximum.reduceat(times[order], first), shape)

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
    def ages(self) -> Floats:
        """For each pair, the number of the user's pairs that came later. Those of the same moment count half."""
        keys = self.rows * (self.times.max(initial=0) + 1) + self.times
        ordered = np.sort(keys)
        middle = (ordered.searchsorted(keys) + ordered.searchsorted(keys, "right") + 1) / 2
        return np.asarray(self.starts[self.rows + 1] - middle)

    def places(self, rng: np.random.Generator) -> Indices:
        """Return each pair's place in its row, counted from the latest. Ties in time are broken at random."""
        shuffled = rng.permutation(len(self))
        keys = self.rows * (self.times.max(initial=0) + 1) + self.times
        places = np.empty(len(self), np.int64)
        places[shuffled[np.argsort(keys[shuffled], kind="stable")]] = np.arange(len(self))
        return np.asarray(self.starts[self.rows + 1] - 1 - places)

    def take(self, rows: Indices) -> "Histories":
        lengths = self.lengths[rows]
        members = np.arange(len(rows)).repeat(lengths)
        at = np.arange(len(members)) + (self.starts[rows + 1] - lengths.cumsum())[members]
        return Histories(members, self.columns[at], self.values[at], self.times[at], (len(rows), self.shape[1]))

    def select(self, pairs: Mask) -> "Histories":
        return Histories(self.rows[pairs], self.columns[pairs], self.values[pairs], self.times[pairs], self.shape)

    def totals(self, entries: Floats) -> Floats:
        """Return the sum of `entries` in each row."""
        return np.asarray(np.bincount(self.rows, entries, self.shape[0]), float)

    def matrix(self, entries: Floats | float = 1.0) -> csr_array:
        """Return the sparse matrix with these `entries`, in single precision."""
        data = np.full(len(self), entries, np.float32)
        return csr_array((data, self.columns.astype(np.int32), self.starts.astype(np.int32)), self.shape)


@dataclass(frozen=True, eq=False)
class FeedbackGrid:
    users: Ids
    items: Ids
    histories: Histories  # with an empty last row and column, for unknown ids

    @classmethod
    def of(cls, feedback: Feedback) -> "FeedbackGrid":
        if feedback.rows.empty:
            raise InputError(f"there are no {feedback.noun}; at least one is needed")
        users, items = (Ids.of(role, feedback.rows[role], feedback.noun) for role in ("user", "item"))
        return cls(users, items, _histories(users, items, _arrays(users, items, feedback), feedback.implicit))

    def extended(self, added: Feedback) -> "FeedbackGrid":
        """Return the grid with the `added` feedback, which counts as later. Known ids keep their positions."""
        users = self.users.extended(added.rows["user"])
        items = self.items.extended(added.rows["item"])
        old = self.histories
        rows, columns, values, times = _arrays(users, items, added)
        pairs = (old.rows, rows), (old.columns, columns), (old.values, values), (old.times, times + old.times.max() + 1)
        return FeedbackGrid(
            users, items, _histories(users, items, [np.concatenate(pair) for pair in pairs], added.implicit)
        )


def _arrays(users: Ids, items: Ids, feedback: Feedback) -> list[np.ndarray]:
    rows = feedback.rows
    values, times = rows["rating"].to_numpy(float), rows["time"].to_numpy(np.int64)
    return [users.positions(rows["user"]), items.positions(rows["item"]), values, times]


def _histories(users: Ids, items: Ids, arrays: list[np.ndarray], implicit: bool) -> Histories:
    rows, columns, values, times = arrays
    return Histories.of(rows, columns, values, times, (len(users) + 1, len(items) + 1), counts=implicit)
