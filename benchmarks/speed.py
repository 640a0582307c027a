"""Speed and scale on synthetic tables. Run it on an idle machine.

    python benchmarks/speed.py sweep [--paper] [--plot FILE]   # the paper's Figure 2, with our peers
    python benchmarks/speed.py transform                       # one new row against a fitted table
    python benchmarks/speed.py scale                           # long and wide tables, each in its own process
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import mf_core
from mf_core._models import Model
from mf_core._plain import PlainExpert
from mf_core._registry import Registry
from mf_tabular import MatrixFormerImputer


def synthetic(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """A bent three-factor table, and the same with 30% hidden. Longer tables extend shorter ones."""
    loadings, traits, noise, hiding = np.random.default_rng(0).spawn(4)
    signal = traits.standard_normal((rows, 3)) @ loadings.standard_normal((3, columns))
    truth = signal + np.sin(signal) + 0.3 * noise.standard_normal((rows, columns))
    return truth, np.where(hiding.random(truth.shape) < 0.3, np.nan, truth)


def seconds(job, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fill(model, table: np.ndarray) -> np.ndarray:
    return mf_core.complete(table, model=model).values


def sweep(paper: bool, plot: Path | None) -> None:
    methods = {name: partial(fill, name) for name in ("compact", "impute", "draft")}
    for peer in Registry().gather("baselines", "table"):
        if peer.name in ("forest", "iterative", "knn"):
            methods[peer.name] = lambda table, peer=peer: peer.predict(pd.DataFrame(table), 0)
    if paper:  # Its weights are random, which does not change its speed.
        network = mf_core.Network(mf_core.NetworkConfig.paper()).eval()
        methods["paper network"] = partial(fill, Model({"impute": PlainExpert(network)}))
    times = {}
    for name, method in methods.items():
        method(synthetic(16, 10)[1])
        repeats = 1 if name == "paper network" else 3
        times[name] = {
            rows: seconds(partial(method, synthetic(rows, 10)[1]), repeats) for rows in 2 ** np.arange(4, 11)
        }
    table = pd.DataFrame(times).rename_axis("rows")
    print("Seconds to fill rows × 10 with 30% missing\n", table.round(3).to_string(), sep="")
    last = table.iloc[-1]
    for ours, peer in (("compact", "forest"), ("impute", "forest"), ("impute", "paper network")):
        if peer in last:
            print(f"At 1024 rows, {ours} is {last[peer] / last[ours]:.1f} times as fast as {peer}")
    if plot:
        axes = table.plot(loglog=True, marker="o", ylabel="seconds", title="Filling rows × 10, 30% missing")
        axes.set_xticks(table.index, table.index)
        axes.minorticks_off()
        axes.figure.savefig(plot, dpi=90, bbox_inches="tight")


def transform() -> None:
    table = synthetic(10_001, 20)[1]
    imputer = MatrixFormerImputer()
    fit = seconds(partial(imputer.fit, table[:-1]), 1)
    row = seconds(partial(imputer.transform, table[-1:]), 21)
    print(f"Fit on 10,000 × 20: {fit:.1f} s. One new row: {1000 * row:.0f} ms, {fit / row:.0f} times as fast.")


def _measure(rows: int, columns: int) -> dict[str, float]:
    truth, table = synthetic(rows, columns)
    fill("compact", table[:50, :5])
    start = time.perf_counter()
    filled = fill("compact", table)
    elapsed = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    errors = ((filled - truth) / truth.std(0))[:10_000][np.isnan(table[:10_000])]
    return {"seconds": elapsed, "peak GB": peak / 1e9, "NRMSE, first 10,000 rows": np.sqrt(np.mean(errors**2))}


def scale() -> None:
    results = {}
    for rows, columns in ((10_000, 20), (100_000, 20), (500, 1000)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results[f"{rows:,} × {columns:,}"] = process.submit(_measure, rows, columns).result()
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sweep", "transform", "scale"])
    parser.add_argument("--paper", action="store_true", help="also time the 78M network, which takes minutes")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    {"sweep": partial(sweep, arguments.paper, arguments.plot), "transform": transform, "scale": scale}[arguments.part]()
