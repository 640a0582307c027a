"""Ratings or events, checked, as rows of user, item, rating and time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, counted, warn
from mf_core.screening import describe_wild, missing_codes, wild_values

from .columns import ROLES, as_triples
from .times import UNDATED, is_blank, just_after, read_event_times

LEAST_TIMED = 100  # with fewer rows, held-out events could say nothing of time


@dataclass(frozen=True)
class Feedback:
    """Checked feedback. `rows` has one rating for each pair or, if `implicit`, positive counts in that column."""

    rows: pd.DataFrame
    implicit: bool
    time_kind: str | None = None  # such as dates or numbers; None if the times give at most an order

    @property
    def noun(self) -> str:
        return "events" if self.implicit else "ratings"

    @property
    def timed(self) -> bool:
        return bool(self.rows["time"].min() < self.rows["time"].max())

    def joined(self, later: "Feedback") -> "Feedback":
        """Return these rows and the `later` ones. Of a pair's ratings only the latest is kept."""
        parts = [part.rows.astype({"user": object, "item": object}) for part in (self, later)]
        rows = pd.concat(parts, ignore_index=True)
        return Feedback(rows if self.implicit else rows[~_replaced(rows)], self.implicit, later.time_kind)

    def placed(self, kind: str | None, latest: float) -> "Feedback":
        """Return these rows on the calendar of earlier ones, whose times are of this `kind` and end at `latest`.

        Rows whose times cannot be placed on it count as the newest.
        """
        if self.time_kind is None:
            if kind and np.isfinite(self.rows["time"]).any():
                warn(
                    "the new rows' dates could be day or month first, so they count as the newest; write the year first"
                )
            return Feedback(
                self.rows.assign(time=just_after(self.rows["time"].to_numpy(), latest)), self.implicit, kind
            )
        if kind not in (None, self.time_kind):
            raise InputError(
                f"the new rows' times are {self.time_kind}, and the model's are {kind}; convert them, or drop the "
                "column so that the rows count as the newest"
            )
        return self

    def subset(self, rows: pd.DataFrame) -> "Feedback":
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Earlier:
    """What a model already holds, by which later rows are read."""

    time_kind: str | None
    ratings: Floats


def read_columns(frame: pd.DataFrame, columns: Mapping[str, Hashable], earlier: Earlier | None = None) -> Feedback:
    """Read the columns of these roles: as events, unless one holds ratings."""
    time_kind = earlier.time_kind if earlier else None
    if implicit := "rating" not in columns:
        frame = _identified(frame, columns)
    triples = as_triples(frame, columns)
    if "time" not in columns:
        return read_triples(triples, implicit, earlier)
    try:
        times, kind = read_event_times(frame[columns["time"]], time_kind)
    except InputError as error:
        if not implicit and triples.dropna().duplicated(["user", "item"]).any():
            raise InputError(
                f"some pairs are rated twice, and column {columns['time']!r} must say which is the later: {error}"
            ) from error
        if time_kind or len(frame) >= LEAST_TIMED:
            warn(f"lists do not use the times in column {columns['time']!r}: {error}")
        return read_triples(triples, implicit, earlier)
    order = f"by column {columns['time']!r}"
    return replace(read_triples(triples.assign(time=times), implicit, earlier, order), time_kind=kind)


def read_triples(
    triples: pd.DataFrame,
    implicit: bool,
    earlier: Earlier | None = None,
    order: str = "by row, since no column is named 'time'",
) -> Feedback:
    """Return the feedback in rows of user, item and rating, without the rows that have no rating or no event."""
    rows = triples if "time" in triples else triples.assign(time=UNDATED)
    return Feedback(_events(rows) if implicit else _latest_ratings(rows, order, earlier), implicit)


def _identified(frame: pd.DataFrame, columns: Mapping[str, Hashable]) -> pd.DataFrame:
    """Return the rows that name both a user and an item, and count the others in a warning."""
    for role in ROLES[:2]:
        if (blank := is_blank(frame[columns[role]])).any():
            warn(f"left out {counted(blank.sum(), 'row')} with no {role} in column {columns[role]!r}")
            frame = frame[~blank]
    return frame


def _events(rows: pd.DataFrame) -> pd.DataFrame:
    if (returns := np.flatnonzero(rows["rating"] < 0)).size:
        warn(
            f"left out {counted(len(returns), 'row')} with a negative count, as returns; the first is "
            f"{_place(rows, returns[0])}"
        )
    return rows[rows["rating"] > 0]


def _replaced(ratings: pd.DataFrame) -> pd.Series:
    """Return a mask of the ratings that a later one of the same pair replaces."""
    return ratings.sort_values("time", kind="stable").duplicated(["user", "item"], keep="last").sort_index()


def _latest_ratings(rows: pd.DataFrame, order: str, earlier: Earlier | None) -> pd.DataFrame:
    rated = rows[rows["rating"].notna() & ~set_aside(rows, earlier)]
    if (repeated := _replaced(rated)).any():
        warn(f"{repeated.sum():,} of the ratings were replaced by a later rating of the same user and item, {order}")
    return rated[~repeated]


def set_aside(rows: pd.DataFrame, earlier: Earlier | None = None) -> Mask:
    """Mark the wild ratings that count as empty, and name them: codes such as -999, and values that occur only once.

    Any other that recurs may be a level of the scale, as when a view counts 1, a basket 2 and a purchase 10.
    Rows that follow `earlier` ones are too few to show what recurs, so only their codes are marked.
    """
    ratings = rows["rating"].to_numpy(float)
    if earlier is None:
        wild = wild_values(ratings)
        aside = wild & (missing_codes(ratings) | ~pd.Index(ratings).duplicated(keep=False)) if wild.any() else wild
    else:
        wild = aside = (ratings < earlier.ratings.min()) | (ratings > earlier.ratings.max())
        if wild.any():
            wild = aside = wild & missing_codes(np.r_[ratings, earlier.ratings])[: len(ratings)]
    for cells, outcome in (
        (aside, "It counts as no rating; correct it if it is a slip"),
        (wild & ~aside, "It recurs, so it is used; if it stands for no rating, drop its rows or give --missing"),
    ):
        if cells.any():
            found = describe_wild(ratings[:, None], cells[:, None], lambda row, _: _place(rows, row))
            warn(f"far from all other ratings: {found}. {outcome}")
    return aside


def _place(rows: pd.DataFrame, row: int) -> str:
    user, item, rating = (rows[role].iloc[[row]].tolist()[0] for role in ROLES)
    return f"{rating:.12g} from user {user!r} for item {item!r}"
