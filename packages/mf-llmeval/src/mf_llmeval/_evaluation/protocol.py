"""The paper's protocol (section 3.6): folds of models, its R², and its Gaussian baseline."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core import InputError
from mf_core.base import Floats, Mask, listing
from mf_core.engine import predicted_at, share_inside
from mf_core.plugins import Case, Estimate, Settings

from .._board.dates import release_days
from .._board.leaderboard import Leaderboard, can_predict, countable, holds_answers
from .._board.scales import fit_scales, standard_units, two_way_effects, without_wild
from .._results.kinds import fit_predictor, selector_for
from .._scores.gaussian import Gaussian
from .._scores.greedy import GreedySelector

FOLDS = 10
CLIP = 10.0  # standard scores are clipped at this many deviations, as in the paper
RIDGE = 0.01
SHARE = 0.1
FEWEST = 4  # models that are held out, unless that is over a quarter of them
MOST_HELD_OUT = 60

HoldOut: TypeAlias = str | Collection[Any]


@dataclass(frozen=True)
class Question:
    context: Leaderboard
    shown: Floats  # the held-out models' scores on the selected tasks, and NaN elsewhere
    days: Floats | None = None  # their release dates


def model_folds(board: Leaderboard, rng: Generator, folds: int = FOLDS) -> Iterator[tuple[Leaderboard, pd.DataFrame]]:
    """Yield each fold's context, and the scores of the models held out of it."""
    scores = without_wild(board).scores.dropna(how="all")
    if len(scores) < 5 or scores.shape[1] < 2:
        raise InputError("holding models out takes at least 5 models and 2 tasks")
    scores = scores.iloc[np.lexsort(scores.to_numpy().T)]  # so that the folds do not follow the order of the rows
    for held in np.array_split(rng.permutation(len(scores)), min(folds, len(scores))):
        context = scores.iloc[np.delete(np.arange(len(scores)), held)]
        if (context.max() > context.min()).any():
            yield replace(board, scores=context), scores.iloc[held]


def reveal(truth: Floats, tasks: Iterable[int]) -> Floats:
    return np.where(np.isin(np.arange(truth.shape[1]), list(tasks)), truth, np.nan)


def held_out_models(method: str, k: int, board: Leaderboard, rng: Generator) -> Iterator[Case]:
    """Yield a case for each fold. It shows the tasks selected from its context, and at most half of them all."""
    for context, held in model_folds(board, rng):
        truth = held.to_numpy()
        order = selector_for(context, method).order(method, int(rng.integers(2**32)))
        shown = reveal(truth, islice(order, min(k, truth.shape[1] // 2)))
        yield Case(Question(context, shown, release_days(board.released, held.index)), truth)


def predict(question: Question, settings: Settings) -> Estimate:
    forecast = fit_predictor(question.context, settings).predict(question.shown, question.days)
    return Estimate(forecast.mean, *forecast.interval(0.9))


def gaussian(question: Question, seed: int) -> Estimate:
    """Predict the conditional mean of the standardised scores, given the revealed ones."""
    scores = question.context.scores
    mean, deviation = standard_units(scores)
    distribution = Gaussian(np.zeros(len(mean)), GreedySelector(scores).correlation)
    return Estimate(mean + deviation * distribution.condition((question.shown - mean) / deviation, RIDGE)[0])


def task_means(question: Question, seed: int) -> Estimate:
    return Estimate(np.tile(standard_units(question.context.scores)[0], (len(question.shown), 1)))


def standardised(context: Leaderboard, scores: Floats) -> Floats:
    """Return standard scores. Answers are only centred, or a question that nobody solves would outweigh the rest."""
    mean, deviation = standard_units(context.scores)
    return scores - mean if holds_answers(context.scores) else ((scores - mean) / deviation).clip(-CLIP, CLIP)


def squares(context: Leaderboard, truth: Floats, predicted: Floats, scored: Mask) -> tuple[float, float]:
    """Return the sums of squares, in the context's standard units, of the errors and of the `scored` truths."""
    target = standardised(context, truth)[scored]
    return float(np.sum((predicted_at(standardised(context, predicted), scored) - target) ** 2)), float(
        np.sum(target**2)
    )


def r2(case: Case, estimate: Estimate) -> float | None:
    error, total = squares(case.given.context, case.truth, estimate.values, _scored(case))
    return 1 - error / total if total else None


def coverage(case: Case, estimate: Estimate) -> float | None:
    predicted_at(estimate.values, _scored(case))
    return share_inside(case, estimate, _scored(case))


def _scored(case: Case) -> Mask:
    return np.asarray(~np.isnan(case.truth) & np.isnan(case.given.shown))


def hold_out_models(board: Leaderboard, which: HoldOut) -> tuple[Leaderboard, pd.DataFrame]:
    """Return the leaderboard without the models that `which` names, and those models' scores."""
    board = replace(board, scores=without_wild(board).scores.dropna(how="all"))
    held = _choose(board, which)
    context = board.scores[~held]
    if not held.any() or not can_predict(context):
        raise InputError("hold_out must take a model, and leave at least 3 that differ")
    return replace(board, scores=context), board.scores[held]


def _choose(board: Leaderboard, which: HoldOut) -> Mask:
    models = board.scores.index
    if isinstance(which, str) and which in ("strongest", "newest"):
        order = _ability(board) if which == "strongest" else _dates(board)
        count = min(max(int(SHARE * len(models)), min(FEWEST, len(models) // 4), 1), MOST_HELD_OUT)
        return np.asarray(order.rank(ascending=False, method="min") <= count)
    names = list(which) if isinstance(which, Collection) and not isinstance(which, str) else [which]
    if unknown := [name for name in names if name not in models]:
        raise InputError(f"hold_out is 'strongest', 'newest' or models with scores, but there is no {listing(unknown)}")
    return np.asarray(models.isin(names))


def _ability(board: Leaderboard) -> pd.Series:
    """Return each model's ability, allowing for the tasks that it ran."""
    scores = board.scores.to_numpy()
    if not holds_answers(board.scores):
        scores = fit_scales(board).forward(scores)
    return pd.Series(two_way_effects(scores[:, countable(board)])[0]).round(9)


def _dates(board: Leaderboard) -> pd.Series:
    dates = pd.Series(
        [board.released.get(model, board.dates.get(model)) for model in board.scores.index], dtype="datetime64[us]"
    )
    if dates.nunique() < 2:
        raise InputError(
            "the leaderboard does not say which models are newest; name the models to hold out, "
            "or load a table with a column 'release date', written like 2025-01-31"
        )
    return dates
