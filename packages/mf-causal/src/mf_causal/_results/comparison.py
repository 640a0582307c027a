"""The baselines on an analysis' own panel, with standard errors from refits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, root_mean_square, track, warn

from .._baselines.classic import BASELINES
from .._baselines.trop import trop, tune
from .._estimator.covariates import Adjustment
from .._estimator.dynamics import Volatility, group_means
from .._estimator.weighting import content_order
from .._inference.average import COLUMNS
from .._inference.jackknife import Jackknife
from .._inference.uncertainty import Uncertainty, effective_count, shared_error
from .._panel.panel import Panel, two_way_fit
from .analysis import PanelAnalysis

REFITS = 50
MOST_UNITS = 300  # past this, refitting any baseline but DiD takes too long

Baseline = Callable[[Panel], Floats]
MOST_REFITS = 100


def comparison(analysis: PanelAnalysis, level: float) -> pd.DataFrame:
    panel, fit, ours = analysis.panel, analysis.fit, analysis.overall
    given = fit.scaled if ours.in_logs else panel  # on levels, the baselines are the textbook ones
    explained = Adjustment(given).explained
    outcomes = given.outcomes
    if ours.in_logs:
        # A treated zero has no logarithm, so refits see the treated outcomes through the tangent at our estimate.
        common = 1 + ours.lift or 1
        outcomes = np.where(panel.treated, fit.fitted + (panel.outcomes / common - fit.values) / fit.slopes, outcomes)
    pooled, members, levels = _pooled(
        replace(given, outcomes=np.where(given.usable, outcomes - explained, np.nan), covariates={})
    )
    rows = {"matrixformer": ours.row(level)[:5]}
    for name, baseline in BASELINES.items():
        try:
            method = partial(trop, penalties=tune(pooled)) if baseline is trop else baseline
            predicted = method(pooled)[members] + levels + explained
        except InputError as error:
            warn(f"{name} is left out: {error}")
            continue
        predicted = (fit.restore(predicted) if ours.in_logs else predicted)[panel.cells]
        att, counterfactual = np.average(
            [panel.outcomes[panel.cells] - predicted, predicted], 1, panel.weights[panel.cells[0]]
        )
        uncertainty = None
        if analysis.method and name != "did" and len(pooled.units) > MOST_UNITS:
            warn(f"{name} has no standard error: it would take too long with over {MOST_UNITS} units or clusters")
        elif analysis.method:
            uncertainty = (_placebos if Jackknife.refusal(panel) else _jackknife)(method, pooled)
        if uncertainty and ours.in_logs:
            uncertainty = replace(uncertainty, pieces=uncertainty.pieces * ours.contrast.shares.sum())
        rows[name] = replace(ours, att=att, counterfactual=counterfactual, uncertainty=uncertainty).row(level)[:5]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"), COLUMNS[:5])


def _pooled(panel: Panel) -> tuple[Panel, Indices, Floats]:
    """Merge the units of a cluster that share a treatment.

    Returns the merged panel, each unit's row in it, and each unit's level above that row.
    """
    if panel.cluster is None:
        return panel, np.arange(len(panel.units)), np.zeros(1)
    _, firsts, members = np.unique(np.c_[panel.groups, panel.treated], axis=0, return_index=True, return_inverse=True)
    levels = two_way_fit(panel.untreated, panel.weights)[:, :1]
    levels -= group_means(levels, members, panel.weights, len(firsts))[members]
    outcomes = group_means(panel.outcomes - levels, members, panel.weights, len(firsts))
    weights = np.bincount(members, panel.weights)
    return replace(panel.of_units(firsts), outcomes=outcomes, given_weights=weights / weights.mean()), members, levels


def _effect(baseline: Baseline, panel: Panel) -> float:
    """Return the baseline's average effect, or NaN if a refit has lost the units that it needs."""
    if not len(panel.treated_units) or (baseline is not BASELINES["did"] and not len(panel.controls)):
        return np.nan
    return float(np.average((panel.outcomes - baseline(panel))[panel.cells], weights=panel.weights[panel.cells[0]]))


