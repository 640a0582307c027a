"""What `mf complete` and `mf evaluate` ask of this package."""

from collections.abc import Mapping

import pandas as pd

from mf_core import InputError
from mf_core.plugins import Settings

from .._evaluation.metrics import LENGTH, Listed
from .._evaluation.splits import Task
from .._feedback import Feedback
from .._lists import Lister
from .._predictor import Predictor
from . import layout


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    feedback, pairs = layout.load(frame, options), layout.gaps(frame, options)
    if feedback.implicit:
        raise InputError("events have no ratings to fill; mf recommend makes lists from them")
    if pairs.empty:
        return frame.copy()
    predictor = Predictor(feedback, settings)
    forecast = predictor.forecast(*predictor.positions(pairs["user"], pairs["item"]))
    return layout.fill(frame, options, predictor.rating_model().clip(forecast.mean()))


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Feedback:
    """Read the feedback. Ratings that are all the same leave no error to measure, so they count as events."""
    feedback = layout.load(frame, options)
    return Feedback(feedback.rows.assign(rating=1.0), True) if feedback.rows["rating"].nunique() == 1 else feedback


def predict(task: Task, settings: Settings) -> Listed:
    predictor = Predictor(task.train, settings)
    lists = Lister(predictor, "appeal").for_users(task.users, LENGTH, remove_seen=True)
    if predictor.ratings is None:
        return Listed(None, lists=lists)
    forecast = predictor.forecast(*predictor.positions(task.pairs["user"], task.pairs["item"]))
    return Listed(predictor.ratings.clip(forecast.mean()), *predictor.interval(forecast, 0.9), lists)
