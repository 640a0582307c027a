"""Features of each column's observed distribution, which can show that its gaps depend on their own values.

Censoring leaves an abrupt edge, and the loss of ordinary values leaves a hole. One column may look so by nature, so
the network also sees how far all the columns do.
"""

import torch
from torch import Tensor

LEVELS = 0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0


class Shapes:
    def __init__(self, values: Tensor, drafts: Tensor) -> None:
        """Both are the context's (batch, rows, columns), in standard units; `values` has NaN at its gaps."""
        gaps = values.isnan()
        count = (~gaps).sum(1, keepdim=True)
        ascending = values.sort(1).values
        places = torch.tensor(LEVELS)[:, None] * (count - 1).clamp(min=0)
        quantiles = ascending.gather(1, places.round().long()).nan_to_num()
        # Steps count for more near the middle, since a tail has wide ones by nature.
        rank = (torch.arange(values.shape[1])[:, None] / count.clamp(min=1)).clamp(max=1)
        steps = ascending.diff(dim=1, prepend=ascending[:, :1]).nan_to_num()
        centrality = 4 * rank * (1 - rank)
        widest, place = (steps * centrality**2).max(1, keepdim=True)
        self.hole = (ascending - steps / 2).gather(1, place).nan_to_num()
        distinct = (steps > 0).sum(1, keepdim=True)
        missing = gaps.float().mean(1, keepdim=True)
        inner = quantiles[:, [4]] - quantiles[:, [2]] + 0.1
        unseen = gaps.sum(1, keepdim=True)

        def at_gaps(cells: Tensor) -> Tensor:
            """Return how far the mean at the gaps exceeds that at the observed cells."""
            usual = (cells * ~gaps).sum(1, keepdim=True) / count.clamp(min=1)
            return ((cells - usual) * gaps).sum(1, keepdim=True) / (unseen + 2)

        signs = torch.stack(
            [
                widest,
                (widest * distinct / 8).log1p(),  # a hole among few distinct values is only a step between levels
                ((quantiles[:, [1]] - quantiles[:, [0]]) / inner + 0.03).log(),
                ((quantiles[:, [6]] - quantiles[:, [5]]) / inner + 0.03).log(),
                inner.log(),
                (3 * at_gaps(drafts)).asinh(),
                (6 * at_gaps(drafts.abs())).asinh(),
            ],
            -1,
        )
        weights = (missing * (distinct > 2))[..., None]
        overall = (signs * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + 0.05)
        unevenness = (missing - missing.mean(2, keepdim=True)).abs().mean(2, keepdim=True) * values.shape[1] ** 0.5
        self._columns = {
            "quantiles": quantiles.mT[:, None].asinh(),
            "signs of selection": signs,
            "signs of selection in the grid": overall,
            "unevenness of the columns' gaps": (unevenness[..., None] + 0.05).log() + 1,
        }

    def features(self, mean: Tensor, spread: Tensor) -> dict[str, Tensor]:
        """Return the features by name, for cells with these drafts."""
        return self._columns | {"way to the hole": ((self.hole - mean) / spread).asinh()[..., None]}
