"""Whether an analysis of imputed tables is unbiased and its interval covers, beside the methods of chained equations.

    python benchmarks/pooling.py [DESIGN ...] [--simulations 100] [--draws 5] [--methods compact draft linear matching]

Every table is synthetic. `linear` is Bayesian linear regression and `matching` is predictive mean matching with five
donors, as van Buuren's "Flexible Imputation of Missing Data" describes `norm` and `pmm`. Needs statsmodels.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from numpy.random import Generator
from scipy.special import expit

from mf_tabular import MatrixFormerImputer, pool

ROWS = 500
Study = tuple[pd.DataFrame, pd.DataFrame, Callable[[pd.DataFrame], Any], str, float]  # whole, given, fit, term, truth


def study(design: str, rng: Generator) -> Study:
    """40% of x is missing, more often where y is high."""
    table = pd.DataFrame(rng.normal(size=(ROWS, 10 if design == "weak" else 2))).add_prefix("other")
    z, noise = rng.normal(size=(2, ROWS))
    x = 0.4 * z + 0.84**0.5 * rng.normal(size=ROWS)
    formula, term, truth = "y ~ x + z", "x", 0.2 if design == "weak" else 0.6
    signal = truth * x + 0.5 * z
    if design == "interaction":
        formula, term, signal = "y ~ x * z", "x:z", signal + truth * x * z
    elif design == "logarithm":
        formula, term, x = "y ~ np.log(x) + z", "np.log(x)", np.exp(x)
    y = (rng.random(ROWS) < expit(signal)) * 1.0 if design == "logistic" else signal + noise
    whole = table.assign(x=x, z=z, y=y)
    chance = expit((y - y.mean()) / y.std() - 0.5)
    given = whole.assign(x=whole.x.mask(rng.random(ROWS) < chance))

    def fit(table: pd.DataFrame) -> Any:
        return smf.logit(formula, table).fit(disp=0) if design == "logistic" else smf.ols(formula, table).fit()

    return whole, given, fit, term, truth


def chained(given: pd.DataFrame, matching: bool, rng: Generator) -> pd.DataFrame:
    cells, gaps = given.to_numpy(copy=True), given.isna().to_numpy()
    columns = np.flatnonzero(gaps.any(0))
    for column in columns:
        cells[gaps[:, column], column] = rng.choice(cells[~gaps[:, column], column], gaps[:, column].sum())
    for column in [*columns] * (10 if len(columns) > 1 else 1):
        gap = gaps[:, column]
        design, seen = np.column_stack([np.ones(len(cells)), np.delete(cells, column, 1)]), cells[~gap, column]
        inverse = np.linalg.inv(design[~gap].T @ design[~gap])
        slopes = inverse @ design[~gap].T @ seen
        fitted = design[~gap] @ slopes
        spread = np.sqrt(np.sum((seen - fitted) ** 2) / rng.chisquare(len(seen) - len(slopes)))
        means = design[gap] @ (slopes + spread * np.linalg.cholesky(inverse) @ rng.normal(size=len(slopes)))
        if matching:
            donors = np.abs(means[:, None] - fitted).argpartition(5, axis=1)
            cells[gap, column] = seen[donors[np.arange(len(means)), rng.integers(5, size=len(means))]]
        else:
            cells[gap, column] = means + spread * rng.normal(size=len(means))
    return pd.DataFrame(cells, columns=given.columns)


def tables(method: str, whole: pd.DataFrame, given: pd.DataFrame, draws: int, seed: int) -> list[pd.DataFrame]:
    if method == "no gaps":
        return [whole] * 2
    if method in ("linear", "matching"):
        return [chained(given, method == "matching", rng) for rng in np.random.default_rng(seed).spawn(draws)]
    return MatrixFormerImputer(method, random_state=seed).fit(given).sample(given, draws)


def run(design: str, methods: list[str], simulations: int, draws: int) -> pd.DataFrame:
    rows = []
    for seed in range(simulations):
        whole, given, fit, term, truth = study(design, np.random.default_rng([seed, *design.encode()]))
        for method in methods:
            start = time.process_time()
            drawn = tables(method, whole, given, draws, seed)
            seconds = time.process_time() - start
            if design == "logarithm" and any((table.x <= 0).any() for table in drawn):
                continue  # the model cannot be fitted
            row = pool(map(fit, drawn)).summary().loc[term]
            rows.append((method, row.estimate / truth, row.low <= truth <= row.high, (row.high - row.low) / 2, seconds))
    names = ["method", "over the truth", "coverage", "half width", "CPU seconds"]
    groups = pd.DataFrame(rows, columns=names).groupby("method", sort=False)
    return groups.mean().assign(**{"its standard error": groups["over the truth"].sem(), "fitted": groups.size()})


DESIGNS = ["weak", "logistic", "interaction", "logarithm"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", default=DESIGNS, help=", ".join(DESIGNS))
    parser.add_argument("--simulations", type=int, default=100)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--methods", nargs="+", default=["compact", "draft", "linear", "matching"])
    arguments = parser.parse_args()
    for design in arguments.designs:
        result = run(design, ["no gaps", *arguments.methods], arguments.simulations, arguments.draws)
        print(design, result.round(3).to_string(), sep="\n", end="\n\n", flush=True)
