"""MissBench's eleven kinds of mask, beside a forest imputer and the paper's margin over its own forest.

    python benchmarks/masks.py DATA [--every 6]

The paper's masks were not seeded, so these are the same kinds and not the same cells. Its two masks that come from
random networks are imitated. Each function takes standard scores, and returns each cell's chance of being hidden.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import show
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import gmean
from tables import files, methods, name_of, score

from mf_core import InputWarning
from mf_core.base import Floats, Mask
from mf_core.plugins import Case
from mf_tabular._cli import adapter
from mf_tabular._evaluation.designs import Table, _logistic, _standardise, mcar

RATE = 0.4  # MissBench's nominal share of gaps; some kinds set their own


def _some(columns: int, count: int, rng: Generator) -> Mask:
    return np.isin(np.arange(columns), rng.choice(columns, max(count, 1), replace=False))


def _row_score(scores: Floats, rng: Generator) -> Floats:
    return np.sum(scores * rng.normal(size=scores.shape[1]), axis=1, keepdims=True)


def at_random(scores: Floats, rng: Generator) -> Floats:
    return mcar(scores, RATE, rng)


def other_columns(scores: Floats, rng: Generator) -> Floats:
    """Under half of the columns stay whole, and decide which rows lose cells in the others."""
    columns = scores.shape[1]
    drivers = _some(columns, rng.integers(1, max(columns // 2, 2)), rng)
    return _logistic(_row_score(scores[:, drivers], rng), RATE) * ~drivers


def own_value(scores: Floats, rng: Generator) -> Floats:
    """Some columns tend to lose their high values, or their low ones."""
    columns = scores.shape[1]
    slopes = rng.choice([-1, 1], columns) * rng.integers(1, 3, columns)
    return _logistic(slopes * scores, RATE) * _some(columns, 1 + rng.integers(columns), rng)


def network(scores: Floats, rng: Generator) -> Floats:
    """Each cell has a logistic function of its own value, with a random bias and slope."""
    return expit(rng.normal(0, 4, scores.shape) + rng.normal(0, np.abs(scores)))


def blocks(scores: Floats, rng: Generator) -> Floats:
    """Tiles of about three rows by three columns are lost whole."""
    row, column = (np.cumsum(rng.random(size) < 1 / 3) for size in scores.shape)
    return (rng.random((row[-1] + 1, column[-1] + 1)) < 0.45)[row][:, column].astype(float)


def middle(scores: Floats, rng: Generator) -> Floats:
    """Everything between a column's quartiles is lost."""
    lower, upper = np.percentile(scores, [25, 75], axis=0)
    return ((lower < scores) & (scores < upper)).astype(float)


def moderate(scores: Floats, rng: Generator) -> Floats:
    """A cell's chance of being kept rises from 5% at its column's median to 95% at the farthest value."""
    away = np.abs(scores - np.median(scores, axis=0))
    return 0.95 - 0.9 * (away / away.max(axis=0).clip(min=1e-9)) ** 2.5


def latent(scores: Floats, rng: Generator) -> Floats:
    """The log odds are a random matrix of rank one to four, with a bias for each row and column."""
    rank = 1 + rng.integers(4)
    rows, columns = (rng.normal(size=(size, rank + 1)) for size in scores.shape)
    return expit(rows[:, 1:] @ columns[:, 1:].T + np.add.outer(rows[:, 0], columns[:, 0]))


def clusters(scores: Floats, rng: Generator) -> Floats:
    """Five groups of rows and four groups of columns each move the log odds."""
    effects = [rng.choice(rng.normal(size=groups), size) for groups, size in zip((5, 4), scores.shape, strict=True)]
    return expit(rng.normal(np.add.outer(*effects)))


def two_phases(scores: Floats, rng: Generator) -> Floats:
    """Two fifths of the columns are always measured, and decide which rows get all the rest."""
    first = _some(scores.shape[1], 2 * scores.shape[1] // 5, rng)
    skipped = rng.binomial(1, expit(2 * _standardise(_row_score(scores[:, first], rng))))
    return (skipped * ~first).astype(float)


def censoring(scores: Floats, rng: Generator) -> Floats:
    """Each column loses its lowest quarter or its highest."""
    lower, upper = np.percentile(scores, [25, 75], axis=0)
    return np.where(rng.random(scores.shape[1]) < 0.5, scores < lower, scores > upper).astype(float)


# The NRMSE of the paper's network over that of its MissForest, on 42 tables.
PAPERS_RATIO = {
    at_random: 0.866 / 1.018,
    other_columns: 1.086 / 1.197,
    own_value: 1.978 / 2.580,
    network: 0.878 / 1.070,
    blocks: 1.070 / 1.430,
    middle: 3.065 / 4.433,
    moderate: 2.270 / 2.498,
    latent: 0.907 / 1.052,
    clusters: 0.886 / 0.947,
    two_phases: 0.903 / 0.937,
    censoring: 3.467 / 4.465,
}


def hold_outs(path: Path) -> dict[tuple[str, str], Case]:
    """Return a case for each kind of mask, seeded by the file's name. Every column keeps at least two cells."""
    table, cases = adapter.load(pd.read_csv(path), {}), {}
    for mask in PAPERS_RATIO:
        rng = np.random.default_rng([*name_of(path).encode(), *mask.__name__.encode()])
        hidden = rng.random(table.codes.shape) < mask(_standardise(table.codes), rng)
        for gaps in hidden.T:
            if np.count_nonzero(~gaps) < 2:
                gaps[rng.permutation(len(gaps))[:2]] = False
        given = Table(np.where(hidden, np.nan, table.codes), table.columns)
        if hidden.any():
            cases[name_of(path), mask.__name__] = Case(given, np.where(hidden, table.codes, np.nan))
    return cases


def margins(paths: list[Path], model: str) -> None:
    """Print each mask's mean NRMSE and our ratio to the forest. Above 1 in the last column, we trail the paper."""
    cases = {key: case for path in paths for key, case in hold_outs(path).items()}
    scores = score(cases, methods([model, "draft"], ["forest", "mean"]))
    table = scores.pivot_table("nrmse", "design", "method", sort=False)
    table["90% coverage"] = scores.pivot_table("90% coverage", "design", "method")[model]
    table["ratio"] = table[model] / table["forest"]
    table["the drafts' ratio"] = table["draft"] / table["forest"]
    table["the paper's ratio"] = pd.Series({mask.__name__: ratio for mask, ratio in PAPERS_RATIO.items()})
    table["ours over the paper's"] = table["ratio"] / table["the paper's ratio"]
    table.loc["geometric mean"] = gmean(table)
    # A few tables have very large errors under some masks, and so sway the means above.
    errors = scores["nrmse"].unstack().dropna()
    by_mask = (errors[model] / errors["forest"]).groupby("design")
    show(table, by_mask.agg(median_ratio="median", tables_lost=lambda ratio: (ratio > 1).sum(), tables="size"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="compact", help="to run beside the drafts")
    parser.add_argument("--every", type=int, default=1, help="use every n-th table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    margins(files(arguments.data / "tables", "missbench_*")[:: arguments.every], arguments.model)
