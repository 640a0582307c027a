"""Baselines that make lists: popularity, and EASE and iALS, each tuned on a split of what it is shown."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mf_core import InputError
from mf_core.base import isolated
from mf_core.plugins import Estimate

from .._clicks.factors import Alternation
from .._clicks.products import Singles, blocks
from .._clicks.ranker import CountStrength
from .._clicks.signals import LARGEST_HEAD, fit_ease, noise_level
from .._feedback.histories import FeedbackGrid, Histories
from .._serving.ranking import by_score
from .protocol import LENGTH, Listed, Task, at_random, latest, ndcg

Scorer = Callable[[csr_array], Singles]
SWEEPS = 10
Rater = Callable[[Any, int], Any]  # from Cornac's models and a seed, to one that is not yet fitted

RATERS: dict[str, Rater] = {
    "biases": lambda models, seed: models.BaselineOnly(seed=seed),
    "mf": lambda models, seed: models.MF(k=10, max_iter=25, learning_rate=0.01, lambda_reg=0.02, seed=seed),
    "pmf": lambda models, seed: models.PMF(k=10, max_iter=100, learning_rate=0.001, lambda_reg=0.001, seed=seed),
}


def _popularity(events: csr_array, noise: float, seed: int) -> Scorer:
    return lambda users: np.tile(events.sum(0), (users.shape[0], 1))


def _ease(events: csr_array, noise: float, seed: int, ridge: float) -> Scorer:
    return fit_ease(events, ridge * noise**2, LARGEST_HEAD).scores


def _ials(events: csr_array, noise: float, seed: int, ridge: float, confidence: float, rank: int) -> Scorer:
    factors = Alternation(events.shape, seed, rank).run(confidence * events, ridge * (1 + confidence) * noise, SWEEPS)
    return lambda users: factors.scores(confidence * users)


# Each ranker's fit, and the values that its settings are tuned over. Ridges are relative to the events' noise level.
RANKERS: dict[str, tuple[Callable[..., Scorer], dict[str, Sequence[Any]]]] = {
    "popularity": (_popularity, {}),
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
    if grid and task.train.rows["rating"].nunique() > 1:
        grid = {"weighted": [False, True], **grid}
    inner = next((latest if task.temporal else at_random)(task.train, np.random.default_rng(seed)), None)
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
    events = histories.matrix(_strengths(histories, task.train.implicit) if weighted else 1.0)
    scorer = fit(events, noise_level(histories), seed, **settings)
    frames = []
    for block in blocks(len(rows), histories.shape[1]):
        users = events[rows[block]]
        lists = by_score(scorer(users), (users.toarray() == 0) & (histories.audiences > 0), LENGTH)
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
        raise InputError("that baseline predicts ratings, and these are events; choose popularity, ease or ials")
    return task.train.rows
