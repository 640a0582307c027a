"""Extrapolating to the models at the top of a leaderboard or beyond it, which every learner shrinks to the middle."""

import numpy as np
from scipy.stats import rankdata

from mf_core.base import Floats, Mask

from .gaussian import Gaussian

# These were chosen on the parts `frontier`, `newest` and `paper` of benchmarks/scores.py.
PEERS = 20  # a model is shifted back to where the board has this many stronger ones,
SLID_FROM = 0.73, 0.9  # so long as that lies between these quantiles of ability
WIDENED_FROM = 0.7  # the quantile of ability from which intervals widen
FOCUS = 4  # slopes are fitted with each model weighted by this power of its rank
EVEN_SHARE = 0.3  # the share of a slope that is the same for every task, in the task's own deviations
UNREPORTED = 0.3  # how many deviations below its prediction a score that was not reported is taken to lie
SLOPE_RIDGE = 0.15  # the penalty on the change that a task's reported scores make to its slope
FREEDOM = 3.0  # the deviation added to the prior of a new model's ability, so that the board does not cap it
DRIFT = 0.3  # the further error of a score, over the distance out; both in the board's deviations


class Frontier:
    """Shifts a strong model back along ability, the mean of its z-scores, to where the board has models.

    It is predicted there, and shifted out again. The weak end is left alone: scores flatten out there at chance, and a
    line through them overshoots. Scores are in standard units, and only the `counted` columns make up ability.
    """

    def __init__(self, standard: Floats, factors: Gaussian, counted: Mask) -> None:
        standard = standard[~np.isnan(standard[:, counted]).all(1)]
        gaps = np.isnan(standard)
        predicted, deviations = factors.condition(standard)
        filled = np.where(gaps, predicted, standard)
        self._centre = filled.mean(0)
        self._deviation = np.where(counted, filled.std(0), 0)
        weights = counted / np.where(counted, self._deviation, 1)
        # The floor is the deviation that unrelated tasks give. Below it lie tasks that oppose each other.
        self._weights = weights / max((filled @ weights).std(), np.sqrt(counted.sum()), 1)
        ability = self._ability(filled)
        slid_from = np.clip(1 - PEERS / len(ability), *SLID_FROM)
        self._edges = np.quantile(ability, [slid_from, WIDENED_FROM], method="inverted_cdf")
        # Scores are reported when they are good. That flatters the weak models most, and so flattens the slopes.
        self._slopes = self._fit_slopes(filled - UNREPORTED * deviations * gaps * counted, ~gaps, ability)
        self._prior = Gaussian(factors.mean, factors.covariance + FREEDOM**2 * np.outer(self._slopes, self._slopes))

    def beyond(self, standard: Floats) -> tuple[Floats, Floats]:
        """Return how far to shift each model's scores, and the deviation that its distance adds to their errors."""
        slid, widened = (self._ability(self._prior.fill(standard)) - self._edges[:, None]).clip(0)
        return np.outer(slid, self._slopes), DRIFT * np.outer(widened, self._deviation)

    def _ability(self, filled: Floats) -> Floats:
        return (filled - self._centre) @ self._weights

    def _fit_slopes(self, filled: Floats, reported: Mask, ability: Floats) -> Floats:
        """Return the slope of each task's score on ability, among the stronger models."""
        weights = (rankdata(ability) / len(ability)) ** FOCUS
        centred = ability - np.average(ability, weights=weights)
        own = (weights * centred) @ filled / max(weights @ centred**2, 1e-9)
        # Filled gaps follow the whole board's trend, and hide a task that only now takes off. Its own scores show it.
        seen = weights[:, None] * reported
        offsets = ability[:, None] - ability @ seen / seen.sum(0).clip(1e-12)
        residuals = filled - np.outer(ability, own)
        own = own + (seen * offsets * residuals).sum(0) / ((seen * offsets**2).sum(0) + SLOPE_RIDGE)
        even = self._deviation / max(float(self._deviation @ self._weights), 1)
        return (1 - EVEN_SHARE) * own + EVEN_SHARE * even * (own @ self._weights)
