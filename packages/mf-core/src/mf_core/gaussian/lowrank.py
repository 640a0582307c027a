"""The low-rank draft: variational factor analysis with a learned prior on the loadings."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..base import invert
from .conditioning import Conditional, Rows, condition, moments_of
from .fitting import spikes_of

RANK = 8
SWEEPS = 14
NOISE_PRIOR = 4.0  # pseudo-cells that pull a column's noise toward the pooled noise


@dataclass(frozen=True)
class LowRank:
    moments: Tensor  # (batch, columns + 1, columns + 1)
    leverage: Tensor  # (batch, rows, columns): a context cell's pull on its column's loadings

    def predict(self, rows: Rows, siblings: Tensor | None, own: bool) -> Conditional:
        draft = condition(rows, self.moments, siblings)
        if not own:
            return draft
        inflation = 1 / (1 - self.leverage).clamp(min=0.1)
        mean = draft.mean - (rows.values - draft.mean).nan_to_num() * (inflation - 1)
        return Conditional(mean, draft.variance, draft.slopes)


def second_moment(mean: Tensor, covariance: Tensor) -> Tensor:
    return mean[..., None] * mean[..., None, :] + covariance


def pooled(weights: Tensor, matrices: Tensor) -> Tensor:
    """Return weighted sums of small matrices: (…, m, n) with (…, n, k, k) gives (…, m, k, k)."""
    return (weights @ matrices.flatten(-2)).unflatten(-1, matrices.shape[-2:])


def posterior(precision: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
    """Return a Gaussian's mean and covariance from its natural parameters."""
    covariance = invert(precision)
    return (covariance * pull[..., None, :]).sum(-1), covariance


def _initial_scores(known: Tensor, rank: int) -> Tensor:
    """Return principal components; directions that tie at the cut, or carry nothing, start at zero."""
    strengths, directions = torch.linalg.eigh(spikes_of(known.mT @ known, rank, torch.zeros(())))
    scores = known @ directions[..., -rank:]
    variance = scores.square().mean(1, keepdim=True) + 1e-9
    return scores / variance.sqrt() * (strengths[:, None, -rank:] / (variance * known.shape[1]))


def fit_low_rank(values: Tensor, sweeps: int = SWEEPS) -> LowRank:
    _, rows, columns = values.shape
    rank = max(1, min(RANK, columns - 1, rows - 1))
    loadings, noise, leverage = fit_loadings(values, _initial_scores(values.nan_to_num().double(), rank), sweeps)
    covariance = loadings[..., 1:] @ loadings[..., 1:].mT + noise.diag_embed()
    return LowRank(moments_of(covariance, loadings[..., 0]), leverage.float())


def fit_loadings(values: Tensor, start: Tensor, sweeps: int = SWEEPS) -> tuple[Tensor, Tensor, Tensor]:
    """Return each column's mean and loadings, its noise, and each cell's leverage, from first scores."""
    observed = (~values.isnan()).double()
    known = values.nan_to_num().double()
    batch, _, columns = values.shape
    rank = start.shape[-1]
    identity = torch.eye(rank + 1).double()
    count = observed.sum(1)
    # The first score is a constant 1, whose loading is the column's mean.
    scores = pad(start, (1, 0), value=1.0)
    gram = pooled(observed.mT, second_moment(scores, torch.zeros(())))
    prior_mean = known.new_zeros(batch, 1, rank + 1)
    prior_covariance = (identity / 4).expand(batch, -1, -1)
    precision = known.new_full((batch, columns), 3.0)
    for sweep in range(sweeps):
        prior = torch.linalg.inv(prior_covariance)
        cross = known.mT @ scores
        loadings, loading_covariance = posterior(
            gram * precision[..., None, None] + prior[:, None], cross * precision[..., None] + prior_mean @ prior
        )
        loading_moments = second_moment(loadings, loading_covariance)
        misfit = known.square().sum(1) - 2 * (cross * loadings).sum(-1) + (gram * loading_moments).sum((-1, -2))
        typical = misfit.sum(1, keepdim=True) / count.sum(1, keepdim=True).clamp(min=1) + 1e-4
        if sweep == sweeps - 1:
            squares = second_moment(scores, torch.zeros(())).flatten(2)
            leverage = observed * precision[:, None] * (squares @ loading_covariance.flatten(2).mT)
        precision = (count + NOISE_PRIOR) / (misfit + NOISE_PRIOR * typical)

        weighted = loading_moments * precision[..., None, None]
        pull = known @ (loadings[..., 1:] * precision[..., None]) - observed @ weighted[..., 1:, 0]
        means, spread = posterior(pooled(observed, weighted[..., 1:, 1:]).add_(identity[1:, 1:]), pull)
        scores = pad(means, (1, 0), value=1.0)
        score_moments = pad(spread, (1, 0, 1, 0)).addcmul_(scores[..., None], scores[..., None, :])

        # Whitening the scores, and turning the loadings to match, speeds convergence many times.
        root = torch.linalg.cholesky(score_moments.mean(1) + 1e-9 * identity)
        whiten = torch.linalg.inv(root)
        scores = scores @ whiten.mT
        gram = whiten[:, None] @ pooled(observed.mT, score_moments) @ whiten[:, None].mT
        loadings = loadings @ root
        loading_covariance = root[:, None].mT @ loading_covariance @ root[:, None]
        prior_mean = loadings.sum(1, keepdim=True) / (columns + 1)
        centred = loadings - prior_mean
        prior_covariance = (centred.mT @ centred + loading_covariance.sum(1) + 0.1 * identity) / (columns + 1)
    return loadings, 1 / precision + loading_covariance.diagonal(0, -2, -1).sum(-1), leverage
