"""The paper's protocol (section 3.6): folds of models, its R², and its Gaussian baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from mf_core import InputError
from mf_core.base import Floats, Mask
from mf_core.engine import predicted_at, share_inside
from mf_core.plugins import Case, Estimate, Settings

from ._gaussian import Gaussian
from ._greedy import GreedySelector
from ._kinds import fit_predictor, selector_for
from ._leaderboard import Leaderboard, holds_answers
from ._scales import standard_units

FOLDS = 10
CLIP = 10.0  # standard scores are clipped at this many deviations, as in the paper
RIDGE = 0.01


@dataclass(frozen=True)
class Question:
    context: Leaderboard
    shown: Floats  # the held-out models' scores on the selected tasks, and NaN elsewhere


def model_folds(board: Leaderboard, rng: Generator, folds: int = FOLDS) -> Iterator[tuple[Leaderboard, Floats]]:
    """Yield each fold's context, and the scores of the models held out of it."""
    scores = board.scores.dropna(how="all")
    if len(scores) < 5 or scores.shape[1] < 2:
        raise InputError("holding models out takes at least 5 models and 2 tasks")
    scores = scores.iloc[np.lexsort(scores.to_numpy().T)]  # so that the folds do not follow the order of the rows
    for held in np.array_split(rng.permutation(len(scores)), min(folds, len(scores))):
        context = scores.iloc[np.delete(np.arange(len(scores)), held)]
        if (context.max() > context.min()).any():
            yield replace(board, scores=context), scores.to_numpy()[held]


def reveal(truth: Floats, tasks: Iterable[int]) -> Floats:
    return np.where(np.isin(np.arange(truth.shape[1]), list(tasks)), truth, np.nan)


def held_out_models(method: str, k: int, board: Leaderboard, rng: Generator) -> Iterator[Case]:
    """Yield a case for each fold. It shows the tasks selected from its context, and at most half of them all."""
    for context, truth in model_folds(board, rng):
        order = selector_for(context, method).order(method, int(rng.integers(2**32)))
        yield Case(Question(context, reveal(truth, islice(order, min(k, truth.shape[1] // 2)))), truth)


def predict(question: Question, settings: Settings) -> Estimate:
    forecast = fit_predictor(question.context, settings).predict(question.shown)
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


def r2(case: Case, estimate: Estimate) -> float | None:
    """Return the R² of the predicted scores against the context's task means, in its standard units."""
    scored = _scored(case, estimate)
    truth, predicted = (standardised(case.given.context, part)[scored] for part in (case.truth, estimate.values))
    return float(1 - np.sum((truth - predicted) ** 2) / np.sum(truth**2)) if truth.any() else None


def coverage(case: Case, estimate: Estimate) -> float | None:
    return share_inside(case, estimate, _scored(case, estimate))


def _scored(case: Case, estimate: Estimate) -> Mask:
    scored = ~np.isnan(case.truth) & np.isnan(case.given.shown)
    predicted_at(estimate.values, scored)
    return np.asarray(scored)
