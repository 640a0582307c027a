"""Every event or rating by position, on a clock that ticks once for each of them.

Such a clock needs no unit, and neither a closed week nor a mistyped year can stretch it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask

from .feedback import Feedback
from .histories import Histories
from .ids import Ids

PERIOD_SHARE = 0.09  # a period is this share of the log, or a month of a year; it beat 0.04 and 0.06 on a retail log
HALF_LIVES = 1.0, 4.0, np.inf  # of a pair's occasions, in periods


@dataclass(frozen=True, eq=False)
class Log:
    """Events or ratings. Each array has one entry for each, in order of row, of column and then of time."""

    rows: Indices
    columns: Indices
    values: Floats
    times: Indices  # positions in `moments`
    elapsed: Floats  # the number of later entries, in periods
    arrivals: Indices  # each entry's position as it was given
    moments: Floats  # the distinct times, in order
    shape: tuple[int, int]
    counts: bool  # whether a repeated pair's values add up; otherwise its latest counts

    @classmethod
    def of(
        cls, rows: Indices, columns: Indices, values: Floats, times: Floats, shape: tuple[int, int], counts: bool
    ) -> "Log":
        moments, ranks, sizes = np.unique(times, return_inverse=True, return_counts=True)
        elapsed = (len(ranks) - sizes.cumsum())[ranks] / (PERIOD_SHARE * max(len(ranks), 1))
        order = np.lexsort((ranks, rows * shape[1] + columns))
        entries = rows[order], columns[order], values[order], ranks[order], elapsed[order]
        return cls(*entries, order, moments, shape, counts)

    def select(self, entries: Mask) -> "Log":
        arrays = {name: getattr(self, name) for name in ("rows", "columns", "values", "times", "elapsed", "arrivals")}
        return replace(self, **{name: array[entries] for name, array in arrays.items()})

    def rewound(self, periods: float) -> "Log":
        """Return the log as it looked this many periods ago. What came since counts as having just happened."""
        return replace(self, elapsed=(self.elapsed - periods).clip(min=0))

    @cached_property
    def opens_pair(self) -> Mask:
        """Whether each entry is the first of its pair."""
        return np.asarray(np.diff(self.rows * self.shape[1] + self.columns, prepend=-1) != 0)

    @cached_property
    def latest(self) -> Indices:
        """The position of each pair's latest entry."""
        return np.flatnonzero(np.roll(self.opens_pair, -1))

    @cached_property
    def histories(self) -> Histories:
        first, last = np.flatnonzero(self.opens_pair), self.latest
        values = np.add.reduceat(self.values, first) if self.counts else self.values[last]
        distinct = (self.opens_pair | (np.diff(self.times, prepend=-1) != 0)) if self.counts else self.opens_pair
        decayed = [np.add.reduceat(distinct * 0.5 ** (self.elapsed / life), first) for life in HALF_LIVES]
        occasions = np.stack(decayed, 1, dtype=np.float32)
        return Histories(
            self.rows[last], self.columns[last], values, self.times[last], self.elapsed[last], occasions, self.shape
        )


@dataclass(frozen=True, eq=False)
class FeedbackGrid:
    users: Ids
    items: Ids
    log: Log  # with an empty last row and column, for unknown ids

    @classmethod
    def of(cls, feedback: Feedback) -> "FeedbackGrid":
        if feedback.rows.empty:
            raise InputError(f"there are no {feedback.noun}; at least one is needed")
        users, items = (Ids.of(role, feedback.rows[role], feedback.noun) for role in ("user", "item"))
        shape = len(users) + 1, len(items) + 1
        return cls(users, items, Log.of(*_entries(users, items, feedback), shape, feedback.implicit))

    def extended(self, added: Feedback) -> "FeedbackGrid":
        """Return the grid with the `added` feedback. Known ids keep their positions."""
        users = self.users.extended(added.rows["user"])
        items = self.items.extended(added.rows["item"])
        old = self.log.rows, self.log.columns, self.log.values, self.log.moments[self.log.times]
        both: list[Any] = [np.concatenate(pair) for pair in zip(old, _entries(users, items, added), strict=True)]
        rows, columns, values, times = both
        shape = len(users) + 1, len(items) + 1
        return FeedbackGrid(users, items, Log.of(rows, columns, values, times, shape, added.implicit))

    @property
    def histories(self) -> Histories:
        return self.log.histories


def _entries(users: Ids, items: Ids, feedback: Feedback) -> tuple[Indices, Indices, Floats, Floats]:
    rows = feedback.rows
    values, times = rows["rating"].to_numpy(float), rows["time"].to_numpy(float)
    return users.positions(rows["user"]), items.positions(rows["item"]), values, times
