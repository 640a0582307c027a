"""What the general expert's network sees of each cell, besides its value."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...base import Solutions
from ...network.axial import Cells
from .drafts import WEAK, Drafter, Drafts
from .shapes import Shapes
from .versions import CURRENT, Version

STACK_PRIOR = 40.0  # the precision of a stacking weight around its prior
FULL_CONTEXT = 600  # rows; counts are capped here, where training ends
EARLY_FOCUS = 0.05  # a panel's gaps are forecasts, so its early periods say little of which draft to trust


class Featuriser:
    """Turns standardised rows into network inputs. `context` holds those of the context itself."""

    def __init__(
        self, values: Tensor, groups: Tensor, periods: bool, solved: Solutions | None = None, version: Version = CURRENT
    ) -> None:
        self.drafter = Drafter(values, groups, periods, solved, version)
        self.shapes = Shapes(values, self.drafter.context.mean) if version.shapes else None
        self.together = (groups[:, :, None] == groups[:, None, :]).float()
        focus = torch.where(self.together[:, -1:].bool() | (not periods), 1.0, EARLY_FOCUS)
        self.columns = _describe_columns(values, self.drafter.context, focus)
        self.stacks, stacked = _fit_stacks(values, self.drafter.context, focus)
        self.context = self._cells(values, self.drafter.context, stacked)

    def predict(self, values: Tensor) -> Cells:
        """Inputs for rows that are not in the context."""
        drafts = self.drafter.predict(values)
        return self._cells(values, drafts, _offsets(drafts)[..., None, :] @ self.stacks[:, None])

    def _cells(self, values: Tensor, drafts: Drafts, stacked: Tensor) -> Cells:
        observed = ~values.isnan()
        mean = drafts.mean
        spread = drafts.spread + 0.01
        candidates = torch.cat([_with_centre(drafts.means), mean[..., None] + stacked[..., 0, :]], -1)
        error = (values - mean).nan_to_num()
        surprise = error / spread
        seen = observed.sum(2, keepdim=True)
        regret = _regret(values, drafts)
        low, high, mode = self.columns.value_summary.unbind(-1)
        siblings = self.together.sum(1, keepdim=True) - 1
        scalars = {
            "draft": mean.asinh(),
            "draft, near the centre": (3 * mean).asinh(),
            "spread": spread.log() + 0.7,
            "error": error.asinh(),
            "surprise": surprise.asinh(),
            "size of the surprise": surprise.square().log1p(),
            "room below": ((mean - low) / spread).asinh() / 2,
            "room above": ((high - mean) / spread).asinh() / 2,
            "way to the mode": ((mode - mean) / spread).asinh(),
            "is the mode": (values == mode).float(),
            "row's share observed": seen / values.shape[2],
            "row's count observed": seen.clamp(max=60).log1p() - 2,
            "row's size of surprise": ((surprise.square().sum(2, keepdim=True) + 1) / (seen + 1)).log(),
            "row's lean": (surprise.asinh().sum(2, keepdim=True) / (seen + 1).sqrt()).clamp(-4, 4),
            "row's size": ((values.nan_to_num().square().sum(2, keepdim=True) + 1) / (seen + 1)).log(),
            "siblings": siblings.log1p(),
            "siblings' share observed": (observed.float() @ self.together - observed.float()) / siblings.clamp(min=1),
        }
        features = {
            "cell": _stacked(scalars),
            "each draft's offset": (candidates - mean[..., None]).mul_(3 / spread[..., None]).asinh_(),
            "each draft's spread": 1.5 * ((drafts.spreads + 0.01) / spread[..., None]).log(),
            "neighbourhood": drafts.neighbourhood * torch.tensor([0.5, 0.5, 2.0]),
            "each draft's regret in the row": 3 * regret.sum(2, keepdim=True) / (seen[..., None] + 4),
            "column": self.columns.features,
            "time": _time_features(values, mean, spread) if self.drafter.periods else torch.zeros(6),
        }
        if self.shapes:
            features |= self.shapes.features(mean, spread)
        joined = torch.cat([part.expand(*values.shape, -1) for part in features.values()], -1)
        return Cells((values / 2).asinh() * 2, joined.clamp_(-8, 8), candidates, spread)


@dataclass(frozen=True)
class _Columns:
    value_summary: Tensor  # (batch, 1, columns, 3): the least, greatest and commonest value
    features: Tensor  # (batch, 1, columns, features)


def _describe_columns(values: Tensor, drafts: Drafts, focus: Tensor) -> _Columns:
    """`focus` (batch, 1, columns) weights the columns in what is said of the whole grid."""
    observed = ~values.isnan()
    known = values.nan_to_num()
    count = observed.sum(1, keepdim=True)

    def average(cells: Tensor) -> Tensor:
        return (cells * observed).sum(1, keepdim=True) / (count + 0.5)

    ascending = values.nan_to_num(torch.inf).mT.contiguous().sort(-1).values
    asked = known.mT.contiguous()
    ties = (torch.searchsorted(ascending, asked, right=True) - torch.searchsorted(ascending, asked)).mT * observed
    most = ties.amax(1, keepdim=True)
    low, high = known.amin(1, keepdim=True), known.amax(1, keepdim=True)
    mode = torch.where((ties == most) & observed, known, high).amin(1, keepdim=True)
    distinct = (observed / ties.clamp(min=1)).sum(1, keepdim=True)
    error = known - drafts.mean
    surprise = error / (drafts.spread + 0.01)
    unseen = values.shape[1] - count
    scalars = {
        "share observed": count / values.shape[1],
        "count observed": count.clamp(max=FULL_CONTEXT).log1p() - 4,
        "grid's width": torch.tensor(min(values.shape[2], 60) / 12).log(),
        "skew": average(known**3).asinh(),
        "kurtosis": (average(known**4) + 0.1).log() - 1,
        "drafts' error": (average(error**2) + 1e-3).log() / 2 + 0.5,
        "mean squared surprise": (average(surprise**2) + 0.05).log(),
        "mean absolute surprise": (average(surprise.abs()) + 0.05).log() * 2,
        "drafts' shrinkage": (4 * average(surprise.asinh() * drafts.mean.asinh())).asinh(),
        "variance explained": (3 * average(known * drafts.mean)).asinh(),
        "grid's variance explained": (8 * average(known * drafts.mean).mean(2, keepdim=True)).asinh(),
        "mode's share": 2 * most / (count + 1),
        "fewness of values": 2 / distinct.clamp(min=1),
        "share distinct": distinct / (count + 1),
        # Gaps whose drafts lean one way are a sign that absence depends on the values.
        "gaps' lean": (3 * (drafts.mean * ~observed).sum(1, keepdim=True) / (unseen + 2)).asinh(),
    }
    misfit = ((known[..., None] - _with_centre(drafts.means)).square() * observed[..., None]).sum(1, keepdim=True)
    slack = (error.square() * observed).sum(1, keepdim=True) + 1e-3
    ratio = ((misfit + (4 * slack / (count + 1))[..., None]) / (slack + 4 * slack / (count + 1))[..., None]).log()
    overall = ((focus / focus.sum(2, keepdim=True))[:, None] @ ratio).expand_as(ratio)
    misfits = {"each draft's here": (4 * ratio).asinh(), "each draft's in the grid": (6 * overall).asinh()}
    return _Columns(torch.stack([low, high, mode], -1), torch.cat([_stacked(scalars), *misfits.values()], -1))


def _stacked(features: dict[str, Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features.values()), -1)


def _with_centre(means: Tensor) -> Tensor:
    """The drafts and the column's mean, which is the best guess where there is no structure."""
    return pad(means, (0, 1))


