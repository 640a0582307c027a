"""The kernel draft: for each column, ridge regressions on the rest of the row.

Tensors here are laid out by target column: (batch × columns, rows, …).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

LENGTH = 2.0
NOISE = (0.08, 0.06)  # of the first and second pass, relative to the kernel
DOUBT = 0.4  # how much of a fill's variance counts as distance
BLOCK = 1 << 20  # entries of the rows × rows matrices held at once


@dataclass(frozen=True)
class Points:
    """Rows as one target column sees them."""

    inputs: Tensor  # (targets, rows, columns)
    doubt: Tensor  # (targets, rows, columns): the variance of inputs that were filled in

    def select(self, targets: slice, rows: Tensor | None = None) -> "Points":
        parts = self.inputs[targets], self.doubt[targets]
        if rows is None:
            return Points(*parts)
        return Points(*(part[torch.arange(len(rows))[:, None], rows] for part in parts))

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


def blocks(targets: int, size: int) -> list[slice]:
    step = max(1, BLOCK // size)
    return [slice(start, start + step) for start in range(0, targets, step)]


def fit_ridge(points: Points, outputs: Tensor, noise: Tensor, relevance: Tensor) -> tuple[Ridge, Tensor, Tensor]:
    """Regress `outputs` (targets, keys, outputs) on the keys; infinite `noise` marks padding.

    Also returns the leave-one-out predictions, and the first output's mean squared slope along
    each input, which says how much that input matters.
    """
    keys, real = points.embedded(relevance), noise.isfinite()
    distance = _distance(keys, keys)
    kernel = _laplace(distance).mul_(real[..., None]).mul_(real[:, None])
    kernel.diagonal(0, -2, -1).copy_(1 + noise.nan_to_num(posinf=0.0))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    coefficients = inverse @ (outputs * real[..., None])
    left_out = outputs - coefficients / inverse.diagonal(0, -2, -1)[..., None]
    pull = kernel.div_(distance).mul_(coefficients[:, None, :, 0])
    pull.diagonal(0, -2, -1).zero_()
    slopes = (pull @ points.inputs - pull.sum(-1, keepdim=True) * points.inputs) * relevance[:, None]
    return Ridge(relevance, keys, coefficients), left_out, slopes.square().sum(1)


def _distance(queries: tuple[Tensor, Tensor], keys: tuple[Tensor, Tensor]) -> Tensor:
    squared = (queries[1][..., None] + keys[1][:, None]).baddbmm_(queries[0], keys[0].mT, alpha=-2)
    return squared.clamp_(min=1e-3).sqrt_()


def _laplace(distance: Tensor) -> Tensor:
    return (distance / -LENGTH).exp_()


@dataclass(frozen=True)
class Kernels:
    """Two passes for each block of columns; the first one's slopes weight the second's inputs."""

    ridges: list[tuple[slice, Ridge, Ridge]]
    left_out: Tensor  # (targets, context rows, 2 × outputs), NaN where the cell is missing

    @property
    def relevance(self) -> Tensor:
        return torch.cat([second.relevance for _, _, second in self.ridges])

    def predict(self, points: Points, own: bool) -> Tensor:
        parts = [
            torch.cat([ridge.predict(points.select(targets)) for ridge in passes], -1)
            for targets, *passes in self.ridges
        ]
        predicted = torch.cat(parts)
        return torch.where(self.left_out.isnan(), predicted, self.left_out) if own else predicted


def normalised(relevance: Tensor) -> Tensor:
    return relevance / (relevance.sum(-1, keepdim=True) + 1e-8)


def fit_kernels(points: Points, outputs: Tensor, variance: Tensor, relevance: Tensor) -> Kernels:
    """`outputs` (targets, rows, outputs) is NaN where the target is missing; `variance` is the linear draft's."""
    observed = ~outputs[..., 0].isnan()
    typical = (variance * observed).sum(1, keepdim=True) / observed.sum(1, keepdim=True).clamp(min=1)
    noise = ((1 + variance / typical.clamp(min=1e-6)) / 2).masked_fill(~observed, torch.inf)
    left_out, ridges = torch.full_like(outputs, torch.nan).repeat(1, 1, 2), []
    for targets in blocks(len(outputs), outputs.shape[1] ** 2):
        longest = max(1, int(observed[targets].sum(1).max()))
        rows = observed[targets].byte().argsort(dim=1, descending=True, stable=True)[:, :longest]
        index = torch.arange(len(rows))[:, None], rows
        keys, known, key_noise = (
            points.select(targets, rows),
            outputs[targets][index].nan_to_num(),
            noise[targets][index],
        )
        first, first_left_out, slopes = fit_ridge(keys, known, NOISE[0] * key_noise, relevance[targets])
        learned = normalised(normalised(slopes**0.75) + 0.1 * relevance[targets])
        second, second_left_out, _ = fit_ridge(keys, known, NOISE[1] * key_noise, learned)
        left_out[targets][index] = torch.cat([first_left_out, second_left_out], -1)
        ridges.append((targets, first, second))
    return Kernels(ridges, left_out.masked_fill(~observed[..., None], torch.nan))
