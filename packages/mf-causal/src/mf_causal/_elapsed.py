"""Periods as numbers, so that time since treatment can be counted in their own units."""

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats
from mf_core.frames import read_times


def clock(periods: pd.Index) -> Floats:
    """Return the periods as numbers in their own units. Dates count in months if they can, and otherwise in days."""
    try:
        periods = read_times(periods.astype(str) if isinstance(periods, pd.CategoricalIndex) else periods).values
    except InputError as error:
        raise InputError(f"cannot tell the time between the periods: {error}") from error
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
