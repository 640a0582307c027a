"""Predict each cell of a Gaussian row from the row's other observed cells.

Every linear draft ends here; they differ only in how they estimate the moments.
A row carries a trailing constant 1, so one second-moment matrix holds mean and covariance.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..base import Indices, Mask, chunks, invert, true_first


@dataclass(frozen=True)
class Conditional:
    """A draft of every cell. An observed cell's draft leaves out the cell and its siblings."""

    mean: Tensor  # (batch, rows, columns)
    variance: Tensor  # (batch, rows, columns)
    slopes: Tensor  # (batch, rows, columns, columns): how observed cell j moves the fill of gap k


def with_constant(values: Tensor) -> Tensor:
    return pad(values.double(), (0, 1), value=1.0)


def moments_of(covariance: Tensor, mean: Tensor | None = None) -> Tensor:
    """Return the second moments of a row and its trailing constant."""
    centre = with_constant(torch.zeros_like(covariance[..., 0]) if mean is None else mean)
    return pad(covariance, (0, 1, 0, 1)) + centre[..., None] * centre[..., None, :]


class Gaps:
    """Where each row's missing cells are, padded to the longest list."""

    def __init__(self, missing: Tensor) -> None:
        self.columns = true_first(missing)  # (batch, rows, gaps)
        width = missing.shape[-1]
        real = missing.gather(-1, self.columns)
        self._both = real[..., None] & real[..., None, :]
        # Positions in a flattened columns × columns matrix. The padding reads a 0 or a 1 from past its end.
        pairs = self.columns[..., None] * width + self.columns[..., None, :]
        self._pairs = torch.where(self._both, pairs, width**2 + torch.eye(real.shape[-1], dtype=torch.long)).flatten(1)

    def covariance(self, precision: Tensor) -> Tensor:
        """Return the gaps' covariance (batch, rows, gaps, gaps), zero at padding. It costs gaps³ a row, not
        columns³.
        """
        block = pad(pad(precision.flatten(1), (0, 1)), (0, 1), value=1.0).gather(1, self._pairs)
        covariance = invert(block.view(self._both.shape))
        covariance.diagonal(0, -2, -1).mul_(self._both.diagonal(0, -2, -1))
        return covariance

    def add_up(self, covariance: Tensor, matrix: Tensor) -> Tensor:
        """Return `matrix` (batch, columns, columns) plus every row's `covariance`."""
        total = pad(matrix.flatten(1), (0, 2)).scatter_add_(1, self._pairs, covariance.flatten(1))
        return total[:, :-2].view_as(matrix)


