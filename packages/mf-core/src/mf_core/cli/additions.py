"""What `mf complete` makes of an adapter's fills: which it keeps, the columns that it adds, and its closing table."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from ..base import InputError, counted, listing
from ..files.restoring import off_codes
from ..files.sheet import Sheet
from ..frames.limits import is_censored
from ..plugins import Analysis

MOST_LINES = 40
ENDS = "low", "high"


@dataclass(frozen=True)
class Additions:
    only: Sequence[str] = ()
    indicators: bool = False
    interval: float | None = None


class Finisher:
    """Takes each part of a table in turn, and counts what was filled."""

    def __init__(self, frame: pd.DataFrame, additions: Additions, whole: bool) -> None:
        """Unless `frame` is `whole`, any column may yet have gaps."""
        names = {str(label): label for label in frame.columns}
        asked = [name.strip() for text in additions.only for name in ([text] if text in names else text.split(","))]
        if unknown := [name for name in asked if name not in names]:
            raise InputError(f"--only names {listing(unknown)}, but the columns are {listing(names, 12)}")
        self._wishes = additions
        self._beside = frame.attrs.get("beside", [])
        self._left = [label for name, label in names.items() if (asked and name not in asked) or label in self._beside]
        self._chosen = [
            label for label, cells in frame.items() if not whole or cells.hasnans or is_censored(cells).any()
        ]
        self._chosen = [label for label in self._chosen if label not in self._left]
        self.alike: dict[Hashable, Hashable] = {
            f"{label}_{end}": label for label in self._chosen for end in ENDS if additions.interval
        }
        flags = [f"{label}_filled" for label in self._chosen if additions.indicators]
        if taken := [name for name in (*self.alike, *flags) if name in names]:
            raise InputError(f"cannot add {listing(taken)}, since the file has a column of that name; rename it")
        self._labels = frame.columns
        self._gaps: Counter[Hashable] = Counter()
        self._filled: Counter[Hashable] = Counter()

    def finish(self, part: Sheet, filled: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
        additions, rows = self._wishes, part.frame
        if not (len(filled) == len(rows) and filled.columns.equals(rows.columns)):
            if additions != Additions():
                raise InputError("this kind of data is filled in another shape; leave out --only and --indicators")
            return filled
        filled = off_codes(filled.set_axis(rows.index), part)
        for label in self._left:
            filled[label] = rows[label]
        gaps = rows.isna()
        for label, own, given in zip(rows.columns, filled.dtypes, rows.dtypes, strict=True):
            if own.kind == "f" and given.kind == "O":
                gaps[label] |= is_censored(rows[label])
        new = gaps & filled.notna()
        self._gaps.update(gaps.sum().to_dict())
        self._filled.update(new.sum().to_dict())
        added = {}
        if additions.interval and analysis.interval:
            ends = dict(zip(ENDS, analysis.interval(rows, additions.interval), strict=True))
            ranged = [label for label in self._chosen if label in ends["low"]]
            added = {f"{label}_{end}": cells[label] for label in ranged for end, cells in ends.items()}
        if additions.indicators:
            added |= {f"{label}_filled": new[label].astype("Int64") for label in self._chosen}
        return pd.concat([filled, pd.DataFrame(added)], axis=1) if added else filled

    def restart(self) -> None:
        self._gaps.clear()
        self._filled.clear()

    def summary(self, analysis: Analysis) -> list[str]:
        """A line for each column; of many, for those with the most gaps. Then the total."""
        if not self._gaps:
            return []
        total, left = self._filled.total(), self._gaps.total() - self._filled.total()
        closing = f"Filled {counted(total, 'cell')}" + f", and left {counted(left, 'gap')}" * bool(left) + "."
        if not analysis.treatment:
            return [closing]
        shown = set(sorted(self._labels, key=lambda label: -self._gaps[label])[:MOST_LINES])
        rows = [("Column", "Treated as", "Filled", "Left")]
        for label in (label for label in self._labels if label in shown):
            treated = analysis.treatment.get(label, "")
            if label in self._beside:
                treated = "left alone (beside the table)"
            elif label in self._left and self._gaps[label]:
                treated += "; not in --only"
            filled = self._filled[label]
            rows.append((_short(label, 30), _short(treated, 60), f"{filled:,}", f"{self._gaps[label] - filled:,}"))
        a, b, c, d = (max(map(len, texts)) for texts in zip(*rows, strict=True))
        lines = [f"{name:{a}}  {treated:{b}}  {filled:>{c}}  {gaps:>{d}}" for name, treated, filled, gaps in rows]
        more = len(self._labels) - len(shown)
        return [*lines, *[f"and {counted(more, 'more column')}"] * bool(more), closing]


def _short(text: object, most: int) -> str:
    line = "".join(character if character.isprintable() else " " for character in str(text))
    return line if len(line) <= most else line[: most - 3] + "..."
