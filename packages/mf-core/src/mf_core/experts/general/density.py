"""The density draft: a Student-t bump on every context row, all sharing one learned shape.

It follows clusters and replicates through any pattern of gaps. The shape is fitted by EM, each
row being explained by the other rows' bumps.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...base import blocks, invert
from ...gaussian.fitting import Gaussian

FREEDOM = 8.0
SHRINK = 0.25  # the bumps start as this share of the rows' covariance
STEPS = 3
TIGHTEN = 0.85  # of the spread that each step finds
LEARN_UP_TO = 48  # columns; past this the shape is too costly and too noisy to learn
EXCLUDED = -1e4  # a log weight, in base 2


@dataclass(frozen=True)
class Density:
    centres: Tensor  # (batch, context rows, columns), gaps filled
    observed: Tensor  # (batch, context rows, columns)
    shape: Tensor  # (batch, columns, columns)
    own_terms: Tensor  # (batch, context rows, columns, vectors): a row's own part of the shape is their outer product

    @cached_property
    def powers(self) -> Tensor:
        return _powers(self.centres)

    def predict(self, values: Tensor, siblings: Tensor | None, own: bool) -> Tensor:
        """(batch, rows, columns, 3): the mean, its spread, and the weight of the heaviest bump."""
        batch, rows, columns = values.shape
        # A centre that lacks the column may have been filled from this very cell.
        barred = EXCLUDED * ~self.observed.mT.contiguous()[:, None]
        centres = pad(self.centres, (0, 1), value=1.0).mT.contiguous()
        parts = []
        for strip in blocks(rows, batch * columns**2):
            shape = self.shape[:, None]
            own_terms = self.own_terms[:, strip]
            maps = _maps(shape - own_terms @ own_terms.mT if own else shape, values[:, strip], siblings)
            distances = _distances(maps.known, -maps.pulls[..., :-1], self.powers)[:, :, None]
            found = [
                _mix(maps, chunk, distances[:, chunk], centres, barred, strip.start + chunk.start if own else None)
                for chunk in blocks(maps.known.shape[1], self.centres.numel())
            ]
            error, square, heaviest = torch.cat(found, 1).unbind(-1)
            spread = ((square - error**2).clamp(min=0) + maps.variance).sqrt()
            parts.append(torch.stack([maps.known - error, spread, heaviest], -1))
        return torch.cat(parts, 1)


@dataclass(frozen=True)
class _Maps:
    """For each row, affine maps from a centre with a trailing 1 to one number a cell."""

    known: Tensor  # (batch, rows, columns), zero at gaps
    errors: Tensor  # (batch, rows, columns, columns + 1): to the cell less that bump's guess of it
    pulls: Tensor  # the same shape: to the row's offset from the centre, times its precision
    variance: Tensor  # (batch, rows, columns): within a bump
    used: Tensor  # (batch, rows, columns): how many cells weight the bumps
    siblings: Tensor | None


def _maps(shape: Tensor, values: Tensor, siblings: Tensor | None) -> _Maps:
    """`shape` is (batch, rows or 1, columns, columns)."""
    observed = ~values.isnan()
    known = values.nan_to_num()
    identity = torch.eye(values.shape[-1])
    left_out = observed.float()
    precision = _observed_precision(shape, observed)
    if siblings is None:
        variance = 1 / precision.diagonal(0, -2, -1).masked_fill(~observed, 1.0)
        leave_out = precision * variance[..., None]
    else:
        inverse = invert(precision * siblings[:, None] + identity * ~observed[..., None])
        variance, leave_out = inverse.diagonal(0, -2, -1), inverse @ precision
        siblings = siblings.float()
        left_out = left_out @ siblings
    regress = identity - shape @ precision
    variance = torch.where(observed, variance, (regress * shape).sum(-1)).float().clamp(min=1e-6)
    errors, pulls = (
        torch.cat([-linear, (linear * known[..., None, :]).sum(-1, keepdim=True)], -1)
        for linear in (torch.where(observed[..., None], leave_out, regress).float(), precision.float())
    )
    return _Maps(known, errors, pulls, variance, observed.sum(-1, keepdim=True) - left_out, siblings)


def _mix(maps: _Maps, rows: slice, distance: Tensor, centres: Tensor, barred: Tensor, first_row: int | None) -> Tensor:
    """Over the bumps, each cell's mean error and mean squared error, and the heaviest weight."""

    def applied(affine: Tensor) -> Tensor:
        return (affine[:, rows].flatten(1, 2) @ centres).unflatten(1, (-1, affine.shape[2]))

    errors = applied(maps.errors)  # (batch, rows, columns, centres)
    # A cell's own term, with its siblings', is taken out of the distance that weights its bumps.
    if maps.siblings is None:  # then its pull is its error times its precision
        pulls = errors * -maps.pulls[:, rows].diagonal(0, -2, -1)[..., None]
        distance = torch.addcmul(distance, pulls, errors, value=-1 / FREEDOM, out=pulls)
    else:
        distance = distance - (maps.siblings[:, None] / FREEDOM) @ applied(maps.pulls).mul_(errors)
    score = _log_bump(distance, maps.used[:, rows, :, None], barred)
    if first_row is not None:
        score.diagonal(first_row, 1, 3).fill_(3 * EXCLUDED)
    odds = _odds(score)
    sums = [odds.sum(-1), odds.mul_(errors).sum(-1), odds.mul_(errors).sum(-1)]
    return torch.stack([*sums[1:], torch.ones_like(sums[0])], -1) / sums[0][..., None]


