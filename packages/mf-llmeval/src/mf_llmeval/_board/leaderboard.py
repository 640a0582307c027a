"""A leaderboard, and the checks that a user's scores and task names pass on the way in."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Mask, as_matrix, listing, warn

from .dates import split_dates
from .setups import difference
from .summaries import error_columns, not_tasks

MOST_TASKS = 2000  # a covariance over tasks is held and inverted
MOST_QUESTIONS = 100_000

Bounds = Mapping[Any, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Scores, with what is known of their tasks. It can stand wherever a table of scores does."""

    scores: pd.DataFrame = field(repr=False)  #: models × tasks
    lower_is_better: Collection[Any] = ()  #: tasks such as perplexities
    bounds: Bounds = field(default_factory=dict)  #: each task's least and greatest score; guessed where absent
    costs: Mapping[Any, float] = field(default_factory=dict)  #: what a budget is spent on, unless others are given
    metrics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  #: the entries read from result files
    skipped: Mapping[str, str] = field(default_factory=dict)  #: each file or column that was left out, and why
    setups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  #: how each task was run: shots, split…
    groups: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  #: the subtasks of which a task is the mean
    dates: Mapping[Any, pd.Timestamp] = field(default_factory=dict)  #: each model's, to hold out the newest
    not_tasks: Collection[Any] = ()  #: columns that are predicted, but neither selected nor averaged
    released: Mapping[Any, pd.Timestamp] = field(default_factory=dict)  #: release dates, which predictions use
    standard_errors: pd.DataFrame | None = field(default=None, repr=False)  #: models × tasks, where they are recorded
    #: for a model and task whose run was logged, a function that reads its mark on each question
    answers: Mapping[tuple[Any, Any], Callable[[], pd.Series]] = field(default_factory=dict, repr=False)


def holds_answers(scores: pd.DataFrame) -> bool:
    """Tell whether every score is right or wrong, so that the columns are single questions."""
    cells = scores.to_numpy(dtype=float)
    return bool(((cells == 0) | (cells == 1) | np.isnan(cells)).all())


def countable(board: Leaderboard) -> Mask:
    """Mark the tasks that may be selected, and that an average is over."""
    return np.asarray(board.scores.notna().any() & ~board.scores.columns.isin(board.not_tasks))


def with_error_columns(board: Leaderboard) -> Leaderboard:
    """Take the board's standard errors from its columns such as "arc_stderr", if it has any."""
    if not (columns := error_columns(board.scores.columns)):
        return board
    errors = board.scores[list(columns)].rename(columns=columns)
    return replace(board, standard_errors=errors.loc[:, ~errors.columns.duplicated()])


def can_predict(scores: pd.DataFrame) -> bool:
    """Tell whether a leaderboard holds enough to learn from."""
    return bool(scores.notna().any(axis=1).sum() >= 3 and (scores.max() > scores.min()).any())


def as_leaderboard(
    scores: Any, lower_is_better: Collection[Any] = (), bounds: Bounds | None = None, *, to_predict: bool = True
) -> Leaderboard:
    """Return a checked leaderboard with float scores. The arguments add to what a `Leaderboard` already says."""
    board = scores if isinstance(scores, Leaderboard) else _from_table(scores)
    frame = _numeric(board.scores)
    if frame.shape[1] > (MOST_QUESTIONS if (answers := holds_answers(frame)) else MOST_TASKS):
        raise InputError(
            f"{frame.shape[1]:,} tasks are more than the limit of {MOST_TASKS:,}, or {MOST_QUESTIONS:,} questions "
            "that are each scored 0 or 1; tasks go in columns"
        )
    if to_predict and not can_predict(frame):
        raise InputError("the leaderboard needs at least 3 models with scores, and a task on which they differ")
    lower = named_tasks(board.lower_is_better, frame.columns) + named_tasks(lower_is_better, frame.columns)
    limits = {**board.bounds, **(bounds or {})}
    limits = {task: _pair(task, limits[task]) for task in named_tasks(limits, frame.columns)}
    board = replace(board, scores=frame, lower_is_better=tuple(lower), bounds=limits)
    _check_bounds(frame, limits)
    if isinstance(scores, pd.DataFrame) and not answers and 0 < len(others := not_tasks(frame)) < frame.shape[1]:
        warn(
            f"column {listing(others)} seems a summary or a fact about the models, so it is neither selected nor "
            "averaged; drop it, or if it is a task, pass Leaderboard(scores)"
        )
        return replace(board, not_tasks=tuple(others))
    return board


