"""Greedy choice of tasks on a Gaussian covariance (section 3.6)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, check_seed

from .._board.leaderboard import MOST_TASKS
from .gaussian import task_correlation

METHODS = ("variance", "mi", "entropy", "random")


def check_method(method: str) -> str:
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return method


class Gains(Protocol):
    """What each task would add to those that have been observed."""

    def gains(self) -> Floats: ...

    def observe(self, task: int) -> None: ...


class Selector(ABC):
    """Selects a leaderboard's tasks greedily. Tasks are column positions here."""

    def __init__(self, scores: pd.DataFrame, informative: Mask) -> None:
        """The tasks that are not `informative` are chosen only when no other is left."""
        self.scores = scores
        self.informative = informative

    @abstractmethod
    def start(self, method: str, taken: Sequence[int]) -> Gains:
        """Return the method's gains, given the tasks `taken`."""

    def order(
        self,
        method: str,
        seed: int,
        taken: Sequence[int] = (),
        allowed: Mask | None = None,
        costs: Floats | None = None,
        budget: float = np.inf,
    ) -> Iterator[int]:
        """Yield the tasks to add to those `taken`: each has the most gain for its cost that the budget still allows.

        Ties go to the task that more models ran, then by name, and never by the order of the columns.
        """
        counts = self.scores.count().to_numpy()
        precedence = np.lexsort((np.array([str(task) for task in self.scores]), -counts * self.informative))
        costs = np.ones(len(counts)) if costs is None else costs
        free = (counts > 0) & (True if allowed is None else allowed)
        free[list(taken)] = False
        worth = np.random.default_rng(check_seed(seed)).random(len(free))[precedence.argsort()]
        state = None if method == "random" else self.start(method, taken)
        while (free := free & (costs <= budget * (1 + 1e-9))).any():
            if state:
                gain = state.gains()
                worth = np.where(gain > 0, gain / costs, gain * costs / costs.min() ** 2)
            useful = free & self.informative
            candidates = precedence[(useful if useful.any() else free)[precedence]]
            best = worth[candidates].max()
            yield (task := int(candidates[np.argmax(worth[candidates] >= best - 1e-9 * abs(best))]))
            if state:
                state.observe(task)
            free[task] = False
            budget -= costs[task]


class GreedySelector(Selector):
    """Selects tasks from their correlations. A task on which all models agree tells nothing."""

    def __init__(self, scores: pd.DataFrame, spread: Floats | None = None, targets: Mask | None = None) -> None:
        """`spread` replaces each task's deviation given those taken, where one model's own is known.

        `targets` marks the tasks that are to be predicted, if not all are.
        """
        if scores.shape[1] > MOST_TASKS:
            raise InputError(f"the paper's Gaussian methods take at most {MOST_TASKS:,} questions; use 'variance'")
        super().__init__(scores, (scores.max() > scores.min()).to_numpy())
        self.spread = spread
        self.targets = targets

    @cached_property
    def correlation(self) -> Floats:
        varied = self.informative
        correlation = np.eye(len(varied))
        correlation[np.ix_(varied, varied)] = task_correlation(self.scores.loc[:, varied])
        return correlation

    def start(self, method: str, taken: Sequence[int]) -> Gains:
        observed = self.scores.notna().to_numpy(dtype=float) * self.informative
        state = _Posterior(
            method,
            self.correlation,
            np.linalg.inv(self.correlation).astype(float),
            (observed if self.targets is None else observed * self.targets).T @ observed / len(observed),
            self.targets,
        )
        for task in taken:
            state.observe(task)
        if self.spread is not None:
            factor = self.spread / np.sqrt(state.covariance.diagonal().clip(1e-12))
            state.covariance = state.covariance * np.outer(factor, factor)
            state.precision = state.precision / np.outer(factor, factor).clip(1e-12)
        return state


@dataclass
class _Posterior:
    method: str
    covariance: Floats  # conditional on the chosen tasks
    precision: Floats  # of the other tasks alone
    support: Floats  # the share of models that ran both a task to be predicted (row) and another (column)
    targets: Mask | None

    def observe(self, task: int) -> None:
        self.covariance, self.precision = (_eliminate(matrix, task) for matrix in (self.covariance, self.precision))

    def gains(self) -> Floats:
        variance = self.covariance.diagonal().clip(1e-12)
        if (
            self.method == "entropy"
        ):  # counted from that of a task known to a tenth of a deviation, so that it is positive
            return np.log1p(variance / 0.01)
        if self.method == "mi" and self.targets is not None:  # the task's variance, over that given the targets too
            links = self.covariance[self.targets]
            explained = links * (np.linalg.pinv(links[:, self.targets], 1e-9, hermitian=True) @ links)
            return np.log(variance / (variance - explained.sum(0)).clip(1e-12))
        if self.method == "mi":  # the task's variance given the chosen tasks, over its variance given all the rest
            return np.log((variance * self.precision.diagonal()).clip(1e-12))
        # The variance that the task removes from all tasks, each counted as far as models have run both.
        return (self.support * self.covariance**2).sum(0) / variance


def _eliminate(matrix: Floats, task: int) -> Floats:
    """Return the Schur complement, which conditions a covariance on the task, or drops the task from a precision."""
    return matrix - np.outer(matrix[task], matrix[task]) / max(matrix[task, task], 1e-12)
