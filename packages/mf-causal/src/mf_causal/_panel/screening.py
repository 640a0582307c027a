"""The cells of a panel that no fit should read: outages and wild values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mf_core.base import Floats, Mask, counted, listing
from mf_core.frames import period_name
from mf_core.screening import describe_wild, missing_codes, wild_in_panel

from .panel import Panel
from .sizes import near_zero


def screened(panel: Panel, treated: Mask) -> tuple[Panel, list[str]]:
    """Return the panel with its outages and wild values set aside, and notes on those and on any that stay.

    An effect may be of any size, so only a code is set aside under treatment. The units that are or may be `treated`
    also keep outages and wild values that recur, since those under treatment must stay.
    """
    covariates, notes = {}, []
    for name, values in panel.covariates.items():
        wild = wild_in_panel(values)
        codes = wild & missing_codes(values)  # any other may be a rare promotion, from which its slope is learned
        covariates[name] = np.where(codes, np.nan, values)
        notes += wild_notes(panel.units, panel.periods, f"covariate {name!r}", values, wild, codes)
    codes = missing_codes(panel.outcomes)
    outages = near_zero(np.where(codes, np.nan, replace(panel, covariates=covariates).untreated))
    spells = (np.diff(outages.astype(int), prepend=0) > 0).sum(1)
    outages[treated & (spells > 1)] = False
    outcomes = np.where(outages, np.nan, panel.outcomes)
    wild, aside = wild_cells(outcomes, panel.exposed, treated)
    notes += _outage_notes(panel, outages)
    notes += wild_notes(panel.units, panel.periods, "the outcome", outcomes, wild, aside)
    outcomes = np.where(aside, np.nan, panel.outcomes)
    return replace(panel, outcomes=outcomes, covariates=covariates, outages=outages if outages.any() else None), notes


def wild_cells(outcomes: Floats, exposed: Mask, predicted: Mask) -> tuple[Mask, Mask]:
    """Mark the wild cells, and those of them that are set aside. `predicted` marks the units that keep what recurs."""
    wild = wild_in_panel(outcomes, exposed)
    codes = wild & missing_codes(outcomes)
    others = wild & ~codes
    return wild, codes | (others & ~exposed & ~(predicted & (others.sum(1) > 1))[:, None])


def wild_notes(units: pd.Index, periods: pd.Index, what: str, values: Floats, wild: Mask, aside: Mask) -> list[str]:
    outcomes = (
        (aside, "It counts as a gap; correct it if it is a slip"),
        (wild & ~aside, "It may be real, so it is used; if not, correct it or make it a gap (--missing)"),
    )
    return [
        f"{what} is far from all its other values: {described(units, periods, values, cells)}. {outcome}"
        for cells, outcome in outcomes
        if cells.any()
    ]


def described(units: pd.Index, periods: pd.Index, values: Floats, marked: Mask) -> str:
    def place(row: int, column: int) -> str:
        return f"{values[row, column]:.12g} for unit {listing(units[[row]])} in period {period_name(periods[column])}"

    return describe_wild(values, marked, place)


def _outage_notes(panel: Panel, outages: Mask) -> list[str]:
    if not outages.any():
        return []
    units, periods = panel.units[outages.any(1)], panel.periods[outages.any(0)]
    return [
        f"set aside as outages, being near zero beside their usual size: {counted(outages.sum(), 'cell')} of "
        f"{counted(len(units), 'unit')} ({listing(units, 10)}), in {counted(len(periods), 'period')} "
        f"({listing(periods, 10)})"
    ]
