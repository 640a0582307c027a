"""The general expert's prior: a mix of tables, matrices, panels and leaderboards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from mf_core.base import Floats, Indices, Mask

from .._priors import matrices, missingness
from .._priors.draws import log_integer, log_uniform, standardise
from . import panels, scores, tables
from .episodes import Episode

CELLS = 3000  # in a batch, roughly
WHOLE_CONTEXTS = 0.3  # the share of the episodes with queries whose context has no gap, as after a fit on complete rows

Tables = Callable[[Generator, int, int], tuple[Floats, Indices]]  # values, and their columns' groups
Masked = Callable[[Generator, int, int], tuple[Floats, Mask]]  # values, and their gaps

# The share of tables whose gaps arise in each way. Gaps that depend on their own values are a minority, so that
# the network assumes them only where the observed cells show signs of it.
_MECHANISMS: dict[missingness.Mechanism, float] = {
    missingness.mcar: 0.32,
    missingness.mar: 0.2,
    missingness.mnar: 0.17,
    missingness.censoring: 0.06,
    missingness.centrality: 0.08,
    missingness.two_phase: 0.04,
    missingness.skip_logic: 0.02,
    missingness.cluster: 0.04,
    missingness.blocks: 0.03,
    missingness.propensity: 0.04,
}


def _hide(rng: Generator, values: Floats) -> Mask:
    rate = 0.03 + 0.6 * rng.beta(2, 2) if rng.random() < 0.95 else rng.uniform(0.6, 0.85)
    hidden = missingness.choose_mechanism(rng, _MECHANISMS)(rng, values, rate)
    return missingness.thin_rows(rng, hidden)[0] if rng.random() < 0.08 else hidden


def _plain(values: Floats, hidden: Mask, periods: bool = False) -> Episode:
    return Episode(values, hidden, hidden, np.arange(values.shape[1]), periods)


def _table(rng: Generator, rows: int, columns: int, kind: Tables = tables.table) -> Episode:
    values, groups = kind(rng, rows, columns)
    hidden = _hide(rng, values)[:, np.searchsorted(groups, groups)]  # a category is hidden whole
    return Episode(values, hidden, hidden, groups)


def _noise(rng: Generator, rows: int, columns: int) -> Episode:
    values = tables.noise(rng, rows, columns)
    return _plain(values, missingness.mcar(rng, values, rng.uniform(0.1, 0.5)))


def _matrix(rng: Generator, rows: int, columns: int) -> Episode:
    families = [matrices.LOW_RANK, matrices.SLOW_TAIL, matrices.STEEP_TAIL, None]
    family = families[rng.integers(len(families))]
    signal = matrices.spectral(rng, rows, columns, family) if family else matrices.latent_factor(rng, rows, columns)
    values = standardise(signal) + log_uniform(rng, 0.01, 0.6) * rng.standard_normal(signal.shape)
    return _plain(values, _hide(rng, values))


def _panel(rng: Generator, rows: int, columns: int, kind: Masked = panels.panel) -> Episode:
    return _plain(*kind(rng, rows, columns), periods=True)


def _leaderboard(rng: Generator, rows: int, columns: int, kind: Masked = scores.leaderboard) -> Episode:
    """The last rows are new models that have run only a few popular tasks."""
    values, unreported = kind(rng, rows, columns)
    popularity = (~unreported).mean(0) * rng.uniform(0, 3) + rng.random(columns)
    chosen = popularity.argsort().argsort() >= columns - log_integer(rng, 2, columns // 2)
    held_out = ~unreported & ~chosen & (np.arange(rows) >= rows - rows // 4)[:, None]
    return replace(_plain(values, unreported | held_out), scored=held_out)


@dataclass(frozen=True)
class Family:
    draw: Callable[[Generator, int, int], Episode]
    probability: float
    rows: tuple[int, int]
    columns: tuple[int, int]
    query_chance: float  # that the last quarter of the rows are queries, outside the context


FAMILIES = {
    "table": Family(_table, 0.3, (35, 300), (3, 36), 0.3),
    "long table": Family(_table, 0.09, (300, 1000), (3, 14), 0.1),
    "wide table": Family(_table, 0.015, (40, 200), (36, 80), 0.1),
    "tiny table": Family(_table, 0.03, (4, 35), (1, 14), 0.2),
    "noise": Family(_noise, 0.025, (6, 120), (2, 24), 0.2),
    "matrix": Family(_matrix, 0.025, (12, 120), (5, 50), 0.2),
    "panel": Family(_panel, 0.17, (10, 70), (8, 60), 0.03),
    "short panel": Family(_panel, 0.02, (5, 300), (4, 10), 0.03),
    "leaderboard": Family(_leaderboard, 0.07, (36, 200), (10, 64), 0.9),
    "tied table": Family(partial(_table, kind=tables.tied_table), 0.06, (35, 600), (3, 30), 0.2),
    "unequal table": Family(partial(_table, kind=tables.unequal_table), 0.04, (30, 400), (3, 20), 0.2),
    "labelled table": Family(partial(_table, kind=tables.labelled_table), 0.025, (80, 400), (13, 44), 0.2),
    "tied panel": Family(partial(_panel, kind=panels.tied_panel), 0.025, (15, 200), (5, 40), 0.03),
    "unequal panel": Family(partial(_panel, kind=panels.unequal_panel), 0.035, (10, 100), (8, 60), 0.03),
    "wide board": Family(partial(_leaderboard, kind=scores.wide_board), 0.02, (30, 120), (64, 128), 0.9),
    "frontier": Family(partial(_leaderboard, kind=scores.frontier), 0.05, (36, 200), (8, 64), 1.0),
}


def draw_family(rng: Generator, name: str) -> list[Episode]:
    """A batch of episodes of one family and shape."""
    family = FAMILIES[name]
    rows, columns = log_integer(rng, *family.rows), log_integer(rng, *family.columns)
    queries = rows // 4 if rng.random() < family.query_chance else 0
    count = int(np.clip(round(CELLS / (rows * columns)), 1, 24))
    episodes: list[Episode] = []
    while len(episodes) < count:
        episode = replace(family.draw(rng, rows, columns), queries=queries)
        if queries and rng.random() < WHOLE_CONTEXTS:
            episode = replace(episode, hidden=episode.hidden & (np.arange(rows) >= episode.context_rows)[:, None])
        episode = episode.made_usable(rng)
        if episode.scored.any():
            episodes.append(episode)
    return episodes


def draw(rng: Generator) -> list[Episode]:
    return draw_family(rng, rng.choice(list(FAMILIES), p=[family.probability for family in FAMILIES.values()]))
