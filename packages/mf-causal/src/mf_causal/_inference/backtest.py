"""Checking a standard error from across the units against the treated units' own errors in earlier periods.

Treated units that share shocks, or that are unlike the controls, have larger errors than the controls suggest.
"""

from dataclasses import dataclass, replace

import numpy as np

from mf_core.base import root_mean_square

from .._estimator.counterfactual import Counterfactual
from .average import average
from .uncertainty import Inference, Uncertainty

WINDOWS = 8  # pretended treatments, side by side in the later two thirds of the history
LEAST_HISTORY = 4  # periods before any of them
MOST_COHORTS = 12  # each costs a refit in each window, so a panel with more is not checked
DEVIATIONS = (0.5, 2.5)  # an excess is believed as it rises between these numbers of its own standard errors


@dataclass(frozen=True)
class Excess:
    """How far standard errors are widened, and the precision that this costs them."""

    factor: float = 1.0
    belief: float = 0.0
    windows: int = 1

    def widen(self, found: Uncertainty) -> Uncertainty:
        return replace(
            found,
            pieces=found.pieces * self.factor,
            freedom=1 / ((1 - self.belief) / found.freedom + self.belief / min(self.windows, found.freedom)),
            placebos=None if found.placebos is None else found.placebos * self.factor,
        )


def backtest(fit: Counterfactual, inference: Inference) -> Excess:
    """Refit the weighting estimator under pretended treatments, and compare its errors with the standard error."""
    panel, weighting = fit.panel, fit.weighting
    history = min(int(cohort.seen.searchsorted(cohort.targets[0])) for cohort in weighting.cohorts)
    room = min(2 * history // 3, history - LEAST_HISTORY)
    if room < 2 or len(weighting.cohorts) > MOST_COHORTS:
        return Excess()
    times = panel.event_times[panel.cells]
    length = int(np.clip(room // WINDOWS, 1, np.ptp(times) + 1))
    contrast = average(fit, None, np.flatnonzero(times < times.min() + length)).contrast
    errors = np.zeros(min(WINDOWS, room // length))
    for number, shares in weighting.split(contrast.rows, contrast.columns, contrast.shares):
        errors += [shares.sum(1) @ weighting.pretended(number, back * length, length) for back in range(len(errors))]
    errors, claimed = errors[~np.isnan(errors)], inference.of(contrast)
    if not (len(errors) and claimed and 0 < claimed.se < root_mean_square(errors)):
        return Excess()
    excess = np.log(root_mean_square(errors) / claimed.se)
    belief = float(np.interp(excess / (0.5 / len(errors) + 0.5 / claimed.freedom) ** 0.5, DEVIATIONS, (0, 1)))
    return Excess(float(np.exp(belief * excess)), belief, len(errors))
