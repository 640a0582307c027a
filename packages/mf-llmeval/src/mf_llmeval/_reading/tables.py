"""Leaderboards as tables hold them: wide, with a column for each task, or long, with a row for each score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from mf_core import InputError
from mf_core.base import as_matrix, listing
from mf_core.frames import named_column, plain_name

from .._board.dates import Dates, date_column, read_dates
from .._board.leaderboard import Leaderboard
from .metrics import LOWER_IS_BETTER, UNBOUNDED

ROLES = {
    "model": ("model", "modelname", "modelid", "llm", "checkpoint"),
    "task": ("task", "taskname", "benchmark", "benchmarkname", "dataset", "eval", "question", "questionid"),
    "score": ("score", "mainscore", "value", "result", "accuracy", "acc", "correct"),
}
RUN_COLUMNS = {  # of a table with a row for each score, or for each task
    "metric": ("metric", "metricname"),
    "shots": ("shots", "nshot", "nshots", "numshots", "fewshot", "numfewshot"),
    "chat": ("chat", "chattemplate"),
    "prompt": ("prompt",),
    "split": ("split",),
}
VARIANTS = ("precision", "dtype", "quantization", "quantisation", "revision", "modelsha")
ERRORS = ("stderr", "stderror", "standarderror", "se", "sem")  # a long table's column of standard errors


@dataclass(frozen=True)
class ScoreColumns:
    """The columns that hold each role. A wide table has no `task` or `score`; one model's may have no `model`.

    A table with a row for each task and a column for each model has a `task` alone.
    """

    model: Any = None
    task: Any = None
    score: Any = None

    @property
    def long(self) -> bool:
        return self.score is not None


def usual_column(frame: pd.DataFrame, role: str) -> Any:
    return _column_among(frame, ROLES[role])


def id_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> list[Any]:
    """Return the columns that are named, by `columns` or by their usual names, as those of the models and the tasks."""
    return [name for role in ("model", "task") if (name := columns.get(role, usual_column(frame, role))) is not None]


def run_columns(frame: pd.DataFrame, layout: ScoreColumns) -> dict[str, Any]:
    """Return the columns that give each row's metric and set-up."""
    found = {field: _column_among(frame, spellings) for field, spellings in RUN_COLUMNS.items()}
    named = {field: name for field, name in found.items() if name not in (None, *vars(layout).values())}
    return {} if layout.task is None else named


def error_column(frame: pd.DataFrame, layout: ScoreColumns) -> Any:
    """Return the column of a long table that holds each score's standard error, or None."""
    return _column_among(frame, (*ERRORS, f"{plain_name(layout.score)}stderr")) if layout.long else None


def find_layout(frame: pd.DataFrame, columns: Mapping[str, Any]) -> ScoreColumns:
    """Return the column of each role: as `columns` maps it, or else by its usual names."""
    if unknown := [role for role in columns if role not in ROLES]:
        raise InputError(f"a column's role is one of {', '.join(ROLES)}, not {unknown[0]!r}")
    columns = {role: named_column(frame.columns, name, role) for role, name in columns.items()}
    if frame.columns.has_duplicates:
        raise InputError(f"column {listing(frame.columns[frame.columns.duplicated()])} occurs twice; keep one")
    model, task, score = (columns.get(role, usual_column(frame, role)) for role in ROLES)
    rivals = [name for name in frame if plain_name(name) in ROLES["score"]]
    if task is not None and len(rivals) > 1 and "score" not in {*columns, *map(plain_name, rivals)}:
        raise InputError(f"{listing(rivals)} could each hold the scores; name one 'score', or choose it for that role")
    of_runs = run_columns(frame, ScoreColumns(model, task, score)).values()
    if model is None:
        texts = [name for name in text_columns(frame) if name not in (task, score, *of_runs, date_column(frame))]
        texts.sort(key=lambda name: not frame[name].is_unique)
        model = texts[0] if texts and (task is None or len(frame.columns) - len(of_runs) == 3) else None
    if task is not None and score is None:
        numbers = [name for name in frame if name not in (model, task, *of_runs) and is_numeric_dtype(frame[name])]
        score = numbers[0] if len(numbers) == 1 else None
        if model is None and score is None and _is_text(frame[task]):
            return ScoreColumns(task=task)
    if task is not None and score is not None:
        return ScoreColumns(model, task, score)
    if "task" in columns or "score" in columns:
        raise InputError("a long table needs a task column and a score column; name both")
    return ScoreColumns(model)