def _offsets(drafts: Drafts) -> Tensor:
    """What the stacks weigh. EM lets the weak Gaussian feel its own cell, so they would trust it too much."""
    return (_with_centre(drafts.means) - drafts.mean[..., None]).index_fill(-1, torch.tensor(WEAK), 0)


def _regret(values: Tensor, drafts: Drafts) -> Tensor:
    """How much worse than the mix each draft did at each observed cell; zero at gaps."""
    excess = (values[..., None] - drafts.means).square() - (values - drafts.mean).square()[..., None]
    return (excess.nan_to_num() / (drafts.spread[..., None] + 0.01) ** 2).asinh()


def _fit_stacks(values: Tensor, drafts: Drafts, focus: Tensor) -> tuple[Tensor, Tensor]:
    """Ridge regressions of the mix's error on the drafts: one for the grid, then one a column.

    Returns their weights (batch, columns, drafts, 2), and the context's leave-one-out corrections.
    """
    observed = ~values.isnan()
    error = (values - drafts.mean).nan_to_num().double()
    offsets = _offsets(drafts).double()
    typical = (error.square().sum(1, keepdim=True) + 0.01) / (observed.sum(1, keepdim=True) + 0.01) + 1e-4
    weight = observed / (typical + 0.1 * (error.square() + offsets.square().mean(-1)))
    gram = torch.einsum("brc,brck,brcl->bckl", weight, offsets, offsets)
    cross = torch.einsum("brc,brck->bck", weight * error, offsets)[..., None]
    prior = STACK_PRIOR * torch.eye(offsets.shape[-1])
    pooled_gram, pooled_cross = ((part * focus.mT[..., None]).sum(1, keepdim=True) for part in (gram, cross))
    shared = torch.linalg.solve(pooled_gram + prior, pooled_cross)
    inverse = torch.linalg.inv(gram + prior)
    stacks = torch.cat([shared.expand_as(cross), inverse @ (cross + STACK_PRIOR * shared)], -1)
    fitted = offsets[..., None, :] @ stacks[:, None]
    leverage = (weight * torch.einsum("brck,bckl,brcl->brc", offsets, inverse, offsets)).clamp(max=0.9)
    fitted[..., 0, 1] -= leverage / (1 - leverage) * (error - fitted[..., 0, 1])
    return stacks.float(), fitted.float()


def _time_features(values: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """Where a cell stands in time, and what its row last showed."""
    length = values.shape[2]
    observed = ~values.isnan()
    time = torch.arange(length).expand_as(values)
    before = torch.where(observed, time, -1).cummax(2).values
    after = torch.where(observed, time, 2 * length).flip(2).cummin(2).values.flip(2)
    last = values.nan_to_num().gather(2, before.clamp(min=0))
    features = {
        "is a period": torch.ones_like(mean),
        "position": 2 * time / length - 1,
        "time since a value": (time - before).log1p(),
        "nearness of the next value": 1 / (1 + after - time) * (after < length),
        "way to the last value": ((last - mean) / spread).asinh(),
        "last value": last.asinh(),
    }
    return _stacked(features)
