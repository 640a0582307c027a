"""Warnings about scores that are probably mistakes, or that the leaderboard says little about."""

import numpy as np
import pandas as pd

from mf_core.base import Floats, Mask, listing, warn

from .._board.leaderboard import Leaderboard, describe_cell, holds_answers
from .._board.scales import CLEAR_PERCENTAGE, Scales, WildScores, near_zero_percentages
from .._scores.predictor import ScorePredictor
from .kinds import AnyPredictor


def warn_of_leaderboard(board: Leaderboard) -> None:
    scores = board.scores
    if empty := scores.columns[scores.count() == 0].tolist():
        warn(f"no model has a score on {listing(empty)}; such a task is never selected, and its prediction is a guess")
    if holds_answers(scores):
        return
    hard = scores[near_zero_percentages(board)]
    if doubtful := hard.columns[(hard.max() <= 1) & (hard.median() > 0.3)].tolist():
        warn(f"the scores on {listing(doubtful)} are taken as percentages, like the rest; if not, declare their bounds")
    small = scores.le(1)
    large = scores.gt(CLEAR_PERCENTAGE) & scores.le(100)
    split = ((small | large).sum() == scores.count()) & ~scores.columns.isin(list(board.bounds))
    # A hard task also has many scores near zero and a few high ones, but its zeros are not fractions like 0.6.
    fractions = split & (small.sum() >= large.sum()) & (scores.where(small).median() > 0.1)
    percentages = split & (large.sum() > small.sum())
    low = (small & percentages & scores.gt(scores.where(large).min() / 200)).to_numpy()
    odd = (large & fractions) | _better_as_fractions(scores.to_numpy(), low, scores.mask(low))
    _warn_of_cells(scores, odd.to_numpy(), "which seems to mix fractions and percentages; put the task on one scale")
    warn_of_wild(scores, board, odd.to_numpy())


def warn_of_new_models(new: pd.DataFrame, board: Leaderboard, predictor: AnyPredictor) -> None:
    if isinstance(predictor, ScorePredictor):
        above, below = _check_scores(new, board, predictor.scales)
    else:
        above, below = np.array([_beyond(answers, predictor.answers) for answers in new.to_numpy()]).T
    if above.any():
        warn(
            f"model {listing(new.index[above])} scores beyond every model of the leaderboard; "
            "the prediction extrapolates, and tends to be too low"
        )
    if below.any():
        warn(
            f"model {listing(new.index[below])} is weaker than every model of the leaderboard; "
            "the prediction leans on stronger models, and may be too high"
        )


def _beyond(answers: Floats, board: Floats) -> tuple[bool, bool]:
    """Tell whether a model has more right answers than any of the board, and whether it has fewer."""
    seen = ~np.isnan(answers)
    totals = board[:, seen].sum(1)
    totals, own = totals[~np.isnan(totals)], answers[seen].sum()
    return (own > totals.max(), own < totals.min()) if len(totals) else (False, False)


def _better_as_fractions(rows: Floats, suspects: Mask, scores: pd.DataFrame) -> Mask:
    """Mark the `suspects` that would suit their model's other scores if they were multiplied by 100.

    A weak model's 0.4% is in keeping with its places on the other tasks, or with its distance below their medians.
    """
    cells, medians = scores.to_numpy(), scores.median().to_numpy()
    counts = scores.count().to_numpy()
    percentages = (scores.min() >= 0).to_numpy() & scores.max().between(CLEAR_PERCENTAGE, 100).to_numpy()
    marked = suspects.copy()
    for model in np.flatnonzero(suspects.any(1)):
        row = rows[model]
        others = ~np.isnan(row) & ~suspects[model] & (counts > 0)
        if not others.any():
            continue
        readings = np.array([row, 100 * row])
        places = (cells < readings[:, None]).sum(1) / counts.clip(1)
        misplaced = np.abs(places - np.median(places[0, others]))
        marked[model] &= misplaced[1] <= misplaced[0]
        if (alike := others & percentages).any():
            distance = np.abs(readings - medians - np.median((row - medians)[alike]))
            marked[model] &= distance[1] <= distance[0]
    return marked


def _check_scores(new: pd.DataFrame, board: Leaderboard, scales: Scales) -> tuple[Mask, Mask]:
    """Warn of likely mistakes, and mark the models without one that are stronger than the board, and those weaker."""
    scores, values = board.scores, new.to_numpy()
    values = np.where(WildScores(board).codes(values), np.nan, values)
    known = scores.count().to_numpy() > 0
    outside = known & ((values < scales.low) | (values > scales.high))
    advice = "outside the scale of the leaderboard's scores; convert it, or declare the task's bounds"
    _warn_of_cells(new, outside, advice)
    warn_of_wild(new, board, outside)

    percent = known & scales.curved & (scales.high == 100) & ~np.isnan(values)
    small = percent & (values <= 1)
    throughout = (small == percent).all(1, keepdims=True) & (scores.median().to_numpy() > CLEAR_PERCENTAGE)
    fractions = small & (values > 0) & (throughout | (scores.min().to_numpy() > 5))
    fractions = _better_as_fractions(values, fractions, scores)
    _warn_of_cells(new, fractions, "where the leaderboard's scale is 0 to 100; if it is a fraction, multiply it by 100")

    judged = ~np.isnan(values) & (scores.count().to_numpy() >= min(5, scores.count().max()))
    judged &= ~(outside | fractions).any(1, keepdims=True)
    higher, lower = judged & (values > scores.max().to_numpy()), judged & (values < scores.min().to_numpy())
    better, worse = np.where(scales.sign > 0, [higher, lower], [lower, higher]).sum(-1)
    most = (better + worse > 0) & (2 * (better + worse) >= judged.sum(1))
    return most & (better >= worse), most & (better < worse)


def warn_of_wild(rows: pd.DataFrame, board: Leaderboard, named: Mask | bool = False) -> None:
    """Name the wild scores in `rows`, apart from those that were `named` already."""
    screen, cells = WildScores(board), rows.to_numpy()
    codes, remedy = screen.codes(cells), "if it is real, declare the task's bounds"
    _warn_of_cells(rows, codes, f"which looks like a code and counts as a gap; {remedy}")
    problem = "far from every other score on it, so it counts only in that model's own average; correct it, or"
    _warn_of_cells(rows, screen(cells) & ~codes & np.logical_not(named), f"{problem} {remedy}")


def _warn_of_cells(frame: pd.DataFrame, cells: Mask, problem: str) -> None:
    if count := int(cells.sum()):
        others = f" ({count - 1} more like it)" if count > 1 else ""
        warn(f"{describe_cell(frame, *np.argwhere(cells)[0])}, {problem}{others}")
