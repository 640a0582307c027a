"""Benchmark-score completion: the paper's folds, other folds, the strongest and newest models, comparisons, and costs.

    python benchmarks/scores.py FOLDER [--parts paper folds frontier newest small comparison selection ranks scale]
                                       [--models compact draft] [--boards NAME ...]

FOLDER holds wide leaderboards, NAME.csv. Beside each, NAME.folds.json may give the paper's folds: a list of
{"context": rows, "test": rows, "mi": columns}, as positions. The part `paper` takes only the boards that have them,
and `newest` and `ranks` only those with a column of release dates.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import timed, with_peak_memory
from scipy.special import expit
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV

from mf_core import InputWarning
from mf_core.plugins import Case, Estimate, Settings
from mf_llmeval import Leaderboard, backtest, load_scores, predict_scores
from mf_llmeval._board.dates import release_days
from mf_llmeval._board.scales import standard_units
from mf_llmeval._evaluation.protocol import Question, coverage, gaussian, hold_out_models, model_folds, r2, reveal
from mf_llmeval._scores.greedy import METHODS
from mf_llmeval._scores.predictor import ScorePredictor

BUDGETS = (5, 10, 15)
PUBLISHED = {"mteb": (0.765, 0.826, 0.832), "merged": (0.428, 0.545, 0.646), "benchpress": (0.204, 0.281, 0.469)}
PEERS = "gaussian", "ridge"
FOLD_SEED = 42
REPEATS = 4  # of the folds, or of the tasks that the strongest models show
MMLU_SHAPE = 5452, 57
NEWEST = 12
SMALL_BOARD = 14


def ridge(question: Question) -> Estimate:
    """For each new model, a regression on the tasks that it shows, with each task's penalty by leave-one-out."""
    scores = question.context.scores
    mean, deviation = standard_units(scores)
    known = np.nan_to_num((scores.to_numpy() - mean) / deviation)
    rows = np.zeros_like(question.shown)
    for row, shown in zip(rows, (question.shown - mean) / deviation, strict=True):
        if (seen := ~np.isnan(shown)).any():
            fitted = RidgeCV(np.geomspace(0.1, 1000, 9), alpha_per_target=True).fit(known[:, seen], known)
            row[:] = fitted.predict(shown[None, seen])[0]
    return Estimate(mean + deviation * rows)


def estimates(question: Question, models: list[str]) -> Iterator[tuple[str, Estimate]]:
    for model in models:
        forecast = ScorePredictor(question.context, Settings(model)).predict(question.shown, question.days)
        yield model, Estimate(forecast.mean, *forecast.interval(0.9))
    yield "gaussian", gaussian(question, 0)
    yield "ridge", ridge(question)


def paper(paths: list[Path], models: list[str]) -> pd.DataFrame:
    rows = []
    for path in (path for path in paths if path.with_suffix(".folds.json").exists()):
        scores = pd.read_csv(path, index_col=0)  # every column, since the folds count positions
        for fold in json.loads(path.with_suffix(".folds.json").read_text()):
            context, truth = Leaderboard(scores.iloc[fold["context"]]), scores.to_numpy()[fold["test"]]
            shown = [reveal(truth, fold["mi"][:k]) for k in BUDGETS]
            for method, estimate in estimates(Question(context, np.concatenate(shown)), models):
                parts = [np.split(part, len(BUDGETS)) for part in vars(estimate).values() if part is not None]
                for k, given, *own in zip(BUDGETS, shown, *parts, strict=True):
                    case, key = Case(Question(context, given), truth), {"data": path.stem, "k": k}
                    rows.append(key | {method: r2(case, Estimate(*own))})
                    if method == models[0]:
                        published = dict(zip(BUDGETS, PUBLISHED.get(path.stem, ()), strict=False))
                        rows.append(key | {"coverage": coverage(case, Estimate(*own)), "published": published.get(k)})
    return pd.DataFrame(rows).groupby(["data", "k"]).mean()


