"""Writing a table in the form that its file's name asks for."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..base import InputError, atomic_path, listing, warn
from .delimited import Delimited
from .restoring import as_arrow, as_fields, changed, column_names
from .sheet import Dialect, Origin, Part, Sheet
from .suffixes import LABELLED, PARQUET, WHOLE_ONLY, table_form
from .text import COMPRESSIONS, TextFile
from .text_edit import edited_lines

_FORMULA = re.compile(r"\s*(=.|[+@-](?![\d\s.,%+-]*$))", re.S)  # a signed number, or a run of dashes, is none


def write_table(frame: pd.DataFrame, path: Path | None, source: Sheet | None = None, verbatim: bool = False) -> None:
    """Write the columns of `frame`, not its index; without a `path`, as CSV to standard output.

    Where `frame` is `source` with its gaps filled, observed cells are written as they were stored.
    `verbatim` says that its text comes from a text file, and so is no more a formula than it was there.
    """
    check_writable(frame, path)
    write_parts([(frame, source)], path, verbatim)


def write_tables(frames: Iterable[pd.DataFrame], paths: Iterable[Path], source: Sheet) -> None:
    """Write several filled copies of `source`, so that all of them appear or none."""
    with ExitStack() as stack:
        for frame, path in zip(frames, paths, strict=True):
            check_writable(frame, path)
            _write([(frame, source)], path, stack.enter_context(atomic_path(path)), verbatim=False)


def write_parts(parts: Iterable[Part], path: Path | None, verbatim: bool = False) -> None:
    """Write consecutive parts of one table, holding one at a time. Only text and Parquet take more than one."""
    if path is None:
        for text in _texts(parts, "", verbatim):
            click.echo(text.encode(), nl=False)
        return
    with atomic_path(path) as scratch:
        _write(parts, path, scratch, verbatim)


def check_writable(frame: pd.DataFrame, path: Path | None) -> None:
    """Refuse a form that cannot hold `frame`. Call it before slow work."""
    suffix = table_form(path)
    if suffix == ".npy" and (text := [k for k, v in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(v)]):
        raise InputError(f"cannot write {path}: column {listing(text)} is not numbers; write CSV or Parquet")
    if suffix == ".xlsx":
        from .excel import check_fits

        check_fits(frame)
    if suffix in LABELLED:
        from .labelled_writing import check_names

        check_names(frame, suffix)


def overwrites(path: Path | None, source: Sheet) -> bool:
    return bool(source.origin and path and path.exists() and path.samefile(source.origin.path))


def losses(source: Sheet, path: Path | None) -> list[str]:
    """Name what the source's file holds that a filled copy at `path` should keep, and would not."""
    suffix = table_form(path)
    if overwrites(path, source) and not _is_same_format(source, suffix):
        return ["format, which its name does not tell,"]
    if suffix in LABELLED:
        from .labelled import Codebook
        from .labelled_writing import lost_from_codebook

        if isinstance(source.origin, Codebook):
            return lost_from_codebook(source, source.origin, suffix)
    return []


def _is_same_format(source: Sheet, suffix: str) -> bool:
    own = source.origin.suffixes if source.origin else ()
    return suffix in own if own else bool(source.origin) and suffix not in (*WHOLE_ONLY, *PARQUET)


def _write(parts: Iterable[Part], path: Path, scratch: Path, verbatim: bool) -> None:
    """Write to `scratch` what is meant for `path`, and read a whole copy of the source's file back."""
    parts = iter(parts)
    frame, source = first = next(parts)
    parts = chain([first], parts)
    suffix = table_form(path)
    filled = source is not None and source.is_start_of(frame)
    replacing = source is not None and overwrites(path, source)
    if replacing and not filled:
        raise InputError(f"{path} is not overwritten, since the result has another shape; give -o another name")
    read_back = None
    if source and source.origin and filled and _is_same_format(source, suffix) and (replacing or suffix in WHOLE_ONLY):
        read_back = ReadBack(source.origin)
        parts = read_back.noting(parts)
    if suffix in PARQUET:
        _write_parquet(parts, scratch)
    elif suffix in WHOLE_ONLY:
        ((frame, source),) = parts
        _write_whole(frame, source, suffix, scratch)
    elif source and replacing and isinstance(source.origin, Delimited):
        added = list(map(str, frame.columns[source.frame.shape[1] :]))
        lines = edited_lines(source.origin, added, parts)
        _write_text(lines, replace(source.origin.text, path=scratch), source.origin.dialect.encoding)
    else:
        packed = path.suffix.lower() if path.suffix.lower() in COMPRESSIONS else None
        _write_text(_texts(parts, suffix or ".txt", verbatim), TextFile(scratch, packed), _dialect(source, "").encoding)
    if read_back and scratch.is_file():
        read_back.check(scratch)