def _jackknife(baseline: Baseline, panel: Panel) -> Uncertainty | None:
    """Return the uncertainty from leaving out each group in turn.

    Very many groups are dealt into folds, each with its share of every cohort.
    """
    order = content_order(panel.untreated - two_way_fit(panel.untreated))
    groups = pd.unique(panel.groups[order[np.argsort(panel.treated[order].sum(1), kind="stable")]])
    folds = [groups[start :: 2 * REFITS] for start in range(min(2 * REFITS, len(groups)))]
    rests = (panel.of_units(np.flatnonzero(~np.isin(panel.groups, fold))) for fold in folds)
    effects = np.array([_effect(baseline, rest) for rest in track(rests, "jackknife", len(folds))])
    if np.isnan(effects).any():
        return None
    treated = effective_count(np.bincount(panel.groups[panel.cells[0]], panel.weights[panel.cells[0]]))
    pieces = (effects - effects.mean()) * (1 - 1 / len(effects)) ** 0.5
    return Uncertainty(np.arange(len(pieces)), pieces, max(1.0, min(treated, len(groups) / 2, len(folds)) - 1))


def _placebos(baseline: Baseline, panel: Panel) -> Uncertainty | None:
    """Return the uncertainty from dropping the treated units and giving their treatments to the controls in turn.

    Where the treated are the more volatile, the errors are scaled up to match.
    """
    treated, residuals = panel.treated_units, panel.untreated - two_way_fit(panel.untreated)
    order = content_order(residuals)
    controls = order[np.isin(order, panel.controls)]
    treated = order[np.isin(order, treated)]
    if len(controls) <= len(treated):
        return None
    volatility = Volatility(residuals / (np.nanmax(np.abs(residuals)) or 1), np.arange(len(residuals)), panel.weights)
    ratios = [ours / theirs.mean() for ours, theirs in (volatility.of(unit, controls) for unit in treated)]
    effects = []
    starts = np.linspace(0, len(controls), min(REFITS, len(controls)), endpoint=False).astype(int)
    for start in track(starts, "placebos", len(starts)):
        pretended = panel.of_units(np.roll(controls, -start))
        mask, weights = pretended.treated.copy(), pretended.weights.copy()
        mask[: len(treated)], weights[: len(treated)] = panel.treated[treated], panel.weights[treated]
        effects.append(_effect(baseline, replace(pretended, treated=mask, given_weights=weights)))
    errors = np.array(effects)[~np.isnan(effects)]
    if len(errors) < 2:
        return None
    se = root_mean_square(errors) * max(1.0, np.average(ratios, weights=panel.weights[treated] ** 2)) ** 0.5
    return Uncertainty(np.zeros(1, int), np.array([se]), len(errors) - 1)


def leave_one_out(analysis: PanelAnalysis) -> pd.DataFrame:
    """Refit the effect without each group. Of very many groups, only the most influential are refitted."""
    panel, fit, contrast = analysis.panel, analysis.fit, analysis.overall.contrast
    influence = shared_error(fit, contrast)[:-1]
    influence += np.bincount(panel.groups[contrast.rows], contrast.deviations, len(influence))
    groups = np.argsort(-np.abs(influence), kind="stable")[:MOST_REFITS]
    effects = np.full(len(groups), np.nan)
    for at, group in enumerate(track(groups, "leaving one out", len(groups))):
        rest = panel.of_units(np.flatnonzero(panel.groups != group))
        try:
            effects[at] = PanelAnalysis(rest, fit.scale_name, None, fit.settings).overall.att
        except InputError:
            continue  # without this group there is no effect to estimate
    columns = {
        "treated": np.isin(groups, panel.treated_groups),
        "att": effects,
        "change": effects - analysis.overall.att,
    }
    table = pd.DataFrame(columns, panel.group_labels[groups])
    return table.sort_values("change", key=abs, ascending=False, kind="stable")
