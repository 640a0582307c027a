"""Holding out the models that are most like the next one: the strongest, or the newest."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, listing

from ._leaderboard import Leaderboard, countable, holds_answers
from ._scales import WildScores, fit_scales, two_way_effects

SHARE = 0.1
FEWEST = 4  # models that are held out, unless that is over a quarter of them
MOST_HELD_OUT = 60

HoldOut: TypeAlias = str | Collection[Any]


def hold_out_models(board: Leaderboard, which: HoldOut) -> tuple[Leaderboard, Floats]:
    """Return the leaderboard without the models that `which` names, and those models' scores."""
    board = replace(board, scores=board.scores.dropna(how="all"))
    held = _choose(board, which)
    context = board.scores[~held]
    if not held.any() or len(context) < 3 or not (context.max() > context.min()).any():
        raise InputError("hold_out must take a model, and leave at least 3 that differ")
    return replace(board, scores=context), board.scores.to_numpy()[held]


def _choose(board: Leaderboard, which: HoldOut) -> Mask:
    models = board.scores.index
    if isinstance(which, str) and which in ("strongest", "newest"):
        order = _ability(board) if which == "strongest" else _dates(board)
        count = min(max(int(SHARE * len(models)), min(FEWEST, len(models) // 4), 1), MOST_HELD_OUT)
        return np.asarray(order.rank(ascending=False, method="min") <= count)
    names = list(which) if isinstance(which, Collection) and not isinstance(which, str) else [which]
    if unknown := [name for name in names if name not in models]:
        raise InputError(f"hold_out is 'strongest', 'newest' or models with scores, but there is no {listing(unknown)}")
    return np.asarray(models.isin(names))


def _ability(board: Leaderboard) -> pd.Series:
    """Return each model's ability, allowing for the tasks that it ran."""
    scores = board.scores.to_numpy()
    if not holds_answers(board.scores):
        tame = replace(board, scores=board.scores.mask(WildScores(board)(scores)))
        scores = fit_scales(tame).forward(tame.scores.to_numpy())
    return pd.Series(two_way_effects(scores[:, countable(board)])[0]).round(9)


def _dates(board: Leaderboard) -> pd.Series:
    dates = pd.Series([board.dates.get(model) for model in board.scores.index], dtype="datetime64[us]")
    if dates.nunique() < 2:
        raise InputError(
            "the leaderboard does not say which models are newest; name the models to hold out, "
            "or load a table with a column 'release date', written like 2025-01-31"
        )
    return dates
