"""Filling a file of any size in two passes: one to survey and sample it, one to fill and write it."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .._errors import InputError
from .._progress import track
from .._reading import ReadOptions
from . import limits
from .reading import NO_ROWS, blaming, open_source, read_whole, summarised
from .sheet import Sheet
from .writing import write_parts


class Stream:
    """An opened file, of which nothing is held."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with blaming(path):
            self._path, self._source = path, open_source(path, options)
        self.large = self._source.cells > limits.LARGE_CELLS or self._source.size > limits.LARGE_BYTES
        self._convert: Callable[[pa.Table], Sheet] | None = None
        self._count = 0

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
        """Rows drawn evenly from the whole file, in its order, with the types that the whole file has."""
        rng, keys, rows = np.random.default_rng(seed), np.empty(0), 0
        sample: pa.Table | None = None

        def sampling() -> Iterator[pa.Table]:
            nonlocal sample, keys, rows
            self._count = 0
            for chunk in track(self._source.chunks(), "Reading"):
                size = max(1, min(limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // chunk.num_columns))
                keys = np.concatenate([keys, rng.random(chunk.num_rows)])
                chosen = np.sort(np.argsort(keys)[:size])
                sample = (chunk if sample is None else pa.concat_tables([sample, chunk])).take(chosen)
                keys, rows, self._count = keys[chosen], rows + chunk.num_rows, self._count + 1
                yield chunk
            if not rows:
                raise InputError(NO_ROWS)

        with blaming(self._path):
            self._convert = self._source.survey(sampling())
            return summarised(self._convert(sample), self._path, rows)

    def write(self, fill: Callable[[pd.DataFrame], pd.DataFrame], output: Path | None) -> None:
        """Fill and write every chunk; `sample` comes first."""
        write_parts(((fill(sheet.frame), sheet) for sheet in self._sheets()), output)

    def _sheets(self) -> Iterator[Sheet]:
        assert self._convert is not None
        with blaming(self._path):
            yield from map(self._convert, track(self._source.chunks(), "Filling", self._count))
