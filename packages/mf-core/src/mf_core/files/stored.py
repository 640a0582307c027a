"""Files that store their own types: Parquet and .npy."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..base import InputError
from . import limits
from .formats import as_series
from .options import ReadOptions
from .sheet import Column, Origin, Sheet, distinct_labels, numeric_codes
from .suffixes import PARQUET

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class Stored(Origin):
    """A Parquet or .npy file."""

    parquet: bool

    @property
    def suffixes(self) -> tuple[str, ...]:
        return PARQUET if self.parquet else (".npy",)

    def cells(self, path: Path) -> Iterator[Sequence[Any]]:
        for chunk in (open_parquet if self.parquet else open_npy)(path, ReadOptions()).chunks():
            yield from zip(*(column.to_pylist() for column in chunk.columns), strict=True)


class StoredSource:
    size = 0

    def __init__(
        self,
        chunks: Callable[[], Iterator[pa.Table]],
        schema: pa.Schema,
        rows: int,
        header: bool,
        options: ReadOptions,
        origin: Origin,
    ) -> None:
        limits.check_columns(len(schema))
        self.chunks = chunks
        self.cells = rows * len(schema)
        self._schema = schema
        self._header = header
        self._origin = origin
        self._missing = options.missing_by_column(schema.names)

    def survey(self, chunks: Iterable[pa.Table]) -> Callable[[pa.Table], Sheet]:
        kinds = [_plain_type(field.type) for field in self._schema]
        for chunk in chunks:
            for index, raw in enumerate(chunk.columns):
                if raw.type == pa.uint64() and (pc.max(raw).as_py() or 0) >= 1 << 63:
                    kinds[index] = pa.large_string()
        notes: list[str] = []
        order = _order(self._schema)
        names = ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in (self._schema.field(i).name for i in order)]
        labels: Iterable[Hashable] = distinct_labels(names, notes) if self._header else range(len(order))
        places = list(zip(labels, order, strict=True))
        codes = list(map(numeric_codes, self._missing))

        def convert(chunk: pa.Table) -> Sheet:
            frame = pd.DataFrame({label: self._values(chunk.column(i), kinds[i], i) for label, i in places})
            columns = {
                label: Column(name, chunk.column(i), None, i, codes[i])
                for (label, i), name in zip(places, names, strict=True)
            }
            return Sheet(frame, notes, self._header, columns, stored=chunk, origin=self._origin)

        return convert

    def _values(self, raw: pa.ChunkedArray, kind: pa.DataType, place: int) -> pd.Series:
        try:
            # Through its digits, a decimal becomes the nearest float, as it would in a CSV.
            plain = (raw.cast(pa.string()) if pa.types.is_decimal(raw.type) else raw).cast(kind)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            plain = pa.array([None if value is None else str(value) for value in raw.to_pylist()], kind)
        for marker in self._missing[place]:
            with suppress(pa.ArrowInvalid):
                plain = pc.if_else(pc.equal(plain, pa.scalar(marker).cast(kind)), None, plain)
        return as_series(plain)


def open_parquet(path: Path, options: ReadOptions) -> StoredSource:
    with pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows

    def chunks() -> Iterator[pa.Table]:
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(limits.chunk_rows(len(schema)), [group], use_threads=False):
                    yield pa.Table.from_batches([batch]).replace_schema_metadata(schema.metadata)

    return StoredSource(chunks, schema, rows, True, options, Stored(path, parquet=True))


def open_npy(path: Path, options: ReadOptions) -> StoredSource:
    array = _mapped(path)
    names = array.dtype.names
    if array.ndim != (1 if names else 2):
        raise InputError(f"it holds an array of shape {array.shape}; save one with rows and columns")
    limits.check_columns(width := len(names or range(array.shape[-1])))

    def table(rows: np.ndarray) -> pa.Table:
        columns = {name: rows[name] for name in names} if names else {str(i): c for i, c in enumerate(rows.T)}
        if odd := [c.dtype for c in columns.values() if c.dtype.kind not in "biufUM" or c.ndim > 1]:
            raise InputError(f"it holds values of type {odd[0]}; save real numbers")
        return pa.table({name: c.astype(c.dtype.newbyteorder("=")) for name, c in columns.items()})

    def chunks() -> Iterator[pa.Table]:
        rows = _mapped(path)  # Windows cannot replace a file that is still mapped
        step = limits.chunk_rows(width)
        for start in range(0, len(rows) if width else 0, step):
            yield table(rows[start : start + step])

    return StoredSource(chunks, table(array[:0]).schema, len(array), bool(names), options, Stored(path, parquet=False))


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InputError(f"it is damaged, or holds Python objects, which are never loaded ({error})") from error


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.large_string()
    if pa.types.is_integer(kind):
        return pa.int64()
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return pa.float64()
    if pa.types.is_date(kind):
        return pa.timestamp("us")
    return kind if pa.types.is_boolean(kind) or pa.types.is_timestamp(kind) else pa.large_string()


def _order(schema: pa.Schema) -> list[int]:
    """The columns to read. A pandas index comes first, as in a CSV, unless it is mere row numbers."""
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
    order = sorted(enumerate(schema), key=lambda item: item[1].name not in index)
    return [i for i, field in order if not (_UNNAMED_INDEX.fullmatch(field.name) and pa.types.is_integer(field.type))]
