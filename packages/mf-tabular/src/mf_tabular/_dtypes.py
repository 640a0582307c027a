"""Giving served rows the dtypes of the fitted frame. A row from JSON has none to speak of."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Mask

Stored = tuple[str, list[Any] | None, bool]  # a dtype's name, and any categories with whether they are ordered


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
