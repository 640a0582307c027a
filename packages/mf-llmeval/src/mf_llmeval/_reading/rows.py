"""Tables whose rows say by which metric, or in which set-up, their scores were taken."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mf_core.base import Mask, as_matrix

from .._board.leaderboard import Leaderboard
from .._board.report import Report, Result, setup_of
from .merging import Preferences, merge_scores
from .metrics import LOWER_IS_BETTER
from .tables import ScoreColumns, check_keys, long_keys, model_dates, repeated_score, run_columns, text_columns


def from_rows(frame: pd.DataFrame, layout: ScoreColumns, preferences: Preferences) -> Leaderboard:
    check_keys(frame, layout)
    fields = run_columns(frame, layout)
    rest = frame.drop(columns=[layout.task, *fields.values()])
    cells = rest[[layout.score]] if layout.long else rest.drop(columns=text_columns(rest))
    keys = long_keys(frame, layout)
    results: dict[tuple[Any, ...], Result] = {}
    for row, ((owner, task), setup, scores) in enumerate(
        zip(keys, _runs(frame, layout), as_matrix(cells), strict=True)
    ):
        metric = setup.pop("metric", str(task))
        lower = {metric: True} if LOWER_IS_BETTER.search(str(task)) else {}
        for model, score in zip([owner] if layout.long else cells, scores, strict=True):
            if not np.isnan(score) and "stderr" not in metric:
                fresh = Result(model, task, {}, setup, lower=lower, file=f"row {row + 1}")
                if results.setdefault((model, task, *setup.items()), fresh).entries.setdefault(metric, score) != score:
                    raise repeated_score(model, task)
    board = merge_scores(
        Report(list(results.values())), preferences if "metric" in fields else replace(preferences, metrics={})
    )
    models = keys.unique("model") if layout.long else cells.columns.rename("model")
    return replace(
        board,
        scores=board.scores.reindex(index=models, columns=keys.unique("task")).rename_axis(columns=None),
        metrics=board.metrics if "metric" in fields else {},
        dates=model_dates(frame, layout),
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
