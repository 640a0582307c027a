"""Ratings or events, checked, as rows of user, item, rating and time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Indices, listing, warn
from mf_core.frames import time_ranks
from mf_core.screening import describe_wild, wild_values

from .columns import ROLES, as_triples

LEAST_TIMED = 100  # with fewer rows, held-out events could say nothing of time


@dataclass(frozen=True)
class Feedback:
    """Checked feedback.

    `rows` has one rating for each pair or, if `implicit`, positive counts in that column. Its times are ranks.
    """

    rows: pd.DataFrame
    implicit: bool

    @property
    def noun(self) -> str:
        return "events" if self.implicit else "ratings"


def read_columns(frame: pd.DataFrame, columns: Mapping[str, Hashable], implicit: bool) -> Feedback:
    implicit = implicit or "rating" not in columns
    triples = as_triples(frame, columns)
    if "time" not in columns:
        return read_triples(triples, implicit)
    try:
        times = event_ranks(frame[columns["time"]])
    except InputError as error:
        if not implicit and triples.dropna().duplicated(["user", "item"]).any():
            raise InputError(
                f"some pairs are rated twice, and column {columns['time']!r} must say which is the later: {error}"
            ) from error
        if len(frame) >= LEAST_TIMED:
            warn(f"lists do not use the times in column {columns['time']!r}: {error}")
        return read_triples(triples, implicit)
    return read_triples(triples.assign(time=times), implicit, f"by column {columns['time']!r}")


def read_triples(
    triples: pd.DataFrame, implicit: bool, order: str = "by row, since no column is named 'time'"
) -> Feedback:
    """Return the feedback in rows of user, item and rating, without the rows that have no rating or no event."""
    rows = triples if "time" in triples else triples.assign(time=0)
    return Feedback(_events(rows) if implicit else _latest_ratings(rows, order), implicit)


def event_ranks(times: pd.Series) -> Indices:
    """Return the times' ranks. Equal times share a rank, and a missing time comes first, with rank 0."""
    codes, labels = times.factorize()
    if (ranks := time_ranks(labels) if len(labels) else codes[:0]) is None:
        raise InputError(f"write times such as {listing(labels[:1])} as year-month-day")
    return np.asarray(np.r_[ranks + 1, 0][codes])


def _events(rows: pd.DataFrame) -> pd.DataFrame:
    if (negative := np.flatnonzero(rows["rating"] < 0)).size:
        raise InputError(f"a count cannot be negative, as is {_place(rows, negative[0])}; 0 means no event")
    return rows[rows["rating"] > 0]


def _latest_ratings(rows: pd.DataFrame, order: str) -> pd.DataFrame:
    rated = rows[rows["rating"].notna()]
    repeated = rated.sort_values("time", kind="stable").duplicated(["user", "item"], keep="last").sort_index()
    if repeated.any():
        warn(f"{repeated.sum():,} of the ratings were replaced by a later rating of the same user and item, {order}")
    latest = rated[~repeated]
    ratings = latest[["rating"]].to_numpy(float)
    if len(latest) and (wild := wild_values(ratings)).any():
        warn(
            f"far from all other ratings: {describe_wild(ratings, wild, lambda row, _: _place(latest, row))}. "
            "It is used as given, and can spoil every prediction; unless it is real, correct it or drop its row (in a "
            "file, with --missing)"
        )
    return latest


def _place(rows: pd.DataFrame, row: int) -> str:
    user, item, rating = (rows[role].iloc[[row]].tolist()[0] for role in ROLES)
    return f"{rating:.12g} from user {user!r} for item {item!r}"
