"""Distributions over a flat list of cells, built from simpler ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from .arrays import Floats, Indices, mean_and_deviation

SLICES, TAIL = 32, 1e-3  # a truncated mean is summed over this many slices, between these quantiles


class Distribution(Protocol):
    """One distribution for each cell. Arguments and results are float64, of shape (…, cells)."""

    def mean(self) -> Tensor: ...
    def std(self) -> Tensor: ...
    def log_prob(self, value: Tensor) -> Tensor: ...
    def cdf(self, value: Tensor) -> Tensor: ...
    def quantile(self, level: Tensor) -> Tensor: ...


# The positions of some cells, and their distribution or, if that is too large to keep, what makes it.
Piece = tuple[Indices, Distribution | Callable[[], Distribution]]


@dataclass(frozen=True)
class Piecewise:
    """Cells that were predicted piece by piece, and are evaluated so to bound memory. A later piece prevails."""

    size: int
    pieces: Sequence[Piece]

    def mean(self) -> Tensor:
        return self._join(lambda distribution, _: distribution.mean())

    def std(self) -> Tensor:
        return self._join(lambda distribution, _: distribution.std())

    def log_prob(self, value: Tensor) -> Tensor:
        return self._join(lambda distribution, cells: distribution.log_prob(value[..., cells]), value.shape[:-1])

    def cdf(self, value: Tensor) -> Tensor:
        return self._join(lambda distribution, cells: distribution.cdf(value[..., cells]), value.shape[:-1])

    def quantile(self, level: Tensor) -> Tensor:
        return self._join(lambda distribution, cells: distribution.quantile(level[..., cells]), level.shape[:-1])

    def _join(self, evaluate: Callable[[Distribution, Indices], Tensor], leading: tuple[int, ...] = ()) -> Tensor:
        joined = torch.full((*leading, self.size), math.nan, dtype=torch.float64)
        for cells, distribution in self.pieces:
            if len(cells):
                joined[..., cells] = evaluate(distribution() if callable(distribution) else distribution, cells)
        return joined


@dataclass(frozen=True)
class Mixture:
    parts: Sequence[tuple[Tensor, Distribution]]  # each cell's weights sum to one

    def mean(self) -> Tensor:
        # Written as a correction to the first, so that parts which agree give exactly their value.
        first = self.parts[0][1].mean()
        return first + sum(weight * (distribution.mean() - first) for weight, distribution in self.parts[1:])

    def std(self) -> Tensor:
        mean = self.mean()
        spread = torch.zeros_like(mean)
        for weight, distribution in self.parts:
            spread = spread.hypot(weight**0.5 * distribution.std().hypot(distribution.mean() - mean))
        return spread

    def log_prob(self, value: Tensor) -> Tensor:
        return torch.stack(
            [weight.log() + distribution.log_prob(value) for weight, distribution in self.parts]
        ).logsumexp(0)

    def cdf(self, value: Tensor) -> Tensor:
        return torch.stack([weight * distribution.cdf(value) for weight, distribution in self.parts]).sum(0)

    def quantile(self, level: Tensor) -> Tensor:
        """Find the quantiles by bisection, between the parts' own."""
        low, high = torch.stack([distribution.quantile(level) for _, distribution in self.parts]).aminmax(dim=0)
        for _ in range(24):
            middle = low / 2 + high / 2
            short = self.cdf(middle) < level
            low, high = torch.where(short, middle, low), torch.where(short, high, middle)
        return low / 2 + high / 2


def mixture(parts: Sequence[tuple[Floats | float, Distribution]]) -> Distribution:
    if len(parts) == 1:
        return parts[0][1]
    return Mixture([(torch.as_tensor(weight, dtype=torch.float64), part) for weight, part in parts])


@dataclass(frozen=True)
class Rescaled:
    """The distribution of `offset + scale × X`."""

    distribution: Distribution
    offset: Tensor
    scale: Tensor  # positive

    def mean(self) -> Tensor:
        return self.offset + self.scale * self.distribution.mean()

    def std(self) -> Tensor:
        return self.scale * self.distribution.std()

    def log_prob(self, value: Tensor) -> Tensor:
        return self.distribution.log_prob((value - self.offset) / self.scale) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return self.distribution.cdf((value - self.offset) / self.scale)

    def quantile(self, level: Tensor) -> Tensor:
        return self.offset + self.scale * self.distribution.quantile(level)


