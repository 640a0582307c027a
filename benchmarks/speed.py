"""Speed and scale on synthetic tables. Run it on an idle machine.

python benchmarks/speed.py sweep [--paper] [--plot FILE]   # the paper's Figure 2, with our peers
python benchmarks/speed.py transform                       # one new row against a fitted table
python benchmarks/speed.py levels                          # labels of 4 and of 40 levels
python benchmarks/speed.py loading                         # the first answer of a pickled imputer
python benchmarks/speed.py scale                           # long and wide tables, each in its own process
python benchmarks/speed.py stream                          # `mf complete` on a file of a million rows
"""

import argparse
import pickle
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import timed, with_peak_memory
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.preprocessing import StandardScaler

import mf_core
from mf_core.cli import Registry, build_program
from mf_core.engine import Model, ModelSpec
from mf_core.experts.paper import PaperExpert
from mf_tabular import MatrixFormerImputer
from mf_tabular._cli import adapter
from mf_tabular._evaluation import baselines as _baselines


def synthetic(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """A bent three-factor table, and the same with 30% hidden. Longer tables extend shorter ones."""
    loadings, traits, noise, hiding = np.random.default_rng(0).spawn(4)
    signal = traits.standard_normal((rows, 3)) @ loadings.standard_normal((3, columns))
    truth = signal + np.sin(signal) + 0.3 * noise.standard_normal((rows, columns))
    return truth, np.where(hiding.random(truth.shape) < 0.3, np.nan, truth)


def fill(model: ModelSpec, table: np.ndarray) -> np.ndarray:
    return mf_core.complete(table, model=model).values


def fill_by_peer(name: str, table: np.ndarray) -> np.ndarray:
    return _baselines.BASELINES[name](adapter.load(pd.DataFrame(table), {}), 0).values


def fill_by_chained_trees(table: np.ndarray) -> np.ndarray:
    """The forest imputer as a user of scikit-learn builds it."""
    scaler, trees = StandardScaler(), ExtraTreesRegressor(50, max_features=0.5, min_samples_leaf=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        filled = IterativeImputer(trees, max_iter=4, random_state=0).fit_transform(scaler.fit_transform(table))
    return scaler.inverse_transform(filled)


def sweep(paper: bool, plot: Path | None) -> None:
    methods: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        **{name: partial(fill, name) for name in ("compact", "impute", "draft")},
        "forest": fill_by_chained_trees,
        **{name: partial(fill_by_peer, name) for name in ("iterative", "knn", "softimpute")},
    }
    if paper:  # Its weights are random, which does not change its speed.
        network = mf_core.Network(mf_core.NetworkConfig.paper()).eval()
        methods["paper network"] = partial(fill, Model({"impute": PaperExpert(network)}))
    for method in methods.values():
        method(synthetic(16, 10)[1])
    runs = []
    for rows in 2 ** np.arange(4, 11):
        # The methods take turns, so that a change in the machine's speed falls on all of them.
        for turn in range(15 if rows == 1024 else 1):
            for name, method in methods.items():
                if turn == 0 or name != "paper network":
                    time.sleep(0.2)  # the last method's BLAS threads spin for a while
                    runs.append((rows, name, timed(partial(method, synthetic(rows, 10)[1]))[0]))
    table = pd.DataFrame(runs, columns=["rows", "method", "seconds"])
    table = table.pivot_table("seconds", "rows", "method", "median", sort=False)
    print("Seconds to fill rows × 10 with 30% missing\n", table.round(3).to_string(), sep="")
    last = table.iloc[-1]
    for ours, peer in (("compact", "forest"), ("impute", "forest"), ("impute", "paper network")):
        if peer in last:
            print(f"At 1024 rows, {ours} is {last[peer] / last[ours]:.1f} times as fast as {peer}")
    if plot:
        axes = table.plot(loglog=True, marker="o", ylabel="seconds", title="Filling rows × 10, 30% missing")
        axes.set_xticks(table.index, table.index)
        axes.minorticks_off()
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.figure.savefig(plot, dpi=90, bbox_inches="tight")


def transform() -> None:
    for rows in (1000, 20_000):
        table = synthetic(rows + 1, 20)[1]
        imputer = MatrixFormerImputer()
        fit, _ = timed(partial(imputer.fit, table[:-1]))
        row, _ = timed(partial(imputer.transform, table[-1:]), 21)
        print(f"Fit on {rows:,} × 20: {fit:.1f} s. One new row: {1000 * row:.0f} ms.")


def levels() -> None:
    truth, table = synthetic(20_000, 10)
    for count in (4, 40):
        frame = pd.DataFrame(table)
        for column in range(3):
            frame[column] = pd.Series(pd.qcut(truth[:, column], count, labels=False), dtype="category")
        seconds, _ = timed(partial(MatrixFormerImputer().fit_transform, frame.mask(np.isnan(table))))
        print(f"20,000 × 10, with three columns of {count} levels: {seconds:.1f} s")


def loading() -> None:
    table = synthetic(2001, 20)[1]
    imputer = MatrixFormerImputer()
    fit, _ = timed(partial(imputer.fit, table[:-1]), 5)
    stored = pickle.dumps(imputer)
    first, _ = timed(lambda: pickle.loads(stored).transform(table[-1:]), 5)
    print(f"Fit on 2,000 × 20: {fit:.2f} s. Loading {len(stored) / 1e6:.1f} MB and one row: {first / fit:.0%} of that.")


def _measure(rows: int, columns: int) -> dict[str, float]:
    truth, table = synthetic(rows, columns)
    fill("compact", table[:50, :5])
    elapsed, filled = timed(partial(MatrixFormerImputer().fit_transform, table))
    errors = ((filled - truth) / truth.std(0))[:10_000][np.isnan(table[:10_000])]
    return {"seconds": elapsed, "NRMSE, first 10,000 rows": np.sqrt(np.mean(errors**2))}


def scale() -> None:
    sizes = (20_000, 20), (200_000, 20), (500, 1000)
    cases = {f"{rows:,} × {columns:,}": (rows, columns) for rows, columns in sizes}
    print(with_peak_memory(_measure, cases).round(4).to_string())


def _complete_file(path: Path) -> dict[str, float]:
    arguments = ["complete", str(path), "--stream", "-o", str(path.with_name("filled.parquet"))]
    return {"seconds": timed(partial(build_program(Registry()), arguments, standalone_mode=False))[0]}


def stream(rows: int = 1_000_000) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        pd.DataFrame(synthetic(rows, 10)[1]).add_prefix("x").to_parquet(path)
        print(with_peak_memory(_complete_file, {f"{rows:,} × 10": (path,)}).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sweep", "transform", "levels", "loading", "scale", "stream"])
    parser.add_argument("--paper", action="store_true", help="also time the 78M network, which takes minutes")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    parts = {"transform": transform, "levels": levels, "loading": loading, "scale": scale, "stream": stream}
    parts.get(arguments.part, partial(sweep, arguments.paper, arguments.plot))()
