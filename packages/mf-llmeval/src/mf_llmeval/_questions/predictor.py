"""A leaderboard of right and wrong answers: the chance of each answer that a model lacks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri

from mf_core.base import Floats, check_seed, spans, tail_of

from .._board.leaderboard import Leaderboard
from .item_response import ItemResponse, fit_item_response

MOST_FITTED = 1000  # the most models that the item-response model is fitted on
MOST_CELLS = 1 << 24
TRAIT_DRAWS = 100  # further draws of a total repeat these, with fresh luck on the questions
BLOCK = 1024  # questions at a time


class QuestionPredictor:
    def __init__(self, board: Leaderboard, seed: int) -> None:
        self.board, self.seed = board, check_seed(seed)
        answers = board.scores.to_numpy()
        self.answers = _spread_out(answers[~np.isnan(answers).all(1)])
        self.response = fit_item_response(self.answers)

    def predict(self, answers: Floats, days: Floats | None = None) -> "QuestionForecast":
        """Return the forecast for rows of answers. Release dates, in `days`, are not used."""
        means, covariances = map(np.array, zip(*map(self.response.posterior, answers), strict=True))
        return QuestionForecast(answers, self.response, means, np.linalg.cholesky(covariances))


@dataclass(frozen=True, eq=False)
class QuestionForecast:
    """The predicted answers. Results are (models, questions), with the `given` answers as they came."""

    given: Floats
    response: ItemResponse
    traits: Floats  # (models, traits): the posterior mean
    roots: Floats  # (models, traits, traits): Cholesky factors of the posterior covariance

    @cached_property
    def mean(self) -> Floats:
        """The chance of a right answer, by the probit approximation to its mean over the traits."""
        loadings = self.response.loadings
        variance = np.array([np.square(loadings @ root).sum(1) for root in self.roots])
        chances = expit((self.traits @ loadings.T + self.response.ease) / np.sqrt(1 + np.pi / 8 * variance))
        return np.where(np.isnan(self.given), chances, self.given)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail = tail_of(level)
        low, high = (np.where(np.isnan(self.given), self.mean > limit, self.given) for limit in (1 - tail, tail))
        return low, high

    def rough(self) -> "QuestionForecast":
        """Return the forecast itself, which is already quick to draw from."""
        return self

    def draw_traits(self, model: int, count: int, seed: int) -> Floats:
        """Draw traits (count, traits). The normals are whitened, so that few draws have the right moments."""
        normals = np.random.default_rng(seed).standard_normal((count // 2, self.traits.shape[1]))
        normals = np.linalg.qr(normals)[0] * np.sqrt(len(normals))
        return self.traits[model] + np.r_[normals, -normals] @ self.roots[model].T

    def totals(self, weights: Floats, count: int, seed: int) -> Floats:
        """Return draws (count, models) of the weighted sum of a model's answers, which is near normal given
        its traits.
        """
        luck = np.random.default_rng([seed, 1]).standard_normal(count)
        misfit = np.random.default_rng([seed, 2]).permutation(ndtri((np.arange(TRAIT_DRAWS) + 0.5) / TRAIT_DRAWS))
        totals = np.tile(np.nansum(self.given * weights, 1), (count, 1))
        unknown = np.isnan(self.given) * weights
        for model in np.flatnonzero(unknown.any(1)).tolist():
            traits = self.draw_traits(model, TRAIT_DRAWS, seed)
            mean, variance = np.zeros((2, TRAIT_DRAWS))
            for span in spans(unknown.shape[1], BLOCK):
                chances = self.response.chances(traits, span, misfit[:, None])
                mean += chances @ unknown[model, span]
                variance += (chances * (1 - chances)) @ unknown[model, span] ** 2
            draws = np.resize(mean, count) + np.resize(np.sqrt(variance), count) * luck
            totals[:, model] += draws.clip(unknown[model].clip(max=0).sum(), unknown[model].clip(0).sum())
        return totals


def _spread_out(answers: Floats) -> Floats:
    """Return as many models as can be fitted, spread evenly from the weakest to the strongest."""
    most = min(MOST_FITTED, MOST_CELLS // answers.shape[1])
    if len(answers) <= most:
        return answers
    return answers[np.nanmean(answers, 1).argsort(kind="stable")[np.linspace(0, len(answers) - 1, most).astype(int)]]
