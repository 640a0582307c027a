"""Lifelike tables: a hidden structure, then the ways in which real columns are measured."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from mf_core.base import Floats, Indices

from .._priors.draws import autoregression, log_integer, log_uniform, population, row_sizes, standardise

MOST_LABELS = 33  # the imputer gives a column no more indicators

_CURVES: list[Callable[[Floats], Floats]] = [
    lambda x: np.tanh(1.5 * x),
    lambda x: np.maximum(x, 0),
    np.abs,
    np.square,
    lambda x: np.sin(1.5 * x),
    lambda x: np.exp(0.6 * x.clip(-4, 4)),
    lambda x: (x > 0).astype(float),
]


def table(rng: Generator, rows: int, columns: int) -> tuple[Floats, Indices]:
    """A complete table, and for each column the number that it shares with its fellow indicators."""
    levels = _category_sizes(rng, columns)
    sources = columns - sum(levels) + len(levels)
    values = standardise(_structure(rng, rows, sources))[:, rng.permutation(sources)]
    indicators = [_indicators(rng, values, index, size) for index, size in enumerate(levels)]
    numeric = _measure(rng, values[:, len(levels) :])
    groups = np.repeat(np.arange(sources), levels + [1] * numeric.shape[1])
    declared = rng.random() < 0.8  # users also pass indicator columns as plain numbers
    return np.column_stack([*indicators, numeric]), groups if declared else np.arange(columns)


def tied_table(rng: Generator, rows: int, columns: int) -> tuple[Floats, Indices]:
    """Surveys, symptoms and tallies: nearly every column takes a few values, often just two."""
    latent = standardise(_structure(rng, rows, columns)).clip(-5, 5)
    points = log_integer(rng, 3, 7)
    coarsenings: list[Callable[[Floats], Floats]] = [
        lambda x: (x > np.quantile(x, np.clip(rng.beta(2, 1.3), 0.03, 0.97))) * 1.0,
        lambda x: np.round((x + 0.6 * rng.standard_normal() + 2) * (points - 1) / 4).clip(0, points - 1),
        lambda x: rng.poisson(log_uniform(rng, 0.1, 3) * np.exp(rng.uniform(0.5, 1.2) * x)).astype(float),
        lambda x: np.exp(0.7 * x) * (x + 0.4 * rng.standard_normal(rows) > rng.uniform(-0.5, 1.2)),
        lambda x: x,
    ]
    kinds = rng.choice(len(coarsenings), columns, p=rng.dirichlet([0.8, 0.5, 0.2, 0.2, 0.2]))
    return np.column_stack([coarsenings[kind](x) for kind, x in zip(kinds, latent.T, strict=True)]), np.arange(columns)


def unequal_table(rng: Generator, rows: int, columns: int) -> tuple[Floats, Indices]:
    """Countries, firms or animals: most columns are totals, which grow with the size of their row."""
    rates = np.exp(standardise(_structure(rng, rows, columns)).clip(-5, 5) * log_uniform(rng, 0.05, 0.7))
    powers = np.where(rng.random(columns) < rng.uniform(0.5, 1), rng.uniform(0.6, 1.1, columns), 0)
    return row_sizes(rng, rows) ** powers * rates, np.arange(columns)


def labelled_table(rng: Generator, rows: int, columns: int) -> tuple[Floats, Indices]:
    """Numbers beside one column of many labels, some far commoner than others, each of which shifts the numbers."""
    count = min(MOST_LABELS, columns - log_integer(rng, 2, columns - 10))
    numbers = columns - count
    shares = np.arange(1, count + 1) ** -rng.uniform(0, 1.3)
    label = rng.choice(count, rows, p=shares / shares.sum())
    shifts = standardise(_factors(rng, count, numbers)) * log_uniform(rng, 0.2, 3) * rng.random(numbers)
    numeric = _measure(rng, standardise(standardise(_structure(rng, rows, numbers)) + shifts[label]))
    return np.column_stack([np.eye(count)[label], numeric]), np.r_[np.zeros(count, int), np.arange(numbers) + 1]


def noise(rng: Generator, rows: int, columns: int) -> Floats:
    """Independent columns, where the right answer is each column's own distribution."""
    values = rng.standard_normal((rows, columns))
    return values if rng.random() < 0.5 else _margins(rng, values)


