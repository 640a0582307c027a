"""Rubin's rules: one estimate, and its uncertainty, from the analyses of several imputed tables."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import stats

from mf_core import InputError
from mf_core.base import Floats, listing, tail_of

from .fitted_models import read_coefficients


@dataclass(frozen=True)
class _Analyses:
    estimates: pd.DataFrame  # (imputations, coefficients)
    covariance: Floats  # the mean over the imputations
    df: Floats  # each coefficient's degrees of freedom with no gaps


@dataclass(frozen=True)
class Pooled:
    """What `pool` returns. Each field is a float, an array or a Series, as one imputation's estimate was."""

    estimate: Any  #: the mean over the imputations
    se: Any  #: its standard error
    ci: tuple[Any, Any]  #: the ends of its confidence interval
    p_value: Any  #: two-sided, against zero
    df: Any  #: the degrees of freedom of its t distribution
    within: Any  #: the mean of the variances
    between: Any  #: the variance of the estimates
    missing_information: Any  #: the fraction of information that the gaps cost
    _analyses: _Analyses | None = field(default=None, repr=False, compare=False)

    def summary(self) -> pd.DataFrame:
        """Return a frame with a row for each coefficient: its estimate, standard error, interval and p-value."""
        columns = {"estimate": self.estimate, "se": self.se, "low": self.ci[0], "high": self.ci[1]}
        columns |= {"p_value": self.p_value, "df": self.df, "missing_information": self.missing_information}
        return pd.DataFrame(columns, index=[0] if np.ndim(self.estimate) == 0 else None)

    def test(self, terms: Any) -> pd.Series:
        """Return the Wald test that several coefficients are all zero: `statistic`, `df_num`, `df_denom` and `p_value`.

        `terms` lists names or positions. The name of a factor, such as "C(stage)", stands for all of its levels.
        This is D1 of Li, Raghunathan and Rubin (1991), with Reiter's (2007) degrees of freedom in a small sample.
        """
        if self._analyses is None:
            raise InputError("a joint test needs covariances; give pool the fitted models themselves")
        chosen = _positions(self._analyses.estimates.columns, terms)
        values = self._analyses.estimates.to_numpy()[:, chosen]
        within = self._analyses.covariance[np.ix_(chosen, chosen)]
        count, size = values.shape
        scale = np.sqrt(within.diagonal())
        if not scale.all() or np.linalg.matrix_rank(within / np.outer(scale, scale), 1e-10) < size:
            raise InputError("these coefficients are collinear, so they cannot be tested together; leave one out")
        estimate = values.mean(0)
        increase = (1 + 1 / count) * np.trace(np.linalg.solve(within, np.cov(values.T).reshape(size, size))) / size
        statistic = estimate @ np.linalg.solve(within, estimate) / (size * (1 + increase))
        freedom = _joint_freedom(size, count, max(increase, 1e-6), self._analyses.df[chosen].min())
        p_value = stats.f.sf(statistic, size, freedom)
        return pd.Series({"statistic": statistic, "df_num": size, "df_denom": freedom, "p_value": p_value})


def pool(estimates: Any, variances: Any = None, *, level: float = 0.95, df: Any = None) -> Pooled:
    """Pool the analyses of the imputed tables by Rubin's rules, and return a `Pooled` with intervals at `level`.

    `estimates` holds a fitted model for each table: one of statsmodels or lifelines, or any with `params` and
    `cov_params()`. Or it holds a number, vector or Series for each, and `variances` their squared standard errors.

    `df` is the residual degrees of freedom that the analysis would have with no gaps, which matters in a small
    sample (Barnard and Rubin, 1999). Unless it is given, it is read from the models:

    - for Cox and lifelines' models, the events less the coefficients;
    - for GEE and clustered errors, the clusters less one;
    - for a mixed model, that of the groups if a term is constant in a group or has a random slope, and otherwise
      that of the rows;
    - for any other, the residual degrees of freedom.

    A mixed model's variance components are in the outcome's units. Coefficients are named as in `age[lambda_]` for a
    parametric survival model, and as in `age[mode=bus]` for a multinomial one.
    """
    if variances is None:
        return _pool_fits(estimates, level, df)
    tail = tail_of(level)
    (values, names), (spreads, other_names) = _stack(estimates, "estimates"), _stack(variances, "variances")
    if values.shape != spreads.shape:
        raise InputError(f"estimates have shape {values.shape} but variances {spreads.shape}; give one for each")
    if names is not None and other_names is not None and not names.equals(other_names):
        if set(names) != set(other_names):
            raise InputError(f"the estimates are of {names.tolist()}, but the variances of {other_names.tolist()}")
        spreads = spreads[:, other_names.get_indexer(names)]
    if (spreads < 0).any():
        raise InputError("a variance is negative; give squared standard errors")
    if df is not None and not np.all(np.asarray(df) > 0):
        raise InputError(f"df must be positive, got {df!r}")

    count = len(values)
    estimate = values.mean(0)
    within = spreads.mean(0)
    between = values.var(0, ddof=1)
    added = (1 + 1 / count) * between
    se = np.sqrt(within + added)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nan_to_num(added / (within + added))
        freedom = (count - 1) / share**2
        if df is not None:
            freedom = np.where(np.isfinite(df), 1 / (1 / freedom + (df + 3) / ((df + 1) * df * (1 - share))), freedom)
        p_value = 2 * stats.t.sf(np.abs(estimate / se), freedom)
    reach = stats.t.isf(tail, freedom) * se

    def shaped(part: Any) -> Any:
        return float(part) if values.ndim == 1 else part if names is None else pd.Series(part, names)

    return Pooled(
        estimate=shaped(estimate),
        se=shaped(se),
        ci=(shaped(estimate - reach), shaped(estimate + reach)),
        p_value=shaped(p_value),
        df=shaped(freedom),
        within=shaped(within),
        between=shaped(between),
        missing_information=shaped(share + (1 - share) * 2 / (freedom + 3)),
    )


