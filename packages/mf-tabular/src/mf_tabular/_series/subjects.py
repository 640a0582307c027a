"""What never changes within a subject. It is copied, or else filled once, in a table with a row for each subject."""

from functools import cached_property

import numpy as np
import pandas as pd

from mf_core.base import Floats, Indices, Timeline

from .._columns import Passed
from .._filler import CodeFiller

LEAST_EVIDENCE = 6.0  # chance makes a column so steady about once in e⁶


class Subjects:
    def __init__(self, rows: CodeFiller, codes: Floats, timeline: Timeline, past_only: bool) -> None:
        """`rows` describes the columns of `codes`."""
        self._rows, self._codes, self._timeline, self._past_only = rows, codes, timeline, past_only
        several = np.ptp(timeline.subject) > 0
        self.fixed = [i for i in rows.used if several and _never_changes(pd.Series(codes[:, i], timeline.subject))]

    def copied(self, codes: Floats, timeline: Timeline) -> Floats:
        if not self.fixed:
            return codes
        both = self._timeline.joined(timeline)
        cells = pd.DataFrame(np.vstack([self._codes[:, self.fixed], codes[:, self.fixed]]))
        cells = cells.iloc[both.time.argsort(kind="stable")].groupby(pd.Series(both.subject)).ffill()
        if not self._past_only:
            cells = cells.groupby(pd.Series(both.subject)).bfill()
        copied = codes.copy()
        copied[:, self.fixed] = cells.sort_index().to_numpy()[len(self._codes) :]
        return copied

    def unknown(self, copied: Floats) -> Indices:
        """Return the rows that still lack a fixed cell. Those that may read only their past are answered row by row."""
        return np.flatnonzero(np.isnan(copied[:, self.fixed]).any(1) & (not self._past_only))

    def table(self, codes: Floats, timeline: Timeline) -> Floats:
        """Return the fixed columns, and the means of the others."""
        cells = pd.DataFrame(codes).groupby(timeline.subject)
        table = cells.mean()
        table[self.fixed] = cells[self.fixed].first()
        return table.to_numpy()

    @staticmethod
    def places(timeline: Timeline) -> Indices:
        """Return the position of each row's subject in its `table`."""
        return np.unique(timeline.subject, return_inverse=True)[1]

    @cached_property
    def filler(self) -> CodeFiller:
        rows = self._rows
        columns = [
            Passed("varies") if i in rows.labels and i not in self.fixed else c for i, c in enumerate(rows.columns)
        ]
        return CodeFiller(columns, self.table(self._codes, self._timeline), rows.settings, rows.used)


def _never_changes(cells: pd.Series) -> bool:
    """Tell whether cells, indexed by subject, are the same within each subject beyond what chance would give."""
    cells = cells.dropna()
    subjects = cells.groupby(level=0)
    if (subjects.max() > subjects.min()).any():
        return False
    agreement = (subjects.first().value_counts(normalize=True) ** 2).sum()
    return bool((len(cells) - subjects.ngroups) * -np.log(agreement) >= LEAST_EVIDENCE)
