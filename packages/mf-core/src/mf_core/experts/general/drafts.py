"""Drafts: cheap closed-form predictions of each cell, made without that cell's own value.

They are fitted on a batch of standardised contexts (batch, rows, columns), NaN where missing.
`own=True` says that the rows being predicted are the context itself, each to be left out in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...base import Solutions
from ...gaussian.conditioning import Conditional, Rows, inputs_without, moments_of
from ...gaussian.fitting import Gaussian, factor_target, fit_gaussian, pairwise_correlation
from ...gaussian.lowrank import SWEEPS, LowRank, fit_low_rank
from .density import Density, fit_density
from .kernel import Points, fit_kernels, normalised
from .neighbours import Neighbours
from .temporal import factored_target, stationary_target
from .versions import CURRENT, Version

LINEAR = 5  # three Gaussians, a fourth on ranks (or on factors over time), and the low-rank draft
COUNT = LINEAR + 9  # then four kernel drafts, four neighbour drafts and the density draft
WEAK = 2  # the Gaussian that is shrunk least
UNIT_FREEDOM = 8.0  # of the Student-t under which a panel's noisy units count for less

# Fixed mixes, by whether the columns are ordered: the least-squares weights on synthetic episodes,
# smoothed across related drafts.
_LINEAR_MIX = {False: (0.03, 0.1, 0.32, 0.25, 0.3), True: (0.01, 0.05, 0.22, 0.48, 0.24)}
_MIX = {
    False: (0.0, 0.0, 0.02, 0.05, 0.18, 0.02, 0.08, 0.08, 0.33, 0.05, 0.01, 0.0, 0.02, 0.16),
    True: (0.0, 0.05, 0.04, 0.37, 0.17, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.28, 0.09),
}
_NODES, _WEIGHTS = (torch.from_numpy(part).float() for part in np.polynomial.hermite_e.hermegauss(15))


@dataclass(frozen=True)
class Drafts:
    means: Tensor  # (batch, rows, columns, COUNT)
    spreads: Tensor  # (batch, rows, columns, LINEAR + 2): then the neighbours' and the density's
    neighbourhood: Tensor  # (batch, rows, columns, 3): two log distances, and the heaviest bump's weight
    mean: Tensor  # (batch, rows, columns): the fixed mix
    spread: Tensor  # (batch, rows, columns)


class Drafter:
    """Every draft, fitted on a context. `context` holds the drafts of the context's own cells."""

    def __init__(
        self, values: Tensor, groups: Tensor, periods: bool, solved: Solutions | None = None, version: Version = CURRENT
    ) -> None:
        """Columns with the same entry in `groups` (batch, columns) are left out together."""
        solved = solved or Solutions()
        together = groups[:, :, None] == groups[:, None, :]
        self.periods = periods
        self.siblings = together if int(together.sum()) > groups.numel() else None
        self.ranks = None if periods else fit_normal_scores(values)
        rows, ranked = self._read(values)
        steps = partial(version.steps, values.shape[1])
        fit = partial(_over_time, rows) if periods else partial(_over_columns, rows, ranked, steps)
        parts = solved.tensors("gaussians", lambda: (part for gaussian in fit() for part in vars(gaussian).values()))
        self.gaussians = list(map(Gaussian, parts[::2], parts[1::2]))
        sweeps = steps(SWEEPS, 4)
        self.low_rank = LowRank(*solved.tensors("low rank", lambda: vars(fit_low_rank(values, sweeps)).values()))

        linear = self._linear(rows, ranked, own=True)
        filled = torch.where(linear.inputs.isnan(), linear.on_inputs.mean, linear.inputs)
        relevance = normalised((_squared_correlation(filled) + 0.08) * ~together)
        outputs = torch.stack([values, values - linear.mean], -1)
        self.kernels = fit_kernels(
            linear.points,
            _by_column(outputs),
            _by_column(linear.spread**2),
            relevance.flatten(0, 1),
            solved,
            version.sample_rows,
        )
        relevance = (relevance + self.kernels.relevance.view_as(relevance)) / 2
        self.neighbours = Neighbours(filled, linear.fill_variance, outputs, relevance)
        kernel = linear.restore_by_column(self.kernels.context)
        bumps = partial(fit_density, values, kernel.mean(-1), self.gaussians[1], version.sample_rows)
        self.density = Density(*solved.tensors("density", lambda: vars(bumps()).values()))
        self.context = self._finish(
            linear, kernel, *solved.tensors("local", lambda: self._local(values, linear, own=True))
        )

    @property
    def moments(self) -> Tensor:
        """The rows' second moments, from which joint draws take their dependence."""
        return self.gaussians[1].moments

    def mix(self, means: Tensor) -> Tensor:
        return means[..., :COUNT] @ torch.tensor(_MIX[self.periods])

    def predict(self, values: Tensor) -> Drafts:
        """Draft rows that are not in the context."""
        linear = self._linear(*self._read(values), own=False)
        kernel = linear.restore_by_column(self.kernels.predict(linear.points))
        return self._finish(linear, kernel, *self._local(values, linear, own=False))

    def _read(self, values: Tensor) -> tuple[Rows, Rows]:
        """The rows as they are, and as the last Gaussian and the local drafts see them."""
        rows = Rows(values)
        return rows, rows if self.ranks is None else Rows(self.ranks.forward(values), rows.gaps)

    def _linear(self, rows: Rows, ranked: Rows, own: bool) -> "_Linear":
        inputs = ranked.values
        moments = []
        models: list[Gaussian | LowRank] = [*self.gaussians[:-1], self.low_rank]
        for model in models:
            draft = model.predict(rows, self.siblings, own)
            moments.append((draft.mean, draft.variance))
        on_inputs = self.gaussians[-1].predict(ranked, self.siblings, own)
        last = on_inputs.mean, on_inputs.variance
        moments.insert(-1, last if self.ranks is None else self.ranks.expectation(*last))
        means = torch.stack([mean for mean, _ in moments], -1).clamp(-40, 40)
        spreads = torch.stack([variance for _, variance in moments], -1).sqrt().clamp(max=10)
        fill_variance = on_inputs.variance.clamp(max=4) * inputs.isnan()
        points = Points(
            inputs_without(inputs, on_inputs, self.siblings).flatten(0, 1).clamp(-8, 8),
            fill_variance.repeat_interleave(inputs.shape[-1], 0),
        )
        mix = torch.tensor(_LINEAR_MIX[self.periods])
        return _Linear(means, spreads, means @ mix, spreads @ mix, inputs, on_inputs, fill_variance, points)

    def _local(self, values: Tensor, linear: "_Linear", own: bool) -> tuple[Tensor, Tensor]:
        return self.neighbours.predict(linear.inputs, own), self.density.predict(values, self.siblings, own)

    def _finish(self, linear: "_Linear", kernel: Tensor, near: Tensor, bumps: Tensor) -> Drafts:
        neighbours, spread, distances = near.split([4, 1, 2], -1)
        density, density_spread, heaviest = bumps.split(1, -1)
        means = torch.cat([linear.means, kernel, linear.restore(neighbours), density.clamp(-40, 40)], -1)
        return Drafts(
            means=means,
            spreads=torch.cat([linear.spreads, spread, density_spread], -1),
            neighbourhood=torch.cat([distances, heaviest], -1),
            mean=self.mix(means),
            spread=linear.spread,
        )


