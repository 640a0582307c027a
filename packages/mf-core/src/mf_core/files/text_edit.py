"""Writing fills into a text file's own lines, so that its titles, notes and quotes stay as they were typed."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np
import pandas as pd

from .delimited import Delimited
from .layout import Row
from .restoring import as_fields, changed
from .sheet import Part, Sheet


def edited_lines(origin: Delimited, names: Sequence[str], parts: Iterable[Part]) -> Iterator[str]:
    """Yield the file's text with the fills of `parts`, and with the columns that they add under these `names`."""
    rows = (row for frame, source in parts if source for row in _changes(frame, source))
    bounds = origin.bounds
    with closing(origin.records()) as records:
        for number, (text, fields) in enumerate(records):
            if number == bounds.heading and names:
                yield _edited(text, len(fields), len(fields), {}, names, origin)
            elif number >= bounds.start and origin.is_data(fields) and (row := next(rows, None)) and any(row):
                yield _edited(text, len(fields), bounds.width, *row, origin)
            else:
                yield text


def _changes(frame: pd.DataFrame, source: Sheet) -> Iterator[tuple[dict[int, str], Row]]:
    """Yield each row's fills by their place in the file, and the fields that are added to it."""
    fills: list[dict[int, str]] = [{} for _ in range(len(frame))]
    for label, column in source.columns.items():
        fields = as_fields(label, frame[label], source)
        for row in np.flatnonzero(changed(frame[label], source.frame[label])).tolist():
            fills[row][column.place] = fields[row]
    added = [as_fields(label, frame[label], source) for label in frame.columns[source.frame.shape[1] :]]
    return ((own, rest) for own, *rest in zip(fills, *added, strict=True))


def _edited(text: str, count: int, width: int, fills: dict[int, str], added: Sequence[str], origin: Delimited) -> str:
    """Return a record of `count` fields with its fills. A short one is padded to the table's `width`."""
    separator = origin.dialect.separator
    body = text.rstrip("\r\n")
    between = r"[ \t]+" if separator == " " else re.escape(separator)
    margin = body[: len(body) - len(body.lstrip())] if separator == " " else ""
    body = body.strip() if separator == " " else body
    pairs = re.findall(rf'( *"(?:[^"]|"")*"(?={between}|\Z)|.*?)({between}|\Z)', body, re.DOTALL)[: max(count, 1)]
    pairs += [("", "")] * (width - len(pairs))
    fields = [_quoted(fills[place], separator) if place in fills else field for place, (field, _) in enumerate(pairs)]
    fields[width:width] = [_quoted(field, separator) for field in added]
    ends = [end or separator for _, end in pairs] + [separator] * len(added)
    line = "".join(field + end for field, end in zip(fields, [*ends[:-1], ""], strict=True))
    return margin + line + text[len(text.rstrip("\r\n")) :]


def _quoted(field: str, separator: str) -> str:
    if len(separator) > 1 or (not field and separator != " "):
        return field
    csv.writer(line := io.StringIO(), delimiter=separator).writerow([field])
    return line.getvalue().removesuffix("\r\n")
