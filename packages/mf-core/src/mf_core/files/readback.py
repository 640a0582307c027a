"""Reading a filled copy of a file back, to make sure that it differs from the file only where it was filled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from .restoring import changed
from .sheet import Origin, Part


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
