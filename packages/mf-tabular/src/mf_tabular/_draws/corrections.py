"""What a fit got wrong on rows that it never saw, as regressions that correct its draws.

A fit shrinks weak relations. That helps a fill, and biases every analysis of its draws. So the errors on the other
half of the rows are regressed on the other columns with next to no shrinkage. That half varies about the whole table
as the whole varies about the truth, so each draw gets its weak relations from what is in effect their posterior.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, ndtr, ndtri

from mf_core import Completion
from mf_core.base import Floats, Mask

from .recoding import Recoding
from .terms import FAR, PENALTY, Predictors, Terms

PASSES = 6  # passes over the held-out rows; each hides one in this many of a row's cells
CELLS_A_TERM = 4
MOST_TERMS = 100
MOST_LABELS = 8  # the most levels of a column that are corrected; rarer ones keep the chances that the fit gives them
PRIOR_SCORES = ndtri(np.linspace(0.05, 0.95, 10))  # added to the residuals, so that a tiny table draws from a normal


class Corrections:
    """Corrections to the distributions that the `predictors`' filler gives. With no `held_out` rows there are none."""

    def __init__(
        self, predictors: Predictors, recoding: Recoding, held_out: Floats, wanted: Mask, empty: bool, rng: Generator
    ) -> None:
        """`wanted` marks the columns that will be drawn, and `empty` says that the rows will lack them all."""
        self._filler = filler = predictors.filler
        self._recoding, self._predictors = recoding, predictors
        self._regressions: dict[tuple[int, int], tuple[Terms, Floats]] = {}  # by column and label
        self._tilts: dict[int, _Tilt] = {}
        wanted = wanted & np.isin(np.arange(len(wanted)), filler.used)
        scored = ~np.isnan(held_out) & wanted
        if empty:  # as the draw will go: each label given those before it, and then all the numbers
            labels = wanted & np.isin(np.arange(len(wanted)), list(filler.labels))
            turn = np.broadcast_to(np.where(labels, labels.cumsum() - 1, labels.sum()), scored.shape)
            passes = labels.sum() + 1
        else:
            passes = min(PASSES, scored.any(0).sum())
            turn = np.where(scored, rng.random(scored.shape), 2).argsort(1).argsort(1) % max(passes, 1)
        number, rows = np.nonzero([(scored & (turn == own)).any(1) for own in range(passes)] or [[]])
        if not len(rows):
            return
        truth, hidden = held_out[rows], scored[rows] & (turn[rows] == number[:, None])
        given = np.where(hidden | (empty & scored[rows] & (turn[rows] > number[:, None])), np.nan, truth)
        completion = filler.complete(given)
        standard = predictors(given)
        forecasts = self._forecasts(completion)
        scores = self._scores(completion, truth, rng)
        for index in np.flatnonzero(hidden.any(0)).tolist():
            at = hidden[:, index]
            if index in filler.labels:
                self._fit_labels(index, standard[at], filler.chances(completion, index)[at], truth[at, index])
            elif index not in filler.angles and (at := at & (forecasts[1, :, index] > 0)).any():
                self._fit_numbers(index, standard[at], forecasts[:, at, index], scores[at, index])

    def chances(self, index: int, rows: Floats, chances: Floats) -> Floats:
        """Return the corrected probabilities of a column of labels, in these rows of codes."""
        corrected, predictors = chances.copy(), self._predictors(rows)
        for label in range(chances.shape[1]):
            if (index, label) in self._regressions:
                terms, slopes = self._regressions[index, label]
                odds = _log_odds(chances[:, label])
                corrected[:, label] = expit(odds + _label_design(terms, predictors, odds) @ slopes)
        if chances.shape[1] == 2:
            corrected[:, 0] = 1 - corrected[:, 1]
        return corrected.clip(min=1e-12)

    def levels(self, completion: Completion, rows: Floats, wanted: Mask, joint: Floats) -> Floats:
        """Return the quantile level at which each number of a joint draw should lie, given the numbers drawn
        before it.
        """
        filler = self._filler
        levels = completion.cdf(joint)
        forecasts = self._forecasts(completion)
        predictors, drawn = self._predictors(rows), self._predictors(np.where(wanted, filler.widen(joint), rows))
        for place, index in enumerate(filler.used):
            at = wanted[:, index]
            if index in self._tilts and at.any():
                scores = ndtri(levels[at, place]).clip(-FAR, FAR)
                levels[at, place] = ndtr(self._tilts[index].move(predictors[at], forecasts[:, at, index], scores))
            if index not in filler.labels:
                own = self._predictors.sources == index
                predictors[:, own] = drawn[:, own]
        return np.asarray(levels.clip(ndtr(-FAR), ndtr(FAR)))

    def _fit_numbers(self, index: int, predictors: Floats, forecast: Floats, scores: Floats) -> None:
        terms = self._terms(
            index, self._predictors.fitted[:, self._predictors.sources == index][:, 0], predictors, len(scores)
        )
        self._tilts[index] = _Tilt(terms, predictors, forecast, scores)

    def _fit_labels(self, index: int, predictors: Floats, chances: Floats, truth: Floats) -> None:
        counts = np.array(self._filler.labels[index].counts)
        for label in [1] if len(counts) == 2 else np.argsort(-counts)[: MOST_LABELS * (len(counts) > 1)].tolist():
            hits = truth == label
            terms = self._terms(
                index, 1.0 * (self._filler.codes[:, index] == label), predictors, 2 * min(sum(hits), sum(~hits))
            )
            odds = _log_odds(chances[:, label])
            self._regressions[index, label] = terms, _logistic(_label_design(terms, predictors, odds), odds, hits)

    def _terms(self, index: int, target: Floats, predictors: Floats, cells: int) -> Terms:
        seen = ~np.isnan(self._filler.codes[:, index])
        sources = np.r_[self._recoding.sources, len(self._recoding.sources) : len(self._filler.columns)]
        others = (sources[self._predictors.sources] != sources[index]) & (np.ptp(predictors, axis=0) > 0)
        return Terms.choose(self._predictors.fitted[seen], target[seen], others, min(cells // CELLS_A_TERM, MOST_TERMS))

    def _forecasts(self, completion: Completion) -> Floats:
        """Return the mean and the deviation of each number's distribution (2, rows, columns), in standard units."""
        filler, predictors = self._filler, self._predictors
        forecasts = np.zeros((2, len(completion.values), len(filler.columns)))
        forecasts[0][:, predictors.sources] = predictors(filler.widen(completion.values))
        forecasts[1][:, predictors.sources] = predictors.spreads(filler.widen(completion.std))
        return forecasts

    def _scores(self, completion: Completion, truth: Floats, rng: Generator) -> Floats:
        """Return the normal score of each hidden number in its distribution. A rounded one fell anywhere in
        its step.
        """
        filler = self._filler
        ends = np.stack([np.nan_to_num(truth)] * 2)
        for index in (index for index in filler.measures if index < len(self._recoding.supports)):
            support = self._recoding.supports[index]
            ends[..., index] = support.scaled(np.stack(support.edges(support.unscaled(ends[0, :, index]))))
        low, high = (chance_below(completion, end[:, filler.used]) for end in ends)
        return filler.widen(ndtri(low + (high - low) * rng.random(low.shape)).clip(-FAR, FAR))


class _Tilt:
    """Multiplies a number's density by exp(x × centre − x² × spread / 2), each linear in its terms.

    At the likeliest weights, the draws have the moments that a regression on those terms reads. It works on normal
    scores, taking x as its law's mean plus the score times its deviation, so that the result is normal too.
    """

    def __init__(self, terms: Terms, predictors: Floats, forecast: Floats, scores: Floats) -> None:
        self._terms, self._usual = terms, np.median(forecast[1])
        linear, square = self._design(predictors, forecast)
        self._weights = weights = np.zeros(linear.shape[1])
        for _ in range(25):  # Newton's method; no step takes over half of any row's precision
            precision = 1 + square @ weights
            mean = linear @ weights / precision
            slope = linear.T @ (scores - mean) - square.T @ (scores**2 - mean**2 - 1 / precision) / 2
            root = np.vstack([linear - mean[:, None] * square, square / np.sqrt(2 * precision[:, None])])
            curvature = (root.T / np.tile(precision, 2)) @ root + PENALTY * np.eye(len(weights))
            step = np.linalg.solve(curvature, slope - PENALTY * weights)
            weights += step / max(1, 2 * (-square @ step / precision).max())
            if np.abs(step).max() < 1e-3:
                break
        self._least = precision.min()
        self._shifts = mean.min() - 0.5, mean.max() + 0.5
        self._residuals = np.sort([*(scores - mean) * precision**0.5, *PRIOR_SCORES])

    def move(self, predictors: Floats, forecast: Floats, scores: Floats) -> Floats:
        """Give standard normal scores the shape of the residuals, and then each row's centre and spread."""
        ranks = ndtri((np.arange(len(self._residuals)) + 0.5) / len(self._residuals))
        scores = np.interp(scores, ranks, self._residuals) + scores - scores.clip(ranks[0], ranks[-1])
        linear, square = self._design(predictors, forecast)
        precision = (1 + square @ self._weights).clip(min=self._least)
        return np.asarray((linear @ self._weights / precision).clip(*self._shifts) + scores / precision**0.5)

    def _design(self, predictors: Floats, forecast: Floats) -> tuple[Floats, Floats]:
        """Return what multiplies a score, and what multiplies minus half of its square."""
        centre, spread = self._terms(predictors)
        mean, ones = forecast[0][:, None], np.ones((len(predictors), 1))
        width = (forecast[1][:, None] / self._usual).clip(max=3)
        moved = np.hstack([ones, width * mean, width * centre])
        linear = np.hstack([moved, 0 * ones, -width * mean * spread])
        return linear, np.hstack([0 * moved, ones, self._usual * width**2 * spread])


def chance_below(completion: Completion, values: Floats) -> Floats:
    """Return `Completion.cdf`, for values that may be infinite."""
    finite = np.isfinite(values)
    return np.where(finite, completion.cdf(np.where(finite, values, 0)).clip(0, 1), values > 0)


def _log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(chances.clip(1e-6, 1 - 1e-6)))


def _label_design(terms: Terms, predictors: Floats, odds: Floats) -> Floats:
    return np.column_stack([np.ones(len(odds)), odds, terms(predictors)[0]])


def _logistic(design: Floats, offset: Floats, hits: Mask) -> Floats:
    """Fit a logistic regression by Newton's method, with steps short enough that it cannot overshoot far."""
    slopes = np.zeros(design.shape[1])
    for _ in range(25):
        chances = expit(offset + design @ slopes)
        curvature = (design.T * (chances * (1 - chances))) @ design + PENALTY / 2 * np.eye(len(slopes))
        step = np.linalg.solve(curvature, design.T @ (hits - chances) - PENALTY / 2 * slopes)
        slopes += step / max(1, (reach := np.abs(design @ step).max()) / 3)
        if reach < 1e-3:
            break
    return slopes
