"""The placebo designs of appendix B, fitted to any untreated panel. Every true effect is zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.linalg import toeplitz
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask, check_count, warn
from mf_core.plugins import Case

from .._panel.panel import Panel, two_way_fit
from .._panel.screening import screened
from .._results.notes import cautions

DRAWS = 10
LEAST_SIDE = 4
STARTS = (0.35, 0.5, 0.65, 0.8, 0.9)  # shares of the periods that come before treatment


@dataclass(frozen=True)
class UntreatedPanel:
    """Outcomes that no treatment has touched."""

    outcomes: Floats
    policy: Mask | None  # the units that a real policy chose
    draws: int


@dataclass(frozen=True)
class Trial:
    """What a method is given in a placebo design. It answers with a matrix of the same shape."""

    outcomes: Floats  # NaN in the treated cells
    treated: Mask

    def panel(self) -> Panel:
        """Return the trial as a panel. Zeros stand in for the treated outcomes, which no method reads."""
        return Panel(np.where(self.treated, 0, self.outcomes), self.treated, *map(pd.RangeIndex, self.treated.shape))


def make_source(panel: Panel, policy: Mask | None = None, draws: int = DRAWS) -> UntreatedPanel:
    """Return the largest block of early periods and of units that are untreated throughout them."""
    check_count("draws", draws)
    panel, notes = screened(panel, np.ones(len(panel.units), bool))
    for note in notes + cautions(panel):
        warn(note)
    clean = (panel.treated.cumsum(1) == 0) & (panel.usable.cumsum(1) > 1)
    area = np.where(clean.sum(0) >= LEAST_SIDE, clean.sum(0) * np.arange(1, clean.shape[1] + 1), 0)
    last = int(area.argmax())
    outcomes = panel.untreated[clean[:, last], : last + 1]
    outcomes = outcomes[:, ~np.isnan(outcomes).all(0)]
    if min(outcomes.shape) < LEAST_SIDE:
        raise InputError(f"placebo designs need at least {LEAST_SIDE} units that are untreated for as many periods")
    return UntreatedPanel(outcomes, None if policy is None else policy[clean[:, last]], draws)


def simultaneous(source: UntreatedPanel, rng: Generator) -> Iterator[Case]:
    """Yield real outcomes in which a fifth of the units (8 in 38) are hidden from one period on."""
    units = len(source.outcomes)
    for start in _starts(source):
        yield _case(source.outcomes, rng.choice(units, max(1, round(units * 8 / 38)), replace=False), start)


def staggered(source: UntreatedPanel, rng: Generator) -> Iterator[Case]:
    """Yield real outcomes in which nearly all units (35 in 38) are hidden, each from its own period."""
    units, periods = source.outcomes.shape
    for start in _starts(source):
        chosen = rng.choice(units, min(units - 2, round(units * 35 / 38)), replace=False)
        yield _case(source.outcomes, chosen, rng.integers(start, periods, (len(chosen), 1)))


def cps(source: UntreatedPanel, rng: Generator) -> Iterator[Case]:
    """Yield a rank-4 signal plus AR(2) noise, with up to a fifth of the units chosen as a policy would choose."""
    outcomes = _filled(source)
    outcomes = (outcomes - outcomes.mean()) / (outcomes.std() or 1)
    units, periods = outcomes.shape
    loadings, factors = _factors(outcomes, 4)
    signal = loadings @ factors
    covariance = _ar2_covariance(outcomes - signal)
    traits = loadings / _or_one(np.sqrt(np.mean(loadings**2, 0)))
    if source.policy is not None and 0 < source.policy.sum() < units:
        chance = LogisticRegression(C=1e6, max_iter=1000).fit(traits, source.policy).predict_proba(traits)[:, 1]
    else:
        chance = expit(_standard(traits @ rng.standard_normal(traits.shape[1])) - 1.5)
    for _ in range(source.draws):
        drawn = np.flatnonzero(rng.random(units) < chance)
        chosen = rng.permutation(drawn if len(drawn) else np.arange(units))[: max(1, units // 5)]
        noise = rng.multivariate_normal(np.zeros(periods), covariance, units, method="eigh", check_valid="ignore")
        yield _case(signal + noise, chosen, round(0.75 * periods))


def kansas(source: UntreatedPanel, rng: Generator) -> Iterator[Case]:
    """Yield two-way effects plus three factors with fresh loadings, with one unit chosen by its level and loadings."""
    outcomes = _filled(source)
    units, periods = outcomes.shape
    rest = outcomes - two_way_fit(outcomes)
    loadings, factors = _factors(rest, 3)
    noise = (rest - loadings @ factors).std()
    for _ in range(source.draws):
        levels = rng.normal(0, outcomes.mean(1).std(), (units, 1))
        fresh = rng.normal(0, loadings.std(0), loadings.shape)  # the fitted loadings are uncorrelated
        chance = expit(0.5 * _standard(np.hstack([levels, fresh])).sum(1))
        drawn = outcomes.mean(0) + levels + fresh @ factors + rng.normal(0, noise, outcomes.shape)
        yield _case(drawn, rng.choice(units, 1, p=chance / chance.sum()), round(periods * 89 / 105))


def _case(outcomes: Floats, chosen: Indices, start: int | Indices) -> Case:
    """Hide the `chosen` units from `start` on. The truth is NaN except in the hidden cells that can be predicted."""
    hidden = np.zeros(outcomes.shape, bool)
    hidden[chosen] = np.arange(outcomes.shape[1]) >= start
    given = Trial(np.where(hidden, np.nan, outcomes), hidden)
    return Case(given, np.where(hidden & given.panel().identified, outcomes, np.nan))


def _starts(source: UntreatedPanel) -> list[int]:
    periods = source.outcomes.shape[1]
    return [min(periods - 1, max(2, round(STARTS[draw % len(STARTS)] * periods))) for draw in range(source.draws)]


def _filled(source: UntreatedPanel) -> Floats:
    return np.where(np.isnan(source.outcomes), two_way_fit(source.outcomes), source.outcomes)


def _factors(values: Floats, rank: int) -> tuple[Floats, Floats]:
    """Return the leading loadings and factors. A small panel gets fewer than `rank`, so that some noise is left."""
    rank = min(rank, min(values.shape) // 2)
    left, strengths, right = np.linalg.svd(values, full_matrices=False)
    return left[:, :rank] * strengths[:rank], right[:rank]


def _ar2_covariance(residuals: Floats) -> Floats:
    lagged = np.stack([residuals[:, 1:-1].ravel(), residuals[:, :-2].ravel()], 1)
    first, second = np.linalg.lstsq(lagged, residuals[:, 2:].ravel())[0]
    second = np.clip(second, -0.99, 0.99)  # these bounds keep the process stationary
    correlations = [1.0, np.clip(first / (1 - second), -0.999, 0.999)]
    while len(correlations) < residuals.shape[1]:
        correlations.append(correlations[1] * (1 - second) * correlations[-1] + second * correlations[-2])
    shape = toeplitz(correlations)
    return shape * np.linalg.norm(residuals.T @ residuals / len(residuals)) / np.linalg.norm(shape)


def _standard(values: Floats) -> Floats:
    return (values - values.mean(0)) / _or_one(values.std(0))


def _or_one(scale: Floats) -> Floats:
    return np.where(scale > 0, scale, 1)
