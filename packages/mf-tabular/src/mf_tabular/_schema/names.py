"""Finding the columns that a parameter names."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from mf_core import InputError


def position(names: Sequence[Any], key: Any, argument: str) -> int:
    """Return the position of the column that `key` names. An integer that is not a name is a position already."""
    if key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return int(key)
    close = get_close_matches(str(key), list(map(str, names)), 3)
    hint = f"; did you mean {' or '.join(map(repr, close))}?" if close and isinstance(key, str) else ""
    raise InputError(f"{argument} names {key!r}, which is not a column{hint}")


def extreme_columns(names: Sequence[Any], keep_extremes: Any) -> list[int]:
    if isinstance(keep_extremes, bool | np.bool_):
        return list(range(len(names))) if keep_extremes else []
    return [position(names, key, "keep_extremes") for key in listed(keep_extremes)]


def by_position(names: Sequence[Any], settings: Any, argument: str) -> dict[int, Any]:
    if settings is not None and not isinstance(settings, Mapping):
        raise InputError(f"{argument} must be a dict with a column as each key, got {settings!r}")
    return {position(names, key, argument): value for key, value in (settings or {}).items()}


def listed(items: Iterable[Any] | Any) -> list[Any]:
    return [] if items is None else list(items) if is_list_like(items) else [items]
