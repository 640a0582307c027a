"""What `fit` takes: frames, grids, SciPy matrices and Cornac's datasets."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mf_core import InputError
from mf_core.base import as_matrix

from .._cornac import Dataset
from .columns import ROLES, find_columns, named, still_present, warn_of_guesses
from .feedback import Earlier, Feedback, read_columns, read_triples
from .ids import as_index, factorised

LEAST_GRID = 5  # the fewest columns with which a frame of counts is taken for a grid


@dataclass(frozen=True)
class Source:
    feedback: Feedback
    users: list[Any]  # in the order of Cornac's indices
    items: list[Any]
    columns: dict[str, str] = field(default_factory=dict)  # the name of each role's column, if it came from a frame


def read_source(
    data: Any,
    implicit: bool,
    chosen: Mapping[str, Hashable] | None = None,
    remembered: Mapping[str, str] | None = None,
    earlier: Earlier | None = None,
) -> Source:
    """Read `data`, with the `chosen` columns of a frame.

    Rows that follow a fit are read with its `remembered` columns where they have them, and by its `earlier` rows.
    """
    if isinstance(data, Source):
        return data
    if chosen and not (isinstance(data, pd.DataFrame) or hasattr(data, "to_pandas")):
        raise InputError(f"columns= names the columns of a frame, and this is a {type(data).__name__}")
    if isinstance(data, Dataset):
        return _from_dataset(data, implicit, earlier)
    if sparse.issparse(data) and data.ndim == 2:
        return _from_matrix(data, range(data.shape[0]), range(data.shape[1]), implicit or data.dtype == bool, earlier)
    if implicit and isinstance(data, np.ndarray) and data.ndim == 2:
        if not _is_binary(cells := as_matrix(data)):  # it may as well hold pairs
            raise InputError("an array must be a grid of 0 and 1; give counts as a SciPy matrix, and pairs as a frame")
        return read_source(sparse.coo_array(cells), implicit)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            "expected a DataFrame, a SciPy sparse matrix, a cornac Dataset or, with implicit=True, an array of "
            f"0 and 1; got {type(data).__name__}"
        )
    chosen = chosen or still_present(remembered or {}, frame)
    if implicit and not chosen and (grid := _as_grid(frame)) is not None:
        if not (grid.index.is_unique and grid.columns.is_unique) or grid.index.hasnans:
            raise InputError("in a grid each row must be a different user, and each column a different item")
        return _from_matrix(sparse.coo_array(as_matrix(grid)), grid.index, grid.columns, implicit)
    columns = find_columns(frame, chosen, implicit)
    warn_of_guesses(frame, columns, chosen)
    return in_order_of_appearance(read_columns(frame, columns, earlier), columns)


def in_order_of_appearance(feedback: Feedback, columns: Mapping[str, Hashable]) -> Source:
    users, items = (factorised(feedback.rows[role])[1].tolist() for role in ROLES[:2])
    return Source(feedback, users, items, {role: str(name) for role, name in columns.items()})


def _from_dataset(data: Dataset, implicit: bool, earlier: Earlier | None) -> Source:
    # Cornac goes on to add the test set's ids to these maps, and clears them between folds.
    users, items = (sorted(ids, key=ids.get) for ids in (data.uid_map, data.iid_map))
    rows, columns, ratings = data.uir_tuple
    frame = pd.DataFrame({"user": as_index(users)[rows], "item": as_index(items)[columns], "rating": ratings})
    frame = frame if data.timestamps is None else frame.assign(time=data.timestamps)
    roles = {"count" if implicit and name == "rating" else name: name for name in frame.columns}
    feedback = read_columns(frame, roles, earlier)
    return Source(feedback, users[: data.num_users], items[: data.num_items])


def _from_matrix(matrix: Any, users: Any, items: Any, implicit: bool, earlier: Earlier | None = None) -> Source:
    """Read a sparse matrix. A stored zero is a rating of zero, or no event."""
    cells, users, items = matrix.tocoo(), pd.Index(users), pd.Index(items)
    frame = pd.DataFrame({"user": users[cells.row], "item": items[cells.col], "rating": cells.data.astype(float)})
    if np.isinf(frame["rating"]).any():
        raise InputError("the matrix holds an infinite value")
    return Source(read_triples(frame, implicit, earlier), users.tolist(), items.tolist())


def _as_grid(frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the frame with a row for each user and a column for each item, or None if it is not such a grid."""
    if frame.empty or not frame.columns.is_unique or "item" in frame.columns:
        return None
    first = frame.columns[0]
    labelled = named(frame, "user") == first or frame[first].dtype.kind not in "biuf"
    grid = frame.set_index(first) if labelled else frame
    if grid.shape[1] < 2 or any(dtype.kind not in "biuf" for dtype in grid.dtypes):
        return None
    if (
        named(frame, "item") is None
        and grid.shape[1] >= LEAST_GRID
        and (grid == 0).sum().sum() + grid.isna().sum().sum() > grid.size / 3
    ):
        return grid
    return grid if _is_binary(as_matrix(grid)) else None


def _is_binary(cells: np.ndarray) -> bool:
    return bool(((cells == 0) | (cells == 1) | np.isnan(cells)).all())
