"""Accuracy and coverage on tables, beside the baselines and the drafts alone.

    python benchmarks/tables.py DATA [missbench] [uci] [self-masking] [labels] [long]

docs/data.md says what DATA holds.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import ratios, remembered, show
from scipy.stats import gmean

from mf_core import InputWarning
from mf_core.plugins import Case, Estimate, Settings
from mf_tabular import _plugin, dataset_bootstrap
from mf_tabular._cli import adapter
from mf_tabular._evaluation import designs as _designs
from mf_tabular._evaluation.baselines import BASELINES
from mf_tabular._fill.filler import CodeFiller

Methods = dict[str, Callable[[_designs.Table], Estimate]]
DESIGNS = ["mcar", "mar", "mnar"]
MOST_ROWS = 1000  # of a numeric table; the chained peers take many minutes on more


def peer(name: str, table: _designs.Table) -> Estimate:
    return Estimate(remembered(lambda: BASELINES[name](table, 0).values, name, table.codes, table.is_label))


def methods(models: Iterable[str], peers: Iterable[str]) -> Methods:
    ours: Methods = {name: partial(adapter.predict, settings=Settings(name)) for name in models}
    return ours | {name: partial(peer, name) for name in peers}


def files(folder: Path, pattern: str) -> list[Path]:
    if not (paths := sorted(folder.glob(pattern))):
        raise SystemExit(f"{folder} holds no {pattern}; see docs/data.md")
    return paths


def hold_out(path: Path, design: str, rate: float, repeat: int = 0, most_rows: int | None = None) -> Case:
    """The file's name seeds its rows and its mask."""
    rng, frame = np.random.default_rng([repeat, *name_of(path).encode()]), pd.read_csv(path)
    table = adapter.load(frame.iloc[np.sort(rng.permutation(len(frame))[:most_rows])], {})
    return next(_designs.cases(_designs.MECHANISMS[design], table, rng, rate))


def name_of(path: Path) -> str:
    return path.name.split(".")[0]


def measure(case: Case, estimate: Estimate) -> dict[str, float | None]:
    return {metric.name: metric.score(case, estimate) for metric in _plugin.mf_metrics()}


def score(cases: dict[tuple[str, str], Case], methods: Methods) -> pd.DataFrame:
    """A row for each data set, hold-out and method."""
    rows = {
        (*key, name): measure(case, fill(case.given)) for key, case in cases.items() for name, fill in methods.items()
    }
    return pd.DataFrame(rows, dtype=float).T.rename_axis(["data", "design", "method"])


def numeric(prefix: str, rate: float, args: argparse.Namespace, designs: list[str] | None = None) -> None:
    """Data sets count equally; the interval is the paper's dataset bootstrap."""
    paths = files(args.data / "tables", f"{prefix}_*")[:: args.every]
    designs = designs or args.designs
    cases = {(name_of(p), design): hold_out(p, design, rate, most_rows=MOST_ROWS) for p in paths for design in designs}
    scores = score(cases, methods([args.model, "draft"], args.peers))
    errors = scores.pivot_table("nrmse", "data", "method", sort=False)
    overall = errors.mean().to_frame("nrmse")
    overall[["low", "high"]] = [dataset_bootstrap(errors[method]) for method in errors]
    by_design = scores.pivot_table(["nrmse", "90% coverage"], "method", "design", sort=False)
    show(errors, overall, by_design, ratios(errors, [args.model, "draft"]))


def labels(args: argparse.Namespace) -> None:
    """Label accuracy with 20% of the cells hidden at random."""
    paths = [args.data / "messy" / f"{name}.csv" for name in ("penguins", "titanic", "credit_data")]
    cases = {
        (name_of(p), str(repeat)): hold_out(p, "mcar", 0.2, repeat) for p in paths for repeat in range(args.repeats)
    }
    scores = score(cases, methods([args.model, "draft"], args.peers))
    show(scores.pivot_table("label accuracy", "data", "method", sort=False))


def _long_table(case: Case, model: str) -> dict[str, float | None]:
    """Intervals are not timed, since LightGBM gives none."""
    start, codes = time.process_time(), case.given.codes
    if model == "lightgbm":
        return measure(case, BASELINES[model](case.given, 0)) | {"CPU seconds": time.process_time() - start}
    filler = CodeFiller(case.given.columns, codes, Settings(model))
    filled = filler.point(codes)
    spent = {"CPU seconds": time.process_time() - start}
    return (
        measure(case, Estimate(filled, *filler.quantiles(codes, np.array([0.05, 0.95]))))
        | spent
        | filler.complete(codes[:100]).weights
    )


def long(args: argparse.Namespace) -> None:
    """Beside LightGBM, with each expert's share of the blend. Where `impute` has none, the drafts do the same."""
    paths = files(args.data / "large", "*.csv*")[:: args.every]
    cases = {name_of(path): hold_out(path, "mcar", 0.2) for path in paths}
    rows = {(m, name): _long_table(case, m) for name, case in cases.items() for m in (args.model, "lightgbm")}
    scores = pd.DataFrame(rows, dtype=float).T
    costs = scores.assign(**{"wrong labels": 1 - scores["label accuracy"]})[["nrmse", "wrong labels", "CPU seconds"]]
    over_peer = costs.loc[args.model] / costs.loc["lightgbm"]
    over_peer.loc["geometric mean"] = gmean(over_peer, nan_policy="omit")
    show(scores, over_peer.rename_axis("over lightgbm's"))


PARTS = {
    "missbench": partial(numeric, "missbench", 0.4),
    "uci": partial(numeric, "uci", 0.3),
    "self-masking": partial(numeric, "missbench", 0.3, designs=["self-masking"]),
    "labels": labels,
    "long": long,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="all of them by default")
    parser.add_argument("--model", default="compact", help="to run beside the drafts")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS, help="the masks of missbench and uci")
    parser.add_argument("--peers", nargs="+", choices=BASELINES, default=BASELINES, help="for every part but long")
    parser.add_argument("--every", type=int, default=1, help="use every n-th table")
    parser.add_argument("--repeats", type=int, default=3, help="hold-outs of each table with labels")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore", InputWarning)
    for name in args.parts or PARTS:
        print(name)
        PARTS[name](args)


if __name__ == "__main__":
    main()
