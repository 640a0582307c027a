"""The ways in which cells go missing (appendix A.3). Each returns True where a cell is hidden.

The paper names the mechanisms and their probabilities; their forms are ours.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from mf_core.base import Floats, Mask

from .draws import log_uniform, standardise

Mechanism = Callable[[Generator, Floats, float], Mask]


def mcar(rng: Generator, values: Floats, rate: float) -> Mask:
    return rng.random(values.shape) < rate


def mar(rng: Generator, values: Floats, rate: float) -> Mask:
    """Some columns stay whole and drive the gaps in the others."""
    columns = values.shape[1]
    whole = _some_columns(rng, columns, min(rng.uniform(0.1, 0.5), 0.9 * (1 - rate)))
    drive = standardise(standardise(values[:, whole]) @ rng.standard_normal((whole.sum(), columns)))
    return _logistic(rng, drive * rng.uniform(0.5, 2), _rate_outside(whole, rate)) & ~whole


def mnar(rng: Generator, values: Floats, rate: float) -> Mask:
    """Gaps depend on the cell's own value, or on columns that have gaps themselves."""
    if rng.random() < 0.5:
        return _logistic(rng, standardise(values) * rng.standard_normal(values.shape[1]), rate)
    drivers = _some_columns(rng, values.shape[1], rng.uniform(0.1, 0.5))
    drive = standardise(standardise(values[:, drivers]) @ rng.standard_normal((drivers.sum(), values.shape[1])))
    return _logistic(rng, drive * rng.uniform(0.5, 2) * ~drivers, rate)


def censoring(rng: Generator, values: Floats, rate: float) -> Mask:
    """Each column loses its values below, or above, a quantile."""
    signed = values * rng.choice([-1, 1], values.shape[1])
    return np.asarray(signed < np.quantile(signed, rate, axis=0))


def two_phase(rng: Generator, values: Floats, rate: float) -> Mask:
    """Cheap columns are measured for everyone, and decide who gets the costly ones."""
    cheap = _some_columns(rng, values.shape[1], rng.uniform(0.2, 0.8) * (1 - rate))
    screen = standardise(standardise(values[:, cheap]) @ rng.standard_normal((cheap.sum(), 1)))
    return _logistic(rng, screen * rng.uniform(0.5, 3), _rate_outside(cheap, rate)) & ~cheap


def skip_logic(rng: Generator, values: Floats, rate: float) -> Mask:
    """The answer to a gate question decides whether its follow-up questions are asked."""
    columns = values.shape[1]
    gates = _some_columns(rng, columns, rng.uniform(0.05, 0.2))
    answers = (values * rng.choice([-1, 1], columns))[:, rng.choice(np.flatnonzero(gates), columns)]
    return np.asarray(answers < np.quantile(answers, _rate_outside(gates, rate), axis=0)) & ~gates


def cluster(rng: Generator, values: Floats, rate: float) -> Mask:
    """Groups of similar rows, such as sites, each tend to lack their own columns."""
    columns = values.shape[1]
    count = int(rng.integers(2, 9))
    site = (standardise(values) @ rng.standard_normal((columns, count))).argmax(1)
    return _logistic(rng, rng.uniform(1, 3) * rng.standard_normal((count, columns))[site], rate)


def blocks(rng: Generator, values: Floats, rate: float) -> Mask:
    """Runs of rows lose runs of columns together, as when batches are measured on different instruments."""
    down, across = (np.cumsum(rng.random(size) < log_uniform(rng, 0.1, 0.7)) for size in values.shape)
    return np.asarray((rng.random((down[-1] + 1, across[-1] + 1)) < rate)[down][:, across])


def propensity(rng: Generator, values: Floats, rate: float) -> Mask:
    """Rows and columns have hidden propensities to be missing, which have nothing to do with the values."""
    rows, columns = values.shape
    rank = int(rng.integers(1, 5))
    drive = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns)) * rng.random()
    drive += rng.uniform(0, 1.5) * rng.standard_normal((rows, 1)) + rng.uniform(0, 1.5) * rng.standard_normal(columns)
    return np.asarray(rng.random(values.shape) < expit(drive + logit(rate)))


def centrality(rng: Generator, values: Floats, rate: float) -> Mask:
    """Values near the median go unreported, sharply or by degrees; or, less often, those far from it."""
    if rng.random() < 0.45:
        low, high = np.quantile(values, [0.5 - rate / 2, 0.5 + rate / 2], axis=0)
        return np.asarray((low < values) & (values < high))
    distance = standardise(np.abs(values - np.median(values, 0)))
    direction = -1 if rng.random() < 0.8 else 1
    return _logistic(rng, direction * rng.uniform(0.7, 2.5) * distance, min(0.9, rate * rng.uniform(1, 2)))


MIXED: dict[Mechanism, float] = {
    mcar: 0.3,
    mar: 0.2,
    mnar: 0.2,
    censoring: 0.1,
    two_phase: 0.1,
    skip_logic: 0.05,
    cluster: 0.05,
}


def choose_mechanism(rng: Generator, probabilities: dict[Mechanism, float]) -> Mechanism:
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]


def mixed_rate(rng: Generator) -> float:
    return 0.4 if rng.random() < 0.25 else 0.05 + 0.7 * rng.beta(2, 2)


def thin_rows(rng: Generator, hidden: Mask) -> tuple[Mask, Mask]:
    """Sparse support: some rows keep cells in a few columns only. Returns the hidden and the scored cells."""
    rows, columns = hidden.shape
    picked = rng.permutation(rows) < max(1, round(rng.uniform(0.1, 0.4) * rows))
    hidden = hidden.copy()
    for row in np.flatnonzero(picked):
        hidden[row] |= ~_some_columns(rng, columns, log_uniform(rng, 0.01, 0.6))
    return hidden, hidden & picked[:, None]


def _some_columns(rng: Generator, columns: int, share: float) -> Mask:
    return rng.permutation(columns) < max(1, int(share * columns))


def _rate_outside(spared: Mask, rate: float) -> float:
    """The rate in the other columns that gives `rate` overall."""
    return min(0.95, rate / max(1 - float(spared.mean()), 1e-9))


def _logistic(rng: Generator, drive: Floats, rate: float) -> Mask:
    """Draw from a logistic model whose intercepts give each column the expected `rate`."""
    low = np.full(drive.shape[1], -30.0)
    high = np.full(drive.shape[1], 30.0)
    for _ in range(14):
        middle = (low + high) / 2
        too_many = expit(drive + middle).mean(0) > rate
        low, high = np.where(too_many, low, middle), np.where(too_many, middle, high)
    return np.asarray(rng.random(drive.shape) < expit(drive + low))
