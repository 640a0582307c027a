"""Predicting one cohort, the treated units that are seen untreated in the same periods, from weights.

Weights on the seen periods forecast each unit. Weights on the donors, from a ridge regression, then correct that
forecast by its errors in similar units. The estimate is doubly robust: either set of weights may be wrong if the other
is right. Since the fit is linear, each donor's leave-one-out error and influence have a closed form.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from mf_core.base import Floats, Indices

from .dynamics import Dynamics, bridged

SIZE_CURVES = 6  # cosines of a unit's rank in size that the ridge regression reads
COMPONENTS = 20  # principal components of the donors' paths that the ridge regression reads
PENALTIES = np.geomspace(1e-3, 1e2, 16)  # the ridge penalties tried, as shares of the first component's variance
SIZE_PENALTIES = np.geomspace(1e-2, 1e6, 16)  # these reach further, since size most often makes no difference
PRIOR_DONORS = 4  # the slopes on factors and traits are held near their first fit, as if by this many more donors
MOST_SHARE = 0.9  # of the donors' weight, that one cluster is taken to hold


@dataclass(frozen=True)
class Donors:
    units: Indices
    weights: Floats  # scaled to a mean of one
    groups: Indices


class Cohort:
    """The fit for one cohort. All of its values are residuals from the two-way effects."""

    def __init__(
        self,
        residuals: Floats,
        traits: Floats,
        dynamics: Dynamics,
        units: Indices,
        seen: Indices,
        targets: Indices,
        donors: Donors,
        volumes: Floats | None,
    ) -> None:
        self.units, self.seen, self.targets, self.donors = units, seen, targets, donors
        rows, count = np.r_[donors.units, units], len(donors.units)
        paths = bridged(residuals[np.ix_(rows, self.seen)])
        self.time_weights, self._carry, loadings = _forecasts(dynamics, self.seen, targets)
        forecasts = paths @ self.time_weights.T
        misses = residuals[np.ix_(donors.units, targets)] - forecasts[:count]
        features = _features(paths, np.c_[paths @ loadings, traits[rows]], misses, donors.weights)
        self.size_trust = 0.0  # from 0 to 1, how clearly the donors' errors depend on their sizes
        if volumes is not None and count > 1:
            curves = _size_curves(np.nanmean(volumes[np.ix_(rows, self.seen)], 1), count)
            curves, penalty = _components(curves, misses, donors.weights, SIZE_PENALTIES)
            features, self.size_trust = np.c_[features, curves], 1 / (1 + penalty)
        self._theirs, self._ours = features[:count], features[count:]
        self._weights = donors.weights[:, None] * ~np.isnan(misses)  # (donors, targets)
        self._solvers, self._solver_of, leverages = _ridges(self._theirs, self._weights)
        slopes, surprises = self._regress(misses)
        self._surprises = surprises / (1 - leverages) * _cluster_correction(donors)[:, None]
        self.predicted: Floats = forecasts[count:] + self._ours @ slopes.T @ self._carry.T
        synthetic = self.reliance(np.full(self.predicted.shape, 1 / self.predicted.size)) @ paths[:count]
        self.fitted: Floats = synthetic + ((paths[count:] - synthetic) @ self.time_weights.mean(0))[:, None]

    @property
    def errors(self) -> Floats:
        """The donors' leave-one-out errors (donors, targets), when predicted as the cohort is. Gaps are NaN."""
        return np.where(self._weights > 0, self._surprises @ self._carry.T, np.nan)

    @property
    def evenness(self) -> Floats:
        """For each target period, how evenly the donors are weighted: near 1 if all count, and near 0 if a few do."""
        found = self._donor_weights(np.tile(self._ours.mean(0), (len(self.targets), 1)))
        concentration = (found**2 / self.donors.weights[:, None]).sum(0) * self._weights.sum(0)
        counts = (self._weights > 0).sum(0)
        return np.asarray(counts / (counts + PRIOR_DONORS) / concentration.clip(min=1))

    def reliance(self, shares: Floats) -> Floats:
        """Return each donor's weight in a sum of predictions with `shares` (units, targets), which they add up to."""
        return np.asarray(self._donor_weights(shares.T @ self._ours).sum(1))

    def influence(self, shares: Floats) -> Floats:
        """Return how far each donor moves a sum of predictions with `shares` (units, targets)."""
        return np.asarray((self._donor_weights(self._carry.T @ shares.T @ self._ours) * self._surprises).sum(1))

    def _donor_weights(self, features: Floats) -> Floats:
        return np.asarray(
            self._theirs @ np.einsum("tkl,tl->kt", self._solvers[self._solver_of], features) * self._weights
        )

    def _regress(self, misses: Floats) -> tuple[Floats, Floats]:
        """Regress each period's innovations in turn, so that a donor which is treated later counts until then."""
        news, surprises = np.zeros((2, *misses.shape[::-1]))
        slopes = np.empty((len(self.targets), self._theirs.shape[1]))
        for at, weights in enumerate(self._weights.T):
            new = np.nan_to_num(misses[:, at] - self._carry[at, :at] @ news[:at])
            slopes[at] = self._solvers[self._solver_of[at]] @ ((weights * new) @ self._theirs)
            expected = self._theirs @ slopes[at]
            surprises[at] = (new - expected) * (weights > 0)
            news[at] = expected + surprises[at]
        return slopes, surprises.T


