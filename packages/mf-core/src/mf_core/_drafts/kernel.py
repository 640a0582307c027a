"""The kernel draft: for each column, ridge regressions on the rest of the row.

Tensors here are laid out by target column: (batch × columns, rows, …).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._tensors import blocks, inverse_diagonal, take_rows, true_first

LENGTH = 2.0
NOISE = (0.08, 0.06)  # of the first and second pass, relative to the kernel
DOUBT = 0.4  # how much of a fill's variance counts as distance
PILOT_KEYS, PILOT_KEYS_A_COLUMN = 256, 20  # the first pass reads as many rows as the greater allows


@dataclass(frozen=True)
class Points:
    """Rows as one target column sees them."""

    inputs: Tensor  # (targets, rows, columns)
    doubt: Tensor  # (targets, rows, columns): the variance of inputs that were filled in

    def select(self, targets: slice) -> "Points":
        return Points(self.inputs[targets], self.doubt[targets])

    def take(self, rows: Tensor) -> "Points":
        return Points(take_rows(self.inputs, rows), take_rows(self.doubt, rows))

    def embedded(self, relevance: Tensor) -> tuple[Tensor, Tensor]:
        """Coordinates, and squared norms that include the doubt."""
        coordinates = self.inputs * relevance.sqrt()[:, None]
        doubt = DOUBT * (self.doubt @ relevance[..., None])[..., 0]
        return coordinates, coordinates.square().sum(-1) + doubt + 5e-4


@dataclass(frozen=True)
class Ridge:
    relevance: Tensor  # (targets, columns), summing to one
    keys: tuple[Tensor, Tensor]  # the embedded rows that observe each target
    coefficients: Tensor  # (targets, keys, outputs), zero at padding

    def predict(self, points: Points) -> Tensor:
        return _laplace(_distance(points.embedded(self.relevance), self.keys)) @ self.coefficients

    def slopes(self, keys: Points) -> Tensor:
        """The first output's squared slope along each input, summed over the keys: how much that input matters."""
        distance = _distance(self.keys, self.keys)
        pull = _laplace(distance.clone()).div_(distance).mul_(self.coefficients[:, None, :, 0])
        pull.diagonal(0, -2, -1).zero_()
        slopes = (pull @ keys.inputs - pull.sum(-1, keepdim=True) * keys.inputs) * self.relevance[:, None]
        return (slopes.square() * (self.coefficients != 0).any(-1, keepdim=True)).sum(1)


def fit_ridge(points: Points, outputs: Tensor, noise: Tensor, relevance: Tensor) -> tuple[Ridge, Tensor]:
    """Regress `outputs` (targets, keys, outputs) on the keys; infinite `noise` marks padding.

    Also returns the leave-one-out predictions.
    """
    keys, real = points.embedded(relevance), noise.isfinite()
    kernel = _laplace(_distance(keys, keys))
    if not real.all():
        kernel.mul_(real[..., None].float()).mul_(real[:, None].float())
    kernel.diagonal(0, -2, -1).copy_(1 + noise.nan_to_num(posinf=0.0))
    root = torch.linalg.cholesky(kernel)
    halfway = torch.linalg.solve_triangular(root, outputs * real[..., None], upper=False)
    coefficients = torch.linalg.solve_triangular(root.mT, halfway, upper=True).contiguous()
    return Ridge(relevance, keys, coefficients), outputs - coefficients / inverse_diagonal(root)[..., None]


def _distance(queries: tuple[Tensor, Tensor], keys: tuple[Tensor, Tensor]) -> Tensor:
    squared = (queries[1][..., None] + keys[1][:, None]).baddbmm_(queries[0], keys[0].mT, alpha=-2)
    return squared.clamp_(min=1e-3).sqrt_()


def _laplace(distance: Tensor) -> Tensor:
    """In place."""
    return distance.mul_(-1 / LENGTH).exp_()


@dataclass(frozen=True)
class Kernels:
    """Two passes for each block of columns; the first one's slopes weight the second's inputs."""

    ridges: list[tuple[slice, Ridge, Ridge]]
    context: Tensor  # (targets, context rows, 2 × outputs): the drafts of the context's own cells

    @property
    def relevance(self) -> Tensor:
        return torch.cat([second.relevance for _, _, second in self.ridges])

    def predict(self, points: Points) -> Tensor:
        parts = [
            torch.cat([ridge.predict(points.select(targets)) for ridge in passes], -1)
            for targets, *passes in self.ridges
        ]
        return torch.cat(parts)


def normalised(relevance: Tensor) -> Tensor:
    return relevance / (relevance.sum(-1, keepdim=True) + 1e-8)


def fit_kernels(points: Points, outputs: Tensor, variance: Tensor, relevance: Tensor) -> Kernels:
    """`outputs` (targets, rows, outputs) is NaN where the target is missing; `variance` is the linear draft's."""
    observed = ~outputs[..., 0].isnan()
    typical = (variance * observed).sum(1, keepdim=True) / observed.sum(1, keepdim=True).clamp(min=1)
    noise = ((1 + variance / typical.clamp(min=1e-6)) / 2).masked_fill(~observed, torch.inf)
    pilot_keys = max(PILOT_KEYS, PILOT_KEYS_A_COLUMN * relevance.shape[-1])
    ridges, drafts = [], []
    for targets in blocks(len(outputs), outputs.shape[1] ** 2):
        rows, known = points.select(targets), outputs[targets].nan_to_num()
        keys = true_first(observed[targets])
        pilot = keys[:, :pilot_keys]
        first, first_drafts = _fit_pass(rows, pilot, known, NOISE[0] * noise[targets], relevance[targets])
        learned = normalised(normalised(first.slopes(rows.take(pilot)) ** 0.75) + 0.1 * relevance[targets])
        second, second_drafts = _fit_pass(rows, keys, known, NOISE[1] * noise[targets], learned)
        ridges.append((targets, first, second))
        drafts.append(torch.cat([first_drafts, second_drafts], -1))
    return Kernels(ridges, torch.cat(drafts))


def _fit_pass(rows: Points, keys: Tensor, outputs: Tensor, noise: Tensor, relevance: Tensor) -> tuple[Ridge, Tensor]:
    """A ridge on the rows at `keys`, and its draft of every row: a key is left out, and the rest are queries."""
    noise = take_rows(noise, keys)
    ridge, left_out = fit_ridge(rows.take(keys), take_rows(outputs, keys), noise, relevance)
    targets, is_key = torch.arange(len(keys))[:, None], torch.zeros(outputs.shape[:2], dtype=torch.bool)
    is_key[targets, keys] = noise.isfinite()
    queries, drafts = true_first(~is_key), torch.empty_like(outputs)
    drafts[targets, queries] = ridge.predict(rows.take(queries))
    drafts[is_key] = left_out[noise.isfinite()]
    return ridge, drafts
