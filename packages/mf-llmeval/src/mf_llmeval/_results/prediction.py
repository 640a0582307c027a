"""Predicting new models' scores, their average and their rank."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, tail_of
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from .._board.dates import read_dates
from .._board.leaderboard import Bounds, Leaderboard, as_leaderboard, as_new_models, holds_answers
from .._board.scales import without_codes
from .comparison import compare, find_model
from .kinds import AnyForecast, AnyPredictor, Average, average_over, chosen_tasks, fit_predictor, forecast_of
from .sampling import average_errors, recorded_errors, resampled_questions
from .warnings import warn_of_leaderboard, warn_of_new_models

DRAWS = 1000  # joint draws of each new model's scores
RIVAL_DRAWS = 20  # joint draws of the leaderboard's own gaps


def predict_scores(
    scores: Any,
    new: Any,
    *,
    released: Mapping[Any, Any] | pd.Series | None = None,
    lower_is_better: Collection[Any] = (),
    bounds: Bounds | None = None,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> "ScorePrediction":
    """Predict the scores that new models lack, from a leaderboard of models × tasks.

    `scores` is the leaderboard. `new` is a table of new models, or one model's dict or Series. Each is predicted on its
    own. `released` maps models, old and new, to their release dates; a column "release date" is used without it.
    `lower_is_better` lists tasks such as perplexities. `bounds` maps a task to its (least, greatest) score, where
    the leaderboard's scores would mislead a guess. `model`, `device` and `seed` are as for `mf_core.complete`. Where
    every score is 0 or 1 the columns are questions, and an item-response model runs instead of a network.

    Returns a `ScorePrediction`.
    """
    board = as_leaderboard(scores, lower_is_better, bounds)
    models = as_new_models(new, board)
    if released is not None:
        board, models = _with_dates(released, board, models)
    predictor = fit_predictor(board, Settings(model, device, seed))
    warn_of_leaderboard(board)
    warn_of_new_models(models.scores, board, predictor)
    board, models = without_codes(board, board), without_codes(models, board)
    labelled = isinstance(scores, pd.DataFrame | Leaderboard) or isinstance(new, pd.DataFrame)
    return ScorePrediction(predictor, forecast_of(models, predictor), board, models, labelled)


def _with_dates(released: Any, board: Leaderboard, models: Leaderboard) -> tuple[Leaderboard, Leaderboard]:
    if not isinstance(released, Mapping | pd.Series):
        raise InputError(f"released must map each model to its date, got a {type(released).__name__}")
    dates = read_dates(pd.Series(released, dtype=object))
    board = replace(board, released={**board.released, **dates})
    if not board.scores.index.isin(list(board.released)).any():
        raise InputError("released gives a date for no model of the leaderboard; name them as its index does")
    return board, replace(models, released={**models.released, **dates})


@dataclass(frozen=True, eq=False)
class ScorePrediction:
    """What `predict_scores` returns: the new models' rows, over the leaderboard's tasks and in their units."""

    _predictor: AnyPredictor = field(repr=False)
    _forecast: AnyForecast = field(repr=False)
    _board: Leaderboard = field(repr=False)  # as it was given, with any wild scores but codes
    _new: Leaderboard = field(repr=False)
    _labelled: bool = field(repr=False)

    @property
    def values(self) -> Any:
        """A matrix of new models × tasks: the measured scores as given, and the predictive mean of the others."""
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
        """Return a row for each model and task: its `score`, its interval at `level`, and if it was `measured`."""
        parts = self.values, *self.interval(level), self.measured
        columns = {name: np.ravel(part) for name, part in zip(("score", "low", "high", "measured"), parts, strict=True)}
        models, tasks = self._models.to_flat_index(), self._tasks.to_flat_index()
        return pd.DataFrame({"model": models.repeat(len(tasks)), "task": np.tile(tasks, len(models)), **columns})

    def average(self, tasks: Collection[Any] | None = None, level: float = 0.9) -> pd.DataFrame:
        """Return a frame with each model's `average` over `tasks`, and its interval at `level` from `low` to `high`.

        `tasks` takes names, groups or patterns; by default, all count. Tasks of differing scales or directions are
        averaged as standard scores, and the column `unit` says so.
        """
        tail = tail_of(level)
        average = self._average(tasks)
        low, high = np.quantile(average.draws(self._forecast, DRAWS, self._predictor.seed), [tail, 1 - tail], axis=0)
        columns = {"average": average.of(self._forecast.mean), "low": low, "high": high, "unit": average.unit}
        return pd.DataFrame(columns, self._models)

    def rank(self, tasks: Collection[Any] | None = None, level: float = 0.9) -> pd.DataFrame:
        """Return a frame with each model's `rank` on the leaderboard by its mean over `tasks`. The first place is 1.

        `best` and `worst` are the ends of its interval at `level`, which also allows for the sampling error of every
        model's measured scores.
        """
        tail, seed = tail_of(level), self._predictor.seed
        average = self._average(tasks)
        draws = average.draws(self._forecast, DRAWS, seed)
        rivals = np.tile(average.draws(self._rivals, RIVAL_DRAWS, seed + 1), (DRAWS // RIVAL_DRAWS, 1))
        own_noise, rival_noise = self._sampling_noise(average)
        places = []
        for number, (name, row) in enumerate(zip(self._models, self._forecast.given, strict=True)):
            # A model that is already on the leaderboard does not compete with itself.
            same = np.isclose(self._rivals.given, row, equal_nan=True).all(1)
            others = ~(same & self._ranked.scores.index.isin([name]))
            leads = (rivals - draws[:, [number]])[:, others]
            noise = (rival_noise - own_noise[:, [number]])[:, others]
            tie = 1e-12 * np.abs(rivals[:, others])
            plain, noisy = (1 + (average.sign * lead > tie).sum(1) for lead in (leads, leads + noise))
            place = np.quantile(plain, 0.5, method="inverted_cdf")
            best, worst = np.quantile(noisy, [tail, 1 - tail], method="inverted_cdf")
            places.append((place, min(best, place), max(worst, place)))
        return pd.DataFrame(places, self._models, ["rank", "best", "worst"]).astype(int)

    def compare(self, first: Any, second: Any, tasks: Collection[Any] | None = None, level: float = 0.9) -> pd.Series:
        """Return the Series that `compare_models` does, for the models `first` and `second`.

        Each is a new model, or else one of the leaderboard. One name twice compares the new model with its namesake.
        `tasks` names what to average over, and `level` is the interval's probability.
        """
        if first == second and not (first in self._models and first in self._board.scores.index):
            raise InputError(f"name two different models, not {first!r} twice")
        sources = (self._board,) if first == second else (self._new, self._board)
        pair = find_model(first, self._new, self._board), find_model(second, *sources)
        return compare(pair, self._predictor.board, lambda: self._predictor, tasks, level)

    @property
    def _models(self) -> pd.Index:
        return self._new.scores.index

    @property
    def _tasks(self) -> pd.Index:
        return self._predictor.board.scores.columns

    def _matrix(self, cells: np.ndarray) -> Any:
        return pd.DataFrame(cells, self._models, self._tasks, copy=True) if self._labelled else cells.copy()

    def _average(self, tasks: Collection[Any] | None) -> Average:
        return average_over(chosen_tasks(tasks, self._board), self._predictor.board)

    def _sampling_noise(self, average: Average) -> tuple[Floats, Floats]:
        """Return draws (draws, models) of the sampling error in the averages of the new models, and of their rivals."""
        weights, seed = average.weights / average.count, self._predictor.seed
        if holds_answers(self._board.scores):
            noise = resampled_questions(np.r_[self._forecast.mean, self._rivals.mean], weights, DRAWS, seed)
            return noise[:, : len(self._models)], noise[:, len(self._models) :]
        typical = recorded_errors(self._board).median()
        own, rivals = (average_errors(models, weights, typical) for models in (self._new, self._ranked))
        normals = np.random.default_rng([seed, 3]).standard_normal((DRAWS, 1 + len(rivals)))
        return normals[:, :1] * own, normals[:, 1:] * rivals

    @cached_property
    def _ranked(self) -> Leaderboard:
        return replace(self._predictor.board, scores=self._predictor.board.scores.dropna(how="all"))

    @cached_property
    def _rivals(self) -> AnyForecast:
        return forecast_of(self._ranked, self._predictor).rough()
