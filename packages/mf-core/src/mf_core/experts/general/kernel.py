"""The kernel draft: for each column, ridge regressions on the rest of the row.

Tensors here are laid out by target column: (batch × columns, rows, …).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...base import LOG2_E, Solutions, blocks, inverse_diagonal, take_rows, true_first, weighted_sums

LENGTH = 2.0
NOISE = (0.08, 0.06)  # of the first and second pass, relative to the kernel
FILL_VARIANCE_SHARE = 0.4  # how much of a fill's variance counts as distance
# The first pass reads as many rows as the greater allows. More would double the kernel's time for little gain.
PILOT_KEYS, PILOT_KEYS_A_COLUMN = 256, 20


@dataclass(frozen=True)
class Points:
    """Rows as one target column sees them."""

    inputs: Tensor  # (targets, rows, columns)
    fill_variance: Tensor  # (targets, rows, columns): the variance of inputs that were filled in

    def take(self, rows: Tensor) -> "Points":
        return Points(take_rows(self.inputs, rows), take_rows(self.fill_variance, rows))

    def embedded(self, relevance: Tensor) -> Tensor:
        """Coordinates, a squared norm that includes the fills' variance, and a 1."""
        coordinates = self.inputs * relevance.sqrt()[:, None]
        fill_variance = FILL_VARIANCE_SHARE * (self.fill_variance @ relevance[..., None])
        norm = coordinates.square().sum(-1, keepdim=True) + fill_variance + 5e-4
        return torch.cat([coordinates, norm, torch.ones_like(norm)], -1)


@dataclass(frozen=True)
class Ridge:
    relevance: Tensor  # (targets, columns), summing to one
    keys: Tensor  # (targets, keys, columns + 2): the embedded rows that observe each target, then padding
    counts: list[int]  # of each target's keys
    coefficients: Tensor  # (targets, keys, outputs), zero at padding

    def predict(self, points: Points) -> Tensor:
        queries = points.embedded(self.relevance)
        parts = [
            weighted_sums(_laplace(_distance(queries[keys[0]], self.keys[keys])), self.coefficients[keys])
            for keys in _key_blocks(self.counts, queries.shape[1])
        ]
        return torch.cat(parts)

    def slopes(self, inputs: Tensor) -> Tensor:
        """The first output's squared slope along each of the keys' `inputs`, summed: how much that input matters."""
        slopes = torch.zeros_like(inputs)
        for keys in _key_blocks(self.counts, max(self.counts)):
            distance = _distance(self.keys[keys], self.keys[keys])
            pull = _laplace(distance.clone()).div_(distance).mul_(self.coefficients[keys][:, None, :, 0].contiguous())
            pull.diagonal(0, -2, -1).zero_()
            slopes[keys] = pull @ inputs[keys] - pull.sum(-1, keepdim=True) * inputs[keys]
        real = torch.arange(inputs.shape[1]) < torch.tensor(self.counts)[:, None]
        return (slopes.square_() * real[..., None]).sum(1) * self.relevance**2


