"""Real columns that lose their lowest quarter to a limit of detection, beside Tobit regressions and the limit itself.

    python benchmarks/censored.py DATA [--every 6]

Every method is told each limit, and whether the column can be negative. No network predicts a censored cell.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import ratios, show
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri_exp
from scipy.stats import gmean, norm, zscore
from tables import MOST_ROWS, files, name_of

from mf_core import InputWarning
from mf_core.base import Floats, Mask
from mf_tabular import MatrixFormerImputer

LEAST_VALUES = 30  # distinct ones, for a column to count as a measurement
PENALTIES = 0.03, 0.1, 0.5  # of the Tobit regressions, for each input; the report takes the best
LEVELS = np.linspace(0.005, 0.995, 100)


def tobit(inputs: Floats, outcome: Floats, censored: Mask, penalty: float) -> Floats:
    """Return (censored cells, quantiles) from a ridge Tobit regression. `outcome` holds the limit at those cells.

    The parameters are the slopes over the noise's deviation, and its inverse, in which the loss is convex.
    """
    design = np.column_stack([zscore(outcome), np.ones(len(outcome)), zscore(inputs)])
    ridge = penalty * inputs.shape[1] * (np.arange(design.shape[1]) > 1)
    seen, first = np.sum(~censored), np.eye(design.shape[1])[0]

    def loss(weights: Floats) -> tuple[float, Floats]:
        residuals = design @ weights
        losses = np.where(censored, -log_ndtr(residuals), residuals**2 / 2)
        slopes = np.where(censored, -np.exp(norm.logpdf(residuals) + losses * censored), residuals)
        total = losses.sum() - seen * np.log(weights[0]) + ridge @ weights**2 / 2
        return total, slopes @ design - seen / weights[0] * first + ridge * weights

    weights = minimize(loss, first, jac=True, bounds=[(1e-3, None)] + [(None, None)] * (len(first) - 1)).x
    edge = design[censored] @ weights[:, None]
    return outcome[censored, None] + outcome.std() / weights[0] * (ndtri_exp(log_ndtr(edge) + np.log(LEVELS)) - edge)


def chained_tobit(at_limits: Floats, censored: Mask, floors: Floats, logs: bool, penalty: float) -> Floats:
    """Fill each censored column from the others, in three rounds. `logs` applies to the positive columns."""
    positive = logs & (at_limits > 0).all(0) & (floors == 0)
    scaled = np.log(at_limits, out=at_limits.copy(), where=positive)
    inputs, filled = scaled.copy(), at_limits.copy()
    for column in [*np.flatnonzero(censored.any(0))] * 3:
        gaps = censored[:, column]
        quantiles = tobit(np.delete(inputs, column, 1), scaled[:, column], gaps, penalty)
        inputs[gaps, column] = quantiles.mean(1)
        filled[gaps, column] = (np.exp(quantiles) if positive[column] else quantiles).clip(floors[column]).mean(1)
    return filled


def score(path: Path) -> dict[str, float]:
    """Censor a third of a table's measurements, and return each method's NRMSE; nothing if it has under three."""
    rng, table = np.random.default_rng([*name_of(path).encode()]), pd.read_csv(path).select_dtypes("number")
    table = table.sample(min(len(table), MOST_ROWS), random_state=rng).astype(float)
    table = table.loc[:, table.nunique() > 1]
    limits, floors = table.quantile(0.25), table.min().ge(0).map({True: 0, False: -np.inf})
    measurements = table.columns[(table.nunique() >= LEAST_VALUES) & (table[table < limits].nunique() > 1)]
    if len(measurements) < 3:
        return {}
    chosen = rng.permutation(measurements)[::3]
    censored = (table < limits) & table.columns.isin(chosen)
    given, at_limits = table.mask(censored), table.mask(censored, limits, axis=1)
    imputer = MatrixFormerImputer(bounds={name: (0 if floors[name] == 0 else None, limits[name]) for name in chosen})
    fills = {"matrixformer": imputer.fit_transform(given), "the limit": at_limits}
    for logs, penalty in product((True, False), PENALTIES):
        filled = chained_tobit(at_limits.to_numpy(), censored.to_numpy(), floors.to_numpy(), logs, penalty)
        fills[f"tobit on {'logs' if logs else 'levels'}, penalty {penalty}"] = filled
    truth, (low, high) = table[censored], imputer.predict_interval(given, level=0.9)
    errors = {name: ((truth - fill).pow(2).mean() ** 0.5 / truth.std(ddof=0)).mean() for name, fill in fills.items()}
    return errors | {"90% coverage": ((low <= truth) & (truth <= high)).sum().sum() / censored.sum().sum()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use every n-th table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    paths = files(arguments.data / "tables", "*.csv*")[:: arguments.every]
    scores = pd.DataFrame({name_of(path): row for path in paths if (row := score(path))}).T
    print(f"Our 90% intervals cover {scores.pop('90% coverage').mean():.1%}, as a mean over {len(scores)} tables")
    show(scores.apply(gmean).to_frame("geometric mean of the NRMSE"), ratios(scores, ["matrixformer"]))
