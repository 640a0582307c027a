"""A model's accuracy from a tenth of its questions, small boards, comparisons, and the cost of a board of MMLU's size.

    python benchmarks/questions.py [FILE] [--parts accuracy small comparison scale]

FILE is a wide table of 0 and 1: a column of models, and then a column for each question. `comparison` and `scale` are
simulated, and need none.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from comparing import show
from measuring import with_peak_memory
from scipy.special import expit, ndtri
from scipy.stats import binomtest
from sklearn.linear_model import RidgeCV

from mf_core import InputWarning
from mf_llmeval import Leaderboard, compare_models, load_scores, predict_scores, select_tasks

FOLDS, REPEATS, SAMPLES = 5, 4, 20
SHRINKAGES = 0.03, 0.1, 0.3, 0.5
MODELS, QUESTIONS, ASKED, MORE_MODELS = 400, 14_000, 100, 10
SMALL_BOARDS = 5, 13, 30
SIMULATIONS = 400


def greedy_gaussian(board: np.ndarray, new: np.ndarray, k: int, shrinkage: float) -> np.ndarray:
    """The conditional mean under a covariance shrunk toward its diagonal; each question most reduces the total's."""
    covariance = np.cov(board.T)
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal() + 1e-4)
    means = np.tile(board.mean(0), (len(new), 1))
    for _ in range(k):
        question = np.argmax(covariance.sum(0) ** 2 / covariance.diagonal().clip(1e-9))
        slopes = covariance[question] / covariance[question, question]
        means += np.outer(new[:, question] - means[:, question], slopes)
        covariance = covariance - np.outer(slopes, covariance[question])
    return means.mean(1)


