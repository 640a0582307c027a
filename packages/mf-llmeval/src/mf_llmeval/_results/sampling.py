"""Sampling error: how far a measured score would move on other questions of the same kind."""

from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, listing, spans, warn

from .._board.leaderboard import Leaderboard
from .._board.report import UnusableError

BLOCK = 1024  # questions at a time


def recorded_errors(models: Leaderboard) -> pd.DataFrame:
    """Return the standard errors of the models' scores and of their groups' subtasks, with NaN where none is known."""
    index = models.scores.index
    tasks = list(dict.fromkeys([*models.scores, *(task for members in models.groups.values() for task in members)]))
    given = pd.DataFrame() if models.standard_errors is None else models.standard_errors
    if not isinstance(given, pd.DataFrame) or given.index.has_duplicates or given.columns.has_duplicates:
        raise InputError("standard_errors must be a DataFrame with one row for each model and one column for each task")
    errors = given.reindex(index=index, columns=tasks).apply(pd.to_numeric, errors="coerce").astype(float)
    if bad := errors.columns[((errors < 0) | np.isinf(errors)).any()].tolist():
        raise InputError(f"task {listing(bad)} has a standard error that is negative or infinite")
    for group, members in models.groups.items():
        combined = np.sqrt(np.square(errors[list(members)].to_numpy()).sum(1)) / len(members)
        errors[group] = np.where(np.isnan(combined), errors[group], combined)
    return errors


def average_errors(models: Leaderboard, weights: Floats, typical: pd.Series) -> Floats:
    """Return the standard error of each model's weighted sum of measured scores.

    A score without a recorded error takes its task's `typical` one, and is exact if there is none.
    """
    errors = recorded_errors(models).fillna(typical)[models.scores.columns].to_numpy()
    return np.sqrt(np.nansum((errors * weights * models.scores.notna().to_numpy()) ** 2, 1))


def resampled_questions(chances: Floats, weights: Floats, count: int, seed: int) -> Floats:
    """Return draws (count, models) of the change in each model's weighted total when the questions are sampled anew.

    It is a multiplier bootstrap. A seed gives every model the same multipliers, so their draws are paired.
    """
    rng = np.random.default_rng([seed, 3])
    chosen = np.flatnonzero(weights)
    centred = (chances[:, chosen] - chances[:, chosen].mean(1, keepdims=True)) * weights[chosen]
    changes = np.zeros((count, len(chances)))
    for span in spans(len(chosen), BLOCK):
        changes += rng.standard_normal((count, centred[:, span].shape[1])) @ centred[:, span].T
    return changes


def paired_variance(first: Floats, second: Floats) -> float:
    """Return the variance of the difference of two accuracies, from each question's answer or chance of a right one.

    One disagreement is added, as by Agresti and Min (2005), so that agreeing on a few questions gives no certainty.
    """
    differences = first - second
    unasked = first @ (1 - first) + second @ (1 - second)
    return float(np.square(differences - differences.mean()).sum() + unasked + 1) / len(first) ** 2


def logged_variance(marks: tuple[pd.Series, pd.Series], errors: Floats) -> float:
    """Return the variance of the difference of two scores, from their marks on the same questions.

    Recorded `errors` above those that the marks give mean that questions come in clusters, and widen it as much.
    """
    first, second = marks[0].to_numpy(), marks[1][marks[0].index].to_numpy()
    if np.isin([first, second], (0, 1)).all():
        variance = paired_variance(first, second)
    else:
        variance = float(np.var(first - second, ddof=1)) / len(first)
    plain = np.array([first.var(ddof=1), second.var(ddof=1)]) / len(first)
    known = (plain > 0) & ~np.isnan(errors)
    return variance * max(1.0, np.square(errors[known]).sum() / plain[known].sum()) if known.any() else variance


def marks_of(models: Leaderboard, model: Any, task: Any) -> pd.Series | None:
    """Return a model's mark on each question of a task, or None if its log gives none."""
    try:
        marks = models.answers[model, task]()
    except UnusableError as reason:
        warn(f"the answers of {model!r} on {task!r} are not paired, because of their log: {reason}")
        return None
    return marks if len(marks) > 1 else None
