"""The Gaussian draft: row moments fitted by EM and shrunk toward a structured target."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .conditioning import Conditional, Rows, condition, expected_scatter, moments_of

Target = Callable[[Tensor], Tensor]  # a covariance estimate to the covariance it is shrunk toward


@dataclass(frozen=True)
class Gaussian:
    moments: Tensor  # (batch, columns + 1, columns + 1)
    share: Tensor  # (batch, context rows, 1): the weight of each in the moments

    @property
    def covariance(self) -> Tensor:
        return self.moments[:, :-1, :-1] - self.moments[:, :-1, -1:] * self.moments[:, -1:, :-1]

    def predict(self, rows: Rows, siblings: Tensor | None, own: bool) -> Conditional:
        return condition(rows, self.moments, siblings, self.share if own else 0.0)


def fit_gaussian(
    rows: Rows, start: Tensor, target: Target, strength: float, steps: int, freedom: float | None = None
) -> Gaussian:
    """Fit by EM from the moments `start`, with the target counting as `strength` rows."""
    count = rows.known.shape[1]
    moments = start
    for _ in range(steps):
        scatter, weights = expected_scatter(rows, moments, freedom)
        prior = moments_of(target(scatter[:, :-1, :-1] / count))
        moments = (scatter + strength * prior) / (count + strength)
    return Gaussian(moments, weights / (count + strength))


def pairwise_correlation(values: Tensor) -> Tensor:
    """Return a first estimate for standardised columns; it need not be positive definite."""
    observed = (~values.isnan()).double()
    known = values.nan_to_num().double()
    correlation = (known.mT @ known / (observed.mT @ observed + 2)).clamp(-1, 1)
    correlation.diagonal(0, -2, -1).fill_(1)
    return correlation


def factor_target(covariance: Tensor, rank: int, ridge: float = 0.0) -> Tensor:
    """Return a few factors plus per-column noise, mixed with a share `ridge` of the identity."""
    columns = covariance.shape[-1]
    rank = max(1, min(rank, columns // 3))
    total = covariance.diagonal(0, -2, -1).clamp(min=1e-2)
    noise = total / 2
    for _ in range(2):
        root = noise.sqrt()
        spikes = spikes_of(covariance / root[..., None] / root[..., None, :], rank, torch.ones(()))
        shared = spikes * root[..., None] * root[..., None, :]
        noise = (total - shared.diagonal(0, -2, -1)).clamp(min=0.02 * total)
    return (1 - ridge) * (shared + noise.diag_embed()) + ridge * torch.eye(columns)


def spikes_of(covariance: Tensor, rank: int, floor: Tensor) -> Tensor:
    """Return the part of the leading `rank` eigenvalues above `floor`.

    The floor rises to the first eigenvalue left out, so tied directions are treated alike.
    """
    strengths, directions = torch.linalg.eigh(covariance)
    if rank < strengths.shape[-1]:
        margin = (strengths - strengths[..., -rank - 1, None]) / strengths[..., -1:].clamp(min=1e-12)
        strengths = floor + (strengths - floor) * (1e3 * margin).clamp(0, 1)
    return directions * (strengths - floor).clamp(min=0)[..., None, :] @ directions.mT


def trusted_strength(eigenvalues: Tensor, aspect: float) -> Tensor:
    """Return what a sample eigenvalue over unit noise is worth along its own, imperfect, direction.

    Under the spiked covariance model: the factor's true variance, times its squared cosine with that direction.
    """
    excess = (eigenvalues - 1 - aspect).clamp(min=2 * aspect**0.5)
    spike = (excess + (excess**2 - 4 * aspect).clamp(min=0).sqrt()) / 2
    return (spike**2 - aspect).clamp(min=0) / (spike + aspect)


def factor_penalty(aspect: float) -> float:
    """Return the likelihood that the strongest factor in pure noise gains, at this ratio of columns to rows."""
    edge = (1 + aspect**0.5) ** 2
    return edge - 1 - math.log(edge)
