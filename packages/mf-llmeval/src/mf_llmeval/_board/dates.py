"""The dates on which models were released."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mf_core.base import Floats, listing, warn
from mf_core.frames import plain_name

DATES = ("releasedate", "release", "released", "date", "submissiondate", "uploadtohubdate")

Dates = dict[Any, pd.Timestamp]


def date_column(frame: pd.DataFrame) -> Any:
    """Return the name of the column that holds release dates, or None."""
    by_spelling = {plain_name(name): name for name in reversed(frame.columns)}
    return next((by_spelling[name] for name in DATES if name in by_spelling), None)


def read_dates(cells: pd.Series) -> Dates:
    """Return the first date of each model in the index. Only dates written year first are safe to read."""
    cells = cells.dropna()
    dates = pd.to_datetime(cells.astype(str), format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    if not is_numeric_dtype(cells) and (unread := cells[dates.isna().to_numpy()].unique().tolist()):
        warn(f"the release date {listing(unread, 2)} is not used; write dates year first, like 2025-01-31")
    return dates.groupby(cells.index.to_flat_index(), sort=False).min().dropna().to_dict()


def release_days(released: Mapping[Any, Any], models: pd.Index) -> Floats:
    """Return each model's release date as a number of days, or NaN if it has none."""
    return np.array([pd.Timestamp(released[model]).toordinal() if model in released else np.nan for model in models])


def split_dates(frame: pd.DataFrame) -> tuple[pd.DataFrame, Dates]:
    """Return a wide table without its column of release dates, and those dates. A column of numbers is a task."""
    name = None if frame.columns.has_duplicates else date_column(frame)
    if name is None or (frame[name].count() and is_numeric_dtype(frame[name].infer_objects())):
        return frame, {}
    return frame.drop(columns=name), read_dates(frame[name])
