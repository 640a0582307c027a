"""Whether one model is better than another."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

from mf_core import InputError
from mf_core.base import Floats, counted, listing, tail_of, warn
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from .._board.leaderboard import Bounds, Leaderboard, as_leaderboard, can_predict, holds_answers, nearest_names
from .._board.scales import without_codes, without_wild
from .kinds import AnyPredictor, Average, average_over, chosen_tasks, fit_predictor, forecast_of
from .sampling import logged_variance, marks_of, paired_variance, recorded_errors
from .warnings import warn_of_leaderboard, warn_of_wild

DRAWS = 2000  # joint draws of the scores that a model lacks

Pair = tuple[Leaderboard, Leaderboard]  # of one model each


def compare_models(
    scores: Any,
    first: Any,
    second: Any,
    tasks: Collection[Any] | None = None,
    level: float = 0.9,
    *,
    lower_is_better: Collection[Any] = (),
    bounds: Bounds | None = None,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> pd.Series:
    """Compare the models `first` and `second` of the leaderboard `scores`, which may hold only those two.

    `tasks` names the tasks, groups or patterns to average over; by default, all. `level` is the interval's
    probability. `lower_is_better`, `bounds`, `model`, `device` and `seed` are as for `predict_scores`, and serve to
    predict the scores that either model lacks.

    Returns a Series. `difference` is the first model's average less the second's, in `unit`, and `low` and `high` are
    its interval, which joins sampling error with the error of prediction. `chance` is the probability that it is above
    zero. `better` names the better model if the interval leaves zero out, and is otherwise None. `tasks` counts the
    tasks, `predicted` the scores that were predicted, and `paired` the tasks compared question by question.
    """
    board = as_leaderboard(scores, lower_is_better, bounds, to_predict=False)
    settings = Settings(model, device, seed)
    measured = without_codes(board, board)
    pair = find_model(first, measured), find_model(second, measured)
    if first == second:
        raise InputError(f"name two different models, not {first!r} twice")
    if can_predict(board.scores):
        warn_of_leaderboard(board)
    else:
        warn_of_wild(board.scores, board)
    return compare(pair, without_wild(board), cache(lambda: fit_predictor(board, settings)), tasks, level)


def find_model(name: Any, *sources: Leaderboard) -> Leaderboard:
    """Return the model of that name, from the first source that has it, as a board of one row."""
    for source in sources:
        if len(row := source.scores[source.scores.index.isin([name])]) > 1:
            raise InputError(f"model {name!r} has more than one row; keep one")
        if len(row):
            return replace(source, scores=row)
    models = [model for source in sources for model in source.scores.index]
    raise InputError(f"there is no model {name!r}; the nearest names are {nearest_names(name, models)}")


def compare(
    pair: Pair, board: Leaderboard, predictor: Callable[[], AnyPredictor], tasks: Collection[Any] | None, level: float
) -> pd.Series:
    """Return what `compare_models` does, for two models whose scores are over the board's tasks."""
    tail = tail_of(level)
    rows = np.concatenate([side.scores.to_numpy() for side in pair])
    average = _average(rows, board, tasks)
    weights = average.weights / average.count
    gaps = np.isnan(rows) & (weights != 0)
    draws = np.zeros((2, DRAWS))
    for number, side in enumerate(pair):
        draws[number] = average.of(rows[number])
        if gaps[number].any():
            forecast = forecast_of(side, predictor())
            rows[number] = forecast.mean[0]
            draws[number] = average.draws(forecast, DRAWS, predictor().seed + number)[:, 0]
    if holds_answers(board.scores) and board.standard_errors is None:
        variance, paired = paired_variance(*rows[:, weights != 0]), int((~gaps.any(0) & (weights != 0)).sum())
    else:
        variance, paired = _sampling_variance(pair, board, weights)
    low, high, chance = _summary(draws[0] - draws[1], variance**0.5, tail)
    names = [side.scores.index[0] for side in pair][:: int(average.sign)]
    fields = {
        "difference": float(average.of(rows[0]) - average.of(rows[1])),
        "low": low,
        "high": high,
        "chance": chance,
        "better": names[0] if low > 0 else names[1] if high < 0 else None,
        "unit": average.unit,
        "tasks": average.count,
        "predicted": int(gaps.sum()),
        "paired": paired,
    }
    return pd.Series(fields, dtype=object)


def _average(rows: Floats, board: Leaderboard, tasks: Collection[Any] | None) -> Average:
    """Return the average to compare. A board too small to learn from neither fills gaps nor sets tasks' scales."""
    chosen = chosen_tasks(tasks, board)
    if can_predict(board.scores):
        return average_over(chosen, board)
    lacking = chosen & np.isnan(rows).any(0)
    problem = f"only one model or neither has {listing(board.scores.columns[lacking])}, and predicting takes 3 models"
    if lacking.any() and (tasks is not None or (lacking == chosen).all()):
        raise InputError(problem)
    if lacking.any():
        warn(f"{problem}; they are compared on the other {counted(int((chosen & ~lacking).sum()), 'task')}")
    average = average_over(chosen & ~lacking, board)
    if average.unit != "score":
        raise InputError("the tasks differ in scale or direction, and averaging those takes 3 models; name like tasks")
    return average


def _sampling_variance(pair: Pair, board: Leaderboard, weights: Floats) -> tuple[float, int]:
    """Return the variance that sampling adds to the difference, and the number of tasks that were paired."""
    recorded = pd.concat([recorded_errors(side) for side in pair])
    # A score without a recorded error takes that of the other model, or else the task's typical one.
    errors = recorded.fillna(recorded.mean()).fillna(recorded_errors(board).median())
    total, paired, exact = 0.0, 0, []
    for task, weight in zip(board.scores.columns[weights != 0], weights[weights != 0], strict=True):
        measured = np.array([side.scores[task].notna().item() for side in pair])
        members = board.groups.get(task, (task,))
        logged = [_logged_variance(pair, name, recorded[name].to_numpy()) for name in members if measured.all()]
        if logged and not np.isnan(logged).any():
            total += (weight / len(members)) ** 2 * sum(logged)
            paired += 1
        elif np.isnan(variance := np.square(errors[task].to_numpy()[measured]).sum()):
            exact.append(task)
        else:
            total += weight**2 * variance
    if exact:
        warn(
            f"no standard error is recorded for {listing(exact)}, so those scores count as exact and the comparison is "
            f"too sure; give result files, or columns such as '{exact[0]}_stderr'"
        )
    return total, paired


def _logged_variance(pair: Pair, task: Any, errors: Floats) -> float:
    """Return the variance of the difference on a task, or NaN unless both models' logs hold the same questions."""
    if any((side.scores.index[0], task) not in side.answers for side in pair):
        return np.nan
    first, second = (marks_of(side, side.scores.index[0], task) for side in pair)
    if first is None or second is None or set(first.index) != set(second.index):
        return np.nan
    return logged_variance((first, second), errors)


def _summary(draws: Floats, error: float, tail: float) -> tuple[float, float, float]:
    """Return the interval of the draws plus a normal error, and the chance that their sum is above zero."""
    if error == 0:
        draws = np.where(np.abs(draws) < 1e-12, 0, draws)
        low, high = np.quantile(draws, [tail, 1 - tail])
        return float(low), float(high), float(np.mean(np.sign(draws) + 1) / 2)

    def quantile(level: float) -> float:
        ends = draws.min() - 10 * error, draws.max() + 10 * error
        return float(brentq(lambda value: ndtr((value - draws) / error).mean() - level, *ends))

    return quantile(tail), quantile(1 - tail), float(ndtr(draws / error).mean())