@dataclass(frozen=True)
class _Linear:
    """The linear drafts, and the filled rows that the local drafts measure distance on."""

    means: Tensor
    spreads: Tensor
    mean: Tensor
    spread: Tensor
    inputs: Tensor
    on_inputs: Conditional
    fill_variance: Tensor
    points: Points

    def restore(self, outputs: Tensor) -> Tensor:
        """Local drafts come in pairs: one of the value, one of the linear draft's residual."""
        return outputs + self.mean[..., None] * torch.tensor([0.0, 1.0, 0.0, 1.0])

    def restore_by_column(self, outputs: Tensor) -> Tensor:
        return self.restore(outputs.unflatten(0, (len(self.mean), -1)).transpose(1, 2))


def _over_columns(rows: Rows, scores: Rows, steps: Callable[[int], int]) -> list[Gaussian]:
    columns = rows.values.shape[-1]
    coarse, fine = partial(factor_target, rank=2), partial(factor_target, rank=6, ridge=0.1)
    strong = fit_gaussian(rows, moments_of(coarse(pairwise_correlation(rows.values))), coarse, 2 * columns, steps(3))
    medium = fit_gaussian(rows, strong.moments, fine, 0.5 * columns, steps(3))
    weak = fit_gaussian(rows, medium.moments, fine, 0.08 * columns, steps(6))
    return [strong, medium, weak, fit_gaussian(scores, medium.moments, fine, 0.4 * columns, steps(4))]


