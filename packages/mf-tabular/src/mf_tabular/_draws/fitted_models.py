"""Reading the coefficients, their covariances and their degrees of freedom from a fitted model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Floats


@dataclass(frozen=True)
class Coefficients:
    estimates: pd.Series
    covariance: Floats
    df: Floats  # each coefficient's degrees of freedom if there were no gaps; infinite where the model does not say


def read_coefficients(fit: Any) -> Coefficients:
    """Read a result of statsmodels or lifelines, or anything with `params` and `cov_params()`."""
    if hasattr(fit, "variance_matrix_"):
        return _lifelines(fit)
    params = fit.params() if callable(fit.params) else fit.params
    covariance = np.atleast_2d(np.asarray(fit.cov_params(), float))
    model = getattr(fit, "model", None)
    families = {kind.__name__ for kind in type(model).__mro__}  # by name, since statsmodels is no dependency
    if "MixedLM" in families:
        return _mixed(fit, covariance)
    estimates = _by_outcome(fit) if np.ndim(params) == 2 else pd.Series(params)
    if "PHReg" in families:  # the events carry the information, and not the rows
        estimates.index = pd.Index(fit.model.exog_names)
        df = fit.model.status.sum() - len(estimates)
        df = df if fit.model.groups is None else min(df, len(np.unique(fit.model.groups)) - 1)
    elif "GEE" in families:  # its sandwich errors rest on the clusters
        df = fit.model.num_group - 1
    else:  # with clustered errors, statsmodels counts the clusters in the first
        df = getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", None)
    return Coefficients(estimates, covariance, np.full(len(estimates), np.inf if df is None else df, float))


def _by_outcome(fit: Any) -> pd.Series:
    """Return a multinomial model's coefficients in the order of its covariances, named as in `age[mode=bus]`."""
    table = pd.DataFrame(fit.params)
    names = getattr(fit.model, "_ynames_map", {})  # the first level is the reference
    outcomes = [f"{fit.model.endog_names}={level}" for level in list(names.values())[1:]] or list(table.columns)
    return pd.Series(table.to_numpy().ravel("F"), [f"{term}[{own}]" for own in outcomes for term in table.index])


def _mixed(fit: Any, covariance: Floats) -> Coefficients:
    """statsmodels gives variance components over the residual variance; these are in the outcome's units.

    The degrees of freedom are the between-within ones: the groups' for what is constant in a group or has a random
    slope, and the rows' for the rest.
    """
    model = fit.model
    estimates = pd.Series(np.asarray(fit.params), model.data.param_names)
    units = np.where(np.arange(len(estimates)) < model.k_fe, 1.0, fit.scale)
    between = (pd.DataFrame(model.exog).groupby(model.groups).nunique() <= 1).all().to_numpy()
    slopes = np.empty((len(model.exog), 0)) if model.exog_re is None else model.exog_re
    random = np.array([(slopes == column[:, None]).all(0).any() for column in model.exog.T])
    by_group, by_row = model.n_groups - between.sum(), len(model.exog) - model.n_groups - (~between).sum()
    df = np.full(len(estimates), by_group if by_group > 0 else by_row, float)  # crossed effects are given as one group
    df[: model.k_fe][~between & ~random] = by_row
    return Coefficients(estimates * units, covariance * np.outer(units, units), df.clip(min=1))


def _lifelines(fit: Any) -> Coefficients:
    estimates = fit.params_.copy()
    if isinstance(estimates.index, pd.MultiIndex):  # a parametric model has coefficients for each of its parameters
        estimates.index = pd.Index([f"{term}[{parameter}]" for parameter, term in estimates.index])
    covariance = np.asarray(fit.variance_matrix_, float)
    # With robust or clustered errors, lifelines corrects its standard errors and not this matrix.
    correction = np.asarray(fit.standard_errors_) / np.sqrt(covariance.diagonal())
    df = max(1, np.sum(fit.event_observed) - len(estimates))
    return Coefficients(estimates, covariance * np.outer(correction, correction), np.full(len(estimates), df, float))
