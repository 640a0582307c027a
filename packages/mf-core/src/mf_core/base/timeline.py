"""When each row of a grid was observed, and of whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Timeline:
    """All but `rows` and `joined` expect the rows in order of subject, and then of time."""

    time: Floats  # (rows,), in any unit; seconds, if there is a clock
    subject: Indices
    clock: Floats | None = None  # of dates: seconds since 1970 on the local wall clock, which seasons follow

    def __len__(self) -> int:
        return len(self.time)

    def rows(self, chosen: Indices | Mask | slice) -> "Timeline":
        return Timeline(self.time[chosen], self.subject[chosen], None if self.clock is None else self.clock[chosen])

    def joined(self, later: "Timeline") -> "Timeline":
        clock = None if self.clock is None or later.clock is None else np.r_[self.clock, later.clock]
        return Timeline(np.r_[self.time, later.time], np.r_[self.subject, later.subject], clock)

    @cached_property
    def starts(self) -> Mask:
        """Each subject's first row."""
        return np.asarray(np.r_[True, self.subject[1:] != self.subject[:-1]])

    @cached_property
    def spell(self) -> Indices:
        """Each row's subject, numbered from zero."""
        return self.starts.cumsum() - 1

    @cached_property
    def waits(self) -> Floats:
        """The time since the subject's previous row; infinite at its first."""
        return np.where(self.starts, np.inf, np.diff(self.time, prepend=self.time[0]))

    @cached_property
    def step(self) -> float:
        """The usual wait."""
        waits = self.waits[np.isfinite(self.waits) & (self.waits > 0)]
        return float(np.quantile(waits, 0.5, method="lower")) if len(waits) else 1.0

    @cached_property
    def span(self) -> float:
        """The time that the longest subject covers."""
        return float(np.bincount(self.spell, np.where(self.starts, 0, self.waits)).max())

    def neighbours(self, observed: Mask) -> tuple[Indices, Indices]:
        """Return, for each cell, the rows of its subject's previous and next observed cells in that column, or −1."""
        count = len(self)
        rows = np.arange(count)[:, None]
        before, after = np.full((2, *observed.shape), -1)
        before[1:] = np.maximum.accumulate(np.where(observed, rows, -1))[:-1]
        after[:-1] = np.minimum.accumulate(np.where(observed, rows, count)[::-1])[::-1][1:]
        after[after == count] = -1
        own = self.spell[:, None]
        return np.where(self.spell[before] == own, before, -1), np.where(self.spell[after] == own, after, -1)

    def subject_means(self, values: Floats) -> Floats:
        """Return, for each cell, the mean of its subject's observed cells in that column, or zero if there is none."""
        first = np.flatnonzero(self.starts)
        counts = np.add.reduceat(~np.isnan(values), first, dtype=int)
        return np.asarray((np.add.reduceat(np.nan_to_num(values), first) / counts.clip(min=1))[self.spell])
