"""A table's columns together: from a frame to a matrix of codes, and back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, listing, warn
from mf_core.frames import read_limits

from .angles import read_angles
from .bounds import Bounds, Order, read_bounds
from .column_types import infer_column, numbers_as_labels
from .columns import KINDS, Column, Numbers, Passed, Times
from .limits import Sides, find_limits
from .names import by_position, listed, position

Skip = tuple[int, int, list[float]]  # a column, its gate, and the codes of the gate at which the column's gaps stay
MOST_NAMED = 8


@dataclass(frozen=True)
class Rules:
    """What the user says about the columns; the fields are the imputer's parameters."""

    categorical: Any = None
    passthrough: Any = None
    bounds: Any = None
    missing_values: Any = None
    where: Any = None
    derived: Any = None
    circular: Any = None


@dataclass(frozen=True)
class Schema:
    names: list[Any]
    columns: list[Column]
    markers: list[list[Any]]  # for each column, what else counts as a gap
    orders: list[Order] = field(default_factory=list)
    where: dict[int, str] = field(default_factory=dict)
    derived: dict[int, str] = field(default_factory=dict)
    bounded: list[int] = field(default_factory=list)  # the columns whose bounds the user stated
    limits: dict[int, Sides] = field(default_factory=dict)  # those of them whose gaps are censored cells
    skips: list[Skip] = field(default_factory=list)
    for_a_model: bool = False  # as for `infer`

    @classmethod
    def infer(cls, frame: pd.DataFrame, rules: Rules, from_array: bool = False, for_a_model: bool = False) -> Self:
        """Infer the columns' kinds under the user's rules, and warn of those that will not be filled from the data.

        `for_a_model` says that the result goes to a model, which takes no gaps. An empty column then gets zeros.
        """
        names = frame.columns.tolist()
        categorical = {position(names, key, "categorical") for key in listed(rules.categorical)}
        passed = {position(names, key, "passthrough") for key in listed(rules.passthrough)}
        markers = [listed(rules.missing_values)] * len(names)
        if isinstance(rules.missing_values, Mapping):
            own = by_position(names, rules.missing_values, "missing_values")
            markers = [listed(own.get(index)) for index in range(len(names))]
        where, derived = by_position(names, rules.where, "where"), by_position(names, rules.derived, "derived")
        bounds = by_position(names, rules.bounds, "bounds")
        columns: list[Column] = []
        unused = {}
        empty = []
        observed = False
        unmarked_cells = []
        for index, (name, given) in enumerate(frame.items()):
            cells = unmarked(given, markers[index])
            unmarked_cells.append(cells)
            marked = cells is not given
            column = (
                Passed("asked") if index in passed else infer_column(cells, index in categorical, marked, from_array)
            )
            if index in passed and index in derived:
                raise InputError(f"column {name!r} cannot both pass through and be derived")
            if isinstance(column, Passed) and index in where and index not in derived:
                raise InputError(f"where would have no effect on column {name!r}, which passes through unfilled")
            if index in bounds and index in derived:
                raise InputError(f"bounds would have no effect on column {name!r}, which is derived; bound its inputs")
            if isinstance(column, Passed) and index not in {*passed, *derived}:
                unused[index] = column.reason
            elif index not in {*passed, *derived} and cells.isna().all():
                empty.append(index)
            columns.append(column)
            observed = observed or cells.notna().any()
        if not observed:
            raise InputError("every cell is missing; at least one must be observed")
        columns, orders = read_bounds(names, columns, bounds)
        limits = find_limits(names, columns, unmarked_cells, bounds)
        reasons = {other: "limits of detection" for sides in limits.values() for other in sides if other is not None}
        if not for_a_model:
            blank = dict.fromkeys(empty, "nothing observed")
            reasons, unused, empty = reasons | blank, unused | blank, []
        circular = by_position(names, rules.circular, "circular")
        columns = read_angles(names, columns, unmarked_cells, circular, [*bounds, *derived])
        for other, reason in reasons.items():
            columns[other] = Passed(reason)
            orders = [order for order in orders if other not in order]
        if unused:
            shown = [f"{names[index]!r} ({unused[index]})" for index in sorted(unused)[:MOST_NAMED]]
            more = f" and {len(unused) - MOST_NAMED:,} more" * (len(unused) > MOST_NAMED)
            warn(
                f"passed through, neither used nor filled: {', '.join(shown)}{more}. "
                "Name a column in passthrough to confirm it, or in categorical if it holds labels"
            )
        if empty:
            warn(
                f"nothing is observed in column {listing(names[index] for index in empty)}; it is filled with 0, "
                "so that a model can take it. Drop it, or name it in passthrough to keep its gaps"
            )
        doubts = {
            names[index]: doubt
            for index, (column, cells) in enumerate(zip(columns, unmarked_cells, strict=True))
            if index not in categorical and (doubt := numbers_as_labels(column, cells))
        }
        if doubts:
            warn(f"column {listing(doubts)} is filled as labels, but it looks like {next(iter(doubts.values()))}")
        return cls(names, columns, markers, orders, where, derived, list(bounds), limits, [], for_a_model)

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.columns, self.orders)

    def passes(self, index: int) -> bool:
        return isinstance(self.columns[index], Passed)

    def read(self, frame: pd.DataFrame) -> Floats:
        """Return the code of every cell: (rows, columns)."""
        if self._floats(frame) and not np.isinf(codes := frame.to_numpy(copy=True)).any():
            return codes
        parts = zip(self.columns, frame.items(), self.markers, strict=True)
        return np.column_stack([column.read(unmarked(cells, markers)) for column, (_, cells), markers in parts])

    def read_limits(self, frame: pd.DataFrame, codes: Floats) -> Floats | None:
        """Return the two ends (2, rows, columns) of each censored cell, with NaN elsewhere; None if there is none."""
        found = {}
        for index, (column, dtype) in enumerate(zip(self.columns, frame.dtypes, strict=True)):
            if not isinstance(column, Numbers) or (dtype.kind in "iuf" and index not in self.limits):
                continue
            own = np.array(read_limits(unmarked(frame.iloc[:, index], self.markers[index])))
            censored = ~np.isnan(own).all(0)
            if index in self.limits:
                for side, other in enumerate(self.limits[index]):
                    if other is not None:
                        limit = Numbers().read(unmarked(frame.iloc[:, other], self.markers[other]))
                        own[side] = np.where(censored, own[side], limit)
                known = ~np.isnan(own).all(0) | (self.limits[index] == (None, None))
                censored = np.isnan(codes[:, index]) & known
            low, high = np.fmax(own[0], column.low), np.fmin(own[1], column.high)
            if (empty := censored & (low >= high)).any():
                raise InputError(
                    f"in row {frame.index[empty].tolist()[0]!r}, no value of column {self.names[index]!r} lies within "
                    f"its limit and its bounds, from {low[empty][0]:g} to {high[empty][0]:g}"
                )
            if censored.any():
                found[index] = np.where(censored, [low, high], np.nan)
        if not found:
            return None
        ends = np.full((2, *codes.shape), np.nan)
        ends[..., list(found)] = np.stack(list(found.values()), -1)
        return ends

    def write(self, frame: pd.DataFrame, given: Floats, filled: Floats) -> pd.DataFrame:
        """Return a copy of `frame`, whose codes are `given`, with each gap that has a code in `filled` set to it."""
        result = frame.copy()
        changed = np.isnan(given) & ~np.isnan(filled)
        if not self.derived and (floats := self._floats(frame)):
            low, high = np.array([(column.low, column.high) for column in floats]).T
            result.iloc[:, :] = np.where(changed, filled.clip(low, high), frame.to_numpy())
            return result
        for index, column in enumerate(self.columns):
            if isinstance(column, Numbers) and column.censored:
                result.isetitem(index, given[:, index].copy())
        for index in np.flatnonzero(changed.any(0)).tolist():
            gaps, column = changed[:, index], self.columns[index]
            if index in self.derived and isinstance(column, Numbers | Times):  # a formula may go where no cell went
                column = replace(column, low=-np.inf, high=np.inf)
            result.isetitem(index, column.write(result.iloc[:, index], gaps, filled[gaps, index]))
        for lesser, greater in self.orders:
            if isinstance(self.columns[lesser], Times):
                _keep_order(result, lesser, greater, changed)
        return result

    def _floats(self, frame: pd.DataFrame) -> list[Numbers]:
        """Return the columns if every cell is its own code, and else none. That case skips pandas' cost for each
        column.
        """
        numbers = [column for column in self.columns if isinstance(column, Numbers)]
        plain = len(numbers) == len(self.columns) and not any(self.markers) and set(frame.dtypes) == {np.dtype(float)}
        return numbers if plain else []

    def state(self) -> dict[str, Any]:
        kinds = {kind: name for name, kind in KINDS.items()}
        columns = [(kinds[type(column)], asdict(column)) for column in self.columns]
        return {**vars(self), "columns": columns}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        return cls(**{**state, "columns": [KINDS[kind](**fields) for kind, fields in state["columns"]]})


