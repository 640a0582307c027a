"""Weighted least squares with an effect for each unit and each period."""

import numpy as np
from scipy.linalg import lstsq

from mf_core.base import Floats


def two_way_fit(values: Floats, weights: Floats | None = None, traits: Floats | None = None) -> Floats:
    """Return the unit effect plus the period effect in every cell, fitted on the observed cells.

    A row with no observed cell is NaN. `weights` has one entry for each unit. With `traits` (units, count), each period
    also has a slope on each trait.
    """
    seen = ~np.isnan(values).all(1)
    design = np.ones((len(values), 1)) if traits is None else np.c_[np.ones(len(values)), traits]
    weights = np.ones(len(values)) if weights is None else weights
    periods = design @ _period_terms(values[seen], weights[seen], design[seen])
    units = np.full(len(values), np.nan)
    units[seen] = np.nanmean((values - periods)[seen], 1)
    return units[:, None] + periods


def _period_terms(values: Floats, weights: Floats, design: Floats) -> Floats:
    """Return the periods' coefficients (terms, periods), with the units' effects solved out."""
    observed = ~np.isnan(values)
    within = np.nan_to_num(values - np.nanmean(values, 1, keepdims=True))
    shares = observed / observed.sum(1, keepdims=True)
    products = [[weights * first * second for second in design.T] for first in design.T]
    normal = np.block([[np.diag(w @ observed) - (observed.T * w) @ shares for w in row] for row in products])
    moments = (design.T * weights) @ within
    size = np.abs(moments).max() or 1.0
    terms = lstsq(normal, moments.ravel() / size, cond=1e-11, lapack_driver="gelsy")[0]
    return np.asarray(size * terms.reshape(moments.shape))
