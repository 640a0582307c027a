"""Rating prediction. docs/data.md says what DATA holds; all but `accuracy` read MovieLens 100K alone.

python benchmarks/ratings.py accuracy DATA     # every set, beside tuned matrix factorisations
python benchmarks/ratings.py experiment DATA   # the paper's split, in a cornac.Experiment
python benchmarks/ratings.py speed DATA        # against myfm's Gibbs sampler; run it on an idle machine
python benchmarks/ratings.py newcomers DATA    # items and users that the fit never saw
python benchmarks/ratings.py loading DATA      # the first list of a saved recommender
python benchmarks/ratings.py scale             # 100,000 and a million synthetic ratings, each in its own process
"""

import argparse
import warnings
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cornac
import numpy as np
import pandas as pd
from comparing import ratios, show
from measuring import timed, with_peak_memory
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import OneHotEncoder
from tables import files, name_of

from mf_core import InputWarning
from mf_core.plugins import Case, Estimate
from mf_recsys import MatrixFormerRecommender
from mf_recsys._evaluation.baselines import RATERS, run_rater
from mf_recsys._evaluation.protocol import Task, at_random, error
from mf_recsys._feedback.feedback import read_triples

ROLES = ["user", "item", "rating"]


def read(data: Path, name: str = "ml100k") -> pd.DataFrame:
    return pd.read_csv(files(data / "ratings", f"{name}.csv*")[0])[ROLES]


def experiment(data: Path, model: str) -> None:
    triples = list(read(data).itertuples(index=False, name=None))
    split = cornac.eval_methods.RatioSplit(triples, test_size=0.2, rating_threshold=4.0, seed=123)
    models = [
        MatrixFormerRecommender(model),
        MatrixFormerRecommender("draft", name="drafts alone"),
        RATERS["mf"](cornac.models, 123),
    ]
    metrics = [cornac.metrics.RMSE(), cornac.metrics.MAE()]
    with TemporaryDirectory() as folder, chdir(folder):  # Cornac leaves a log where it runs
        cornac.Experiment(split, models, metrics).run()


def hold_out(ratings: pd.DataFrame) -> Case:
    return next(at_random(read_triples(ratings, implicit=False), np.random.default_rng(0)))


def newcomers(data: Path, model: str) -> None:
    """A tenth of the items, or of the users, are left out of the fit."""
    ratings, rows = read(data), {}
    for role, other in ("item", "user"), ("user", "item"):
        new = ratings[role].isin(ratings[role].drop_duplicates().sample(frac=0.1, random_state=0))
        train, test = ratings[~new], ratings[new]
        means = test[other].map(train.groupby(other)["rating"].mean()).fillna(train["rating"].mean())
        for name in (model, "draft"):
            fitted = MatrixFormerRecommender(name).fit(train)
            with warnings.catch_warnings(action="ignore"):
                errors = fitted.predict(test["user"], test["item"]) - test["rating"]
                low, high = fitted.predict_interval(test["user"], test["item"])
            rows[f"new {role}s", name] = {
                "bias": errors.mean(),
                "rmse": np.sqrt(np.mean(errors**2)),
                "that of the known side's mean": np.sqrt(np.mean((means - test["rating"]) ** 2)),
                "90% coverage": test["rating"].between(low, high).mean(),
            }
    show(pd.DataFrame(rows).T)


def ours(model: str, task: Task) -> np.ndarray:
    return MatrixFormerRecommender(model).fit(task.train.rows[ROLES]).predict(task.pairs["user"], task.pairs["item"])


def gibbs(task: Task, rank: int = 10) -> np.ndarray:
    """myfm's sampler, which infers its own penalties, for 150 sweeps."""
    import myfm

    ids, ratings = task.train.rows[["user", "item"]], task.train.rows["rating"]
    encoder = OneHotEncoder()
    design, standard = encoder.fit_transform(ids), (ratings - ratings.mean()) / ratings.std()
    groups = [len(known) for known in encoder.categories_]
    sampler = myfm.MyFMRegressor(rank=rank, random_seed=0)
    sampler.fit(design, standard.to_numpy(), n_iter=150, n_kept_samples=130, group_shapes=groups)
    predicted = ratings.mean() + ratings.std() * sampler.predict(encoder.transform(task.pairs))
    return predicted.clip(ratings.min(), ratings.max())


def factorisation(task: Task, **settings: float) -> np.ndarray:
    return run_rater(lambda models, seed: models.MF(learning_rate=0.01, seed=seed, **settings), task, 0).values