def _structure(rng: Generator, rows: int, columns: int) -> Floats:
    families = [_factors, _graph, _vector_graph, _experiment, _sequence, _blocks]
    family = families[rng.choice(len(families), p=[0.31, 0.23, 0.16, 0.12, 0.07, 0.11])]
    values = family(rng, rows, columns)
    if rng.random() < 0.14:
        values = _replicate(rng, standardise(values))
    return values


def _noise(rng: Generator, rows: int, columns: int, low: float = 0.08, high: float = 1.1) -> Floats:
    size = log_uniform(rng, low, high) * np.exp(rng.uniform(0.2, 1.0) * rng.standard_normal(columns))
    draws = rng.standard_normal((rows, columns)) if rng.random() < 0.65 else 0.8 * rng.standard_t(4, (rows, columns))
    if rng.random() < 0.3:
        draws *= np.exp(rng.uniform(0.2, 0.7) * rng.standard_normal((rows, 1)))
    return draws * size


def _factors(rng: Generator, rows: int, columns: int) -> Floats:
    rank = log_integer(rng, 1, columns)
    traits = population(rng, rows, rank) * np.arange(1, rank + 1) ** -rng.uniform(0, 1.2)
    loadings = rng.standard_normal((rank, columns)) * (rng.random((rank, columns)) < rng.uniform(0.2, 1))
    loadings[rng.integers(rank, size=columns), np.arange(columns)] += rng.uniform(0.5, 1.5)
    if rng.random() < 0.35:  # a general factor, such as size or ability
        loadings[0] = rng.uniform(0.7, 3) * (1 + 0.3 * rng.standard_normal(columns))
    values = standardise(traits @ loadings)
    if rng.random() < 0.5:
        bend = standardise(traits @ rng.standard_normal((rank, columns))) + 0.5 * rng.standard_normal(columns)
        curve = _CURVES[rng.integers(len(_CURVES) - 1)]
        values = standardise(values + log_uniform(rng, 0.2, 1.5) * rng.random(columns) * standardise(curve(bend)))
    errors = _noise(rng, rows, columns)
    if rng.random() < 0.2:  # some rows are far more orderly than others
        errors *= 2 * expit(rng.uniform(1, 4) * standardise(traits[:, :1]))
    return values + errors


def _response(rng: Generator, causes: Floats, nonlinear: float) -> Floats:
    """One standardised function of a few standardised causes."""
    count = causes.shape[1]
    weights = rng.standard_normal(count)
    if rng.random() >= nonlinear:
        return standardise(causes @ weights)
    kind = rng.random()
    if kind < 0.45:
        bent = [_CURVES[rng.integers(len(_CURVES))](cause + 0.5 * rng.standard_normal()) for cause in causes.T]
        value = standardise(np.column_stack(bent)) @ weights + 0.5 * causes @ weights
    elif kind < 0.65:
        value = causes @ weights + rng.standard_normal() * causes[:, 0] * causes[:, -1]
    elif kind < 0.85:
        waves = causes @ rng.standard_normal((count, 12)) * log_uniform(rng, 0.5, 2) / count**0.5
        value = np.cos(waves + rng.uniform(0, 2 * np.pi, 12)) @ rng.standard_normal(12)
    else:
        splits = causes[:, rng.integers(count, size=3)] > 0.7 * rng.standard_normal(3)
        value = rng.standard_normal(8)[splits @ [1, 2, 4]] + 0.4 * causes @ weights * splits[:, 0]
    return standardise(value)


