"""Models at either end of a leaderboard, or beyond it, where every learner pulls its answer toward the middle.

Such a model is slid back along ability to where the board is dense, predicted there, and slid out again.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from mf_core.base import Floats, Mask

from ._gaussian import Gaussian

# For each end, the quantile of ability from which a model is slid. Scores flatten out at chance toward the weak
# end, so there only a model beyond the board is.
EDGES = {1.0: 0.75, -1.0: 1.0}
FOCUS = 4  # slopes are fitted with each model weighted by this power of its rank toward that end
EVEN_SHARE = 0.4  # of a slope: the part that is the same for every task, in its own deviations
FREEDOM = 3.0  # the deviation added to the prior of a new model's ability, so that the board does not cap it
DRIFT = 0.3  # the error that sliding adds to a score, over the distance slid; both in the board's deviations


@dataclass(frozen=True)
class _End:
    sign: float  # +1 for the strong end
    edge: float
    slopes: Floats  # of each task's score on ability, near this end
    prior: Gaussian


class Frontier:
    """Ability is the mean of a model's z-scores, in deviations of the board's models. Scores are in standard units."""

    def __init__(self, standard: Floats, factors: Gaussian, varied: Mask) -> None:
        filled = factors.fill(standard[~np.isnan(standard).all(1)])
        self._centre = filled.mean(0)
        self._deviation = np.where(varied, filled.std(0), 0)
        weights = varied / np.where(varied, self._deviation, 1)
        # The floor is the deviation that unrelated tasks give. Below it lie tasks that oppose each other.
        self._weights = weights / max((filled @ weights).std(), np.sqrt(varied.sum()), 1)
        ability = self._ability(filled)
        self._ends = []
        for sign, edge in EDGES.items():
            slopes = self._slopes(filled, ability, (rankdata(sign * ability) / len(ability)) ** FOCUS)
            prior = Gaussian(factors.mean, factors.covariance + FREEDOM**2 * np.outer(slopes, slopes))
            self._ends.append(
                _End(sign, float(np.quantile(sign * ability, edge, method="inverted_cdf")), slopes, prior)
            )

    def beyond(self, standard: Floats) -> tuple[Floats, Floats]:
        """How far each model's scores lie out from the edge, and the deviation of the error that sliding adds."""
        shift, drift = np.zeros((2, *standard.shape))
        for end in self._ends:
            distance = (end.sign * self._ability(end.prior.fill(standard)) - end.edge).clip(0)[:, None]
            shift += end.sign * distance * end.slopes
            drift += DRIFT * distance * self._deviation
        return shift, drift

    def _ability(self, filled: Floats) -> Floats:
        return (filled - self._centre) @ self._weights

    def _slopes(self, filled: Floats, ability: Floats, weights: Floats) -> Floats:
        centred = ability - np.average(ability, weights=weights)
        own = (weights * centred) @ filled / max(weights @ centred**2, 1e-9)
        even = self._deviation / max(float(self._deviation @ self._weights), 1)
        return (1 - EVEN_SHARE) * own + EVEN_SHARE * even * (own @ self._weights)
