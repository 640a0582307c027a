"""Simulated geo tests and micro panels, whose true effect is known.

python benchmarks/experiments.py [markets] [clusters] [series] [power]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

from mf_causal import estimate_att, power

MARKETS, HISTORY, TEST, LIFT = 30, 84, 14, 0.05
SETS = {"largest": [0, 1, 2], "middle": [14, 15, 16], "smallest": [27, 28, 29]}


def orders(rng: Generator, typical: float = 400) -> np.ndarray:
    """Daily counts, the largest market first: a weekly cycle, a national trend and a local one that persists."""
    days = HISTORY + TEST
    sizes = np.sort(typical * rng.lognormal(0, 1.1, MARKETS))[::-1]
    national = 0.15 * np.cos(2 * np.pi * np.arange(days) / 7) + rng.normal(0, 0.02, days).cumsum()
    local = lfilter([1], [1, -0.7], rng.normal(0, 0.02, (MARKETS, days)))
    return rng.poisson(sizes[:, None] * np.exp(national + local)).astype(float)


def under_test(units: list[int]) -> np.ndarray:
    return np.outer(np.isin(np.arange(MARKETS), units), np.arange(HISTORY + TEST) >= HISTORY)


def scored(rows: Iterator[tuple[object, ...]], peer: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["design", "ours", peer, "covered", "half width"])
    table[["ours", peer]] **= 2
    means = table.groupby("design", sort=False).mean()
    means[["ours", peer]] **= 0.5
    return means.round(4)


def markets(draws: int, model: str) -> pd.DataFrame:
    """RMSE of the lift, beside that of the change in the ratio to the other markets' total."""

    def rows() -> Iterator[tuple[object, ...]]:
        for number, (name, typical) in enumerate([*((name, 400) for name in SETS), ("middle", 2)]):
            for draw in range(draws):
                treated = under_test(SETS[name])
                sales = orders(np.random.default_rng([number, draw]), typical) * (1 + LIFT * treated)
                ours, others = (sales[treated.any(1) == side].sum(0) for side in (True, False))
                plain = (
                    ours[HISTORY:].sum() / others[HISTORY:].sum() * others[:HISTORY].sum() / ours[:HISTORY].sum() - 1
                )
                result = estimate_att(sales, treated, model=model)
                low, high = result.lift_ci
                yield (
                    f"{name}, {typical} a day",
                    result.lift - LIFT,
                    plain - LIFT,
                    low <= LIFT <= high,
                    (high - low) / 2,
                )

    return scored(rows(), "ratio")


def clusters(draws: int, model: str) -> pd.DataFrame:
    """RMSE of the effect on 1,800 weighted people in 30 clusters over 5 periods, beside weighted DiD's."""

    def rows() -> Iterator[tuple[object, ...]]:
        cluster = np.arange(1_800) // 60
        for count in (15, 8):
            treated = np.outer(cluster < count, np.arange(5) >= 3)
            for draw in range(draws):
                rng = np.random.default_rng([count, draw])
                weights = rng.lognormal(0, 0.5, len(cluster))
                outcomes = rng.normal(size=(len(cluster), 1)) + rng.normal(size=treated.shape)
                outcomes += rng.normal(0, 0.3, (30, 5))[cluster]
                change = outcomes[:, 3:].mean(1) - outcomes[:, :3].mean(1)
                after, others = (
                    np.average(change, weights=weights * (treated[:, -1] == side)) for side in (True, False)
                )
                result = estimate_att(outcomes, treated, cluster=cluster, weights=weights, model=model)
                low, high = result.ci
                yield f"{count} treated clusters", result.att, after - others, low <= 0 <= high, (high - low) / 2

    return scored(rows(), "did")


def series(draws: int, model: str) -> pd.DataFrame:
    """RMSE of the effect on one series that moves twice as much as its few controls, beside least squares'."""

    def rows() -> Iterator[tuple[object, ...]]:
        for controls, memory in ((1, 0), (1, 0.9), (3, 0), (3, 0.9)):
            treated = under_test([0])[: 1 + controls]
            for draw in range(draws):
                rng = np.random.default_rng([controls, draw])
                outcomes = np.outer(1 + treated[:, -1], rng.normal(size=HISTORY + TEST).cumsum())
                outcomes += lfilter([0.3], [1, -memory], rng.normal(size=treated.shape))
                design = np.c_[np.ones(HISTORY + TEST), outcomes[1:].T]
                line = design @ np.linalg.lstsq(design[:HISTORY], outcomes[0, :HISTORY])[0]
                result = estimate_att(outcomes, treated, model=model)
                low, high = result.ci
                plain = (outcomes[0] - line)[HISTORY:].mean()
                yield f"{controls} controls, memory {memory}", result.att, plain, low <= 0 <= high, (high - low) / 2

    return scored(rows(), "least squares")


def planning(draws: int, model: str) -> pd.DataFrame:
    """What `power` says of a history, beside how often the test that follows it detects each lift."""
    rows = []
    for draw in range(draws):
        sales, units = orders(np.random.default_rng(draw)), [*SETS.values()][draw % len(SETS)]
        treated = under_test(units)
        plan = power(sales[:, :HISTORY], units, TEST, [0, 0.02, 0.05], model=model)
        promises = [(lift, lift, chance) for lift, chance in plan.by_lift()["power"].items()]
        null = estimate_att(sales, treated, model=model)
        for name, lift, chance in [*promises, ("the detectable one", plan.detectable, plan.target)]:
            # In logs, a lift multiplies both ends of the interval.
            low, high = (1 + lift) * (1 + np.array(null.lift_ci))
            rows.append((name, chance, not low <= 1 <= high))
    return pd.DataFrame(rows, columns=["lift", "promised", "detected"]).groupby("lift", sort=False).mean().round(3)


def main() -> None:
    parts = {"markets": markets, "clusters": clusters, "series": series, "power": planning}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="all, by default")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--model", default="compact")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    for name in arguments.parts or parts:
        print(f"\n{parts[name].__doc__}\n{parts[name](arguments.draws, arguments.model)}", flush=True)


if __name__ == "__main__":
    main()
