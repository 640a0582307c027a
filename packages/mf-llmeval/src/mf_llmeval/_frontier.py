"""Extrapolation to models at the top of a leaderboard or beyond it, which every learner shrinks to the middle.

Such a model is shifted back along ability to where the board has models, predicted there, and shifted out again. The
weak end is left alone: scores flatten out there at chance, and a line through them overshoots.
"""

import numpy as np
from scipy.stats import rankdata

from mf_core.base import Floats, Mask

from ._gaussian import Gaussian

# The quantiles of the board's ability from which a model is shifted, and its intervals widened.
SLID_FROM, WIDENED_FROM = 0.9, 0.7
FOCUS = 4  # slopes are fitted with each model weighted by this power of its rank
EVEN_SHARE = 0.4  # the share of a slope that is the same for every task, in the task's own deviations
FREEDOM = 3.0  # the deviation added to the prior of a new model's ability, so that the board does not cap it
DRIFT = 0.3  # the further error of a score, over the distance out; both in the board's deviations


class Frontier:
    """The direction of ability, which is the mean of a model's z-scores. Scores are in standard units."""

    def __init__(self, standard: Floats, factors: Gaussian, varied: Mask) -> None:
        filled = factors.fill(standard[~np.isnan(standard).all(1)])
        self._centre = filled.mean(0)
        self._deviation = np.where(varied, filled.std(0), 0)
        weights = varied / np.where(varied, self._deviation, 1)
        # The floor is the deviation that unrelated tasks give. Below it lie tasks that oppose each other.
        self._weights = weights / max((filled @ weights).std(), np.sqrt(varied.sum()), 1)
        ability = self._ability(filled)
        self._edges = np.quantile(ability, [SLID_FROM, WIDENED_FROM], method="inverted_cdf")
        self._slopes = self._fit_slopes(filled, ability)
        self._prior = Gaussian(factors.mean, factors.covariance + FREEDOM**2 * np.outer(self._slopes, self._slopes))

    def beyond(self, standard: Floats) -> tuple[Floats, Floats]:
        """Return how far to shift each model's scores, and the deviation that its distance adds to their errors."""
        slid, widened = (self._ability(self._prior.fill(standard)) - self._edges[:, None]).clip(0)
        return np.outer(slid, self._slopes), DRIFT * np.outer(widened, self._deviation)

    def _ability(self, filled: Floats) -> Floats:
        return (filled - self._centre) @ self._weights

    def _fit_slopes(self, filled: Floats, ability: Floats) -> Floats:
        """Return the slope of each task's score on ability, among the stronger models."""
        weights = (rankdata(ability) / len(ability)) ** FOCUS
        centred = ability - np.average(ability, weights=weights)
        own = (weights * centred) @ filled / max(weights @ centred**2, 1e-9)
        even = self._deviation / max(float(self._deviation @ self._weights), 1)
        return (1 - EVEN_SHARE) * own + EVEN_SHARE * even * (own @ self._weights)
