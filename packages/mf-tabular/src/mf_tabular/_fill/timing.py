"""Reading when each row was observed, and of whom, from the columns or index levels that `time` and `by` name."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Timeline
from mf_core.frames import read_times

from .._schema.names import listed, position


@dataclass(frozen=True)
class Timing:
    """`time` and `by` name columns or levels of the index, which every frame is searched for by name."""

    time: Any
    by: list[Any]
    subjects: list[tuple[Any, ...]]  # those of the fit, in order
    kind: str  # of the times, in a few words

    @classmethod
    def infer(cls, frame: pd.DataFrame, time: Any, by: Any) -> Self:
        if time is not None and _place(frame, time, "time") in [_place(frame, key, "by") for key in listed(by)]:
            raise InputError(f"{time!r} cannot be both the time and the subject")
        kind = "absent" if time is None else read_times(_cells(frame, time, "time")).kind
        return cls(time, listed(by), _subjects(frame, listed(by)).factorize(sort=True)[1].tolist(), kind)

    def keys(self, frame: pd.DataFrame) -> list[Any]:
        """Return the columns that say when and of whom."""
        places = (_place(frame, key, "by") for key in (self.time, *self.by) if key is not None)
        return [frame.columns[at] for in_index, at in places if not in_index]

    def read(self, frame: pd.DataFrame) -> Timeline:
        found, subjects = _subjects(frame, self.by).factorize(sort=True)
        for place, key in enumerate(self.by):
            fitted, given = ({_key_type(subject[place]) for subject in own} for own in (self.subjects, subjects))
            if not given <= fitted:
                raise InputError(
                    f"the subjects in {key!r} are {' and '.join(sorted(given))}, but were "
                    f"{' and '.join(sorted(fitted))} at fit, so none would be recognised; convert them"
                )
        numbers = {subject: number for number, subject in enumerate(self.subjects)}
        subject = np.array([numbers.setdefault(subject, len(numbers)) for subject in subjects])[found]
        if self.time is None:
            return Timeline(np.zeros(len(frame)), subject)
        times = read_times(_cells(frame, self.time, "time"), self.kind)
        if times.kind != self.kind:
            raise InputError(f"the times are {times.kind}, but were {self.kind} at fit")
        return Timeline(times.numbers, subject, times.clock)


def timing_of(frame: pd.DataFrame, time: Any, by: Any, past_only: bool) -> Timing | None:
    """Return the timing that these arguments name, or None for an ordinary table."""
    if past_only and time is None:
        raise InputError("past_only needs time, to tell which rows came before")
    return Timing.infer(frame, time, by) if time is not None or listed(by) else None


def _place(frame: pd.DataFrame, key: Any, argument: str) -> tuple[bool, int]:
    """Return whether `key` names a level of the index, and its position there or among the columns."""
    names, levels = frame.columns.tolist(), list(frame.index.names)
    if key not in names and key in levels:
        return True, levels.index(key)
    if key not in names and key == "index" and len(levels) == 1:
        return True, 0
    return False, position(names, key, argument)


def _cells(frame: pd.DataFrame, key: Any, argument: str) -> pd.Series:
    in_index, at = _place(frame, key, argument)
    cells = pd.Series(frame.index.get_level_values(at).array, frame.index) if in_index else frame.iloc[:, at]
    if cells.hasnans:
        where = "the index" if in_index else f"column {cells.name!r}"
        raise InputError(
            f"the {'time' if argument == 'time' else 'subject'} is missing in {where}, in {cells.isna().sum():,} of "
            f"the rows, such as row {frame.index[cells.isna()].tolist()[0]!r}; every row needs one, so give it or "
            "leave those rows out"
        )
    return cells


def _subjects(frame: pd.DataFrame, by: list[Any]) -> pd.MultiIndex:
    keys = [_cells(frame, key, "by").to_numpy() for key in by]
    return pd.MultiIndex.from_arrays(keys or [np.zeros(len(frame), int)])


def _key_type(key: Any) -> str:
    """Name a key's type. Numbers of any type compare by value."""
    return "numbers" if isinstance(key, Number | np.bool_) else "text" if isinstance(key, str) else type(key).__name__
