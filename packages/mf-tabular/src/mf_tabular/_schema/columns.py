"""The kinds of column. Each turns its cells into one float a cell, their codes, and back.

A gap's code is NaN. Only gaps are ever written, so observed cells come back untouched.
"""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mf_core import InputError
from mf_core.base import Floats, Levels, Mask
from mf_core.frames import is_censored

UNSEEN = -1.0  # the code of a label that the fit never met
_SECOND = pd.Timedelta(seconds=1).as_unit("s")
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


@dataclass(frozen=True)
class Passed:
    """A column that is neither used nor filled."""

    reason: str

    def read(self, cells: pd.Series) -> Floats:
        return np.where(cells.isna(), np.nan, 0.0)

    def write(self, cells: pd.Series, gaps: Mask, codes: Floats) -> pd.Series:
        return cells


@dataclass(frozen=True)
class Numbers:
    low: float = -np.inf
    high: float = np.inf
    whole: bool = False  # matters for objects and text; a numeric dtype speaks for itself
    censored: bool = False  # it came as text, with cells such as "<0.5", and goes back as floats
    period: float = 0.0  # of angles: the length of a full turn
    start: float = 0.0  # of angles: where the turn in which they are written starts

    def read(self, cells: pd.Series) -> Floats:
        try:
            plain = cells.astype(object) if cells.dtype.kind in "mM" else cells  # or dates would pass for numbers
            codes: Floats = plain.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError, OverflowError):
            codes = pd.to_numeric(cells.astype(str), errors="coerce").to_numpy(np.float64, na_value=np.nan)
            _refuse(
                cells,
                np.isnan(codes) & cells.notna().to_numpy() & ~is_censored(cells),
                "not a number; is it a missing marker?",
            )
        _refuse(cells, np.isinf(codes), "which is infinite; use NaN for missing")
        return codes

    def wrapped(self, codes: Floats) -> Floats:
        """Return angles within the column's own turn, and other numbers as they are."""
        if not self.period:
            return codes
        codes = codes.round() if self.whole else codes
        return np.asarray(codes - self.period * np.floor((codes - self.start) / self.period))

    def write(self, cells: pd.Series, gaps: Mask, codes: Floats) -> pd.Series:
        kind = cells.dtype.kind
        if kind == "f":
            return _put(cells, gaps, codes.clip(self.low, self.high))
        if kind in "iu" or self.whole:
            values: list[Any] = [int(code) for code in codes.round().clip(np.ceil(self.low), np.floor(self.high))]
            if kind in "iu":
                limits = np.iinfo(getattr(cells.dtype, "numpy_dtype", cells.dtype))
                values = [min(max(value, limits.min), limits.max) for value in values]
        else:
            values = codes.clip(self.low, self.high).tolist()
        held = infer_dtype(cells)
        if held == "string":
            values = list(map(str, values))
        elif held == "decimal":
            places = -min((int(cell.as_tuple().exponent) for cell in cells.dropna()), default=0)
            values = [Decimal(f"{value:.{max(places, 0)}f}") for value in values]
        return _put(cells if kind in "iuO" else cells.astype(object), gaps, values)


