"""The triply robust panel estimator (Athey, Imbens, Qu and Viviano, 2025).

For each cohort it fits two-way effects and a low-rank term to the untreated cells, with weights that fall off with
a unit's distance from the cohort and a period's distance from its treatment.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mf_core import InputError
from mf_core.base import Floats, Indices, root_mean_square

from .._estimator.weighting import content_order
from .._panel.panel import Panel, two_way_fit

MOST_CELLS = 20_000  # past this there is no low-rank term, which costs a decomposition at every step
# The most that it is tuned on; the periods are counted on each side of the start.
MOST_CONTROLS, MOST_PERIODS = 200, 100
PLACEBOS = 12
STEPS = 60
SETTLED = 1e-3  # iteration stops at a step this small, relative to the RMS residual of two-way effects
GRID = {
    "time": (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6),
    "unit": (0, 0.25, 0.5, 1, 2, 4),
    "nuclear": (np.inf, 0.3, 0.1, 0.03),
}


@dataclass(frozen=True)
class Penalties:
    time: float = 0  # for each period of distance
    unit: float = 0  # for each median distance between units
    nuclear: float = np.inf  # over the least that leaves no low-rank term


def trop(panel: Panel, penalties: Penalties | None = None) -> Floats:
    penalties = penalties or tune(panel)
    base = two_way_fit(panel.untreated, panel.weights)
    predicted = np.full(panel.outcomes.shape, np.nan)
    for during, units in panel.schedules:
        predicted[units] = _fit(panel.untreated, base, panel.weights, units, np.flatnonzero(during), penalties)[units]
    return predicted


def tune(
    panel: Panel, placebos: int = PLACEBOS, order: Sequence[str] = ("time", "unit", "time", "nuclear")
) -> Penalties:
    """Choose the penalties one at a time, by the effect's error when controls get the median unit's treatment."""
    if not len(panel.controls):
        raise InputError("it is tuned on never-treated units, and the panel has 0")
    patterns = panel.treated[panel.treated_units]
    during = np.flatnonzero(patterns[np.lexsort([*patterns.T, patterns.sum(1)])[len(patterns) // 2]])
    first = max(0, during[0] - MOST_PERIODS)
    controls = panel.untreated[panel.controls, first : during[0] + MOST_PERIODS]
    during = during[during < during[0] + MOST_PERIODS] - first
    controls = controls[content_order(controls - two_way_fit(controls))[:MOST_CONTROLS]]
    base = two_way_fit(controls)
    able = np.flatnonzero(~np.isnan(np.delete(controls, during, 1)).all(1))
    rng = np.random.default_rng(0)
    size = max(1, min(len(patterns), len(able) // 3))
    trials = [rng.choice(able, size, replace=False) for _ in range(placebos * (len(able) > 1))]

    @cache
    def error(penalties: Penalties) -> float:
        misses = []
        for units in trials:
            shown, cells = controls.copy(), np.ix_(units, during)
            shown[cells] = np.nan
            fitted = _fit(shown, base, np.ones(len(shown)), units, during, penalties)
            misses.append(np.nan_to_num((controls - fitted)[cells]).mean())
        return root_mean_square(np.array(misses or [0.0]))

    best = Penalties()
    for name in order:
        if name != "nuclear" or panel.outcomes.size <= MOST_CELLS:
            best = min((replace(best, **{name: value}) for value in GRID[name]), key=error)
    return best


def _fit(
    values: Floats, base: Floats, weights: Floats, units: Indices, during: Indices, penalties: Penalties
) -> Floats:
    """Fit the low-rank term by accelerated proximal gradient, with the two effects solved out at each step.

    `base` is any sum of such effects that is near the values.
    """
    observed = ~np.isnan(values)
    scale = root_mean_square((values - base)[observed]) or 1.0
    residuals = np.nan_to_num((values - base) / scale)
    rows = weights * np.exp(-penalties.unit * _distances(values / scale, weights, units)).clip(min=1e-6)
    columns = np.exp(-penalties.time * np.abs(np.arange(values.shape[1]) - during.mean()))
    cells = observed * np.outer(rows, (columns / columns.max()).clip(min=1e-6))
    cells /= cells.max()
    inverse_rows = 1 / cells.sum(1).clip(min=1e-300)
    solver = np.linalg.pinv(np.diag(cells.sum(0)) - cells.T * inverse_rows @ cells, 1e-13, hermitian=True)

    def effects(target: Floats) -> Floats:
        means = (cells * target).sum(1) * inverse_rows
        periods = solver @ (cells * (target - means[:, None])).sum(0)
        return np.asarray((means - cells @ periods * inverse_rows)[:, None] + periods)

    low_rank = ahead = np.zeros(values.shape)
    if np.isfinite(penalties.nuclear):
        threshold = penalties.nuclear * np.linalg.norm(cells * (residuals - effects(residuals)), 2)
        for step in range(STEPS):
            left = residuals - ahead
            vectors, strengths, directions = np.linalg.svd(ahead + cells * (left - effects(left)), full_matrices=False)
            previous, low_rank = low_rank, vectors * (strengths - threshold).clip(min=0) @ directions
            if np.abs(low_rank - previous).max() < SETTLED:
                break
            ahead = low_rank + step / (step + 3) * (low_rank - previous)
    return np.asarray(base + scale * (low_rank + effects(residuals - low_rank)))


def _distances(values: Floats, weights: Floats, units: Indices) -> Floats:
    """Return each unit's RMS gap from the cohort's mean untreated path, over the median gap; zero in the cohort."""
    known = weights[units, None] * ~np.isnan(values[units])
    gaps = values - (known * np.nan_to_num(values[units])).sum(0) / np.where(known.any(0), known.sum(0), np.nan)
    distances = (np.nansum(gaps**2, 1) / np.isfinite(gaps).sum(1).clip(min=1)) ** 0.5
    distances = (distances - np.delete(distances, units).min()) / (np.median(distances) or 1)
    distances[units] = 0
    return np.asarray(distances)
