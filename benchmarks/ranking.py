"""Top-ten lists. docs/data.md says what DATA holds.

python benchmarks/ranking.py accuracy DATA   # beside popularity, and EASE and iALS, both tuned
python benchmarks/ranking.py shop LOG        # by the calendar, on a file of user, item and time
python benchmarks/ranking.py speed DATA      # against the `implicit` package; run it on an idle machine
python benchmarks/ranking.py scale           # half a million and five million synthetic events, with times
"""

import argparse
import copy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import show
from measuring import timed, with_peak_memory
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from mf_recsys import MatrixFormerRecommender, evaluate

PEERS = ["popularity", "ease", "ials"]
SHOP_PEERS = ["recent", "own-counts", "ease-trend"]


def read(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """MovieLens 100K with its times, and Last.fm's plays."""
    return pd.read_csv(data / "ratings" / "ml100k.csv.gz"), pd.read_csv(data / "clicks" / "lastfm.csv.gz")


def _ndcg(frame: pd.DataFrame, implicit: bool, design: str) -> pd.Series:
    return evaluate(frame, implicit=implicit, designs=[design], baselines=PEERS)["ndcg@10"][design]


def accuracy(data: Path) -> None:
    movielens, plays = read(data)
    cases = {
        "MovieLens, as ratings": (movielens, False, "entries"),
        "MovieLens, as clicks": (movielens[["user", "item"]], True, "entries"),
        "Last.fm plays": (plays, True, "entries"),
        "MovieLens, each user's last ratings": (movielens, False, "latest"),
    }
    table = pd.DataFrame({name: _ndcg(*case) for name, case in cases.items()}).T
    show(table.assign(**{"over the best peer": table["matrixformer"] / table[PEERS].max(axis=1)}))


def shop(log: Path) -> None:
    frame = pd.read_parquet(log) if log.suffix == ".parquet" else pd.read_csv(log, dtype={"item": str})
    table = evaluate(frame, designs=["future", "future+repeats"], baselines=SHOP_PEERS)["ndcg@10"].unstack()
    show(table.assign(**{"over the best peer": table["matrixformer"] / table[SHOP_PEERS].max(axis=1)}))


def speed(data: Path) -> None:
    movielens, plays = read(data)
    show(pd.DataFrame({"Last.fm": _seconds(plays), "MovieLens, with times": _seconds(movielens)}).T)


def _seconds(frame: pd.DataFrame) -> dict[str, float]:
    from implicit.cpu.als import AlternatingLeastSquares

    def ials() -> None:
        """With the package's defaults: 100 factors and 15 sweeps."""
        cells = [frame[role].factorize()[0] for role in ("user", "item")]
        with threadpool_limits(1, "blas"):  # as that package asks
            AlternatingLeastSquares(random_state=0).fit(csr_matrix((np.ones(len(frame)), cells)), show_progress=False)

    new = np.random.default_rng(0).random(len(frame)) < 0.01
    fit, model = timed(lambda: MatrixFormerRecommender(implicit=True).fit(frame[~new]), 5)
    seconds = {"fit": fit, "lists for everyone": timed(model.recommend_all, 5)[0], "one iALS fit": timed(ials, 5)[0]}
    copies = [copy.deepcopy(model) for _ in range(5)]
    user = frame["user"][new].iloc[0]
    seconds["1% more rows, and a list"] = timed(lambda: copies.pop().partial_fit(frame[new]).recommend(user), 5)[0]
    return seconds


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
    parser.add_argument("benchmark", choices=["accuracy", "shop", "speed", "scale"])
    parser.add_argument("data", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.benchmark == "scale":
        print(with_peak_memory(one_size, {count: (count,) for count in (500_000, 5_000_000)}).round(2))
    elif arguments.data is None:
        parser.error("name the data folder or the log")
    else:
        {"accuracy": accuracy, "shop": shop, "speed": speed}[arguments.benchmark](arguments.data)
