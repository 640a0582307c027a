"""Periods as numbers, so that time since treatment can be counted in their own units."""

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, listing


def clock(periods: pd.Index) -> Floats:
    """Numbers count as they are, and quarters or months as such. Dates count in months if they can, else in days."""
    if not isinstance(periods, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        periods = _parsed(periods)
    if isinstance(periods, pd.PeriodIndex):
        if periods.freqstr != "D":
            return np.asarray(periods.asi8, float)
        periods = periods.to_timestamp()
    if isinstance(periods, pd.DatetimeIndex):
        months = periods.year * 12 + periods.month
        if months.is_unique and (periods.day.nunique() == 1 or periods.is_month_end.all()):
            return np.asarray(months, float)
        periods = periods.tz_localize(None) - periods.tz_localize(None)[0]
    return np.asarray(periods / pd.Timedelta(days=1) if isinstance(periods, pd.TimedeltaIndex) else periods, float)


def _parsed(periods: pd.Index) -> pd.Index:
    texts = periods.astype(str).str.strip()
    for candidates in (texts, texts.str.extract(r"^[^\W\d]+[ _]?(\d+)$", expand=False)):
        if not (numbers := pd.to_numeric(candidates, errors="coerce")).hasnans:
            return pd.Index(numbers)
    if texts.str.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?").all():
        return pd.to_datetime(texts, format="ISO8601")
    for pattern, frequency in ((r"\d{4}-?[Qq][1-4]", "Q"), (r"\d{4}-(0[1-9]|1[0-2])", "M")):
        if texts.str.fullmatch(pattern).all():
            return pd.PeriodIndex(texts, freq=frequency)
    raise InputError(
        f"cannot tell the time between the periods {listing(periods, 3)}; "
        "write them as numbers, or as in 2020-03-31, 2020-03 or 2020Q1"
    )