def from_table(frame: pd.DataFrame, layout: ScoreColumns) -> Leaderboard:
    check_keys(frame, layout)
    if layout.task is None:
        wide = frame if layout.model is None else _index_by(frame, "model", _model_names(frame, layout))
        texts = text_columns(wide)
    elif layout.long:
        texts = text_columns(wide := _pivot(frame, layout))
    else:
        texts = text_columns(by_task := _index_by(frame, "task", frame[layout.task]))
        wide = by_task.drop(columns=texts).T
    numbers = wide.drop(columns=texts, errors="ignore")
    if numbers.empty:
        raise InputError("there are no scores; give a column for each task, or columns model, task and score")
    scores = pd.DataFrame(as_matrix(numbers), numbers.index, numbers.columns).rename_axis(index="model", columns=None)
    lower = [task for task in scores if LOWER_IS_BETTER.search(str(task))]
    dates = model_dates(frame, layout)
    unread = [name for name in texts if not (dates and name == date_column(frame))]
    errors = error_column(frame, layout)
    return Leaderboard(
        scores,
        tuple(lower),
        {task: (0, np.inf) for task in lower if UNBOUNDED.search(str(task)) and scores[task].min() >= 0},
        skipped={f"column {name!r}": "it holds no numbers" for name in unread},
        dates=dates,
        released=dates,
        standard_errors=None if errors is None else _pivot(frame, replace(layout, score=errors)),
    )


def long_keys(frame: pd.DataFrame, layout: ScoreColumns) -> pd.MultiIndex:
    """Return the model and task of each row."""
    models = ["new"] * len(frame) if layout.model is None else _model_names(frame, layout)
    return pd.MultiIndex.from_arrays([models, frame[layout.task]], names=["model", "task"])


def _pivot(frame: pd.DataFrame, layout: ScoreColumns) -> pd.DataFrame:
    keys = long_keys(frame, layout)
    cells = keys.to_frame(index=False).assign(score=frame[layout.score].to_numpy()).dropna().drop_duplicates()
    for model, task, _ in cells[cells.duplicated(["model", "task"])].itertuples(index=False):
        raise repeated_score(model, task)
    wide = cells.pivot(index="model", columns="task", values="score")
    return wide.reindex(index=keys.unique("model"), columns=keys.unique("task"))


def repeated_score(model: Any, task: Any) -> InputError:
    return InputError(f"model {model!r} has more than one score on task {task!r}; keep one metric and one run")


def check_keys(frame: pd.DataFrame, layout: ScoreColumns) -> None:
    for name in (layout.model, layout.task):
        if name is not None and frame[name].isna().any():
            raise InputError(f"row {frame[name].isna().argmax() + 1} has nothing in column {name!r}; fill it in")


def _model_names(frame: pd.DataFrame, layout: ScoreColumns) -> pd.Series:
    """Return the models' names, with the precision or revision where a model has several: "org/a (4bit)"."""
    names = frame[layout.model]
    for column in (name for name in frame if plain_name(name) in VARIANTS and name != layout.model):
        if _is_text(marks := frame[column]):
            several = (marks.groupby(names).transform("nunique", dropna=False) > 1) & marks.notna()
            names = names.astype(object).mask(several, names.astype(str) + " (" + marks.astype(str) + ")")
    return names


def _index_by(frame: pd.DataFrame, role: str, names: pd.Series) -> pd.DataFrame:
    if repeated := names[names.duplicated()].unique().tolist():
        raise InputError(f"{role} {listing(repeated)} has more than one row; keep one, or name a long table's columns")
    return frame.drop(columns=[names.name]).set_axis(pd.Index(names))


def model_dates(frame: pd.DataFrame, layout: ScoreColumns) -> Dates:
    if (name := date_column(frame)) is None or (layout.model is None and layout.task is not None):
        return {}
    return read_dates(frame[name].set_axis(frame.index if layout.model is None else _model_names(frame, layout)))


def _column_among(frame: pd.DataFrame, spellings: tuple[str, ...]) -> Any:
    by_spelling = {plain_name(name): name for name in reversed(frame.columns)}
    return next((by_spelling[name] for name in spellings if name in by_spelling), None)


def text_columns(frame: pd.DataFrame) -> list[Any]:
    """Return the columns that hold no scores. True and False are scores only if most columns hold them."""
    numbers = {name for name, kind in frame.dtypes.items() if is_numeric_dtype(kind) and not is_bool_dtype(kind)}
    flags = {name for name in frame if name not in numbers and pd.api.types.infer_dtype(frame[name]) == "boolean"}
    answers = flags if len(flags) > len(numbers) else set()
    return [
        name
        for name in frame
        if name not in numbers and name not in answers and (name in flags or _is_text(frame[name]))
    ]


def _is_text(column: pd.Series) -> bool:
    """Tell whether a column is mostly words. A column of numbers with a stray word is a task with a mistake in it."""
    if column.dtype.kind in "bmM":
        return True
    return bool(2 * pd.to_numeric(column.astype(object), errors="coerce").count() < column.count())
