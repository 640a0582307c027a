"""Writing a file's fills as its columns are written, and saying how each column was treated."""

from decimal import Decimal

import numpy as np

from mf_core.base import Floats, Indices, counted

from .._schema.columns import Labels, Numbers, Passed
from .._schema.schema import Schema
from .._schema.support import Support, decimals_of

MOST_CELLS = 500  # the most cells of a column from which its decimals are told
MOST_PLACES = 22  # ten to a higher power is not an exact float


class Precision:
    def __init__(self, schema: Schema, context: Floats, censored: Indices) -> None:
        """`censored` counts the censored cells of each column."""
        self._schema = schema
        self._censored = censored
        self.levels: dict[int, Support] = {}
        self._places: dict[int, int] = {}
        self._least: dict[int, float] = {}
        for index, (column, codes) in enumerate(zip(schema.columns, context.T, strict=True)):
            cells = codes[~np.isnan(codes)]
            if not isinstance(column, Numbers) or not len(cells):
                continue
            support = Support.infer(column, cells)
            if support.levels and index not in schema.derived:
                self.levels[index] = support.with_zero()
            elif (places := _places(np.unique(cells))) <= MOST_PLACES:
                self._places[index] = places
                if cells.min() > 0 == column.low and index not in schema.derived:  # positive, and so never 0
                    self._least[index] = 1 / 10**places

    def round(self, index: int, codes: Floats) -> Floats:
        if index in self.levels:
            return self.levels[index].nearest(codes)
        if index not in self._places:
            return codes
        return codes.round(self._places[index]).clip(min=self._least.get(index, -np.inf)) + 0.0

    def describe(self, index: int) -> str:
        column = self._schema.columns[index]
        if index in self._schema.derived:
            words = f"computed as {self._schema.derived[index]}"
        elif isinstance(column, Passed):
            return "left alone" + f" ({column.reason})" * (column.reason != "asked")
        elif isinstance(column, Labels):
            words = counted(len(column.levels), "label")
        elif index in self.levels:
            levels = self.levels[index].levels
            words = f"{counted(len(levels), 'value')}, {levels[0]:.10g} to {levels[-1]:.10g}"
        elif isinstance(column, Numbers):
            places = self._places.get(index, MOST_PLACES)
            words = (
                "numbers" if places > 8 else f"numbers to {counted(places, 'decimal')}" if places else "whole numbers"
            )
        else:
            words = "durations" if column.duration else "dates"
        if isinstance(column, Numbers) and column.period:
            words = f"angles, with a turn of {column.period:.4g}"
        if self._censored[index]:
            words += ", with censored cells"
        return words + (f", where {self._schema.where[index]}" if index in self._schema.where else "")


def _places(values: Floats) -> int:
    """Return the decimals of nine in ten, so that a few computed cells such as 0.30000000000000004 do not decide."""
    if (places := decimals_of(values)) is not None:
        return places
    if np.abs(values).max() > 1e15:
        return MOST_PLACES + 1
    some = values[:: -(-len(values) // MOST_CELLS)]
    own = [-int(Decimal(f"{value:.15g}").as_tuple().exponent) for value in some]
    return max(0, int(np.quantile(own, 0.9, method="higher")))
