"""The neighbour draft: for each column, the nearest context rows that observe it.

Distance runs over the cells that the asking row observes. Weights are a smooth function of
distance, so tied neighbours count alike.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ...base import LOG2_E, blocks, take_rows, true_first, weighted_sums

NEAR, FAR = 3, 16
ABSENT = 1e4  # the distance to a row that cannot serve
BUCKETS = 96  # among more than twice as many rows, only the nearest in each of this many buckets are ranked


class Neighbours:
    def __init__(self, filled: Tensor, fill_variance: Tensor, outputs: Tensor, relevance: Tensor) -> None:
        """`filled` (batch, rows, columns) is the context, and `fill_variance` the variance of its fills.

        `outputs` (batch, rows, columns, 2) holds each cell's value and linear residual, NaN if missing.
        `relevance` is (batch, target columns, input columns).
        """
        outputs = outputs.transpose(1, 2).flatten(0, 1)
        serving = true_first(~outputs[..., 0].isnan())
        self.serving = serving.unflatten(0, relevance.shape[:2])  # (batch, targets, the most that observe one)
        self.outputs = take_rows(outputs, serving).unflatten(0, relevance.shape[:2])
        self.counts = (~self.outputs[..., 0].isnan()).sum(-1).amax(0).clamp(min=1).tolist()
        self.keys = pad(torch.cat([filled**2 + fill_variance, filled], -1), (0, 2), value=1.0)
        self.relevance = relevance

    def predict(self, inputs: Tensor, own: bool) -> Tensor:
        """(batch, rows, columns, 7): value and residual at two bandwidths, then three signs of trust."""
        batch, rows, columns = inputs.shape
        size = batch * max(rows, columns) * max(self.counts)
        return torch.cat([self._predict(inputs, targets, own) for targets in blocks(columns, size)], 1).transpose(1, 2)

    def _predict(self, inputs: Tensor, targets: slice, own: bool) -> Tensor:
        index = slice(None), targets, slice(max(self.counts[targets]))
        serving, outputs = self.serving[index].flatten(0, 1), self.outputs[index].flatten(0, 1)
        keys = take_rows(self.keys, serving.reshape(len(inputs), -1)).view(*serving.shape, -1)
        keys[..., -1] = ABSENT * outputs[..., 0].isnan()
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
    wide, narrow = (edge - 0.97 * first + 2e-3 for edge in (reach[..., -1:], reach[..., :NEAR][..., -1:]))
    scores = distance.mul_(-2.5 * LOG2_E / wide).clamp_(-58, 0)
    far = weighted_sums(scores.exp2(), outputs)
    near = weighted_sums(scores.mul_(wide / narrow).clamp_(min=-58).exp2_(), outputs)
    near, far = near / near[..., -1:], far / far[..., -1:]
    spread = (far[..., 2:3] - far[..., :1] ** 2).clamp(min=0).add(1e-3).sqrt()
    found = torch.cat([near[..., :2], far[..., :2]], -1) * (first < ABSENT / 2)
    gaps = (torch.cat([first, reach[..., -1:]], -1).clamp(max=20) + 2e-3).log()
    return torch.cat([found, spread, gaps], -1)


def _nearest(distance: Tensor) -> Tensor:
    """The least distances, ascending. They only set bandwidths, so it is no harm that a bucket hides its runner-up."""
    if distance.shape[-1] > 2 * BUCKETS:
        rounds, spare = divmod(distance.shape[-1], BUCKETS)
        whole, rest = distance.split([rounds * BUCKETS, spare], -1)
        distance = whole.unflatten(-1, (rounds, BUCKETS)).amin(-2)
        distance[..., :spare].clamp_(max=rest)
    return torch.from_numpy(np.sort(distance.numpy())[..., :FAR]).clamp(min=0)  # faster than torch's topk