@dataclass(frozen=True)
class Truncated:
    """The distribution of X given that it lies between `low` and `high`, which may be infinite."""

    distribution: Distribution
    low: Tensor
    high: Tensor

    def mean(self) -> Tensor:
        return self._moments[0]

    def std(self) -> Tensor:
        return self._moments[1]

    def log_prob(self, value: Tensor) -> Tensor:
        inside = (self.low <= value) & (value <= self.high)
        return (self.distribution.log_prob(value) - self._chances[1].log()).where(inside, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        below, within = self._chances
        return ((self.distribution.cdf(value) - below) / within).clamp(0, 1)

    def quantile(self, level: Tensor) -> Tensor:
        below, within = self._chances
        return self.distribution.quantile((below + within * level).clamp(1e-12, 1 - 1e-12)).clamp(self.low, self.high)

    @cached_property
    def _chances(self) -> tuple[Tensor, Tensor]:
        """The chance that X is below the limits, and that it is within them."""
        below, top = (
            self.distribution.cdf(end.nan_to_num(0, 0, 0)).where(end.isfinite(), (end > 0).double())
            for end in (self.low, self.high)
        )
        return below, (top - below).clamp(min=1e-300)

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the deviation: sums over equal slices, or those of X where the limits cut next to nothing."""
        moments = self.distribution.mean(), self.distribution.std()
        cut = self._chances[1] < 1 - TAIL
        if not cut.any():
            return moments
        start, end = (self.quantile(torch.full_like(self.low, level)) for level in (TAIL, 1 - TAIL))
        edges = torch.linspace(0, 1, SLICES + 1, dtype=torch.float64)
        below = torch.stack([self.cdf(start + (end - start) * edge) for edge in edges[1:-1]])
        shares = below.diff(dim=0, prepend=torch.zeros_like(below[:1]), append=torch.ones_like(below[:1]))
        middles = (edges[1:] + edges[:-1])[:, None] / 2
        mean = (shares * middles).sum(0)
        deviation = (shares * (middles - mean) ** 2).sum(0).sqrt()
        return (start + (end - start) * mean).where(cut, moments[0]), ((end - start) * deviation).where(cut, moments[1])


@dataclass(frozen=True)
class Chances:
    """Distributions on the codes of labels: 0, 1, 2 and so on."""

    table: Tensor  # (cells, levels); each row sums to one

    def mean(self) -> Tensor:
        return self.table @ self._codes

    def std(self) -> Tensor:
        return (self.table * (self._codes - self.mean()[:, None]) ** 2).sum(-1).sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        return (self.table * (self._codes == value[..., None])).sum(-1).log()

    def cdf(self, value: Tensor) -> Tensor:
        return (self.table * (self._codes <= value[..., None])).sum(-1)

    def quantile(self, level: Tensor) -> Tensor:
        return (self.table.cumsum(-1)[:, :-1] < level[..., None]).sum(-1).double()

    @property
    def _codes(self) -> Tensor:
        return torch.arange(self.table.shape[1], dtype=torch.float64)


@dataclass(frozen=True)
class Empirical:
    """The same distribution for each of `size` cells: one of the sorted `values`, all equally likely."""

    values: Tensor
    size: int

    def mean(self) -> Tensor:
        return torch.full((self.size,), mean_and_deviation(self.values.numpy())[0], dtype=torch.float64)

    def std(self) -> Tensor:
        return torch.full((self.size,), abs(mean_and_deviation(self.values.numpy())[1]), dtype=torch.float64)

    def log_prob(self, value: Tensor) -> Tensor:
        """A point has infinite density, as in bars of no width."""
        return torch.where(torch.isin(value, self.values), math.inf, -math.inf).double()

    def cdf(self, value: Tensor) -> Tensor:
        return torch.searchsorted(self.values, value.contiguous(), right=True).double() / len(self.values)

    def quantile(self, level: Tensor) -> Tensor:
        return self.values[(level * len(self.values)).long().clamp(max=len(self.values) - 1)]


def chances_at(distribution: Distribution, cells: Indices, levels: int) -> Floats:
    """Return the chances (cells, levels) in one column of labels. A distribution of numbers is certain of its mean."""
    match distribution:
        case Chances(table):
            return table.numpy()[cells]
        case Rescaled(inner):
            return chances_at(inner, cells, levels)
        case Mixture(parts):
            return np.sum([share.numpy()[cells, None] * chances_at(part, cells, levels) for share, part in parts], 0)
        case Piecewise(size, pieces):
            chances = np.zeros((len(cells), levels))
            slots = np.full(size, -1)
            slots[cells] = np.arange(len(cells))
            for at, piece in reversed(pieces):
                if len(within := np.flatnonzero(slots[at] >= 0)):
                    chances[slots[at[within]]] = chances_at(piece() if callable(piece) else piece, within, levels)
                    slots[at] = -1
            return chances
    return np.asarray(distribution.mean().numpy()[cells, None].round() == np.arange(levels), float)
