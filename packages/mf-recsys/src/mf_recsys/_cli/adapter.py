"""What `mf complete` and `mf evaluate` ask of this package."""

from collections.abc import Mapping

import pandas as pd

from mf_core import InputError
from mf_core.plugins import Settings

from .._evaluation.suite import as_evaluated
from .._feedback.feedback import Feedback
from .._serving.predictor import FittedFeedback
from . import layout


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    feedback = layout.load(frame, options)
    if feedback.implicit:
        raise InputError(
            "events have no ratings to fill; mf recommend makes lists from them. To fill a column, name it with "
            "--set rating=NAME, or give --as table"
        )
    pairs = layout.gaps(frame, options)
    if pairs.empty:
        return frame.copy()
    predictor = FittedFeedback(feedback, settings)
    forecast = predictor.forecast(*predictor.positions(pairs["user"], pairs["item"]))
    return layout.fill(frame, options, predictor.rating_model().clip(forecast.mean()))


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Feedback:
    return as_evaluated(layout.load(frame, options))