class Rows:
    """Rows (batch, rows, columns) with NaN for a missing cell, laid out once for every Gaussian that reads them."""

    def __init__(self, values: Tensor, gaps: Gaps | None = None) -> None:
        rows = with_constant(values)
        self.values = values
        self.missing = rows.isnan()
        self.known = rows.nan_to_num()
        self.gaps = gaps or Gaps(self.missing)

    def fill(self, precision: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows with their conditional means, and the covariance of their gaps."""
        covariance = self.gaps.covariance(precision)
        pull = (self.known @ precision).gather(-1, self.gaps.columns)
        return self.known.scatter_add(-1, self.gaps.columns, -(covariance * pull[..., None, :]).sum(-1)), covariance


def expected_scatter(rows: Rows, moments: Tensor, freedom: float | None = None) -> tuple[Tensor, Tensor]:
    """The E step: the expected sum over rows of x xᵀ, and each row's weight in it (batch, rows, 1).

    Given the `freedom` of a Student-t, a noisy row counts for less. The weights average one.
    """
    precision = torch.linalg.inv(moments)
    filled, covariance = rows.fill(precision)
    weights = torch.ones_like(filled[..., :1])
    if freedom is not None:
        count = (~rows.missing).sum(-1, keepdim=True) - 1
        noise = ((filled @ precision * filled).sum(-1, keepdim=True) - 1).clamp(min=1e-9) / (count - 1).clamp(min=1)
        weights = (freedom + count) / (freedom + count * noise / noise.mean(1, keepdim=True))
        weights = weights / weights.mean(1, keepdim=True)
    return rows.gaps.add_up(covariance, (filled * weights).mT @ filled), weights


def condition(rows: Rows, moments: Tensor, siblings: Tensor | None, share: Tensor | float = 0.0) -> Conditional:
    """Draft every cell of the rows.

    `siblings` (batch, columns, columns) marks the columns that are left out together.
    `share` is the weight that each of these rows has in `moments`; it is taken out again.
    """
    missing = rows.missing
    gaps = rows.gaps
    precision = torch.linalg.inv(moments)
    filled, covariance = rows.fill(precision)
    links = precision[torch.arange(len(filled))[:, None, None], gaps.columns]  # (batch, rows, gaps, columns)
    gains = covariance @ links
    gap_variance = torch.zeros_like(filled).scatter(-1, gaps.columns, covariance.diagonal(0, -2, -1))

    # With P the precision of the observed block, a cell's leave-out error is (Px) / P_jj.
    # Removing the row from the moments is a rank-one update of P (Sherman-Morrison).
    score = (filled @ precision) * ~missing
    kept = (1 - share * (score * filled).sum(-1, keepdim=True)).clamp(min=1e-3)
    update = score * (share / kept).sqrt()
    if siblings is None:
        diagonal = precision.diagonal(0, -2, -1)[:, None] - (links * gains).sum(-2) + update**2
        variance = 1 / diagonal.masked_fill(missing, 1.0)
        error = variance * score / kept
    else:
        block = precision[:, None] - links.mT @ gains + update[..., None] * update[..., None, :]
        together = pad(siblings, (0, 1, 0, 1))[:, None] & ~missing[..., None] & ~missing[..., None, :]
        inverse = invert(torch.where(together, block, torch.eye(filled.shape[-1]).double()))
        variance = inverse.diagonal(0, -2, -1)
        error = (inverse * (score / kept)[..., None, :]).sum(-1)

    slopes = torch.zeros(*filled.shape, filled.shape[-1])
    slopes.scatter_(-1, gaps.columns[..., None, :].expand_as(gains.mT), -gains.mT.float())
    return Conditional(
        mean=(filled - error)[..., :-1].float(),
        variance=torch.where(missing, gap_variance, variance)[..., :-1].clamp(min=1e-6).float(),
        slopes=slopes[..., :-1, :-1],
    )


def inputs_without(values: Tensor, draft: Conditional, siblings: Tensor | None) -> Tensor:
    """For each column j, the rows as they would be filled had j not been observed.

    A regression on plainly filled rows would read its own target back out of the fills.
    Returns (batch, target columns, rows, input columns).
    """
    moved = draft.slopes * (values - draft.mean).nan_to_num()[..., None]
    if siblings is not None:
        moved = siblings[:, None].float() @ moved
    filled = torch.where(values.isnan(), draft.mean, values)
    return (filled[..., None, :] - moved).transpose(1, 2)


def correlate_gaps(windows: list[tuple[Indices, Tensor]], negated: Mask, missing: Mask, normals: Tensor) -> Tensor:
    """Make independent `normals` (draws, rows, columns) dependent within each row's gaps.

    `windows` holds columns and their second moments in standard units; the scaling `negated` some columns.
    """
    normals = normals.clone()
    for columns, moments in windows:
        precision = torch.linalg.inv(moments)
        for rows in chunks(np.flatnonzero(missing[:, columns].any(1)), len(columns)):
            block = slice(None), torch.from_numpy(rows[:, None]), torch.from_numpy(columns)
            gaps = Gaps(pad(torch.from_numpy(missing[np.ix_(rows, columns)]), (0, 1))[None])
            covariance = gaps.covariance(precision)[0]
            variance = covariance.diagonal(0, -2, -1)
            root = torch.linalg.cholesky(covariance + ((variance == 0) + 1e-9 * variance).diag_embed())
            root /= root.norm(dim=-1, keepdim=True)
            index = gaps.columns.expand(len(normals), -1, -1)
            mixed = torch.einsum("rkl,drl->drk", root, normals[block].gather(-1, index))
            normals[block] = normals[block].scatter(-1, index, mixed)
    return normals * torch.from_numpy(np.where(negated, -1.0, 1.0))
