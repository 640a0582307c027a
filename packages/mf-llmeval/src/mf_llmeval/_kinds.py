"""Boards of scores and boards of right and wrong answers, behind one interface."""

from mf_core.engine import check_no_network
from mf_core.plugins import Settings

from ._greedy import GreedySelector
from ._leaderboard import Leaderboard, holds_answers
from ._predictor import Forecast, ScorePredictor
from ._question_selection import QuestionSelector
from ._questions import QuestionForecast, QuestionPredictor

Predictor = ScorePredictor | QuestionPredictor
AnyForecast = Forecast | QuestionForecast


def fit_predictor(board: Leaderboard, settings: Settings) -> Predictor:
    if not holds_answers(board.scores):
        return ScorePredictor(board, settings)
    check_no_network(settings, "answers to single questions")
    return QuestionPredictor(board, settings.seed)


def selector_for(board: Leaderboard, method: str) -> GreedySelector | QuestionSelector:
    """Return the selector for a board. The paper's methods, "mi" and "entropy", take answers as any other score."""
    by_question = holds_answers(board.scores) and method in ("variance", "random")
    return QuestionSelector(board) if by_question else GreedySelector(board.scores)
