"""The bar distribution with half-normal tails (equations 6 and 13), shifted and scaled per cell."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.special import ndtr, ndtri

from .arrays import Floats

HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)
HALF_NORMAL_MEDIAN = 0.6744897501960817
STUDENT_FREEDOM = 5.0
STUDENT_BINS = 64


def standard_borders(bins: int) -> Tensor:
    """Return symmetric borders out to ±30, finest near zero."""
    return (torch.linspace(-1, 1, bins + 1) * math.asinh(60)).sinh() / 2


def student_log_density(standard: Tensor) -> Tensor:
    """Return the Student-t's log density, up to a constant."""
    return -(STUDENT_FREEDOM + 1) / 2 * (standard**2 / STUDENT_FREEDOM).log1p()


def student_logits(borders: Tensor) -> Tensor:
    """Return logits under which the bars approximate a Student-t."""
    return student_log_density((borders[1:] + borders[:-1]) / 2) + borders.diff().log()


@dataclass(frozen=True)
class Bars:
    """One distribution a cell: `location + scale × B`, where B has bars `logits` on `borders`.

    Arguments and results have shape (…, cells). A scale may be negative, or zero for a point mass.
    """

    logits: Tensor  # (cells, bins)
    borders: Tensor  # (bins + 1,)
    location: Tensor  # (cells,); results take its precision
    scale: Tensor  # (cells,)

    def rescaled(self, offset: Floats | float, factor: Floats | float) -> "Bars":
        """Return the distribution of `offset + factor × X`, on the CPU in double precision."""
        location, scale = self.location.cpu().double(), self.scale.cpu().double()
        largest = torch.finfo(torch.float64).max
        shift, stretch = (torch.tensor(part, dtype=torch.float64) for part in (offset, factor))
        location, scale = (part.clamp(-largest, largest) for part in (shift + stretch * location, stretch * scale))
        return Bars(self.logits.cpu(), self.borders.cpu().double(), location, scale)

    def pinned(self) -> "Bars":
        """Return the same distribution, with gradients reaching only the logits."""
        return replace(self, location=self.location.detach(), scale=self.scale.detach())

    def select(self, cells: Tensor) -> "Bars":
        return Bars(self.logits[cells], self.borders, self.location[cells], self.scale[cells])

    @property
    def masses(self) -> Tensor:
        return self.logits.softmax(-1, dtype=self.location.dtype)

    def mean(self) -> Tensor:
        """Equation 6."""
        return self.location + self.scale * (self.masses @ self._bin_moments()[0])

    def std(self) -> Tensor:
        masses, (means, variances) = self.masses, self._bin_moments()
        deviations = means - (masses @ means)[:, None]
        return self.scale.abs() * (masses * (deviations**2 + variances)).sum(-1).sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        """Equation 13."""
        standard = self.standardise(value)
        index = self._bin(standard)
        depth, tail_scale, in_tail = self._tail(standard, index)
        tail = (HALF_NORMAL_MEAN / tail_scale).log() - depth**2 / 2
        within = torch.where(in_tail, tail, -self.borders.diff()[index].log())
        density = _pick(self.logits.log_softmax(-1, dtype=self.location.dtype), index) + within - self.scale.abs().log()
        return torch.where(self.scale == 0, torch.where(value == self.location, math.inf, -math.inf), density)

    def cdf(self, value: Tensor) -> Tensor:
        standard = self.standardise(value)
        index = self._bin(standard)
        masses = self.masses
        depth, _, in_tail = self._tail(standard, index)
        beyond = 2 * ndtr(-depth)
        flat = (standard - self.borders[index]) / self.borders.diff()[index]
        share = torch.where(in_tail, torch.where(index == 0, beyond, 1 - beyond), flat)
        below = (_pick(masses.cumsum(-1), index) - (1 - share) * _pick(masses, index)).clamp(0, 1)
        below = torch.where(self.scale < 0, 1 - below, below)
        return torch.where(self.scale == 0, (value >= self.location).to(below.dtype), below)

    def quantile(self, level: Tensor) -> Tensor:
        level = torch.where(self.scale < 0, 1 - level, level)
        masses = self.masses
        edges = pad(masses.cumsum(-1), (1, 0))
        by_cell = level.reshape(-1, len(masses)).T.contiguous()
        index = torch.searchsorted(edges[:, 1:-1].contiguous(), by_cell).T.reshape(level.shape)
        share = ((level - _pick(edges, index)) / _pick(masses, index).clamp(min=1e-300)).clamp(1e-15, 1 - 1e-15)
        left, right = self._tail_scales()
        standard = self.borders[index] + share * self.borders.diff()[index]
        standard = torch.where(index == 0, self.borders[1] + left * ndtri(share / 2), standard)
        standard = torch.where(
            index == masses.shape[1] - 1, self.borders[-2] - right * ndtri((1 - share) / 2), standard
        )
        return self.location + self.scale * standard

    def standardise(self, value: Tensor) -> Tensor:
        return (value - self.location) / self.scale.masked_fill(self.scale == 0, 1.0)

    def _bin(self, standard: Tensor) -> Tensor:
        return torch.bucketize(standard.contiguous(), self.borders[1:-1], right=True)

    def _tail_scales(self) -> tuple[Tensor, Tensor]:
        widths = self.borders.diff() / HALF_NORMAL_MEDIAN
        return widths[0], widths[-1]

    def _tail(self, standard: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """How far into its tail a point lies in that tail's scale; the scale; whether it is in one."""
        scale = torch.where(index == 0, *self._tail_scales())
        depth = torch.where(index == 0, self.borders[1] - standard, standard - self.borders[-2]) / scale
        return depth, scale, (index == 0) | (index == len(self.borders) - 2)

    def _bin_moments(self) -> tuple[Tensor, Tensor]:
        left, right = self._tail_scales()
        means = (self.borders[1:] + self.borders[:-1]) / 2
        variances = self.borders.diff() ** 2 / 12
        means[0] = self.borders[1] - left * HALF_NORMAL_MEAN
        means[-1] = self.borders[-2] + right * HALF_NORMAL_MEAN
        variances[0], variances[-1] = left**2 * (1 - 2 / math.pi), right**2 * (1 - 2 / math.pi)
        return means, variances


def student_bars(location: Tensor, scale: Tensor) -> Bars:
    """Return the distribution of a cell that no network has shaped."""
    borders = standard_borders(STUDENT_BINS)
    return Bars(student_logits(borders).expand(len(location), -1), borders.to(location.dtype), location, scale)


def _pick(table: Tensor, index: Tensor) -> Tensor:
    return table[torch.arange(len(table), device=table.device), index]
