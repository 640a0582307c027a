"""Telling that a table's rows are in time, and which columns say when and of whom."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mf_core import InputError
from mf_core.base import Floats
from mf_core.frames import packed_dates

from .timing import Timing

_TIME = re.compile(
    r"(^|[\W_])(t|ds|time|timestamp|datetime|date|period|year|quarter|month|week|day|hour|wave|visit|step)(_?id|_?no)?$",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    r"(^|[\W_])(p?id|subject|patient|person|participant|unit|firm|country|state|site|station|sensor|device|store)$",
    re.IGNORECASE,
)
LEAST_ROWS, MOST_ROWS, MOST_CANDIDATES = 30, 20_000, 4  # rows beyond the most are not looked at
DISTINCT = 0.95  # the share of the rows that a time and subject must tell apart
PERSISTENT = 0.5  # the rank correlation with an earlier cell from which a column follows its past
LAGS = 1, 4, 5, 7, 12, 24, 48, 52, 168  # the previous cell, and those a usual cycle of the calendar back


@dataclass(frozen=True)
class Keys:
    time: Any
    by: Any = None
    persistent: bool = False  # some column with gaps follows its own past

    def spelt(self) -> str:
        return f"time={self.time!r}" + f", by={self.by!r}" * (self.by is not None)


def find_keys(frame: pd.DataFrame, time: Any = None, by: Sequence[Any] = ()) -> Keys | None:
    """Return a time, and a subject if the times repeat. Unless one is given, their names or the cells must bear them
    out.
    """
    frame = frame.iloc[:MOST_ROWS]
    if not frame.columns.is_unique:
        return None
    for when in _time_candidates(frame) if time is None else [time]:
        try:
            timeline = Timing.infer(frame, when, by).read(frame)
        except InputError:
            continue
        times = timeline.time
        for who in [None] if by or _tell_apart(times) else _subject_candidates(frame, when, times):
            subjects = timeline.subject if who is None else pd.factorize(frame[who])[0]
            if _tell_apart(times, subjects):
                persistent = _persistent(frame, times, subjects)
                if persistent or by or _SUBJECT.search(str(who)):
                    return Keys(when, who, persistent)
    return None


def plain_series(frame: pd.DataFrame) -> Keys | None:
    keys = find_keys(frame) if len(frame) >= LEAST_ROWS else None
    return keys if keys and keys.persistent else None


def _time_candidates(frame: pd.DataFrame) -> list[Any]:
    """Return the columns that may be the time, finest first, so that a year and a month do not hide a timestamp."""
    names = [name for name, cells in frame.items() if _TIME.search(str(name)) or _holds_dates(cells)]
    index = [frame.index.name or "index"] if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) else []
    finest = sorted(names, key=lambda name: (not _holds_dates(frame[name]), -frame[name].astype(str).nunique()))
    kept = finest[:MOST_CANDIDATES]
    return [*index, *sorted(kept, key=lambda name: (not _TIME.search(str(name)), names.index(name)))]


def _holds_dates(cells: pd.Series) -> bool:
    whole = cells.dtype.kind in "iu" and not cells.hasnans
    return cells.dtype.kind == "M" or (whole and packed_dates(cells.to_numpy(int), 8) is not None)


def _subject_candidates(frame: pd.DataFrame, time: Any, times: Floats) -> list[Any]:
    """Return whole columns of labels that repeat: those named as subjects, and then, if most times are shared, any
    other.
    """
    shared = pd.Series(times).duplicated(keep=False).mean() > 0.8
    names = [
        name
        for name, cells in frame.items()
        if name != time
        and ((shared and cells.dtype.kind != "f") or _SUBJECT.search(str(name)))
        and not (_TIME.search(str(name)) or cells.hasnans)
        and 1 < cells.astype(str).nunique() <= len(frame) / 2
    ]
    return sorted(names, key=lambda name: not _SUBJECT.search(str(name)))[:MOST_CANDIDATES]


def _tell_apart(*keys: Any) -> bool:
    return bool(pd.DataFrame(dict(enumerate(keys))).duplicated().mean() <= 1 - DISTINCT)


def _persistent(frame: pd.DataFrame, times: Floats, subjects: Any) -> bool:
    """Tell whether a column follows its own past. Those with gaps are judged, or else all that do not just count up."""
    order = np.lexsort((times, subjects))
    subjects = subjects[order]
    columns = [cells for _, cells in frame.items() if is_numeric_dtype(cells) and cells.dtype.kind != "c"]
    for cells in [cells for cells in columns if cells.hasnans] or columns:
        ranks = pd.Series(cells.astype(float).to_numpy()[order]).rank().to_numpy()
        if not cells.hasnans and (np.diff(ranks)[subjects[1:] == subjects[:-1]] >= 0).all():
            continue
        for lag in LAGS:
            pairs = np.array([ranks[lag:], ranks[:-lag]])[:, subjects[lag:] == subjects[:-lag]]
            pairs = pairs[:, ~np.isnan(pairs).any(0)]
            count = pairs.shape[1]
            if (
                count >= LEAST_ROWS / 2
                and np.ptp(pairs, 1).all()
                and np.corrcoef(pairs)[0, 1] > PERSISTENT + count**-0.5
            ):
                return True
    return False
