"""Baselines that predict ratings: the mean, and Cornac's models."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.plugins import Estimate

from .splits import Task

Rater = Callable[[Any, int], Any]  # from Cornac's models and a seed, to one that is not yet fitted

RATERS: dict[str, Rater] = {
    "biases": lambda models, seed: models.BaselineOnly(seed=seed),
    "mf": lambda models, seed: models.MF(k=10, max_iter=25, learning_rate=0.01, lambda_reg=0.02, seed=seed),
    "pmf": lambda models, seed: models.PMF(k=10, max_iter=100, learning_rate=0.001, lambda_reg=0.001, seed=seed),
}


def global_mean(task: Task, seed: int) -> Estimate:
    return Estimate(np.full(len(task.pairs), _ratings(task)["rating"].mean()))


def run_rater(rater: Rater, task: Task, seed: int) -> Estimate:
    """Run a baseline on the ratings moved to the range 1 to 5, for which its step size was chosen."""
    from .._cornac import Dataset, models  # slow, and every file is shown to every adapter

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
