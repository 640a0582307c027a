"""Greedy choice of tasks on a Gaussian covariance (section 3.6)."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask, check_seed

from ._gaussian import task_correlation
from ._leaderboard import MOST_TASKS

METHODS = ("variance", "mi", "entropy", "random")


def check_method(method: str) -> str:
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return method


def tie_order(tasks: pd.Index, counts: Floats) -> Indices:
    """Return the order in which ties are won: by how many models ran a task, then by name, and never by position."""
    return np.lexsort((np.array([str(task) for task in tasks]), -counts))


def best_of(worth: Floats, candidates: Indices) -> int:
    """Return the first of the candidates that rounding cannot tell from the best."""
    best = worth[candidates].max()
    return int(candidates[np.argmax(worth[candidates] >= best - 1e-9 * abs(best))])


class GreedySelector:
    """Selects tasks from a leaderboard's correlations. Tasks are column positions here."""

    def __init__(self, scores: pd.DataFrame) -> None:
        if scores.shape[1] > MOST_TASKS:
            raise InputError(f"the paper's Gaussian methods take at most {MOST_TASKS:,} questions; use 'variance'")
        self.scores = scores
        self.varied: Mask = (scores.max() > scores.min()).to_numpy()
        observed = scores.notna().to_numpy(dtype=float) * self.varied
        self.support = observed.T @ observed / len(scores)  # the share of models that ran both tasks
        self.precedence = tie_order(scores.columns, observed.sum(0))

    @cached_property
    def correlation(self) -> Floats:
        correlation = np.eye(len(self.varied))
        correlation[np.ix_(self.varied, self.varied)] = task_correlation(self.scores.loc[:, self.varied])
        return correlation

    def order(
        self,
        method: str,
        seed: int,
        taken: Sequence[int] = (),
        allowed: Mask | None = None,
        costs: Floats | None = None,
        budget: float = np.inf,
        spread: Floats | None = None,
    ) -> Iterator[int]:
        """Yield the tasks to add to those `taken`: each has the most gain for its cost that the budget still allows.

        `spread` replaces each task's deviation given those taken, where a model's own is known.
        """
        costs = np.ones(len(self.varied)) if costs is None else costs
        free = self.scores.notna().any().to_numpy() & (True if allowed is None else allowed)
        lottery = np.random.default_rng(check_seed(seed)).random(len(free))[self.precedence.argsort()]
        covariance = self.correlation
        precision = np.linalg.inv(self.correlation).astype(np.float64)
        for task in taken:
            covariance = _eliminate(covariance, task)
            precision = _eliminate(precision, task)
            free[task] = False
        if spread is not None:
            factor = spread / np.sqrt(covariance.diagonal().clip(1e-12))
            covariance = covariance * np.outer(factor, factor)
            precision = precision / np.outer(factor, factor).clip(1e-12)
        while (free := free & (costs <= budget * (1 + 1e-9))).any():
            if method == "random":
                worth = lottery
            else:
                gain = _gain(method, covariance, precision, self.support)
                worth = np.where(gain > 0, gain / costs, gain * costs / costs.min() ** 2)
            # A task on which all models agree tells nothing, though its variance is 1 like any other's.
            candidates = self.precedence[(free & self.varied if (free & self.varied).any() else free)[self.precedence]]
            task = best_of(worth, candidates)
            yield task
            covariance = _eliminate(covariance, task)
            precision = _eliminate(precision, task)
            free[task] = False
            budget -= costs[task]


def _gain(method: str, covariance: Floats, precision: Floats, support: Floats) -> Floats:
    """Return each task's gain. `covariance` is conditional on the chosen tasks, and `precision` leaves them out."""
    variance = covariance.diagonal().clip(1e-12)
    if method == "entropy":  # counted from that of a task known to a tenth of a deviation, so that it is positive
        return np.log1p(variance / 0.01)
    if method == "mi":  # the task's variance given the chosen tasks, over its variance given all the rest
        return np.log((variance * precision.diagonal()).clip(1e-12))
    # The variance that the task removes from all tasks, each counted as far as models have run both.
    return (support * covariance**2).sum(0) / variance


def _eliminate(matrix: Floats, task: int) -> Floats:
    """Return the Schur complement, which conditions a covariance on the task, or drops the task from a precision."""
    return matrix - np.outer(matrix[task], matrix[task]) / max(matrix[task, task], 1e-12)