def _solve(embedded: Tensor, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Return the coefficients of exact ridges, and their leave-one-out predictions."""
    real = noise.isfinite()
    counts = real.sum(1).tolist()
    diagonal = 1 + noise.nan_to_num(posinf=0.0)
    coefficients = outputs * real[..., None]
    for keys in _key_blocks(counts, max(counts)):
        kernel = _laplace(_distance(embedded[keys], embedded[keys]))
        if min(counts[keys[0]]) < kernel.shape[-1]:
            kernel.mul_(real[keys][..., None].float()).mul_(real[keys][:, None].float())
        kernel.diagonal(0, -2, -1).copy_(diagonal[keys])
        root = torch.linalg.cholesky(kernel)
        halfway = torch.linalg.solve_triangular(root, coefficients[keys], upper=False)
        coefficients[keys] = torch.linalg.solve_triangular(root.mT, halfway, upper=True)
        diagonal[keys] = inverse_diagonal(root)
    return coefficients, outputs - coefficients / diagonal[..., None]


def fit_ridge(points: Points, outputs: Tensor, noise: Tensor, relevance: Tensor, most: int) -> tuple[Ridge, Tensor]:
    """Regress `outputs` (targets, keys, outputs) on the keys, and also return the leave-one-out predictions.

    Infinite `noise` marks the padding after the keys. A target with over `most` keys gets the mean of ridges on
    disjoint parts of them, each penalised as lightly as the whole would be: divide-and-conquer kernel regression.
    """
    embedded = points.embedded(relevance)
    counts = noise.isfinite().sum(1).tolist()
    if max(counts) <= most:
        coefficients, left_out = _solve(embedded, outputs, noise)
        return Ridge(relevance, embedded, counts, coefficients), left_out
    coefficients, left_out = torch.zeros_like(outputs), torch.zeros_like(outputs)
    for target, count in enumerate(counts):
        parts = -(-count // most) or 1
        dealt = torch.arange(count + -count % parts or 1).view(-1, parts).T  # (parts, keys), running past the last
        real, own = dealt < count, dealt.clamp(max=count - 1)
        light = (noise[target, own] / parts).masked_fill(~real, torch.inf)
        solved, exact = _solve(embedded[target, own], outputs[target, own], light)
        part, key = real.nonzero()[:, 0], dealt[real]
        apart = outputs.new_zeros(count, parts, outputs.shape[-1]).index_put_((key, part), solved[real])
        keys = embedded[target, :count]
        predicted = weighted_sums(_laplace(_distance(keys, keys)), apart.flatten(1)).view_as(apart)
        coefficients[target, :count] = apart.mean(1)
        left_out[target, :count] = predicted.index_put_((key, part), exact[real]).mean(1)
    return Ridge(relevance, embedded, counts, coefficients), left_out


def _key_blocks(counts: list[int], queries: int) -> list[tuple[slice, slice]]:
    """Blocks of targets, each with as many keys as it needs."""
    return [(targets, slice(max(1, *counts[targets]))) for targets in blocks(len(counts), queries * max(counts))]


def _distance(queries: Tensor, keys: Tensor) -> Tensor:
    """Between embedded rows, in one product."""
    queries = torch.cat([-2 * queries[..., :-2], queries[..., -1:], queries[..., -2:-1]], -1)
    return (queries @ keys.mT).clamp_(min=1e-3).sqrt_()


def _laplace(distance: Tensor) -> Tensor:
    """In place."""
    return distance.mul_(-LOG2_E / LENGTH).exp2_()


@dataclass(frozen=True)
class Kernels:
    """Two passes; the first one's slopes weight the second's inputs."""

    passes: tuple[Ridge, Ridge]
    context: Tensor  # (targets, context rows, 2 × outputs): the drafts of the context's own cells

    @property
    def relevance(self) -> Tensor:
        return self.passes[1].relevance

    def predict(self, points: Points) -> Tensor:
        return torch.cat([ridge.predict(points) for ridge in self.passes], -1)


def normalised(relevance: Tensor) -> Tensor:
    return relevance / (relevance.sum(-1, keepdim=True) + 1e-8)


def fit_kernels(
    points: Points, outputs: Tensor, variance: Tensor, relevance: Tensor, solved: Solutions, most: int
) -> Kernels:
    """`outputs` (targets, rows, outputs) is NaN where the target is missing; `variance` is the linear draft's."""
    observed = ~outputs[..., 0].isnan()
    known = outputs.nan_to_num()
    typical = (variance * observed).sum(1, keepdim=True) / observed.sum(1, keepdim=True).clamp(min=1)
    noise = ((1 + variance / typical.clamp(min=1e-6)) / 2).masked_fill(~observed, torch.inf)
    keys = true_first(observed)
    pilot = keys[:, : max(min(PILOT_KEYS, most), PILOT_KEYS_A_COLUMN * relevance.shape[-1])]
    first, first_drafts = _fit_pass(points, pilot, known, NOISE[0] * noise, relevance, solved.within("pilot"), most)
    (slopes,) = solved.tensors("slopes", lambda: [first.slopes(take_rows(points.inputs, pilot))])
    learned = normalised(normalised(slopes**0.75) + 0.1 * relevance)
    second, second_drafts = _fit_pass(points, keys, known, NOISE[1] * noise, learned, solved, most)
    return Kernels((first, second), torch.cat([first_drafts, second_drafts], -1))


def _fit_pass(
    rows: Points, keys: Tensor, outputs: Tensor, noise: Tensor, relevance: Tensor, solved: Solutions, most: int
) -> tuple[Ridge, Tensor]:
    """A ridge on the rows at `keys`, and its draft of every row: a key is left out, and the rest are queries."""
    noise = take_rows(noise, keys)
    points = rows.take(keys)
    real = noise.isfinite()

    def solve() -> tuple[Tensor, Tensor]:
        ridge, left_out = fit_ridge(points, take_rows(outputs, keys), noise, relevance, most)
        targets = torch.arange(len(keys))[:, None]
        is_key = torch.zeros(outputs.shape[:2], dtype=torch.bool)
        is_key[targets, keys] = real
        queries = true_first(~is_key)
        drafts = torch.empty_like(outputs)
        drafts[targets, queries] = ridge.predict(rows.take(queries))
        drafts[is_key] = left_out[real]
        return ridge.coefficients, drafts

    coefficients, drafts = solved.tensors("kernel", solve)
    return Ridge(relevance, points.embedded(relevance), real.sum(1).tolist(), coefficients), drafts
