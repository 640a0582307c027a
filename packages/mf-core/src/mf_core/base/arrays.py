"""Matrices of floats: reading a user's array or frame as one, and moments that cannot overflow."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .messages import InputError

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Where = tuple[Indices, Indices]  # the rows and columns of some cells; one may occur twice


def as_matrix(data: Any) -> Floats:
    """A float64 copy of a 2-D array or numeric frame, with NaN for every kind of missing."""
    cells = as_array(data)
    if cells.ndim != 2:
        hint = "; for one column use reshape(-1, 1)" if cells.ndim == 1 else ""
        raise InputError(f"expected a 2-D matrix, got shape {cells.shape}{hint}")
    if cells.size == 0:
        raise InputError(f"the matrix is empty: its shape is {cells.shape}")
    if cells.dtype.kind in "biuf":
        values = np.array(cells, dtype=np.float64, order="C")
    elif cells.dtype.kind in "OUS":
        values = _from_objects(cells.astype(object), data)
    else:
        raise InputError(f"expected real numbers, got {cells.dtype}")
    if np.isinf(values).any():
        raise InputError(f"{cell_name(data, *np.argwhere(np.isinf(values))[0])} is infinite; use NaN for missing")
    return values


def column_name(data: Any, column: int) -> str:
    return repr(data.columns.tolist()[column]) if isinstance(data, pd.DataFrame) else str(column)


def cell_name(data: Any, row: int, column: int) -> str:
    label = repr(data.index.tolist()[row]) if isinstance(data, pd.DataFrame) else str(row)
    return f"row {label}, column {column_name(data, column)}"


def as_array(data: Any) -> NDArray[Any]:
    if hasattr(data, "toarray"):
        raise InputError("a sparse matrix does not say whether its zeros are missing; pass a dense one with NaN")
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data)
    if isinstance(data, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in data.dtypes):
        return data.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        return np.asarray(data)
    except ValueError as error:
        raise InputError("expected a 2-D matrix, got rows of different lengths") from error


def _from_objects(cells: NDArray[Any], data: Any) -> Floats:
    values = np.full(cells.shape, np.nan)
    for row, column in np.argwhere(~pd.isna(cells)):
        try:
            values[row, column] = float(cells[row, column])
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{cell_name(data, row, column)} holds {cells[row, column]!r}, not a number") from error
    return values


def mean_and_deviation(cells: Floats) -> tuple[float, float]:
    """Return the mean and the deviation, without overflow or underflow. The deviation takes the sign of the skew."""
    if cells.min() == cells.max():
        return cells[0], 0.0
    size = magnitude(cells)
    cells = cells / size
    centre, deviation = cells.mean(), cells.std()
    skewed_left = np.mean((cells - centre) ** 3) < -1e-6 * deviation**3
    return centre * size, (-deviation if skewed_left else deviation) * size


def magnitude(cells: Floats) -> float:
    """Return a power of two, which divides exactly."""
    return float(np.ldexp(1.0, np.frexp(np.nanmax(np.abs(cells)))[1] - 1))


def standardise(rows: Floats, offset: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return (rows / 2 - offset / 2) / np.where(scale == 0, np.inf, scale) * 2


def root_mean_square(values: Floats) -> float:
    """Return the root mean square, without overflow or underflow."""
    return float(np.hypot.reduce(values, initial=0) / len(values) ** 0.5)
