"""How many tasks are enough: error against k, on the user's own leaderboard."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, check_count, check_seed, track
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from .._board.dates import release_days
from .._board.leaderboard import Leaderboard, as_leaderboard, countable, holds_answers
from .._results.kinds import AnyForecast, Average, average_over, fit_predictor, selector_for
from .._results.warnings import warn_of_leaderboard
from .._scores.greedy import check_method
from .protocol import FOLDS, MOST_HELD_OUT, HoldOut, hold_out_models, model_folds, reveal, squares

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIZES = (1, 2, 3, 5, 7, 10, 15)
QUESTION_SIZES = (5, 10, 20, 50, 100, 200)
DRAWS = 200  # joint draws that give the interval of a held-out model's average

Orders = Mapping[str, Sequence[int]]  # each method's tasks, as column positions


@dataclass(frozen=True, eq=False)
class Backtest:
    """What `backtest` returns. At each k, every method is scored on the same cells.

    In `table`, `error` is the root mean square error in the tasks' standard deviations, over the held-out models' known
    scores; a measured one counts as exact. `r2` is over the same scores, and `r2_unselected` over the tasks that
    no method selected. `coverage` is the share of predicted scores inside their 90% intervals.

    `average_error`, `average_bias` and `average_coverage` are the mean absolute error, the mean error and the
    coverage of a model's average over its known scores, in `unit`. Right and wrong answers are not standardised.
    """

    table: pd.DataFrame  #: a row for each method and k
    unit: str = "score"  #: of the averages; "standard deviations" if the tasks differ in scale or direction
    questions: bool = False  #: whether the tasks are single questions, so that only the average is of interest
    scored: int = 0  #: the number of models that were held out and scored
    models: int = 0  #: the number of models on the leaderboard

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the error against k with a line for each method, on `ax` if it is given, and return the figure."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(figsize=(6, 3.6), layout="constrained")[1]
        error = "average_error" if self.questions else "error"
        for method, rows in self.table.groupby("method", sort=False):
            style = {"color": "0.5", "linestyle": "--"} if method == "random" else {}
            ax.plot(rows["k"], rows[error], marker="o", label=str(method), **style)  # type: ignore[arg-type]
        ax.set(xlabel="tasks run", ylabel="error (standard deviations)", title="Error on held-out models")
        if self.scored < self.models:
            ax.set_title(f"Error on {self.scored:,} held-out models, of {self.models:,}")
        if self.questions:
            ax.set(xlabel="questions asked", ylabel="error of the accuracy", xscale="log")
            ax.minorticks_off()
        sizes = self.table["k"].unique()
        ax.set(xticks=sizes, xticklabels=sizes, ylim=(0, None))
        ax.grid(axis="y", alpha=0.3)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(title="selection", frameon=False)
        return ax.figure  # type: ignore[return-value]


def backtest(
    scores: Any,
    k: int | Collection[int] | None = None,
    *,
    methods: Sequence[str] = ("variance", "random"),
    folds: int = FOLDS,
    hold_out: HoldOut | None = None,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> Backtest:
    """Hold out each fold of models, select `k` tasks from the others, and predict the fold's remaining scores.

    `scores` is a leaderboard of models × tasks.
    `k` is one size or several; by default, sizes from 1 to 15, or from 5 to 200 questions.
    `methods` names the selections to compare, and `folds` is the number of folds.
    `hold_out` replaces the folds by one set of models: the "strongest" tenth, the "newest" tenth, or a list.
    `model`, `device` and `seed` are as for `mf_core.complete`.

    Returns a `Backtest`.
    """
    board = as_leaderboard(scores)
    allowed = countable(board)
    if k is None:
        k = [size for size in (QUESTION_SIZES if holds_answers(board.scores) else SIZES) if size < allowed.sum()] or 1
    sizes = sorted({check_count("k", size) for size in (k if isinstance(k, Collection) else [k])})
    if not sizes or sizes[-1] >= allowed.sum():
        raise InputError(f"k must leave a task to predict, and the leaderboard has {allowed.sum()}")
    methods = [check_method(method) for method in dict.fromkeys([methods] if isinstance(methods, str) else methods)]
    if not methods:
        raise InputError("name at least one method")
    rng = np.random.default_rng(check_seed(seed))
    settings = Settings(model, device, seed)
    warn_of_leaderboard(board)
    if hold_out is None:
        splits = track(model_folds(board, rng, check_count("folds", folds, 2)), "folds", folds)
    else:
        splits = iter([hold_out_models(board, hold_out)])

    def orders(context: Leaderboard) -> Orders:
        lottery = int(rng.integers(2**32))
        chosen = {method: selector_for(context, method).order(method, lottery, allowed=allowed) for method in methods}
        return {method: list(islice(order, sizes[-1])) for method, order in chosen.items()}

    most = MOST_HELD_OUT if hold_out is None else None
    result = score_splits(((context, held.iloc[:most], orders(context)) for context, held in splits), sizes, settings)
    return replace(result, models=len(board.scores.dropna(how="all")))


def score_splits(
    splits: Iterable[tuple[Leaderboard, pd.DataFrame, Orders]],
    sizes: Sequence[int],
    settings: Settings,
    targets: Mask | None = None,
) -> Backtest:
    """Score the splits, each of which is a context, its held-out models' scores, and the tasks selected from it.

    Averages are over the `targets`, or else over all tasks.
    """
    rows = []
    average, scored = None, 0
    for context, held, orders in splits:
        scored += len(held)
        predictor = fit_predictor(context, settings)
        averaged = countable(context) if targets is None else targets
        average = average or average_over(averaged, predictor.board)  # one unit for all folds
        days = release_days(context.released, held.index)
        truth = np.where(context.scores.columns.isin(context.not_tasks), np.nan, held.to_numpy())
        for method, size in product(orders, sizes):
            forecast = predictor.predict(reveal(truth, orders[method][:size]), days)
            selected = [task for order in orders.values() for task in order[:size]]
            sums = _score_sums(context, truth, forecast, selected) | _average_sums(average, truth, forecast, settings)
            rows.append({"method": method, "k": size, **sums})
    if average is None:
        raise InputError("no fold leaves models that differ")
    total = pd.DataFrame(rows).groupby(["method", "k"], sort=False).sum()
    table = {
        "error": (total["error"] / total["known"]) ** 0.5,
        "r2": 1 - total["error"] / total["total"],
        "r2_unselected": 1 - total["error_unselected"] / total["total_unselected"],
        "coverage": total["covered"] / total["predicted"],
        **{name: total[name] / total["models"] for name in ("average_error", "average_bias", "average_coverage")},
    }
    return Backtest(pd.DataFrame(table).reset_index(), average.unit, holds_answers(context.scores), scored)


def _score_sums(context: Leaderboard, truth: Floats, forecast: AnyForecast, selected: list[int]) -> dict[str, Any]:
    """Return the sums of squares and the counts for one fold, so that folds can be pooled by their cells."""
    known = ~np.isnan(truth)
    low, high = forecast.interval(0.9)
    predicted = known & np.isnan(forecast.given)
    sums = {
        "known": known.sum(),
        "predicted": predicted.sum(),
        "covered": ((low <= truth) & (truth <= high))[predicted].sum(),
    }
    for suffix, scored in (("", known), ("_unselected", known & np.isnan(reveal(truth, selected)))):
        sums[f"error{suffix}"], sums[f"total{suffix}"] = squares(context, truth, forecast.mean, scored)
    return sums


def _average_sums(average: Average, truth: Floats, forecast: AnyForecast, settings: Settings) -> dict[str, Any]:
    counted = ~np.isnan(truth) & (average.weights != 0)
    weights = average.weights * counted / counted.sum(1, keepdims=True).clip(1)
    scored = (counted & np.isnan(forecast.given)).any(1)
    actual = np.nansum(weights * truth, 1)
    error = ((weights * forecast.mean).sum(1) - actual)[scored]
    low, high = np.quantile(forecast.totals(weights, DRAWS, settings.seed), [0.05, 0.95], axis=0)
    return {
        "models": scored.sum(),
        "average_error": np.abs(error).sum(),
        "average_bias": error.sum(),
        "average_coverage": ((low <= actual) & (actual <= high))[scored].sum(),
    }
