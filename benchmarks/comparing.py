"""How errors are set beside the peers', as every benchmark does it."""

from collections.abc import Sequence

import pandas as pd
from scipy.stats import gmean

OURS = ["compact", "draft"]


def ratios(errors: pd.DataFrame, ours: Sequence[str] = OURS) -> pd.DataFrame:
    """From a row for each case and a column for each method. Below 1 is better."""
    peers = errors.drop(columns=list(ours))
    strongest = peers.apply(gmean).idxmin()
    over_best = errors[list(ours)].div(peers.min(axis=1), axis=0)
    rows = {
        f"over {strongest}": errors[list(ours)].div(peers[strongest], axis=0).apply(gmean),
        "over each case's best peer": over_best.apply(gmean),
        "in the worst case": over_best.max(),
        f"cases lost, of {len(errors)}": (over_best > 1).sum(),
    }
    return pd.DataFrame(rows).T


def show(*tables: pd.DataFrame, digits: int = 3) -> None:
    for table in tables:
        print(table.to_string(float_format=f"{{:.{digits}f}}".format, na_rep="-"), end="\n\n", flush=True)
