"""Predicting new models' scores, their average and their rank."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Floats, tail_of, track
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from .._board.leaderboard import Bounds, Leaderboard, as_leaderboard, as_new_models, countable, named_tasks
from .kinds import AnyForecast, AnyPredictor, Average, average_over, fit_predictor
from .warnings import warn_of_leaderboard, warn_of_new_models

DRAWS = 1000  # joint draws of each new model's scores
RIVAL_DRAWS = 20  # joint draws of the leaderboard's own gaps


def predict_scores(
    scores: Any,
    new: Any,
    *,
    lower_is_better: Collection[Any] = (),
    bounds: Bounds | None = None,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> "ScorePrediction":
    """Predict the scores that new models lack, from a leaderboard of models × tasks.

    `scores` is the leaderboard. `new` is a table of new models, or one model's dict or Series. Each is predicted on its
    own. `lower_is_better` lists tasks such as perplexities. `bounds` maps a task to its (least, greatest) score, where
    the leaderboard's scores would mislead a guess. `model`, `device` and `seed` are as for `mf_core.complete`. Where
    every score is 0 or 1 the columns are questions, and an item-response model runs instead of a network.

    Returns a `ScorePrediction`.
    """
    board = as_leaderboard(scores, lower_is_better, bounds)
    rows = as_new_models(new, board)
    predictor = fit_predictor(board, Settings(model, device, seed))
    warn_of_leaderboard(board)
    warn_of_new_models(rows, board, predictor)
    labelled = isinstance(scores, pd.DataFrame | Leaderboard) or isinstance(new, pd.DataFrame)
    return ScorePrediction(predictor, predictor.predict(rows.to_numpy()), rows.index, labelled)


@dataclass(frozen=True, eq=False)
class ScorePrediction:
    """What `predict_scores` returns: the new models' rows, over the leaderboard's tasks and in their units."""

    _predictor: AnyPredictor = field(repr=False)
    _forecast: AnyForecast = field(repr=False)
    _models: pd.Index
    _labelled: bool = field(repr=False)

    @property
    def values(self) -> Any:
        """Measured scores as they were given, and the predictive mean of the others."""
        return self._matrix(self._forecast.mean)

    @property
    def measured(self) -> Any:
        """A matrix that is True where a score was given, and False where it is predicted."""
        return self._matrix(~np.isnan(self._forecast.given))

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """Return the two ends of the interval that holds a score with probability `level`. A measured one is exact."""
        low, high = self._forecast.interval(level)
        return self._matrix(low), self._matrix(high)

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        """Return a row for each model and task, with its score, its interval at `level`, and whether it was
        measured.
        """
        parts = self.values, *self.interval(level), self.measured
        columns = {name: np.ravel(part) for name, part in zip(("score", "low", "high", "measured"), parts, strict=True)}
        models, tasks = self._models.to_flat_index(), self._tasks.to_flat_index()
        return pd.DataFrame({"model": models.repeat(len(tasks)), "task": np.tile(tasks, len(models)), **columns})

    def average(self, tasks: Collection[Any] | None = None, level: float = 0.9) -> pd.DataFrame:
        """Return each model's mean over `tasks`, with an interval at `level` from joint draws of its scores.

        Tasks of differing scales or directions are averaged as standard scores; the column `unit` says so.
        """
        tail = tail_of(level)
        average = self._average(tasks)
        low, high = np.quantile(list(self._draws(average)), [tail, 1 - tail], axis=1)
        columns = {"average": average.of(self._forecast.mean), "low": low, "high": high, "unit": average.unit}
        return pd.DataFrame(columns, self._models)

    def rank(self, tasks: Collection[Any] | None = None, level: float = 0.9) -> pd.DataFrame:
        """Return each model's place on the leaderboard by its mean over `tasks`, with an interval at `level`.

        The first place is 1.
        """
        tail = tail_of(level)
        average = self._average(tasks)
        rivals = average.draws(self._rivals, RIVAL_DRAWS, self._predictor.seed + 1)
        places = []
        for draws in self._draws(average):
            ahead = average.sign * (rivals - draws.reshape(-1, RIVAL_DRAWS, 1)) > 1e-12 * np.abs(rivals)
            places.append(np.quantile(1 + ahead.sum(-1), [0.5, tail, 1 - tail], method="inverted_cdf"))
        return pd.DataFrame(places, self._models, ["rank", "best", "worst"]).astype(int)

    @property
    def _tasks(self) -> pd.Index:
        return self._predictor.board.scores.columns

    def _matrix(self, cells: np.ndarray) -> Any:
        return pd.DataFrame(cells, self._models, self._tasks, copy=True) if self._labelled else cells.copy()

    def _average(self, tasks: Collection[Any] | None) -> Average:
        board = self._predictor.board
        chosen = countable(board) if tasks is None else self._tasks.isin(named_tasks(tasks, self._tasks))
        return average_over(chosen, self._predictor)

    def _draws(self, average: Average) -> Iterator[Floats]:
        """Yield draws of each model's average. Each is drawn alone, so that it does not depend on the other models."""
        for row in track(self._forecast.given, "joint draws"):
            yield average.draws(self._predictor.predict(row[None]), DRAWS, self._predictor.seed)[:, 0]

    @cached_property
    def _rivals(self) -> AnyForecast:
        return self._predictor.predict(self._predictor.board.scores.dropna(how="all").to_numpy())
