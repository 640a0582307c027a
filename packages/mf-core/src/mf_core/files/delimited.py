"""Text files of separated fields."""

import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ..base import InputError
from . import limits
from .layout import HEAD_ROWS, Row, TableBounds, is_blank, kind
from .options import ReadOptions
from .rows import Rows, RowSource
from .sheet import Dialect, Origin
from .text import REMEDY, TextFile

# In order of preference: a comma is the likeliest to stand inside a field.
_SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", "|": "'|'", ",": "commas", " ": "spaces"}


@dataclass(frozen=True)
class Delimited(Origin):
    """A text file, and where in it the table lies."""

    text: TextFile
    dialect: Dialect
    bounds: TableBounds

    def cells(self, path: Path) -> Iterator[Sequence[str]]:
        return _rows(replace(self.text, path=path), self.dialect, hinted=False)

    def is_data(self, fields: Row) -> bool:
        return self.bounds.blank_rows_are_data or not is_blank(fields)

    def records(self) -> Generator[tuple[str, Row], None, None]:
        """Yield each row's text as it was typed, and its fields."""
        typed: list[str] = []

        def noted(line: str) -> str:
            typed.append(line)
            return line

        with closing(_lines(self.text, self.dialect.encoding)) as lines:
            for fields in _split(map(noted, lines), self.dialect.separator, self.dialect.padded):
                yield "".join(typed), fields
                typed.clear()


def open_delimited(text: TextFile, options: ReadOptions) -> RowSource:
    encoding = text.encoding(options.encoding)
    notes = [] if options.encoding or encoding.startswith("utf-8") else [f"read it as {encoding} (--encoding)"]
    with closing(_lines(text, encoding)) as lines:
        head = list(islice(lines, options.skip_rows or 0, HEAD_ROWS + (options.skip_rows or 0)))
    start = "".join(head[:3]).lstrip()
    if re.match(r'\[\s*[\[{]|\{\s*"|<(\?xml|!doctype|html|table)', start, re.I):
        raise InputError("it is JSON or markup, not a table of separated fields; save it as CSV or Parquet")
    hint = re.match(r'"?sep=(.)"?[\r\n]', start)  # a first line that tells Excel the separator
    separator = options.separator or (hint[1] if hint else _find_separator(head))
    if not options.separator and separator != ",":
        notes.append(f"split fields at {_SEPARATORS.get(separator, repr(separator))} (--separator)")
    newline = "\r\n" if head and head[0].endswith("\r\n") else "\n"
    dialect = Dialect(separator, encoding, newline, _is_padded(head, separator))
    rows = partial(_rows, text, dialect, bool(hint))
    return RowSource(
        rows, options, notes, dialect, text.size(), lambda bounds, _: Delimited(text.path, text, dialect, bounds)
    )


def _lines(text: TextFile, encoding: str) -> Generator[str, None, None]:
    with text.open() as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
        try:
            while line := file.readline(limits.LINE):
                if len(line) == limits.LINE:
                    raise InputError(f"it has a line past the limit of {limits.LINE:,} characters")
                yield line
        except UnicodeError as error:
            raise InputError(f"it is not {encoding} text throughout; {REMEDY}") from error


def _rows(text: TextFile, dialect: Dialect, hinted: bool) -> Rows:
    number = 0
    with closing(_lines(text, dialect.encoding)) as lines:
        try:
            for number, row in enumerate(_split(lines, dialect.separator, dialect.padded), 1):
                yield [] if hinted and number == 1 else row
        except csv.Error as error:
            raise InputError(f"row {number + 1:,} has a quote that is not closed properly ({error})") from error


def _split(lines: Iterable[str], separator: str, padded: bool) -> Iterator[Row]:
    if len(separator) > 1:
        return (line.rstrip("\r\n").split(separator) for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        padded = True
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
    # Tab-separated files seldom quote, so a stray quote in one is text. Elsewhere it would swallow rows.
    return _tabbed(lines) if separator == "\t" else _quoted(lines, separator, padded)


def _quoted(lines: Iterable[str], separator: str, padded: bool) -> Iterator[Row]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)


def _tabbed(lines: Iterable[str]) -> Iterator[Row]:
    lines = iter(lines)
    for line in lines:
        if '"' not in line:
            yield line.rstrip("\r\n").split("\t") if line.strip("\r\n") else []
        elif re.search(r'(?:^|\t)"(?:[^"]|"")*"[^"\t\r\n]', line):
            yield line.rstrip("\r\n").split("\t")
        else:
            yield next(_quoted(chain([line], lines), "\t", False))


def _is_padded(head: list[str], separator: str) -> bool:
    return any(f'{separator} "' in re.sub(r'(^|(?<=[,;|]))"([^"]|"")*"', "", line) for line in head)


def _find_separator(head: list[str]) -> str:
    scores = {separator: score for separator in _SEPARATORS if (score := _score(head, separator))[0]}
    best = max(scores, key=lambda separator: (separator != " ", scores[separator]), default=",")
    below = "".join(head[1:])
    if (
        best == ","
        and "," in below
        and "," not in head[0]
        and all(re.fullmatch(r"-?\d+(,\d+)?", field) for field in below.split())
    ):
        raise InputError("it may be one column with decimal commas, or two; give --separator ';' or --separator ,")
    return best


def _score(head: list[str], separator: str) -> tuple[float, float]:
    """The share of rows that split into the same number of fields, and the share of numbers among the fields."""
    rows: list[Row] = []
    with suppress(csv.Error):  # the head may end inside a quoted field
        rows.extend(_split(head, separator, _is_padded(head, separator)))
    rows = [row for row in rows if not is_blank(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    fields = [field.strip() for row in rows[-5:] for field in row[:100] if field.strip()]
    numbers = sum(kind(field) != "text" for field in fields) / max(1, len(fields))
    plausible = widths.total() > len(rows) / 2 or (widths and len(rows[-1]) > 1 and numbers)
    if separator == " ":  # which also stands between the words of a single column
        plausible = plausible and (numbers > 0.5 or (numbers and list(widths.values()) == [len(rows)]))
    if not plausible:
        return 0, 0
    return max(widths.values()) / max(len(rows), len(head) / 2), numbers
