"""Filling a file of any size in passes: to survey it, to sample it, and to fill and write it."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import InputError, evenly_shuffled, track
from . import limits
from .options import ReadOptions
from .reading import NO_ROWS, blaming, open_source, read_whole, summarised
from .sheet import Sheet
from .writing import write_parts


class Stream:
    """An opened file, of which nothing is held."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with blaming(path):
            self._path = path
            self._source = open_source(path, options)
        self.large = self._source.cells > limits.LARGE_CELLS or self._source.size > limits.LARGE_BYTES
        self._convert: Callable[[pa.Table], Sheet] | None = None
        self._count: int | None = None  # of chunks

    def whole(self) -> Sheet:
        with blaming(self._path):
            return summarised(read_whole(self._source), self._path)

    def head(self) -> pd.DataFrame:
        """The first chunk, typed by itself: a quick look at what kind of data this is."""
        with blaming(self._path):
            for chunk in self._source.chunks():
                return self._source.survey([chunk])(chunk).frame
            raise InputError(NO_ROWS)

    def sample(self, seed: int) -> Sheet:
        """Rows chosen by their content from the whole file, in its order, with the types that the whole file has."""
        with blaming(self._path):
            self._convert = self._source.survey(track(self._source.chunks(), "Reading"))
        salt = np.uint64(seed % 2**63)
        parts = [pd.util.hash_pandas_object(sheet.frame, index=False).to_numpy() for sheet in self._sheets("Sampling")]
        with blaming(self._path):
            if not parts:
                raise InputError(NO_ROWS)
            self._count = len(parts)
            hashes = pd.util.hash_array(np.concatenate(parts) ^ salt)
            taken = []
            start = 0
            order = evenly_shuffled(hashes, hashes)
            for chunk in self._source.chunks():
                chosen = order[: max(1, min(limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // chunk.num_columns))] - start
                taken.append(chunk.take(np.sort(chosen[(chosen >= 0) & (chosen < chunk.num_rows)])))
                start += chunk.num_rows
            return summarised(self._convert(pa.concat_tables(taken)), self._path, len(hashes))

    def write(
        self, fill: Callable[[Sheet], pd.DataFrame], output: Path | None, alike: Mapping[Hashable, Hashable]
    ) -> None:
        """Fill and write every chunk; `sample` comes first. `alike` is as in a `Sheet`."""
        write_parts(((fill(sheet), replace(sheet, alike=alike)) for sheet in self._sheets("Filling")), output)

    def _sheets(self, description: str) -> Iterator[Sheet]:
        """Each chunk's rows are numbered as in the whole file, so that a message can name one."""
        assert self._convert is not None
        start = 0
        with blaming(self._path):
            for sheet in map(self._convert, track(self._source.chunks(), description, self._count)):
                sheet.frame.index += start
                start += len(sheet.frame)
                yield sheet
