"""Shifts of the draws, for a sensitivity analysis of values that are missing because of what they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core import InputError
from mf_core.base import Floats

from ._columns import Column, Labels, Numbers, Times
from ._names import by_position
from ._schema import Schema

Shifts = Mapping[int, Any]  # by column: what is added to its codes, or to the log odds of each level


def shifted(column: Column, draws: Floats, amount: float, rng: Generator) -> Floats:
    """Add `amount` to draws. Where they will be rounded, a part of a step moves that share of them by a whole one."""
    step = column.seconds if isinstance(column, Times) else float(isinstance(column, Numbers) and column.whole)
    return draws + (step * np.floor(amount / step + rng.random(len(draws))) if step else amount)


def read_shifts(schema: Schema, shift: Any) -> Shifts:
    shifts = {}
    for index, size in by_position(schema.names, shift, "shift").items():
        column, name = schema.columns[index], schema.names[index]
        if index in schema.derived:
            raise InputError(f"column {name!r} is derived, so a shift would have no effect; shift its inputs")
        try:
            if isinstance(column, Labels):
                if not isinstance(size, Mapping) or not set(size) <= set(column.levels):
                    raise ValueError
                amount: Any = np.array([float(size.get(level, 0)) for level in column.levels])
            elif isinstance(column, Times) and not isinstance(size, int | float):
                amount = pd.Timedelta(size).total_seconds()
            else:
                amount = float(size) if isinstance(column, Numbers) else np.nan
        except (TypeError, ValueError):
            amount = np.nan
        if not np.isfinite(amount).all():
            raise InputError(
                f"column {name!r} cannot be shifted by {size!r}: numbers take a number, dates a Timedelta, "
                "and labels a dict from some of their levels to log odds"
            )
        shifts[index] = amount
    return shifts
