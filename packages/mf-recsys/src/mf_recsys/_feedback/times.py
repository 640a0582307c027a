"""The times of events and ratings, as numbers that later rows can be compared with."""

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, listing
from mf_core.frames import read_times, time_ranks

UNDATED = -np.inf  # a missing time comes first
LONG_AGO = -(2.0**52)  # before any real time, and still exact when a rank is added
SAMPLE = 50  # the distinct cells by which a column of text is judged to hold dates


def read_event_times(cells: pd.Series, kind: str | None = None) -> tuple[Floats, str | None]:
    """Return the times as numbers, and their kind, which is that of earlier times where it can be.

    The kind is None if only their order is known, as when the day or the month could come first.
    """
    codes, labels = cells.mask(is_blank(cells)).factorize()
    if not len(labels):
        return np.full(len(cells), UNDATED), None
    try:
        times = read_times(labels, kind)
    except InputError as error:
        if (ranks := time_ranks(labels)) is None:
            raise InputError(f"write times such as {listing(labels[:1])} as year-month-day") from error
        return np.r_[LONG_AGO + ranks, UNDATED][codes], None
    return np.r_[times.numbers, UNDATED][codes], times.kind


def just_after(times: Floats, latest: float) -> Floats:
    """Return times in the same order that follow `latest` at once. Nothing is put after an undated log."""
    if latest == UNDATED:
        return times
    return np.asarray(latest + np.spacing(abs(latest) + 1) * (1 + np.unique(times, return_inverse=True)[1]))


def holds_dates(column: pd.Series) -> bool:
    """Tell whether a column holds dates, as such or as text."""
    if column.dtype.kind in "biufM":
        return bool(column.dtype.kind == "M")
    labels = pd.Index(column[~is_blank(column)].head(100 * SAMPLE).unique()[:SAMPLE])
    if labels.empty or pd.to_numeric(labels.astype(str), errors="coerce").notna().any():
        return False
    try:
        return read_times(labels).kind.startswith("dates")
    except InputError:
        try:
            return time_ranks(labels) is not None
        except InputError:  # dates that read two ways
            return True


def is_blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.dtype.kind in "OU" and column.isin([""]))
