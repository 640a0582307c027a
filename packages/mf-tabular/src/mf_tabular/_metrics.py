"""Scores on the hidden cells of a table (section 3.4 of the paper)."""

from typing import Any

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Mask, check_level
from mf_core.engine import predicted_at, share_inside
from mf_core.plugins import Case, Estimate

RESAMPLES = 10_000


def nrmse(case: Case, estimate: Estimate) -> float | None:
    """Return each numeric column's RMSE over the deviation of its hidden cells, averaged over the columns."""
    hidden = _scored(case, estimate.values, labels=False)
    pairs = [(case.truth[rows, i], estimate.values[rows, i]) for i, rows in enumerate(hidden.T) if rows.any()]
    errors = [np.sqrt(np.mean((filled - truth) ** 2)) / truth.std() for truth, filled in pairs if np.ptp(truth) > 0]
    return float(np.mean(errors)) if errors else None


def label_accuracy(case: Case, estimate: Estimate) -> float | None:
    hidden = _scored(case, estimate.values, labels=True)
    return float((estimate.values == case.truth)[hidden].mean()) if hidden.any() else None


def coverage(case: Case, estimate: Estimate) -> float | None:
    return share_inside(case, estimate, _scored(case, estimate.values, labels=False))


def dataset_bootstrap(scores: Any, level: float = 0.95, seed: int = 0) -> tuple[float, float]:
    """Return the percentile interval for a mean over data sets, from one score for each data set."""
    values = np.asarray(scores, dtype=float)
    tail = (1 - check_level(level)) / 2
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise InputError("scores must hold one finite number for each of at least two data sets")
    means = np.random.default_rng(seed).choice(values, (RESAMPLES, len(values))).mean(1)
    low, high = np.quantile(means, [tail, 1 - tail])
    return float(low), float(high)


def _scored(case: Case, answers: Floats, labels: bool) -> Mask:
    hidden: Mask = ~np.isnan(case.truth) & (case.given.is_label == labels)
    predicted_at(answers, hidden)
    return hidden
