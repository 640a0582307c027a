"""A multivariate Tobit model: Gaussian columns, of which some cells are known only to lie between two limits.

It is fitted by EM. Expectation propagation (Minka, 2001) gives the moments of a row's unknown cells, so several
censored cells of one row inform one another. A fitted row is predicted by the covariance of the other rows, so that a
table with more columns than rows does not merely repeat its own guesses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtr, ndtri_exp

from mf_core.base import Floats, Indices, Mask, RowIndex, spans

EM_STEPS = 30
EP_STEPS = 12  # for rows that are predicted; the fit takes one in each step of EM
DAMPING = 0.7  # the share of a step of expectation propagation that is taken
PENALTIES = 4.0 ** np.arange(-3, 7)  # ridge penalties, in rows; leave-one-out errors choose among them
SEARCH_STEPS = 5  # the penalty is chosen anew after this many steps
BLOCK_NUMBERS = 1 << 21  # the most entries of rows' covariances that are held at once


@dataclass(frozen=True)
class CutNormal:
    """Normal distributions that are cut off at `low` and `high`. All four arrays have one shape."""

    centre: Floats
    spread: Floats
    low: Floats
    high: Floats

    def log_mass(self) -> Floats:
        """Return the log of the chance that the uncut normal lies between the limits."""
        _, start, end = self._ends()
        return np.asarray(log_ndtr(end) + np.log1p(-np.exp(np.minimum(log_ndtr(start) - log_ndtr(end), -1e-12))))

    def moments(self) -> tuple[Floats, Floats]:
        """Return the mean and the variance."""
        sign, start, end = self._ends()
        mass = self.log_mass() + np.log(2 * np.pi) / 2
        first, second = np.exp(-(start**2) / 2 - mass), np.exp(-(end**2) / 2 - mass)
        mean = (first - second).clip(start, end)
        variance = (1 + start * first - end * second - mean**2).clip(1e-6, 1)
        return self.centre + sign * self.spread * mean, self.spread**2 * variance

    def quantile(self, level: Floats | float) -> Floats:
        sign, start, end = self._ends()
        level = np.where(sign > 0, level, 1 - level).clip(1e-12, 1 - 1e-12)
        score = ndtri_exp(np.logaddexp(log_ndtr(start), np.log(level) + self.log_mass()).clip(max=-1e-16))
        return np.asarray(self.centre + sign * self.spread * score.clip(start, end))

    def _ends(self) -> tuple[Floats, Floats, Floats]:
        """Return the limits in standard units, mirrored into the lower tail, where chances keep their precision."""
        start, end = (((limit - self.centre) / self.spread).clip(-1e4, 1e4) for limit in (self.low, self.high))
        mirrored = start + end > 0
        return np.where(mirrored, -1.0, 1.0), np.where(mirrored, -end, start), np.where(mirrored, -start, end)


class Tobit:
    """Each cell lies between its entries of `low` and `high`, in standard units. An observed one equals both."""

    def __init__(self, low: Floats, high: Floats, weights: Floats) -> None:
        self._fitted = RowIndex(np.hstack([low, high]))
        self._weights = weights
        unknown = low < high
        means, variances = CutNormal(np.zeros(low.shape), np.ones(low.shape), low, high).moments()
        self._means = np.where(unknown, means, low)
        uncertain = np.diag(weights @ (variances * unknown))
        targets = np.asarray((unknown & (np.isfinite(low) | np.isfinite(high))).any(0))
        targets |= ~targets.any()
        sites = np.zeros((2, *low.shape))
        for step in range(EM_STEPS):
            self._maximise(uncertain, targets, search=step % SEARCH_STEPS == 0)
            uncertain = np.zeros_like(uncertain)
            means = self._means.copy()
            for rows, columns, mean, covariance in self._blocks(low, high, np.arange(len(low))):
                at = rows[:, None], columns
                own = sites[:, at[0], at[1]]
                _propagate(mean, covariance, own, low[at], high[at])
                sites[:, at[0], at[1]] = own
                means[at], covariance = _posterior(mean, covariance, own)
                np.add.at(uncertain, (columns[..., None], columns[:, None]), weights[rows, None, None] * covariance)
            self._means = means
        self._maximise(uncertain, targets, search=True)

    def predict(self, low: Floats, high: Floats, rng: Generator | None = None) -> tuple[CutNormal, Floats]:
        """Return each cell's distribution and, with `rng`, the quantile levels of one joint draw."""
        centre, spread, levels = np.zeros(low.shape), np.ones(low.shape), np.full(low.shape, 0.5)
        for rows, columns, mean, covariance in self._blocks(low, high, self._fitted.find(np.hstack([low, high]))):
            at = rows[:, None], columns
            sites = np.zeros((2, *columns.shape))
            for _ in range(EP_STEPS):
                cavity = _propagate(mean, covariance, sites, low[at], high[at])
            centre[at], spread[at] = cavity.centre, cavity.spread
            if rng:
                root = np.asarray(np.linalg.cholesky(_posterior(mean, covariance, sites)[1]), np.float64)
                levels[at] = ndtr(_times(root, rng.standard_normal(mean.shape)) / np.linalg.norm(root, axis=2))
        return CutNormal(centre, spread, low, high), levels

    def _maximise(self, uncertain: Floats, targets: Mask, search: bool) -> None:
        """Fit the centre and the precision to the rows' means, whose covariances sum to `uncertain`.

        With `search`, take the penalty that predicts the `targets` best.
        """
        weights = self._weights
        self._centre = weights @ self._means / weights.sum()
        centred = self._means - self._centre
        sizes, axes = np.linalg.eigh((centred.T * weights) @ centred + uncertain)

        def fit(penalty: float) -> tuple[Floats, Floats]:
            """Return the precision, and each column's mean squared error when its row is left out."""
            precision = axes / (sizes + penalty) @ axes.T
            pulls, diagonal = centred @ precision, precision.diagonal()
            kept = 1 - weights * (pulls * centred).sum(1)
            residuals = pulls / (kept[:, None] * diagonal + weights[:, None] * pulls**2)
            squares = weights @ residuals**2 + ((precision @ uncertain) * precision).sum(1) / diagonal**2
            return precision, (squares + PENALTIES[0]) / weights.sum()

        if search:
            self._penalty = min(PENALTIES, key=lambda penalty: np.log(fit(penalty)[1][targets]).sum())
        self._precision, variances = fit(self._penalty)
        self._scales = np.sqrt(variances * self._precision.diagonal())  # they give each column those errors' variance

    def _blocks(self, low: Floats, high: Floats, places: Indices) -> Iterator[tuple[Indices, Indices, Floats, Floats]]:
        """Yield rows with equally many unknown cells, those cells' columns, and their normal given the observed ones.

        `places` gives each row's position among the fitted rows, or −1.
        """
        unknown = low < high
        counts = unknown.sum(1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for span in spans(len(alike), max(1, BLOCK_NUMBERS // count**2)):
                rows = alike[span]
                columns = np.nonzero(unknown[rows])[1].reshape(-1, count)
                known = np.where(unknown[rows], 0, low[rows] - self._centre)
                own = (self._means[places[rows]] - self._centre) * (places[rows] >= 0)[:, None]
                own *= self._weights[places[rows], None] ** 0.5
                pull = own @ self._precision  # Sherman and Morrison's formula takes the row out of the fit
                pull /= np.sqrt(1 - (pull * own).sum(1, keepdims=True))
                slope = known @ self._precision + pull * (pull * known).sum(1, keepdims=True)
                pull, slope = (np.take_along_axis(part, columns, 1) for part in (pull, slope))
                precision = self._precision[columns[..., None], columns[:, None]] + pull[..., None] * pull[:, None]
                covariance, scales = np.linalg.inv(precision), self._scales[columns]
                mean = self._centre[columns] - _times(covariance, slope)
                yield rows, columns, mean, covariance * scales[..., None] * scales[:, None]


def _propagate(mean: Floats, covariance: Floats, sites: Floats, low: Floats, high: Floats) -> CutNormal:
    """Update the `sites` in place, and return each cell's distribution given the others' limits and its own.

    A site is the Gaussian factor that stands for one cell's limits, as a precision and a precision times a mean.
    """
    mean, covariance = _posterior(mean, covariance, sites)
    variance = covariance.diagonal(axis1=1, axis2=2)
    precision = (1 / variance - sites[0]).clip(min=1e-8)
    shift = mean / variance - sites[1]
    cavity = CutNormal(shift / precision, precision**-0.5, low, high)
    mean, variance = cavity.moments()
    sites += DAMPING * (np.stack([1 / variance - precision, mean / variance - shift]) - sites)
    return cavity


def _posterior(mean: Floats, covariance: Floats, sites: Floats) -> tuple[Floats, Floats]:
    narrowed = np.linalg.solve(np.eye(mean.shape[1]) + covariance * sites[0][:, None], covariance)
    return mean + _times(narrowed, sites[1] - sites[0] * mean), narrowed


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[..., None])[..., 0])
