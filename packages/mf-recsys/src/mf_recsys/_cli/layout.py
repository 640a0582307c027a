"""Ratings or events as a file holds them: a row for each, or a row a user and a column an item."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, as_matrix
from mf_core.frames import switched_on

from .._feedback.columns import (
    NAMES,
    ROLES,
    as_triples,
    describe_columns,
    find_columns,
    looks_like_timestamps,
    named,
    named_counts,
)
from .._feedback.feedback import Earlier, Feedback, read_columns, read_triples
from .._feedback.ids import as_index
from .._feedback.times import holds_dates

MOST_LEVELS = 21  # a column with more values is not taken for ratings unless its name says so
LEAST_UNNAMED = 50  # the fewest rows on which unnamed columns are judged by their cells


def recognise(frame: pd.DataFrame) -> float:
    if not frame.columns.is_unique:
        return 0.0
    user, item, rating = (named(frame, role) for role in ROLES)
    if None not in (user, item) and rating is None and _looks_like_events(frame):
        return 0.8
    if frame.shape[1] < 3:
        return 0.0
    if None not in (user, item, rating) and frame[rating].dtype.kind in "iuf":
        # With many more columns it is as likely a table that happens to hold ratings.
        others = frame.drop(columns=[user, item, rating, named(frame, "time")], errors="ignore")
        return 0.9 if not others.isna().any().any() or others.shape[1] == 0 else 0.05
    if _is_wide(frame, {}):
        cells = frame.iloc[:, 1:]
        return 0.6 * (user == frame.columns[0] and _are_levels(cells) and cells.isna().mean().mean() > 0.25)
    return 0.5 * _looks_like_triples(frame)


def load(frame: pd.DataFrame, options: Mapping[str, str], earlier: Earlier | None = None) -> Feedback:
    if _is_wide(frame, options):
        return read_triples(_wide_cells(frame, observed=True), switched_on(options, "implicit"), earlier)
    return read_columns(frame, _columns(frame, options), earlier)


def roles(frame: pd.DataFrame, options: Mapping[str, str]) -> dict[str, Hashable]:
    """Return the column of each role. The wide layout has none."""
    return {} if _is_wide(frame, options) else _columns(frame, options)


def id_columns(frame: pd.DataFrame, options: Mapping[str, str]) -> list[Hashable]:
    if _is_wide(frame, options):
        return list(frame.columns[: int(_has_user_column(frame))])
    return [name for role, name in _columns(frame, options).items() if role in ROLES[:2]]


def gaps(frame: pd.DataFrame, options: Mapping[str, str]) -> pd.DataFrame:
    """Return the pairs of user and item whose ratings the frame leaves empty."""
    if _is_wide(frame, options):
        return _wide_cells(frame, observed=False)
    triples = as_triples(frame, _columns(frame, options))
    return triples[triples["rating"].isna()]


def fill(frame: pd.DataFrame, options: Mapping[str, str], ratings: Floats) -> pd.DataFrame:
    """Return a copy of the frame with `ratings` in its `gaps`."""
    wide = _is_wide(frame, options)
    columns = _item_columns(frame) if wide else [_columns(frame, options)["rating"]]
    cells = as_matrix(frame[columns])
    empty = np.isnan(cells)
    cells[empty] = ratings
    changed = pd.DataFrame(cells, frame.index, columns).loc[:, empty.any(0)]
    return pd.concat([frame.drop(columns=changed.columns), changed], axis=1)[frame.columns]


def describe(frame: pd.DataFrame, options: Mapping[str, str]) -> str:
    if _is_wide(frame, options):
        return "a row is a user and a column an item"
    return describe_columns(_columns(frame, options))


def _columns(frame: pd.DataFrame, options: Mapping[str, str]) -> dict[str, Hashable]:
    return find_columns(frame, _chosen(options), switched_on(options, "implicit"))


def _chosen(options: Mapping[str, str]) -> dict[str, str]:
    return {role: options[role] for role in NAMES if role in options}


def _is_wide(frame: pd.DataFrame, options: Mapping[str, str]) -> bool:
    if "layout" in options:
        if options["layout"] not in ("long", "wide"):
            raise InputError(f"layout must be long or wide, got {options['layout']!r}")
        return options["layout"] == "wide"
    if _chosen(options) or any(named(frame, role) is not None for role in ROLES[1:]):
        return False
    # Triples name a user again and again, and have no gaps among their ids.
    distinct = frame.shape[1] > 2 and frame.iloc[:, 0].is_unique
    cells = frame.iloc[:, 1:]
    if switched_on(options, "implicit") and distinct and not named_counts(frame) and _are_levels(cells):
        return True
    if frame.shape[1] > 4:
        return bool(_are_levels(cells) or cells.isna().any().mean() > 0.5)
    return bool(distinct and _are_levels(cells) and frame.iloc[:, 1].isna().any())


def _has_user_column(frame: pd.DataFrame) -> bool:
    first = frame.iloc[:, 0]
    return (
        named(frame, "user") == first.name or first.dtype.kind not in "iuf" or (first.is_unique and not first.hasnans)
    )


def _item_columns(frame: pd.DataFrame) -> list[object]:
    return list(frame.columns[int(_has_user_column(frame)) :])


def _wide_cells(frame: pd.DataFrame, observed: bool) -> pd.DataFrame:
    users = as_index(frame.iloc[:, 0] if _has_user_column(frame) else range(1, len(frame) + 1))
    if users.hasnans or not frame.columns.is_unique:
        raise InputError("in the wide layout each row must name its user, and each column a different item")
    cells = as_matrix(frame[items := _item_columns(frame)])
    rows, columns = np.nonzero(np.isnan(cells) != observed)
    return pd.DataFrame({"user": users[rows], "item": as_index(items)[columns], "rating": cells[rows, columns]})


def _are_levels(cells: pd.DataFrame) -> bool:
    if not all(
        dtype.kind in "iuf" or column.isna().all()
        for dtype, (_, column) in zip(cells.dtypes, cells.items(), strict=True)
    ):
        return False
    return len(pd.unique(cells.to_numpy(float, na_value=np.nan).ravel())) <= MOST_LEVELS + 1


def _looks_like_events(frame: pd.DataFrame) -> bool:
    """Tell whether a frame with named users and items is a log: one with times or counts, or with nothing else.

    It has no gaps to fill, except in rows of no user.
    """
    logged = named(frame, "time") or named_counts(frame) or any(holds_dates(frame[name]) for name in frame.columns)
    return bool((logged or frame.shape[1] == 2) and frame[frame[named(frame, "user")].notna()].notna().all().all())


def _looks_like_triples(frame: pd.DataFrame) -> bool:
    """Tell whether a frame has two columns of recurring ids that seldom recur together, levels, and perhaps times."""
    if len(frame) < LEAST_UNNAMED or (frame.shape[1] == 4 and not looks_like_timestamps(frame.iloc[:, 3])):
        return False
    ids = frame.iloc[:, :2]
    counts = ids.nunique().to_numpy()
    if frame.shape[1] > 4 or ids.isna().any().any() or any(dtype.kind == "f" for dtype in ids.dtypes):
        return False
    recurring = counts.min() > 8 and counts.max() < 0.8 * len(frame) and len(frame) < 0.7 * counts.prod()
    return bool(recurring and ids.duplicated().mean() < 0.005 and _are_levels(frame.iloc[:, 2:3]))
