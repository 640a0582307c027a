"""Covariance targets for an ordered axis: a free level, a smooth process and noise.

The level's variance is so large that no draft depends on a constant added to a row.
Likelihoods are therefore taken over first differences.
"""

from functools import lru_cache

import torch
from torch import Tensor

from .gaussian import spikes_of

LEVEL_VARIANCE = 1e3
FACTORS = 4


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
    return _average(cost, kernels * size[..., None, None]) + LEVEL_VARIANCE


def factored_target(covariance: Tensor, rows: int) -> Tensor:
    """A few free factors over the kernel that best explains what they leave."""
    periods = covariance.shape[-1]
    kernels, whiten, log_variance = _candidates(periods)
    rank = min(FACTORS, (periods - 1) // 3, rows // 4)
    white = whiten @ covariance[:, None] @ whiten.mT
    strengths = torch.linalg.eigvalsh(white).clamp(min=1e-9)
    bulk, leading = strengths.split([periods - 1 - rank, rank], -1)
    size = bulk.mean(-1).nan_to_num() + 1e-6
    cost = log_variance.sum(-1) + bulk.shape[-1] * size.log() + leading.log().sum(-1)
    kernel = _average(rows * cost, kernels * (size * rows / (rows - rank))[..., None, None]) + LEVEL_VARIANCE
    root = torch.linalg.cholesky(kernel)
    inverse = torch.linalg.inv(root)
    # Noise alone lifts sample eigenvalues by about this much.
    floor = torch.tensor(1 + periods / rows)
    return kernel + root @ spikes_of(inverse @ covariance @ inverse.mT, rank, floor) @ root.mT


def _average(cost: Tensor, kernels: Tensor) -> Tensor:
    """A tempered posterior mean; unlike the best kernel alone, it is continuous in the data."""
    return ((-cost / 8).softmax(-1)[..., None, None] * kernels).sum(1)
