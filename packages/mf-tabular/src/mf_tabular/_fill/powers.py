"""The scales on which a column with censored cells may be normal: Box and Cox's powers, from the logarithm to none."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, inv_boxcox, softmax

from mf_core.base import Floats

from .tobit import CutNormal

POWERS = np.array([0, 0.25, 0.5, 0.75, 1])
PRIOR = np.array([10, 1, 1, 1, 3])  # their odds: concentrations are mostly lognormal, and much else is normal
EM_STEPS = 40


@dataclass(frozen=True)
class Scale:
    """Takes a column's cells to standard units: over `unit`, to a `power`, less `centre` and over `spread`."""

    unit: float
    power: float
    centre: float = 0.0
    spread: float = 1.0

    def __call__(self, cells: Floats) -> Floats:
        cells = cells / self.unit
        return np.asarray(
            ((cells if self.power == 1 else boxcox(cells.clip(min=0), self.power)) - self.centre) / self.spread
        )

    def back(self, scores: Floats) -> Floats:
        cells = self.centre + self.spread * scores
        return np.asarray(self.unit * (cells if self.power == 1 else np.nan_to_num(inv_boxcox(cells, self.power))))


class Scales:
    """The scales that one column may have, with their likelihoods. Each cell lies from its `low` to its `high`."""

    def __init__(self, low: Floats, high: Floats) -> None:
        told = np.isfinite(low) | np.isfinite(high)
        low, high = low[told], high[told]
        exact = low[low == high]
        self._cells = len(low)
        unit = float(np.abs(exact).max(initial=0)) or 1.0
        powers = POWERS if (high > 0).all() and len(np.unique(exact)) + (low < high).any() > 2 else POWERS[-1:]
        fits = [_fit(Scale(unit, power), low, high) for power in powers]
        self._scales = [scale for scale, _ in fits]
        self._likelihoods = np.array([likelihood for _, likelihood in fits])

    def at(self, level: float, most_cells: float = np.inf) -> Scale:
        """Return the scale at a quantile of the powers' posterior, as if there were at most `most_cells` cells."""
        chances = softmax(self._likelihoods * min(1, most_cells / self._cells) + np.log(PRIOR[-len(self._scales) :]))
        return self._scales[int((chances.cumsum()[:-1] < level).sum())]


def _fit(scale: Scale, low: Floats, high: Floats) -> tuple[Scale, float]:
    """Fit a censored normal on this scale by EM, and return it with its log likelihood."""
    observed = low == high
    exact, ends = scale(low[observed]), np.stack([scale(low[~observed]), scale(high[~observed])])
    finite = np.r_[exact, ends[np.isfinite(ends)]]
    centre, prior = finite.mean(), finite.std() or 1.0  # it counts as one cell, for a column with few observed ones
    spread = prior
    ends, counts = np.unique(ends, axis=1, return_counts=True)
    for _ in range(EM_STEPS if len(counts) else 0):
        means, variances = CutNormal(np.array(centre), np.array(spread), *ends).moments()
        centre = (exact.sum() + counts @ means) / len(low)
        squares = ((exact - centre) ** 2).sum() + counts @ ((means - centre) ** 2 + variances)
        spread = np.sqrt((squares + prior**2) / (len(low) + 1))
    likelihood = counts @ CutNormal(np.array(centre), np.array(spread), *ends).log_mass()
    likelihood -= (((exact - centre) / spread) ** 2).sum() / 2 + len(exact) * np.log(spread * np.sqrt(2 * np.pi))
    if scale.power != 1:
        likelihood += (scale.power - 1) * np.log(low[observed] / scale.unit).sum()
    return Scale(scale.unit, scale.power, float(centre), float(spread)), float(likelihood)
