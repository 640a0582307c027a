"""A source whose rows are lists of text: a delimited file or a worksheet."""

import unicodedata
from collections import deque
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import InputError, counted, listing
from . import limits
from .layout import HEAD_ROWS, Row, TableBounds, find_layout, footer_rows, is_blank
from .options import ReadOptions
from .sheet import Column, Dialect, Origin, Sheet, distinct_labels, numeric_codes
from .survey import Evidence, choose_types

Rows = Generator[Row, None, None]


class RowSource:
    cells = 0

    def __init__(
        self,
        rows: Callable[[], Rows],
        options: ReadOptions,
        notes: list[str],
        dialect: Dialect | None,
        size: int,
        origin: Callable[[TableBounds, list[int]], Origin],
        points: Collection[int] = (),
    ) -> None:
        """The columns at `points` have decimal points, whatever the file's mark.

        `origin` is given the table's bounds and, for a worksheet, the numbers of its rows of data.
        """
        self._points = points
        self._origin = origin
        self._numbers: list[int] = []  # of a worksheet's rows of data
        self._rows, self._options, self._notes, self._dialect, self.size = rows, options, notes, dialect, size
        with closing(rows()) as lines:
            head = list(islice(lines, HEAD_ROWS + (options.skip_rows or 0)))
        limits.check_columns(max(map(len, head), default=0))
        self._layout = find_layout(head, options, notes)
        self._mended: list[str] = []  # notes on the last whole pass over the rows

    def chunks(self) -> Iterator[pa.Table]:
        width = self._layout.width
        keep_blank = self._layout.blank_rows_are_data
        full = width * limits.chunk_rows(width)
        blank = 0
        short = 0
        fields: list[str] = []  # flat, since a list for each row would keep the garbage collector busy
        self._mended, self._numbers = [], []
        for number, row in enumerate(self._body(), self._layout.start + 1):
            if not (row and row[0].strip()) and not keep_blank and is_blank(row):
                blank += 1
                continue
            if len(row) != width:
                if not is_blank(row[width:]):
                    raise InputError(
                        f"row {number:,} has {len(row)} fields where the table has {width}; put quotes round a "
                        "field that holds the separator, or give --separator or --skip-rows"
                    )
                short += len(row) < width and not is_blank(row)
                row = (row + [""] * width)[:width]
            fields += row
            if self._dialect is None:
                self._numbers.append(number)
            if len(fields) == full:
                yield _table(fields, width)
                fields = []
        if fields:
            yield _table(fields, width)
        if blank:
            self._mended.append(f"left out {counted(blank, 'blank row')} (--keep-blank-rows)")
        if short:
            self._mended.append(f"padded {counted(short, 'short row')} with gaps")

    def survey(self, chunks: Iterable[pa.Table]) -> Callable[[pa.Table], Sheet]:
        layout, options = self._layout, self._options
        spelt = [unicodedata.normalize("NFC", name.strip()) for name in layout.names or map(str, range(layout.width))]
        evidence = [
            Evidence(replace(options, missing=missing, decimal="." if i in self._points else options.decimal))
            for i, missing in enumerate(options.missing_by_column(spelt))
        ]
        for chunk in chunks:
            for column, raw in zip(evidence, chunk.columns, strict=True):
                column.see(raw)
        notes = self._notes + self._mended
        header = self._layout.names is not None
        names = self._layout.names or [""] * len(evidence)
        kept = [index for index, name in enumerate(names) if name.strip() or not evidence[index].blank]
        if kept and not header:  # positions are all that names these columns, so only the margins go
            kept = list(range(kept[0], kept[-1] + 1))
        if len(kept) < len(names):
            notes.append(f"left out {counted(len(names) - len(kept), 'empty unnamed column')}")
        beside = _beside(names, evidence) if header else range(0)
        tidied = [unicodedata.normalize("NFC", names[index].strip()) for index in kept]
        labels: Iterable[Hashable] = distinct_labels(tidied, notes) if header else range(len(kept))
        places = dict(zip(labels, kept, strict=True))
        separator = self._dialect.separator if self._dialect else None
        formats = choose_types({label: evidence[i] for label, i in places.items()}, separator, self._options, notes)

        origin = self._origin(layout, self._numbers)
        codes = [numeric_codes(column.options.missing) for column in evidence]

        def convert(chunk: pa.Table) -> Sheet:
            columns = {k: Column(names[i], chunk.column(i), formats[k], i, codes[i]) for k, i in places.items()}
            frame = pd.DataFrame({k: evidence[i].parse(chunk.column(i), formats[k]) for k, i in places.items()})
            frame.attrs["beside"] = [label for label, place in places.items() if place in beside]
            return Sheet(frame, notes, header, columns, self._dialect, origin=origin)

        return convert

    def _body(self) -> Iterator[Row]:
        """The rows of data. The last few are held back until it is known whether they end the file."""
        footer = self._options.skip_footer
        with closing(self._rows()) as lines:
            rows = islice(lines, self._layout.start, None)
            held = deque(islice(rows, HEAD_ROWS + (footer or 0)))
            for row in rows:
                held.append(row)
                yield held.popleft()
        block = list(held)
        while block and is_blank(block[-1]) and not (self._options.keep_blank_rows and block[-1]):
            if self._layout.width == 1 and block[-1] == [""]:  # a quoted gap
                break
            block.pop()
        if footer is None and block and not is_blank(block[-1]) and (footer := footer_rows(block, self._layout.width)):
            words = [next(field for field in row if field.strip()) for row in block[-footer:] if not is_blank(row)]
            self._mended.append(f"left out {listing(words)} below the table (--skip-footer 0 keeps it)")
        yield from block[: max(0, len(block) - (footer or 0))]


def _beside(names: Row, evidence: list[Evidence]) -> range:
    """Return the places of notes beside the table: unnamed columns on its right, past an empty one."""
    last = max((place for place, name in enumerate(names) if name.strip()), default=len(names))
    return range(next((at for at in range(last + 1, len(names)) if evidence[at].blank), len(names)), len(names))


def _table(fields: list[str], width: int) -> pa.Table:
    flat = pa.array(fields, pa.string())
    return pa.table({str(index): flat.take(np.arange(index, len(flat), width)) for index in range(width)})
