"""Which columns of a frame hold the users, the items, the ratings or counts, and the times."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import as_matrix, listing, warn
from mf_core.frames import describe_roles, named_column, plain_name

from .times import holds_dates

ROLES = ("user", "item", "rating")
NAMES = {
    "user": r"(user|customer|reviewer|rater|member|reader|viewer|visitor|client|shopper|buyer|household)(id|name)?|uid",
    "item": r"(item|movie|film|product|book|song|track|joke|game|anime|business|recipe|article|sku)(id|name|code)?"
    r"|stockcode|iid|asin|isbn|title",
    "rating": r"(user|book|movie|star|review)?ratings?|stars|score|overall",
    "time": r"(event|review|rating|unix|unixreview)?(time(stamp)?|date(time)?)|ts|(created|rated|updated)(at|on)",
}
COUNTS = (
    r"(n|num)?(play|click|view|listen|purchase|visit|order|event)(s|counts?)"
    r"|counts?|n|quantity|qty|weight|bought|clicked|purchased|viewed"
)
MONEY = r".*(price|cost|revenue)"  # never taken for ratings or counts by position
COUNTS_HINT = "If the rows are clicks, plays or purchases, give implicit=True, --implicit or --set implicit=true"


def named(frame: pd.DataFrame, role: str) -> Hashable | None:
    return next(iter(_candidates(frame, role)), None)


def named_counts(frame: pd.DataFrame) -> list[Hashable]:
    return [name for name in frame.columns if re.fullmatch(COUNTS, plain_name(name))]


def _candidates(frame: pd.DataFrame, role: str, implicit: bool = False) -> list[Hashable]:
    """Return the columns whose names best suggest this role: its own name, else ids, else the other usual names."""
    if implicit and role == "rating" and (counts := named_counts(frame)):
        return ["count"] if "count" in counts else counts
    plain = {name: plain_name(name) for name in frame.columns}
    usual = [name for name in plain if re.fullmatch(NAMES[role], plain[name])]
    own = [name for name in usual if plain[name] in (role, f"{role}id")]
    return [role] if role in plain else own or [name for name in usual if plain[name].endswith("id")] or usual


def find_columns(frame: pd.DataFrame, chosen: Mapping[str, Hashable], implicit: bool = False) -> dict[str, Hashable]:
    """Return the columns of the users and the items and, where there are any, of the ratings or counts and the times.

    The user's choice comes first, then names, and for the times any column of dates. Roles that are left go to the
    columns that are left, in order, but only if no column is to spare. Values are counts if `implicit`, or if a name
    says so and none says that there are ratings.
    """
    found = _chosen_columns(frame, chosen)
    rest = frame.drop(columns=list(found.values()))
    implicit |= "count" in chosen or bool("rating" not in found and named_counts(rest) and not named(rest, "rating"))
    for role in (role for role in NAMES if role not in found):
        names = _candidates(frame.drop(columns=list(found.values())), role, implicit)
        if len(names) > 1 and role != "time" and (role == "rating" or not _one_to_one(frame[names])):
            raise _unsettled(role, f"it could be {listing(names)}")
        if names:
            found[role] = names[0]
    if "time" not in found and (dates := _event_dates(frame, found)):
        found["time"] = dates[0]
    spare = [name for name in frame.columns if name not in found.values() and not re.fullmatch(MONEY, plain_name(name))]
    absent = [role for role in ROLES if role not in found]
    ids = [role for role in absent if role != "rating"]
    if "time" not in found and len(ids) < len(spare) <= len(absent) + 1 and looks_like_timestamps(frame[spare[-1]]):
        found["time"] = spare.pop()
    if implicit and not ids and (len(spare) > 1 or not all(_could_be_counts(frame[name]) for name in spare)):
        spare = []
    if absent and len(spare) not in (len(ids), len(absent)):
        raise _unsettled(absent[0], f"the columns are {listing(frame.columns, 12)}")
    found |= zip(absent, spare, strict=False)
    if "rating" in absent and "rating" in found and _is_serial_or_time(frame[found["rating"]]):
        raise _unsettled("rating", f"{found['rating']!r} looks like ids or times")
    return {"count" if implicit and role == "rating" else role: found[role] for role in NAMES if role in found}


def _chosen_columns(frame: pd.DataFrame, chosen: Mapping[str, Hashable]) -> dict[str, Hashable]:
    """Return the columns that the user named, with any counts in the role of the ratings."""
    if not frame.columns.is_unique:
        raise InputError(f"the column names must differ; they are {frame.columns.tolist()[:12]}")
    if not isinstance(chosen, Mapping) or set(chosen) - {*NAMES, "count"} or {"rating", "count"} <= set(chosen):
        raise InputError(f"columns= is a dict from 'user', 'item', 'rating' or 'count', and 'time'; got {chosen!r}")
    found = {role: named_column(frame.columns, name, f"{role}s") for role, name in chosen.items()}
    if len(set(found.values())) < len(found):
        raise InputError("the users, items, ratings and times must be different columns")
    return {"rating" if role == "count" else role: name for role, name in found.items()}


def still_present(columns: Mapping[str, str], frame: pd.DataFrame) -> dict[str, str]:
    """Return those of a model's `columns` that a later frame has too."""
    names = set(map(str, frame.columns))
    return {role: name for role, name in columns.items() if name in names}


