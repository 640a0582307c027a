"""Writing a table in the form that its file's name asks for."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .._errors import InputError, InputWarning
from .._files import atomic_path
from .._phrases import listing
from .encodings import COMPRESSIONS
from .restoring import as_arrow, as_fields, column_names
from .sheet import Dialect, Sheet

Part = tuple[pd.DataFrame, Sheet | None]  # some rows, and what they were read as
WHOLE_ONLY = (".xlsx", ".npy")
_PARQUET = (".parquet", ".pq")
_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".npz", ".pkl", ".feather", ".arrow", ".zip", ".h5")


def write_table(frame: pd.DataFrame, path: Path | None, source: Sheet | None = None) -> None:
    """Write the columns of `frame`, not its index; without a `path`, as CSV to standard output.

    Where `frame` is `source` with its gaps filled, observed fields are written as they were typed.
    """
    check_writable(frame, path)
    if path is None or path.suffix.lower() not in WHOLE_ONLY:
        write_parts([(frame, source)], path)
        return
    with atomic_path(path) as scratch:
        if path.suffix.lower() == ".xlsx":
            from .excel import write_workbook

            write_workbook(frame, column_names(frame, source), scratch)
        else:
            table = as_arrow(frame, source)
            stored = source.columns.values() if source and source.stored and source.frame.shape == frame.shape else []
            columns = [table.column(column.place) for column in stored] or table.columns
            array = np.column_stack([(c.cast(pa.float64(), False) if c.null_count else c).to_numpy() for c in columns])
            with scratch.open("wb") as file:
                np.save(file, array.astype(float) if array.dtype == object else array, allow_pickle=False)


def check_writable(frame: pd.DataFrame, path: Path | None) -> None:
    """Refuse a form that cannot hold `frame`. Call it before slow work."""
    suffix = _form(path)
    if suffix in _UNWRITTEN or (path and suffix != path.suffix.lower() and suffix in (*WHOLE_ONLY, *_PARQUET)):
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv, .parquet, .xlsx or .npy")
    if suffix == ".npy" and (text := [k for k, v in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(v)]):
        raise InputError(f"cannot write {path}: column {listing(text)} is not numbers; write CSV or Parquet")
    if suffix == ".xlsx":
        from .excel import check_fits

        check_fits(frame)


def write_parts(parts: Iterable[Part], path: Path | None) -> None:
    """Write consecutive parts of one table as text or Parquet, holding one at a time."""
    parts = iter(parts)
    first = next(parts)
    source, parts = first[1], chain([first], parts)
    dialect = _dialect(source, _form(path))
    if path is None:
        for text in _texts(parts, replace(dialect, newline="\n")):
            click.echo(text.encode(), nl=False)
        return
    with atomic_path(path) as scratch:
        if _form(path) in _PARQUET:
            _write_parquet(parts, scratch)
            return
        opener = COMPRESSIONS.get(path.suffix.lower(), open)
        with opener(scratch, "wt", encoding=dialect.encoding, newline="") as file:
            try:
                file.writelines(_texts(parts, dialect))
            except UnicodeEncodeError as error:
                raise InputError(f"cannot write {path} in {dialect.encoding}; save the input as UTF-8") from error


def _form(path: Path | None) -> str:
    if path is None:
        return ""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def _dialect(source: Sheet | None, suffix: str) -> Dialect:
    """The source's own, unless the name asks for another separator."""
    dialect = (source and source.dialect) or Dialect()
    if suffix == ".csv" and dialect.separator not in (",", ";", "|"):
        return replace(dialect, separator=",")
    return replace(dialect, separator="\t") if suffix in (".tsv", ".tab") or dialect.separator == " " else dialect


def _texts(parts: Iterable[Part], dialect: Dialect) -> Iterator[str]:
    for number, (frame, source) in enumerate(parts):
        columns = [as_fields(label, values, source) for label, values in frame.items()]
        names = None if number else column_names(frame, source)
        rows = chain([names] if names else [], zip(*columns, strict=True))
        if len(dialect.separator) > 1:
            yield "".join(dialect.separator.join(row) + dialect.newline for row in rows)
            continue
        if not (source and source.dialect) and any(f.startswith("=") for f in chain(names or [], *columns)):
            message = "a spreadsheet would take the text that starts with '=' for a formula; write .xlsx for one"
            warnings.warn(message, InputWarning, stacklevel=2)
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
