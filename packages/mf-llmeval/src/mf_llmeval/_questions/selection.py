"""Greedy choice of questions: each step most reduces the variance of a model's total."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mf_core.base import Floats, Mask

from .._board.leaderboard import Leaderboard
from .._scores.greedy import Selector
from .predictor import QuestionForecast, QuestionPredictor

HEADROOM = 1.5  # how many deviations of ability a new model may lie above one on the board
STRONGER_SHARE = 0.3  # the prior share of such models
RAW_SHARE = 0.5  # the share of the item-response model's residuals that a new model is taken to repeat
RANK = 96
DRAWS = 256  # draws of one model's traits


class QuestionSelector(Selector):
    """Selects questions, which are column positions here, taking answers as Gaussian with a low-rank covariance.

    That covariance is of the board's models and of stronger copies of them. Without the copies no question that
    is hard for today's models would be chosen, and tomorrow's would get every chosen one right.
    """

    def __init__(
        self, board: Leaderboard, forecast: QuestionForecast | None = None, targets: Mask | None = None
    ) -> None:
        """Given one model's `forecast`, it selects the questions that suit that model.

        `targets` marks the questions whose total is to be predicted, if it is not that of all.
        """
        super().__init__(board.scores, np.ones(board.scores.shape[1], bool))
        self.board = board
        self.forecast = forecast
        self.counted = board.scores.notna().any().to_numpy() if targets is None else targets

    def start(self, method: str, taken: Sequence[int]) -> "_Total":
        return _Total(*self._covariance, self.counted, taken, self.forecast is None)

    @cached_property
    def _covariance(self) -> tuple[Floats, Floats]:
        """The answers' covariance, as its factors (questions, rank) and its diagonal."""
        if self.forecast is not None:
            chances = self.forecast.response.chances(self.forecast.draw_traits(0, DRAWS, 0))
            return _factorise(chances, np.full(DRAWS, 1 / DRAWS))
        predictor = QuestionPredictor(self.board, 0)
        response, answers = predictor.response, predictor.answers
        stronger = response.traits + HEADROOM * np.eye(response.traits.shape[1])[0]
        chances = response.chances(np.r_[response.traits, stronger])
        chances[: len(answers)] += RAW_SHARE * np.nan_to_num(answers - chances[: len(answers)])
        return _factorise(chances, np.repeat([1 - STRONGER_SHARE, STRONGER_SHARE], len(answers)) / len(answers))


class _Total:
    """The posterior of the sum of the answers, updated as questions are observed."""

    def __init__(self, factors: Floats, noise: Floats, counted: Mask, taken: Sequence[int], fresh: bool) -> None:
        """The covariance is `fresh` unless it is already conditional on the questions `taken`."""
        self.factors, self.noise, self.open = factors, noise, counted.copy()
        self.open[list(taken)] = False
        seen = list(taken) if fresh else []
        self.posterior = np.linalg.inv(np.eye(factors.shape[1]) + factors[seen].T / noise[seen] @ factors[seen])
        self.variance = (factors @ self.posterior * factors).sum(1) + noise
        self.direction = self.open @ factors

    def gains(self) -> Floats:
        return (self.factors @ (self.posterior @ self.direction) + self.open * self.noise) ** 2 / self.variance

    def observe(self, question: int) -> None:
        link = self.posterior @ self.factors[question] / np.sqrt(self.variance[question])
        self.posterior -= np.outer(link, link)
        self.variance -= (self.factors @ link) ** 2
        self.direction -= self.open[question] * self.factors[question]


def _factorise(chances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the covariance of the answers of a model drawn by `weights` from `chances`, which it overwrites."""
    mean = weights @ chances
    chances -= mean
    chances *= np.sqrt(weights)[:, None]
    factors = chances.T @ np.linalg.eigh(chances @ chances.T)[1][:, -RANK:]
    return factors, (mean * (1 - mean) - np.square(factors).sum(1)).clip(1e-3)
