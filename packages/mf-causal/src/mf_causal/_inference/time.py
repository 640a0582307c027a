"""Inference over time, from pretended treatments of the treated units in earlier periods.

It assumes nothing of how the units resemble one another, only that their errors go on as they did before.
"""

import numpy as np

from mf_core.base import counted

from .._estimator.counterfactual import Counterfactual
from .._panel.panel import Panel
from .uncertainty import Contrast, Uncertainty, effective_count

LEAST_PERIODS = 6


class Time:
    @staticmethod
    def refusal(panel: Panel) -> str | None:
        if (count := panel.history) < LEAST_PERIODS:
            return (
                f"inference over time needs at least {LEAST_PERIODS} untreated periods of each treated unit, "
                f"and one has {count}"
            )
        return None

    def __init__(self, fit: Counterfactual) -> None:
        self._fit = fit
        self._span = max(cohort.seen[-1] for cohort in fit.weighting.cohorts) + 1
        self._count = np.mean([len(cohort.seen) for cohort in fit.weighting.cohorts]) - 1
        # A long treatment is pretended in stretches, so that the history holds several without overlap.
        self._stretch = round(self._count**0.5)
        self.description = f"pretended treatments in {counted(round(self._count), 'untreated period')}"

    def of(self, contrast: Contrast) -> Uncertainty | None:
        """Move each stretch of the treated periods to every earlier place, and return its errors there as pieces.

        All the units move together, so errors that they share are counted as such.
        """
        fit, panel = self._fit, self._fit.panel
        errors = np.zeros((len(panel.periods) // self._stretch + 1, self._span))
        of_slopes = 0.0
        for number, shares in fit.weighting.split(contrast.rows, contrast.columns, contrast.shares):
            cohort, regression = fit.weighting.cohorts[number], fit.weighting.regression(number)
            by_period = np.zeros((len(cohort.targets), self._span))
            by_period[:, cohort.seen[1:]] = (shares @ regression.carry).T @ regression.innovations
            places = (cohort.targets[:, None] + np.arange(self._span)) % self._span
            moved = np.take_along_axis(by_period, places, 1) / (len(cohort.seen) - 1) ** 0.5
            np.add.at(errors, cohort.targets // self._stretch, moved)
            of_slopes += float((shares * regression.slope_errors).sum())
        of_covariates = np.hypot.reduce(fit.adjustment.influence(contrast.rows, contrast.columns, contrast.shares))
        pieces = np.r_[of_slopes, of_covariates, errors.ravel()]
        length = min(self._stretch, effective_count(np.bincount(contrast.columns, contrast.shares)))
        freedom = max(1.0, min(self._count, 1.5 * self._count / length) - 1)  # that of overlapping batch means
        keys = np.flatnonzero(pieces)
        return Uncertainty(keys, pieces[keys], freedom, sources=(keys - 2) // self._span + 1)
