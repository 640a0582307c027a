"""The paper's comparison of methods, on the user's own panel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, check_seed, root_mean_square
from mf_core.engine import ModelSpec, Suite, evaluate, predicted_at, share_inside
from mf_core.plugins import Baseline, Case, Design, Estimate, Metric, Settings

from .._baselines.classic import BASELINES
from .._estimator.counterfactual import Counterfactual
from .._panel.panel import make_panel
from .designs import DRAWS, Trial, cps, kansas, make_source, simultaneous, staggered

DOMAIN = "panel"
DESIGNS = simultaneous, staggered, cps, kansas


def placebo_study(
    panel: Any,
    treated_mask: Any = None,
    *,
    designs: Sequence[str] = ("simultaneous", "staggered"),
    draws: int = DRAWS,
    policy: Any = None,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """Pretend treatments in the untreated part of a `panel`, and score each method by design and metric.

    `treated_mask` marks cells to leave out. `designs` names the placebo designs, each of which makes `draws` cases.
    `policy` is true for each unit, in order, that a real policy chose; the "cps" design imitates that choice. `model`,
    `device` and `seed` are as for `mf_core.complete`.

    Returns a frame with the mean `error`, and the paper's min-max `score` with its 95% interval from `low` to `high`.
    A draw's best method scores 0, and its worst 1.
    """
    checked = make_panel(panel, np.zeros(np.shape(panel)) if treated_mask is None else treated_mask)
    if policy is not None and np.shape(policy) != (len(checked.units),):
        raise InputError(f"policy must have one entry for each of the {len(checked.units)} units")
    source = make_source(checked, None if policy is None else np.asarray(policy, bool), draws)
    names = [designs] if isinstance(designs, str) else designs
    scores = evaluate(predict, SUITE, source, Settings(model, device, check_seed(seed)), names)
    return min_max_scores(scores[scores["metric"].isin(["block rmse", "effect error"])]).sort_index(
        level=["design", "metric"], sort_remaining=False
    )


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


def predict(given: Trial, settings: Settings) -> Estimate:
    fit = Counterfactual(given.panel(), settings)
    return Estimate(fit.values, *fit.interval(0.9))


def _run_baseline(name: str, given: Trial, seed: int) -> Estimate:
    return Estimate(BASELINES[name](given.panel()))


METRICS = {"block rmse": block_rmse, "effect error": effect_error, "90% coverage": share_inside}
SUITE = Suite(
    [Design(DOMAIN, draw.__name__, draw, draw in (simultaneous, staggered)) for draw in DESIGNS],
    [Baseline(DOMAIN, name, partial(_run_baseline, name)) for name in BASELINES],
    [Metric(DOMAIN, name, score) for name, score in METRICS.items()],
)
