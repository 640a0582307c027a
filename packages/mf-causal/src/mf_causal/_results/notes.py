"""What an estimate leaves out of a panel, and what in the panel may mislead it."""

from dataclasses import replace

import numpy as np

from mf_core import InputError
from mf_core.base import counted, listing

from .._inference.average import Average
from .._panel.panel import Panel
from .._panel.screening import described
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
    """Return notes on cells that lack a covariate, on treated cells near zero, and on units that are copies."""
    if panel.outages is not None:
        panel = replace(panel, outcomes=np.where(panel.outages, np.nan, panel.outcomes))
    notes = [*_lacking_covariates(panel), *_treated_outages(panel)]
    copies = np.delete(np.arange(len(panel.units)), distinct_rows(panel.outcomes))
    if len(copies) and panel.cluster is None:
        notes.append(
            f"{counted(len(copies), 'unit')} repeat another's outcomes exactly ({listing(panel.units[copies], 5)}); "
            "inference takes them as independent, so drop any that are copies"
        )
    return notes


def _treated_outages(panel: Panel) -> list[str]:
    """Return a note if a few of a unit's treated cells are near zero, and its untreated ones in the fit are not."""
    low = near_zero(panel.outcomes) & panel.usable
    ordinary = (low & ~panel.treated).any(1) | (2 * low.sum(1) > panel.treated.sum(1))  # if most are, it is the effect
    low &= panel.treated & ~ordinary[:, None]
    if not low.any():
        return []
    cells = described(panel.units, panel.periods, panel.outcomes, low)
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
