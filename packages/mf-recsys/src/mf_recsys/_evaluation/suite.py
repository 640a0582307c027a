"""The designs, baselines and metrics together, as `mf evaluate` and `evaluate` run them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from mf_core import engine
from mf_core.engine import ModelSpec, Suite, share_inside
from mf_core.plugins import Baseline, Design, Metric, Settings

from .._feedback.feedback import Feedback
from .._feedback.sources import read_source
from .._serving.lists import Lister
from .._serving.predictor import FittedFeedback
from .baselines import RANKERS, RATERS, global_mean, run_ranker, run_rater
from .protocol import DESIGNS, LENGTH, Listed, Task, catalogue, error, has_repeats, ndcg, recall

DOMAIN = "ratings"


def evaluate(
    data: Any,
    *,
    columns: Mapping[str, Hashable] | None = None,
    implicit: bool = False,
    designs: Sequence[str] = (),
    baselines: Sequence[str] = (),
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """Hide some of the ratings or events in `data`, and return the table that `mf evaluate` prints.

    It has a row for each design and method, and a column for each metric. `designs` chooses among "future",
    "future+repeats", "entries" and "latest", and `baselines` among the other methods; by default, all that suit the
    data run. `data`, `columns`, `implicit`, `model`, `device` and `seed` are as for `MatrixFormerRecommender`.
    """
    feedback = as_evaluated(read_source(data, implicit, columns).feedback)
    designs, baselines = ([names] if isinstance(names, str) else names for names in (designs, baselines))
    scores = engine.evaluate(predict, SUITE, feedback, Settings(model, device, seed), designs, baselines)
    table = scores.set_index(["design", "method", "metric"])["value"]  # each design has one case
    return pd.DataFrame(table.unstack().reindex(table.index.droplevel(2).unique())[scores["metric"].unique()])


def as_evaluated(feedback: Feedback) -> Feedback:
    """Return the feedback. Ratings that are all the same leave no error to measure, so they count as events."""
    if feedback.rows["rating"].nunique() == 1:
        return Feedback(feedback.rows.assign(rating=1.0), True, feedback.time_kind)
    return feedback


def predict(task: Task, settings: Settings) -> Listed:
    predictor = FittedFeedback(task.train, settings)
    lists = Lister(predictor, "appeal").for_users(task.users, LENGTH, task.remove_seen)
    if predictor.ratings is None:
        return Listed(None, lists=lists)
    forecast = predictor.forecast(*predictor.positions(task.pairs["user"], task.pairs["item"]))
    return Listed(predictor.ratings.clip(forecast.mean()), *predictor.interval(forecast, 0.9), lists)


def _metrics() -> list[Metric]:
    errors = [
        Metric(DOMAIN, f"{name} {scope}", partial(error, power=power, by_user=scope == "per user"))
        for scope in ("per user", "pooled")
        for name, power in (("rmse", 2), ("mae", 1))
    ]
    lists = [Metric(DOMAIN, f"{metric.__name__}@{LENGTH}", metric) for metric in (ndcg, recall, catalogue)]
    return [*errors, Metric(DOMAIN, "90% coverage", share_inside), *lists]


def _baselines() -> list[Baseline]:
    raters = {"mean": global_mean} | {name: partial(run_rater, rater) for name, rater in RATERS.items()}
    needs: dict[str, Callable[[Feedback], bool]] = {
        "recent": lambda feedback: feedback.timed,
        "ease-trend": lambda feedback: feedback.timed,
        "own-counts": has_repeats,
    }
    return [
        *(Baseline(DOMAIN, name, run, suits=lambda feedback: not feedback.implicit) for name, run in raters.items()),
        *(Baseline(DOMAIN, name, partial(run_ranker, name), needs.get(name, lambda _: True)) for name in RANKERS),
    ]


SUITE = Suite([Design(DOMAIN, name, cases) for name, cases in DESIGNS.items()], _baselines(), _metrics())
