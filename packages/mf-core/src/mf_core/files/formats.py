"""The ways in which a field spells a number, a truth value, a date or a text.

Each spelling tells which fields fit it, parses them, and writes new values in the same way.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..frames.limits import SIGN
from ..frames.times import DATE_FORMATS, DAY_FIRST, MONTH_FIRST, fits_format

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
_TEXT = pd.Series([""]).dtype  # str from pandas 3, and object before
_SPACES = " \u00a0\u2009\u202f"
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_OFFSET = r" ?(?:Z|[+-]\d\d(?::?\d\d)?)"


def tidy(fields: Any) -> Any:
    """Without the padding that people and exports leave around a field."""
    return pc.utf8_trim(fields, _SPACES + "\t\r\n\0\ufeff\u200b\u3000")


def as_series(array: Any) -> pd.Series:
    """In a dtype that depends on the array's type alone, not on whether it has gaps or values."""
    series = array.to_pandas(types_mapper=_NULLABLE.get).rename(None)
    return series.astype(_TEXT) if series.dtype == object else series


def _matches(fields: Any, pattern: str) -> Any:
    if len(fields) < 1000:  # Arrow compiles the pattern at every call, which a wide table would feel
        match = re.compile(pattern, re.ASCII).fullmatch
        return np.array([match(text) is not None for text in fields.to_pylist()], bool)
    return pc.match_substring_regex(fields, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _composed(fields: Any) -> Any:
    if pc.all(pc.string_is_ascii(fields), min_count=0).as_py():
        return fields
    return pa.array([text and unicodedata.normalize("NFC", text) for text in fields.to_pylist()], pa.string())


@dataclass(frozen=True)
class FieldFormat:
    """Plain text, which every field fits. Fields arrive tidied; `parse` takes gaps as nulls."""

    def fits(self, fields: pa.Array) -> Any:
        return np.ones(len(fields), bool)

    def parse(self, fields: pa.Array) -> pd.Series:
        return as_series(_composed(fields))

    def write(self, value: Any) -> str:
        if isinstance(value, datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        return str(value)


@dataclass(frozen=True)
class Truth(FieldFormat):
    example: str

    def fits(self, fields: pa.Array) -> Any:
        return _matches(fields, "(?i:true|false)")

    def parse(self, fields: pa.Array) -> pd.Series:
        return as_series(pc.equal(pc.utf8_lower(fields), "true"))

    def write(self, value: Any) -> str:
        text = str(value)
        return text.upper() if self.example.isupper() else text.lower() if self.example.islower() else text


@dataclass(frozen=True)
class Number(FieldFormat):
    """A leading zero, or a whole number too long to be held exactly, marks an identifier and does not fit."""

    decimal: str
    whole: bool
    prefix: str = ""  # a currency
    suffix: str = ""  # a currency or a percent sign

    @cached_property
    def pattern(self) -> str:
        mark = re.escape(self.decimal)
        group = f"[{self._grouping}' ]"
        digits = rf"(?:0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}(?:{group}\d{{3}}){{1,5}})"
        if not self.whole:
            digits = rf"(?:(?:{digits}(?:{mark}\d*)?|\d*{mark}\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
        prefix, suffix = (f" ?{re.escape(affix.strip())} ?" if affix else "" for affix in (self.prefix, self.suffix))
        body = prefix + digits + suffix
        return rf"[+-]?{body}|\({body}\)|{body}-|{prefix}-{digits}{suffix}"

    @property
    def _grouping(self) -> str:
        return "," if self.decimal == "." else "."

    def fits(self, fields: pa.Array) -> Any:
        fitting = np.zeros(len(fields), bool)
        if not (self.prefix or self.suffix):  # bare digits need no pattern
            odd = pc.or_(pc.starts_with(fields, "0"), pc.binary_length(fields).to_numpy() > 18)
            fitting = pc.and_not(pc.ascii_is_decimal(fields), odd).to_numpy(zero_copy_only=False)
        fitting[~fitting] = _matches(self._plain(fields.filter(~fitting)), self.pattern)
        return fitting

    def parse(self, fields: pa.Array) -> pd.Series:
        kind = pa.int64() if self.whole else pa.float64()
        try:
            numbers = pc.replace_substring(pc.replace_substring(fields, self._grouping, ""), ",", ".").cast(kind)
        except pa.ArrowInvalid:
            fields = pc.replace_substring_regex(self._plain(fields), r"^\((.*)\)$|^(.*)-$", r"-\1\2")
            fields = pc.replace_substring_regex(fields, rf"[^\d{self.decimal}a-zA-Z-]", "")
            numbers = pc.replace_substring(fields, ",", ".").cast(kind)
        return as_series(numbers)

    def write(self, value: Any) -> str:
        return self.prefix + str(value).replace(".", self.decimal) + self.suffix

    @staticmethod
    def _plain(fields: pa.Array) -> pa.Array:
        """With the digits, spaces and signs of other typographies in ASCII."""
        if pc.all(pc.string_is_ascii(fields), min_count=0).as_py():
            return fields
        fields = pc.replace_substring_regex(fields, "[\u00b2\u00b3\u00b9\u2070-\u209f\u2460-\u24ff]", "^")  # no digits
        fields = pc.replace_substring_regex(pc.utf8_normalize(fields, "NFKC"), "[−–]", "-")
        return pc.replace_substring(fields, "\u2019", "'")


@dataclass(frozen=True)
class Censored(FieldFormat):
    """Numbers of which some are limits, such as `< 0,5`. They are read as text in one plain spelling: `<0.5`."""

    number: Number

    def parse(self, fields: pa.Array) -> pd.Series:
        numbers = self.number.parse(unsigned(fields))
        signs = as_series(fields).str.extract(f"({SIGN})")[0].fillna("").str.strip()
        return (signs + numbers.astype(str)).where(numbers.notna()).astype(_TEXT).rename(None)

    def write(self, value: Any) -> str:
        return self.number.write(value)


def unsigned(fields: pa.Array) -> pa.Array:
    """Return the fields without the sign that makes a number a limit."""
    return pc.replace_substring_regex(fields, SIGN, "")


@dataclass(frozen=True)
class Date(FieldFormat):
    format: str

    @property
    def day_first(self) -> bool | None:
        """None where the format cannot be mistaken for another."""
        day = self.format.split(" ")[0]
        return True if day in DAY_FIRST else False if day in MONTH_FIRST else None

    def fits(self, fields: pa.Array) -> Any:
        return self.parse(fields).notna().to_numpy()

    def parse(self, fields: pa.Array) -> pd.Series:
        return pd.to_datetime(fields.to_pandas(), format=self.format, errors="coerce").dt.as_unit("us")

    def write(self, value: Any) -> str:
        return value.strftime(self.format) if isinstance(value, datetime) else str(value)


@dataclass(frozen=True)
class IsoDate(FieldFormat):
    zoned: bool

    def fits(self, fields: pa.Array) -> Any:
        fitting = _matches(fields, _ISO + _OFFSET * self.zoned)
        return fitting & self.parse(pc.if_else(fitting, fields, None)).notna().to_numpy()

    def parse(self, fields: pa.Array) -> pd.Series:
        return pd.to_datetime(fields.to_pandas(), format="ISO8601", errors="coerce", utc=self.zoned).dt.as_unit("us")


def candidates(example: str) -> list[FieldFormat]:
    """The spellings that a column might have, given one of its fields; narrowest first."""
    if example.lower() in ("true", "false"):
        return [Truth(example)]
    if dated := re.fullmatch(rf"{_ISO}({_OFFSET})?", example):
        return [IsoDate(zoned=bool(dated[1]))]
    if re.match(
        r"\d{1,4}([/.-])\d\d?\1\d{1,4}(?!\d)|\d\d?[ -]?[a-z]{3,9}[ -]?\d\d|[a-z]{3,9} \d\d?, \d", example, re.I
    ):
        return [Date(form) for form in DATE_FORMATS if fits_format(example, form)]
    prefix, suffix = re.match(r"[(+−-]?([$€£¥]\s?)", example), re.search(r"(\s?[%$€£¥])[)-]?$", example)
    number = Number(".", True, prefix[1] if prefix else "", suffix[1] if suffix else "")
    return [replace(number, decimal=decimal, whole=whole) for whole in (True, False) for decimal in ".,"]
