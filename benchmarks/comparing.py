"""How errors are set beside the peers', as every benchmark does it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from joblib import Memory
from scipy.stats import gmean

OURS = ["compact", "draft"]


@Memory(os.environ.get("PEER_CACHE"), verbose=0).cache(ignore=["job"])
def remembered(job: Callable[[], Any], *key: Any) -> Any:
    """Return a slow peer's answer. If PEER_CACHE names a folder, it is kept there under the peer's name and input."""
    return job()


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
