"""The core, fitted on a leaderboard: a distribution for each score that a model lacks."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import pearsonr

from mf_core import Completion
from mf_core.base import Floats, Grid, Mask, tail_of, without_copies
from mf_core.engine import Completer
from mf_core.plugins import Settings

from .._board.dates import release_days
from .._board.leaderboard import Leaderboard
from .._board.scales import WildScores, fit_scales
from .frontier import Frontier
from .gaussian import factor_model

BORROWED_SCORES = 10  # a curved task with this many scores rests half on the other tasks' spread
REACH = 8.0  # inputs are clipped at this many standard units, or one wild score would carry every other with it
LEVELS = (np.arange(32) + 0.5) / 32  # the quantiles whose average is the mean, and between which scores are drawn
SHARED_DRIFT = 0.8  # the share of extrapolation's variance that moves all of a model's scores together
TREND_LEVEL = 0.05  # the level of the test for a trend in time; dates without one would only add noise
DATE_REACH = 1.0  # a date further than this many deviations outside the board's counts as only that far


class ScorePredictor:
    """Predicts scores with the core, which scales each task by its own scores.

    Where those are few, the location and spread are drawn toward those of a factor model on a scale that tasks share.
    Release dates, where scores follow them, are one more column after the tasks.
    """

    def __init__(self, board: Leaderboard, settings: Settings) -> None:
        self.wild = WildScores(board)
        self.board = board = replace(board, scores=board.scores.mask(self.wild(board.scores.to_numpy())))
        self.seed = settings.seed
        self.scales = fit_scales(board)
        days = release_days(board.released, board.scores.index)
        standard = self.scales.forward(board.scores.to_numpy())
        self._days = np.unique(days[~np.isnan(days)]) if _has_trend(standard, days) else None
        standard = self._with_dates(standard, days)
        counts = board.scores.count().to_numpy()
        self.known: Mask = counts > 0
        self.varied: Mask = np.fmax.reduce(standard) > np.fmin.reduce(standard)
        distinct = standard[without_copies(standard)]
        self.context = Completer(Grid.of(distinct[:, self.varied]), settings)
        self.factors = factor_model(distinct)
        self.frontier = Frontier(distinct, self.factors, self.varied & (np.arange(len(self.varied)) < len(counts)))
        self.borrowed = np.zeros(len(self.varied))
        self.borrowed[: len(counts)] = self.scales.curved * BORROWED_SCORES / (BORROWED_SCORES + counts)

    def predict(self, scores: Floats, days: Floats | None = None) -> "Forecast":
        """Return the forecast for rows of scores. `days` gives their release dates, as `release_days` does."""
        standard = np.where(self.known & ~self.wild(scores), self.scales.forward(scores), np.nan)
        standard = self._with_dates(standard, np.full(len(scores), np.nan) if days is None else days)
        shift, drift = self.frontier.beyond(standard)
        standard = standard - shift
        completion = self.context.complete(standard[:, self.varied])
        mean, deviation = self.factors.condition(standard.clip(-REACH, REACH))
        # The level of a task that nobody ran is as uncertain as the tasks' levels are varied.
        levels = (self.scales.centre / self.scales.spread)[self.known & self.scales.curved]
        unknown = np.flatnonzero(~self.known)
        deviation[:, unknown] = np.hypot(deviation[:, unknown], max(1.0, levels.std() if len(levels) else 0))
        for moment, core in ((mean, completion.values), (deviation, completion.std)):
            moment[:, self.varied] += (1 - self.borrowed[self.varied]) * (core - moment[:, self.varied])
        location, spread, drift = (moment[:, : scores.shape[1]] for moment in (mean + shift, deviation, drift))
        return Forecast(scores, location, spread, drift, completion, np.isnan(standard), self)

    def _with_dates(self, standard: Floats, days: Floats) -> Floats:
        if self._days is None:
            return standard
        reach = DATE_REACH * self._days.std()
        days = days.clip(self._days[0] - reach, self._days[-1] + reach)
        return np.c_[standard, (days - self._days.mean()) / self._days.std()]


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predictive distributions of scores, with the core's shape, or normal on a task that never varied.

    Results are (models, tasks) in the tasks' own units, with the `given` scores as they came.
    """

    given: Floats
    location: Floats
    spread: Floats
    drift: Floats  # the further deviation of a model that is extrapolated
    completion: Completion | None  # None if the shape is normal throughout
    gaps: Mask  # the cells that the prediction did not read, with the dates' column
    predictor: ScorePredictor

    @cached_property
    def mean(self) -> Floats:
        scales = self.predictor.scales
        curved = scales.inverse(self.location + np.hypot(self.spread, self.drift) * self._shape).mean(0)
        mean = np.where(scales.curved, curved, scales.inverse(self.location))
        return np.where(np.isnan(self.given), mean.clip(scales.low, scales.high), self.given)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail = tail_of(level)
        errors = np.hypot(self.spread, self.drift) * np.array([self._deviates(tail), self._deviates(1 - tail)])
        ends = np.where(np.isnan(self.given), self.predictor.scales.inverse(self.location + errors), self.given)
        return ends.min(0), ends.max(0)

    def rough(self) -> "Forecast":
        """Return the forecast with normal distributions of the same means and spreads, which is quick to draw from."""
        return replace(self, completion=None)

    def totals(self, weights: Floats, count: int, seed: int) -> Floats:
        """Return draws (count, models) of the weighted sum of a model's scores, from joint draws of them."""
        weights = np.broadcast_to(weights, self.given.shape)
        totals = np.tile(np.nansum(self.given * weights, 1), (count, 1))
        for model in np.flatnonzero((np.isnan(self.given) & (weights != 0)).any(1)).tolist():
            totals[:, model] += self._draw(model, count, seed) @ (weights[model] * np.isnan(self.given[model]))
        return totals

    def _draw(self, model: int, count: int, seed: int) -> Floats:
        """Return joint draws (count, tasks) of one model's scores, which do not depend on the other models."""
        tasks, gaps = self.given.shape[1], self.gaps[model]
        rng = np.random.default_rng([seed, zlib.crc32(np.nan_to_num(self.given[model]).astype(np.float32).tobytes())])
        normals = np.zeros((count, len(gaps)))
        normals[:, gaps] = self.predictor.factors.correlate(gaps, rng.standard_normal((count, gaps.sum())))
        deviates = normals[:, :tasks]
        if self.completion is not None:
            deviates = _interpolate(deviates, self._shape[:, model])
        shared, own = rng.standard_normal((count, 1)), rng.standard_normal((count, tasks))
        drifts = self.drift[model] * (SHARED_DRIFT**0.5 * shared + (1 - SHARED_DRIFT) ** 0.5 * own)
        return self.predictor.scales.inverse(self.location[model] + self.spread[model] * deviates + drifts)

    @cached_property
    def _shape(self) -> Floats:
        """The standardised quantiles (levels, models, tasks). They are slow to find, so means and draws share them."""
        return np.array([self._deviates(level) for level in LEVELS])

    def _deviates(self, level: float) -> Floats:
        deviates = np.full(self.gaps.shape, ndtri(level))
        if (core := self.completion) is not None:
            deviates[:, self.predictor.varied] = (core.quantile(level) - core.values) / core.std.clip(1e-12)
        return deviates[:, : self.given.shape[1]]


def _has_trend(standard: Floats, days: Floats) -> bool:
    """Tell whether some task's scores follow the release dates, allowing for the number of tasks tried (Bonferroni)."""
    chances = []
    for column in standard.T:
        both = ~np.isnan(column + days)
        if both.sum() > 2 and np.ptp(column[both]) > 1e-9 and np.ptp(days[both]) > 0:
            chances.append(pearsonr(column[both], days[both]).pvalue)
    return bool(chances) and min(chances) * len(chances) < TREND_LEVEL


def _interpolate(normals: Floats, quantiles: Floats) -> Floats:
    """Map normals (count, tasks) through each task's quantiles at `LEVELS`, along straight lines between and beyond."""
    knots = ndtri(LEVELS)
    upper = np.searchsorted(knots, normals).clip(1, len(knots) - 1)
    low, high = (np.take_along_axis(quantiles, index, 0) for index in (upper - 1, upper))
    return low + (high - low) * (normals - knots[upper - 1]) / (knots[upper] - knots[upper - 1])
