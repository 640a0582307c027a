"""Top-ten lists. docs/data.md says what DATA holds.

python benchmarks/ranking.py accuracy DATA   # beside popularity, and EASE and iALS, both tuned
python benchmarks/ranking.py shop DATA       # a shop's 14 days after each of three dates, beside tuned rules
python benchmarks/ranking.py scale           # half a million and five million synthetic events, with times
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import show
from measuring import timed, with_peak_memory

from mf_recsys import MatrixFormerRecommender, evaluate

PEERS = ["popularity", "ease", "ials"]
SHOP_PEERS = ["recent", "own-counts", "ease", "ease-trend"]
CUTS = "2011-06-01", "2011-09-01", "2011-11-01"


def _ndcg(frame: pd.DataFrame, implicit: bool, design: str) -> pd.Series:
    return evaluate(frame, implicit=implicit, designs=[design], baselines=PEERS)["ndcg@10"][design]


def accuracy(data: Path) -> None:
    movielens, plays = (pd.read_csv(data / name) for name in ("ratings/ml100k.csv.gz", "clicks/lastfm.csv.gz"))
    cases = {
        "MovieLens, as ratings": (movielens, False, "entries"),
        "MovieLens, as clicks": (movielens[["user", "item"]], True, "entries"),
        "Last.fm plays": (plays, True, "entries"),
        "MovieLens, each user's last ratings": (movielens, False, "latest"),
    }
    table = pd.DataFrame({name: _ndcg(*case) for name, case in cases.items()}).T
    show(table.assign(**{"over the best peer": table["matrixformer"] / table[PEERS].max(axis=1)}))


def shop(data: Path) -> None:
    """The log is ended 14 days after each cut, since `evaluate` hides its last 14 days."""
    log = pd.read_csv(data / "shops" / "online_retail.csv.gz", dtype={"item": str}, parse_dates=["time"])
    logs = {cut: log[log["time"] < pd.Timestamp(cut) + pd.Timedelta(days=14)] for cut in CUTS}
    run = partial(evaluate, designs=["future", "future+repeats"], baselines=SHOP_PEERS)
    table = pd.concat({cut: run(part)["ndcg@10"].unstack() for cut, part in logs.items()})
    show(table.assign(**{"over the best peer": table["matrixformer"] / table[SHOP_PEERS].max(axis=1)}))


def synthetic(count: int) -> pd.DataFrame:
    """On average 100 events a user and 50 an item. A user mostly keeps to one of 50 kinds of long-tailed items."""
    rng, users, kind_size = np.random.default_rng(0), count // 100, count // 2500
    user = rng.choice(users, count, p=(weights := rng.lognormal(0, 1, users)) / weights.sum())
    kind = np.where(rng.random(count) < 0.7, user % 50, rng.integers(50, size=count))
    place = rng.choice(kind_size, count, p=(weights := rng.lognormal(0, 1, kind_size)) / weights.sum())
    return pd.DataFrame({"user": user, "item": 50 * place + kind, "time": rng.permutation(count)})


def one_size(count: int) -> dict[str, float]:
    frame = synthetic(count)
    fit, model = timed(partial(MatrixFormerRecommender().fit, frame))
    return {
        "items": model.num_items,
        "fit": fit,
        "1,000 lists": timed(partial(model.recommend_all, remove_seen=True, users=model.user_ids[:1000]))[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["accuracy", "shop", "scale"])
    parser.add_argument("data", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.benchmark == "scale":
        print(with_peak_memory(one_size, {count: (count,) for count in (500_000, 5_000_000)}).round(2))
    elif arguments.data is None:
        parser.error("name the data folder")
    else:
        {"accuracy": accuracy, "shop": shop}[arguments.benchmark](arguments.data)