def fit_density(values: Tensor, fills: Tensor, gaussian: Gaussian, early_rows: int) -> Density:
    """The bumps start as a shrunken copy of the `gaussian`, which was fitted on these rows.

    Every step but the last learns the shape from the first `early_rows` alone.
    """
    observed = ~values.isnan()
    _, rows, columns = values.shape
    centres = torch.where(observed, values, fills)
    start = SHRINK * (gaussian.covariance + 1e-3 * torch.eye(columns))
    first_terms = (SHRINK * gaussian.share).sqrt() * (centres - gaussian.moments[:, -1:, :-1])
    shape, own_terms = start, [first_terms]
    for count in [min(rows, early_rows)] * (STEPS - 1) + [rows] if columns <= LEARN_UP_TO and rows > 1 else []:
        known, seen = values[:, :count].nan_to_num(), observed[:, :count]
        precision = _observed_precision(shape[:, None], seen)
        local, scatter = _local_moments(known, seen, centres, precision.float())
        regress = shape[:, None] @ precision
        offset = (regress * (known - local)[..., None, :]).sum(-1)
        expected = (regress @ (scatter @ regress.mT - shape[:, None])).sum(1) + count * shape + offset.mT @ offset
        learned, kept = TIGHTEN * rows / count / (rows + columns), columns / (rows + columns)
        shape = learned * (expected + expected.mT) / 2 + kept * start + 1e-4 * torch.eye(columns)
        own_terms = [kept**0.5 * first_terms, learned**0.5 * offset]
        centres[:, :count] = torch.where(seen, known, (local + offset).float())
    return Density(centres, observed, shape, torch.stack(own_terms, -1))


def _local_moments(known: Tensor, observed: Tensor, centres: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and covariance of the other rows' centres, as their bumps explain each row."""
    columns = known.shape[-1]
    upper, lower = torch.triu_indices(columns, columns)
    powers = _powers(centres)
    score = _log_bump(_distances(known, precision, powers), observed.sum(-1, keepdim=True), torch.zeros(()))
    score.diagonal(0, 1, 2).fill_(EXCLUDED)
    sums = (_odds(score) @ powers).double()
    products, local, _ = (sums / sums[..., -1:]).split([len(upper), columns, 1], -1)
    second = local.new_empty(precision.shape)
    second[..., upper, lower] = second[..., lower, upper] = products
    return local, second - local[..., None] * local[..., None, :]


def _powers(centres: Tensor) -> Tensor:
    """Return the products of each pair of a centre's cells, the cells, and a 1."""
    upper, lower = torch.triu_indices(centres.shape[-1], centres.shape[-1])
    return pad(torch.cat([centres[..., upper] * centres[..., lower], centres], -1), (0, 1), value=1.0)


def _distances(known: Tensor, precision: Tensor, powers: Tensor) -> Tensor:
    """Return one plus each row's squared distance to each centre over `FREEDOM`, in one product."""
    upper, lower = torch.triu_indices(known.shape[-1], known.shape[-1])
    pull = (precision * known[..., None, :]).sum(-1)
    quadratic = precision[..., upper, lower] * (1 + (upper != lower))
    constant = (pull * known).sum(-1, keepdim=True) + FREEDOM
    return torch.cat([quadratic, -2 * pull, constant], -1) / FREEDOM @ powers.mT


def _observed_precision(shape: Tensor, observed: Tensor) -> Tensor:
    both = observed[..., None] & observed[..., None, :]
    return invert(torch.where(both, shape, torch.eye(shape.shape[-1]).double())) * both


def _log_bump(distance: Tensor, dimensions: Tensor, prior: Tensor) -> Tensor:
    """Of `_distances`; in base 2, up to a constant, and in place."""
    return torch.addcmul(prior, distance.clamp_(min=1).log2_(), -(FREEDOM + dimensions) / 2, out=distance)


def _odds(score: Tensor) -> Tensor:
    """Each bump's against the heaviest, in place. None is a denormal number, which is very slow on a CPU."""
    return score.sub_(score.amax(-1, keepdim=True)).clamp_(min=-58).exp2_()
