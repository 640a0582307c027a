"""Settling the type of each column of text fields. A column takes a spelling only if all its fields fit it."""

import unicodedata
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base import InputError, listing
from .formats import Censored, Date, FieldFormat, Number, candidates, tidy, unsigned
from .layout import ANYWHERE, Markers
from .options import ReadOptions

_EXAMPLES = 200


class Evidence:
    """What the fields seen so far say about one column."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._gaps = Markers.of(options, text=False)
        self.formats: list[FieldFormat] | None = None  # those that still fit; None until a value is seen
        self.markers: set[str] = set()
        self.examples: list[str] = []  # the first values, and the first to contradict them
        self.two_ways: str | None = None  # a field that two of the spellings read differently
        self.has_empty = False
        self.has_limits = False  # some field has a sign, as "<0.5" does
        self.labels: set[str] = set()  # usual markers of a gap that are values, if this column is text

    @property
    def blank(self) -> bool:
        return self.formats is None and not self.markers

    def see(self, raw: pa.ChunkedArray) -> None:
        fields = tidy(pc.unique(raw))
        gaps = self._gaps.find(fields)
        found = set(fields.filter(gaps).to_pylist())
        self.has_empty |= "" in found
        self.markers |= found - {""}
        fields = fields.filter(pc.invert(gaps))
        if not len(fields):
            return
        if pc.index(fields, "+").as_py() >= 0:
            self.labels.add("-")
        if self.formats != [] and not (bare := unsigned(fields)).equals(fields):
            self.has_limits = True
            fields = bare
        if self.formats is None:
            self.examples = fields[:_EXAMPLES].to_pylist()
            self.formats = [
                field_format for field_format in candidates(self.examples[0]) if self._allowed(field_format)
            ]
        self.formats = [field_format for field_format in self.formats if self._fits(field_format, fields)]
        self.two_ways = self.two_ways or self._read_two_ways(fields)

    def gaps(self, field_format: FieldFormat) -> Markers:
        return Markers.of(self.options, text=True, labels=self.labels) if field_format == FieldFormat() else self._gaps

    def parse(self, raw: pa.ChunkedArray, field_format: FieldFormat) -> pd.Series:
        fields = tidy(raw.combine_chunks())
        return field_format.parse(pc.if_else(self.gaps(field_format).find(fields), None, fields))

    def _allowed(self, field_format: FieldFormat) -> bool:
        if isinstance(field_format, Number):
            return self.options.decimal in (None, field_format.decimal)
        order = field_format.day_first if isinstance(field_format, Date) else None
        return order is None or self.options.day_first in (None, order)

    def _fits(self, field_format: FieldFormat, fields: pa.Array) -> bool:
        if not field_format.fits(fields[:20]).all():
            return False
        fitting = field_format.fits(fields)
        if not fitting.all() and (stray := fields[int(fitting.argmin())].as_py()) not in self.examples:
            self.examples.append(stray)
        return bool(fitting.all())

    def _read_two_ways(self, fields: pa.Array) -> str | None:
        if len(self.formats or []) < 2:
            return None
        if isinstance((self.formats or [])[0], Number):
            differing = fields.filter(pc.or_(pc.match_substring(fields, "."), pc.match_substring(fields, ",")))
        else:
            first, second = (field_format.parse(fields) for field_format in (self.formats or [])[:2])
            differing = fields.filter((first != second).to_numpy())
        return differing[0].as_py() if len(differing) else None


def choose_types(
    columns: Mapping[Hashable, Evidence], separator: str | None, options: ReadOptions, notes: list[str]
) -> dict[Hashable, FieldFormat]:
    """A file has one decimal mark and one order of day and month; its clear columns speak for the others."""
    undecided = {label: column for label, column in columns.items() if not column.options.decimal}
    decimal = options.decimal or _decimal(undecided, separator, notes)
    day_first = _day_first(columns, notes) if options.day_first is None else options.day_first
    settled: dict[Hashable, FieldFormat] = {}
    for label, column in columns.items():
        mark = column.options.decimal or decimal
        fitting = [Number(mark, whole=False)] if column.formats is None else column.formats
        fitting = [s for s in fitting if not isinstance(s, Number) or s.decimal == mark] or [FieldFormat()]
        settled[label] = next((s for s in fitting if isinstance(s, Date) and s.day_first == day_first), fitting[0])
        if column.has_limits:
            settled[label] = Censored(found) if isinstance(found := settled[label], Number) else FieldFormat()
        if settled[label] == FieldFormat() and (strays := _strays(column.examples, mark)):
            notes.append(
                f"column {label!r} is text because of {listing(strays)} (correct it, or name a gap with --missing)"
            )
        elif settled[label] == FieldFormat() and (alike := _alike(column.examples)):
            notes.append(f"kept {listing(alike)} in column {label!r} as different labels")
    _keep_words(columns, settled, notes)
    unasked = {label: column.markers - set(column.options.missing) for label, column in columns.items()}
    if used := {
        marker for label, c in columns.items() for marker in unasked[label] if marker in c.gaps(settled[label])
    }:
        notes.append(f"read {listing(sorted(used), 8)} as missing (--not-missing)")
    return settled


def _keep_words(
    columns: Mapping[Hashable, Evidence], settled: Mapping[Hashable, FieldFormat], notes: list[str]
) -> None:
    """Among text, a word such as NA is a label if the file's columns of values spell their gaps in another way."""
    texts = {label: column for label, column in columns.items() if settled[label] == FieldFormat()}
    values = [column for label, column in columns.items() if label not in texts and not column.blank]
    spellings = {marker for column in values for marker in column.markers}
    if spellings or any(column.has_empty for column in values):
        for label, column in texts.items():
            unused = (
                (column.markers & set(ANYWHERE)) - spellings - {*column.options.missing, *column.options.not_missing}
            )
            if words := sorted(filter(str.isalpha, unused)):
                column.labels.update(words)
                notes.append(f"kept {listing(words)} in column {label!r} as a label (--missing {words[0]})")


