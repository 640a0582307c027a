"""Difference in differences, synthetic control, synthetic DiD (Arkhangelsky et al., 2021) and TROP.

Each gives a panel's untreated outcomes, to be read in its treated cells.
"""

from collections.abc import Callable

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, least_on_simplex, root_mean_square

from .._inference.uncertainty import effective_count
from .._panel.panel import Panel, two_way_fit
from .trop import trop

MOST_DONORS = 2_000


def did(panel: Panel) -> Floats:
    """Predict from two-way effects fitted on the untreated cells, which stays right under staggered adoption."""
    return two_way_fit(panel.untreated, panel.weights)


def synthetic_control(panel: Panel) -> Floats:
    """Predict each treated unit from the convex mix of controls that best tracks its untreated outcomes."""
    predicted, donors, noise = _donors(panel)
    for unit in panel.treated_units:
        before = ~np.isnan(panel.untreated[unit])
        predicted[unit] = _simplex(donors[:, before].T, panel.untreated[unit, before], 1e-6 * noise) @ donors
    return predicted


def synthetic_did(panel: Panel) -> Floats:
    """Predict each cohort from one set of unit weights and one of period weights. Each unit keeps its own level."""
    predicted, donors, overall_noise = _donors(panel)
    for during, units in panel.schedules:
        clear = ~panel.exposed[units[0]]
        theirs = predicted[np.ix_(units, clear)]
        before = donors[:, clear]
        noise = _noise(before) or overall_noise  # one period alone shows no noise
        periods = _simplex(_centred(before), _centred(donors[:, during].mean(1)), 1e-6 * noise)
        ridge = (effective_count(panel.weights[units]) * during.sum()) ** 0.25 * noise
        path = _simplex(_centred(before.T), _centred(np.average(theirs, 0, panel.weights[units])), ridge) @ donors
        predicted[units] = path + ((theirs - path[clear]) @ periods)[:, None]
    return predicted


BASELINES: dict[str, Callable[[Panel], Floats]] = {
    "did": did,
    "sc": synthetic_control,
    "sdid": synthetic_did,
    "trop": trop,
}


def _donors(panel: Panel) -> tuple[Floats, Floats, float]:
    """Return the untreated outcomes with their gaps filled by DiD, the controls' rows of them, and their noise."""
    if not 1 <= len(panel.controls) <= MOST_DONORS:
        raise InputError(f"it takes 1 to {MOST_DONORS:,} never-treated units, and the panel has {len(panel.controls)}")
    filled = np.where(np.isnan(panel.untreated), did(panel), panel.untreated)
    return filled, filled[panel.controls], _noise(filled[panel.controls])


def _noise(paths: Floats) -> float:
    steps = np.diff(paths)
    if steps.size < 2:
        return 0.0
    return root_mean_square((steps - steps.mean()).ravel()) * (steps.size / (steps.size - 1)) ** 0.5


def _centred(values: Floats) -> Floats:
    """Subtract the columns' means. Centring both sides of a regression gives it a free intercept."""
    return values - values.mean(0)


def _simplex(options: Floats, target: Floats, ridge: float) -> Floats:
    """Return the convex weights w that minimise mean((options w − target)²) + ridge² |w|²."""
    return least_on_simplex(
        np.vstack([(options - target[:, None]) / len(target) ** 0.5, ridge * np.eye(options.shape[1])])
    )
