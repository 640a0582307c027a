"""Pretended treatments whose true effect is zero, each beside the plain estimate that an analyst would make.

python benchmarks/experiments.py markets DATA   # campaigns on public sales and counts, beside a ratio of totals
python benchmarks/experiments.py series         # one simulated series with few controls, beside least squares
python benchmarks/experiments.py clusters       # simulated people in clusters, beside difference in differences
"""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from comparing import OURS, show
from scipy.signal import lfilter

from mf_causal import estimate_att
from mf_core import InputWarning
from mf_core.base import Floats, Mask

HISTORY, TEST = 84, 14  # periods of the simulated series

# A file of DATA/markets, the markets that are drawn from it, the number that are treated, whether a market's chance
# of treatment grows with its size, and the periods of treatment.
CAMPAIGNS = {
    "3 of 40 cities": ("geolift", 40, 3, False, 15),
    "5 large geos of 80": ("matched_markets", 80, 5, True, 10),
    "40 of 80 geos": ("matched_markets", 80, 40, False, 10),
    "10 large counties of 100": ("county_murders", 100, 10, True, 5),
    "450 counties of 1,000": ("county_murders", 1000, 450, False, 5),
}


@dataclass(frozen=True)
class Trial:
    design: str
    outcomes: Floats
    treated: Mask
    plain: float  # the peer's estimate of the effect
    options: dict[str, Any] = field(default_factory=dict)
    unit: float = 1  # in which errors are measured


def by_ratio(outcomes: Floats, treated: Mask) -> float:
    """Return the effect on a treated cell, if the treated markets would have kept their ratio to the others' total."""
    units, during = treated.any(1), treated.any(0)
    ratio = outcomes[units][:, ~during].sum() / outcomes[~units][:, ~during].sum()
    return (outcomes[treated].sum() - ratio * outcomes[~units][:, during].sum()) / treated.sum()


def markets(data: Path, draws: int) -> Iterator[Trial]:
    """Each draw takes random markets and ends in the last third of the file. Errors are shares of the past level."""
    for design, (name, count, treated_count, by_size, length) in CAMPAIGNS.items():
        table, rng = pd.read_csv(data / "markets" / f"{name}.csv", index_col=0), np.random.default_rng(0)
        for _ in range(draws):
            end = table.shape[1] - rng.integers(table.shape[1] // 3)
            outcomes = table.sample(count, random_state=rng).to_numpy(float)[:, :end]
            sizes = outcomes[:, :-length].mean(1)
            chosen = rng.choice(count, treated_count, replace=False, p=sizes / sizes.sum() if by_size else None)
            treated = np.outer(np.isin(np.arange(count), chosen), np.arange(end) >= end - length)
            yield Trial(design, outcomes, treated, by_ratio(outcomes, treated), unit=sizes[chosen].mean())


def series(draws: int) -> Iterator[Trial]:
    """One series moves twice as much as its few controls."""
    for controls, memory in ((1, 0), (1, 0.9), (3, 0), (3, 0.9)):
        treated = np.outer(np.arange(1 + controls) == 0, np.arange(HISTORY + TEST) >= HISTORY)
        for draw in range(draws):
            rng = np.random.default_rng([controls, draw])
            outcomes = np.outer(1 + treated[:, -1], rng.normal(size=HISTORY + TEST).cumsum())
            outcomes += lfilter([0.3], [1, -memory], rng.normal(size=treated.shape))
            inputs = np.c_[np.ones(HISTORY + TEST), outcomes[1:].T]
            line = inputs @ np.linalg.lstsq(inputs[:HISTORY], outcomes[0, :HISTORY])[0]
            yield Trial(
                f"{controls} controls, memory {memory}", outcomes, treated, (outcomes[0] - line)[HISTORY:].mean()
            )


def clusters(draws: int) -> Iterator[Trial]:
    """1,800 weighted people in 30 clusters are followed over 5 periods."""
    cluster = np.arange(1_800) // 60
    for count in (15, 8):
        treated = np.outer(cluster < count, np.arange(5) >= 3)
        for draw in range(draws):
            rng = np.random.default_rng([count, draw])
            weights = rng.lognormal(0, 0.5, len(cluster))
            outcomes = rng.normal(size=(len(cluster), 1)) + rng.normal(size=treated.shape)
            outcomes += rng.normal(0, 0.3, (30, 5))[cluster]
            change = outcomes[:, 3:].mean(1) - outcomes[:, :3].mean(1)
            own, others = (np.average(change, weights=weights * (treated[:, -1] == side)) for side in (True, False))
            yield Trial(f"{count} treated", outcomes, treated, own - others, {"cluster": cluster, "weights": weights})


def score(trials: Iterable[Trial], models: list[str]) -> pd.DataFrame:
    """Return each design's and model's RMSE beside the peer's, and the coverage and width of its 95% intervals."""
    rows = []
    for trial in trials:
        for model in models:
            result = estimate_att(trial.outcomes, trial.treated, model=model, **trial.options)
            low, high = np.divide(result.ci, trial.unit)
            squares = np.square([result.att / trial.unit, trial.plain / trial.unit])
            rows.append((trial.design, model, *squares, low <= 0 <= high, (high - low) / 2))
    table = pd.DataFrame(rows, columns=["design", "model", "rmse", "the peer's", "covered", "half width"])
    means = table.groupby(["design", "model"], sort=False).mean()
    means[["rmse", "the peer's"]] **= 0.5
    means["over the peer's"] = means["rmse"] / means["the peer's"]
    means["half width over the rmse"] = means.pop("half width") / means["rmse"]
    return means


def main() -> None:
    parts = {"markets": lambda draws: markets(args.data, draws), "series": series, "clusters": clusters}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=100, help="in each design")
    parser.add_argument("--models", nargs="+", default=OURS)
    args = parser.parse_args()
    if args.part == "markets" and args.data is None:
        parser.error("name the data folder")
    warnings.simplefilter("ignore", InputWarning)
    show(score(parts[args.part](args.draws), args.models))


if __name__ == "__main__":
    main()
