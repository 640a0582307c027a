"""Each task's bounds, and the way between its own units and the standard ones in which scores are modelled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from mf_core.base import Floats, Grid, Mask
from mf_core.screening import Screen, looks_like_a_code

from .leaderboard import Leaderboard, holds_answers

MARGIN = 0.1  # the logit's poles lie this share of the range outside the bounds, so that 0% and 100% are ordinary
SWEEPS = 20  # iterations in the fit of models' abilities and tasks' levels
CLEAR_PERCENTAGE = 10.0  # a task whose best score is no higher could as well be a mark out of ten
PERCENTAGE = 0.0, 100.0, True


@dataclass(frozen=True)
class Scales:
    """Each task's scale. Fractions and percentages are `curved`: they go through a logit, and share a spread."""

    low: Floats
    high: Floats
    curved: Mask
    sign: Floats  # −1 where lower is better
    centre: Floats
    spread: Floats

    def forward(self, scores: Floats) -> Floats:
        start, width = self._range
        share = ((scores - start) / width).clip(0, 1)
        straight = np.where(self.curved, logit((share + MARGIN) / (1 + 2 * MARGIN)), scores)
        return (straight - self.centre) / self.spread * self.sign

    def inverse(self, standard: Floats) -> Floats:
        start, width = self._range
        straight = self.centre + standard * self.spread * self.sign
        share = expit(straight) * (1 + 2 * MARGIN) - MARGIN
        return np.where(self.curved, start + width * share, straight).clip(self.low, self.high)

    @property
    def _range(self) -> tuple[Floats, Floats]:
        return np.where(self.curved, self.low, 0), np.where(self.curved, self.high - self.low, 1)


def guess_bounds(scores: pd.Series) -> tuple[float, float, bool]:
    """Return a task's bounds, and whether it is clearly a fraction or a percentage."""
    least, greatest = scores.min(), scores.max()
    if least >= 0:
        high = 1.0 if greatest <= 1 else 100.0 if greatest <= 100 else np.inf
        return 0.0, high, bool(greatest <= 1 or CLEAR_PERCENTAGE < greatest <= 100)
    return (-1.0, 1.0, False) if least >= -1 and greatest <= 1 else (-np.inf, np.inf, False)


class WildScores:
    """Marks wild scores. None is within a fraction's or a percentage's range: one model can solve what no
    other does.
    """

    def __init__(self, board: Leaderboard) -> None:
        scores = board.scores
        cells, declared = scores.to_numpy(), scores.columns.isin(list(board.bounds))
        self._screen = Screen(Grid.of(cells), declared)
        self._never_negative = ~((cells < 0) & ~looks_like_a_code(cells)).any(0) & ~declared
        tame = scores.mask(self._far(cells))
        bounded = (tame.min() >= 0) & (tame.max() <= 100)
        self._top = np.where(bounded, 1 if tame.max().max() <= 1 else 100, -np.inf)

    def __call__(self, rows: Floats) -> Mask:
        return np.asarray(self._far(rows) & ~((rows >= 0) & (rows <= self._top)))

    def codes(self, rows: Floats) -> Mask:
        """Mark the wild scores that stand for a gap, such as -999. Any other may be real, as a broken model's is."""
        return self(rows) & looks_like_a_code(rows)

    def _far(self, rows: Floats) -> Mask:
        """A negative code needs no other scores to tell it, so it is found on a board of two models too."""
        return np.asarray(self._screen(rows).wild | (self._never_negative & (rows < 0) & looks_like_a_code(rows)))


def without_wild(board: Leaderboard) -> Leaderboard:
    """Return the board with a gap in place of each wild score."""
    if holds_answers(board.scores):
        return board
    return replace(board, scores=board.scores.mask(WildScores(board)(board.scores.to_numpy())))


def without_codes(models: Leaderboard, board: Leaderboard) -> Leaderboard:
    """Return the `models`, whose scores are over the board's tasks, with a gap in place of each code such as -999."""
    if not looks_like_a_code(cells := models.scores.to_numpy()).any():
        return models
    return replace(models, scores=models.scores.mask(WildScores(board).codes(cells)))


def fit_scales(board: Leaderboard) -> Scales:
    scores = board.scores
    kinds = {task: guess_bounds(column) for task, column in scores.items() if column.count()}
    kinds |= dict.fromkeys(near_zero_percentages(board), PERCENTAGE)
    commonest = max(sorted(set(kinds.values())), key=list(kinds.values()).count)
    kinds |= {task: (low, high, bool(np.isfinite(high - low))) for task, (low, high) in board.bounds.items()}
    low, high, curved = map(np.array, zip(*(kinds.get(task, commonest) for task in scores), strict=True))
    ones = np.ones(len(low))
    plain = Scales(low, high, curved, ones, 0 * ones, ones)

    straight = pd.DataFrame(plain.forward(scores.to_numpy()))
    centre = straight.mean()
    centre = centre.fillna(centre.groupby(curved).transform("median")).fillna(0).to_numpy()
    deviation = straight.std().where(straight.max() > straight.min(), 0).to_numpy()
    # A task that only the best models ran looks narrower than it is. In logits, tasks spread much alike.
    freedom = (straight.count().to_numpy() - 1).clip(0) * curved
    shared = np.sqrt(freedom @ np.where(curved, deviation, 0) ** 2 / max(freedom.sum(), 1)) or 1.0
    own = np.where(deviation > 0, deviation, np.where(centre == 0, 1, np.abs(centre) / 10))
    sign = np.where(scores.columns.isin(board.lower_is_better), -1.0, 1.0)
    centre = centre + sign * two_way_effects(np.where(curved, straight.to_numpy() * sign, np.nan))[1]
    return replace(plain, sign=sign, centre=centre, spread=np.where(curved, shared, own))


def near_zero_percentages(board: Leaderboard) -> list[Any]:
    """Return the tasks with small scores on a board of percentages, which are hard tasks and not other scales."""
    least, greatest = board.scores.min(), board.scores.max()
    bounded = (least >= 0) & (greatest <= 100)
    small = bounded & (greatest <= CLEAR_PERCENTAGE)
    if 2 * small.sum() >= bounded.sum():
        return []
    declared = board.scores.columns.isin([*board.bounds, *board.lower_is_better])
    return board.scores.columns[small & (least <= greatest / 2) & ~declared].tolist()


def two_way_effects(scores: Floats) -> tuple[Floats, Floats]:
    """Return each model's ability, and how far a typical model would lie from each task's mean.

    That is below the mean, if the models that ran the task are strong.
    """
    observed = ~np.isnan(scores)
    centred = scores - np.nansum(scores, 0) / observed.sum(0).clip(1)
    offsets = np.zeros(scores.shape[1])
    for _ in range(SWEEPS):
        ability = np.nansum(centred - offsets, 1) / (observed.sum(1) + 1)
        offsets = np.nansum(centred - ability[:, None], 0) / observed.sum(0).clip(1)
    return ability, offsets


def standard_units(scores: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return each task's mean and deviation. The deviation has a floor, so that no near-constant task dominates."""
    mean = scores.mean().fillna(0).to_numpy()
    return mean, np.maximum(scores.std().fillna(0).to_numpy(), 0.01 * (np.abs(mean) + 1))
