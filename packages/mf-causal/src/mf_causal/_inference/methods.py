"""The jackknife for panels with many treated units, and the choice between it and placebos."""

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, counted

from .._estimator.counterfactual import Counterfactual
from .._panel.panel import Panel
from .placebo import Placebo
from .uncertainty import Contrast, Uncertainty, effective_count, shared_error

LEAST_TREATED = 5
LEAST_GROUPS = 3  # on either side of any one comparison
MANY_TREATED = 30  # units or clusters; from this many, their own spread says more than the controls' does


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


METHODS: dict[str, type[Placebo | Jackknife]] = {"placebo": Placebo, "jackknife": Jackknife}


def choose_method(panel: Panel, name: str | None) -> tuple[str | None, list[str]]:
    """Return the name of the method to use, and a note if the default finds none."""
    if name is None:
        return None, []
    if name not in ("auto", *METHODS):
        raise InputError(f"inference must be 'auto', 'placebo', 'jackknife' or None, got {name!r}")
    refusals = {each: method.refusal(panel) for each, method in METHODS.items()}
    valid = [each for each, refusal in refusals.items() if refusal is None]
    if name != "auto":
        if name not in valid:
            remedy = f"use the {valid[0]} method" if valid else "ask for the estimate without inference"
            raise InputError(f"{refusals[name]}; {remedy}")
        return name, []
    if not valid:
        return None, [f"there is no interval: {'; '.join(map(str, refusals.values()))}"]
    return valid[-1 if len(panel.treated_groups) >= MANY_TREATED else 0], []
