"""Batches as a pure function of the seed and the step, so that a resumed run sees the same data."""

import zlib
from functools import lru_cache

import numpy as np
import torch

from mf_core._network import Network

from ._batch import Batch, PlainBatch
from ._recipe import Prior, Recipe
from ._selection import Errors

_TRAINING, _ORDER, _VALIDATION = range(3)  # separate random streams


class Stream:
    """Update `step` reads the batches from `step * recipe.batches` on.

    Weights that earlier runs shaped, their `ancestors`, get data that none of those runs drew.
    """

    def __init__(self, recipe: Recipe, ancestors: int = 0) -> None:
        self.recipe = recipe
        self._branch = [ancestors, zlib.crc32(recipe.name.encode())] if ancestors else []
        self._batch = lru_cache(recipe.pool)(self._prepare)

    def __getitem__(self, index: int) -> Batch | PlainBatch:
        recipe = self.recipe
        sweep, place = divmod(index, recipe.pool)
        order = np.random.default_rng([_ORDER, recipe.seed, sweep]).permutation(recipe.pool)
        number = sweep // recipe.passes * recipe.pool + int(order[place])
        return self._batch(recipe.prior_at(index // recipe.batches), number)

    def _prepare(self, prior: Prior, number: int) -> Batch | PlainBatch:
        return prior(np.random.default_rng([_TRAINING, self.recipe.seed, number, *self._branch]))


class Validation:
    """Fixed synthetic suites, the same for every seed."""

    def __init__(self, recipe: Recipe) -> None:
        self.mean = recipe.selection.mean
        self.suites = {
            name: [prior(np.random.default_rng([_VALIDATION, suite, n])) for n in range(recipe.validation_batches)]
            for suite, (name, prior) in enumerate(recipe.validation.items())
        }

    @torch.no_grad()
    def __call__(self, network: Network) -> Errors:
        device = network.borders.device
        return {name: self.mean(b.to(device).error(network) for b in suite) for name, suite in self.suites.items()}