def show_some(truth: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each model shows that many of its known scores, at random."""
    return np.concatenate([reveal(row[None], rng.permutation(np.flatnonzero(~np.isnan(row)))[:count]) for row in truth])


def folds(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """R² from five random scores, under fresh folds each time: the spread is what a single run is worth."""
    rows = []
    for path in paths:
        for seed in range(2 * REPEATS):
            rng = np.random.default_rng(seed)
            for context, held in model_folds(load_scores(path), rng, 5):
                truth = held.to_numpy()
                case = Case(Question(context, show_some(truth, 5, rng)), truth)
                figures = {method: r2(case, estimate) for method, estimate in estimates(case.given, models)}
                rows.append({"data": path.stem, "seed": seed, **figures})
    runs = pd.DataFrame(rows).groupby(["data", "seed"]).mean()
    runs[f"{models[0]} less {models[-1]}"] = runs[models[0]] - runs[models[-1]]
    return runs.groupby("data").agg(["mean", "std", "min", "max"]).stack()


def frontier(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """The strongest tenth of the models show a third of their scores, at most 5. Errors are in tasks' deviations."""
    rows = {}
    for path in paths:
        context, strongest = hold_out_models(load_scores(path), "strongest")
        strongest = strongest[strongest.count(axis=1) > 5].to_numpy()
        truth = np.tile(strongest, (REPEATS, 1))
        shown = show_some(truth, min(5, truth.shape[1] // 3), np.random.default_rng(FOLD_SEED))
        known = ~np.isnan(truth) & (context.scores.nunique() >= 10).to_numpy()
        asked, deviation = known & np.isnan(shown), np.where(known.any(0), context.scores.std(), 1)
        found = dict(estimates(Question(context, shown), models))
        errors = {method: ((estimate.values - truth) / deviation)[asked] for method, estimate in found.items()}
        weights = known / deviation
        draws = ScorePredictor(context, Settings(models[0])).predict(shown).totals(weights, 200, 0)
        (low, high), total = np.quantile(draws, [0.05, 0.95], axis=0), np.nansum(weights * truth, 1)
        ours = found[models[0]]
        rows[path.stem] = {method: np.abs(error).mean() for method, error in errors.items()} | {
            "over the best peer": np.abs(errors[models[0]]).mean() / min(np.abs(errors[p]).mean() for p in PEERS),
            "bias": errors[models[0]].mean(),
            "ridge's bias": errors["ridge"].mean(),
            "scores covered": ((ours.low <= truth) & (truth <= ours.high))[asked].mean(),
            "averages covered": ((low <= total) & (total <= high)).mean(),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = {**table.mean(), "over the best peer": gmean(table["over the best peer"])}
    return table


def dated_boards(paths: list[Path]) -> Iterator[tuple[str, Leaderboard]]:
    """The boards that have release dates, from the oldest model to the newest."""
    for path in paths:
        if (board := load_scores(path)).released:
            order = pd.Series(board.released).sort_values(kind="stable").index
            yield path.stem, replace(board, scores=board.scores.loc[order])


def newest(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """The 12 newest models show five percentages each, today and at two earlier cuts. Errors are in points."""
    rows = []
    for name, board in dated_boards(paths):
        for cut in range(3):
            scores = board.scores[: len(board.scores) - cut * NEWEST]
            scores = scores.loc[:, scores.max().between(5, 100) & (scores[:-NEWEST].count() >= 5)]
            held = pd.concat([scores[-NEWEST:]] * REPEATS)
            truth, days = held.to_numpy(), release_days(board.released, held.index)
            shown = show_some(truth, 5, np.random.default_rng(FOLD_SEED))
            asked = ~np.isnan(truth) & np.isnan(shown)
            for dates, released in (("without", {}), ("with", board.released)):
                context = Leaderboard(scores[:-NEWEST], released=released)
                for method, estimate in estimates(Question(context, shown, days), models):
                    errors = (estimate.values - truth)[asked]
                    figures = {"error": np.abs(errors).mean(), "bias": errors.mean()}
                    figures["covered"] = coverage(Case(Question(context, shown), truth), estimate)
                    if method in models or not released:
                        rows.append({"data": name, "cut": cut, "dates": dates, "method": method, **figures})
    return pd.DataFrame(rows).set_index(["data", "cut", "dates", "method"])


def complete_splits(path: Path, size: int, held: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]]:
    """Random boards of complete rows, each with further models and what those show: a third of the tasks, at most 5."""
    scores, rng = load_scores(path).scores.dropna(), np.random.default_rng(FOLD_SEED)
    for _ in range(REPEATS * (len(scores) >= size + held)):
        sample = scores.sample(size + held, random_state=rng)
        tasks = rng.choice(scores.columns, min(5, scores.shape[1] // 3), replace=False)
        yield sample[:size], sample[size:], sample[size:][tasks]


def small(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """The coverage of 90% intervals on boards of 14 models."""
    rows = []
    for path in paths:
        for board, truth, shown in complete_splits(path, SMALL_BOARD, 20):
            result = predict_scores(Leaderboard(board), shown, model=models[0])
            (low, high), average = result.interval(), result.average()
            row = {
                "data": path.stem,
                "scores": ((low <= truth) & (truth <= high)).drop(columns=shown.columns).mean(axis=None),
            }
            if (average["unit"] == "score").all():
                row["averages"] = truth.mean(axis=1).between(average["low"], average["high"]).mean()
            rows.append(row)
    return pd.DataFrame(rows).groupby("data").mean()


def comparison(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """Pairs of new models are compared on their averages, of which most scores are predicted, at the 90% level."""
    rows = []
    for path in paths:
        for board, truth, shown in complete_splits(path, 30, 20):
            result = predict_scores(Leaderboard(board), shown, model=models[0])
            for first, second in truth.index.to_numpy().reshape(-1, 2):
                if (found := result.compare(first, second))["unit"] == "score":
                    actual = truth.loc[first].mean() - truth.loc[second].mean()
                    winner, loser = (first, second) if actual > 0 else (second, first)
                    verdicts = found["low"] <= actual <= found["high"], *(found["better"] == m for m in (winner, loser))
                    rows.append((path.stem, *verdicts))
    table = pd.DataFrame(rows, columns=["data", "covered", "right verdict", "wrong verdict"]).set_index("data")
    return pd.concat([table.groupby("data").mean(), table.mean().to_frame(f"all {len(table)} pairs").T])


def ranks(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """CPU seconds to predict the 12 newest models from five scores each, and then to average and rank them."""
    rows = {}
    for name, board in dated_boards(paths):
        shown = show_some(board.scores[-NEWEST:].to_numpy(), 5, np.random.default_rng(FOLD_SEED))
        for model in models:
            predict_scores(np.diag([0.2, 0.4, 0.6]), [0.1, np.nan, 0.3], model=model)  # loads the weights
            start = time.process_time()
            result = predict_scores(Leaderboard(board.scores[:-NEWEST]), shown, model=model)
            result.to_frame()
            middle = time.process_time()
            result.average(), result.rank()
            rows[name, model] = {"predict": middle - start, "average and rank": time.process_time() - middle}
    return pd.DataFrame(rows).T.eval("ratio = `average and rank` / predict")


def selection(paths: list[Path], models: list[str]) -> pd.DataFrame:
    tables = {
        (path.stem, model): backtest(load_scores(path), 5, methods=METHODS, model=model, seed=FOLD_SEED).table
        for path in paths
        for model in models
    }
    return pd.concat({key: table.set_index("method") for key, table in tables.items()}, names=["data", "model"])


def time_synthetic(rows: int, new: int, model: str) -> dict[str, float]:
    quieten()
    rng, tasks = np.random.default_rng(0), MMLU_SHAPE[1]
    skills, needs = rng.standard_normal((rows + new, 4)), rng.normal([1, 0, 0, 0], 0.25, (tasks, 4))
    logits = skills @ needs.T + rng.normal(0, 0.6, tasks) + rng.normal(0, 0.2, (rows + new, tasks))
    scores = 0.25 + 0.75 * expit(logits)
    shown = reveal(scores[rows:], range(5))
    predict_scores(scores[:20, :5], shown[:1, :5], model=model)  # loads the weights

    def predict() -> Estimate:
        result = predict_scores(scores[:rows], shown, model=model)
        return Estimate(result.values, *result.interval(0.9))

    seconds, estimate = timed(predict)
    case = Case(Question(Leaderboard(pd.DataFrame(scores[:rows])), shown), scores[rows:])
    return {"seconds": seconds, "R²": r2(case, estimate), "coverage": coverage(case, estimate)}


def scale(paths: list[Path], models: list[str]) -> pd.DataFrame:
    """A synthetic leaderboard of MMLU's size, and a tenth of it; each in a fresh process, for its peak memory."""
    sizes = (MMLU_SHAPE[0] // 10, 50), (MMLU_SHAPE[0], 500)
    cases = {(model, *size): (*size, model) for model in models for size in sizes}
    table = with_peak_memory(time_synthetic, cases).rename_axis(["model", "models", "new models"])
    return table.assign(**{"time ratio": table["seconds"] / table.groupby("model")["seconds"].transform("first")})


def quieten() -> None:
    warnings.simplefilter("ignore", InputWarning)


def main() -> None:
    parts = {
        part.__name__: part for part in (paper, folds, frontier, newest, small, comparison, selection, ranks, scale)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--models", nargs="+", default=["compact", "draft"])
    parser.add_argument("--boards", nargs="+", default=["*"])
    arguments = parser.parse_args()
    if not (paths := sorted(path for name in arguments.boards for path in arguments.folder.glob(f"{name}.csv"))):
        parser.error(f"{arguments.folder} holds no CSV file")
    quieten()
    for name in arguments.parts:
        print(f"\n{name}\n{parts[name](paths, arguments.models).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
