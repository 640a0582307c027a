"""What `mf complete` and `mf evaluate` ask of this package."""

from collections.abc import Mapping

import pandas as pd

from mf_core import InputError
from mf_core.plugins import Settings

from .._evaluation.protocol import LENGTH, Listed, Task
from .._feedback.feedback import Feedback
from .._serving.lists import Lister
from .._serving.predictor import FittedFeedback
from . import layout


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    feedback = layout.load(frame, options)
    pairs = layout.gaps(frame, options)
    if feedback.implicit:
        raise InputError("events have no ratings to fill; mf recommend makes lists from them")
    if pairs.empty:
        return frame.copy()
    predictor = FittedFeedback(feedback, settings)
    forecast = predictor.forecast(*predictor.positions(pairs["user"], pairs["item"]))
    return layout.fill(frame, options, predictor.rating_model().clip(forecast.mean()))


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Feedback:
    """Read the feedback. Ratings that are all the same leave no error to measure, so they count as events."""
    feedback = layout.load(frame, options)
    return Feedback(feedback.rows.assign(rating=1.0), True) if feedback.rows["rating"].nunique() == 1 else feedback


def predict(task: Task, settings: Settings) -> Listed:
    predictor = FittedFeedback(task.train, settings)
    lists = Lister(predictor, "appeal").for_users(task.users, LENGTH, remove_seen=True)
    if predictor.ratings is None:
        return Listed(None, lists=lists)
    forecast = predictor.forecast(*predictor.positions(task.pairs["user"], task.pairs["item"]))
    return Listed(predictor.ratings.clip(forecast.mean()), *predictor.interval(forecast, 0.9), lists)
