"""The panel in a file, by the columns and labels that the command line names."""

import csv
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import listing, warn
from mf_core.cli import name_value_pairs
from mf_core.files import Sheet
from mf_core.frames import period_name

from .._panel.long import check_columns, flags, lay_out, numbers
from .forms import from_wide, wide_units


@dataclass(frozen=True)
class Columns:
    unit: str | None
    time: str | None
    outcome: str | None
    cluster: str | None
    weights: str | None
    treated: str | None = None
    covariates: Sequence[str] = ()
    group: str | None = None


def read_panel(
    sheet: Sheet, columns: Columns, starts: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return the outcomes, the treated mask, and by name the covariates, clusters, weights and subgroups."""
    units = [columns.unit] if columns.unit else wide_units(sheet.frame)
    frame = sheet.with_ids([*units, *filter(None, [columns.cluster, columns.group])]).frame
    keys = {"--unit": columns.unit, "--time": columns.time, "--outcome": columns.outcome}
    traits = [name for name in (columns.cluster, columns.weights, columns.group) if name]
    if not any([*keys.values(), columns.treated]) and not frame.iloc[:, 0].duplicated().any():
        check_columns(frame, [*dict.fromkeys([*traits, *columns.covariates])])
        # The first column names the units, even if it is also their cluster.
        panel = from_wide(frame.drop(columns=frame.columns[1:].intersection([*traits, *columns.covariates])))
        mask = _started(panel, starts)
        rows = np.arange(len(panel))
        times = np.zeros(len(panel), int)
        covariates: dict[str, Any] = {name: numbers(frame, name) for name in columns.covariates}
    else:
        if absent := [flag for flag, name in keys.items() if not name]:
            raise InputError(f"a long file needs {' and '.join(absent)}; its columns are {listing(frame.columns, 20)}")
        frame = frame.rename(columns=str)  # a file with no header has numbered columns
        layout = lay_out(frame, *keys.values(), *filter(None, [columns.treated]), *columns.covariates)
        check_columns(frame, [*dict.fromkeys(traits)])
        panel = layout.wide(numbers(frame, columns.outcome))
        rows, times = layout.cells
        mask = layout.mask(flags(frame, columns.treated)) if columns.treated else _started(panel, starts)
        covariates = {name: layout.wide(numbers(frame, name)) for name in columns.covariates}
    options: dict[str, Any] = {"covariates": covariates} if covariates else {}
    for kind, name in (("cluster", columns.cluster), ("group", columns.group)):
        if name:
            labels = frame[name].groupby(rows)
            if len(moving := panel.index[labels.nunique().to_numpy() > 1]):
                raise InputError(f"unit {listing(moving, 1)} is in several {kind}s of column {name!r}")
            options[kind] = labels.first().to_numpy()
    if columns.weights:
        weights = pd.Series(numbers(frame, columns.weights), [rows, times]).sort_index().groupby(level=0)
        if (weights.nunique() > 1).any():
            warn(f"column {columns.weights!r} varies in time, so each unit's first weight counts; make it constant")
        options["weights"] = weights.first().to_numpy()
    return panel, mask, options


def named_units(panel: pd.DataFrame, typed: str) -> list[Hashable]:
    """Return the units in a comma-separated list, which may quote its names, or the unit that has this whole name."""
    names = [typed] if typed in panel.index else next(csv.reader([typed], skipinitialspace=True))
    return [panel.index[_position(panel.index, name, "unit")] for name in names]


def _started(panel: pd.DataFrame, starts: Sequence[str]) -> pd.DataFrame:
    mask = np.zeros(panel.shape, bool)
    for unit, period in name_value_pairs("--start", starts, "UNIT=PERIOD"):
        mask[_position(panel.index, unit, "unit"), _position(panel.columns, period, "period") :] = True
    return pd.DataFrame(mask, panel.index, panel.columns)


def _position(labels: pd.Index, typed: str, kind: str) -> int:
    for position, label in enumerate(labels):
        if typed.strip() in (str(label), period_name(label)):
            return position
    raise InputError(f"there is no {kind} {typed!r}; the {kind}s are {listing(labels, 5)}")
