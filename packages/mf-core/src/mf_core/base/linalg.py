"""Work on batches of matrices in the ways that a CPU does fastest."""

import math

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from .arrays import Floats, Indices

BLOCK = 1 << 19  # entries of the rows × rows matrices held at once, so that they stay in the cache
CHUNK_CELLS = 1 << 13  # query cells handled at a time
SWEPT_SIZE, SWEPT_COUNT = 12, 256  # with this many matrices up to this size, LAPACK's cost per call dominates
LOG2_E = math.log2(math.e)  # torch's exp2 is up to four times as fast as its exp


def spans(count: int, step: int) -> list[slice]:
    """Split `count` items, `step` at a time."""
    return [slice(start, start + step) for start in range(0, count, step)]


def blocks(count: int, size: int) -> list[slice]:
    """Split `count` items, each of `size` entries."""
    return spans(count, max(1, BLOCK // max(1, size)))


def true_first(mask: Tensor) -> Tensor:
    """Return the positions of the true entries along the last axis, padded with false ones to the longest list."""
    longest = max(1, int(mask.sum(-1).max()))
    return mask.byte().argsort(dim=-1, descending=True, stable=True)[..., :longest]


def take_rows(matrices: Tensor, rows: Tensor) -> Tensor:
    """Take from each of `matrices` (batch, rows, …) its own `rows` (batch, chosen)."""
    first = torch.arange(len(rows))[:, None] * matrices.shape[1]
    return matrices.flatten(0, 1).index_select(0, (first + rows).flatten()).unflatten(0, rows.shape)


def invert(matrices: Tensor) -> Tensor:
    """Invert positive definite matrices. Many small ones go through the sweep operator side by side."""
    size = matrices.shape[-1]
    if size > SWEPT_SIZE or matrices.shape[:-2].numel() < SWEPT_COUNT:
        return torch.linalg.inv(matrices)
    swept = matrices.flatten(0, -3).permute(1, 2, 0).clone(memory_format=torch.contiguous_format)
    for row, column, pivot in zip(swept, swept.unbind(1), swept.diagonal().T, strict=True):
        reciprocal = pivot.reciprocal()
        scaled = row * reciprocal
        swept.addcmul_(row[:, None].clone(), scaled, value=-1)
        row.copy_(scaled)
        column.copy_(scaled)
        torch.neg(reciprocal, out=pivot)
    return swept.neg_().permute(2, 0, 1).contiguous().view(matrices.shape)


def inverse_diagonal(root: Tensor) -> Tensor:
    """Return the diagonal of a matrix's inverse, from its lower Cholesky factor."""
    identity = torch.eye(root.shape[-1], dtype=root.dtype)
    # LAPACK solves from the right in half the time.
    return torch.linalg.solve_triangular(root, identity, upper=False, left=False).square_().sum(-2)


def weighted_sums(weights: Tensor, columns: Tensor) -> Tensor:
    """Return `weights @ columns`, laid out for very few columns."""
    return weights @ columns.mT.contiguous().mT


def chunks(rows: Indices, columns: int) -> list[Indices]:
    step = max(1, CHUNK_CELLS // columns)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def orthogonalised(matrix: Tensor, steps: int) -> Tensor:
    """Return the matrix with its singular values brought near one, by the Newton–Schulz iteration that Muon uses."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, steps).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(steps):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def least_on_simplex(cost: Floats) -> Floats:
    """Return the non-negative weights w that sum to one and minimise |cost w|².

    The non-negative least-squares solution of cost w = 0 and sum(w) = 1 is that answer, up to its size.
    """
    system = np.vstack([cost / (np.abs(cost).max() or 1), np.ones(cost.shape[1])])
    weights = nnls(system, np.arange(len(system)) == len(cost), maxiter=50 * cost.shape[1])[0]
    return np.asarray(weights / weights.sum())
