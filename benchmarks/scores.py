"""Benchmark scores: the paper's folds, the choice of tasks, the strongest and newest models, and comparisons.

    python benchmarks/scores.py FOLDER [--parts paper selection frontier newest comparison]
                                       [--models compact draft] [--boards NAME ...]

FOLDER holds wide leaderboards, NAME.csv. Beside each, NAME.folds.json may give the paper's folds: a list of
{"context": rows, "test": rows, "mi": columns}, as positions. The part `paper` takes only the boards that have them,
and `newest` only those with a column of release dates.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import RidgeCV

from mf_core import InputWarning
from mf_core.plugins import Case, Estimate, Settings
from mf_llmeval import Leaderboard, backtest, load_scores, predict_scores
from mf_llmeval._board.dates import release_days
from mf_llmeval._board.scales import standard_units
from mf_llmeval._evaluation.protocol import Question, coverage, gaussian, hold_out_models, r2, reveal
from mf_llmeval._scores.greedy import METHODS
from mf_llmeval._scores.predictor import ScorePredictor

BUDGETS = (5, 10, 15)
PUBLISHED = {"mteb": (0.765, 0.826, 0.832), "merged": (0.428, 0.545, 0.646), "benchpress": (0.204, 0.281, 0.469)}
PEERS = "gaussian", "ridge"
FOLD_SEED = 42
REPEATS = 4  # of the random choice of tasks that models show
NEWEST = 12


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
    groups = pd.DataFrame(rows).groupby(["data", "k"])
    return groups.mean().assign(**{"standard error over the folds": groups[models[0]].sem()})


def show_some(truth: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each model shows that many of its known scores, at random."""
    return np.concatenate([reveal(row[None], rng.permutation(np.flatnonzero(~np.isnan(row)))[:count]) for row in truth])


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


def selection(paths: list[Path], models: list[str]) -> pd.DataFrame:
    tables = {
        (path.stem, model): backtest(load_scores(path), 5, methods=METHODS, model=model, seed=FOLD_SEED).table
        for path in paths
        for model in models
    }
    return pd.concat({key: table.set_index("method") for key, table in tables.items()}, names=["data", "model"])


def main() -> None:
    parts = {part.__name__: part for part in (paper, selection, frontier, newest, comparison)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--models", nargs="+", default=["compact", "draft"])
    parser.add_argument("--boards", nargs="+", default=["*"])
    arguments = parser.parse_args()
    if not (paths := sorted(path for name in arguments.boards for path in arguments.folder.glob(f"{name}.csv"))):
        parser.error(f"{arguments.folder} holds no CSV file")
    warnings.simplefilter("ignore", InputWarning)
    for name in arguments.parts:
        print(f"\n{name}\n{parts[name](paths, arguments.models).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
