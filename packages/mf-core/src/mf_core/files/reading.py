"""Opening a file by what it holds, whatever its name says."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..base import InputError, counted
from . import limits
from .delimited import open_delimited
from .options import ReadOptions
from .sheet import Sheet, Source
from .stored import open_npy, open_parquet
from .text import TextFile

NO_ROWS = "it has no rows of data"
_PACKED = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh\d1AY", ".xz": rb"\xfd7zXZ"}
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, pa.ArrowException)


def read_table(path: Path, options: ReadOptions | None = None) -> Sheet:
    with blaming(path):
        return summarised(read_whole(open_source(path, options or ReadOptions())), path)


def open_source(path: Path, options: ReadOptions) -> Source:
    if path.exists() and not path.is_file():
        raise InputError("it is not a regular file, and a pipe cannot be read twice; save it to a file first")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("the file is empty")
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return open_parquet(path, options)
    if start.startswith(b"\x93NUMPY"):
        return open_npy(path, options)
    if start.startswith(b"PK\x03\x04"):
        from .excel import open_workbook

        return open_workbook(path, options)
    # Stata's formats before 117 start with no more than their number, which text could too.
    stata = start == b"<stata_d" or bool(re.match(rb"[\x68-\x73][\x01\x02]\x01", start))
    if stata or start.startswith((b"$FL2", b"$FL3")):
        from .labelled import LabelledSource

        return LabelledSource(path, stata, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old .xls workbook, or has a password; save it as a plain .xlsx or as CSV")
    packed = next((suffix for suffix, signature in _PACKED.items() if re.match(signature, start)), None)
    return open_delimited(TextFile(path, packed), options)


def read_whole(source: Source) -> Sheet:
    limits.check_whole(source.cells, source.size)
    chunks = []
    cells = 0
    size = 0
    for chunk in source.chunks():
        cells += chunk.num_rows * chunk.num_columns
        size += chunk.nbytes if source.size else 0
        limits.check_whole(cells, size - 4 * cells)  # Arrow adds four bytes to each field
        chunks.append(chunk)
    if not cells:
        raise InputError(NO_ROWS)
    whole = pa.concat_tables(chunks)
    return source.survey([whole])(whole)


def summarised(sheet: Sheet, path: Path, rows: int | None = None) -> Sheet:
    """With notes that are fit to show: the size, and then each assumption on a line of its own."""
    rows = len(sheet.frame) if rows is None else rows
    size = f"Read {path}: {counted(rows, 'row')} by {counted(sheet.frame.shape[1], 'column')}."
    return replace(sheet, notes=[size, *(f"  {note[0].upper()}{note[1:]}." for note in sheet.notes)])


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading is an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error