def _write_whole(frame: pd.DataFrame, source: Sheet | None, suffix: str, path: Path) -> None:
    if suffix in LABELLED:
        from .labelled_writing import write_labelled

        write_labelled(frame, source, suffix, path)
    elif suffix == ".xlsx":
        from .excel import Worksheet, write_workbook
        from .workbook_edit import edit_workbook

        if source and isinstance(source.origin, Worksheet) and source.is_start_of(frame):
            edit_workbook(frame, source, source.origin, path)
        else:
            write_workbook(frame, column_names(frame, source), path, source)
    else:
        table = as_arrow(frame, source)
        stored = source.columns.values() if source and source.stored and source.frame.shape == frame.shape else []
        columns = [table.column(column.place) for column in stored] or table.columns
        array = np.column_stack([(c.cast(pa.float64(), False) if c.null_count else c).to_numpy() for c in columns])
        with path.open("wb") as file:
            # Given a real file, NumPy writes around Python, and a full disk can go unnoticed.
            checked = SimpleNamespace(write=file.write)
            np.save(checked, array.astype(float) if array.dtype == object else array, allow_pickle=False)


def _write_text(texts: Iterable[str], target: TextFile, encoding: str) -> None:
    with target.open("wb") as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
        try:
            file.writelines(texts)
        except UnicodeEncodeError as error:
            raise InputError(f"cannot write the table in {encoding}; save the input as UTF-8") from error


def _dialect(source: Sheet | None, suffix: str) -> Dialect:
    """The source's own, unless the name asks for another separator."""
    dialect = (source and source.dialect) or Dialect()
    if not suffix:
        dialect = replace(dialect, newline="\n")
    if suffix == ".csv" and dialect.separator not in (",", ";", "|"):
        return replace(dialect, separator=",")
    return replace(dialect, separator="\t") if suffix in (".tsv", ".tab") or dialect.separator == " " else dialect


def _texts(parts: Iterable[Part], suffix: str, verbatim: bool) -> Iterator[str]:
    """Yield the table as delimited text. With no `suffix`, it is for standard output."""
    warned = False
    for number, (frame, source) in enumerate(parts):
        dialect = _dialect(source, suffix)
        columns = [as_fields(label, values, source) for label, values in frame.items()]
        names = None if number else column_names(frame, source)
        texts = [fields for fields, dtype in zip(columns, frame.dtypes, strict=True) if dtype.kind not in "biufM"]
        if formula := next(filter(_FORMULA.match, chain(names or [], *texts)), None):
            typed = not (verbatim or (source and source.dialect))
            for fields in [names or [], *texts] if typed else []:
                fields[:] = [f"'{field}" if _FORMULA.match(field) else field for field in fields]
            if not warned:
                done = "so an apostrophe now comes before it" if typed else "as it would in the input"
                warn(f"a spreadsheet would run text such as {listing([formula])} as a formula, {done}; write .xlsx")
                warned = True
        rows = chain([names] if names else [], zip(*columns, strict=True))
        if len(dialect.separator) > 1:
            yield "".join(dialect.separator.join(row) + dialect.newline for row in rows)
            continue
        lines: list[str] = []  # ended in CR LF at first, since csv quotes only the line breaks that it ends rows with
        csv.writer(SimpleNamespace(write=lines.append), delimiter=dialect.separator).writerows(rows)
        yield "".join(line[:-2] + dialect.newline for line in lines)


def _write_parquet(parts: Iterable[Part], path: Path) -> None:
    tables = (as_arrow(frame, source) for frame, source in parts)
    first = next(tables)
    schema = first.schema
    for index, field in enumerate(schema):
        if pa.types.is_null(field.type):  # text, of which this part has none
            schema = schema.set(index, field.with_type(pa.large_string()))
    with pq.ParquetWriter(path, schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(f"a filled value does not fit its column's type ({error}); write CSV") from error


class ReadBack:
    """Notes what the filled cells held, part by part, so that a streamed file is checked without being kept."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._replaced: dict[int, set[Any]] = defaultdict(lambda: {None, ""})

    def noting(self, parts: Iterable[Part]) -> Iterator[Part]:
        for frame, source in parts:
            assert source is not None
            for label, column in source.columns.items():
                if (filled := changed(frame[label], source.frame[label])).any():
                    self._replaced[column.place].update(column.raw.filter(filled).to_pylist())
            yield frame, source

    def check(self, copy: Path) -> None:
        """Raise an `InputError` if a cell of the original, other than one that was filled, is not in `copy`."""
        origin = self._origin
        pairs = zip_longest(origin.cells(origin.path), origin.cells(copy), fillvalue=())
        for number, (before, after) in enumerate(pairs, 1):
            if before == after[: len(before)]:
                continue
            for place, (old, new) in enumerate(zip_longest(before, after[: len(before)])):
                if old != new and old == old and not self._was_filled(place, old):
                    raise InputError(
                        f"nothing was written, because {old!r} in row {number:,}, column {place + 1} of "
                        f"{origin.path} would have become {new!r}; write a file of another name and format"
                    )

    def _was_filled(self, place: int, cell: Any) -> bool:
        replaced = self._replaced[place]
        return str(cell) in replaced or (not isinstance(cell, list | dict) and cell in replaced)