def _over_time(units: Rows) -> list[Gaussian]:
    _, rows, length = units.values.shape
    kernel = stationary_target(units.values)
    fit = partial(fit_gaussian, units, freedom=UNIT_FREEDOM)
    strong = fit(moments_of(kernel), lambda _: kernel, 20 * rows, 1)
    medium = fit(strong.moments, lambda _: kernel, 1.5 * length, 3)
    weak = fit(medium.moments, lambda _: kernel, 0.25 * length, 3)
    return [strong, medium, weak, fit(medium.moments, partial(factored_target, rows=rows), 8 * length, 2)]


def _squared_correlation(filled: Tensor) -> Tensor:
    centred = filled - filled.mean(1, keepdim=True)
    unit = centred / (centred.norm(dim=1, keepdim=True) + 1e-3)
    return (unit.mT @ unit) ** 2


def _by_column(cells: Tensor) -> Tensor:
    return cells.transpose(1, 2).flatten(0, 1)


@dataclass(frozen=True)
class NormalScores:
    """A piecewise linear map between a column's sorted values and normal quantiles."""

    values: Tensor  # (batch, columns, rows), ascending, the largest repeated in place of gaps
    scores: Tensor  # the same shape; tied values share their middle score
    count: Tensor  # (batch, columns, 1): of observed cells

    def forward(self, values: Tensor) -> Tensor:
        scores = _interpolate(values.nan_to_num().mT, self.values, self.scores).mT
        return scores.masked_fill(values.isnan(), torch.nan)

    def expectation(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance, in the column's own units, of a normal distribution on the scores."""
        nodes = (mean[..., None] + variance.sqrt()[..., None] * _NODES).transpose(1, 2)
        position = (torch.special.ndtr(nodes.flatten(2)) * self.count - 0.5).clamp(0, self.values.shape[-1] - 1)
        below, above = (self.values.gather(-1, end.long()) for end in (position, position.ceil()))
        values = below.lerp(above, position.frac()).view(nodes.shape).transpose(1, 2)
        weights = _WEIGHTS / _WEIGHTS.sum()
        centre = values @ weights
        return centre, (values - centre[..., None]).square() @ weights + 1e-3


def fit_normal_scores(values: Tensor) -> NormalScores:
    count = (~values.isnan()).sum(1)[..., None].clamp(min=1)
    position = torch.arange(values.shape[1]).minimum(count - 1)
    ascending = values.mT.sort(-1).values.gather(-1, position).nan_to_num().contiguous()
    below = torch.searchsorted(ascending, ascending)
    through = torch.searchsorted(ascending, ascending, right=True).minimum(count)
    return NormalScores(ascending, torch.special.ndtri((below + through) / 2 / count), count)


def _interpolate(points: Tensor, knots: Tensor, heights: Tensor) -> Tensor:
    upper = torch.searchsorted(knots.contiguous(), points.contiguous()).clamp(max=knots.shape[-1] - 1)
    lower = (upper - 1).clamp(min=0)
    left, right = knots.gather(-1, lower), knots.gather(-1, upper)
    share = ((points - left) / (right - left).clamp(min=1e-12)).clamp(0, 1)
    return heights.gather(-1, lower).lerp(heights.gather(-1, upper), share)
