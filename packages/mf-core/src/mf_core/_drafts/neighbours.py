"""The neighbour draft: for each column, the nearest context rows that observe it.

Distance runs over the cells that the asking row observes. Weights are a smooth function of
distance, so tied neighbours count alike.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._tensors import blocks, take_rows, true_first

NEAR, FAR = 3, 16
ABSENT = 1e4  # the distance to a row that cannot serve
HEATS = 96  # among more than twice as many rows, only the winners of this many heats are ranked


@dataclass(frozen=True)
class Neighbours:
    filled: Tensor  # (batch, context rows, columns)
    doubt: Tensor  # (batch, context rows, columns): the variance of the fills
    outputs: Tensor  # (batch, context rows, columns, 2): value and linear residual, NaN if missing
    relevance: Tensor  # (batch, target columns, input columns)

    def predict(self, inputs: Tensor, own: bool) -> Tensor:
        """(batch, rows, columns, 7): value and residual at two bandwidths, then three signs of trust."""
        batch, rows, columns = inputs.shape
        keys = pad(torch.cat([self.filled**2 + self.doubt, self.filled], -1), (0, 1), value=1.0)
        size = batch * rows * keys.shape[1]
        parts = [self._predict(inputs, keys, targets, own) for targets in blocks(columns, size)]
        return torch.cat(parts, 1).transpose(1, 2)

    def _predict(self, inputs: Tensor, keys: Tensor, targets: slice, own: bool) -> Tensor:
        outputs = self.outputs[:, :, targets].transpose(1, 2).flatten(0, 1)  # (batch × targets, context rows, 2)
        serving = true_first(~outputs[..., 0].isnan())
        outputs = take_rows(outputs, serving)
        keys = take_rows(keys, serving.reshape(len(keys), -1)).view(*serving.shape, -1)
        keys = torch.cat([keys, ABSENT * outputs[..., :1].isnan()], -1)
        known = inputs.nan_to_num()[:, None]
        weights = self.relevance[:, targets, None] * ~inputs.isnan()[:, None]
        weights = weights / (weights.sum(-1, keepdim=True) + 0.01)
        asked = torch.cat([weights, -2 * weights * known, (weights * known**2).sum(-1, keepdim=True)], -1)
        distance = pad(asked, (0, 1), value=1.0).flatten(0, 1) @ keys.mT
        if own:
            distance[torch.arange(len(serving))[:, None], serving, torch.arange(serving.shape[1])] = ABSENT
        return _average(distance, outputs.nan_to_num()).unflatten(0, (len(inputs), -1))


def _average(distance: Tensor, outputs: Tensor) -> Tensor:
    nearest = _nearest(distance)
    first = nearest[..., :1]
    reach = torch.where(nearest < ABSENT / 2, nearest, first).cummax(-1).values
    outputs = pad(torch.cat([outputs, outputs[..., :1] ** 2], -1), (0, 1), value=1.0)
    distance -= first
    near, far = (
        (distance * (-2.5 / (edge - 0.97 * first + 2e-3))).clamp_(-40, 0).exp_() @ outputs
        for edge in (reach[..., :NEAR][..., -1:], reach[..., -1:])
    )
    near, far = near / near[..., -1:], far / far[..., -1:]
    spread = (far[..., 2:3] - far[..., :1] ** 2).clamp(min=0).add(1e-3).sqrt()
    found = torch.cat([near[..., :2], far[..., :2]], -1) * (first < ABSENT / 2)
    gaps = (torch.cat([first, reach[..., -1:]], -1).clamp(max=20) + 2e-3).log()
    return torch.cat([found, spread, gaps], -1)


def _nearest(distance: Tensor) -> Tensor:
    """The least distances, ascending. They only set bandwidths, so it is no harm that a heat hides its runner-up."""
    if distance.shape[-1] > 2 * HEATS:
        winners, *rounds = distance.split(HEATS, -1)
        distance = winners.clone()
        for rivals in rounds:
            distance[..., : rivals.shape[-1]].clamp_(max=rivals)
    return distance.topk(min(FAR, distance.shape[-1]), largest=False).values.clamp(min=0)
