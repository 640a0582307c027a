"""Choose the few benchmarks to run on a new model, and predict its other scores."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._backtest import Backtest, backtest
    from ._leaderboard import Leaderboard
    from ._loading import load_scores
    from ._prediction import ScorePrediction, predict_scores
    from ._selection import next_task, select_tasks

__all__ = [
    "Backtest",
    "Leaderboard",
    "ScorePrediction",
    "backtest",
    "load_scores",
    "next_task",
    "predict_scores",
    "select_tasks",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    Backtest="_backtest",
    backtest="_backtest",
    Leaderboard="_leaderboard",
    load_scores="_loading",
    ScorePrediction="_prediction",
    predict_scores="_prediction",
    next_task="_selection",
    select_tasks="_selection",
)
