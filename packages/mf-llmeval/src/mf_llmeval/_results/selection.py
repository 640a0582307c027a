"""Which tasks to run."""

from collections.abc import Collection, Mapping
from itertools import islice
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, check_count, listing
from mf_core.engine import ModelSpec, check_no_network
from mf_core.plugins import Settings

from .._board.groups import matching_tasks
from .._board.leaderboard import Leaderboard, as_leaderboard, as_new_models, countable, holds_answers, named_tasks
from .._board.scales import standard_units, without_codes, without_wild
from .._questions.predictor import QuestionForecast
from .._questions.selection import QuestionSelector
from .._scores.greedy import GreedySelector, check_method
from .kinds import fit_predictor, forecast_of, selector_for
from .warnings import warn_of_leaderboard, warn_of_new_models

DEFAULT_COUNT = 5
DEFAULT_QUESTIONS = 100  # or a tenth of them, if that is fewer

Costs: TypeAlias = Mapping[Any, float] | pd.Series


def select_tasks(
    scores: Any,
    k: int | None = None,
    *,
    targets: Collection[Any] | None = None,
    method: str = "variance",
    costs: Costs | None = None,
    budget: float | None = None,
    required: Collection[Any] = (),
    excluded: Collection[Any] = (),
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> list[Any]:
    """Return the `k` tasks of the leaderboard `scores` that say most about the rest, in the order chosen.

    `k` is 5 by default, or unlimited under a budget.
    `targets` names the tasks, groups or patterns that are to be predicted, if not all are; those are not chosen.
    `method` is "variance", "mi", "entropy" or "random".
    `costs` maps tasks to their costs, and tasks are then ranked by gain for their cost. `budget` caps the total.
    `required` tasks come first, and count toward `k` and the budget. `excluded` ones are never chosen.
    No network runs, so a `model` of other weights is refused, and `device` is only checked. `seed` is for "random".

    Where every score is 0 or 1 the columns are questions. "variance" then minimises the error of a model's total, and
    `k` is a tenth of the questions, from 5 to 100.
    """
    check_no_network(Settings(model, device, seed), "the choice of tasks")
    board = as_leaderboard(scores)
    tasks = board.scores.columns
    first = named_tasks(required, tasks)
    wanted = _targets(targets, board, method)
    allowed = _allowed(board, excluded, wanted)
    if both := [task for task in first if task in named_tasks(excluded, tasks)]:
        raise InputError(f"task {listing(both)} is both required and excluded")
    usable = allowed | tasks.isin(first)
    if k is None:
        k = max(default_count(board), len(first)) if budget is None else len(tasks)
    elif check_count("k", k) > usable.sum():
        raise InputError(f"k is {k}, but only {usable.sum()} tasks can be chosen")
    if len(first) > k:
        raise InputError(f"{len(first)} tasks are required, which is more than k = {k}")
    prices = _prices(board.costs if costs is None and budget is not None else costs, tasks, usable)
    taken = tasks.get_indexer(pd.Index(first)).tolist()
    left = np.inf if budget is None else _left_of(budget, prices, taken, usable)
    warn_of_leaderboard(board)
    selector = selector_for(without_wild(board), check_method(method), wanted)
    order = selector.order(method, seed, taken, allowed, prices, left)
    return first + tasks[list(islice(order, k - len(first)))].tolist()


def next_task(
    scores: Any,
    new: Any,
    *,
    targets: Collection[Any] | None = None,
    method: str = "variance",
    costs: Costs | None = None,
    excluded: Collection[Any] = (),
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> Any:
    """Return the task to run next on one new model, or None when no task is left.

    It follows this model's own uncertainty, so a task that the model is sure to saturate counts for little.
    `scores` is the leaderboard, and `new` holds the model's scores so far.
    `targets`, `method`, `costs` and `excluded` are as for `select_tasks`.
    `model`, `device` and `seed` are as for `mf_core.complete`.
    """
    board = as_leaderboard(scores)
    tasks = board.scores.columns
    models = as_new_models(new, board)
    row = models.scores
    if len(row) != 1:
        raise InputError(f"the next task is chosen for one model at a time, but {len(row)} were given")
    models = without_codes(models, board)
    measured = models.scores.notna().to_numpy()[0]
    wanted = _targets(targets, board, method)
    allowed = _allowed(board, excluded, wanted) & ~measured
    if wanted is not None and measured[wanted].all():
        return None
    method = check_method(method)
    prices = _prices(costs, tasks, allowed)
    predictor = fit_predictor(board, Settings(model, device, seed))
    warn_of_leaderboard(board)
    warn_of_new_models(row, board, predictor)
    forecast, board = forecast_of(models, predictor), predictor.board
    if isinstance(forecast, QuestionForecast):
        own = method == "variance"
        selector = QuestionSelector(board, forecast, wanted) if own else selector_for(board, method, wanted)
    else:
        low, high = forecast.interval(0.68)
        # Capped, because a task that only like models ran has too small a deviation to be a fair unit.
        spread = ((high - low)[0] / 2 / standard_units(board.scores)[1]).clip(max=1)
        selector = GreedySelector(board.scores, spread, wanted)
    order = selector.order(method, seed, np.flatnonzero(measured).tolist(), allowed, prices)
    return next((tasks.tolist()[task] for task in order), None)


def default_count(board: Leaderboard) -> int:
    questions = board.scores.shape[1] if holds_answers(board.scores) else 0
    return max(DEFAULT_COUNT, min(DEFAULT_QUESTIONS, questions // 10))


def _targets(names: Collection[Any] | None, board: Leaderboard, method: str) -> Mask | None:
    if names is None:
        return None
    if check_method(method) not in ("variance", "mi"):
        raise InputError(f"method {method!r} takes no account of targets; use 'variance' or 'mi'")
    targets = matching_tasks(names, board.scores.columns)
    if not (board.scores.max() > board.scores.min())[targets].any():
        raise InputError("the targets must include a task on which models differ")
    if not (countable(board) & ~targets).any():
        raise InputError("every task is a target, and targets are not chosen; leave targets out to choose among all")
    return targets


def _allowed(board: Leaderboard, excluded: Collection[Any], targets: Mask | None) -> Mask:
    tasks = board.scores.columns
    allowed = np.asarray(~tasks.isin(named_tasks(excluded, tasks)) & countable(board))
    return allowed if targets is None else allowed & ~targets


def _prices(costs: Costs | None, tasks: pd.Index, needed: Mask) -> Floats:
    if costs is None:
        return np.ones(len(tasks))
    if not isinstance(costs, Mapping | pd.Series):
        raise InputError(f"costs must map each task to a number, got a {type(costs).__name__}")
    prices = pd.to_numeric(pd.Series([costs.get(task) for task in tasks], dtype=object), errors="coerce")
    values = prices.to_numpy(dtype=float, na_value=np.nan)
    if unpriced := tasks[needed & ~((values > 0) & np.isfinite(values))].tolist():
        raise InputError(f"task {listing(unpriced)} needs a positive cost; give costs for them, or exclude them")
    return np.where(needed, values, 1.0)


def _left_of(budget: float, prices: Floats, taken: list[int], usable: Mask) -> float:
    if not isinstance(budget, Real) or not budget > 0:
        raise InputError(f"budget must be a positive number, got {budget!r}")
    spent = float(prices[taken].sum())
    if spent > budget * (1 + 1e-9):
        raise InputError(f"the required tasks cost {spent:g}, which is over the budget of {budget:g}")
    if (cheapest := prices[usable].min(initial=np.inf)) > budget:
        raise InputError(f"the budget of {budget:g} buys no task; the cheapest costs {cheapest:g}")
    return budget - spent
