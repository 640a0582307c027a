"""The neighbour draft: for each column, the nearest context rows that observe it.

Distance runs over the cells that the asking row observes. Weights are a smooth function of
distance, so tied neighbours count alike and the order of rows cannot matter.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .kernel import blocks

NEAR, FAR = 3, 16
ABSENT = 1e4  # the distance to a row that cannot serve


@dataclass(frozen=True)
class Neighbours:
    filled: Tensor  # (batch, context rows, columns)
    doubt: Tensor  # (batch, context rows, columns): the variance of the fills
    outputs: Tensor  # (batch, context rows, columns, 2): value and linear residual, NaN if missing
    relevance: Tensor  # (batch, target columns, input columns)

    def predict(self, inputs: Tensor, own: bool) -> Tensor:
        """(batch, rows, columns, 7): value and residual at two bandwidths, then three signs of trust."""
        batch, rows, columns = inputs.shape
        size = batch * rows * self.filled.shape[1]
        parts = [self._predict(inputs, targets, own) for targets in blocks(columns, size)]
        return torch.cat(parts, 1).transpose(1, 2)

    def _predict(self, inputs: Tensor, targets: slice, own: bool) -> Tensor:
        outputs = self.outputs[:, :, targets].transpose(1, 2)  # (batch, targets, context rows, 2)
        known = inputs.nan_to_num()[:, None]
        weights = self.relevance[:, targets, None] * ~inputs.isnan()[:, None]
        weights = weights / (weights.sum(-1, keepdim=True) + 0.01)
        asked = torch.cat([weights, -2 * weights * known, (weights * known**2).sum(-1, keepdim=True)], -1)
        keys = torch.cat([self.filled**2 + self.doubt, self.filled, torch.ones_like(self.filled[..., :1])], -1)
        distance = (asked @ keys.mT[:, None]).clamp_(min=0).add_(ABSENT * outputs[..., None, :, 0].isnan())
        if own:
            distance.diagonal(0, -2, -1).fill_(ABSENT)
        nearest = distance.topk(min(FAR, distance.shape[-1]), largest=False).values
        first = nearest[..., :1]
        reach = torch.where(nearest < ABSENT / 2, nearest, first).cummax(-1).values
        outputs = outputs.nan_to_num()
        outputs = torch.cat([outputs, outputs[..., :1] ** 2], -1)
        distance -= first
        near, far = (
            (distance * (-2.5 / (edge - 0.97 * first + 2e-3))).clamp_(min=-40).softmax(-1) @ outputs
            for edge in (reach[..., :NEAR][..., -1:], reach[..., -1:])
        )
        spread = (far[..., 2:] - far[..., :1] ** 2).clamp(min=0).add(1e-3).sqrt()
        found = torch.cat([near[..., :2], far[..., :2]], -1) * (first < ABSENT / 2)
        gaps = (torch.cat([first, reach[..., -1:]], -1).clamp(max=20) + 2e-3).log()
        return torch.cat([found, spread, gaps], -1)
