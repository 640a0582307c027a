"""The jackknife, for panels with many treated units."""

import numpy as np

from mf_core.base import Floats, counted

from .._estimator.counterfactual import Counterfactual
from .._panel.panel import Panel
from .uncertainty import Contrast, Uncertainty, effective_count, shared_error

LEAST_TREATED = 5
LEAST_GROUPS = 3  # on either side of any one comparison


class Jackknife:
    @staticmethod
    def refusal(panel: Panel) -> str | None:
        noun = panel.group_noun
        if (count := len(panel.treated_groups)) < LEAST_TREATED:
            return f"the jackknife needs at least {LEAST_TREATED} treated {noun}s, and the panel has {count}"
        if _harmonic_mean(_comparisons(panel)[panel.cells[1]]) < LEAST_GROUPS:
            return f"the jackknife needs at least {LEAST_GROUPS} untreated {noun}s in a typical treated period"
        return None

    def __init__(self, fit: Counterfactual) -> None:
        self._fit = fit
        self._comparisons = _comparisons(fit.panel)
        count = len(np.unique(fit.panel.groups[fit.weighting.order]))
        self.description = f"jackknife over {counted(count, fit.panel.group_noun)}"

    def of(self, contrast: Contrast) -> Uncertainty | None:
        groups, members = np.unique(self._fit.panel.groups[contrast.rows], return_inverse=True)
        untreated = _harmonic_mean(self._comparisons[contrast.columns])
        if min(len(groups), untreated) < LEAST_GROUPS:
            return None
        shares = np.bincount(members, contrast.shares / contrast.shares.sum())
        own = np.bincount(members, contrast.deviations) / (1 - shares) * (1 - 1 / len(groups)) ** 0.5
        pieces = shared_error(self._fit, contrast)
        pieces[groups] += own
        # The fewer of the treated and the untreated groups limits what is known of the variance.
        return Uncertainty(np.arange(len(pieces)), pieces, max(1.0, min(effective_count(shares), untreated) - 1))


def _comparisons(panel: Panel) -> Floats:
    """Return the number of groups that are seen untreated in each period."""
    return np.array([len(np.unique(panel.groups[seen])) for seen in ~np.isnan(panel.untreated).T], float)


def _harmonic_mean(counts: Floats) -> float:
    return round(float(1 / np.mean(1 / counts)), 9)
