"""The `series` adapter: a file whose rows are in time."""

import re
from collections.abc import Mapping
from typing import Any

import click
import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import listing
from mf_core.frames import as_typed, switched_on
from mf_core.plugins import Analysis, Estimate, Settings

from .._evaluation.series import MOST_ROWS, Series
from .._fill.recognition import Keys, find_keys
from .._fill.series import make_filler
from .._fill.timing import Timing, timing_of
from . import adapter as table

OPTIONS = {
    "time": "the column of times",
    "by": "the columns that name the subject, as a,b",
    "past_only": "yes, to read nothing later than the row that is filled",
    **table.OPTIONS,
}
_TREATMENT = re.compile(r"treat(ed|ment)?", re.IGNORECASE)


def recognise(frame: pd.DataFrame) -> float:
    """Return the confidence that a frame is a series, which beats a panel's unless the frame is plainly a panel."""
    if not (keys := find_keys(frame)):
        return 0.05
    return 0.65 if _like_a_panel(frame, keys) else 0.75


def describe(frame: pd.DataFrame, options: Mapping[str, str]) -> str:
    time, by = _roles(frame, options)
    roles = [f"time in column {time!r}"] * (time is not None) + [f"subjects in column {listing(by)}"] * bool(by)
    return ", ".join(roles)


def analyse(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> Analysis:
    return table.analyse(frame, options, settings, _timing(frame, options), switched_on(options, "past_only"))


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    return analyse(frame, options, settings).fill(frame)


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Series:
    timing = _timing(frame, options)
    timeline = timing.read(frame)
    cells = table.as_table(frame, options, timing)
    if len(frame) > MOST_ROWS:
        click.echo(
            f"Each hold-out uses the last {MOST_ROWS:,} of the {len(frame):,} rows, by subject and time.", err=True
        )
    rows = np.lexsort((timeline.time, timeline.subject))[-MOST_ROWS:]
    return Series(
        cells.codes[rows],
        cells.columns,
        cells.keep_extremes,
        timeline=timeline.rows(rows),
        past_only=switched_on(options, "past_only"),
    )


def predict(given: Series, settings: Settings) -> Estimate:
    filler = make_filler(given.columns, given.codes, settings, given.keep_extremes, given.timeline, given.past_only)
    return table.estimate(given, filler)


def _like_a_panel(frame: pd.DataFrame, keys: Keys) -> bool:
    """Tell whether a frame has a column of treatment, or is a full grid with a single outcome and only flags beside."""
    if keys.by is None:
        return False
    full = len(frame) == frame[keys.by].nunique() * frame[keys.time].nunique()
    others = frame.drop(columns=[keys.by, keys.time], errors="ignore").items()
    outcomes = sum(cells.hasnans or not cells.isin([0, 1]).all() for _, cells in others)
    flags = [cells for name, cells in frame.items() if _TREATMENT.fullmatch(str(name))]
    return (full and outcomes == 1) or any((cells.groupby(frame[keys.by]).nunique() > 1).any() for cells in flags)


def _roles(frame: pd.DataFrame, options: Mapping[str, str]) -> tuple[Any, list[Any]]:
    """Return the time and subject columns: those that the options name, and the others as they are found."""
    time = as_typed(frame.columns, options["time"]) if "time" in options else None
    by = table.named_columns(frame, options.get("by", ""))
    keys = None if time is not None and "by" in options else find_keys(frame, time, by)
    if keys:
        return keys.time, by if "by" in options or keys.by is None else [keys.by]
    if time is None and not by:
        raise InputError("no column is plainly the time; name it with --set time=COLUMN, and any subject with by=")
    return time, by


def _timing(frame: pd.DataFrame, options: Mapping[str, str]) -> Timing:
    timing = timing_of(frame, *_roles(frame, options), switched_on(options, "past_only"))
    assert timing
    return timing
