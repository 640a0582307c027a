"""An effect as text."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mf_core.base import counted, listing
from mf_core.frames import period_name

from .._estimator.scales import Proportional, Ratios
from .._inference.joint import Family
from .._inference.uncertainty import control_weights
from .._panel.panel import Panel
from .analysis import PanelAnalysis

MOST_COHORTS = 6
MOST_CONTROLS = 3
SCALES: dict[type, str] = {Ratios: "level", Proportional: "level, with each unit relative to its size"}


def summarise(analysis: PanelAnalysis, level: float, notes: Sequence[str]) -> str:
    lines = _design(analysis) | _estimates(analysis, level) | _fit(analysis) | _checks(analysis, level)
    return "\n".join([report("Average effect on the treated", lines), *(f"Note: {note}" for note in notes)])


def report(title: str, lines: Mapping[str, str]) -> str:
    return "\n".join([title, *(f"  {name:<19}{text}" for name, text in lines.items())])


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def percent(share: float) -> str:
    return f"{number(float(f'{100 * share:.3g}'))}%" if np.isfinite(share) else "no bound"


def _design(analysis: PanelAnalysis) -> dict[str, str]:
    panel = analysis.panel
    lines = {
        "Panel": f"{len(panel.units)} units by {len(panel.periods)} periods, {len(panel.controls)} never treated",
        "Treated": _treated(panel),
    }
    if panel.cluster is not None:
        lines["Clusters"] = f"{len(panel.group_labels)}, of which {len(panel.treated_groups)} treated"
    if panel.given_weights is not None:
        lines["Weights"] = f"the largest is {number(panel.weights.max() / panel.weights.min())} times the smallest"
    if panel.cooldown:
        left_out = counted(int((panel.exposed & ~panel.treated).sum()), "cell")
        lines["Cooldown"] = f"{counted(panel.cooldown, 'period')}; {left_out} left out"
    return lines | {"Scale": SCALES.get(type(analysis.fit.scale), "log; effects are in the outcome's units")}


def _estimates(analysis: PanelAnalysis, level: float) -> dict[str, str]:
    panel, overall = analysis.panel, analysis.overall
    att, se, low, high, p_value, cells = overall.row(level)
    lines = {"Effect": number(att)}
    if overall.uncertainty:
        lines |= {
            "Standard error": number(se),
            f"{100 * level:g}% interval": f"{number(low)} to {number(high)}",
            "p-value": _p_value(p_value),
        }
    if not np.isnan(overall.lift) and np.nanmin(panel.outcomes) >= 0:
        lines["Lift"] = _with_band(overall.lift, *overall.lift_interval(level), percent)
    lines["Total effect"] = _with_band(att * cells, low * cells, high * cells)
    starts = panel.treated.argmax(1)[panel.cells[0]]
    if 1 < len(np.unique(starts)) <= MOST_COHORTS:
        cohorts = analysis.by(starts).items()
        lines["By cohort"] = "; ".join(f"{period_name(panel.periods[at])}: {number(each.att)}" for at, each in cohorts)
    return lines | {"Inference": analysis.inference.description if analysis.inference else "none"}


def _fit(analysis: PanelAnalysis) -> dict[str, str]:
    adjustment = analysis.fit.adjustment
    terms = [f"{name} {number(slope)}" for name, slope in adjustment.coefficients.items()]
    terms += [f"{name} (a slope in each period)" for name in adjustment.trait_names]
    leading = control_weights(analysis.fit, analysis.overall.contrast).head(MOST_CONTROLS)
    lines = {"Leans most on": ", ".join(f"{label} ({percent(weight)})" for label, weight in leading.items())}
    return {"Covariates": ", ".join(terms)} | lines if terms else lines


def _checks(analysis: PanelAnalysis, level: float) -> dict[str, str]:
    if (early := analysis.backdated()) is None:
        return {}
    att, _, low, high, *_ = early.overall.row(level)
    lead = counted(int(early.panel.treated.sum(1).max()), "period")
    lines = {
        "Backdated placebo": f"{_with_band(att, low, high)} over the {lead} before treatment",
        "Held-out RMSE": f"{number(early.rmse)} in those cells",
    }
    if not np.isnan(p_value := Family([*analysis.leads(None, elapsed=False).values()]).p_value):
        lines["Pre-trend p-value"] = f"{_p_value(p_value)} for those periods jointly"
    return lines


def _treated(panel: Panel) -> str:
    units, treated = panel.units[panel.treated_units], panel.treated[panel.treated_units]
    starts = np.unique(treated.argmax(1))
    who = f"unit {listing(units)}" if len(units) == 1 else f"{len(units)} units"
    first, last = (period_name(panel.periods[start]) for start in starts[[0, -1]])
    when = f"from {first}" if len(starts) == 1 else f"starting between {first} and {last}"
    reversing = ", with reversals" if (treated[:, :-1] & ~treated[:, 1:]).any() else ""
    return f"{who} {when}{reversing}; {counted(len(panel.cells[0]), 'cell')}"


def _with_band(value: float, low: float, high: float, written: Callable[[float], str] = number) -> str:
    return written(value) if np.isnan(low) else f"{written(value)} ({written(low)} to {written(high)})"


def _p_value(value: float) -> str:
    return "below 0.001" if value < 0.001 else f"{value:.3f}"
