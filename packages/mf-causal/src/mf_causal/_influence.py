"""The error that treated units share, because their predictions lean on the same untreated cells."""

import numpy as np
import pandas as pd

from mf_core.base import Floats

from ._counterfactual import Counterfactual
from ._inference import Contrast


def shared_error(fit: Counterfactual, contrast: Contrast) -> Floats:
    """Return how much each group's untreated cells change the effect, followed by how much the model does.

    The groups' come from the weighting estimator, in which leaving one out has a closed form. Nothing so cheap
    holds for a network, so all of its disagreement with that estimator counts as error.
    """
    panel, weighting = fit.panel, fit.weighting
    cells = contrast.rows, contrast.columns
    by_unit = fit.adjustment.influence(*cells, contrast.shares)
    for cohort, shares in weighting.split(*cells, contrast.shares):
        by_unit[cohort.donors.units] += weighting.scale * cohort.influence(shares) * fit.donor_sizes.get(id(cohort), 1)
    return -np.r_[np.bincount(panel.groups, by_unit), contrast.shares @ fit.disagreement[cells]]


def control_weights(fit: Counterfactual, contrast: Contrast) -> pd.Series:
    """Return each group's weight as a donor in the weighting estimator, largest first."""
    by_unit = np.zeros(len(fit.panel.units))
    for cohort, shares in fit.weighting.split(contrast.rows, contrast.columns, contrast.shares / contrast.shares.sum()):
        by_unit[cohort.donors.units] += cohort.reliance(shares)
    weights = pd.Series(np.bincount(fit.panel.groups, by_unit), fit.panel.group_labels, name="weight")
    return weights[weights != 0].sort_values(ascending=False, kind="stable")
