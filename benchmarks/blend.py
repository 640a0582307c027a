"""The blend beside each of its experts alone, on grids where both are weighed.

    python benchmarks/blend.py DATA

docs/data.md says what DATA holds.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import ratings
import tables
from comparing import show

from mf_core import InputWarning, complete
from mf_core.plugins import Case
from mf_recsys import MatrixFormerRecommender

MODELS = ["compact", "impute", "recsys", "draft"]
SPARSE_TABLES = {"scores/merged.csv": 0.2, "scores/benchpress.csv": 0.2}  # and the share that is hidden
SPARSE_TABLES |= {f"tables/missbench_{name}.csv": 0.7 for name in ("benzo32", "divorce_prediction", "wisconsin")}
JESTER_USERS = 600  # the general expert joins on at most 65,536 cells


def sparse_table(case: Case) -> dict[str, float]:
    """The RMSE over all hidden cells, each in its column's deviations. Many columns have too few to score alone."""
    given = case.given.codes
    deviation = np.nanstd(np.fmax(given, case.truth), 0)
    results = {model: complete(given, model=model) for model in MODELS}
    fills = {model: result.values for model, result in results.items()}
    fills |= {name: fill(case.given).values for name, fill in tables.methods([], ["softimpute", "knn"]).items()}
    errors = {name: ((fill - case.truth) / np.where(deviation > 0, deviation, np.nan)) for name, fill in fills.items()}
    share = results["compact"].weights.get("recsys", 0.0)
    return {name: np.nanmean(error**2) ** 0.5 for name, error in errors.items()} | {"share of recsys": share}


def dense_ratings(case: Case) -> dict[str, float]:
    fits = {model: MatrixFormerRecommender(model).fit(case.given.train.rows) for model in MODELS}
    fills = {model: fit.predict(case.given.pairs["user"], case.given.pairs["item"]) for model, fit in fits.items()}
    fills["gibbs"] = ratings.PEERS["gibbs"](case.given)
    share = fits["compact"].weights.get("recsys", 0.0)
    return {name: ratings.rmse(case, fill) for name, fill in fills.items()} | {"share of recsys": share}


def main(data: Path) -> None:
    rows = {name: sparse_table(tables.hold_out(data / name, "mcar", rate)) for name, rate in SPARSE_TABLES.items()}
    jester = ratings.read(data, "jester5k")
    some = jester[jester["user"].isin(jester["user"].unique()[:JESTER_USERS])]
    rows[f"jester5k, {JESTER_USERS} users"] = dense_ratings(ratings.hold_out(some))
    show(pd.DataFrame(rows).T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    warnings.simplefilter("ignore", InputWarning)
    main(parser.parse_args().data)
