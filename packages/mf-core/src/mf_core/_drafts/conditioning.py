"""Predict each cell of a Gaussian row from the row's other observed cells.

Every linear draft ends here; they differ only in how they estimate the moments.
A row carries a trailing constant 1, so one second-moment matrix holds mean and covariance.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._tensors import invert, true_first


@dataclass(frozen=True)
class Conditional:
    """A draft of every cell. An observed cell's draft leaves out the cell and its siblings."""

    mean: Tensor  # (batch, rows, columns)
    variance: Tensor  # (batch, rows, columns)
    slopes: Tensor  # (batch, rows, columns, columns): how observed cell j moves the fill of gap k


@dataclass(frozen=True)
class Gaps:
    """The joint law of each row's missing cells, padded with zeros to the longest list."""

    columns: Tensor  # (batch, rows, gaps)
    covariance: Tensor  # (batch, rows, gaps, gaps)
    pairs: Tensor  # (batch, rows, gaps, gaps): positions in a flattened columns × columns matrix


def with_constant(values: Tensor) -> Tensor:
    return pad(values.double(), (0, 1), value=1.0)


def moments_of(covariance: Tensor, mean: Tensor | None = None) -> Tensor:
    """The second moments of a row and its trailing constant."""
    centre = with_constant(torch.zeros_like(covariance[..., 0]) if mean is None else mean)
    return pad(covariance, (0, 1, 0, 1)) + centre[..., None] * centre[..., None, :]


def gaps_of(precision: Tensor, missing: Tensor) -> Gaps:
    """Inverting only the missing block of the precision costs gaps³ a row, not columns³."""
    columns = true_first(missing)
    real = missing.gather(-1, columns)
    both = real[..., None] & real[..., None, :]
    pairs = columns[..., None] * missing.shape[-1] + columns[..., None, :]
    block = precision.flatten(1).gather(1, pairs.flatten(1)).view_as(pairs)
    identity = torch.eye(columns.shape[-1], dtype=precision.dtype)
    return Gaps(columns, invert(torch.where(both, block, identity)) * both, pairs)


def _fill(rows: Tensor, precision: Tensor) -> tuple[Tensor, Gaps]:
    gaps, known = gaps_of(precision, rows.isnan()), rows.nan_to_num()
    pull = (known @ precision).gather(-1, gaps.columns)
    shift = (gaps.covariance * pull[..., None, :]).sum(-1)
    return known.scatter_add(-1, gaps.columns, -shift), gaps


def expected_scatter(values: Tensor, moments: Tensor, freedom: float | None = None) -> tuple[Tensor, Tensor]:
    """The E step: the expected sum over rows of x xᵀ, and each row's weight in it (batch, rows, 1).

    Given the `freedom` of a Student-t, a noisy row counts for less. The weights average one.
    """
    precision = torch.linalg.inv(moments)
    filled, gaps = _fill(with_constant(values), precision)
    weights = torch.ones_like(filled[..., :1])
    if freedom is not None:
        count = (~values.isnan()).sum(-1, keepdim=True)
        noise = ((filled @ precision * filled).sum(-1, keepdim=True) - 1).clamp(min=1e-9) / (count - 1).clamp(min=1)
        weights = (freedom + count) / (freedom + count * noise / noise.mean(1, keepdim=True))
        weights = weights / weights.mean(1, keepdim=True)
    scatter = ((filled * weights).mT @ filled).flatten(1)
    return scatter.scatter_add(1, gaps.pairs.flatten(1), gaps.covariance.flatten(1)).view_as(moments), weights


def condition(values: Tensor, moments: Tensor, siblings: Tensor | None, share: Tensor | float = 0.0) -> Conditional:
    """Draft every cell of `values` (batch, rows, columns), in which NaN is missing.

    `siblings` (batch, columns, columns) marks the columns that are left out together.
    `share` is the weight that each of these rows has in `moments`; it is taken out again.
    """
    rows, precision = with_constant(values), torch.linalg.inv(moments)
    missing = rows.isnan()
    filled, gaps = _fill(rows, precision)
    links = precision[torch.arange(len(rows))[:, None, None], gaps.columns]  # (batch, rows, gaps, columns)
    gains = gaps.covariance @ links
    gap_variance = torch.zeros_like(rows).scatter(-1, gaps.columns, gaps.covariance.diagonal(0, -2, -1))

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
        inverse = invert(torch.where(together, block, torch.eye(rows.shape[-1]).double()))
        variance = inverse.diagonal(0, -2, -1)
        error = (inverse * (score / kept)[..., None, :]).sum(-1)

    slopes = torch.zeros(*rows.shape, rows.shape[-1])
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