def _forecasts(dynamics: Dynamics, seen: Indices, targets: Indices) -> tuple[Floats, Floats, Floats]:
    """Return the best linear forecast of the target periods from the seen ones.

    The results are the weights (targets, seen), which sum to one; how each target's innovation carries into the later
    ones; and the weights (seen, factors) that estimate a unit's factor loadings.
    """
    order, past = np.r_[seen, targets], len(seen) - 1
    since_first = np.c_[-np.ones(len(order) - 1), np.eye(len(order) - 1)]
    covariance = dynamics.covariance[np.ix_(order, order)]
    root = np.linalg.cholesky(covariance[1:, 1:] - covariance[1:, :1] - covariance[:1, 1:] + covariance[0, 0])
    whiten = solve_triangular(root, since_first, lower=True, check_finite=False)[:past, : len(seen)]
    weights = root[past:, :past] @ whiten + (np.arange(len(seen)) == 0)
    return weights, root[past:, past:] / root.diagonal()[past:], whiten.T @ (whiten @ dynamics.factors[seen])


def _features(paths: Floats, traits: Floats, misses: Floats, weights: Floats) -> Floats:
    """Return a constant, the traits and the paths' components, each scaled so that its ridge penalty is one."""
    count = len(weights)
    if count < 2:
        return np.ones((len(paths), 1))
    traits = traits - weights @ traits[:count] / count
    traits /= (PRIOR_DONORS * weights @ traits[:count] ** 2 / count) ** 0.5 + 1e-9
    components, _ = _components(paths - paths.mean(1, keepdims=True), misses, weights, PENALTIES)
    return np.asarray(np.c_[np.ones(len(paths)), traits, components])


def _size_curves(sizes: Floats, count: int) -> Floats:
    """Return smooth functions of each unit's rank in size among the first `count`, which are the donors.

    The rank is half by number and half by volume, so that the few units which make up most of a total are told apart.
    """
    sizes = np.round(sizes / (np.nanmax(sizes) or 1), 12)  # equal counts stay equal in any unit of account
    levels, ties = np.unique(sizes[:count], return_counts=True)
    steps = (ties / count + ties * levels / (ties @ levels + 1e-12)) / 2
    orders = np.arange(1, SIZE_CURVES + 1)
    return np.asarray(np.cos(np.pi * np.outer(np.interp(sizes, levels, steps.cumsum() - steps / 2), orders)) / orders)


def _components(columns: Floats, misses: Floats, weights: Floats, penalties: Floats) -> tuple[Floats, float]:
    """Return the principal components of the columns, scaled so that their ridge penalty is one, and that penalty."""
    count = len(weights)
    columns = columns - weights @ columns[:count] / count
    scores, strengths, directions = np.linalg.svd(columns[:count] * weights[:, None] ** 0.5, full_matrices=False)
    strengths = strengths[:COMPONENTS] ** 2
    penalty = _penalty(scores[:, :COMPONENTS], strengths / (strengths[0] + 1e-12), misses, weights, penalties)
    return columns @ directions[:COMPONENTS].T / (penalty * (strengths[0] + 1e-12)) ** 0.5, penalty


def _penalty(scores: Floats, strengths: Floats, misses: Floats, weights: Floats, penalties: Floats) -> float:
    """Return the mean of the ridge penalties, weighted by how well each predicts a left-out donor's mean error."""
    known = weights[:, None] * ~np.isnan(misses)
    misses = np.nan_to_num(misses)
    centred = misses - (known * misses).sum(0) / known.sum(0).clip(min=1e-12)
    target = (known * centred).sum(1) / known.sum(1) * weights**0.5
    kept = strengths[:, None] / (strengths[:, None] + penalties)
    leverages = (weights[:, None] / len(weights) + scores**2 @ kept).clip(max=1 - 1e-9)
    errors = (
        np.mean(((target[:, None] - scores @ (kept * (target @ scores)[:, None])) / (1 - leverages)) ** 2, 0) + 1e-12
    )
    belief = (errors.min() / errors) ** (len(weights) / 4)
    return float(np.exp(np.average(np.log(penalties), weights=belief)))


def _ridges(features: Floats, weights: Floats) -> tuple[Floats, Indices, Floats]:
    """Return the inverse normal matrix of each distinct set of donors, each target's set, and the leverages."""
    changes = np.r_[True, np.diff(weights).any(0)]
    distinct, solver_of = weights.T[changes], changes.cumsum() - 1
    penalty = np.diag(np.r_[1e-12, np.ones(features.shape[1] - 1)])
    solvers = np.linalg.inv([(features.T * each) @ features + penalty for each in distinct])
    leverages = distinct * np.array([((features @ solver) * features).sum(1) for solver in solvers])
    return solvers, solver_of, leverages[solver_of].T.clip(max=1 - 1e-6)


def _cluster_correction(donors: Donors) -> Floats:
    """Return the factor from a donor's error when it alone is left out to its error when its cluster is."""
    shares = donors.weights / len(donors.weights)
    together = np.bincount(donors.groups, shares)[donors.groups]
    return np.asarray((1 - shares.clip(max=MOST_SHARE)) / (1 - together.clip(max=MOST_SHARE)))
