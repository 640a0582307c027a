"""The paper's comparison of methods, on the user's own panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import check_seed
from mf_core.engine import ModelSpec, Suite, evaluate
from mf_core.plugins import Settings

from . import _plugin
from ._cli.adapter import predict
from ._designs import DRAWS, make_source
from ._metrics import min_max_scores
from ._panel import make_panel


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

    Returns a frame with the mean error, and the paper's min-max score with its 95% interval.
    """
    checked = make_panel(panel, np.zeros(np.shape(panel)) if treated_mask is None else treated_mask)
    if policy is not None and np.shape(policy) != (len(checked.units),):
        raise InputError(f"policy must have one entry for each of the {len(checked.units)} units")
    source = make_source(checked, None if policy is None else np.asarray(policy, bool), draws)
    suite = Suite(_plugin.mf_designs(), _plugin.mf_baselines(), _plugin.mf_metrics())
    names = [designs] if isinstance(designs, str) else designs
    scores = evaluate(predict, suite, source, Settings(model, device, check_seed(seed)), names)
    return min_max_scores(scores[scores["metric"].isin(["block rmse", "effect error"])]).sort_index(
        level=["design", "metric"], sort_remaining=False
    )
