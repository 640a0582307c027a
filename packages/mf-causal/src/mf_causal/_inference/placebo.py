"""Placebos over the never-treated units or clusters.

Each control is predicted from the others as a treated unit is, with the same cells hidden. Those errors, scaled
to a treated unit's volatility, stand for its own. The error that the treated units share is added to them.
"""

import numpy as np

from mf_core.base import Floats, Indices

from .._estimator.cohort import Cohort
from .._estimator.counterfactual import Counterfactual
from .._estimator.dynamics import Volatility, error_ratios, group_means
from .._panel.panel import Panel
from .uncertainty import Contrast, Uncertainty, effective_count, shared_error

LEAST_CONTROLS = 5


class Placebo:
    @staticmethod
    def refusal(panel: Panel) -> str | None:
        needed = LEAST_CONTROLS
        count = len(panel.control_groups)
        if count < needed:
            return f"placebos need at least {needed} never-treated {panel.group_noun}s here, and the panel has {count}"
        return None

    def __init__(self, fit: Counterfactual) -> None:
        self._fit = fit
        panel, controls = fit.panel, fit.panel.control_groups
        self._volatility = volatility = Volatility(
            fit.weighting.residuals, panel.groups, panel.weights, fit.weighting.noise
        )
        self._volatilities = {group: volatility.of(group, controls) for group in panel.treated_groups}
        self._errors = [self._control_errors(cohort) for cohort in fit.weighting.cohorts]
        count = np.any([np.isfinite(errors).any(1) for errors in self._errors], 0).sum()
        self.description = f"placebos over {count} control {panel.group_noun}s, scaled to the treated"
        if len(self._volatilities) == 1:
            self.description += f"; the p-value is at least 1/{count + 1}"

    def of(self, contrast: Contrast) -> Uncertainty | None:
        panel = self._fit.panel
        shared = shared_error(self._fit, contrast)
        keys, pieces, placebos, counts = [np.arange(len(shared))], [shared], [], []
        groups = panel.groups[contrast.rows]
        for group in np.unique(groups):
            errors = self._placebos(
                *(each[groups == group] for each in (contrast.rows, contrast.columns, contrast.shares))
            )
            known = ~np.isnan(errors)
            if known.sum() < 2:
                return None
            ours, theirs = self._volatilities[group]
            weights = self._volatility.likeness(group, panel.control_groups[known])
            placebos.append(errors[known] * error_ratios(ours, theirs[known], errors[known], weights))
            counts.append(effective_count(weights))
            keys.append((group + 1) * len(shared) + panel.control_groups[known])
            pieces.append(placebos[-1] * (weights / weights.sum()) ** 0.5)
        ranked = (
            np.copysign(np.hypot(placebos[0], np.hypot.reduce(shared)), placebos[0]) if len(placebos) == 1 else None
        )
        freedom = max(1.0, float(np.mean(counts)) - 1)
        every_key = np.concatenate(keys)
        return Uncertainty(every_key, np.concatenate(pieces), freedom, ranked, every_key // len(shared))

    def _placebos(self, rows: Indices, columns: Indices, shares: Floats) -> Floats:
        """Return each control's error in one treated group's cells. A control that lacks some is judged on the rest."""
        totals, covered = np.zeros((2, len(self._fit.panel.control_groups)))
        for number, matrix in self._fit.weighting.split(rows, columns, shares / shares.sum()):
            errors, by_period = self._errors[number], matrix.sum(0)
            totals += np.nan_to_num(errors) @ by_period
            covered += np.isfinite(errors) @ by_period
        return np.asarray(totals / np.where(covered > 0, covered, np.nan) * shares.sum() * self._fit.weighting.scale)

    def _control_errors(self, cohort: Cohort) -> Floats:
        panel, donors = self._fit.panel, cohort.donors
        return group_means(cohort.errors, donors.groups, donors.weights, panel.groups.max() + 1)[panel.control_groups]
