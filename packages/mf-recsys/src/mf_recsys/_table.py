"""Feedback laid out as a sparse grid, with the ids of its rows and columns."""

from dataclasses import dataclass

import numpy as np

from mf_core import InputError

from ._feedback import Feedback
from ._histories import Histories
from ._ids import Ids


@dataclass(frozen=True, eq=False)
class Table:
    users: Ids
    items: Ids
    histories: Histories  # with an empty last row and column, for unknown ids

    @classmethod
    def of(cls, feedback: Feedback) -> "Table":
        if feedback.rows.empty:
            raise InputError(f"there are no {feedback.noun}; at least one is needed")
        users, items = (Ids.of(role, feedback.rows[role], feedback.noun) for role in ("user", "item"))
        return cls(users, items, _histories(users, items, _arrays(users, items, feedback), feedback.implicit))

    def extended(self, added: Feedback) -> "Table":
        """Return the grid with the `added` feedback, which counts as later. Known ids keep their positions."""
        users, items, old = (
            self.users.extended(added.rows["user"]),
            self.items.extended(added.rows["item"]),
            self.histories,
        )
        rows, columns, values, times = _arrays(users, items, added)
        pairs = (old.rows, rows), (old.columns, columns), (old.values, values), (old.times, times + old.times.max() + 1)
        return Table(users, items, _histories(users, items, [np.concatenate(pair) for pair in pairs], added.implicit))


def _arrays(users: Ids, items: Ids, feedback: Feedback) -> list[np.ndarray]:
    rows = feedback.rows
    values, times = rows["rating"].to_numpy(float), rows["time"].to_numpy(np.int64)
    return [users.positions(rows["user"]), items.positions(rows["item"]), values, times]


def _histories(users: Ids, items: Ids, arrays: list[np.ndarray], implicit: bool) -> Histories:
    rows, columns, values, times = arrays
    return Histories.of(rows, columns, values, times, (len(users) + 1, len(items) + 1), counts=implicit)
