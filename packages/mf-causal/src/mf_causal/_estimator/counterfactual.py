"""The untreated outcomes of the treated cells: the model's completion, averaged with a weighting estimator's."""

from functools import cached_property

import numpy as np

from mf_core import load_model
from mf_core.base import Floats, Grid, check_seed, drawn_rows, fit_scaling
from mf_core.engine import Completer, check_no_network
from mf_core.plugins import Settings

from .._panel.panel import Panel
from .._panel.sizes import distinct_rows
from .covariates import Adjustment
from .scales import Logs, Ratios, choose_scale, retransformation
from .weighting import Weighting

# The weighting estimator's share where its donors' weights are even. The model does better where they are not.
WEIGHTING_SHARE = 0.6
# Between these numbers of treated units the model's share falls to zero, since its slight bias in each cell does not
# average away.
FADE = (100, 400)


class Counterfactual:
    """One fit on a panel's untreated cells.

    `values` is in the outcome's units, and `fitted` on the fit's scale. Both hold the treated units' predictions under
    treatment, and their fit before it.
    """

    def __init__(self, panel: Panel, settings: Settings, scale: str = "level") -> None:
        self.panel = panel
        self.settings = Settings(load_model(settings.model), settings.device, check_seed(settings.seed))
        self.scale_name, self.scale = choose_scale(panel, scale)
        self.scaled = self.scale.forward(panel)
        self.adjustment = Adjustment(self.scaled)
        amounts = None if type(self.scale) is Ratios else panel.untreated
        self.weighting = Weighting(self.scaled, self.adjustment.explained, self.adjustment.traits, amounts)
        presence = np.interp(len(panel.treated_units), FADE, (1, 0))
        if not presence:
            check_no_network(self.settings, f"{FADE[1]} treated units or more")
        # The model sees neither sizes nor slopes, so it gives way where those matter.
        weight = presence * (1 - self.weighting.size_trust) * (1 - self.weighting.regression_share)
        self.uses_model = bool(weight[panel.cells].any())
        self.model_shift = np.zeros(panel.outcomes.shape)  # how far the model moves the weighting estimator's values
        if self.uses_model:
            disagreement = np.where(panel.treated, self._completed.values - self.weighting.values, 0)
            self.model_shift = weight * (1 - WEIGHTING_SHARE * self.weighting.evenness) * disagreement
        self.fitted = self.weighting.values + self.model_shift
        self._factors, self.donor_sizes = np.ones(1), [np.ones(1)] * len(self.weighting.cohorts)
        if isinstance(self.scale, Logs):
            self._factors, self.donor_sizes = retransformation(self.weighting)
        self.values = self.restore(self.fitted)
        self.slopes = self.scale.slope(self.values)

    def restore(self, fitted: Floats) -> Floats:
        """Convert predictions on the fit's scale to expected outcomes."""
        return self.scale.back(fitted) * self._factors

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the model's interval for each single cell, centred on this estimate."""
        low, high = self._completed.interval(level)
        shift = self.fitted - self._completed.values
        return self.scale.back(low + shift), self.scale.back(high + shift)

    @cached_property
    def _completed(self) -> "Completed":
        return Completed(self.scaled, self.adjustment.explained, self.settings)


class Completed:
    """The model's completion of a panel (section 3.3). `values` is NaN where the untreated cells identify nothing.

    Every model gets the same input: period effects and each unit's early level are removed, all cells share one
    scale, and the units are ordered by their content. So the effect keeps its invariances under any model.
    """

    def __init__(self, panel: Panel, explained: Floats, settings: Settings) -> None:
        rest = panel.untreated - explained
        units, periods = (np.flatnonzero(~np.isnan(rest).all(axis)) for axis in (1, 0))
        rest = rest[np.ix_(units, periods)]
        scaling = fit_scaling(Grid(rest, np.arange(len(periods)), periods=True))
        standard = scaling.forward(rest)
        offset, self._scale = scaling.affine(rest)
        order = drawn_rows(standard, settings.seed)
        self._cells = np.ix_(units[order], periods)
        self._offset = np.where(panel.identified, explained, np.nan)[self._cells] + offset[order]
        self._shape = explained.shape
        # Copies are told from chance ties on the outcomes as given: in standard units, no two rows are near.
        context = standard[order][distinct_rows(panel.untreated[units[order]])]
        self._completion = Completer(Grid.of(context, periods=True), settings).complete(standard[order])
        self.values = self._restore(self._completion.values)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the interval of each single cell. Their errors are correlated, so this says little of an average."""
        ends = [self._restore(end) for end in self._completion.interval(level)]
        return np.minimum(*ends), np.maximum(*ends)

    def _restore(self, standard: Floats) -> Floats:
        values = np.full(self._shape, np.nan)
        values[self._cells] = self._offset + self._scale * standard
        return values
