"""Each cell's bounds: its column's own, and those that other cells of its row set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask

from .columns import Column, Numbers, Times

Order = tuple[int, int]  # two columns, of which the first never exceeds the second


class Bounds:
    def __init__(self, columns: Sequence[Column], orders: Sequence[Order] = ()) -> None:
        ends = [(c.low, c.high) if isinstance(c, Numbers | Times) else (-np.inf, np.inf) for c in columns]
        self._low, self._high = np.array(ends).T
        self._orders = orders
        self._ordered = np.isin(np.arange(len(columns)), orders)

    def at(self, known: Floats) -> tuple[Floats, Floats]:
        """Return each gap's least and greatest value. An order binds both of its columns, and carries on
        through a gap.
        """
        gaps = np.isnan(known)
        low, high = np.where(gaps, self._low, known), np.where(gaps, self._high, known)
        for lesser, greater in [*self._orders] * len(self._orders):
            low[:, greater] = np.where(gaps[:, greater], low[:, [lesser, greater]].max(1), low[:, greater])
            high[:, lesser] = np.where(gaps[:, lesser], high[:, [lesser, greater]].min(1), high[:, lesser])
        return np.minimum(low, high), high

    def turns(self, wanted: Mask) -> Iterator[Mask]:
        """Yield the cells in groups, so that two which may bound each other are settled one after the other."""
        turn = (wanted & self._ordered).cumsum(1) * self._ordered
        return (wanted & (turn.clip(min=1) == number) for number in range(1, turn.max(initial=1) + 1))

    def clip(self, given: Floats, filled: Floats) -> Floats:
        """Return `given` with its gaps from `filled`, each moved to the nearest value within its bounds."""
        known = given.copy()
        for now in self.turns(np.isnan(given) & ~np.isnan(filled)):
            known[now] = filled.clip(*self.at(known))[now]
        return known


def read_bounds(
    names: Sequence[Any], columns: Sequence[Column], bounds: Mapping[int, Any]
) -> tuple[list[Column], list[Order]]:
    """Return the columns with the user's (low, high) in place of their own. A side is a value, a column's
    name or None.
    """
    bounded, orders = list(columns), []
    for index, pair in bounds.items():
        column, name = columns[index], names[index]
        if not isinstance(column, Numbers | Times):
            raise InputError(f"column {name!r} holds neither numbers nor dates, so it cannot have bounds")
        ends = [column.low, column.high]
        try:
            for side, bound in zip((0, 1), pair, strict=True):
                if isinstance(bound, str) and bound in names and pd.isna(pd.to_numeric(bound, errors="coerce")):
                    orders.append((index, names.index(bound)) if side else (names.index(bound), index))
                else:
                    ends[side] = np.nan if bound in (None, np.inf, -np.inf) else column.read(pd.Series([bound]))[0]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the bounds of column {name!r} must be a pair (low, high) of values or columns' names, got {pair!r}"
            ) from error
        low, high = ends
        if low > high or (isinstance(column, Numbers) and column.whole and np.ceil(low) > np.floor(high)):
            raise InputError(f"no value of column {name!r} lies within its bounds {pair!r}")
        bounded[index] = replace(column, low=float(np.fmax(low, -np.inf)), high=float(np.fmin(high, np.inf)))
    for lesser, greater in orders:
        kinds = {(type(columns[index]), getattr(columns[index], "duration", None)) for index in (lesser, greater)}
        if len(kinds) > 1 or lesser == greater:
            raise InputError(
                f"columns {names[lesser]!r} and {names[greater]!r} cannot bound each other; "
                "they must be two columns of numbers, of dates or of durations"
            )
    return bounded, orders
