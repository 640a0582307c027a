"""The leading singular vectors of a sparse matrix, and with them a low-rank model of who rated what."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...base import Floats, Triples

EXACT_SIDE = 256  # a matrix with a side this short is decomposed exactly
POWER_STEPS = 6
COMPONENTS = 31


def leading_directions(matrix: csr_array, count: int, seed: int) -> Floats:
    """Right singular vectors (columns, count), each shrunk by how little it stands above the first left out.

    Directions that tie at the cut therefore vanish, and the order of rows and columns cannot choose among them.
    """
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T.tocsr() if wide else matrix
    if tall.shape[1] <= EXACT_SIDE:
        strengths, vectors = np.linalg.eigh((tall.T @ tall).toarray())
    else:
        basis = np.random.default_rng(seed).standard_normal((tall.shape[1], count + 16))
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(tall.T @ (tall @ basis))[0]
        strengths, rotation = np.linalg.eigh(basis.T @ (tall.T @ (tall @ basis)))
        vectors = basis @ rotation
    spare = max(0, count + 1 - len(strengths))
    strengths = np.pad(strengths[::-1].clip(min=0), (0, spare)) + 1e-300
    vectors = np.pad(vectors[:, ::-1], ((0, 0), (0, spare)))[:, :count]
    cut, strengths = strengths[count] + 1e-9 * strengths[0] + 1e-12, strengths[:count]
    vectors = vectors * np.sqrt((strengths - cut).clip(min=0) / strengths)
    return np.asarray(tall @ vectors / np.sqrt(strengths) if wide else vectors)


@dataclass(frozen=True)
class Exposure:
    directions: Floats  # (items, components)
    damping: Floats  # (items,): keeps the popular items from taking every component
    items: Floats  # (items, components): each item's place, from its users

    def place(self, users: Triples) -> Floats:
        """Each user's place, from their items: (users, components)."""
        return np.asarray(_weighted(users, self.damping) @ self.directions)


def fit_exposure(ratings: Triples, seed: int) -> Exposure:
    damping = ratings.transposed.counts.clip(min=1) ** -0.25
    matrix = _weighted(ratings, damping)
    directions = leading_directions(matrix, min(COMPONENTS, 1 + min(ratings.shape) // 4), seed)
    places = matrix @ directions
    strengths = np.sqrt(np.square(places).sum(0) / (np.square(directions).sum(0) + 1e-300))
    return Exposure(directions, damping, directions * strengths * damping[:, None])


def _weighted(users: Triples, damping: Floats) -> csr_array:
    return users.matrix(damping[users.columns] / np.sqrt(users.counts[users.rows]))
