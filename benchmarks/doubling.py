"""Error and time as a table's rows double from 500 to 32,000, with a fifth of the cells hidden at random.

    python benchmarks/doubling.py DATA/doubling

Every size is scored on the same cells, in the first 500 rows, so that a change can be told from noise.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tables import files, name_of

from mf_core import InputWarning
from mf_tabular import MatrixFormerImputer

SIZES = 500 * 2 ** np.arange(7)
HIDDEN = 0.2


def row_losses(truth: pd.DataFrame, hidden: pd.DataFrame, filled: pd.DataFrame) -> pd.Series:
    """Return each row's sum of squared errors in standard units, in which a wrong label counts as one."""
    losses = {
        name: ((filled[name] - cells) / cells.std()) ** 2 if cells.dtype == float else filled[name] != cells
        for name, cells in truth.items()
    }
    return pd.DataFrame(losses, dtype=float).where(hidden).sum(axis=1)


def doubling(table: pd.DataFrame, model: str) -> pd.DataFrame:
    """Return each size's error, its rise in standard errors, and its time beside that of half as many rows."""
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    table = table.loc[:, table[: SIZES[0]].nunique() > 1]
    table = table.astype({name: float if cells.dtype.kind in "if" else "category" for name, cells in table.items()})
    hidden = table.notna() & (np.random.default_rng(0).random(table.shape) < HIDDEN)
    scored = slice(SIZES[0])
    losses, seconds = {}, {}
    for rows in SIZES[len(table) >= SIZES]:
        start = time.process_time()
        filled = MatrixFormerImputer(model).fit_transform(table.mask(hidden)[:rows])
        seconds[rows] = time.process_time() - start
        losses[rows] = row_losses(table[scored], hidden[scored], filled[scored])
    changes, times = pd.DataFrame(losses).diff(axis=1), pd.Series(seconds)
    return pd.DataFrame(
        {
            "error": (pd.DataFrame(losses).sum() / hidden[scored].sum().sum()) ** 0.5,
            "rise in standard errors": changes.mean() / changes.sem(),
            "CPU seconds": times,
            "over half the rows'": times / times.shift(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of CSV files")
    parser.add_argument("--model", default="compact")
    parser.add_argument("--every", type=int, default=1, help="use every n-th table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    MatrixFormerImputer(arguments.model).fit_transform([[0, 1], [1, np.nan], [2, 3]])  # loads the weights
    for path in files(arguments.data, "*.csv*")[:: arguments.every]:
        print(name_of(path), doubling(pd.read_csv(path), arguments.model).round(3).to_string(), sep="\n", flush=True)
