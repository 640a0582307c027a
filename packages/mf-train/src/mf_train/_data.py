"""Batches as a pure function of the seed and the step, so that a resumed run sees the same data."""

import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from mf_core import Network

from ._objective import Batch, PaperBatch
from ._processes import Processes
from ._recipe import Errors, Recipe

Batches = Iterator[Batch | PaperBatch]

_TRAINING, _VALIDATION = 0, 2  # separate random streams
AHEAD = 24  # batches; enough to even out how their costs vary


@contextmanager
def stream(recipe: Recipe, first_step: int, ancestors: int, processes: Processes, prefetch: bool) -> Iterator[Batches]:
    """This process's share of the batches of each update, from `first_step` on.

    Weights that earlier runs shaped, their `ancestors`, get data that none of those runs drew.
    """
    branch = [ancestors, zlib.crc32(recipe.name.encode())] if ancestors else []
    numbers = range(first_step * recipe.batches + processes.rank, recipe.steps * recipe.batches, processes.size)

    def draw(number: int) -> Batch | PaperBatch:
        prior = recipe.prior_at(number // recipe.batches)
        return prior(np.random.default_rng([_TRAINING, recipe.seed, number, *branch]))

    def drawn_ahead() -> Batches:
        pending: deque[Future[Batch | PaperBatch]] = deque()
        for number in numbers:
            pending.append(worker.submit(draw, number))
            if len(pending) > AHEAD:
                yield pending.popleft().result()
        yield from (batch.result() for batch in pending)

    worker = ThreadPoolExecutor(1)
    try:
        yield drawn_ahead() if prefetch else map(draw, numbers)
    finally:
        worker.shutdown(cancel_futures=True)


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
