"""Columns of angles: those that the user names, and those whose names and ranges show it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats

from .columns import Column, Numbers

_DIRECTION = re.compile(
    r"direction|bearing|heading|azimuth|\b(w|wind ?)?dir(?![a-z])|\b(wd|wind deg|aspect|cog|yaw)(?![a-z])"
)
LEAST_TURN = 0.85  # the share of a turn that a direction's cells must span; with less, they never cross the seam


def read_angles(
    names: Sequence[Any],
    columns: Sequence[Column],
    cells: Sequence[pd.Series],
    circular: Mapping[int, Any],
    bounded: Sequence[int],
) -> list[Column]:
    """Return the columns with a period for each one of angles. `circular` gives periods, or None for plain numbers."""
    found = list(columns)
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        period = circular.get(index)
        if period is not None:
            if isinstance(period, bool) or not isinstance(period, Real) or not 0 < float(period) < np.inf:
                raise InputError(f"circular takes the length of a turn, such as 360, but {name!r} has {period!r}")
            if not isinstance(column, Numbers) or index in bounded:
                raise InputError(f"column {name!r} cannot be circular, since it has bounds or does not hold numbers")
        elif index in circular or index in bounded or not isinstance(column, Numbers) or not _names_a_direction(name):
            continue
        if not len(codes := column.read(cells[index].dropna())):
            continue
        if period := float(period or _usual_period(codes)):
            if np.ptp(codes) > period * (1 + 1e-3):
                raise InputError(f"column {name!r} spans {np.ptp(codes):g}, which is more than its turn of {period:g}")
            start = next(
                s for s in (0, -period / 2, codes.min()) if s <= codes.min() and codes.max() <= s + period * (1 + 1e-3)
            )
            if codes.max() == period and codes.min() > 0:  # months from 1 to 12, or north as 360
                start = 1e-9 * period
            found[index] = replace(column, low=-np.inf, high=np.inf, period=period, start=float(start))
    return found


def _names_a_direction(name: Any) -> bool:
    return bool(_DIRECTION.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(name)).lower()))


def _usual_period(codes: Floats) -> float:
    """Return 360 or 2π if the cells fill most of such a turn, from zero or around it, and otherwise 0."""
    for period in [360.0] + [2 * np.pi] * bool((codes % 1).any()):
        reach = codes.max() if codes.min() >= 0 else 2 * np.abs(codes).max()
        if np.ptp(codes) >= LEAST_TURN * period and reach <= period * (1 + 1e-3):
            return period
    return 0.0
