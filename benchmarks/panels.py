"""Treatment effects on real panels.

    python benchmarks/panels.py DATA [accuracy] [published] [speed]

docs/data.md says what DATA holds.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import remembered
from measuring import timed
from scipy.stats import gmean

from mf_causal import compare, estimate_att, from_long
from mf_causal._baselines.classic import BASELINES
from mf_causal._baselines.trop import Penalties, trop, tune
from mf_causal._evaluation import designs as _designs
from mf_causal._panel.panel import Panel, make_panel
from mf_core import InputWarning

PUBLISHED = {"did": -27.3, "sc": -19.6, "sdid": -15.6}  # Arkhangelsky et al. (2021), Proposition 99
MODELS = {"matrixformer": "compact", "drafts": "draft"}
TUNINGS = 5  # the real designs go round five starts, and each has penalties of its own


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


def tuned_trop(panel: Panel) -> tuple[float, ...]:
    """Return TROP's penalties, from a longer search than `compare` makes and with four times the placebos."""
    return astuple(tune(panel, 48, ("time", "unit", "nuclear", "time", "unit")))


def trials(folder: Path, draws: int) -> Iterator[dict[str, object]]:
    for name, (panel, design, policy) in studies(folder).items():
        chosen = None if policy is None else policy.to_numpy()
        source = _designs.make_source(make_panel(panel, np.zeros(panel.shape)), chosen, draws)
        penalties = {}
        for draw, case in enumerate(getattr(_designs, design)(source, np.random.default_rng(0))):
            given, treated = case.given.panel(), case.given.treated
            if draw < TUNINGS:
                penalties[draw] = Penalties(*remembered(partial(tuned_trop, given), "tuning", case.given.outcomes))
            truth = np.where(treated, case.truth, case.given.outcomes)
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                results = {method: estimate_att(truth, treated, model=model) for method, model in MODELS.items()}
            predicted = {method: result.counterfactual for method, result in results.items()}
            for method, baseline in BASELINES.items():
                settings = [penalties[draw % TUNINGS]] if baseline is trop else []
                predicted[method] = remembered(partial(baseline, given, *settings), method, case.given.outcomes)
            for method, values in predicted.items():
                errors = (truth - values)[treated]
                low, high = results[method].ci if method in results else (np.nan, np.nan)
                yield {
                    "study": name,
                    "draw": draw,
                    "method": method,
                    "effect": errors.mean() ** 2,
                    "cells": np.mean(errors**2) ** 0.5,
                    "covered": np.nan if np.isnan(low) else float(low <= 0 <= high),
                    "half width": (high - low) / 2,
                }


def accuracy(folder: Path, draws: int) -> None:
    table = pd.DataFrame(trials(folder, draws))
    means = table.groupby(["study", "method"], sort=False).mean()
    means["effect"] **= 0.5
    for metric, title in (("effect", "RMSE of the effect"), ("cells", "Mean RMSE of the hidden cells")):
        errors = means[metric].unstack()[list(table["method"].unique())]
        ratios = (f"{method} {gmean(errors['matrixformer'] / errors[method]):.3f}" for method in errors.columns)
        print(f"\n{title}\n{errors.to_string(float_format='{:.4g}'.format)}\nOurs over each:", ", ".join(ratios))
    squares = table.pivot(index=["study", "draw"], columns="method", values="effect")
    relative = squares / squares.groupby("study").transform("mean")
    noise = relative[["sdid", "trop"]].rsub(relative["matrixformer"], axis=0).groupby("study").sem() / 2
    print(f"\nRelative standard error of our RMSE over a peer's\n{noise.round(3)}")
    means["half width"] /= means["effect"]
    intervals = means[["covered", "half width"]].dropna().unstack().round(3)
    print(f"\n95% intervals around a true effect of zero; half widths are over the RMSE\n{intervals.to_string()}")


def published(folder: Path, draws: int) -> None:
    panel, treated = read(folder, "prop99")
    table = compare(panel, treated, scale="level").assign(published=pd.Series(PUBLISHED))
    table.loc["drafts alone"] = compare(panel, treated, scale="level", model="draft").loc["matrixformer"]
    print("\nProposition 99, on levels as published\n", table.round(3), sep="")


def speed(folder: Path, draws: int) -> None:
    panel, treated = read(folder, "prop99")
    jobs = {
        "Proposition 99 with its interval": lambda: estimate_att(panel, treated).ci,
        "the same, with every baseline's": lambda: compare(panel, treated),
    }
    rng = np.random.default_rng(0)
    for units, count in ((20_000, 10_000), (20_000, 10)):
        outcomes = rng.normal(size=(units, 1)) + rng.normal(size=(units, 5))
        mask = np.outer(np.arange(units) < count, np.arange(5) >= 3)
        jobs[f"{units:,} × 5, {count:,} treated"] = lambda given=(outcomes, mask): estimate_att(*given).ci
    estimate_att(panel, treated, inference=None)  # loads the model
    print("\nSeconds")
    for name, job in jobs.items():
        print(f"{name:<34}{timed(job, 3)[0]:7.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, published, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="all, by default")
    parser.add_argument("--draws", type=int, default=200, help="in each design")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    for name in arguments.parts or parts:
        parts[name](arguments.data / "panels", arguments.draws)


if __name__ == "__main__":
    main()
