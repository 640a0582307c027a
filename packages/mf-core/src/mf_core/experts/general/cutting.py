"""How a large grid is cut into a bounded context of rows and windows of columns, and how the windows are bridged.

Both cuts are chosen by content, so the order of rows and of unordered columns does not matter.
"""

import numpy as np
import torch
from torch import Tensor

from ...base import Bars, Floats, Indices, Solutions, blocks, shuffled_rows
from ...gaussian.lowrank import fit_loadings, pooled, second_moment

CONTEXT_ROWS = 2048
CONTEXT_CELLS = 1 << 17
WINDOW_COLUMNS = 128
RANK = 16
TRUST_POWER = 3  # a window that beats the factors has found what they miss, and so their news is partly error
ROWS, CELLS = 2048, 1 << 21  # the most that it is fitted on


def choose_context(standard: Floats, seed: int) -> Indices:
    """The context's rows, in a pseudo-random order. Rows with nothing observed are left out."""
    observed = ~np.isnan(standard)
    order = shuffled_rows(standard, seed)
    limit = min(CONTEXT_ROWS, CONTEXT_CELLS // standard.shape[1])
    if len(order) <= limit:
        return order
    # A rarely observed column would otherwise be all but absent from the sample.
    turn = np.where(observed[order], observed[order].cumsum(0), len(order)).min(1)
    reserved = turn <= limit // (2 * standard.shape[1])
    return order[np.sort(np.argsort(~reserved, kind="stable")[:limit])]


def column_windows(standard: Floats, groups: Indices, periods: bool) -> list[Indices]:
    """Split the columns into windows that are completed apart from one another."""
    columns = np.arange(standard.shape[1])
    if periods:
        # Every n-th period, so that each window holds both early and late ones.
        count = -(-len(columns) // WINDOW_COLUMNS)
        return [columns[start::count] for start in range(count)]
    if len(columns) > WINDOW_COLUMNS:
        standard = standard[shuffled_rows(standard, 0)[:512]]
    return _halve(np.nan_to_num(standard), columns, groups)


def _halve(known: Floats, columns: Indices, groups: Indices) -> list[Indices]:
    """Keep related columns together: split by how strongly each loads on the leading component."""
    if len(columns) <= WINDOW_COLUMNS:
        return [np.sort(columns)]
    loading = np.abs(np.linalg.svd(known[:, columns], full_matrices=False)[2][0])
    _, member = np.unique(groups[columns], return_inverse=True)
    shared = (np.bincount(member, loading) / np.bincount(member))[member]
    order = np.lexsort((member, shared))
    # Cut between categories, unless one alone outgrows a window.
    cuts = np.flatnonzero(np.diff(member[order])) + 1
    cut = cuts[np.abs(cuts - len(columns) / 2).argmin()] if len(cuts) else len(columns) // 2
    return [window for half in np.split(columns[order], [cut]) for window in _halve(known, half, groups)]


class Bridge:
    """A factor model across the windows, which tells each what the row's cells in the others add."""

    def __init__(self, standard: Floats, periods: bool, seed: int, solved: Solutions) -> None:
        sample = standard[shuffled_rows(standard, seed)[: min(ROWS, max(RANK, CELLS // standard.shape[1]))]]
        loadings, self.noise = solved.within("bridge", sample).tensors("factors", lambda: _fit(sample))
        self.centre, self.loadings = loadings[:, 0], loadings[:, 1:]
        if periods:  # a row was centred on the cells that it has, so its level is one more unknown
            self.loadings = torch.nn.functional.pad(self.loadings, (0, 1), value=1.0)

    def predict(self, standard: Floats, columns: Indices | slice = slice(None)) -> tuple[Floats, Floats]:
        """The mean and variance of the gaps among these columns, from these columns alone."""
        centre, loadings, noise = self.centre[columns], self.loadings[columns], self.noise[columns]
        squares = second_moment(loadings, torch.zeros(()))
        rows = torch.from_numpy(standard[:, columns])
        means, variances = torch.empty_like(rows), torch.empty_like(rows)
        for block in blocks(len(rows), len(noise) + RANK**2):
            weights = ~rows[block].isnan() / noise
            covariance = torch.linalg.inv(pooled(weights, squares) + torch.eye(loadings.shape[1]))
            pull = ((rows[block] - centre).nan_to_num() * weights) @ loadings
            means[block] = centre + (covariance @ pull[..., None])[..., 0] @ loadings.T
            variances[block] = noise + covariance.flatten(1) @ squares.flatten(1).T
        return means.numpy(), variances.numpy()


def bridged(bars: Bars, near: tuple[Floats, Floats], whole: tuple[Floats, Floats]) -> Bars:
    """Multiply a window's distributions by the factors' given the `whole` row, over theirs given the `near` cells.

    A window that knows far more than the factors do is hardly moved. One that knows less is moved only as they are.
    """
    mean, variance = bars.mean().numpy(), bars.std().numpy() ** 2
    gained = (1 / whole[1] - 1 / near[1]).clip(min=0)
    trust = np.minimum(1, variance / near[1]) ** TRUST_POWER
    shrink = 1 / (1 + trust * near[1] * gained)
    moved = mean + shrink * trust * (near[1] / whole[1] * (whole[0] - mean) - (near[0] - mean))
    return bars.rescaled(moved - mean * shrink**0.5, shrink**0.5)


def _fit(sample: Floats) -> tuple[Tensor, Tensor]:
    values = torch.from_numpy(sample)
    rank = max(1, min(RANK, len(sample) // 3))
    start = torch.linalg.svd(values.nan_to_num(), full_matrices=False)[0][:, :rank] * len(sample) ** 0.5
    loadings, noise, _ = fit_loadings(values[None], start[None])
    return loadings[0], noise[0]
