"""A table as it was read, and the source that it is read from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from ..base import listing
from .formats import FieldFormat


@dataclass(frozen=True)
class Dialect:
    """How a text file holds its fields."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    padded: bool = False  # spaces may stand between a separator and an opening quote


@dataclass(frozen=True)
class Column:
    """One column as its file holds it."""

    name: str
    raw: pa.ChunkedArray
    field_format: FieldFormat | None = None  # None where the file has types of its own
    place: int = 0  # its position in the file
    codes: tuple[tuple[float, float], ...] = ()  # the ranges of numbers that mark a gap


@dataclass(frozen=True)
class Origin(ABC):
    """The file that a table was read from, with what its format needs in order to write a filled copy."""

    path: Path

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The endings of the names that ask for this format. Text has none, since any other name gets it."""
        return ()

    @abstractmethod
    def cells(self, path: Path) -> Iterator[Sequence[Any]]:
        """Yield every row of this file, or of a copy of it, as it is stored."""


@dataclass(frozen=True)
class Sheet:
    """`frame` has Int64, float64, boolean, datetime or text columns under a default index.

    Its labels are distinct strings or, where the file has no header, 0, 1, 2 and so on.
    The fields after `header` let the writer give back what was not changed.
    """

    frame: pd.DataFrame
    notes: list[str]  # what was assumed in reading it
    header: bool = True
    columns: Mapping[Hashable, Column] = field(default_factory=dict)
    dialect: Dialect | None = None
    stored: pa.Table | None = None
    origin: Origin | None = None
    alike: Mapping[Hashable, Hashable] = field(default_factory=dict)  # a new column, and one that it is written like

    def is_start_of(self, frame: pd.DataFrame) -> bool:
        """Whether `frame` has these rows and columns, and perhaps more columns after them."""
        return len(frame) == len(self.frame) and frame.columns[: self.frame.shape[1]].equals(self.frame.columns)

    def with_ids(self, names: Iterable[Hashable]) -> "Sheet":
        """Return the sheet with these columns as text wherever numbers would not keep their ids, as with 1.1 and 1.10.

        Whole numbers that are written 7.0 stay numbers, since that is how pandas writes integers beside a gap.
        """
        frame, wanted = self.frame.copy(deep=False), set(map(str, names))
        for label, numbers in self.frame.items():
            if str(label) in wanted and numbers.dtype.kind == "f" and self.dialect is not None:
                typed = self.columns[label].raw.to_pandas().str.strip().where(numbers.notna())
                if (numbers % 1 > 0).any() or typed.nunique() > numbers.nunique():
                    frame[label] = typed
        return replace(self, frame=frame)


Part = tuple[pd.DataFrame, Sheet | None]  # some rows, and what they were read as


class Source(Protocol):
    """An opened file. `cells` and `size`, its bytes of text, are 0 where they cannot be known before reading."""

    cells: int
    size: int

    def chunks(self) -> Iterator[pa.Table]:
        """The raw rows from the top, a bounded number at a time."""

    def survey(self, chunks: Iterable[pa.Table]) -> Callable[[pa.Table], Sheet]:
        """Settle each column's type from all of `chunks`, and return what converts any of their rows."""


def numeric_codes(markers: Iterable[str]) -> tuple[tuple[float, float], ...]:
    """Return the markers of a gap that are numbers, as ranges."""
    return tuple((float(marker), float(marker)) for marker in markers if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", marker))


def distinct_labels(names: Sequence[str], notes: list[str]) -> list[str]:
    """Blank and repeated names are relabelled as pandas would."""
    labels: dict[str, None] = {}
    taken = set(names)
    repeats = dict.fromkeys(names, 0)
    for position, name in enumerate(names):
        label = stem = name or f"Unnamed: {position}"
        while label in labels or (label != name and label in taken):
            repeats[name] += 1
            label = f"{stem}.{repeats[name]}"
        labels[label] = None
    if repeated := [name for name, count in repeats.items() if count]:
        notes.append(f"numbered the repeated column names {listing(repeated)}")
    return list(labels)
