"""What the covariates explain of the untreated outcomes."""

from collections.abc import Hashable

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Indices, listing
from mf_core.frames import period_name

from .._panel.panel import Panel, two_way_fit

MOST_TERMS = 4_000  # periods × (1 + traits)


class Adjustment:
    """A regression with unit and period effects, on the untreated cells.

    A covariate that varies in time has one slope. One that does not is a trait, and has a slope in each period.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.trait_names = trait_names(panel)
        self.traits = _standard([np.fmax.reduce(panel.covariates[name], 1) for name in self.trait_names], panel)
        _check_traits(panel, self.trait_names, self.traits)
        varying = {name: values for name, values in panel.covariates.items() if name not in self.trait_names}
        sizes = np.array([np.nanmax(np.abs(values)) or 1.0 for values in varying.values()])
        covariates = np.reshape([*varying.values()], (-1, *panel.outcomes.shape)) / sizes[:, None, None]
        slopes, self._left, self._pulls = self._regress(covariates, list(varying))
        self.coefficients = dict(zip(varying, (slopes / sizes).tolist(), strict=True))
        self.explained: Floats = np.tensordot(slopes, covariates, 1)
        if self.trait_names:
            rest = panel.untreated - self.explained
            design = np.c_[np.ones(len(rest)), self.traits]
            fitted, seen = self._fit(rest), ~np.isnan(rest).all(1)
            paths = fitted[seen] - fitted[seen].mean(1, keepdims=True)
            self.explained += self.traits @ np.linalg.lstsq(design[seen], paths)[0][1:]

    def influence(self, rows: Indices, columns: Indices, shares: Floats) -> Floats:
        """Return how far each unit moves a sum of predictions in the given cells, by way of the slopes."""
        return self._pulls @ (self._left[:, rows, columns] @ shares)

    def _fit(self, values: Floats) -> Floats:
        return two_way_fit(np.where(np.isnan(self._panel.untreated), np.nan, values), self._panel.weights, self.traits)

    def _regress(self, covariates: Floats, names: list[Hashable]) -> tuple[Floats, Floats, Floats]:
        """Return the slopes, each covariate's residuals from the two-way effects, and each unit's influence on them."""
        panel = self._panel
        if not names:
            return np.zeros(0), covariates, np.zeros((len(panel.units), 0))
        left = np.array([each - self._fit(each) for each in covariates])
        rows, columns = np.nonzero(~np.isnan(panel.untreated))
        root = panel.weights[rows] ** 0.5
        design = left[:, rows, columns].T * root[:, None]
        for count, name in enumerate(names, 1):
            if np.linalg.matrix_rank(design[:, :count], tol=1e-10 * len(design) ** 0.5) < count:
                raise InputError(
                    f"in the untreated cells, covariate {name!r} adds nothing to the unit and period effects"
                    f"{' and the other covariates' if count > 1 or self.trait_names else ''}; leave it out"
                )
        outcomes = (panel.untreated - self._fit(panel.untreated))[rows, columns] * root
        solver = np.linalg.pinv(design)
        slopes = solver @ outcomes
        pulls = [np.bincount(rows, each, len(panel.units)) for each in solver * (outcomes - design @ slopes)]
        return slopes, left, np.transpose(pulls)


def trait_names(panel: Panel) -> list[Hashable]:
    """Return the names of the covariates that are constant in time."""
    return [
        name
        for name, values in panel.covariates.items()
        if not (np.fmax.reduce(values, 1) > np.fmin.reduce(values, 1)).any()
    ]


def _standard(traits: list[Floats], panel: Panel) -> Floats:
    """Return the standardised traits (units, traits). A unit that lacks one has no usable cell, and gets zero."""
    values = np.reshape(traits, (-1, len(panel.units))).T
    values = values / np.fmax.reduce(np.abs(values), 0).clip(min=np.finfo(float).tiny)
    values -= np.nanmean(values, 0)
    return np.nan_to_num(values / np.nanstd(values, 0).clip(min=1e-9))


def _check_traits(panel: Panel, names: list[Hashable], traits: Floats) -> None:
    if not names:
        return
    if len(panel.periods) * (1 + len(names)) > MOST_TERMS:
        raise InputError(
            f"{len(panel.periods):,} periods leave room for {MOST_TERMS // len(panel.periods) - 1} covariates "
            f"that are constant in time, and there are {len(names)} ({listing(names, 5)})"
        )
    design = np.c_[np.ones(len(traits)), traits]
    for period in np.unique(panel.cells[1]):
        untreated = design[~np.isnan(panel.untreated[:, period])]
        for count, name in enumerate(names, 2):
            if np.linalg.matrix_rank(untreated[:, :count], tol=1e-6) < count:
                raise InputError(
                    f"covariate {name!r} is constant in time, and adds nothing among the units that are untreated "
                    f"in period {period_name(panel.periods[period])}; leave it out"
                )
