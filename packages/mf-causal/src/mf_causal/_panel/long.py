"""Turning a long frame, with a row for each unit and period, into a panel of units × periods."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, listing
from mf_core.frames import named_column, time_order

from .panel import carried_forward, check_size

_FLAGS = {"TRUE": 1.0, "YES": 1.0, "T": 1.0, "Y": 1.0, "FALSE": 0.0, "NO": 0.0, "F": 0.0, "N": 0.0}


def from_long(
    frame: pd.DataFrame,
    unit: Hashable,
    time: Hashable,
    outcome: Hashable,
    treated: Hashable,
    *,
    covariates: Sequence[Hashable] | None = None,
) -> tuple[Any, ...]:
    """Return the panel and the treated mask of a long `frame`, with the periods in order of time.

    `unit`, `time` and `outcome` name columns. `treated` names one that is 1 or true where the unit is under treatment
    in that period. Given the names of `covariates`, a third result maps each of them to its own panel.
    """
    names = [covariates] if isinstance(covariates, str) else list(covariates or ())
    layout = lay_out(frame, unit, time, outcome, treated, *names)
    panel = layout.wide(numbers(frame, outcome))
    mask = layout.mask(flags(frame, treated))
    if covariates is None:
        return panel, mask
    return panel, mask, {name: layout.wide(numbers(frame, name)) for name in names}


@dataclass(frozen=True)
class PanelLayout:
    """Where each row of a long frame falls in the panel."""

    units: pd.Index
    periods: pd.Index
    cells: tuple[Indices, Indices]

    def wide(self, column: Floats) -> pd.DataFrame:
        values = np.full((len(self.units), len(self.periods)), np.nan)
        values[self.cells] = column
        return pd.DataFrame(values, self.units, self.periods)

    def mask(self, column: Floats) -> pd.DataFrame:
        return pd.DataFrame(carried_forward(self.wide(column).to_numpy()), self.units, self.periods)


def lay_out(frame: pd.DataFrame, unit: Hashable, time: Hashable, *others: Hashable) -> PanelLayout:
    """Return where each row falls in the panel, after checking that the columns exist and that no cell occurs twice."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a pandas DataFrame with a row for each unit and period, got {type(frame).__name__}")
    check_columns(frame, [unit, time, *others])
    if frame.empty:
        raise InputError("the frame has no rows")
    for name in (unit, time):
        if frame[name].isna().any():
            raise InputError(f"column {name!r} is empty in {_row(frame, frame[name].isna())}")
    if (twice := frame.duplicated([unit, time])).any():
        which, when = (frame[name][twice].tolist()[0] for name in (unit, time))
        raise InputError(f"unit {which!r} occurs twice in period {when!r}; keep one row for each unit and period")
    (rows, units), (places, periods) = pd.factorize(frame[unit]), pd.factorize(frame[time])
    check_size(len(units), len(periods))
    order = time_order(periods)
    if order is None:
        raise InputError(
            f"cannot put the periods in column {time!r} in order ({listing(periods, 3)}); "
            "write them as numbers, dates or quarters"
        )
    return PanelLayout(units.rename(unit), periods[order].rename(time), (rows, np.argsort(order)[places]))


def check_columns(frame: pd.DataFrame, names: Sequence[Hashable]) -> None:
    for name in names:
        if names.count(named_column(frame.columns, name)) > 1:
            raise InputError(f"column {name!r} occurs twice; each role needs a column of its own")


def numbers(frame: pd.DataFrame, name: Hashable) -> Floats:
    column = frame[name]
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(values) & column.notna().to_numpy()).any():
        raise InputError(
            f"column {name!r} holds {column[bad].tolist()[0]!r} in {_row(frame, bad)}, not a finite number"
        )
    return values


def flags(frame: pd.DataFrame, name: Hashable) -> Floats:
    texts = frame[name].astype(object).map(lambda cell: str(cell).strip().upper())
    values = texts.map(_FLAGS).fillna(pd.to_numeric(texts, errors="coerce")).to_numpy(float)
    if (bad := ~np.isin(values, (0, 1))).any():
        cell = frame[name][bad].tolist()[0]
        raise InputError(
            f"column {name!r} {'is empty' if pd.isna(cell) else f'holds {cell!r}'} in {_row(frame, bad)}; "
            "it must be 1 or true in a unit's treated periods, and 0 or false otherwise"
        )
    return values


def _row(frame: pd.DataFrame, marked: Any) -> str:
    return f"data row {int(np.argmax(marked)) + 1} of {len(frame)}"
