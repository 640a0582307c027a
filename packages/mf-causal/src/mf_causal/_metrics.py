"""The errors of section 3.3, and the paper's score across methods."""

import numpy as np
import pandas as pd

from mf_core.base import Floats
from mf_core.engine import predicted_at
from mf_core.plugins import Case, Estimate

from ._inference import root_mean_square


def block_rmse(case: Case, estimate: Estimate) -> float | None:
    errors = _errors(case, estimate.values)
    return root_mean_square(errors) if len(errors) else None


def effect_error(case: Case, estimate: Estimate) -> float | None:
    errors = _errors(case, estimate.values)
    return float(abs(errors.mean())) if len(errors) else None


def min_max_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean error, and its mean min-max score with a 95% interval.

    A draw's best method scores 0 and its worst 1. `scores` has the columns design, case, method, metric and value.
    """
    draw = scores.groupby(["design", "metric", "case"])["value"]
    least, most = draw.transform("min"), draw.transform("max")
    scored = scores.assign(score=((scores["value"] - least) / (most - least)).fillna(0))
    table = scored.groupby(["design", "metric", "method"], sort=False).agg(
        error=("value", "mean"), score=("score", "mean"), se=("score", "sem")
    )
    reach = 1.96 * table.pop("se")
    return table.assign(low=table["score"] - reach, high=table["score"] + reach)


def _errors(case: Case, predicted: Floats) -> Floats:
    scored = ~np.isnan(case.truth)
    return case.truth[scored] - predicted_at(predicted, scored)
