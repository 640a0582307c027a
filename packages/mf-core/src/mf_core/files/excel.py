"""Excel workbooks. A worksheet's cells are read as text, so that it is understood as a CSV of it would be."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
from openpyxl.styles import PatternFill

from ..base import InputError, listing
from . import limits
from .formats import FieldFormat
from .layout import HEAD_ROWS, TableBounds
from .options import ReadOptions
from .rows import Rows, RowSource
from .sheet import Origin, Sheet

CellRow = list[str | float]
FILL_COLOUR = "FFFFF2CC"  # pale yellow


@dataclass(frozen=True)
class Worksheet(Origin):
    """Where in a workbook a table lies. Rows are numbered as Excel shows them."""

    name: str
    heading: int | None
    rows: Sequence[int]
    width: int

    @property
    def suffixes(self) -> tuple[str, ...]:
        return (".xlsx",)

    def cells(self, path: Path) -> Iterator[CellRow]:
        with _workbook(path, results=True) as book:
            return iter(_read(book[self.name])[0])


def open_workbook(path: Path, options: ReadOptions) -> RowSource:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("it is a zip archive but no .xlsx workbook; unpack it, or save the table as .xlsx or CSV")
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise InputError(
                f"it is past the limit of {limits.WORKBOOK_BYTES >> 20} MiB for an unzipped workbook; save it as CSV"
            )
    notes: list[str] = []
    with _workbook(path, results=False) as book:
        name = _choose(book, options.sheet, notes)
        rows, formulas = _read(book[name])
    if formulas:
        with _workbook(path, results=True) as book:
            rows, _ = _read(book[name], formulas)
    width = max(map(len, rows), default=0)
    limits.check_whole(len(rows) * width, 0)

    def origin(bounds: TableBounds, numbers: list[int]) -> Worksheet:
        return Worksheet(path, name, None if bounds.heading is None else bounds.heading + 1, numbers, width)

    return _as_text([row + [""] * (width - len(row)) for row in rows], options, notes, origin)


def _as_text(rows: list[CellRow], options: ReadOptions, notes: list[str], origin: Callable[..., Origin]) -> RowSource:
    """Only text cells say what the decimal mark is, and only in their columns is a number cell spelt with it."""
    typed = {c for row in rows for c, cell in enumerate(row) if isinstance(cell, str) and re.search(r"[.,]\d", cell)}

    def source(
        spell: Callable[[int, float], str], options: ReadOptions, notes: list[str], points: set[int]
    ) -> RowSource:
        def spelt() -> Rows:
            return ([cell if isinstance(cell, str) else spell(c, cell) for c, cell in enumerate(row)] for row in rows)

        return RowSource(spelt, options, notes, None, 0, origin, points)

    mark = options.decimal or "."
    if typed and not options.decimal:
        texts = source(lambda _, number: "1e0", options, [], set())
        chunks = list(texts.chunks())
        columns = texts.survey(chunks)(chunks[0]).columns.values() if chunks else []
        if any(getattr(column.field_format, "decimal", ".") == "," for column in columns):
            mark = ","
            notes.append("read commas as decimal marks in text cells (--decimal)")
    return source(
        lambda column, number: str(number).replace(".", mark if column in typed else "."),
        replace(options, decimal=mark) if mark == "," else options,
        notes,
        set(range(len(rows[0]) if rows else 0)) - typed,
    )


@contextmanager
def _workbook(path: Path, results: bool) -> Iterator[Any]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which hold no data
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=results)) as book:
                yield book
        except (KeyError, TypeError, IndexError, SyntaxError) as error:
            raise InputError(f"the workbook is damaged ({error}); save it again") from error


def _choose(book: Any, wanted: str | None, notes: list[str]) -> str:
    names = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"it has no sheet {wanted!r}; give --sheet one of {listing(names, 12)}")
        return wanted
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    name = max(visible, key=_likeness, default=book.worksheets[0]).title
    if len(names) > 1:
        notes.append(f"read the sheet {name!r}, of {listing(names)} (--sheet)")
    return name


def _likeness(sheet: Any) -> int:
    """2 for a table, 1 for a cover or a single column, and 0 for an empty sheet."""
    sheet.reset_dimensions()
    filled = [len(row) - row.count(None) for row in islice(sheet.values, HEAD_ROWS)]
    return 2 if sum(count > 1 for count in filled) > 1 else int(any(filled))


def _read(sheet: Any, computed: Iterable[tuple[int, int]] = ()) -> tuple[list[CellRow], set[tuple[int, int]]]:
    """The rows, and the places of formulas. Each place in `computed` must hold a formula's saved result."""
    sheet.reset_dimensions()  # some writers state them wrongly
    rows = []
    formulas = set()
    computed = set(computed)
    count = 0
    for r, cells in enumerate(sheet.iter_rows()):
        limits.check_whole(count := count + len(cells) + 1, 0)
        for c, cell in enumerate(cells):
            if cell.data_type == "f":
                formulas.add((r, c))
            elif cell.value is None and cell.data_type == "n" and (r, c) in computed:
                raise InputError(
                    f"the formula in {cell.coordinate} has no saved result; open the workbook in Excel and save it"
                )
        values = ("" if cell.value is None else cell.value for cell in cells)
        row: CellRow = [value if isinstance(value, float) else FieldFormat().write(value) for value in values]
        while row and row[-1] == "":
            row.pop()
        rows.append(row)
    return rows, formulas


