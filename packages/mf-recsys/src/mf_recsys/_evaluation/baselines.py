"""Baselines for lists, each tuned on a split of what it is shown, and Cornac's for ratings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import isolated
from mf_core.plugins import Estimate

from .._clicks.factors import Alternation
from .._clicks.products import Singles, blocks
from .._clicks.ranker import CountStrength
from .._clicks.signals import LARGEST_HEAD, fit_ease, noise_level
from .._feedback.histories import Histories
from .._feedback.log import HALF_LIVES, FeedbackGrid
from .._serving.ranking import by_score
from .protocol import DESIGNS, LENGTH, Listed, Task, ndcg

Scorer = Callable[[Histories], Singles]
TREND_WINDOW = 0.45  # in periods, which is two weeks of a year's log
SWEEPS = 10
Rater = Callable[[Any, int], Any]  # from Cornac's models and a seed, to one that is not yet fitted

RATERS: dict[str, Rater] = {
    "biases": lambda models, seed: models.BaselineOnly(seed=seed),
    "mf": lambda models, seed: models.MF(k=10, max_iter=25, learning_rate=0.01, lambda_reg=0.02, seed=seed),
    "pmf": lambda models, seed: models.PMF(k=10, max_iter=100, learning_rate=0.001, lambda_reg=0.001, seed=seed),
}


def _popularity(events: Histories, seed: int) -> Scorer:
    totals = events.matrix(events.values).sum(0)
    return lambda users: np.tile(totals, (users.shape[0], 1))


def _recent(events: Histories, seed: int, window: float) -> Scorer:
    """Rank items by their users in the latest `window` of periods, and then by all their users."""
    scores = events.select(events.elapsed < window).audiences + events.audiences / events.shape[0]
    return lambda users: np.tile(scores, (users.shape[0], 1))


def _own_counts(events: Histories, seed: int, memory: int) -> Scorer:
    """Rank a user's own items by their decayed occasions, and then the others by recent popularity."""
    recent = _recent(events, seed, TREND_WINDOW)
    return lambda users: users.matrix(users.occasions[:, memory]).toarray() + 1e-12 * recent(users)


def _ease(events: Histories, seed: int, ridge: float) -> Scorer:
    ease = fit_ease(events.matrix(events.values), ridge * noise_level(events) ** 2, LARGEST_HEAD)
    return lambda users: ease.scores(users.matrix(users.values))


def _ease_trend(events: Histories, seed: int, power: float, memory: int) -> Scorer:
    """Add a user's own decayed occasions to EASE, and multiply by a power of each item's recent share of its users."""
    ease = _ease(events, seed, 2)
    trend = ((events.select(events.elapsed < TREND_WINDOW).audiences + 1) / (events.audiences + 10)) ** power
    return lambda users: (ease(users).clip(min=0) + users.matrix(users.occasions[:, memory]).toarray()) * trend


def _ials(events: Histories, seed: int, ridge: float, confidence: float, rank: int) -> Scorer:
    ridge *= (1 + confidence) * noise_level(events)
    factors = Alternation(events.shape, seed, rank).run(events.matrix(confidence * events.values), ridge, SWEEPS)
    return lambda users: factors.scores(users.matrix(confidence * users.values))


# Each ranker's fit, and the values that its settings are tuned over. Ridges are relative to the events' noise level.
RANKERS: dict[str, tuple[Callable[..., Scorer], dict[str, Sequence[Any]]]] = {
    "popularity": (_popularity, {}),
    "recent": (_recent, {"window": [1 / 8, 1 / 4, 1 / 2, 1, 2, 4]}),
    "own-counts": (_own_counts, {"memory": range(len(HALF_LIVES))}),
    "ease-trend": (_ease_trend, {"power": [0, 0.4, 0.7, 1], "memory": range(len(HALF_LIVES))}),
    "ease": (_ease, {"ridge": [1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8]}),
    "ials": (
        _ials,
        {
            "ridge": [0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5],
            "confidence": [0.5, 1, 2, 4, 8, 16, 32],
            "rank": [16, 32, 64, 128],
        },
    ),
}