def _graph(rng: Generator, rows: int, columns: int) -> Floats:
    """Each column depends on a few earlier ones, and on hidden causes."""
    hidden = log_integer(rng, 1, columns // 2 + 1)
    nodes = np.column_stack([population(rng, rows, hidden), _noise(rng, rows, columns, 0.1, 1.0)])
    nonlinear = rng.choice([0.0, 0.3, 0.8])
    for node in range(hidden, hidden + columns):
        parents = rng.choice(node, min(node, log_integer(rng, 1, 4)), replace=False)
        nodes[:, node] = standardise(nodes[:, node] + _response(rng, nodes[:, parents], nonlinear))
    return nodes[:, hidden:]


def _vector_graph(rng: Generator, rows: int, columns: int) -> Floats:
    """A causal graph whose nodes are vectors. The columns are some of their coordinates, measured with noise."""
    nodes = [population(rng, rows, log_integer(rng, 1, 5))]
    while sum(node.shape[1] for node in nodes) < 1.5 * columns + 1:
        parents = rng.choice(len(nodes), min(len(nodes), log_integer(rng, 1, 3)), replace=False)
        causes, size = np.hstack([nodes[parent] for parent in parents]), log_integer(rng, 1, 6)
        inner = standardise(causes @ rng.standard_normal((causes.shape[1], log_integer(rng, 2, 16))))
        if rng.random() < 0.2:  # the nearest of a few prototypes decides the node
            inner = np.eye(inner.shape[1])[inner.argmax(1)]
        elif rng.random() < 0.8:
            inner = _CURVES[rng.integers(len(_CURVES))](inner + 0.5 * rng.standard_normal(inner.shape[1]))
        signal = standardise(inner @ rng.standard_normal((inner.shape[1], size)))
        nodes.append(standardise(signal + _noise(rng, rows, size, 0.05, 0.8)))
    every = np.hstack(nodes)
    return every[:, rng.permutation(every.shape[1])[:columns]] + _noise(rng, rows, columns, 0.02, 0.4)


def _experiment(rng: Generator, rows: int, columns: int) -> Floats:
    """Nearly independent inputs, often set at a few levels, and some responses to them."""
    outputs = log_integer(rng, 1, max(1, columns // 2))
    count = max(1, columns - outputs)
    mixing = np.eye(count) + rng.choice([0, 0.2, 0.5]) * rng.standard_normal((count, count))
    inputs = standardise(population(rng, rows, count) @ mixing)
    for column in np.flatnonzero(rng.random(count) < rng.choice([0, 0.5, 1])):
        inputs[:, column] = standardise(_levels(rng, inputs[:, column], log_integer(rng, 2, 8)))
    if rng.random() < 0.35:
        inputs = _replicate(rng, inputs)
    responses = [
        _response(rng, inputs[:, rng.choice(count, log_integer(rng, min(2, count), min(count, 8)), False)], 0.7)
        for _ in range(outputs)
    ]
    return np.column_stack([inputs, np.column_stack(responses) + _noise(rng, rows, outputs, 0.04, 0.7)])[:, :columns]


def _sequence(rng: Generator, rows: int, columns: int) -> Floats:
    """Spectra, trajectories and repeated measures, whose order the model is not told."""
    if rng.random() < 0.4:
        paths = autoregression(rng, rows, columns, 1 - log_uniform(rng, 0.02, 0.6))
        return paths + rng.uniform(0, 1.5) * population(rng, rows, 1) + _noise(rng, rows, columns, 0.02, 0.5)
    rank = log_integer(rng, 3, 24)
    time = np.linspace(0, np.pi, columns)
    basis = np.cos(np.arange(rank)[:, None] * time + rng.uniform(0, np.pi, (rank, 1)))
    paths = population(rng, rows, rank) * np.arange(1, rank + 1) ** -rng.uniform(0.5, 2.2) @ basis
    return standardise(paths) + _noise(rng, rows, columns, 0.005, 0.3)


def _blocks(rng: Generator, rows: int, columns: int) -> Floats:
    """Two loosely related tables side by side."""
    if columns < 4:
        return _factors(rng, rows, columns)
    split = int(rng.integers(2, columns - 1))
    left, right = standardise(_factors(rng, rows, split)), standardise(_graph(rng, rows, columns - split))
    link = standardise(left @ rng.standard_normal((split, 1))) * rng.standard_normal(columns - split)
    return np.column_stack([left, right + rng.uniform(0, 0.8) * link])


def _replicate(rng: Generator, values: Floats) -> Floats:
    """Several rows for each subject, alike in most columns."""
    rows, columns = values.shape
    subject = rng.integers(max(2, int(rows / log_uniform(rng, 0.5, 20))), size=rows) % rows
    own = np.where(rng.random(columns) < rng.uniform(0.5, 1), rng.choice([0, log_uniform(rng, 0.03, 0.5)]), 1.0)
    return values[subject] * np.sqrt(1 - own**2) + values * own


def _measure(rng: Generator, values: Floats) -> Floats:
    rows, columns = values.shape
    values = _margins(rng, values)
    if columns >= 4 and rng.random() < 0.25:
        for _ in range(log_integer(rng, 1, columns // 4)):
            values = _derive(rng, values)
    if rng.random() < 0.15:
        wild = rng.random(values.shape) < log_uniform(rng, 0.002, 0.02)
        values = values + wild * values.std(0) * rng.standard_t(3, values.shape) * 3
    if rng.random() < 0.06:
        values[:, rng.integers(columns)] = rng.permutation(rows)  # an identifier
    return values


def _margins(rng: Generator, values: Floats) -> Floats:
    """Skew, saturate, count, censor or coarsen each column; a table tends to share one habit."""
    skewed, discrete = rng.choice([0, 0.3, 0.9], p=[0.35, 0.35, 0.3]), rng.choice([0, 0.2, 0.9], p=[0.4, 0.45, 0.15])
    skew = log_uniform(rng, 0.2, 1.3)
    habit = rng.dirichlet(np.full(5, 0.5))
    measured = []
    for column in values.clip(-5, 5).T:
        value = column
        if rng.random() < skewed:
            value = np.exp(column * skew * rng.uniform(0.5, 1.3)) * rng.choice([1, -1], p=[0.9, 0.1])
        elif rng.random() < 0.1:
            value = expit(rng.uniform(1, 3) * column + rng.standard_normal())
        if rng.random() < discrete:
            kind = rng.choice(5, p=habit)
            if kind == 0:
                value = (column > np.quantile(column, rng.uniform(0.08, 0.92))) * 1.0
            elif kind == 1:
                value = _levels(rng, column, log_integer(rng, 3, 10))
            elif kind == 2:
                value = np.maximum(value, np.quantile(value, rng.uniform(0.1, 0.92)))
            elif kind == 3:
                value = rng.poisson(log_uniform(rng, 0.3, 20) * np.exp(rng.uniform(0.4, 1.1) * column)) * 1.0
            else:
                value = np.round(standardise(value) * log_uniform(rng, 0.8, 4))
        measured.append(value)
    return np.column_stack(measured)


def _levels(rng: Generator, column: Floats, count: int) -> Floats:
    cuts = np.quantile(column, rng.dirichlet(np.full(count, 4.0)).cumsum()[:-1].clip(0, 1))
    level = np.digitize(column, cuts)
    return np.asarray((rng.permutation(count)[level] if rng.random() < 0.15 else level) * 1.0)


def _derive(rng: Generator, values: Floats) -> Floats:
    """Replace a column by a total, product or ratio of others."""
    target, *parts = rng.choice(values.shape[1], log_integer(rng, 3, min(values.shape[1], 10)), replace=False)
    positive = standardise(values[:, parts])
    positive = positive - positive.min(0) + log_uniform(rng, 0.3, 5)
    kind = rng.random()
    if kind < 0.55:
        derived = positive[:, : rng.integers(1, len(parts) + 1)].sum(1)
    else:
        derived = positive[:, 0] * positive[:, 1] ** (1 if kind < 0.8 else -1)
    values = values.copy()
    values[:, target] = standardise(derived) + rng.choice([0, 0.03, 0.15]) * rng.standard_normal(len(values))
    return values


def _category_sizes(rng: Generator, columns: int) -> list[int]:
    sizes: list[int] = []
    if rng.random() < 0.2:
        for _ in range(log_integer(rng, 1, 6)):
            size = log_integer(rng, 2, 10)
            if sum(sizes) + size < columns:
                sizes.append(size)
    return sizes


def _indicators(rng: Generator, values: Floats, source: int, size: int) -> Floats:
    if rng.random() < 0.4:
        return np.eye(size)[_levels(rng, values[:, source], size).astype(int)]
    causes = values[:, [source, *rng.integers(values.shape[1], size=2)]]
    utility = causes @ rng.standard_normal((3, size)) * log_uniform(rng, 0.4, 8) + rng.standard_normal(size)
    return np.asarray(np.eye(size)[(utility + rng.gumbel(size=utility.shape)).argmax(1)])
