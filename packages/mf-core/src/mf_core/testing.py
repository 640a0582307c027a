"""The conformance checks that a plugin should pass, for its own test suite to call."""

import copy
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .cli.registry import KINDS, Registry
from .plugins import Adapter, Case, Estimate, Settings

__all__ = ["check_plugin"]

FALLBACK_CONFIDENCE = 0.1  # the table adapter's claim on any frame


def check_plugin(plugin: object, sample: pd.DataFrame, options: Mapping[str, str] | None = None) -> None:
    """Raise `AssertionError`, naming the rule, unless `plugin`, a module with hooks, keeps the contract.

    `sample` is a small file of the plugin's kind, with gaps, as a frame. `options` are its `--set` pairs.
    Of several adapters, the one that `mf` would give it to is checked.
    """
    registry = Registry({"plugin": plugin}, installed=False)
    offers = {kind: registry.gather(kind) for kind in KINDS}
    _require(not registry.broken, f"its hooks must load: {registry.broken.get('plugin')}")
    _require(offers["adapters"], "it must offer one adapter, or more")
    adapter: Adapter = offers["adapters"][0]
    if len(domains := {own.domain for own in offers["adapters"]}) > 1:
        adapter = registry.adapter_for(sample, None, options or ()) or adapter
    for kind in ("designs", "metrics", "baselines"):
        _require(all(item.domain in domains for item in offers[kind]), f"its {kind} must name its domain")
        offers[kind] = [item for item in offers[kind] if item.domain == adapter.domain]
        _require(offers[kind], f"it must offer {kind}")
        _require(len({item.name for item in offers[kind]}) == len(offers[kind]), f"its {kind} must have distinct names")
    _require(any(design.default for design in offers["designs"]), "one design must be a default")

    options = options or {}
    before = sample.copy(deep=True)
    _check_adapter(adapter, sample, options)
    data = adapter.load(sample, options)
    for design in offers["designs"]:
        first, again = (list(islice(design.cases(data, np.random.default_rng(0)), 1)) for _ in range(2))
        _require(first, f"design {design.name} must give a case")
        _require(_same(first, again), f"design {design.name} must depend on its generator alone")
        if design.default:
            _check_case(first[0], adapter, offers)
    _require(sample.equals(before), "it must not modify the frame")


def _check_adapter(adapter: Adapter, sample: pd.DataFrame, options: Mapping[str, str]) -> None:
    _require(0 <= adapter.recognise(sample) <= 1, "recognise must return a confidence from 0 to 1")
    _require(options or adapter.recognise(sample) > 0, "it must recognise its own sample")
    ordinary = pd.DataFrame({"height": [1.62, 1.8, 1.75], "colour": ["red", "blue", "red"], "weight": [60, np.nan, 72]})
    _require(adapter.recognise(ordinary) <= FALLBACK_CONFIDENCE, "it must not claim an ordinary table")
    filled = adapter.complete(sample, options, Settings(model="draft"))
    _require(
        filled.index.equals(sample.index) and filled.columns.equals(sample.columns), "complete must keep the labels"
    )
    kept = filled.astype(object).where(sample.notna(), 0) == sample.astype(object).where(sample.notna(), 0)
    _require(kept.all().all(), "complete must keep the observed cells")
    _require(filled.isna().sum().sum() < sample.isna().sum().sum(), "complete must fill gaps")


def _check_case(case: Case, adapter: Adapter, offers: Mapping[str, list[Any]]) -> None:
    before = copy.deepcopy(case)
    estimates = {baseline.name: baseline.predict(case.given, 0) for baseline in offers["baselines"]}
    estimates["the adapter"] = ours = adapter.predict(case.given, Settings(model="draft"))
    for name, estimate in estimates.items():
        scores = [score for metric in offers["metrics"] if (score := metric.score(case, estimate)) is not None]
        _require(scores and all(map(math.isfinite, scores)), f"{name} must get finite scores")
    _require(_same(case, before), "no method or metric may modify a case")
    if isinstance(ours.values, np.ndarray | pd.DataFrame | pd.Series):
        nothing = np.full(ours.values.shape, np.nan)
        blank = nothing if isinstance(ours.values, np.ndarray) else ours.values.mask(np.isnan(nothing))
        for metric in offers["metrics"]:
            try:
                score = metric.score(case, Estimate(blank))
            except ValueError:
                continue
            _require(score is None, f"metric {metric.name} must raise ValueError on a missing prediction")


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, pd.DataFrame | pd.Series | pd.Index):
        return bool(first.equals(second))
    if isinstance(first, np.ndarray | float):
        return _same(pd.Series(np.ravel(first)), pd.Series(np.ravel(second)))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, dict):
        return _same(list(first.items()), list(second.items()))
    if is_dataclass(first):  # not its cached properties
        return all(_same(getattr(first, field.name), getattr(second, field.name)) for field in fields(first))
    if hasattr(first, "__dict__"):
        return _same(vars(first), vars(second))
    return bool(first == second)


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(f"the plugin does not conform: {rule}")