def _event_dates(frame: pd.DataFrame, found: Mapping[str, Hashable]) -> list[Hashable]:
    """Return the unused columns of dates, without those that belong to a user or an item, as a day of release does."""

    def belongs(dates: Hashable, ids: Hashable) -> bool:
        count = frame[ids].nunique(dropna=False)
        return bool(2 * count <= len(frame) and len(frame[[ids, dates]].drop_duplicates()) == count)

    owners = [found[role] for role in ROLES[:2] if role in found]
    dates = _dates(frame, (name for name in frame.columns if name not in found.values()))
    return [name for name in dates if frame[name].nunique() == 1 or not any(belongs(name, ids) for ids in owners)]


def warn_of_guesses(frame: pd.DataFrame, columns: Mapping[str, Hashable], chosen: Mapping[str, Hashable]) -> None:
    """Say which columns were taken by position, and which are not read although they might matter."""
    usual = {role: _candidates(frame, role) for role in ROLES} | {"count": _candidates(frame, "rating", True)}
    given = set(map(str, chosen.values()))
    open_roles = [role for role in usual if role in columns and str(columns[role]) not in given]
    if guessed := {role: columns[role] for role in open_roles if columns[role] not in usual[role]}:
        warn(f"took {describe_columns(guessed)}, by position; name them {listing(guessed)} to settle it")
    unused = [name for name in frame.columns if name not in columns.values()]
    if unused and not chosen and not {"rating", "count"} & set(columns):
        warn(f"each row is one event, and {listing(unused)} is not read; name a column 'count' if it holds counts")
    elif columns.get("time") != "time" and "time" not in chosen and (dates := _dates(frame, unused)):
        warn(f"the dates in {listing(dates)} are not read; if they are the rows' times, give columns={{'time': NAME}}")


def _dates(frame: pd.DataFrame, names: Iterable[Hashable]) -> list[Hashable]:
    return [name for name in names if holds_dates(frame[name])]


def describe_columns(columns: Mapping[str, Hashable]) -> str:
    return describe_roles({f"{role}s": name for role, name in columns.items()})


def _unsettled(role: str, reason: str) -> InputError:
    return InputError(
        f"cannot tell which column holds the {role}s: {reason}. Rename it {role!r}, or give "
        f"columns={{{role!r}: NAME}}, --{role}-column NAME (mf recommend) or --set {role}=NAME. {COUNTS_HINT}"
    )


def _one_to_one(ids: pd.DataFrame) -> bool:
    return bool((ids.nunique() == len(ids.drop_duplicates())).all())


def _is_serial_or_time(column: pd.Series) -> bool:
    """Tell whether a column holds times or serial numbers, which are whole and mostly occur once."""
    known = column.dropna()
    distinct = column.dtype.kind in "iuf" and known.nunique() > max(20, len(known) / 4)
    return (distinct and bool((known % 1 == 0).all())) or looks_like_timestamps(column)


def _could_be_counts(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf" and not _is_serial_or_time(column) and not plain_name(column.name).endswith("id")


def as_triples(frame: pd.DataFrame, columns: Mapping[str, Hashable]) -> pd.DataFrame:
    """Return the columns user, item and rating. A missing rating is NaN, and an event with no count is 1."""
    triples: dict[str, Any] = {role: frame[columns[role]] for role in ROLES[:2]}
    for role, ids in triples.items():
        if ids.isna().any():
            row = frame.index[ids.isna()].tolist()[0]
            raise InputError(f"row {row!r} has no {role} in column {columns[role]!r}; fill it or drop the row")
        if ids.dtype.kind == "f" and ((ids % 1 == 0) & (ids.abs() < 2**53)).all():  # as an array of triples holds them
            triples[role] = ids.astype(np.int64)
    values = [columns[role] for role in ("rating", "count") if role in columns]
    ratings = as_matrix(frame[values])[:, 0] if len(frame) and values else np.ones(len(frame))
    return pd.DataFrame({**{role: ids.array for role, ids in triples.items()}, "rating": ratings})


def looks_like_timestamps(column: pd.Series) -> bool:
    known = column.dropna()
    return column.dtype.kind == "M" or (column.dtype.kind in "iuf" and len(known) > 0 and bool((known > 1e8).all()))
