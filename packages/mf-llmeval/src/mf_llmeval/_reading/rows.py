"""Tables whose rows say by which metric, or in which set-up, their scores were taken."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Mask, as_matrix

from .._board.leaderboard import Leaderboard
from .._board.report import Report, Result, errors_of, setup_of
from .merging import Preferences, merge_scores
from .metrics import LOWER_IS_BETTER
from .tables import (
    ScoreColumns,
    check_keys,
    error_column,
    long_keys,
    model_dates,
    repeated_score,
    run_columns,
    text_columns,
)


def from_rows(frame: pd.DataFrame, layout: ScoreColumns, preferences: Preferences) -> Leaderboard:
    check_keys(frame, layout)
    fields = run_columns(frame, layout)
    rest = frame.drop(columns=[layout.task, *fields.values()])
    cells = rest[[layout.score]] if layout.long else rest.drop(columns=text_columns(rest))
    keys = long_keys(frame, layout)
    results: dict[tuple[Any, ...], Result] = {}
    column = error_column(frame, layout)
    errors = np.full(len(frame), np.nan) if column is None else pd.to_numeric(frame[column], errors="coerce").to_numpy()
    for row, ((owner, task), setup, scores) in enumerate(
        zip(keys, _runs(frame, layout), as_matrix(cells), strict=True)
    ):
        metric = setup.pop("metric", str(task))
        lower = {metric: True} if LOWER_IS_BETTER.search(str(task)) else {}
        for model, score in zip([owner] if layout.long else cells, scores, strict=True):
            if np.isnan(score):
                continue
            fresh = Result(model, task, {}, setup, lower=lower, file=f"row {row + 1}")
            result = results.setdefault((model, task, *setup.items()), fresh)
            if "stderr" in metric:
                result.errors.update(errors_of({metric: score}))
            elif result.entries.setdefault(metric, score) != score:
                raise repeated_score(model, task)
            elif errors[row] >= 0:
                result.errors[metric] = errors[row]
    scored = [result for result in results.values() if result.entries]
    dates = model_dates(frame, layout)
    board = merge_scores(Report(scored), preferences if "metric" in fields else replace(preferences, metrics={}))
    models = keys.unique("model") if layout.long else cells.columns.rename("model")
    return replace(
        board,
        scores=board.scores.reindex(index=models, columns=keys.unique("task")).rename_axis(columns=None),
        metrics=board.metrics if "metric" in fields else {},
        dates=dates,
        released=dates,
    )


def as_the_board(frame: pd.DataFrame, layout: ScoreColumns, board: Leaderboard) -> Mask:
    """Mark the rows that have the metric and set-up in which the board reads their task."""
    tasks = frame[layout.task]
    read = {
        task: {**board.setups.get(task, {}), **setup_of(metric=board.metrics.get(task, [None])[0])} for task in tasks
    }
    runs = zip(tasks, _runs(frame, layout), strict=True)
    return np.array([all(read[task].get(name, value) == value for name, value in own.items()) for task, own in runs])


def _runs(frame: pd.DataFrame, layout: ScoreColumns) -> list[dict[str, str]]:
    fields = run_columns(frame, layout)
    rows = frame[list(fields.values())].astype(object).to_numpy()
    return [
        setup_of(**{name: value for name, value in zip(fields, row, strict=True) if pd.notna(value)}) for row in rows
    ]