def check_fits(frame: pd.DataFrame) -> None:
    if len(frame) >= limits.SHEET_ROWS or frame.shape[1] > limits.SHEET_COLUMNS:
        raise InputError(
            f"a worksheet holds {limits.SHEET_ROWS:,} rows and {limits.SHEET_COLUMNS:,} columns; write CSV or Parquet"
        )


def write_workbook(frame: pd.DataFrame, names: list[str] | None, path: Path, source: Sheet | None) -> None:
    """A new one. Cells that were gaps in `source` are marked."""
    filled = np.zeros(frame.shape, bool)
    if source and source.is_start_of(frame):
        filled[:, : source.frame.shape[1]] = source.frame.isna()
    filled &= frame.notna().to_numpy()
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    try:
        if names is not None:
            sheet.append([_new_cell(sheet, name or None) for name in names])
        for row, marks in zip(frame.astype(object).where(frame.notna(), None).to_numpy().tolist(), filled, strict=True):
            cells = [_new_cell(sheet, value) for value in row]
            for place in np.flatnonzero(marks):
                cells[place] = cells[place] if isinstance(cells[place], Cell) else WriteOnlyCell(sheet, cells[place])
                cells[place].fill = PatternFill("solid", fgColor=FILL_COLOUR)
            sheet.append(cells)
    finally:
        book.save(path)  # also removes openpyxl's own scratch file


def cell_value(value: Any) -> Any:
    """Return a number, truth value or date as it is, and as text whatever Excel cannot hold exactly."""
    exact = isinstance(value, int) and abs(value) < 10**15
    if value is None or exact or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, datetime) and value.tzinfo is None and value.year >= 1900:
        return value.date() if value.time() == datetime.min.time() else value
    text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", FieldFormat().write(value))
    if len(text) > limits.SHEET_TEXT:
        raise InputError(f"a worksheet's cell holds {limits.SHEET_TEXT:,} characters; write CSV or Parquet")
    return text


def _new_cell(sheet: Any, value: Any) -> Any:
    """Text never becomes a formula. A float is given as text too, so that openpyxl keeps its last digit."""
    if not isinstance(value := cell_value(value), str | float):
        return value
    cell = WriteOnlyCell(sheet, str(value))
    cell.data_type = "s" if isinstance(value, str) else "n"
    return cell
