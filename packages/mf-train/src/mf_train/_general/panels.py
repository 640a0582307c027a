"""Panels of units over time, with the cells that a treatment would hide."""

import numpy as np
from numpy.random import Generator

from mf_core.base import Floats, Mask

from .._priors.draws import autoregression, log_integer, log_uniform, population, row_sizes, standardise


def panel(rng: Generator, units: int, periods: int) -> tuple[Floats, Mask]:
    rank = log_integer(rng, 1, 6)
    traits = population(rng, units, rank + 1) if rng.random() < 0.4 else rng.standard_normal((units, rank + 1))
    paths = np.stack([_common_path(rng, periods) for _ in range(rank)])
    outcomes = traits[:, 1:] * np.arange(1, rank + 1) ** -rng.uniform(0.2, 1.5) @ paths * log_uniform(rng, 0.12, 1.5)
    outcomes += (
        traits[:, :1] * log_uniform(rng, 0.5, 8) * (1 + log_uniform(rng, 0.01, 0.2) * _common_path(rng, periods))
    )
    outcomes += _own_paths(rng, units, periods) * np.exp(rng.uniform(0, 0.6) * rng.standard_normal((units, 1)))
    if rng.random() < 0.1:  # levels rather than logarithms
        growth = rng.uniform(-0.3, 0.6) * _common_path(rng, periods)
        outcomes = np.exp(outcomes / outcomes.std() * rng.uniform(0.1, 0.7) + growth)
    return outcomes, _treatment(rng, traits, periods)


def unequal_panel(rng: Generator, units: int, periods: int) -> tuple[Floats, Mask]:
    """Sales by region: every movement is in proportion to the unit's size, and small units are noisier."""
    outcomes, hidden = panel(rng, units, periods)
    sizes = row_sizes(rng, units)
    shared = log_uniform(rng, 0.02, 0.3) * _common_path(rng, periods)
    noise = log_uniform(rng, 0.003, 0.08) * rng.standard_normal(outcomes.shape) * sizes ** -rng.uniform(0, 0.5)
    return sizes * np.exp(log_uniform(rng, 0.03, 0.3) * _movements(outcomes) + shared + noise), hidden


def tied_panel(rng: Generator, units: int, periods: int) -> tuple[Floats, Mask]:
    """Whether something happened to each unit in each period, or how often."""
    outcomes, hidden = panel(rng, units, periods)
    drive = rng.uniform(0.3, 1.5) * rng.standard_normal((units, 1)) + log_uniform(rng, 0.2, 1.5) * _movements(outcomes)
    if rng.random() < 0.5:
        return (1.5 * drive + rng.logistic(size=drive.shape) > rng.uniform(-1, 2.5)).astype(float), hidden
    return rng.poisson(log_uniform(rng, 0.3, 10) * np.exp(0.5 * drive)).astype(float), hidden


def _movements(outcomes: Floats) -> Floats:
    """About each unit's mean, with a deviation of one over the whole panel."""
    within = outcomes - outcomes.mean(1, keepdims=True)
    return np.asarray(within / within.std()).clip(-5, 5)


def _common_path(rng: Generator, periods: int) -> Floats:
    time = np.linspace(-1, 1, periods)
    kind = rng.random()
    if kind < 0.45:
        path = autoregression(rng, 1, periods, rng.uniform(0, 0.9))[0].cumsum()
    elif kind < 0.65:
        path = time + 0.6 * rng.standard_normal() * time**2 + rng.uniform(0, 0.3) * rng.standard_normal(periods)
    elif kind < 0.72:
        path = np.sin(np.arange(periods) * 2 * np.pi / rng.uniform(3, 15) + rng.uniform(0, 6))
    else:
        path = autoregression(rng, 1, periods, rng.uniform(0.1, 0.98))[0]
    return standardise(path)


def _own_paths(rng: Generator, units: int, periods: int) -> Floats:
    memory = 0.0 if rng.random() < 0.35 else rng.uniform(-0.1, 0.95)
    paths = autoregression(rng, units, periods, memory) * log_uniform(rng, 0.12, 1.5)
    if rng.random() < 0.5:
        steps = autoregression(rng, units, periods, rng.uniform(0, 0.7))
        if rng.random() < 0.5:  # occasional jumps
            steps *= np.exp(0.7 * rng.standard_normal(steps.shape) - 0.3)
        paths += steps.cumsum(1) * log_uniform(rng, 0.03, 0.4)
    if rng.random() < 0.3:
        paths *= np.exp(rng.uniform(0.1, 0.4) * _common_path(rng, periods))
    return paths


def _treatment(rng: Generator, traits: Floats, periods: int) -> Mask:
    """Simultaneous, staggered or reversing, often for units that are unlike the rest."""
    units = len(traits)
    odds = np.exp(standardise(traits @ rng.standard_normal(traits.shape[1])) * rng.uniform(0, 1.2))
    first = max(2, int(periods * rng.uniform(0.25, 0.93)))
    design = rng.random()
    share = rng.uniform(0.04, 0.4) if design < 0.6 else rng.uniform(0.2, 0.95)
    hidden = np.zeros((units, periods), bool)
    for unit in rng.choice(units, np.clip(int(share * units), 1, units - 2), replace=False, p=odds / odds.sum()):
        start = first if design < 0.6 else int(rng.integers(first, periods))
        hidden[unit, start : rng.integers(start, periods) + 1 if design > 0.92 else None] = True
    if rng.random() < 0.15:  # an unbalanced panel
        hidden |= rng.random(hidden.shape) < log_uniform(rng, 0.01, 0.3)
        for unit in np.flatnonzero(rng.random(units) < 0.1):
            hidden[unit, : rng.integers(first)] = True
    return hidden
