"""Covariance targets for an ordered axis: a free level, a smooth process and noise.

The level's variance is so large that no draft depends on a constant added to a row.
Likelihoods are therefore taken over first differences.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...gaussian.fitting import factor_penalty, trusted_strength

LEVEL_VARIANCE = 1e3
FACTORS = 5


@lru_cache(maxsize=4)
def _candidates(periods: int) -> tuple[Tensor, Tensor, Tensor]:
    """Kernels, the maps that whiten a row's differences under them, and log-determinants."""
    time = torch.arange(periods).double()
    lag = (time[:, None] - time).abs()
    shapes = [memory**lag for memory in (0.3, 0.6, 0.8, 0.92, 0.99)]
    shapes += [(1 + lag / span) * (-lag / span).exp() for span in (3, 10, 40)]
    noises = (0.8, 0.4, 0.12, 0.03, 0.004, 0.0003)
    kernels = torch.stack([shape + noise / (1 - noise) * (lag == 0) for shape in shapes for noise in noises])
    difference = torch.eye(periods).double().diff(dim=0)
    root = torch.linalg.cholesky(difference @ kernels @ difference.T)
    whiten = torch.linalg.solve_triangular(root, difference, upper=False)
    return kernels, whiten, 2 * root.diagonal(0, -2, -1).log()


def stationary_target(values: Tensor) -> Tensor:
    """The likeliest kernel, judged on each row's run of cells up to its first gap."""
    kernels, whiten, log_variance = _candidates(values.shape[-1])
    run = (~values.isnan()).double().cumprod(-1)[..., 1:]
    count = run.sum((1, 2))[:, None]
    innovations = values.nan_to_num().double()[:, None] @ whiten.mT  # (batch, kernels, rows, periods - 1)
    size = ((innovations**2 * run[:, None]).sum((2, 3)) + 0.01) / (count + 0.01)
    cost = count * size.log() + run.sum(1) @ log_variance.T
    return _average(cost[..., None], kernels, size[..., None]) + LEVEL_VARIANCE


def factored_target(covariance: Tensor, rows: int) -> Tensor:
    """Free factors over the kernel that best explains what they leave."""
    periods = covariance.shape[-1]
    kernels, whiten, log_variance = _candidates(periods)
    ranks = torch.arange(min(FACTORS, (periods - 1) // 3, rows // 4) + 1)
    aspect = periods / rows
    strengths = torch.linalg.eigvalsh(whiten @ covariance[:, None] @ whiten.mT).clamp(min=1e-9).flip(-1)
    leading = pad(strengths.log().cumsum(-1), (1, 0))[..., ranks]  # (batch, kernels, ranks)
    size = pad(strengths, (0, 1)).flip(-1).cumsum(-1).flip(-1)[..., ranks] / (periods - 1 - ranks).clamp(min=1) + 1e-6
    # A factor must gain more likelihood than the greatest eigenvalue of pure noise would.
    penalty = factor_penalty(aspect) * ranks
    cost = log_variance.sum(-1, keepdim=True) + (periods - 1 - ranks) * size.log() + leading + penalty
    kernel = _average(rows * cost, kernels, size * rows / (rows - ranks)) + LEVEL_VARIANCE
    root = torch.linalg.cholesky(kernel)
    inverse = torch.linalg.inv(root)
    strengths, directions = torch.linalg.eigh(inverse @ covariance @ inverse.mT)
    factors = root @ directions
    return kernel + factors * trusted_strength(strengths, aspect)[:, None] @ factors.mT


def _average(cost: Tensor, kernels: Tensor, sizes: Tensor) -> Tensor:
    """A tempered posterior mean; unlike the best kernel alone, it is continuous in the data.

    `cost` and `sizes` are (batch, kernels, variants).
    """
    belief = (-cost / 8).flatten(1).softmax(-1).view_as(cost)
    return torch.tensordot((belief * sizes).sum(-1), kernels, 1)
