"""The core, fitted on a leaderboard: a distribution for each score that a model lacks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from mf_core import Completion
from mf_core.base import Floats, Grid, Mask, tail_of, without_copies
from mf_core.engine import Completer
from mf_core.plugins import Settings

from .._board.leaderboard import Leaderboard
from .._board.scales import Scales, WildScores, fit_scales
from .gaussian import Gaussian, factor_model

BORROWED_SCORES = 10  # a curved task with this many scores rests half on the other tasks' spread
REACH = 8.0  # inputs are clipped at this many standard units, or one wild score would carry every other with it
LEVELS = (np.arange(32) + 0.5) / 32  # the quantiles whose average is the mean, once a score is curved
SHARED_DRIFT = 0.8  # the share of extrapolation's variance that moves all of a model's scores together
# The quantiles of the board's ability from which a model is shifted, and its intervals widened.
SLID_FROM, WIDENED_FROM = 0.9, 0.7
FOCUS = 4  # slopes are fitted with each model weighted by this power of its rank
EVEN_SHARE = 0.4  # the share of a slope that is the same for every task, in the task's own deviations
FREEDOM = 3.0  # the deviation added to the prior of a new model's ability, so that the board does not cap it
DRIFT = 0.3  # the further error of a score, over the distance out; both in the board's deviations


class ScorePredictor:
    """Predicts scores with the core, which scales each task by its own scores.

    Where those are few, the location and spread are drawn toward those of a factor model on a scale that tasks share.
    """

    def __init__(self, board: Leaderboard, settings: Settings) -> None:
        self.wild = WildScores(board)
        self.board = board = replace(board, scores=board.scores.mask(self.wild(board.scores.to_numpy())))
        self.seed = settings.seed
        self.scales = fit_scales(board)
        standard = self.scales.forward(board.scores.to_numpy())
        counts = board.scores.count().to_numpy()
        self.known: Mask = counts > 0
        self.varied: Mask = np.fmax.reduce(standard) > np.fmin.reduce(standard)
        distinct = standard[without_copies(standard)]
        self.context = Completer(Grid.of(distinct[:, self.varied]), settings)
        self.factors = factor_model(distinct)
        self.frontier = Frontier(distinct, self.factors, self.varied)
        self.borrowed = np.where(self.varied, self.scales.curved * BORROWED_SCORES / (BORROWED_SCORES + counts), 1.0)

    def predict(self, scores: Floats) -> "Forecast":
        standard = np.where(self.known & ~self.wild(scores), self.scales.forward(scores), np.nan)
        shift, drift = self.frontier.beyond(standard)
        standard = standard - shift
        completion = self.context.complete(standard[:, self.varied])
        mean, deviation = self.factors.condition(standard.clip(-REACH, REACH))
        # The level of a task that nobody ran is as uncertain as the tasks' levels are varied.
        levels = (self.scales.centre / self.scales.spread)[self.known & self.scales.curved]
        deviation[:, ~self.known] = np.hypot(deviation[:, ~self.known], max(1.0, levels.std() if len(levels) else 0))
        for moment, core in ((mean, completion.values), (deviation, completion.std)):
            moment[:, self.varied] += (1 - self.borrowed[self.varied]) * (core - moment[:, self.varied])
        return Forecast(scores, mean + shift, deviation, drift, completion, self.varied, self.scales)


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predictive distributions of scores, with the core's shape, or normal on a task that never varied.

    Results are (models, tasks) in the tasks' own units, with the `given` scores as they came.
    """

    given: Floats
    location: Floats
    spread: Floats
    drift: Floats  # the further deviation of a model that is extrapolated
    completion: Completion
    varied: Mask
    scales: Scales

    @cached_property
    def mean(self) -> Floats:
        curved = sum(self.quantile(level) for level in LEVELS) / len(LEVELS)
        mean = np.where(self.scales.curved, curved, self.scales.inverse(self.location))
        return np.where(np.isnan(self.given), mean.clip(self.scales.low, self.scales.high), self.given)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail = tail_of(level)
        first = self.quantile(tail)
        second = self.quantile(1 - tail)
        return np.minimum(first, second), np.maximum(first, second)

    def quantile(self, level: float) -> Floats:
        """Return the scores at a quantile, counted from worse to better, so that they descend where lower is better."""
        deviates = self._deviates(self.completion.quantile(level), np.full(self.given.shape, ndtri(level)))
        return self._scores(np.hypot(self.spread, self.drift) * deviates)

    def sample(self, count: int, seed: int) -> Floats:
        """Return joint draws (count, models, tasks)."""
        rng = np.random.default_rng([seed, 1])
        shape = (count, *self.given.shape)
        deviates = self._deviates(self.completion.sample(count, seed), rng.standard_normal(shape))
        shared, own = rng.standard_normal((*shape[:2], 1)), rng.standard_normal(shape)
        return self._scores(
            self.spread * deviates + self.drift * (SHARED_DRIFT**0.5 * shared + (1 - SHARED_DRIFT) ** 0.5 * own)
        )

    def totals(self, weights: Floats, count: int, seed: int) -> Floats:
        """Return draws (count, models) of the weighted sum of a model's scores."""
        return (self.sample(count, seed) * weights).sum(-1)

    def _deviates(self, core: Floats, normals: Floats) -> Floats:
        normals[..., self.varied] = (core - self.completion.values) / self.completion.std.clip(1e-12)
        return normals

    def _scores(self, errors: Floats) -> Floats:
        return np.where(np.isnan(self.given), self.scales.inverse(self.location + errors), self.given)


class Frontier:
    """Extrapolates to models at the top of a leaderboard or beyond it, which every learner shrinks to the middle.

    Such a model is shifted back along ability, the mean of its z-scores, to where the board has models. It is
    predicted there, and shifted out again. The weak end is left alone: scores flatten out there at chance, and a
    line through them overshoots. Scores are in standard units.
    """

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
