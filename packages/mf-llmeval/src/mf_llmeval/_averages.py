"""A model's average over tasks, as a weighted sum of its scores."""

from dataclasses import dataclass

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Mask

from ._kinds import AnyForecast, Predictor
from ._predictor import ScorePredictor
from ._scales import standard_units


@dataclass(frozen=True)
class Average:
    weights: Floats  # (tasks,)
    offset: float
    count: int
    unit: str = "score"
    sign: float = 1.0  # −1 if lower is better

    def of(self, rows: Floats) -> Floats:
        return ((np.nan_to_num(rows) * self.weights).sum(-1) - self.offset) / self.count

    def draws(self, forecast: AnyForecast, count: int, seed: int) -> Floats:
        """Return draws of the average (count, models), from joint draws of the scores."""
        return (forecast.totals(self.weights, count, seed) - self.offset) / self.count


def average_over(chosen: Mask, predictor: Predictor) -> Average:
    """Return the average of the `chosen` tasks. Those of differing scales or directions count as standard scores."""
    if not (count := int(chosen.sum())):
        raise InputError("name at least one task to average over")
    scores = predictor.board.scores
    sign = np.where(scores.columns.isin(predictor.board.lower_is_better), -1.0, 1.0)
    high = predictor.scales.high if isinstance(predictor, ScorePredictor) else np.ones(len(sign))
    if len(set(high[chosen])) == len(set(sign[chosen])) == 1:
        return Average(chosen.astype(float), 0.0, count, sign=float(sign[chosen][0]))
    mean, deviation = standard_units(scores)
    weights = chosen * sign / deviation
    return Average(weights, float(weights @ mean), count, "standard deviations")
