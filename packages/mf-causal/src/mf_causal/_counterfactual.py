"""The untreated outcomes of the treated cells: the model's completion, averaged with a weighting estimator's."""

from functools import cached_property

import numpy as np

from mf_core import load_model
from mf_core.base import Floats, check_seed
from mf_core.engine import check_no_network
from mf_core.plugins import Settings

from ._covariates import Adjustment
from ._network import Completed
from ._panel import Panel
from ._retransformation import retransformation
from ._scales import Logs, choose_scale
from ._weighting import Weighting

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
        self.panel, self.scale_name = panel, scale
        self.settings = Settings(load_model(settings.model), settings.device, check_seed(settings.seed))
        self.scale = choose_scale(panel, scale)
        self.scaled = self.scale.forward(panel)
        self.adjustment = Adjustment(self.scaled)
        self.weighting = Weighting(self.scaled, self.adjustment.explained, self.adjustment.traits)
        presence = np.interp(len(panel.treated_units), FADE, (1, 0))
        self.disagreement = np.zeros(panel.outcomes.shape)  # the model's prediction less the weighting estimator's
        if presence:
            self.disagreement = presence * np.where(panel.treated, self._completed.values - self.weighting.values, 0)
        else:
            check_no_network(self.settings, f"{FADE[1]} treated units or more")
        self.fitted = self.weighting.values + (1 - WEIGHTING_SHARE * self.weighting.evenness) * self.disagreement
        self._factors, self.donor_sizes = np.ones(1), dict[int, Floats]()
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
    def _completed(self) -> Completed:
        return Completed(self.scaled, self.adjustment.explained, self.settings)
