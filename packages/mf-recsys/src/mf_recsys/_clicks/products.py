"""Products with sparse matrices. torch's kernels for them are several times as fast as SciPy's."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from mf_core.base import spans

Singles = NDArray[np.float32]
BLOCK_CELLS = 1 << 22  # users × items scored at a time
TILE_COLUMNS = 20_000  # few enough that their factors stay in the processor's cache
Tiles = list[tuple[slice, csr_array]]


def tiled(matrix: csr_array | csc_array) -> Tiles:
    """Split a matrix into runs of columns, and return each run with its part of the matrix."""
    if matrix.shape[1] <= TILE_COLUMNS:
        return [(slice(None), matrix.tocsr())]
    return [(span, matrix[:, span].tocsr()) for span in spans(matrix.shape[1], TILE_COLUMNS)]


def weighted_rows(pattern: csr_array, table: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function from the entries of a matrix with this pattern to its product with `table`."""
    columns, starts = torch.from_numpy(pattern.indices), torch.from_numpy(pattern.indptr[:-1])
    return lambda entries: embedding_bag(columns, table, starts, mode="sum", per_sample_weights=entries)


def dots(pattern: csr_array, table: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function from a vector for each row to the entries of `vectors @ table.T` that lie in the pattern."""
    starts, columns = (torch.from_numpy(part).long() for part in (pattern.indptr, pattern.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        cells = torch.sparse_csr_tensor(
            starts, columns, torch.zeros(len(columns)), pattern.shape, check_invariants=False
        )
    return lambda vectors: torch.sparse.sampled_addmm(cells, vectors, table.T, beta=0).values()


def best_columns(scores: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """Return the columns of each row's `count` greatest scores, from left to right."""
    return np.sort(torch.from_numpy(scores).topk(min(count, scores.shape[1]), sorted=False).indices.numpy())


def blocks(count: int, width: int) -> list[slice]:
    """Split `count` rows of this width into blocks. There is always at least one."""
    return spans(max(1, count), max(1, BLOCK_CELLS // width))