def _choices(columns: Mapping[Hashable, Evidence], choice: str) -> tuple[list[Any], list[tuple[Hashable, str]]]:
    """The choices of the columns that allow only one, and a label and field of each that is in doubt."""
    clear: list[Any] = []
    ambiguous = []
    for label, column in columns.items():
        allowed = {getattr(field_format, choice, None) for field_format in column.formats or []} - {None}
        if len(allowed) == 1:
            clear += allowed
        elif allowed and column.two_ways:
            ambiguous.append((label, column.two_ways))
    return clear, ambiguous


def _decimal(columns: Mapping[Hashable, Evidence], separator: str | None, notes: list[str]) -> str:
    clear, ambiguous = _choices(columns, "decimal")
    points, commas = clear.count("."), clear.count(",")
    if commas > points:
        notes.append("read commas as decimal marks (--decimal)")
        return ","
    remedy = "say which mark is the decimal one with --decimal . or --decimal ,"
    if points == commas > 0 and separator != ",":
        raise InputError(f"some columns have decimal points and others decimal commas; {remedy}")
    for label, field in ambiguous:
        if not points and (separator == ";" or ("," in field and separator != ",")):
            raise InputError(f"{field!r} in column {label!r} may have a decimal or a thousands mark; {remedy}")
    if grouped := [field for _, field in ambiguous if "," in field]:
        notes.append(f"read the comma in {grouped[0]!r} as a thousands mark (--decimal)")
    return "."


def _day_first(columns: Mapping[Hashable, Evidence], notes: list[str]) -> bool:
    clear, ambiguous = _choices(columns, "day_first")
    if len(set(clear)) == 1:
        notes.append(f"read dates with the {'day' if clear[0] else 'month'} first (--day-first, --month-first)")
    elif ambiguous:
        label, field = ambiguous[0]
        raise InputError(f"the date {field!r} in column {label!r} reads two ways; give --day-first or --month-first")
    return all(clear)


def _strays(examples: list[str], decimal: str) -> list[str]:
    """The few fields that keep a column from being numbers or dates, unless they mark it as identifiers."""
    fields = pa.array(examples, pa.string())
    for field_format in dict.fromkeys(field_format for example in examples[:2] for field_format in candidates(example)):
        if not isinstance(field_format, Number) or (field_format.decimal == decimal and not field_format.whole):
            strays = fields.filter(~field_format.fits(fields)).to_pylist()
            if len(strays) <= max(1, len(examples) // 10) < len(examples) and not any(map(str.isdecimal, strays)):
                return strays
    return []


def _alike(examples: list[str]) -> list[str]:
    """Labels that differ only in letter case, width or a full stop, and so may be one."""
    groups: dict[str, set[str]] = {}
    for text in examples:
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        groups.setdefault(key, set()).add(unicodedata.normalize("NFC", text))
    return next((sorted(group) for group in groups.values() if len(group) > 1), [])
