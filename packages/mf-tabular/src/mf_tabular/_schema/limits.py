"""Limits of detection: the bounds that most observed cells lie beyond, so that the gaps are censored cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .bounds import named_column
from .columns import Column, Numbers

Sides = tuple[int | None, int | None]  # the columns that hold each row's lower and upper limit, if any do


def find_limits(
    names: Sequence[Any], columns: Sequence[Column], cells: Sequence[pd.Series], bounds: Mapping[int, Any]
) -> dict[int, Sides]:
    """Return the columns whose `bounds` are limits of detection. `columns` already hold the bounds that are values."""
    found = {}
    for index, pair in bounds.items():
        column = columns[index]
        if not isinstance(column, Numbers) or np.isnan(codes := column.read(cells[index])).all():
            continue
        sides: list[int | None] = [None, None]
        for side, (sign, bound) in enumerate(((-1, column.low), (1, column.high))):
            other = named_column(names, pair[side])
            limit = bound if other is None else Numbers().read(cells[other])
            excess = sign * (codes - limit)
            excess = excess[~np.isnan(excess)]
            # A file may give the limit only in the rows that fell under it.
            if (excess > 0).mean() > 0.5 if len(excess) else np.isfinite(limit).any():
                sides[side] = other
                found[index] = sides[0], sides[1]
    return found
