"""Score MatrixFormer and its baselines on a domain's hold-outs, knowing nothing of the domain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base import Floats, InputError, Mask, track
from ..plugins import Baseline, Case, Design, Estimate, Metric, Settings


@dataclass(frozen=True)
class Suite:
    """What is offered for one domain."""

    designs: list[Design]
    baselines: list[Baseline]
    metrics: list[Metric]


def evaluate(
    predict: Callable[[Any, Settings], Estimate],
    suite: Suite,
    data: Any,
    settings: Settings,
    designs: Sequence[str] = (),
    baselines: Sequence[str] = (),
) -> pd.DataFrame:
    """Return one row for each design, case, method and metric. With no names, the default designs and baselines run."""
    chosen = _named(suite.designs, designs, "design") or [design for design in suite.designs if design.default]
    methods: dict[str, Callable[[Any], Estimate]] = {
        "matrixformer": lambda given: predict(given, settings),
        "drafts alone": lambda given: predict(given, replace(settings, model="draft")),
    }
    for peer in _named(suite.baselines, baselines, "baseline") or [b for b in suite.baselines if b.suits(data)]:
        methods[peer.name] = partial(_run_baseline, peer, settings.seed)
    scores = []
    for design in chosen:
        cases = list(design.cases(data, np.random.default_rng(settings.seed)))
        for number, case in enumerate(track(cases, design.name)):
            for name, method in methods.items():
                estimate = method(case.given)
                scores += [(design.name, number, name, m.name, m.score(case, estimate)) for m in suite.metrics]
    if not (scores := [score for score in scores if score[-1] is not None]):
        raise InputError("too few known cells to hide any")
    return pd.DataFrame(scores, columns=["design", "case", "method", "metric", "value"]).astype({"value": float})


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each metric's mean over the cases, by design and method. A score that is NaN makes its mean so."""
    means = scores.groupby(["design", "method", "metric"], sort=False)["value"].agg(lambda v: v.mean(skipna=False))
    lines = means.index.droplevel("metric").unique()
    return pd.DataFrame(means.unstack("metric").reindex(index=lines, columns=scores["metric"].unique()))


def _run_baseline(baseline: Baseline, seed: int, given: Any) -> Estimate:
    return baseline.predict(given, seed)


def _named(items: list[Any], names: Sequence[str], kind: str) -> list[Any]:
    by_name = {item.name: item for item in items}
    for name in names:
        if name not in by_name:
            raise InputError(f"there is no {kind} {name!r}; choose from {', '.join(by_name)}")
    return [by_name[name] for name in names]


def share_inside(case: Case, estimate: Estimate, scored: Mask | None = None) -> float | None:
    """Return the share of the `scored` cells, or of all, that lie in their intervals; None if there are no
    intervals.
    """
    truth = case.truth
    scored = ~np.isnan(truth) if scored is None else scored
    if estimate.low is None or not scored.any():
        return None
    low, high = (predicted_at(end, scored) for end in (estimate.low, estimate.high))
    return float(np.mean((low <= truth[scored]) & (truth[scored] <= high)))


def predicted_at(values: Floats, scored: Mask) -> Floats:
    """Return the predictions at the scored cells, or raise if one is missing, so that no failure flatters a score."""
    if not np.isfinite(values[scored]).all():
        raise ValueError("a hidden cell has no prediction")
    return values[scored]
