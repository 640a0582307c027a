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
PILE = 0.02  # cells pile up on a bound if more than this share of them equal it, as for a spike in `Support`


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

    def cuts(self, known: Floats, fitted: Floats, stated: Sequence[int]) -> tuple[Floats, Floats]:
        """Return where each gap's distribution is truncated: at the bounds of the `stated` columns and of the orders.

        A bound on which `fitted` cells pile up, as at the end of a scale, cuts nothing: what is past it belongs on it.
        """
        low, high = self.at(known)
        for index in range(known.shape[1]):
            if index not in stated and not self._ordered[index]:
                low[:, index], high[:, index] = -np.inf, np.inf
                continue
            cells = fitted[~np.isnan(fitted[:, index])]
            ends = self.at(np.where(np.arange(known.shape[1]) == index, np.nan, cells))
            for cut, end, open_end in zip((low, high), ends, (-np.inf, np.inf), strict=True):
                if (cells[:, index] == end[:, index]).sum() > max(1, PILE * len(cells)):
                    cut[:, index] = open_end
        return low, high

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


def named_column(names: Sequence[Any], bound: Any) -> int | None:
    """Return the position of the column that a side of a bound names, or None if it is a value."""
    named = isinstance(bound, str) and bound in names and pd.isna(pd.to_numeric(bound, errors="coerce"))
    return names.index(bound) if named else None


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
                if (other := named_column(names, bound)) is not None:
                    orders.append((index, other) if side else (other, index))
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
