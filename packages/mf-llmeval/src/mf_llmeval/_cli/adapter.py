"""What `mf complete` and `mf evaluate` ask of this package."""

from collections.abc import Mapping

import pandas as pd

from mf_core import InputError
from mf_core.base import warn
from mf_core.frames import describe_roles
from mf_core.plugins import Settings

from .._board.leaderboard import Leaderboard, as_leaderboard
from .._board.scales import guess_bounds
from .._reading.loading import load_scores
from .._reading.rows import as_the_board
from .._reading.tables import ROLES, find_layout, long_keys, usual_column
from .._results.kinds import fit_predictor, forecast_of
from .._results.warnings import warn_of_leaderboard

OPTIONS = {
    "model": "the column that names the models",
    "task": "in a long table, the column that names the tasks",
    "score": "in a long table, the column of scores",
}


def recognise(frame: pd.DataFrame) -> float:
    """Return the confidence that a frame is a leaderboard: a column of models, beside columns that look like scores."""
    model, task, score = (usual_column(frame, role) for role in ROLES)
    if model is None or frame.columns.has_duplicates:
        return 0.0
    if task is not None and score is not None:
        return 0.9
    numbers = frame.drop(columns=model).select_dtypes("number").dropna(axis=1, how="all").astype(float)
    if numbers.shape[1] < max(3, frame.shape[1] / 2) or not frame[model].is_unique:
        return 0.0
    scores = sum(guess_bounds(column)[2] and not column.dropna().isin([0, 1]).all() for _, column in numbers.items())
    return 0.7 if scores >= 2 / 3 * numbers.shape[1] else 0.0


def describe(frame: pd.DataFrame, options: Mapping[str, str]) -> str:
    layout = find_layout(frame, options)
    named = describe_roles({f"{role}s": name for role, name in vars(layout).items()})
    return ", ".join(filter(None, [named, "a column for each task" * (layout.task is None)]))


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Leaderboard:
    board = as_leaderboard(load_scores(frame, columns=options))
    warn_of_leaderboard(board)
    return board


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    layout = find_layout(frame, options)
    if layout.task is not None and not layout.long:
        raise InputError("the table has its tasks in rows; `mf predict FILE FILE` lists every score, with its interval")
    board = load(frame, options)
    scores = board.scores
    means = pd.DataFrame(forecast_of(board, fit_predictor(board, settings)).mean, scores.index, scores.columns)
    filled = frame.copy()
    if layout.long:
        keys = long_keys(frame, layout)
        fills = {layout.score: means.stack().reindex(keys).where(as_the_board(frame, layout, board))}
        if absent := (~means.stack().index.isin(keys)).sum():
            warn(f"{absent} pairs of model and task have no row to fill; `mf predict FILE FILE` lists them all")
    else:
        fills = dict(means.items())
    for name, values in fills.items():
        if frame[name].isna().any():
            filled[name] = frame[name].astype(float).where(frame[name].notna(), values.to_numpy())
    return filled
