"""Batches as a pure function of the seed and the step, so that a resumed run sees the same data."""

from functools import lru_cache

import numpy as np
import torch

from mf_core._network import Network

from ._batch import Batch
from ._recipe import Recipe

_TRAINING, _ORDER, _VALIDATION = range(3)  # separate random streams


class Stream:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._batch = lru_cache(recipe.pool)(self._prepare)

    def __getitem__(self, step: int) -> Batch:
        sweep, place = divmod(step, self.recipe.pool)
        order = np.random.default_rng([_ORDER, self.recipe.seed, sweep]).permutation(self.recipe.pool)
        return self._batch(sweep // self.recipe.passes * self.recipe.pool + int(order[place]))

    def _prepare(self, number: int) -> Batch:
        return self.recipe.prior(np.random.default_rng([_TRAINING, self.recipe.seed, number]))


class Validation:
    """Fixed synthetic suites, the same for every seed."""

    def __init__(self, recipe: Recipe) -> None:
        self.suites = {
            name: [prior(np.random.default_rng([_VALIDATION, suite, n])) for n in range(recipe.validation_batches)]
            for suite, (name, prior) in enumerate(recipe.validation.items())
        }

    @torch.no_grad()
    def __call__(self, network: Network) -> dict[str, float]:
        """For each suite, the geometric mean of the network's RMSE over the drafts'."""
        return {
            name: float(np.exp(np.mean([_log_ratio(network, b) for b in suite]))) for name, suite in self.suites.items()
        }


def _log_ratio(network: Network, batch: Batch) -> float:
    ours, drafts = (
        batch.per_episode((mean - batch.target) ** 2) + 1e-4 for mean in (batch.predict(network).mean(), batch.draft)
    )
    return float((ours / drafts).log().mean()) / 2