def guesses(board: pd.DataFrame, new: pd.DataFrame, k: int, rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    for _ in range(SAMPLES):
        asked = rng.choice(board.columns, k, replace=False)
        ridge = RidgeCV(np.geomspace(0.1, 1000, 9)).fit(board[asked], board.mean(axis=1))
        yield "mean of a sample", new[asked].mean(axis=1)
        yield "ridge on a sample", ridge.predict(new[asked])
    for shrinkage in SHRINKAGES:
        yield f"greedy Gaussian, shrunk by {shrinkage}", greedy_gaussian(board.to_numpy(), new.to_numpy(), k, shrinkage)


def held_out(answers: pd.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, pd.Index]]:
    for _ in range(REPEATS):
        for fold in np.array_split(rng.permutation(len(answers)), FOLDS):
            yield "folds", answers.index[fold]
    yield "strongest tenth", answers.mean(axis=1).nlargest(len(answers) // 10).index


def accuracy(path: Path) -> pd.DataFrame:
    """Mean absolute errors in points."""
    answers, rng = load_scores(path).scores, np.random.default_rng(0)
    k, rows = answers.shape[1] // 10, []
    for design, held in held_out(answers, rng):
        board, new = answers.drop(held), answers.loc[held]
        truth, average = new.mean(axis=1), predict_scores(board, new[select_tasks(board, k)]).average()
        for method, guess in [("ours", average["average"]), *guesses(board, new, k, rng)]:
            rows.append((design, method, 100 * np.abs(guess - truth).mean()))
        rows.append((design, "our bias", 100 * (average["average"] - truth).mean()))
        rows.append((design, "inside our 90% interval", truth.between(average["low"], average["high"]).mean()))
    return (
        pd.DataFrame(rows)
        .groupby([1, 0], sort=False)[2]
        .mean()
        .unstack(sort=False)
        .rename_axis(index=None, columns=None)
    )


def small(path: Path) -> pd.DataFrame:
    """Random boards of a few models. Each other model answers a tenth of the questions, and at least 20."""
    answers, rng, rows = load_scores(path).scores, np.random.default_rng(0), []
    for size in (size for size in SMALL_BOARDS if size < len(answers)):
        for _ in range(SAMPLES):
            shuffled = answers.sample(frac=1, random_state=rng)
            board, new = shuffled[:size], shuffled[size : size + SAMPLES]
            average = predict_scores(board, new[select_tasks(board, max(20, board.shape[1] // 10))]).average()
            truth = new.mean(axis=1)
            error = 100 * (average["average"] - truth).abs().mean()
            rows.append((size, error, truth.between(average["low"], average["high"]).mean()))
    return pd.DataFrame(rows, columns=["models", "error", "inside our 90% interval"]).groupby("models").mean()


def comparison() -> pd.DataFrame:
    """How often a 90% interval leaves zero out, for two models that find the same questions hard.

    With no lead that is the test's size, which should be 10%. With a lead it is the power.
    """
    rng, rows = np.random.default_rng(0), []
    for questions, accuracy, lead in [
        *((questions, accuracy, 0) for questions in (10, 50, 500) for accuracy in (0.6, 0.95)),
        (50, 0.6, 0.15),
        (500, 0.6, 0.05),
    ]:
        for _ in range(SIMULATIONS):
            luck = 0.8**0.5 * rng.standard_normal(questions) + 0.2**0.5 * rng.standard_normal((2, questions))
            answers = pd.DataFrame(luck < ndtri([[accuracy + lead], [accuracy]]), dtype=float)
            errors = answers.sem(axis=1).replace(0, 1 / (questions + 2))  # as result files are read
            totals = Leaderboard(100 * answers.mean(axis=1).to_frame(), standard_errors=100 * errors.to_frame())
            wins, losses = ((answers.diff().iloc[1] == sign).sum() for sign in (-1, 1))
            verdicts = [compare_models(board, 0, 1)["better"] is not None for board in (answers, totals)]
            rows.append(
                (questions, accuracy, lead, *verdicts, wins + losses and binomtest(wins, wins + losses).pvalue < 0.1)
            )
    columns = ["questions", "accuracy", "lead", "paired", "by standard errors", "McNemar's exact test"]
    return pd.DataFrame(rows, columns=columns, dtype=float).groupby(columns[:3], sort=False).mean()


def cpu_seconds(job: Callable[[], Any]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def time_synthetic(questions: int) -> dict[str, float]:
    warnings.simplefilter("ignore", InputWarning)
    rng = np.random.default_rng(0)
    skills = rng.standard_normal((MODELS + 1 + MORE_MODELS, 4))
    logits = skills @ rng.normal([1, 0, 0, 0], 0.3, (questions, 4)).T + rng.normal(0, 1.5, questions)
    answers = pd.DataFrame(rng.random(logits.shape) < expit(logits), dtype=float).add_prefix("q")
    board, new = answers[:MODELS], answers[MODELS:]
    select_tasks(board.iloc[:20, :50])  # imports
    asked: list[str] = []
    select = cpu_seconds(lambda: asked.extend(select_tasks(board, ASKED)))
    one, many = (cpu_seconds(lambda rows=rows: predict_scores(board, rows[asked]).average()) for rows in (new[:1], new))
    more = predict_scores(board, new[asked])
    return {
        "select": select,
        "predict": one,
        "both": select + one,
        "each further model": max((many - one) / MORE_MODELS, cpu_seconds(more.average) / len(new)),
    }


def scale() -> pd.DataFrame:
    """CPU seconds, each size in a fresh process."""
    table = with_peak_memory(time_synthetic, {size: (size,) for size in (QUESTIONS // 10, QUESTIONS)})
    ratios = {
        "over a tenth": table["both"] / table["both"].iloc[0],
        "further over both": table["each further model"] / table["both"],
    }
    return table.assign(**ratios).rename_axis("questions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?")
    parts = {
        "accuracy": lambda: accuracy(arguments.file),
        "small": lambda: small(arguments.file),
        "comparison": comparison,
        "scale": scale,
    }
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    if {"accuracy", "small"} & set(arguments.parts) and arguments.file is None:
        parser.error("accuracy and small need FILE")
    warnings.simplefilter("ignore", InputWarning)
    for part in arguments.parts:
        show(parts[part]())


if __name__ == "__main__":
    main()