def _pool_fits(fits: Any, level: float, df: Any) -> Pooled:
    try:
        models = list(map(read_coefficients, fits))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            "give a list of fitted models, each with `params` and `cov_params()` or from lifelines, or estimates and "
            "variances"
        ) from error
    if len(models) < 2:
        raise InputError(f"pooling needs models from at least two imputations, got {len(models)}")
    names = models[0].estimates.index
    covariances = []
    stated = []
    for number, model in enumerate(models):
        own, shape = model.estimates, model.covariance.shape
        if odd := own.index.symmetric_difference(names).tolist():
            raise InputError(f"models 0 and {number} differ in {listing(odd)}; fit the same terms to every table")
        if shape != (len(own), len(own)):
            raise InputError(f"model {number} has {len(own)} coefficients, but covariances of shape {shape}")
        order = own.index.get_indexer(names)
        covariances.append(model.covariance[np.ix_(order, order)])
        stated.append(model.df[order])
    df = np.min(stated, 0) if df is None else np.full(len(names), df)
    table = pd.DataFrame([model.estimates.reindex(names) for model in models])
    pooled = pool(table, [matrix.diagonal() for matrix in covariances], level=level, df=df)
    return replace(pooled, _analyses=_Analyses(table, np.mean(covariances, 0), df))


def _positions(names: pd.Index, terms: Any) -> list[int]:
    stems = [re.sub(r"(\[[^\]]*\])+(?=:|$)", "", str(name)) for name in names]
    chosen: set[int] = set()
    for term in terms if is_list_like(terms) else [terms]:
        found = [place for place, name in enumerate(names) if term in (name, stems[place])]
        if not found and not (isinstance(term, int | np.integer) and 0 <= term < len(names)):
            raise InputError(f"there is no coefficient {term!r}; the models have {listing(names, 12)}")
        chosen.update(found or [term])
    if not chosen:
        raise InputError("name at least one coefficient to test")
    return sorted(chosen)


def _joint_freedom(size: int, count: int, increase: float, df: float) -> float:
    """Return the degrees of freedom of D1's denominator: Reiter's or, where that fails, Barnard and Rubin's."""
    t = size * (count - 1)
    large = (
        4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2 if t > 4 else t * (1 + 1 / size) * (1 + 1 / increase) ** 2 / 2
    )
    if np.isinf(df):
        return large
    complete = df * (df + 1) / (df + 3)
    a = increase * t / max(t - 2, 1)
    two, four = complete - 2 * (1 + a), complete - 4 * (1 + a)
    if t <= 4 or four <= 0:
        return 1 / (1 / large + (1 + increase) / complete)
    first = two / ((1 + a) ** 2 * four) + 8 * two / ((1 + a) * four**2) + 4 / ((1 + a) * four)
    second = 4 / (four * two) + 16 * two / four**3 + 8 / four**2
    return 4 + 1 / (1 / four + a**2 * (first + second) / (t - 4))


def _stack(results: Any, what: str) -> tuple[Floats, pd.Index | None]:
    """Return an array with a row for each imputation, and its columns' names. Series are aligned by name."""
    try:
        if not isinstance(results, pd.DataFrame):
            results = list(results)
            if results and isinstance(results[0], pd.Series | dict):
                results = pd.DataFrame(results)
        values = np.asarray(results, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold a number, or a vector of numbers, for each imputation") from error
    if values.ndim > 2:
        raise InputError(f"{what} must be numbers or vectors; of a covariance matrix, give the diagonal")
    if len(values) < 2:
        raise InputError(f"pooling needs {what} from at least two imputations, got {len(values)}")
    if not np.isfinite(values).all():
        raise InputError(f"the {what} of imputation {np.argwhere(~np.isfinite(values))[0, 0]} are missing or infinite")
    return values, results.columns if isinstance(results, pd.DataFrame) else None
