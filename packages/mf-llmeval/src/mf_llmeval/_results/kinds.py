"""Boards of scores and boards of right and wrong answers, behind one interface."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Mask
from mf_core.engine import check_no_network
from mf_core.plugins import Settings

from .._board.dates import release_days
from .._board.groups import matching_tasks
from .._board.leaderboard import Leaderboard, countable, holds_answers
from .._board.scales import fit_scales, standard_units
from .._questions.predictor import QuestionForecast, QuestionPredictor
from .._questions.selection import QuestionSelector
from .._scores.greedy import GreedySelector, Selector
from .._scores.predictor import Forecast, ScorePredictor

AnyPredictor = ScorePredictor | QuestionPredictor
AnyForecast = Forecast | QuestionForecast


def fit_predictor(board: Leaderboard, settings: Settings) -> AnyPredictor:
    if not holds_answers(board.scores):
        return ScorePredictor(board, settings)
    check_no_network(settings, "answers to single questions")
    return QuestionPredictor(board, settings.seed)


def forecast_of(models: Leaderboard, predictor: AnyPredictor) -> AnyForecast:
    """Return the forecast for models whose scores are over the predictor's tasks."""
    return predictor.predict(models.scores.to_numpy(), release_days(models.released, models.scores.index))


def selector_for(board: Leaderboard, method: str, targets: Mask | None = None) -> Selector:
    """Return the selector for a board. The paper's methods, "mi" and "entropy", take answers as any other score."""
    by_question = holds_answers(board.scores) and method in ("variance", "random")
    return QuestionSelector(board, targets=targets) if by_question else GreedySelector(board.scores, targets=targets)


@dataclass(frozen=True)
class Average:
    weights: Floats  # (tasks,)
    offset: float
    count: int
    unit: str = "score"
    sign: float = 1.0  # −1 if lower is better

    def of(self, rows: Floats) -> Floats:
        return ((np.nan_to_num(rows) * self.weights).sum(-1) - self.offset) / self.count

    def draws(self, forecast: AnyForecast, count: int, seed: int) -> Floats:
        """Return draws of the average (count, models), from joint draws of the scores."""
        return (forecast.totals(self.weights, count, seed) - self.offset) / self.count


def chosen_tasks(names: Collection[Any] | None, board: Leaderboard) -> Mask:
    """Mark the tasks that are named, or with None all those that count toward an average."""
    return countable(board) if names is None else matching_tasks(names, board.scores.columns)


def average_over(chosen: Mask, board: Leaderboard) -> Average:
    """Return the average of the `chosen` tasks. Those of differing scales or directions count as standard scores."""
    if not (count := int(chosen.sum())):
        raise InputError("name at least one task to average over")
    scores = board.scores
    sign = np.where(scores.columns.isin(board.lower_is_better), -1.0, 1.0)
    high = np.ones(len(sign)) if holds_answers(scores) else fit_scales(board).high
    if len(set(high[chosen])) == len(set(sign[chosen])) == 1:
        return Average(chosen.astype(float), 0.0, count, sign=float(sign[chosen][0]))
    mean, deviation = standard_units(scores)
    weights = chosen * sign / deviation
    return Average(weights, float(weights @ mean), count, "standard deviations")