@isolated
def run_ranker(name: str, task: Task, seed: int) -> Listed:
    fit, grid = RANKERS[name]
    if task.remove_seen and "memory" in grid:  # it would change no list
        grid = {**grid, "memory": [0]}
    if name in ("ease", "ials") and task.train.rows["rating"].nunique() > 1:
        grid = {"weighted": [False, True], **grid}
    inner = next(DESIGNS[task.design if task.train.timed else "entries"](task.train, np.random.default_rng(seed)), None)
    best = _climb(grid, lambda settings: (inner and ndcg(inner, _lists(fit, inner.given, seed, **settings))) or 0)
    return _lists(fit, task, seed, **best)


def _climb(grid: Mapping[str, Sequence[Any]], quality: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
    """Return the settings that coordinate ascent finds, starting from the middle of the grid."""
    choices = list(grid.values())

    def settings(place: tuple[int, ...]) -> dict[str, Any]:
        return {name: values[index] for name, values, index in zip(grid, choices, place, strict=True)}

    judge = cache(lambda place: quality(settings(place)))
    place = tuple(len(values) // 2 for values in choices)
    visited = set()
    while place not in visited:
        visited.add(place)
        for axis, values in enumerate(choices):
            steps = [index for index in place[axis] + np.array([0, -1, 1]) if 0 <= index < len(values)]
            place = max([(*place[:axis], int(index), *place[axis + 1 :]) for index in steps], key=judge)
    return settings(place)


def _lists(fit: Callable[..., Scorer], task: Task, seed: int, weighted: bool = False, **settings: Any) -> Listed:
    table = FeedbackGrid.of(task.train)
    histories, rows = table.histories, table.users.positions(task.users)
    events = replace(
        histories, values=_strengths(histories, task.train.implicit) if weighted else np.ones(len(histories))
    )
    scorer = fit(events, seed, **settings)
    frames = []
    for block in blocks(len(rows), histories.shape[1]):
        users = events.take(rows[block])
        allowed = np.tile(histories.audiences > 0, (users.shape[0], 1))
        allowed[users.rows, users.columns] = not task.remove_seen
        lists = by_score(scorer(users), allowed, LENGTH)
        member, slot = np.isfinite(lists.scores).nonzero()
        ids = {"user": table.users.index[rows[block][member]], "item": table.items.index[lists.columns[member, slot]]}
        frames.append(pd.DataFrame(ids | {"rank": slot + 1}))
    return Listed(None, lists=pd.concat(frames, ignore_index=True))


def _strengths(histories: Histories, implicit: bool) -> np.ndarray:
    """Return strengths with a mean of 1: the logarithm of a count, or a rating on a scale from 1 to 5."""
    values = histories.values
    if implicit:
        return CountStrength.of(values)(values)
    stars = 1 + 4 * (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(stars / stars.mean())


def global_mean(task: Task, seed: int) -> Estimate:
    return Estimate(np.full(len(task.pairs), _ratings(task)["rating"].mean()))


def run_rater(rater: Rater, task: Task, seed: int) -> Estimate:
    """Run a baseline on the ratings moved to the range 1 to 5, for which its step size was chosen."""
    from .._cornac import Dataset, models

    train = _ratings(task)
    low, high = train["rating"].agg(["min", "max"])
    unit = (high - low) / 4
    stars = 1 + (train["rating"] - low) / (unit or 1)
    seed %= 2**32
    data = Dataset.from_uir(list(zip(train["user"], train["item"], stars, strict=True)), seed)
    model = rater(models, seed).fit(data)
    rated = [float(model.rate(data.uid_map[u], data.iid_map[i])) for u, i in task.pairs.itertuples(index=False)]
    return Estimate(low + (np.array(rated) - 1) * unit)


def _ratings(task: Task) -> pd.DataFrame:
    if task.train.implicit:
        raise InputError(f"that baseline predicts ratings, and these are events; choose from {', '.join(RANKERS)}")
    return task.train.rows
