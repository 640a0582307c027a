"""The weighting estimator: every cohort of a panel, predicted from weights on periods and donors."""

from collections.abc import Iterator

import numpy as np

from mf_core.base import Floats, Indices, Mask, drawn_rows, root_mean_square, track, without_copies

from .._panel.panel import Panel, two_way_fit
from .cohort import Cohort, Donors
from .dynamics import POOLED_STEPS, fit_dynamics, noise_weights

DONOR_CELLS = 20_000_000  # over all cohorts; past this, each takes a different share of the donors
LEAST_DONORS = 200
FEW_TREATED = 30


class Weighting:
    """The estimator's fit. `values` holds the treated units' predictions under treatment, and their fit before it."""

    def __init__(self, panel: Panel, explained: Floats, traits: Floats) -> None:
        self.panel = panel
        rest = panel.untreated - explained
        base = two_way_fit(rest, panel.weights)
        observed = ~np.isnan(rest)
        self.scale = root_mean_square((rest - base)[observed])
        # What is left of an exactly additive panel is rounding error.
        exact = self.scale <= 1e-12 * np.abs(rest[observed]).max()
        self.residuals: Floats = (rest - base) / (np.inf if exact else self.scale)
        self.order = content_order(self.residuals)
        pool = self.order[without_copies(panel.untreated[self.order])]
        self._weights = _with_copies(panel, pool)
        dynamics = fit_dynamics(self.residuals[pool])
        wanted = panel.treated & panel.identified
        members = _cohorts(observed, np.flatnonzero(wanted.any(1)))
        self.cohorts: list[Cohort] = []
        self._cohort_of = np.zeros(len(rest), int)
        standard = np.full(rest.shape, np.nan)
        self.evenness = np.zeros(rest.shape)
        for number, units in enumerate(track(members, "cohorts", len(members))):
            targets = np.flatnonzero(wanted[units].any(0))
            most = max(LEAST_DONORS, DONOR_CELLS // len(members) // rest.shape[1])
            donors = self._donors(np.roll(pool, -number * most * (len(pool) > most)), units[0], targets, most)
            self.cohorts.append(cohort := Cohort(self.residuals, traits, dynamics, units, targets, donors))
            self._cohort_of[units], self.evenness[np.ix_(units, targets)] = number, cohort.evenness
            standard[np.ix_(units, cohort.seen)], standard[np.ix_(units, targets)] = cohort.fitted, cohort.predicted
        self.values: Floats = explained + base + self.scale * standard

    def split(self, rows: Indices, columns: Indices, shares: Floats) -> Iterator[tuple[Cohort, Floats]]:
        """Yield each cohort that holds any of these treated cells, with their shares as a matrix (units, targets)."""
        numbers = self._cohort_of[rows]
        order = np.argsort(numbers, kind="stable")
        for cells in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            cohort = self.cohorts[numbers[cells[0]]]
            matrix = np.zeros(cohort.predicted.shape)
            matrix[cohort.units.searchsorted(rows[cells]), cohort.targets.searchsorted(columns[cells])] = shares[cells]
            yield cohort, matrix

    def _donors(self, pool: Indices, member: int, targets: Indices, most: int) -> Donors:
        """Return the units that are seen untreated both beside the cohort and in one of its treated periods."""
        seen = ~np.isnan(self.residuals[member])
        paths = self.residuals[pool[: 10 * most]]
        chosen = np.flatnonzero(~np.isnan(paths[:, seen]).all(1) & ~np.isnan(paths[:, targets]).all(1))[:most]
        weights = self._weights[pool[chosen]] * self._trust(paths[np.ix_(chosen, seen)])
        return Donors(pool[chosen], weights * len(weights) / (weights.sum() or 1), self.panel.groups[pool[chosen]])

    def _trust(self, paths: Floats) -> Floats:
        """Return weights under which noisy donors count for less.

        That selects on outcomes, and so brings a slight bias, which would show beside the small error of many
        treated units, or after a short history. Nor does it overrule weights that the caller gave.
        """
        panel = self.panel
        if panel.given_weights is not None or len(panel.treated_units) > FEW_TREATED or paths.shape[1] <= POOLED_STEPS:
            return np.ones(len(paths))
        return noise_weights(paths)


def content_order(residuals: Floats) -> Indices:
    """Return the units that are ever seen untreated, in a pseudo-random order that their residuals alone fix."""
    seen = np.flatnonzero(~np.isnan(residuals).all(1))
    sizes = np.abs(residuals[seen])
    return seen[drawn_rows(sizes / (np.nanmax(sizes) or 1), 0)]


def _with_copies(panel: Panel, kept: Indices) -> Floats:
    """Return the weights, with that of each dropped copy passed to the rows that it repeats."""
    _, kinds = np.unique(np.nan_to_num(panel.untreated, nan=np.inf), axis=0, return_inverse=True)
    held = np.bincount(kinds[kept], panel.weights[kept], kinds.max() + 1)
    return np.asarray(panel.weights * (np.bincount(kinds, panel.weights) / np.where(held > 0, held, 1))[kinds])


def _cohorts(observed: Mask, units: Indices) -> list[Indices]:
    _, patterns, counts = np.unique(observed[units], axis=0, return_inverse=True, return_counts=True)
    return np.split(units[np.argsort(patterns, kind="stable")], counts.cumsum()[:-1])