def tuned(method: Callable[..., np.ndarray], grid: dict[str, list[float]], task: Task) -> np.ndarray:
    """With the settings that do best on a fifth of the ratings that it is shown."""
    inner = next(at_random(task.train, np.random.default_rng(1)))
    return method(task, **min(ParameterGrid(grid), key=lambda settings: rmse(inner, method(inner.given, **settings))))


PEERS = {
    "gibbs": partial(tuned, gibbs, {"rank": [10, 25]}),
    "mf": partial(tuned, factorisation, {"k": [10, 50], "lambda_reg": [0.02, 0.07, 0.15], "max_iter": [25, 70]}),
    "biases": lambda task: run_rater(RATERS["biases"], task, 0).values,
}


def rmse(case: Case, predicted: np.ndarray) -> float:
    """Within each user, then averaged."""
    return error(case, Estimate(predicted), power=2, by_user=True)


def accuracy(data: Path, model: str, peers: list[str]) -> None:
    methods = {name: partial(ours, name) for name in (model, "draft")} | {name: PEERS[name] for name in peers}
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # FilmTrust rates three pairs twice
        cases = {name: hold_out(read(data, name)) for name in map(name_of, files(data / "ratings", "*.csv*"))}
    errors = {
        name: {m: rmse(case, predict(case.given)) for m, predict in methods.items()} for name, case in cases.items()
    }
    table = pd.DataFrame(errors).T
    show(table, ratios(table, [model, "draft"]))


def measure(method: Callable[[Task], np.ndarray], case: Case, repeats: int) -> dict[str, float]:
    seconds, predicted = timed(partial(method, case.given), repeats)
    return {"seconds": seconds, "rmse per user": rmse(case, predicted)}


def speed(data: Path, model: str) -> None:
    case = hold_out(read(data))
    methods = {"myfm": gibbs, model: partial(ours, model), "draft": partial(ours, "draft")}
    table = pd.DataFrame({name: measure(method, case, 3) for name, method in methods.items()}).T
    print(table.assign(**{"time over myfm's": table["seconds"] / table["seconds"]["myfm"]}).round(4))


def loading(data: Path, model: str) -> None:
    fit, fitted = timed(partial(MatrixFormerRecommender(model).fit, read(data)), 5)
    fitted.recommend(fitted.user_ids[0])
    with TemporaryDirectory() as folder:
        path = Path(fitted.save(folder))
        first, _ = timed(lambda: MatrixFormerRecommender.load(path).recommend(fitted.user_ids[0]), 5)
        print(f"Fit: {fit:.2f} s. Loading {path.stat().st_size / 1e6:.1f} MB and one list: {first / fit:.0%} of that.")


def synthetic(count: int) -> pd.DataFrame:
    """Five stars, long-tailed users and items, and on average 100 ratings a user and 150 an item."""
    rng, sizes = np.random.default_rng(0), (count // 100, count // 150)
    users, items = (rng.choice(n, 2 * count, p=(w := rng.lognormal(0, 1, n)) / w.sum()) for n in sizes)
    frame = pd.DataFrame({"user": users, "item": items}).drop_duplicates().head(count)
    tastes, styles = (rng.standard_normal((n, 6))[frame[role]] for n, role in zip(sizes, frame, strict=True))
    felt = 0.4 * (tastes[:, 0] + styles[:, 0]) + 0.2 * (tastes * styles)[:, 1:].sum(1) + rng.normal(0, 0.8, count)
    return frame.assign(rating=(3.5 + felt).round().clip(1, 5))


def one_size(count: int, model: str) -> dict[str, float]:
    case = hold_out(synthetic(count))
    MatrixFormerRecommender(model).fit(case.given.train.rows[ROLES].head(500))  # loads the weights
    return measure(partial(ours, model), case, 1)


def scale(model: str) -> None:
    for name in (model, "draft"):
        table = with_peak_memory(one_size, {count: (count, name) for count in (100_000, 1_000_000)})
        print(name, table.assign(ratio=table["seconds"] / table["seconds"].iloc[0]).round(3), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    on_data = {part.__name__: part for part in (accuracy, experiment, speed, newcomers, loading)}
    parser.add_argument("benchmark", choices=[*on_data, "scale"])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--model", default="compact")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="in accuracy")
    arguments = parser.parse_args()
    if arguments.benchmark == "scale":
        scale(arguments.model)
    elif arguments.data is None:
        parser.error("name the data folder")
    elif arguments.benchmark == "accuracy":
        accuracy(arguments.data, arguments.model, arguments.peers)
    else:
        on_data[arguments.benchmark](arguments.data, arguments.model)
