"""Implicit alternating least squares (iALS; Hu, Koren and Volinsky, 2008).

Every cell is fitted, to 1 if the user interacted with the item and to 0 if not, with a weight of 1 plus its entry in
`confidence`.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .products import Singles, Tiles, dots, tiled, weighted_rows

RANK = 64
SWEEP_STEPS, FOLD_IN_STEPS = 2, 8  # steps of conjugate gradients: from the last sweep's answer, and from zero


@dataclass(frozen=True)
class Factors:
    """The item factors, in the basis where their Gram matrix plus the ridge is the identity.

    Folding in a user then costs only as much as that user's events.
    """

    items: Singles  # (items, rank)
    gram: Singles  # (rank, rank): the users', plus the ridge

    def users(self, confidence: csr_array) -> Singles:
        items = torch.from_numpy(self.items)
        return _descend(
            tiled(confidence), items, torch.zeros(confidence.shape[0], items.shape[1]), FOLD_IN_STEPS
        ).numpy()

    def scores(self, confidence: csr_array) -> Singles:
        return self.users(confidence) @ self.items.T

    def with_items(self, confidence: csr_array, first: int) -> "Factors":
        """Fold in the items from `first` on, given the whole histories of the users who interacted with them."""
        items = np.pad(self.items[:first], ((0, confidence.shape[1] - first), (0, 0)))
        users = torch.from_numpy(Factors(items, self.gram).users(confidence))
        start, gram = torch.from_numpy(items[first:]), torch.from_numpy(self.gram)
        items[first:] = _solve(tiled(confidence[:, first:].T), users, gram, start, FOLD_IN_STEPS).numpy()
        return Factors(items, self.gram)


class Alternation:
    """An iALS fit in progress, which can be continued with more events."""

    def __init__(self, shape: tuple[int, int], seed: int, rank: int = RANK) -> None:
        self.users = torch.zeros(shape[0], rank)
        self.items = torch.from_numpy(0.1 * np.random.default_rng(seed).standard_normal((shape[1], rank), np.float32))

    def run(self, confidence: csr_array, ridge: float, sweeps: int) -> Factors:
        by_user, by_item = tiled(confidence), tiled(confidence.T)
        penalty = ridge * torch.eye(self.items.shape[1])
        for _ in range(sweeps):
            self.users = _solve(by_user, self.items, self.items.T @ self.items + penalty, self.users, SWEEP_STEPS)
            self.items = _solve(by_item, self.users, self.users.T @ self.users + penalty, self.items, SWEEP_STEPS)
        self.items[torch.from_numpy(np.bincount(confidence.indices, minlength=len(self.items)) == 0)] = 0
        root = torch.linalg.cholesky(self.items.T @ self.items + penalty)
        gram = root.T @ (self.users.T @ self.users + penalty) @ root
        return Factors((self.items @ root.inverse().T).numpy(), gram.numpy())


def _solve(confidence: Tiles, others: Tensor, gram: Tensor, start: Tensor, steps: int) -> Tensor:
    """Solve each row's weighted ridge regression on `others`. Their `gram`, with its ridge, preconditions it."""
    root = torch.linalg.cholesky(gram)
    inverse = root.inverse()
    return _descend(confidence, others @ inverse.T, start @ root, steps) @ inverse


def _descend(confidence: Tiles, others: Tensor, solution: Tensor, steps: int) -> Tensor:
    """Solve (I + Σ c v vᵀ) x = Σ (1 + c) v for all rows by conjugate gradients, overwriting `solution`."""
    tiles = [
        (torch.from_numpy(tile.data), weighted_rows(tile, others[span]), dots(tile, others[span]))
        for span, tile in confidence
    ]
    residual = solution.neg()
    for extra, gather, fitted in tiles:
        residual += gather(1 + extra - extra * fitted(solution))
    direction, size = residual.clone(), _dot(residual, residual)
    for _ in range(steps):
        image = direction.clone()
        for extra, gather, fitted in tiles:
            image += gather(extra * fitted(direction))
        length = size / _dot(direction, image)
        solution.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        before, size = size, _dot(residual, residual)
        direction.mul_(size / before).add_(residual)
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """Return the rows' dot products, kept above zero so that a row that is solved already stays so."""
    return torch.einsum("nk,nk->n", first, second)[:, None] + 1e-20
