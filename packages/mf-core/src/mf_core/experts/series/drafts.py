"""Drafts for rows in time: closed-form predictions of each cell, made without that cell's own value."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from ...base import Floats, Grid, Indices, Solutions, Timeline, fit_scaling, standardise
from .autoregression import Autoregression
from .coregional import Coregional
from .regression import MEMORIES, Regression
from .seasons import Seasons

JOINT_COLUMNS, LAGGED_COLUMNS = 14, 40  # the most that one Gaussian process and one autoregression hold
SKEWED = 0.8
LIMIT = 1e4  # standard units; a trend may go far from where it was fitted
NAMES = "own past and future", "all columns", "autoregression", "regression on values", "regression on changes"
_MIX = np.array([0.05, 0.35, 0.4, 0.08, 0.12])
Part = TypeVar("Part", Seasons, Coregional, Autoregression, Regression)


@dataclass(frozen=True)
class Drafts:
    means: Floats  # (rows, columns, drafts), in the order of `NAMES`
    spreads: Floats  # (rows, columns, 4): of all but the autoregression

    @property
    def mean(self) -> Floats:
        return self.means @ _MIX

    @property
    def spread(self) -> Floats:
        return self.spreads[..., 1]


class Drafter:
    """Every draft, fitted on rows in order of subject and time. They predict in standard units."""

    def __init__(self, grid: Grid, solved: Solutions) -> None:
        assert grid.timeline is not None
        timeline, groups = grid.timeline, grid.groups
        self.centre, self.scale = fit_scaling(replace(grid, periods=False)).affine(grid.values)
        values = self.standard(grid.values)
        amounts = (np.fmin.reduce(grid.values) >= 0) & (self.scale > 0)

        def recall(kind: type[Part], name: str, *arguments: Any) -> Part:
            return kind(*solved.recall(name, lambda: vars(kind.fit(*arguments)).values()))

        self.roots = _Roots(values, np.where(amounts, self.standard(np.zeros(1)), np.nan))
        rooted = self.roots.forward(values)
        self.seasons = recall(Seasons, "seasons", rooted, timeline)
        season = self.seasons(timeline)
        rest = rooted - season
        single = np.bincount(groups)[groups] == 1  # the indicators of one label would only predict one another
        order = _related_order(rest, np.flatnonzero(single))
        self.joint = [
            recall(Coregional, f"joint {number}", rest, timeline, windows)
            for number, windows in enumerate([_windows(order, JOINT_COLUMNS), np.flatnonzero(~single)[:, None]])
            if windows.size
        ]
        joint = _predict(self.joint, rest, timeline)[0]
        self.lagged = []
        for window in _windows(order, LAGGED_COLUMNS):
            at = window[window >= 0]
            arguments = rest[:, at], joint[:, at], timeline, self.seasons.periods
            self.lagged.append((at, recall(Autoregression, f"lagged {at[0]}", *arguments)))
        filled = self._inputs(rooted, season + joint, timeline)
        self.regression = recall(Regression, "regression", values, filled, timeline, groups)
        left = (values[:, None] - self.regression.predict(filled)).reshape(len(values), -1)
        self.left = recall(Coregional, "left", left, timeline, np.arange(left.shape[1])[:, None])

    def standard(self, rows: Floats) -> Floats:
        return standardise(rows, self.centre, self.scale).clip(-LIMIT, LIMIT)

    def predict(self, values: Floats, timeline: Timeline, past_only: bool = False) -> Drafts:
        rooted, season = self.roots.forward(values), self.seasons(timeline)
        rest = rooted - season
        own = _predict([model.apart() for model in self.joint], rest, timeline, past_only)
        joint = _predict(self.joint, rest, timeline, past_only)
        lagged = joint[0].copy()
        for at, model in [] if past_only else self.lagged:
            lagged[:, at] = model.predict(rest[:, at], joint[0][:, at], timeline)
        explained = self.regression.predict(self._inputs(rooted, season + joint[0], timeline))
        left = self.left.predict((values[:, None] - explained).reshape(len(values), -1), timeline, past_only)
        left = left.reshape(2, len(values), len(MEMORIES), -1)
        (own_mean, own_spread), (joint_mean, joint_spread), (lagged_mean, _) = (
            self.roots.moments(season + mean, variance) for mean, variance in (own, joint, (lagged, joint[1]))
        )
        means = np.dstack([own_mean, joint_mean, lagged_mean, (explained + left[0]).mT])
        return Drafts(means, np.dstack([own_spread, joint_spread, np.sqrt(left[1]).mT]))

    def _inputs(self, rooted: Floats, fills: Floats, timeline: Timeline) -> Floats:
        return np.hstack([np.where(np.isnan(rooted), fills, rooted), np.sqrt(2) * self.seasons.phases(timeline)])


class _Roots:
    """A skewed column of amounts varies more when it is high. Its square root is nearer to a Gaussian process."""

    def __init__(self, values: Floats, floors: Floats) -> None:
        """`floors` holds each column's zero if none of its cells is negative, and else NaN."""
        lowest = np.fmin.reduce(values)
        self.taken = (np.nanmean(values**3, 0) > SKEWED) & (floors > -4) & (np.nanmean(values == lowest, 0) < 0.5)
        self.floors = np.where(self.taken, floors, 0)
        roots = np.sqrt(np.abs(values - self.floors))
        self.centre, self.scale = np.nanmean(roots, 0), np.nanstd(roots, 0) + 1e-9

    def forward(self, values: Floats) -> Floats:
        return np.where(self.taken, (np.sqrt((values - self.floors).clip(min=0)) - self.centre) / self.scale, values)

    def moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The mean and the deviation of the cells themselves."""
        root, spread = (self.centre + self.scale * mean).clip(min=0), self.scale**2 * variance
        deviation = np.sqrt(np.where(self.taken, 4 * root**2 * spread + 2 * spread**2, variance))
        return np.where(self.taken, self.floors + root**2 + spread, mean), deviation


def _predict(models: list[Coregional], values: Floats, timeline: Timeline, past_only: bool = False) -> Floats:
    return np.asarray(np.sum([model.predict(values, timeline, past_only) for model in models], 0))


def _related_order(values: Floats, columns: Indices) -> Indices:
    """With related columns side by side, if there are too many for one window."""
    if len(columns) <= JOINT_COLUMNS:
        return columns
    cells = np.nan_to_num(values[:, columns])
    unit = cells / np.sqrt((cells**2).sum(0) + 1e-9)
    distances = 1 - np.abs(unit.T @ unit).clip(max=1)
    return np.asarray(columns[leaves_list(linkage(distances[np.triu_indices(len(columns), 1)], "average"))])


def _windows(columns: Indices, most: int) -> Indices:
    """(windows, width), as even as can be, and padded with −1."""
    count = -(-len(columns) // most)
    width = -(-len(columns) // max(count, 1))
    return np.pad(columns, (0, count * width - len(columns)), constant_values=-1).reshape(count, width)
