"""Telling the long and the wide form of a panel in a file."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mf_core import InputError
from mf_core.frames import time_order

from .._panel.long import PanelLayout, lay_out, numbers

LEAST_SIDE = 4
LEAST_FILL = 0.6  # the share of units × periods that the rows of a recognised long file cover
_TIME_WORD = "(t|time|period|year|yr|quarter|qtr|month|week|day|date|wave)"
_TIME_NAME = re.compile(rf"(^|[\W_]){_TIME_WORD}(_?id)?$", re.IGNORECASE)
_DATED = re.compile(rf"(?<![\d.])(1[6-9]|2[01])\d\d(?!\d)|^{_TIME_WORD}[ _]?\d+$", re.IGNORECASE)


def long_keys(
    frame: pd.DataFrame, unit: Hashable | None = None, time: Hashable | None = None
) -> tuple[Hashable, Hashable] | None:
    """Return the unit and time columns: those named, or else a pair that sets the rows out in a well-filled grid."""
    if unit is not None and time is not None:
        return unit, time
    lay = [name for name in frame.columns if frame[name].notna().all()]
    times = [name for name in lay if _TIME_NAME.search(str(name))] if time is None else [time]
    for when in times:
        for who in lay if unit is None else [unit]:
            if who in frame and when in frame and who != when and who not in times:
                sides = frame[who].nunique(), frame[when].nunique()
                filled = min(sides) >= LEAST_SIDE and len(frame) >= LEAST_FILL * sides[0] * sides[1]
                if filled and not frame.duplicated([who, when]).any() and _in_order(pd.Index(frame[when].unique())):
                    return who, when
    return None


def long_layout(frame: pd.DataFrame, unit: Hashable | None, time: Hashable | None, *others: Hashable) -> PanelLayout:
    keys = long_keys(frame, unit, time)
    if keys is None:
        raise InputError("cannot tell the units and periods; name their columns with --set unit=NAME --set time=NAME")
    return lay_out(frame, *keys, *others)


def dated_columns(frame: pd.DataFrame) -> pd.Index:
    """Return the columns of a wide file that are named as periods, provided that only labels stand beside them."""
    dated = pd.Index([name for name in frame.columns if _DATED.search(str(name))])
    others = frame.columns.difference(dated, sort=False)
    labels_only = not any(is_numeric_dtype(frame[name]) and frame[name].notna().any() for name in others[1:])
    return dated if len(dated) >= LEAST_SIDE and labels_only and _in_order(dated) else dated[:0]


def wide_units(frame: pd.DataFrame) -> list[Hashable]:
    """Return the first column as that of the units, if it stands beside columns that are named as periods."""
    periods = dated_columns(frame)
    return [frame.columns[0]] if len(periods) and frame.columns[0] not in periods else []


def from_wide(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a wide file's panel, in order of time. Its first column that is not a period names the units."""
    periods = dated_columns(frame)
    if periods.empty:
        periods = frame.columns[0 if is_numeric_dtype(frame.iloc[:, 0]) else 1 :]
    if len(periods) < 2:
        raise InputError("a wide panel needs a column for each period, and at least two")
    order = time_order(periods)
    others = frame.columns.difference(periods, sort=False)
    periods = periods if order is None else periods[order]
    units = pd.Index(frame[others[0]]) if len(others) else frame.index
    return pd.DataFrame(np.stack([numbers(frame, name) for name in periods], 1), units, periods)


def _in_order(labels: pd.Index) -> bool:
    try:
        return time_order(labels) is not None
    except InputError:
        return False
