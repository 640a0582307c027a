"""What `mf att` and `mf power` print and write."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import atomic_path
from mf_core.cli import write_picture
from mf_core.files import write_table
from mf_core.frames import period_name

from .._power.plan import Power
from .._results.effect import Effect
from .._results.summary import number


def as_text(table: pd.DataFrame) -> str:
    named = table.rename(index=period_name).rename_axis(index=None, columns=table.index.name)
    return str(named.to_string(float_format=number, na_rep="-"))


def write_cells(effect: Effect, panel: pd.DataFrame, mask: pd.DataFrame, path: Path) -> None:
    cells = {"treated": mask.astype(int), "outcome": panel}
    cells |= {"counterfactual": effect.counterfactual, "effect": effect.effects}
    keys = pd.MultiIndex.from_product(panel.axes, names=["unit", "period"])
    write_table(pd.DataFrame({name: np.ravel(values) for name, values in cells.items()}, keys).reset_index(), path)


def findings(effect: Effect, study: Mapping[str, Any], asked: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Return every estimate by name. Those that take many refits are included only if they were `asked` for."""
    names = ["att", "se", "ci", "p_value", "lift", "lift_ci", "total", "total_ci", "level", "inference", "notes"]
    uniform = effect.by_event_time(**study, uniform=True)[["low", "high"]].add_prefix("uniform_")
    left_out = asked.get("leave_one_out")
    return {name: getattr(effect, name) for name in [*names, "coefficients", "held_out_rmse"]} | {
        "scale": effect.scale,
        "pretrend_p_value": effect.pretrend_p_value(study["leads"]),
        "by_period": effect.by_period().rename_axis("period"),
        "by_unit": effect.by_unit().rename_axis("unit"),
        "by_cohort": effect.by_cohort(),
        "by_group": asked.get("by_group"),
        "by_event_time": effect.by_event_time(**study).join(uniform),
        "event_covariance": effect.event_covariance(**study).to_numpy().tolist(),
        "control_weights": effect.control_weights().rename_axis("control").to_frame(),
        "leave_one_out": None if left_out is None else left_out.rename_axis("without"),
        "comparison": asked.get("comparison"),
    }


def write_json(report: Mapping[str, Any], path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(_plain(report), indent=2, default=period_name) + "\n", encoding="utf-8")


def write_plan(plan: Power, output: Path | None, report: Path | None, plot: Path | None) -> None:
    if output:
        write_table(plan.tidy(), output)
    if report:
        figures = {
            name: getattr(plan, name)
            for name in ("periods", "target", "level", "scale", "units", "detectable", "false_positive_rate")
        }
        write_json(figures | {"ranking": plan.ranking(), "by_lift": plan.tidy().set_index("units")}, report)
    if plot:
        from matplotlib.figure import Figure

        from .._results.plots import side_by_side

        write_picture(plan.plot(side_by_side(Figure(), 1)[0]), plot)


def _plain(value: Any) -> Any:
    """Convert a value to what JSON can hold: frames become records, and NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.reset_index().to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def write_plot(effect: Effect, study: Mapping[str, Any], cumulative: bool, path: Path, outcome: str | None) -> None:
    from matplotlib.figure import Figure

    from .._results.plots import literal, side_by_side

    paths, events, *totals = side_by_side(figure := Figure(), 2 + cumulative)
    effect.plot("paths", paths)
    effect.plot("event", events, **study)
    if cumulative:
        effect.plot("cumulative", *totals)
    paths.set_ylabel(literal(outcome or "Outcome"))
    write_picture(figure, path)