@dataclass(frozen=True)
class Times:
    """Dates, as seconds since 1970, or durations."""

    duration: bool
    step: str = "us"  # fills are rounded to this, as the observed cells were
    low: float = -np.inf
    high: float = np.inf
    packed: bool = False  # its cells are numbers such as 20240331

    @property
    def seconds(self) -> float:
        """The length of its step."""
        return pd.Timedelta(1, self.step).value / 1e9

    def read(self, cells: pd.Series) -> Floats:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        if self.duration:
            spans = pd.to_timedelta(cells, errors="coerce")
        elif self.packed:
            digits = cells.astype(str).str.removesuffix(".0")
            spans = _since_epoch(pd.to_datetime(digits, format="%Y%m%d", errors="coerce"))
        else:
            spans = _since_epoch(cells)
        codes: Floats = (spans / _SECOND).to_numpy(np.float64, na_value=np.nan)
        unread = np.isnan(codes) | (cells.dtype.kind in "biuf" and not self.packed)
        _refuse(cells, unread & cells.notna().to_numpy(), f"not a {'duration' if self.duration else 'date'}")
        return codes

    def values(self, codes: Floats, like: pd.Series) -> Any:
        """Return an index of these codes, rounded to the step, in the time zone and the resolution of `like`."""
        # Python's dates span the years 1 to 9999, and nanoseconds 1678 to 2261.
        unit, reach = ("ns", (-9.2e9, 9.2e9)) if "[ns" in str(like.dtype) else ("us", (-6.2e10, 2.534e11))
        seconds, rest = np.divmod(codes.clip(*reach), 1)
        rate = 10**9 if unit == "ns" else 10**6
        ticks = seconds.astype(np.int64) * rate + (rest * rate).round().astype(np.int64)
        if self.duration:
            return pd.TimedeltaIndex(ticks.view(f"m8[{unit}]")).round(self.step)
        zone = _zone(like)
        clock = pd.DatetimeIndex(ticks.view(f"M8[{unit}]"), tz="UTC").tz_convert(zone).tz_localize(None)
        dates = clock.round(self.step).tz_localize(zone, np.ones(len(clock), bool), "shift_forward")
        return pd.Index(dates.year * 10_000.0 + dates.month * 100 + dates.day) if self.packed else dates

    def write(self, cells: pd.Series, gaps: Mask, codes: Floats) -> pd.Series:
        values = self.values(codes.clip(self.low, self.high), cells)
        if self.packed:
            return Numbers(whole=True).write(cells, gaps, values.to_numpy())
        if cells.dtype.kind not in "mMO":  # a column of nothing but gaps arrives as floats
            cells = pd.Series(index=cells.index, dtype=values.dtype, name=cells.name)
        held = infer_dtype(cells)
        return _put(cells, gaps, values.date if held == "date" else values.astype(str) if held == "string" else values)


@dataclass(frozen=True)
class Labels(Levels):
    """A column of labels. A code is a position in `levels`, which have their own order or else the commonest first."""

    levels: tuple[Any, ...]

    def read(self, cells: pd.Series) -> Floats:
        found, uniques = pd.factorize(cells)
        positions = {level: code for code, level in enumerate(self.levels)}
        return np.array([*(positions.get(level, UNSEEN) for level in uniques), np.nan])[found]

    def write(self, cells: pd.Series, gaps: Mask, codes: Floats) -> pd.Series:
        values = [self.levels[int(code)] for code in codes]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            if absent := [level for level in self.levels if level not in cells.cat.categories]:
                others = [level for level in cells.cat.categories if level not in self.levels]
                order = [*self.levels, *others] if self.ordered else [*cells.cat.categories, *absent]
                cells = cells.cat.set_categories(order)
        elif cells.dtype.kind in "mM" and cells.isna().all():
            cells = pd.Series(None, cells.index, object, cells.name)
        elif cells.dtype.kind in "iuf" and not all(isinstance(v, Real) and not isinstance(v, bool) for v in values):
            cells = cells.astype(object)
        return _put(cells, gaps, values)


Column = Passed | Numbers | Times | Labels
KINDS: dict[str, type[Column]] = {"passed": Passed, "numbers": Numbers, "times": Times, "labels": Labels}


def _since_epoch(cells: pd.Series) -> pd.Series:
    dates = pd.to_datetime(
        cells.astype(object) if isinstance(cells.dtype, pd.ArrowDtype) else cells, "coerce", utc=True
    )
    return dates - _EPOCH


def _zone(cells: pd.Series) -> Any:
    typed = getattr(cells.dtype, "pyarrow_dtype", cells.dtype)
    return getattr(typed, "tz", None) or getattr(next(iter(cells.dropna()), None), "tzinfo", None)


def _put(cells: pd.Series, gaps: Mask, values: Any) -> pd.Series:
    if isinstance(cells.dtype, pd.SparseDtype):
        return _put(cells.sparse.to_dense(), gaps, values).astype(cells.dtype)
    filled = cells.array.copy()
    filled[gaps] = pd.Series(values).astype(cells.dtype).array if cells.dtype.kind in "fmM" else _typed(values, cells)
    return pd.Series(filled, cells.index, cells.dtype, cells.name, copy=False)


def _typed(values: Any, cells: pd.Series) -> Any:
    return pd.Series(list(values), dtype=cells.dtype).array


def _refuse(cells: pd.Series, wrong: Mask, reason: str) -> None:
    if wrong.any():
        first = cells[wrong].iloc[:1]
        raise InputError(
            f"row {first.index.tolist()[0]!r}, column {cells.name!r} holds {first.tolist()[0]!r}, {reason}"
        )
