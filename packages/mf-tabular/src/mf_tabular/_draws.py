"""Multiple imputation: joint draws that carry the uncertainty of the fit itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core import InputError
from mf_core._grid import Floats

from ._columns import Labels, Numbers, Times
from ._engine import Engine, pick
from ._schema import Schema, by_position

LEAST_CELLS = 8  # of each column stay in a half context

Shifts = Mapping[int, Any]  # by column: what is added to its codes, or to the log odds of each level


def draw(engine: Engine, codes: Floats, shifts: Shifts, rng: Generator) -> Floats:
    """One imputation, by the chain rule: a row's labels one at a time, then its numbers together."""
    drawn, half = engine.start(codes), _half(engine, rng)
    labels, used = list(engine.labels), list(engine.spans)
    while len(rows := np.flatnonzero(np.isnan(drawn[:, used]).any(1))):
        completion, waiting = half.complete(drawn[rows]), np.isnan(drawn[np.ix_(rows, labels)])
        chances, turn = half.chances(completion), waiting & (waiting.cumsum(1) == 1)
        for index, now in zip(labels, turn.T, strict=True):
            if now.any():
                logits = np.log(chances(index)[now]) + shifts.get(index, 0.0)
                odds = np.exp(logits - logits.max(1, keepdims=True))
                drawn[rows[now], index] = pick(odds / odds.sum(1, keepdims=True), rng.random(now.sum()))
        if (ready := ~waiting.any(1)).any():
            numbers = half.measured(completion.sample(1, int(rng.integers(2**63)))[0])
            drawn[np.ix_(rows[ready], engine.measures)] = numbers[ready]
    for index in shifts.keys() - engine.labels.keys():
        column = engine.columns[index]
        assert isinstance(column, Numbers | Times)
        drawn[:, index] = drawn[:, index].clip(column.low, column.high) + shifts[index]
    return drawn


def _half(engine: Engine, rng: Generator) -> Engine:
    """The engine on a random half of its rows.

    A fit on half the rows varies about the full fit as the full fit varies about the truth. The
    bootstrap does too, but its repeated rows would be their own nearest neighbours.
    """
    codes = engine.codes[rng.permutation(len(engine.codes))]
    observed = ~np.isnan(codes[:, list(engine.spans)])
    kept = (observed & (observed.cumsum(0) <= LEAST_CELLS)).any(1) | (np.arange(len(codes)) < len(codes) / 2)
    return Engine(engine.columns, codes[kept], replace(engine.settings, seed=int(rng.integers(2**32))))


def read_shifts(schema: Schema, shift: Any) -> Shifts:
    shifts = {}
    for index, size in by_position(schema.names, shift, "shift").items():
        column, name = schema.columns[index], schema.names[index]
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
