"""Which columns of a frame hold the users, the items and the ratings."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core._grid import as_matrix

ROLES = ("user", "item", "rating")
NAMES = {
    "user": r"(user|customer|reviewer|rater|member|reader|viewer)(id|name)?|uid",
    "item": r"(item|movie|film|product|book|song|track|joke|game|anime|business|recipe)(id|name)?|iid|asin|isbn|title",
    "rating": r"(user|book|movie|star|review)?ratings?|stars|score|overall",
    "time": r"time(stamp)?|date|unixreviewtime",
}


def named(frame: pd.DataFrame, role: str) -> Hashable | None:
    """The column whose name suggests this role; the role's own name comes first."""
    if role in frame.columns:
        return role
    return next((c for c in frame.columns if re.fullmatch(NAMES[role], re.sub(r"[\W_]", "", str(c).lower()))), None)


def find_columns(frame: pd.DataFrame, chosen: Mapping[str, str]) -> dict[str, Hashable]:
    """By the user's choice, then by name, then by position in a frame of three or four columns."""
    by_text = {str(column): column for column in frame.columns}
    listed = ", ".join(list(by_text)[:12])
    if not frame.columns.is_unique:
        raise InputError(f"the column names must differ; they are {frame.columns.tolist()[:12]}")
    for role, name in chosen.items():
        if name not in by_text:
            raise InputError(f"there is no column {name!r} for the {role}s; the columns are {listed}")
    found = {role: by_text[chosen[role]] if role in chosen else named(frame, role) for role in ROLES}
    taken = [column for column in found.values() if column is not None]
    if len(set(taken)) < len(taken):
        raise InputError("the users, items and ratings must be three different columns")
    spare = [column for column in frame.columns if column not in taken and column != named(frame, "time")]
    if len(taken) < 3 and not (frame.shape[1] in (3, 4) and len(taken) + len(spare) >= 3):
        absent = next(role for role in ROLES if found[role] is None)
        raise InputError(f"cannot tell which column holds the {absent}s; name one {absent!r}. The columns are {listed}")
    return {role: spare.pop(0) if column is None else column for role, column in found.items()}


def as_triples(frame: pd.DataFrame, columns: Mapping[str, Hashable]) -> pd.DataFrame:
    """Columns user, item and rating, row for row. A missing rating is NaN."""
    triples: dict[str, Any] = {role: frame[columns[role]] for role in ROLES[:2]}
    for role, ids in triples.items():
        if ids.isna().any():
            row = frame.index[ids.isna()].tolist()[0]
            raise InputError(f"row {row!r} has no {role} in column {columns[role]!r}; fill it or drop the row")
        if ids.dtype.kind == "f" and ((ids % 1 == 0) & (ids.abs() < 2**53)).all():  # as an array of triples holds them
            triples[role] = ids.astype(np.int64)
    ratings = as_matrix(frame[[columns["rating"]]])[:, 0] if len(frame) else np.empty(0)
    return pd.DataFrame({**{role: ids.array for role, ids in triples.items()}, "rating": ratings})


def chronological(frame: pd.DataFrame) -> Any:
    """The rows' positions, by a column of timestamps or dates if there is one, and otherwise as they stand."""
    time = named(frame, "time")
    if time is None and frame.shape[1] == 4 and looks_like_timestamps(frame.iloc[:, 3]):
        time = frame.columns[3]
    if time is None:
        return np.arange(len(frame))
    stamps = frame[time].reset_index(drop=True)
    if stamps.dtype.kind not in "iufM":
        stamps = pd.to_datetime(stamps, errors="coerce", format="ISO8601", utc=True)
    return stamps.sort_values(kind="stable", na_position="first").index.to_numpy()


def looks_like_timestamps(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and bool((column.dropna() > 1e8).all())
