"""Checkpoints on a recipe's synthetic validation, family by family. No data is needed.

    python benchmarks/validation.py compact [CHECKPOINT ...]   # or recsys, or series

The shipped weights come first. An error is the network's over the drafts' fixed mix.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from comparing import show
from scipy.stats import gmean

from mf_core import Network
from mf_core.engine import WEIGHTS
from mf_core.network import load_checkpoint
from mf_train import Recipe, recipes
from mf_train._data import Validation
from mf_train._objective import Batch

SHIPPED = {"compact": "impute", "recsys": "recsys", "series": "series"}


@torch.no_grad()
def measure(network: Network, batch: Batch) -> dict[str, float]:
    bars = batch.predict(network)
    inside = (bars.cdf(batch.target) - 0.5).abs() <= 0.45
    return {
        "error": replace(batch, predict=lambda _: bars).error(network),
        "90% coverage": float(batch.per_episode(inside.float()).mean()),
        "log loss": float(-batch.per_episode(bars.log_prob(batch.target)).mean()),
    }


def validate(recipe: Recipe, checkpoints: dict[str, Path]) -> pd.DataFrame:
    """A row for each family, and a column for each measure and checkpoint."""
    networks = {name: load_checkpoint(path).network for name, path in checkpoints.items()}
    rows = [
        {"family": family, "weights": name, **measure(network, batch)}
        for family, batches in Validation(recipe).suites.items()
        for batch in batches
        for name, network in networks.items()
    ]
    means = {"error": gmean, "90% coverage": "mean", "log loss": "mean"}
    return pd.DataFrame(rows).pivot_table(list(means), "family", "weights", means, sort=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe", choices=SHIPPED)
    parser.add_argument("checkpoints", nargs="*", type=Path)
    arguments = parser.parse_args()
    shipped = {"shipped": WEIGHTS / f"{SHIPPED[arguments.recipe]}.safetensors"}
    (recipe,) = recipes(arguments.recipe)
    show(validate(recipe, shipped | {str(path): path for path in arguments.checkpoints}), digits=4)