def as_new_models(new: Any, board: Leaderboard) -> Leaderboard:
    """Return one or many new models, with their scores as a checked frame over the leaderboard's tasks."""
    tasks = board.scores.columns
    source = new if isinstance(new, Leaderboard) else None
    if isinstance(new, Leaderboard):
        _warn_of_setups(new, board)
        scores = _in_groups(new.scores, board)
        new = _shared_tasks(scores, tasks) if new.metrics else scores
    elif isinstance(new, Mapping | pd.Series):
        name = getattr(new, "name", None)
        new = pd.Series(new, dtype=object).to_frame().T.set_axis(["new" if name is None else name])
    elif not isinstance(new, pd.DataFrame):
        rows = as_matrix([new] if np.ndim(new) == 1 else new)
        if rows.shape[1] != len(tasks):
            raise InputError(f"the new scores have {rows.shape[1]} columns, but the leaderboard has {len(tasks)} tasks")
        new = pd.DataFrame(rows, columns=tasks)
    if not len(new):
        raise InputError("there is no new model; give one row for each")
    _check_distinct(new.columns)
    if source is None:
        source = _from_table(new)
        new = source.scores.drop(columns=[name for name in error_columns(new.columns) if name not in tasks])
    new = _in_groups(new, board)
    named_tasks(new.columns, tasks)
    frame = _numeric(new.reindex(columns=tasks))
    _check_bounds(frame, board.bounds)
    if (outside := ((frame < 0) | (frame > 1)).to_numpy()).any() and holds_answers(board.scores):
        raise InputError(f"{describe_cell(frame, *np.argwhere(outside)[0])}, but answers are scored from 0 to 1")
    return replace(source, scores=frame, groups=board.groups)


def named_tasks(names: Any, tasks: pd.Index) -> list[Any]:
    """Return one name or several as a list without repeats. An unknown name is refused with the nearest ones."""
    listed = list(dict.fromkeys(names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
    for name in listed:
        if name not in tasks:
            raise InputError(
                f"the leaderboard has no task {name!r}; the nearest names are {nearest_names(name, tasks)}"
            )
    return listed


def nearest_names(name: Any, names: Iterable[Any]) -> str:
    spellings = {str(other).casefold(): other for other in names}
    return ", ".join(repr(spellings[match]) for match in get_close_matches(str(name).casefold(), spellings, 3, 0))


def describe_cell(frame: pd.DataFrame, row: int, column: int) -> str:
    model, task = frame.index.tolist()[row], frame.columns.tolist()[column]
    return f"model {model!r} has {frame.iat[row, column]:g} on task {task!r}"


def _from_table(scores: Any) -> Leaderboard:
    if not isinstance(scores, pd.DataFrame):
        return Leaderboard(scores)
    frame, dates = split_dates(scores)
    return with_error_columns(Leaderboard(frame, dates=dates, released=dates))


def _warn_of_setups(new: Leaderboard, board: Leaderboard) -> None:
    found = {task: difference(setup, board.setups.get(task, {})) for task, setup in new.setups.items()}
    for task, keys in new.metrics.items():
        if set(keys) != set(theirs := board.metrics.get(task, keys)):
            found[task] = f"{listing(keys)}, where the leaderboard has {listing(theirs)} (load it with like=)"
    if unlike := [task for task, how in found.items() if how]:
        warn(
            f"the new scores on {listing(unlike)} were not taken as the leaderboard's were, so the prediction may "
            f"be off: {unlike[0]!r} has {found[unlike[0]]}"
        )


def _in_groups(new: pd.DataFrame, board: Leaderboard) -> pd.DataFrame:
    """Replace scores on subtasks by scores on the leaderboard's whole benchmarks."""
    for name, members in board.groups.items():
        if held := [task for task in members if task in new.columns]:
            parts = _numeric(new.reindex(columns=members))
            whole = parts.mean(axis=1, skipna=False)
            whole = _numeric(new[[name]])[name].fillna(whole) if name in new.columns else whole
            if lacking := new.index[whole.isna() & parts.notna().any(axis=1)].tolist():
                warn(
                    f"model {listing(lacking)} lacks some subtasks of {name!r}, so its scores on the rest are not used"
                )
            new = new.drop(columns=held)
            new[name] = whole
    return new


def _shared_tasks(results: pd.DataFrame, tasks: pd.Index) -> pd.DataFrame:
    """Drop the results on tasks that the leaderboard lacks. In result files those are extra runs, and not typos."""
    shared = results.columns.isin(tasks)
    if shared.all() or not shared.any():
        return results
    warn(f"the leaderboard has no task {listing(results.columns[~shared])}; those results are not used")
    return results.loc[:, shared]


def _numeric(scores: Any) -> pd.DataFrame:
    if not isinstance(scores, pd.DataFrame):
        return pd.DataFrame(as_matrix(scores))
    _check_distinct(scores.columns)
    try:
        return pd.DataFrame(as_matrix(scores), scores.index, scores.columns)
    except InputError as error:
        raise InputError(f"{error}; models go in the index, and load_scores reads other layouts") from error


def _check_distinct(tasks: pd.Index) -> None:
    if tasks.has_duplicates:
        raise InputError(f"task {listing(tasks[tasks.duplicated()].unique())} has more than one column; keep one")


def _pair(task: Any, limits: Any) -> tuple[float, float]:
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise InputError(f"the bounds of {task!r} must be (least, greatest), such as (0, 10); got {limits!r}")
    return low, high


def _check_bounds(frame: pd.DataFrame, bounds: Bounds) -> None:
    for task, (low, high) in bounds.items():
        for row in np.flatnonzero((frame[task] < low) | (frame[task] > high)):
            cell = describe_cell(frame, int(row), frame.columns.tolist().index(task))
            raise InputError(f"{cell}, outside its bounds of {low:g} to {high:g}; check its scale")
