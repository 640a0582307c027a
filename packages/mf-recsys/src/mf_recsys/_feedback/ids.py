"""The caller's ids for users or items, and their positions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Indices


@dataclass(frozen=True, eq=False)
class Ids:
    """Maps ids to positions. Every unknown id has the position after the last, where the grid has an empty line."""

    noun: str
    index: pd.Index
    lack: str = "ratings"  # what an unknown id has none of

    @classmethod
    def of(cls, noun: str, ids: Iterable[Any], lack: str = "ratings") -> "Ids":
        """Sort the ids as text, so that neither the ratings' order nor reading 7 as "7" changes an answer."""
        return cls(noun, as_index(sorted(factorised(ids)[1], key=str)), lack)

    def __len__(self) -> int:
        return len(self.index)

    def positions(self, ids: Iterable[Any]) -> Indices:
        codes, distinct = factorised(ids)
        found = self.index.get_indexer(distinct)
        return np.where(found < 0, len(self), found)[codes]

    def extended(self, ids: Iterable[Any]) -> "Ids":
        """Return these ids with the unknown ones added at the end."""
        unknown = self.find(factorised(ids)[1])[1]
        return Ids(self.noun, as_index([*self.index, *sorted(unknown, key=str)]), self.lack) if unknown else self

    def find(self, ids: Any) -> tuple[Indices, list[Any]]:
        """Return the positions of one id or many, and the unknown ids. An id known as another type is refused."""
        try:
            asked = as_index(ids if pd.api.types.is_list_like(ids) else [ids])
            positions = self.positions(asked)
        except (TypeError, ValueError) as error:
            raise InputError(f"expected one {self.noun} id or a flat list of them") from error
        unknown = asked[positions == len(self)].unique().tolist()
        for stranger in unknown:
            if (twin := self.by_text.get(as_text(stranger))) is not None:
                raise InputError(
                    f"{self.noun} {stranger!r} has type {type(stranger).__name__}, but the model was fitted on "
                    f"{twin!r} of type {type(twin).__name__}; convert the ids"
                )
        return positions, unknown

    def describe(self, unknown: list[Any]) -> str:
        more = f" and {len(unknown) - 1:,} more have" if len(unknown) > 1 else " has"
        return f"{self.noun} {unknown[0]!r}{more} no {self.lack}"

    @cached_property
    def by_text(self) -> dict[str, Any]:
        return {as_text(known): known for known in self.index}


def as_index(ids: Any) -> pd.Index:
    return pd.Index(
        ids if isinstance(ids, np.ndarray | pd.Index | pd.Series) else list(ids), dtype=object, tupleize_cols=False
    )


def factorised(ids: Any) -> tuple[Indices, pd.Index]:
    """Return a code for each id, and the distinct ids. Only the latter are converted to objects."""
    codes, distinct = (ids if isinstance(ids, pd.Series) else as_index(ids)).factorize(use_na_sentinel=False)
    return codes, as_index(distinct)


def as_text(label: Any) -> str:
    """Return an id as text. A column of integers with a gap is read as floats, so 7.0 stands for 7."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
