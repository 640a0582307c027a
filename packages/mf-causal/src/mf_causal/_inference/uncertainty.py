"""What the methods of inference share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import t as student

from mf_core.base import Floats, Indices

from .._estimator.counterfactual import Counterfactual


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """An estimate's error as a sum of independent pieces, so that two estimates' covariance is a product by key."""

    keys: Indices
    pieces: Floats
    freedom: float
    # Set for a single treated unit, whose error is not an average and so need not be normal.
    placebos: Floats | None = None
    # Pieces with the same number here are pretended values of one error. Those with 0 are errors of their own.
    sources: Indices | int = 0

    @cached_property
    def se(self) -> float:
        return float(np.hypot.reduce(self.pieces, initial=0))

    def half_width(self, level: float) -> float:
        """Return half the interval's width: by inverting the placebos' test if they are enough, or else Student's."""
        normal = self.se * float(student.isf((1 - level) / 2, self.freedom))
        if self.placebos is None:
            return normal
        sizes = np.sort(np.abs(self.placebos))
        rank = int(np.ceil(level * (len(sizes) + 1) - 1e-9))
        return float(sizes[rank - 1] if rank <= len(sizes) else max(sizes[-1], normal))

    def p_value(self, effect: float) -> float:
        if self.placebos is None:
            return self.student_p_value(effect)
        return float(1 + np.sum(np.abs(self.placebos) >= abs(effect))) / (len(self.placebos) + 1)

    def student_p_value(self, effect: float) -> float:
        statistic = abs(effect) / self.se if self.se else np.inf if effect else 0.0
        return 2 * float(student.sf(statistic, self.freedom))


@dataclass(frozen=True, eq=False)
class Contrast:
    """An average over treated cells, as inference sees it."""

    rows: Indices
    columns: Indices
    # How far the average moves, in the outcome's units, for each cell's unit of error on the fit's scale.
    shares: Floats
    deviations: Floats  # what each cell's own effect adds to the average, beyond the common one


class Inference(Protocol):
    @property
    def description(self) -> str: ...

    def of(self, contrast: Contrast) -> Uncertainty | None: ...


def effective_count(weights: ArrayLike) -> float:
    """Return the number of equal weights that would give a mean of the same variance."""
    return float((np.abs(weights).sum() / np.hypot.reduce(weights, initial=0)) ** 2)


def shared_error(fit: Counterfactual, contrast: Contrast) -> Floats:
    """Return how much each group's untreated cells change the effect, followed by how much the model does.

    The groups' come from the weighting estimator, in which leaving one out has a closed form. Nothing so cheap
    holds for a network, so all that it moves the effect counts as error.
    """
    panel, weighting = fit.panel, fit.weighting
    cells = contrast.rows, contrast.columns
    by_unit = fit.adjustment.influence(*cells, contrast.shares)
    for number, shares in weighting.split(*cells, contrast.shares):
        cohort = weighting.cohorts[number]
        by_unit[cohort.donors.units] += weighting.scale * cohort.influence(shares) * fit.donor_sizes[number]
    return -np.r_[np.bincount(panel.groups, by_unit), contrast.shares @ fit.model_shift[cells]]


def control_weights(fit: Counterfactual, contrast: Contrast) -> pd.Series:
    """Return each group's weight as a donor in the weighting estimator, largest first."""
    by_unit = np.zeros(len(fit.panel.units))
    for number, shares in fit.weighting.split(contrast.rows, contrast.columns, contrast.shares / contrast.shares.sum()):
        cohort = fit.weighting.cohorts[number]
        by_unit[cohort.donors.units] += cohort.reliance(shares)
    weights = pd.Series(np.bincount(fit.panel.groups, by_unit), fit.panel.group_labels, name="weight")
    return weights[weights != 0].sort_values(ascending=False, kind="stable")
