"""Finding the table among the rows of a file: titles above it, its header, and totals or notes below it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..base import InputError, counted, listing
from .options import ReadOptions

ANYWHERE = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "?", "-", "--", "–", "\u2014", "."),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# These can be honest labels, so they are gaps only among numbers, dates or truth values.
AMONG_VALUES = ("none", "missing", "unknown", "nil", "n.a.", "n.a", "n.d.", "nd", "-nan", "..", "...", "---", "−", ":")
Row = list[str]
HEAD_ROWS, TAIL_ROWS = 100, 20  # how far from each end the layout is looked for

_NUMBER = re.compile(r"[(+−–-]?[$€£¥]?\s?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[%$€£¥]?[)-]?|[+-]?inf(inity)?", re.I)
_DATE = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{1,4}([ T].*)?|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}", re.I)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale):?", re.I)


@dataclass(frozen=True)
class Markers:
    exact: frozenset[str]
    folded: frozenset[str]  # in any letter case
    kept: frozenset[str]

    @classmethod
    def of(cls, options: ReadOptions, text: bool, labels: Collection[str] = ()) -> "Markers":
        """`text` is for a column of labels; `labels` are usual markers that are values in it."""
        kept = frozenset(options.not_missing)
        usual = frozenset(ANYWHERE) - kept - set(labels)
        folded = frozenset() if text else frozenset(marker.lower() for marker in (*usual, *AMONG_VALUES))
        given = {marker.strip() for marker in options.missing}
        whole = [marker for marker in given if marker.removeprefix("-").isdecimal()]  # -99 may be saved as -99.0
        given |= {marker + zeros for marker in whole for zeros in (".0", ".00", ",0", ",00") if not text}
        return cls(usual | {"", *given}, folded, kept)

    def __contains__(self, field: str) -> bool:
        return field in self.exact or (field.lower() in self.folded and field not in self.kept)

    def find(self, fields: Any) -> Any:
        """Which of the tidied `fields` are gaps."""
        found = _among(fields, self.exact)
        if self.folded:
            found = pc.or_(found, pc.and_not(_among(pc.ascii_lower(fields), self.folded), _among(fields, self.kept)))
        return found


def _among(fields: Any, texts: frozenset[str]) -> Any:
    return pc.is_in(fields, pa.array(texts, pa.string()))


@dataclass(frozen=True)
class TableBounds:
    start: int  # the position of the first row of data
    width: int
    names: Row | None
    heading: int | None  # the position of the names
    keep_blank_rows: bool

    @property
    def blank_rows_are_data(self) -> bool:
        """In a single column, a blank row is a gap."""
        return self.keep_blank_rows or self.width == 1


def kind(field: str) -> str:
    """A quick guess, which is enough to tell a header from data."""
    if _DATE.fullmatch(field):
        return "date"
    return "number" if _NUMBER.fullmatch(field) else "truth" if field.lower() in ("true", "false") else "text"


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def find_layout(head: list[Row], options: ReadOptions, notes: list[str]) -> TableBounds:
    skipped = options.skip_rows or 0
    positions = [i for i, row in enumerate(head) if i >= skipped and not is_blank(row)]
    if not positions:
        raise InputError("it holds no table" + (" below the rows left out by --skip-rows" if skipped else ""))
    rows = [[field.strip() for field in head[i]] for i in positions]
    gaps = Markers.of(options, text=False)
    top = 0 if options.skip_rows is not None else _first_row(rows, positions, gaps)
    header = _is_header(rows[top:], gaps, notes) if options.header is None else options.header
    start = top + header
    if header and not (options.header and options.skip_rows is not None) and _is_second_header(rows[start:], gaps):
        first, second = (len(set(row) - {""}) for row in rows[top : top + 2])
        if options.skip_rows is None and (second > first or (second == first and rows[top][0].startswith("#"))):
            top += 1
        else:
            notes.append(
                f"left out row {positions[start] + 1} as units (--header --skip-rows {positions[top]} keeps it)"
            )
        start += 1
    if top:
        notes.append(f"left out {counted(positions[top], 'row')} above the table (--skip-rows)")
    if not header:
        return TableBounds(positions[top], max(map(len, rows[top : top + 5])), None, None, options.keep_blank_rows)
    names = head[positions[top]]
    body = rows[start:]
    longer = len(body) > 1 and all(len(row) == len(names) + 1 for row in body) and any(row[-1] for row in body)
    if longer and len({row[0] for row in body}) == len(body):  # as R writes row names
        names = ["", *names]
        notes.append("took the first field of each row as its name, since the header is one field short")
    return TableBounds(positions[start - 1] + 1, len(names), names, positions[top], options.keep_blank_rows)


def footer_rows(rows: list[Row], width: int) -> int:
    """How many of the last rows are notes or a total, and not data."""
    end = len(rows)
    for position in reversed(range(max(1, end - TAIL_ROWS), end)):
        fields = [field.strip() for field in rows[position] if field.strip()]
        if len(fields) > 1 or (fields and (width < 2 or kind(fields[0]) != "text")):
            break
        if not fields or len(rows[position]) == 1:
            end = position
    label = next((field.strip() for field in rows[end - 1] if field.strip()), "")
    if end > 2 and width > 1 and _TOTAL.fullmatch(label):
        end -= not any(label in map(str.strip, row) for row in rows[: end - 1])
    return len(rows) - end


def _first_row(rows: list[Row], positions: list[int], gaps: Markers) -> int:
    """Titles are the thinly filled rows above a header. Without a header, only a lone text is a title."""
    used = [any(column) for column in zip_longest(*rows[len(rows) // 2 :], fillvalue="")]
    corner = used.index(True)
    for index, row in enumerate(rows[:30]):
        filled = sum(map(bool, row)) + (len(row) > corner and not row[corner])
        if (filled >= sum(used) or filled > max(2, sum(used) / 2)) and not (len(row) == 1 < len(rows[-1])):
            if index == 0 or (index < len(rows) - 1 and _is_header(rows[index:], gaps, [])):
                return index
            break
    for index, row in enumerate(rows[:-1]):
        apart = len(row) < len(used) or positions[index + 1] > positions[index] + 1
        if not (apart and sum(map(bool, row)) == 1 and kind(max(row)) == "text"):
            return index
    return 0


def _votes(rows: list[Row], gaps: Markers) -> tuple[list[int], list[int]]:
    """The columns of numbers, dates or truth values in which the first row stands out, and those where it fits."""
    odd: list[int] = []
    fitting: list[int] = []
    for index, (first, *below) in enumerate(zip_longest(*rows[:30], fillvalue="")):
        kinds = Counter(kind(field) for field in below if field not in gaps)
        if first not in gaps and kinds and kinds["text"] <= kinds.total() / 2:
            (fitting if kind(first) != "text" and kinds[kind(first)] else odd).append(index)
    return odd, fitting


def _is_header(rows: list[Row], gaps: Markers, notes: list[str]) -> bool:
    odd, fitting = _votes(rows, gaps)
    if odd and (len(odd) >= len(fitting) or odd[0] < fitting[0]):
        return True
    if fitting:
        header = _numbers_are_names(rows, gaps)
        if odd and not header:
            raise _ambiguous(rows[0])
    else:
        recurring = [first in below for first, *below in zip_longest(*rows, fillvalue="") if first]
        header = sum(recurring) <= len(recurring) / 2 and any(kind(f) == "text" for f in rows[0] if f not in gaps)
    notes.append(f"took the first row as {'column names (--no-header)' if header else 'data, not names (--header)'}")
    return header


def _numbers_are_names(rows: list[Row], gaps: Markers) -> bool:
    """Whether a first row of numbers is years or column numbers, as in a wide panel."""
    first = rows[0]
    columns = [index for index, field in enumerate(first) if re.fullmatch(r"-?\d+(\.\d+)?", field)]
    names = [float(first[index]) for index in columns]
    if len(set(names)) < max(2, len(names)) or any(f in gaps for f in "\n".join(first).strip().split("\n")):
        return False
    below = [[_value(row[index]) if index < len(row) else None for index in columns] for row in rows[1:]]
    values = [value for row in below for value in row if value is not None]
    whole = all(first[index].isdecimal() for index in columns)
    corner = columns[0] > 0
    ordered = names in (sorted(names), sorted(names, reverse=True))
    if ordered and all(1700 <= name <= 2200 for name in names):
        alike = [row for row in below if all(value is not None and 1700 <= value <= 2200 for value in row)]
        return len(alike) <= len(below) / 2 or (whole and len(names) > 3 and _even(names) and not _even(below[0]))
    if whole and _even(names) and not (len(names) > 2 and _even(below[0])):
        fractions = any(value % 1 for value in values)
        from_zero = names[:2] == [0, 1]
        if len(names) > 4 or (from_zero and not first[0]) or (fractions and (from_zero or corner) and len(names) > 2):
            return True
        ambiguous = (from_zero and not corner) or (corner and len(names) > 2)
    else:
        outside = sum(not min(values, default=0) <= name <= max(values, default=0) for name in names)
        ambiguous = whole and len(below) > 4 and outside > max(2, len(names) / 2)
    if ambiguous:
        raise _ambiguous(first)
    return False


def _ambiguous(row: Row) -> InputError:
    return InputError(f"the first row ({listing(row)}) may be names or data; give --header or --no-header")


def _is_second_header(rows: list[Row], gaps: Markers) -> bool:
    """Whether the row below a header has words, and nothing else, where the rows below it have values."""
    if len(rows) > 1 and re.fullmatch(r"[-=]+", "".join(rows[0])) and not any("-" in row for row in rows[1:]):
        return True  # a rule, or no unit for any column
    odd, fitting = _votes(rows, gaps)
    words = {rows[0][index] for index in odd}
    if fitting or not words or len(rows) < 3 or any(words.intersection(row) for row in rows[1:]):
        return False
    return len(odd) > 1 or all(word[0] in "([" for word in words)


def _value(field: str) -> float | None:
    return float(field.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?", field) else None


def _even(values: list[float] | list[float | None]) -> bool:
    known = [value for value in values if value is not None]
    return len(known) == len(values) and len({after - before for before, after in pairwise(known)}) == 1
