"""Arrays and Polars frames as pandas frames, and back."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Mask, as_array

Stored = tuple[str, list[Any] | None, bool]  # a dtype's name, and any categories with whether they are ordered


def is_from(table: Any, module: str, name: str = "DataFrame") -> bool:
    """Tell whether a table comes from a library, without importing one that the caller has not."""
    return isinstance(table, getattr(sys.modules.get(module), name, ()))


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if is_from(table, "polars"):
        # Without Arrow's own types, integers with gaps would become floats.
        return pd.DataFrame({c.name: c.to_pandas(use_pyarrow_extension_array=c.dtype.is_integer()) for c in table})
    if is_from(table, "polars", "LazyFrame"):
        raise InputError("a Polars LazyFrame holds no data yet; call collect() first")
    if is_from(table, "dask.dataframe"):
        raise InputError("only transform takes a Dask frame; pass a sample, such as frame.sample(frac=0.01).compute()")
    cells = as_array(table)
    if cells.dtype.kind in "US":  # a list that mixes text and numbers must not become all text
        cells = np.asarray(table, dtype=object)
    if cells.ndim != 2:
        hint = ". Reshape your data: reshape(1, -1) for one row, reshape(-1, 1) for one column" * (cells.ndim == 1)
        raise InputError(f"expected a table with rows and columns, got shape {cells.shape}{hint}")
    return pd.DataFrame(cells, dtype=cells.dtype, copy=False)


def like(table: Any, frame: pd.DataFrame) -> Any:
    """Return `frame` in the container that `table` came in. It may have more columns, on the right."""
    if isinstance(table, pd.DataFrame):
        return frame
    if is_from(table, "polars"):
        return sys.modules["polars"].DataFrame([_to_polars(cells, table) for _, cells in frame.items()])
    dtype = frame.dtypes.iloc[0]
    shared = (frame.dtypes.iloc[: np.shape(table)[1] if hasattr(table, "shape") else None] == dtype).all()
    numeric = all(kind.kind in "biuf" for kind in frame.dtypes)
    return frame.to_numpy(dtype if shared and numeric else float if numeric else object, copy=True)


def _to_polars(cells: pd.Series, table: Any) -> Any:
    polars = sys.modules["polars"]
    given = table.get_column(cells.name, default=None)
    if given is not None and (given.dtype.is_nested() or given.dtype == polars.Object):
        return given
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype("string")
    column = polars.from_pandas(cells)
    if given is None or (given.null_count() == len(given) and given.dtype in (polars.Null, polars.Float64)):
        return column
    if given.dtype == polars.String and cells.dtype.kind == "f":  # it had cells such as "<0.5"
        return column
    return column.cast(given.dtype)


def dtypes_of(frame: pd.DataFrame) -> list[Stored]:
    """Return a frame's dtypes as plain data, for pickles."""
    return [_stored(dtype) for dtype in frame.dtypes]


def as_fitted(filled: pd.DataFrame, gaps: Mask, dtypes: Sequence[Stored]) -> pd.DataFrame:
    """Cast `filled` to the fitted dtypes in place. A column keeps its own if those cannot hold its observed cells."""
    for index, (own, fitted) in enumerate(zip(dtypes_of(filled), dtypes, strict=False)):
        if own != fitted:
            with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
                filled.isetitem(index, _cast(filled.iloc[:, index], gaps[:, index], *fitted))
    return filled


def _stored(dtype: Any) -> Stored:
    if isinstance(dtype, pd.CategoricalDtype):
        return str(dtype.categories.dtype), dtype.categories.tolist(), bool(dtype.ordered)
    return str(dtype), None, False


def _cast(cells: pd.Series, gaps: Mask, name: str, categories: list[Any] | None, ordered: bool) -> pd.Series:
    if categories is not None:
        known = set(categories)
        unseen = [label for label in cells.dropna().unique() if label not in known]
        labels = pd.Index([*categories, *unseen])
        # Partitions join only if their categories have one dtype. The name "string" does not tell its storage.
        own = getattr(cells.dtype, "categories", cells).dtype
        with suppress(TypeError, ValueError):
            typed = labels.astype(own if str(own) == name else name)
            labels = typed if typed.tolist() == labels.tolist() else labels
        return cells.astype(object).astype(pd.CategoricalDtype(labels, ordered))
    dtype = pd.api.types.pandas_dtype(name)
    if dtype.kind in "iuf":
        cells = pd.to_numeric(cells)
    if dtype.kind in "iu" and cells.dtype.kind == "f":
        cells = cells.mask(gaps, cells.round())
    elif dtype.kind in "mM":
        zoned = getattr(dtype, "tz", None) is not None and cells.dtype.kind != "M"
        cells = pd.to_timedelta(cells) if dtype.kind == "m" else pd.to_datetime(cells, utc=zoned)
    with np.errstate(all="ignore"):
        cast = cells.astype(dtype)
    seen = cells.notna()
    if not cast.notna().equals(seen) or (dtype.kind != "f" and cast[seen].tolist() != cells[seen].tolist()):
        raise ValueError(f"{name} cannot hold these cells")
    return cast