def _keep_order(table: pd.DataFrame, lesser: int, greater: int, changed: Mask) -> None:
    """Set a filled time that rounding took past its bound to that bound. A float of seconds has no nanoseconds."""
    for own, other in ((greater, lesser), (lesser, greater)):
        cells, bound = table.iloc[:, own], table.iloc[:, other]
        if cells.dtype == bound.dtype and cells.dtype.kind in "mM":
            passed = (table.iloc[:, lesser] > table.iloc[:, greater]).to_numpy(bool, na_value=False)
            table.isetitem(own, cells.mask(passed & changed[:, own], bound.array))


def unmarked(cells: pd.Series, markers: list[Any]) -> pd.Series:
    """Return the very same object, unless it holds a marker."""
    if not markers:
        return cells
    found = cells.astype(object).isin(markers) & cells.notna()
    if cells.dtype.kind == "f":  # −99.9 in single precision is not −99.9
        numbers = [marker for marker in markers if isinstance(marker, int | float | np.number)]
        found |= cells.isin(pd.array(numbers, dtype=cells.dtype)) & cells.notna()
    if cells.dtype.kind == "b" or not found.any():
        return cells
    return (cells.convert_dtypes() if cells.dtype.kind in "iu" else cells).mask(found.to_numpy(bool))
