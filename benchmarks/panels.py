"""Treatment effects on real panels.

    python benchmarks/panels.py DATA [accuracy] [coverage] [published] [speed] [answers]

DATA/panels holds long CSV files with the columns unit and time, then the outcomes. `accuracy` and
`coverage` need prop99.csv, cps.csv and kansas.csv; `answers` takes every file with a `treated` column.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import timed
from scipy.stats import gmean
from speed import fill_by_chained_trees, synthetic

from mf_causal import _designs, compare, estimate_att, from_long, placebo_study
from mf_causal._panel import make_panel
from mf_core import InputError, InputWarning

PUBLISHED = {"did": -27.3, "sc": -19.6, "sdid": -15.6}  # Arkhangelsky et al. (2021), Proposition 99


def read(folder: Path, name: str, outcome: str | None = None, treated: str = "treated") -> tuple[pd.DataFrame, ...]:
    frame = pd.read_csv(folder / f"{name}.csv")
    return from_long(frame, "unit", "time", outcome or frame.columns[2], treated)


def studies(folder: Path) -> dict[str, tuple[pd.DataFrame, str, pd.Series | None]]:
    """Appendix B's panels, each with its design and policy."""
    smoking, treated = read(folder, "prop99")
    found = {f"smoking, {each}": (smoking[~treated.any(axis=1)], each, None) for each in ("simultaneous", "staggered")}
    for outcome in ("log_wage", "hours", "urate"):
        panel, policy = read(folder, "cps", outcome, "min_wage")
        found[f"cps, {outcome}"] = panel, "cps", policy.iloc[:, -1]
    return found | {"kansas": (read(folder, "kansas")[0], "kansas", None)}


def accuracy(folder: Path, draws: int) -> None:
    tables = {
        name: placebo_study(panel, designs=[design], draws=draws, policy=policy).loc[design]
        for name, (panel, design, policy) in studies(folder).items()
    }
    for metric, table in pd.concat(tables, names=["study"]).groupby("metric"):
        table = table.droplevel("metric")
        errors = table["error"].unstack(sort=False)
        scores = table.apply(lambda row: f"{row.score:.2f} ± {row.high - row.score:.2f}", axis=1).unstack(sort=False)
        print(
            f"\nMean {metric}\n{errors.to_string(float_format='{:.4g}'.format)}\n\nMin-max score\n{scores.to_string()}"
        )
        ratios = (f"{method} {gmean(errors['matrixformer'] / errors[method]):.3f}" for method in errors.columns)
        print("Ours over each method's, geometric mean:", ", ".join(ratios))


def coverage(folder: Path, draws: int) -> None:
    """Slow: it runs the full inference on every draw."""
    rows = []
    for name, (panel, design, policy) in studies(folder).items():
        chosen = None if policy is None else policy.to_numpy()
        source = _designs.make_source(make_panel(panel, np.zeros(panel.shape)), chosen, draws)
        for case in getattr(_designs, design)(source, np.random.default_rng(0)):
            result = estimate_att(np.where(case.given.treated, case.truth, case.given.outcomes), case.given.treated)
            rows.append((name, result.ci[0] <= 0 <= result.ci[1], result.ci[1] - result.att, result.att**2))
    table = pd.DataFrame(rows, columns=["study", "covered", "half width", "rmse"]).groupby("study", sort=False).mean()
    print("\n95% intervals around a true effect of zero\n", table.assign(rmse=table["rmse"] ** 0.5).round(3), sep="")


def published(folder: Path, draws: int) -> None:
    panel, treated = read(folder, "prop99")
    table = compare(panel, treated).assign(published=pd.Series(PUBLISHED))
    table.loc["drafts alone"] = compare(panel, treated, model="draft").loc["matrixformer"]
    print("\nProposition 99\n", table.round(3), sep="")


def speed(folder: Path, draws: int) -> None:
    panel, treated = read(folder, "prop99")
    jobs = {
        "forest imputer, 1024 × 10": lambda: fill_by_chained_trees(synthetic(1024, 10)[1]),
        "Proposition 99 with its interval": lambda: estimate_att(panel, treated).ci,
        "the same, drafts alone": lambda: estimate_att(panel, treated, model="draft").ci,
    }
    estimate_att(panel, treated, inference=None)  # loads the model
    print("\nSeconds")
    for name, job in jobs.items():
        print(f"{name:<34}{timed(job, 3)[0]:6.2f}")


def answers(folder: Path, draws: int) -> None:
    print("\nEvery panel with a treatment")
    for path in sorted(folder.glob("*.csv")):
        if "treated" in pd.read_csv(path, nrows=0):
            try:
                with warnings.catch_warnings(action="ignore", category=InputWarning):
                    result = estimate_att(*read(folder, path.stem))
                print(f"{path.stem:<10}{result!r}", *result.notes, sep="\n" + " " * 10)
            except InputError as error:
                print(f"{path.stem:<10}refused: {error}")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, coverage, published, speed, answers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="all but coverage, by default")
    parser.add_argument("--draws", type=int, default=20, help="in each design")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    for name in arguments.parts or [name for name in parts if name != "coverage"]:
        parts[name](arguments.data / "panels", arguments.draws)


if __name__ == "__main__":
    main()
