"""Reading Stata and SPSS files, through pyreadstat. Raw values are kept, and only the model's copy is converted."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
from pandas.api.types import infer_dtype

from ..base import InputError, listing
from . import limits
from .options import ReadOptions
from .sheet import Origin, Sheet
from .stored import StoredSource

ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)


@dataclass(frozen=True)
class Calendar:
    """How a program counts dates: in units of `microseconds` since `epoch`."""

    epoch: str
    microseconds: int

    def dates(self, numbers: np.ndarray) -> np.ndarray:
        return np.datetime64(self.epoch, "us") + (numbers * self.microseconds).round().astype("m8[us]")

    def numbers(self, dates: pd.Series) -> np.ndarray:
        return (dates.to_numpy("M8[us]") - np.datetime64(self.epoch, "us")) / np.timedelta64(self.microseconds, "us")


# By the start of a display format. Durations, and Stata's weeks, months and quarters, are plain numbers.
_CALENDARS = {
    r"%-?t?d": Calendar("1960-01-01", 86_400_000_000),
    r"%-?t[cC]": Calendar("1960-01-01", 1000),
    r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": Calendar("1582-10-14", 1_000_000),
}


@dataclass(frozen=True)
class Codebook(Origin):
    """A Stata or SPSS file, as pyreadstat gives it."""

    stata: bool
    encoding: str | None
    raw: pd.DataFrame  # with missing codes, and with dates as the numbers that the file holds
    meta: Any

    @property
    def suffixes(self) -> tuple[str, ...]:
        return (".dta",) if self.stata else (".sav", ".zsav")

    def calendar(self, name: Any) -> Calendar | None:
        shown = self.meta.original_variable_types[name] or ""
        return next((calendar for start, calendar in _CALENDARS.items() if re.match(start, shown)), None)

    def cells(self, path: Path) -> Iterator[Sequence[Any]]:
        raw, meta = read_raw(path, self.stata, self.encoding if path == self.path else None)
        return _without_codes(raw, meta, ReadOptions()).itertuples(index=False, name=None)


def read_raw(path: Path, stata: bool, encoding: str | None, **options: Any) -> tuple[Any, Any]:
    read = pyreadstat.read_dta if stata else pyreadstat.read_sav
    return read(path, user_missing=True, disable_datetime_conversion=True, encoding=encoding, **options)


class LabelledSource(StoredSource):
    def __init__(self, path: Path, stata: bool, options: ReadOptions) -> None:
        try:
            _, meta = read_raw(path, stata, options.encoding, metadataonly=True)
            limits.check_columns(len(meta.column_names))
            limits.check_whole((meta.number_rows or 0) * len(meta.column_names), 0)
            raw, meta = read_raw(path, stata, options.encoding)
        except (*ERRORS, OverflowError) as error:
            raise InputError(f"it is damaged, or needs --encoding ({error})") from error
        book = Codebook(path, stata, options.encoding, raw, meta)
        plain = _without_codes(raw, meta, options)
        table = pa.table({name: _as_array(cells, book.calendar(name)) for name, cells in plain.items()})
        self._coded = raw.columns[plain.count() < raw.count()].tolist()
        self._spans = {
            name: tuple((span["lo"], span["hi"]) for span in spans if not isinstance(span["lo"], str))
            for name, spans in meta.missing_ranges.items()
        }
        self._labelled = [
            name
            for name, labels in meta.variable_value_labels.items()
            if meta.variable_measure.get(name) != "ordinal"
            and set() < set(table.column(name).drop_null().unique().to_pylist()) <= set(labels)
        ]

        def chunks() -> Iterator[pa.Table]:
            step = limits.chunk_rows(table.num_columns)
            return (table.slice(start, step) for start in range(0, len(table), step))

        super().__init__(chunks, table.schema, len(table), True, options, book)

    def survey(self, chunks: Iterable[pa.Table]) -> Callable[[pa.Table], Sheet]:
        plain = super().survey(chunks)
        notes = [f"read the missing codes of {listing(self._coded)} as gaps"] * bool(self._coded)

        def convert(chunk: pa.Table) -> Sheet:
            sheet = plain(chunk)
            sheet.frame.attrs["labelled"] = self._labelled
            columns = {
                label: replace(column, codes=column.codes + self._spans.get(label, ()))
                for label, column in sheet.columns.items()
            }
            return replace(sheet, notes=sheet.notes + notes, columns=columns)

        return convert


def _without_codes(raw: pd.DataFrame, meta: Any, options: ReadOptions) -> pd.DataFrame:
    """Return the cells with a gap for each code that the file declares missing."""
    kept = [*options.not_missing, *pd.to_numeric(pd.Series(options.not_missing, dtype=object), errors="coerce")]
    plain = {}
    for name, cells in raw.items():
        coded = cells.isin(meta.missing_user_values.get(name, []))
        for span in meta.missing_ranges.get(name, []):
            within = cells.between(span["lo"], span["hi"]) if cells.dtype.kind == "f" else cells == span["lo"]
            coded |= within & ~cells.astype(object).isin(kept)
        plain[name] = cells.mask(coded)
    return pd.DataFrame(plain)


def _as_array(cells: pd.Series, calendar: Calendar | None) -> pa.Array:
    """Neither program tells whole numbers by their type, or an empty text from a gap."""
    if infer_dtype(cells) not in ("integer", "floating", "mixed-integer-float", "empty"):
        return pa.array(cells.mask(cells.astype(object) == ""), from_pandas=True)
    numbers = cells.to_numpy(float, na_value=np.nan)
    seen = numbers[~np.isnan(numbers)]
    if calendar and (np.abs(seen) * calendar.microseconds < 4e16).all():  # 1,250 years; further out, it is no date
        return pa.array(calendar.dates(numbers), from_pandas=True)
    whole = len(seen) and (np.abs(seen) < 2**53).all() and (seen == seen.round()).all()
    return pa.array(numbers, from_pandas=True).cast(pa.int64() if whole else pa.float64())
