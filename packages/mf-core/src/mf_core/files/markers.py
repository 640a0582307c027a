"""The fields that stand for a gap."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .options import ReadOptions

ANYWHERE = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "?", "-", "--", "–", "\u2014", "."),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# These can be honest labels, so they are gaps only among numbers, dates or truth values.
AMONG_VALUES = ("none", "missing", "unknown", "nil", "n.a.", "n.a", "n.d.", "nd", "-nan", "..", "...", "---", "−", ":")


@dataclass(frozen=True)
class Markers:
    exact: frozenset[str]
    folded: frozenset[str]  # in any letter case
    kept: frozenset[str]

    @classmethod
    def of(cls, options: ReadOptions, text: bool, labels: Collection[str] = ()) -> "Markers":
        """`text` is for a column of labels; `labels` are usual markers that are values in it."""
        kept = frozenset(options.not_missing)
        usual = frozenset(ANYWHERE) - kept - set(labels)
        folded = frozenset() if text else frozenset(marker.lower() for marker in (*usual, *AMONG_VALUES))
        given = {marker.strip() for marker in options.missing}
        whole = [marker for marker in given if marker.removeprefix("-").isdecimal()]  # -99 may be saved as -99.0
        given |= {marker + zeros for marker in whole for zeros in (".0", ".00", ",0", ",00") if not text}
        return cls(usual | {"", *given}, folded, kept)

    def __contains__(self, field: str) -> bool:
        return field in self.exact or (field.lower() in self.folded and field not in self.kept)

    def find(self, fields: Any) -> Any:
        """Which of the tidied `fields` are gaps."""
        found = _among(fields, self.exact)
        if self.folded:
            found = pc.or_(found, pc.and_not(_among(pc.ascii_lower(fields), self.folded), _among(fields, self.kept)))
        return found


def _among(fields: Any, texts: frozenset[str]) -> Any:
    return pc.is_in(fields, pa.array(texts, pa.string()))
