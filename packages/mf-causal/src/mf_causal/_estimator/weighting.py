"""The weighting estimator: every cohort of a panel, predicted from weights on periods and donors."""

from collections.abc import Iterator

import numpy as np

from mf_core.base import Floats, Indices, Mask, drawn_rows, root_mean_square, track

from .._panel.panel import Panel, two_way_fit
from .._panel.sizes import distinct_rows, usual_sizes
from .cohort import Cohort, Donors
from .dynamics import POOLED_STEPS, bridged, fit_dynamics, noise_weights, size_noise
from .regression import Regression, regress

DONOR_CELLS = 20_000_000  # over all cohorts; past this, each takes a different share of the donors
LEAST_DONORS = 200
FEW_TREATED = 30
# The regression over time takes over as the donors fall between these numbers, and as the history grows between these.
FEW_DONORS, LONG_HISTORY = (4, 10), (9, 16)


class Weighting:
    """The estimator's fit. `values` holds the treated units' predictions under treatment, and their fit before it."""

    def __init__(self, panel: Panel, explained: Floats, traits: Floats, amounts: Floats | None) -> None:
        """`amounts` holds the untreated outcomes in their own units, if the fit is relative to each unit's size."""
        self.panel = panel
        rest = panel.untreated - explained
        self.sizes, self.noise, volumes = np.ones(len(rest)), np.ones(len(rest)), None
        if amounts is not None:
            usual = usual_sizes(amounts)
            self.sizes, volumes = usual.mean(1) / usual.max(), np.abs(amounts) / usual.mean(0)
            self.noise = size_noise(rest - two_way_fit(rest, self.sizes), self.sizes)
        self._base = base = two_way_fit(rest, panel.weights / self.noise)
        self._explained, self._traits, self._volumes = explained, traits, volumes
        observed = ~np.isnan(rest)
        self.scale = root_mean_square((rest - base)[observed])
        # What is left of an exactly additive panel is rounding error.
        exact = self.scale <= 1e-12 * np.abs(rest[observed]).max()
        self.residuals: Floats = (rest - base) / (np.inf if exact else self.scale)
        self.order = content_order(self.residuals)
        pool = self.order[distinct_rows(panel.untreated[self.order])]
        self._weights = _with_copies(panel, pool) / self.noise
        self._dynamics = dynamics = fit_dynamics(self.residuals[pool] / self.noise[pool, None] ** 0.5)
        wanted = panel.treated & panel.identified
        members = _cohorts(observed, np.flatnonzero(wanted.any(1)))
        self.cohorts: list[Cohort] = []
        self._cohort_of = np.zeros(len(rest), int)
        standard = np.full(rest.shape, np.nan)
        self.evenness, self.size_trust, self.regression_share = np.zeros((3, *rest.shape))
        self._regressions: dict[int, Regression] = {}
        for number, units in enumerate(track(members, "cohorts", len(members))):
            targets = np.flatnonzero(wanted[units].any(0))
            most = max(LEAST_DONORS, DONOR_CELLS // len(members) // rest.shape[1])
            donors = self._donors(np.roll(pool, -number * most * (len(pool) > most)), units[0], targets, most)
            seen = np.flatnonzero(observed[units[0]])
            self.cohorts.append(
                cohort := Cohort(self.residuals, traits, dynamics, units, seen, targets, donors, volumes)
            )
            self._cohort_of[units], self.evenness[np.ix_(units, targets)] = number, cohort.evenness
            standard[np.ix_(units, cohort.seen)], standard[np.ix_(units, targets)] = cohort.fitted, cohort.predicted
            self.size_trust[units] = cohort.size_trust
            few = np.interp(len(donors.units), FEW_DONORS, (1, 0))
            self.regression_share[units] = few * np.interp(len(cohort.seen), LONG_HISTORY, (0, 1))
        self.values: Floats = explained + base + self.scale * standard
        for number, cohort in enumerate(self.cohorts):
            if share := self.regression_share[cohort.units[0], 0]:
                regression, cells = self.regression(number), np.ix_(cohort.units, np.r_[cohort.seen, cohort.targets])
                found = explained[cells] + np.c_[regression.fitted, regression.predicted]
                self.values[cells] += share * (found - self.values[cells])

    def regression(self, number: int) -> Regression:
        """Return a cohort's regression over time, which is fitted when it is first wanted."""
        if number not in self._regressions:
            cohort = self.cohorts[number]
            units, donors = cohort.units, cohort.donors
            freedom = self.regression_share[units[0], 0]
            self._regressions[number] = regress(
                (self.panel.untreated - self._explained)[np.ix_(units, cohort.seen)],
                self._base[donors.units] + self.scale * bridged(self.residuals[donors.units]),
                cohort,
                (self.sizes * self.panel.weights)[units],
                freedom,
                (1 - freedom) * self._dynamics.kernel_costs,  # the panel's kernel was fitted with a slope of one
            )
        return self._regressions[number]

    def pretended(self, number: int, back: int, length: int) -> Floats:
        """Return the mean error of each of a cohort's units under an earlier treatment, or NaN if it has no donor.

        The pretended treatment lasts `length` untreated periods, and ends `back` of them before the real one.
        """
        cohort = self.cohorts[number]
        end = cohort.seen.searchsorted(cohort.targets[0]) - back
        seen, targets = cohort.seen[: end - length], cohort.seen[end - length : end]
        known = ~np.isnan(self.residuals[cohort.donors.units])
        kept = known[:, seen].any(1) & known[:, targets].any(1)
        if not kept.any():
            return np.full(len(cohort.units), np.nan)
        weights = cohort.donors.weights[kept]
        donors = Donors(cohort.donors.units[kept], weights / weights.mean(), cohort.donors.groups[kept])
        early = Cohort(self.residuals, self._traits, self._dynamics, cohort.units, seen, targets, donors, self._volumes)
        return np.asarray(self.scale * (self.residuals[np.ix_(cohort.units, targets)] - early.predicted).mean(1))

    def split(self, rows: Indices, columns: Indices, shares: Floats) -> Iterator[tuple[int, Floats]]:
        """Yield the number of each cohort that holds any of these cells, with their shares (units, targets)."""
        numbers = self._cohort_of[rows]
        order = np.argsort(numbers, kind="stable")
        for cells in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            cohort = self.cohorts[numbers[cells[0]]]
            matrix = np.zeros(cohort.predicted.shape)
            matrix[cohort.units.searchsorted(rows[cells]), cohort.targets.searchsorted(columns[cells])] = shares[cells]
            yield numbers[cells[0]], matrix

    def _donors(self, pool: Indices, member: int, targets: Indices, most: int) -> Donors:
        """Return the units that are seen untreated both beside the cohort and in one of its treated periods."""
        seen = ~np.isnan(self.residuals[member])
        paths = self.residuals[pool[: 10 * most]]
        chosen = np.flatnonzero(~np.isnan(paths[:, seen]).all(1) & ~np.isnan(paths[:, targets]).all(1))[:most]
        weights = self._weights[pool[chosen]] * self._trust(
            paths[np.ix_(chosen, seen)] / self.noise[pool[chosen], None] ** 0.5
        )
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
