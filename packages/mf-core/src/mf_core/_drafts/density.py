"""The density draft: a Student-t bump on every context row, all sharing one learned shape.

It follows clusters and replicates through any pattern of gaps. The shape is fitted by EM, each
row being explained by the other rows' bumps.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .kernel import blocks

FREEDOM = 8.0
SHRINK = 0.25  # the bumps start as this share of the rows' covariance
STEPS = 3
LEARN_UP_TO = 48  # columns; past this the shape is too costly and too noisy to learn
EXCLUDED = -1e4  # a log weight


@dataclass(frozen=True)
class Density:
    centres: Tensor  # (batch, context rows, columns), gaps filled
    observed: Tensor  # (batch, context rows, columns)
    shape: Tensor  # (batch, columns, columns)

    def predict(self, values: Tensor, siblings: Tensor | None, own: bool) -> Tensor:
        """(batch, rows, columns, 3): the mean, its spread, and the weight of the heaviest bump."""
        chunks = blocks(values.shape[1], self.centres.numel())
        return torch.cat([self._predict(values[:, rows], siblings, rows.start if own else None) for rows in chunks], 1)

    def _predict(self, values: Tensor, siblings: Tensor | None, first_row: int | None) -> Tensor:
        observed, known = ~values.isnan(), values.nan_to_num()
        identity = torch.eye(values.shape[-1])
        precision = _observed_precision(self.shape, observed)
        if siblings is None:
            variance = 1 / precision.diagonal(0, -2, -1).masked_fill(~observed, 1.0)
            leave_out = precision * variance[..., None]
        else:
            inverse = torch.linalg.inv(precision * siblings[:, None] + identity * ~observed[..., None])
            variance, leave_out = inverse.diagonal(0, -2, -1), inverse @ precision
        regress = identity - self.shape[:, None] @ precision
        variance = torch.where(observed, variance, (regress * self.shape[:, None]).sum(-1))

        def apply(operator: Tensor) -> Tensor:
            """The operator on each row's offset from each centre: (batch, rows, columns, centres)."""
            operator = operator.float()
            own_part = (operator * known[..., None, :]).sum(-1).flatten(1)[..., None]
            return torch.baddbmm(own_part, operator.flatten(1, 2), self.centres.mT, alpha=-1).unflatten(
                1, (-1, len(identity))
            )

        errors, pulls = apply(torch.where(observed[..., None], leave_out, regress)), apply(precision)
        distance = (known[..., None, :] @ pulls)[:, :, 0] - (pulls * self.centres.mT[:, None]).sum(2)
        # A cell's own term, with its siblings', is taken out of the distance that weights its bumps.
        own_term, left_out = pulls.mul_(errors), observed.float()
        if siblings is not None:
            own_term, left_out = siblings[:, None].float() @ own_term, left_out @ siblings.float()
        used = observed.sum(-1, keepdim=True) - left_out
        score = _log_bump(own_term.neg_().add_(distance[:, :, None]), used[..., None])
        # A centre that lacks the column may have been filled from this very cell.
        score += EXCLUDED * ~self.observed.mT[:, None]
        if first_row is not None:
            score.diagonal(first_row, 1, 3).fill_(3 * EXCLUDED)
        weights = _weights(score)
        heaviest = weights.amax(-1)
        weighted = weights.mul_(errors)
        error = weighted.sum(-1)
        scatter = (weighted.mul_(errors).sum(-1) - error**2).clamp(min=0)
        return torch.stack([known - error, (scatter + variance.float().clamp(min=1e-6)).sqrt(), heaviest], -1)


def fit_density(values: Tensor, fills: Tensor, covariance: Tensor) -> Density:
    observed, known = ~values.isnan(), values.nan_to_num()
    _, rows, columns = values.shape
    centres, start = torch.where(observed, values, fills), SHRINK * covariance
    shape = start
    for _ in range(STEPS if columns <= LEARN_UP_TO and rows > 1 else 0):
        precision = _observed_precision(shape, observed)
        squares = (centres[..., None] * centres[..., None, :]).flatten(2)
        pull = (precision.float() * known[..., None, :]).sum(-1)
        distance = (
            (pull * known).sum(-1, keepdim=True) - 2 * pull @ centres.mT + precision.float().flatten(2) @ squares.mT
        )
        score = _log_bump(distance, observed.sum(-1, keepdim=True))
        score.diagonal(0, 1, 2).fill_(EXCLUDED)
        weights = _weights(score)
        local = (weights @ centres).double()
        offset = known - local
        scatter = (weights.double() @ squares.double()).unflatten(-1, (columns, columns))
        scatter += offset[..., None] * offset[..., None, :] - local[..., None] * local[..., None, :]
        regress = shape[:, None] @ precision
        expected = regress @ (scatter @ regress.mT - shape[:, None]) + shape[:, None]
        shape = (0.85 * expected.sum(1) + columns * start) / (rows + columns)
        shape = (shape + shape.mT) / 2 + 1e-4 * torch.eye(columns)
        centres = torch.where(observed, values, (local + (regress * offset[..., None, :]).sum(-1)).float())
    return Density(centres, observed, shape)


def _observed_precision(shape: Tensor, observed: Tensor) -> Tensor:
    both = observed[..., None] & observed[..., None, :]
    return torch.linalg.inv(torch.where(both, shape[:, None], torch.eye(shape.shape[-1]).double())) * both


def _log_bump(squared_distance: Tensor, dimensions: Tensor) -> Tensor:
    """Up to a constant, and in place."""
    return squared_distance.clamp_(min=0).add_(FREEDOM).log_().mul_(-(FREEDOM + dimensions) / 2)


def _weights(score: Tensor) -> Tensor:
    """A softmax that never reaches denormal numbers, which are very slow on a CPU."""
    return score.sub_(score.amax(-1, keepdim=True)).clamp_(min=-40).softmax(-1)
