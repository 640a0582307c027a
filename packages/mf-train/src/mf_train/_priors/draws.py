"""Small random building blocks that the priors share."""

import numpy as np
from numpy.random import Generator

from mf_core.base import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def log_integer(rng: Generator, low: int, high: int) -> int:
    """From `low` to `high` inclusive, small values being likelier."""
    return int(log_uniform(rng, low, max(low, high) + 1))


def standardise(values: Floats) -> Floats:
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-12))


def autoregression(rng: Generator, series: int, length: int, memory: float) -> Floats:
    """Stationary AR(1) paths of unit variance: (series, length)."""
    paths = rng.standard_normal((series, length))
    for step in range(1, length):
        paths[:, step] = memory * paths[:, step - 1] + np.sqrt(1 - memory**2) * paths[:, step]
    return paths


def row_sizes(rng: Generator, rows: int) -> Floats:
    """Log-normal or Pareto sizes, of which the largest may be hundreds of times the median: (rows, 1)."""
    logarithms = rng.standard_normal((rows, 1)) if rng.random() < 0.7 else rng.standard_exponential((rows, 1))
    return np.exp(logarithms * rng.uniform(0.5, 1.7))


def population(rng: Generator, rows: int, traits: int) -> Floats:
    """Standardised hidden traits: normal, clustered, bounded, heavy-tailed or skewed."""
    values = rng.standard_normal((rows, traits))
    kind = rng.choice(["normal", "clusters", "bounded", "heavy", "skewed"], p=[0.28, 0.4, 0.1, 0.1, 0.12])
    if kind == "clusters":
        count = log_integer(rng, 2, 30)
        member = rng.choice(count, rows, p=rng.dirichlet(np.full(count, rng.choice([1.0, 10.0]))))
        shapes = np.eye(traits) + rng.uniform(0, 0.8) * rng.standard_normal((count, traits, traits)) / traits**0.5
        shapes *= np.exp(rng.uniform(0, 0.6) * rng.standard_normal((count, 1, 1)))
        centres = rng.standard_normal((count, traits)) * log_uniform(rng, 0.6, 5)
        values = np.einsum("rk,rkl->rl", values, shapes[member]) + centres[member]
    elif kind == "bounded":
        values = rng.uniform(-1, 1, (rows, traits))
    elif kind == "heavy":
        values /= np.sqrt(rng.chisquare(rng.uniform(3, 8), (rows, 1)))
    elif kind == "skewed":
        values = np.exp(values * rng.uniform(0.2, 0.8, traits))
    return standardise(values)
