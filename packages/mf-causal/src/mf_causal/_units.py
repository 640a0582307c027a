"""Arguments that give one value for each unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, listing


def per_unit(data: Any, name: str, units: pd.Index, framed: bool) -> pd.Series:
    """Return one value for each unit. A Series or a mapping is matched by label, and anything else by position."""
    if isinstance(data, Mapping) or (framed and isinstance(data, pd.Series)):
        data = pd.Series(data)
        if data.index.has_duplicates:
            twice = listing(data.index[data.index.duplicated()], 1)
            raise InputError(f"{name} must have one value for each unit, but {twice} occurs twice in its index")
        if len(absent := units.difference(data.index, sort=False)):
            raise InputError(f"{name} is matched to the units by label, and its index lacks {listing(absent, 3)}")
        return data.reindex(units)
    if np.shape(data) != (len(units),):
        raise InputError(
            f"{name} must have one value for each of the {len(units)} units, but has shape {np.shape(data)}"
        )
    return pd.Series(data).set_axis(units)


def cluster_labels(given: pd.Series) -> pd.Index:
    if given.hasnans:
        raise InputError(f"unit {listing(given.index[given.isna()], 1)} has no cluster")
    return pd.Index(given)


def unit_weights(given: pd.Series) -> Floats:
    """Check the units' weights, and return them scaled to a mean of one."""
    weights = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        raise InputError(
            f"the weight of unit {listing(given.index[bad][:1])} is {given[bad].tolist()[0]!r}; "
            "a weight must be a positive number, so drop a unit that should not count"
        )
    weights = weights / weights.max()
    return weights / weights.mean()
