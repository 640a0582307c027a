"""A table's codes as they are drawn, so that whatever completes them gives values that the columns can take.

Numbers with a few levels become labels, a skewed column goes on its own scale, and a column with a spike
gains a label that says whether it is zero. Those flags come last; every other column keeps its position.
"""

from collections.abc import Sequence

import numpy as np

from mf_core.base import Floats, Mask
from mf_core.plugins import Settings

from .._fill.filler import CodeFiller
from .._schema.columns import Column, Labels, Numbers
from .._schema.support import Support


class Recoding:
    def __init__(self, columns: Sequence[Column], codes: Floats) -> None:
        self.supports = [Support.infer(column, cells) for column, cells in zip(columns, codes.T, strict=True)]
        self.spiked = [index for index, support in enumerate(self.supports) if support.spike]
        self.sources = [*range(len(columns)), *self.spiked]  # of each recoded column
        self.codes = self.encode(codes)
        self.columns: list[Column] = []
        for place, (index, cells) in enumerate(zip(self.sources, self.codes.T, strict=True)):
            if place != index or self.supports[index].choice:
                counts = np.bincount(cells[~np.isnan(cells)].astype(int)).tolist()
                self.columns.append(Labels(tuple(counts), False, len(counts), tuple(range(len(counts)))))
            else:
                own = columns[index]
                self.columns.append(Numbers(period=own.period, start=own.start) if isinstance(own, Numbers) else own)
        self._reader = CodeFiller(self.columns, self.codes, Settings())  # it is never fitted
        expanded = self._reader.grid(self.codes[:0]).indicators.sources
        self.number_sources = np.array(self.sources)[np.array(self._reader.sources, int)[expanded]]

    def numbers(self, recoded: Floats) -> Floats:
        """Return recoded rows as plain numbers, which come from the columns in `number_sources`."""
        return self._reader.grid(recoded).expanded.values

    def encode(self, codes: Floats) -> Floats:
        recoded = codes[:, self.sources]
        for index, support in enumerate(self.supports):
            cells = codes[:, index]
            unknown = np.isnan(cells) | (support.spike & (cells == 0)) | ((support.power == 0) & (cells <= 0))
            own = support.position(cells) if support.choice else support.scaled(cells)
            recoded[:, index] = np.where(unknown, np.nan, own)
        recoded[:, len(self.supports) :] = np.sign(np.abs(codes[:, self.spiked]))
        return recoded

    def settled(self, place: int, labels: Floats) -> Floats:
        """Return what these labels of a recoded column make the cells of its source; NaN if an amount is
        still to come.
        """
        support = self.supports[self.sources[place]]
        if support.spike:
            return np.where(labels == 0, 0.0, np.nan)
        return np.take(support.levels, labels.astype(int)) if support.choice else labels

    def allowed(self, place: int, low: Floats, high: Floats) -> Mask:
        """Mark the labels of a recoded column (rows, labels) that suit each row's bounds on its source."""
        support = self.supports[self.sources[place]]
        if support.spike:
            least, most = support.within(low, high)
            return np.column_stack([(low <= 0) & (high >= 0), (least != 0) | (most != 0)])
        levels = np.array(support.levels)
        return (low[:, None] <= levels) & (levels <= high[:, None]) if support.choice else np.ones((len(low), 1), bool)
