"""EASE (Steck, 2019): a ridge regression of each item on the others, among the most popular items."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import lapack
from scipy.sparse import csr_array

from mf_core.base import Indices

from .products import Singles, weighted_rows

LARGEST_HEAD = 4096  # the most items that it covers; the inverse is 64 MB at this size
WORK_PER_EVENT = 100_000  # the inverse takes the head's size cubed, which is held to this many steps an event


@dataclass(frozen=True)
class Ease:
    head: Indices
    weights: Singles  # (head, head), with an empty diagonal

    def scores(self, histories: csr_array) -> Singles:
        """Return the scores (users, items), which are zero outside the head."""
        known = histories[:, self.head]
        scores = torch.zeros(histories.shape)
        inside = weighted_rows(known, torch.from_numpy(self.weights))(torch.from_numpy(known.data))
        return scores.index_copy_(1, torch.from_numpy(self.head), inside).numpy()


def head_size(events: int) -> int:
    return min(LARGEST_HEAD, int(np.cbrt(WORK_PER_EVENT * events)))


def fit_ease(met: csr_array, ridge: float, size: int) -> Ease:
    audiences = np.bincount(met.indices, minlength=met.shape[1])
    head = np.sort(np.argsort(-audiences, kind="stable")[: min(size, np.count_nonzero(audiences))])
    known = met[:, head]
    gram = (known.T @ known).toarray(order="F")
    gram[np.diag_indices(len(head))] += ridge
    upper = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    weights = np.add(upper, upper.T, order="C")
    weights /= -upper.diagonal()
    np.fill_diagonal(weights, 0)
    return Ease(head, weights)
