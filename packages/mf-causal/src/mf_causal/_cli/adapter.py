"""Panels for `mf complete` and `mf evaluate`."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype

import mf_core
from mf_core import InputError
from mf_core.base import Floats, Mask, listing, warn
from mf_core.frames import describe_roles, named_column
from mf_core.plugins import Settings

from .._evaluation.designs import DRAWS, UntreatedPanel, make_source
from .._panel.long import PanelLayout, flags, numbers
from .._panel.panel import make_panel
from .._panel.screening import wild_cells, wild_notes
from .forms import dated_columns, from_wide, long_keys, long_layout, wide_units

OPTIONS = {
    "unit": "a long file's column of units",
    "time": "its column of periods",
    "outcome": "its column of outcomes",
    "treated": "its column that marks the treated cells, which evaluation leaves out and a fill allows for",
    "policy": "its column whose last value marks the units that the cps design favours",
    "draws": f"placebo draws in each design, {DRAWS} by default",
}
_TREATED_NAMES = ("treated", "treatment", "treat")


def recognise(frame: pd.DataFrame) -> float:
    """Return the confidence that a frame is a panel. One with gaps in its text is left to an adapter that
    fills them.
    """
    if any(frame[name].isna().any() and not _measured(frame[name]) for name in frame.columns):
        return 0.0
    return 0.7 if len(dated_columns(frame)) or long_keys(frame) else 0.0


def describe(frame: pd.DataFrame, options: Mapping[str, str]) -> str:
    if not _is_long(frame, options):
        return "a row is a unit and a column a period"
    layout = long_layout(frame.rename(columns=str), options.get("unit"), options.get("time"))
    treatment = _treatment_column(frame.rename(columns=str), options, layout)
    return describe_roles({"units": layout.units.name, "periods": layout.periods.name, "treatment": treatment})


def id_columns(frame: pd.DataFrame, options: Mapping[str, str]) -> list[Hashable]:
    if not _is_long(frame, options):
        return wide_units(frame)
    keys = long_keys(frame.rename(columns=str), options.get("unit"), options.get("time"))
    return [keys[0]] if keys else [options["unit"]] if "unit" in options else []


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> UntreatedPanel:
    draws = options.get("draws", str(DRAWS))
    if not draws.isdecimal():
        raise InputError(f"draws must be a positive integer, got {draws!r}")
    if not _is_long(frame, options):
        wide = from_wide(frame).to_numpy()
        return make_source(make_panel(wide, np.zeros(wide.shape)), None, int(draws))
    frame = frame.rename(columns=str)  # a file with no header has numbered columns
    named = dict.fromkeys(options[role] for role in ("outcome", "treated", "policy") if role in options)
    layout = long_layout(frame, options.get("unit"), options.get("time"), *named)
    treated = _treated(frame, options)
    taken = [layout.units.name, layout.periods.name, treated, options.get("policy")]
    outcomes = layout.wide(numbers(frame, options.get("outcome") or _outcome(frame, taken)))
    mask = layout.mask(np.zeros(len(frame)) if treated is None else flags(frame, treated))
    policy = layout.mask(flags(frame, options["policy"])).to_numpy()[:, -1] if "policy" in options else None
    return make_source(make_panel(outcomes, mask), policy, int(draws))


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    """Fill each numeric column of a long file as a panel of its own. A treated cell is filled as treated."""
    filled = frame.copy()
    if not _is_long(frame, options):
        wide = from_wide(frame)
        for name, column in zip(wide.columns, _filled(wide, "the outcome", settings).T, strict=True):
            if wide[name].hasnans:
                filled[name] = _like(frame[name], column)
        return filled
    labels = frame.columns
    frame = frame.rename(columns=str)
    filled = filled.rename(columns=str)
    named = [options["outcome"]] if "outcome" in options else []
    layout = long_layout(frame, options.get("unit"), options.get("time"), *named)
    flag = _treatment_column(frame, options, layout)
    known = frame if flag is None else frame[frame[flag].notna()]
    states = pd.Series(0.0 if flag is None else flags(known, flag), known.index)
    treated = layout.mask(states.reindex(frame.index).to_numpy()).to_numpy()
    for name in named or [name for name in frame.columns if _measured(frame[name])]:
        if frame[name].isna().all():
            warn(f"nothing is observed in column {name!r}; it stays empty")
        elif frame[name].hasnans:
            panel, what = layout.wide(numbers(frame, name)), f"column {name!r}"
            values = _filled(panel, what, settings, treated & (name != flag))
            filled[name] = _like(frame[name], values[layout.cells])
    return filled.set_axis(labels, axis=1)


def _filled(panel: pd.DataFrame, what: str, settings: Settings, treated: Mask | None = None) -> Floats:
    """Return the panel with its gaps filled. A flag stays within 0 and 1, and what is never negative stays so."""
    cells = panel.to_numpy()
    exposed = np.zeros(cells.shape, bool) if treated is None else treated
    wild, aside = wild_cells(cells, exposed, np.ones(len(cells), bool))
    for note in wild_notes(panel.index, panel.columns, what, cells, wild, aside):
        warn(note)
    given = np.where(aside, np.nan, cells)

    def completed(cells: Floats) -> Floats:
        frame = pd.DataFrame(cells, panel.index, panel.columns)
        return mf_core.complete(frame, ordered=True, keep_extremes=True, **asdict(settings)).values.to_numpy()

    effects = np.zeros(given.shape) if treated is None else _effects(given, treated, completed)
    if np.isnan(effects).any():
        warn(f"no treated cell of {what} can be compared with untreated ones, so its treated gaps stay")
    values = np.where(np.isnan(given), completed(given - np.nan_to_num(effects)) + effects, given)
    seen = given[~np.isnan(given)]
    values = values.clip(0 if seen.min() >= 0 else -np.inf, 1 if np.isin(seen, (0, 1)).all() else np.inf)
    return np.where(aside, cells, values)


def _effects(given: Floats, treated: Mask, completed: Callable[[Floats], Floats]) -> Floats:
    """Estimate the effect in each treated cell: the mean effect at that time since the start, plus the unit's own part.

    A unit or a period with no untreated outcome needs none, since its own level holds the effect.
    """
    untreated = ~np.isnan(given) & ~treated
    treated = treated & untreated.any(0) & untreated.any(1, keepdims=True)
    effects = np.zeros(given.shape)
    if treated.any():
        unit, since = treated.nonzero()[0], treated.cumsum(1)[treated]
        found = pd.Series((given - completed(np.where(treated, np.nan, given)))[treated])
        course = found.groupby(since).mean().interpolate(limit_direction="both")[since].to_numpy()
        effects[treated] = course + (found - course).groupby(unit).transform("mean").fillna(0)
    return effects


def _treatment_column(frame: pd.DataFrame, options: Mapping[str, str], layout: PanelLayout) -> Hashable | None:
    """Return the column that is named as the treatment, or else a flag that switches in some units and not others."""
    if "treated" in options:
        return named_column(frame.columns, options["treated"])
    for name in sorted(frame.columns, key=lambda name: name.lower() not in _TREATED_NAMES):
        cells = frame[name].dropna() if name.lower() in _TREATED_NAMES else frame[name]
        with suppress(InputError):
            states = pd.Series(flags(cells.to_frame(), name), cells.index).reindex(frame.index)
            if all(states.groupby(key).nunique().max() > 1 for key in layout.cells):
                return name
    return None


def _like(column: pd.Series, values: Floats) -> pd.Series:
    """Return the column with `values` in its gaps. Integers stay whole, and floats are never rounded."""
    if is_integer_dtype(column):
        return column.fillna(pd.Series(values.round(), column.index).where(column.isna()).astype(column.dtype))
    return pd.Series(values, column.index)


def _is_long(frame: pd.DataFrame, options: Mapping[str, str]) -> bool:
    if options.keys() - {"draws"} or long_keys(frame):
        return True
    # Under `--as panel`, a file whose first column repeats cannot have a row for each unit.
    return dated_columns(frame).empty and not is_numeric_dtype(frame.iloc[:, 0]) and not frame.iloc[:, 0].is_unique


def _treated(frame: pd.DataFrame, options: Mapping[str, str]) -> Hashable | None:
    return options.get("treated") or next((name for name in frame if str(name).lower() in _TREATED_NAMES), None)


def _measured(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _outcome(frame: pd.DataFrame, taken: list[Hashable]) -> Hashable:
    names = [name for name in frame if name not in taken and _measured(frame[name]) and frame[name].nunique() > 2]
    if not names:
        raise InputError("no column of numbers is left to be the outcome; name one with --set outcome=NAME")
    if len(names) > 1:
        warn(f"the outcome is taken to be {names[0]!r}; --set outcome=NAME chooses among {listing(names, 10)}")
    return names[0]
