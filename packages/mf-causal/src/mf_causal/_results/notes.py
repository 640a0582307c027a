"""What an estimate leaves out of a panel, and what in the panel may mislead it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, counted, listing
from mf_core.frames import period_name
from mf_core.screening import describe_wild, wild_in_panel

from .._inference.average import Average
from .._panel.panel import Panel
from .._panel.sizes import distinct_rows, near_zero


def omissions(panel: Panel) -> list[str]:
    """Return a note for each reason that treated cells are left out of the effect, or raise if none is left."""
    treated = panel.treated
    seen = ~np.isnan(panel.untreated)
    if not treated.any():
        raise InputError("no cell is treated; mark each treated unit in the periods when it is under treatment")
    units, periods = (np.asarray(treated.any(axis) & ~seen.any(axis)) for axis in (1, 0))
    rest = treated & ~units[:, None] & ~periods
    adrift, missing = rest & ~panel.identified, rest & panel.identified & ~panel.usable
    lacking = "outcome or covariate" if panel.covariates else "outcome"
    causes = [
        (units, f"units with no untreated outcome, as when treated throughout ({listing(panel.units[units], 10)})"),
        (periods, f"periods with no control ({listing(panel.periods[periods], 10)})"),
        (adrift, f"units never seen untreated beside a control ({listing(panel.units[adrift.any(1)], 10)})"),
        (missing, f"treated cells with a missing {lacking} ({missing.sum()})"),
    ]
    found = [cause for cells, cause in causes if cells.any()]
    if not len(panel.treated_units):
        raise InputError(f"no effect can be estimated from {' or from '.join(found)}")
    return [f"left out of the effect: {cause}" for cause in found]


def cautions(panel: Panel) -> list[str]:
    outcomes = panel.outcomes if panel.outages is None else np.where(panel.outages, np.nan, panel.outcomes)
    notes = [
        *_lacking_covariates(replace(panel, outcomes=outcomes)),
        *_outages(panel),
        *_treated_outages(panel),
        *wild_note(panel.units, panel.periods, "the outcome", outcomes, wild_in_panel(outcomes, panel.exposed)),
    ]
    for name, values in panel.covariates.items():
        notes += wild_note(panel.units, panel.periods, f"covariate {name!r}", values, wild_in_panel(values))
    copies = np.delete(np.arange(len(panel.units)), distinct_rows(panel.outcomes))
    if len(copies) and panel.cluster is None:
        notes.append(
            f"{counted(len(copies), 'unit')} repeat another's outcomes exactly ({listing(panel.units[copies], 5)}); "
            "inference takes them as independent, so drop any that are copies"
        )
    return notes


def _outages(panel: Panel) -> list[str]:
    if panel.outages is None:
        return []
    units, periods = panel.units[panel.outages.any(1)], panel.periods[panel.outages.any(0)]
    return [
        f"set aside as outages, being near zero beside their usual size: {counted(panel.outages.sum(), 'cell')} of "
        f"{counted(len(units), 'unit')} ({listing(units, 10)}), in {counted(len(periods), 'period')} "
        f"({listing(periods, 10)})"
    ]


def _treated_outages(panel: Panel) -> list[str]:
    """Return a note if a few of a unit's treated cells are near zero, and its untreated ones in the fit are not."""
    low = near_zero(panel.outcomes) & panel.usable
    ordinary = (low & ~panel.treated).any(1) | (2 * low.sum(1) > panel.treated.sum(1))  # if most are, it is the effect
    low &= panel.treated & ~ordinary[:, None]
    if not low.any():
        return []
    cells = _described(panel.units, panel.periods, panel.outcomes, low)
    return [
        f"a treated outcome is near zero beside its usual size: {cells}. "
        "It counts in the effect; if it is an outage, make it a gap"
    ]


def disagreement(overall: Average, level: float) -> list[str]:
    """Return a note if the interval excludes zero while the p-value, being a rank, is not under its threshold."""
    low, high = overall.interval(overall.half_width(level))
    ranked = overall.uncertainty.placebos if overall.uncertainty else None
    if ranked is None or low <= 0 <= high or overall.p_value < 1 - level - 1e-9:
        return []
    start = f"the interval excludes zero, but the p-value is a rank among {len(ranked)} placebos"
    if overall.p_value < 1 - level + 1e-9:
        return [f"{start}, and equals {1 - level:g} exactly"]
    return [f"{start} and cannot fall to {1 - level:g}; the interval gets there by assuming normal errors"]


def _lacking_covariates(panel: Panel) -> list[str]:
    known = ~np.isnan(panel.outcomes) & ~panel.exposed
    if not (lost := known & ~panel.usable).any():
        return []
    names = [name for name, values in panel.covariates.items() if np.isnan(values[lost]).any()]
    gone = panel.units[lost.any(1) & (lost == known).all(1)]
    whole = f", which are all those of {counted(len(gone), 'unit')} ({listing(gone, 5)})" if len(gone) else ""
    return [
        f"left out of the fit for want of covariate {listing(names, 10)}: {counted(lost.sum(), 'untreated cell')}"
        f"{whole}; fill the covariate, or leave it out"
    ]


def wild_note(units: pd.Index, periods: pd.Index, what: str, values: Floats, wild: Mask) -> list[str]:
    if not wild.any():
        return []
    return [
        f"{what} is far from all its other values: {_described(units, periods, values, wild)}. It is used as given, "
        "and can spoil the result; unless it is real, correct it or make it a gap (in a file, with --missing)"
    ]


def _described(units: pd.Index, periods: pd.Index, values: Floats, marked: Mask) -> str:
    def place(row: int, column: int) -> str:
        return f"{values[row, column]:.12g} for unit {listing(units[[row]])} in period {period_name(periods[column])}"

    return describe_wild(values, marked, place)
