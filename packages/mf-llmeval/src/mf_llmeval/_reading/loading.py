"""Reading a leaderboard from whatever holds it."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from mf_core import InputError
from mf_core.base import about, warn
from mf_core.files import Sheet, read_table

from .._board.groups import Groups, Parts, members_of, one_level, restricted
from .._board.leaderboard import Leaderboard, holds_answers, with_error_columns
from .._board.setups import ANY, check_setup
from .._board.summaries import error_columns, not_tasks
from .folders import holds_results, read_results
from .formats import opencompass, responses, samples
from .merging import Preferences, merge_answers, merge_scores
from .metrics import Metrics
from .rows import from_rows
from .tables import find_layout, from_table, id_columns, run_columns

LONGEST_WARNING = 240  # characters; further reasons are left to `skipped`


@dataclass(frozen=True)
class Request:
    """The arguments of `load_scores`."""

    columns: Mapping[str, Any] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    setup: Mapping[str, Any] = field(default_factory=dict)
    groups: Groups = ()
    questions: bool = False
    like: Leaderboard | None = None

    @property
    def preferences(self) -> Preferences:
        metrics = {**self.metrics, **(self.like.metrics if self.like else {})}
        return Preferences(metrics, check_setup(self.setup), self.like)


def load_scores(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    columns: Mapping[str, Any] | None = None,
    metrics: Metrics | None = None,
    setup: Mapping[str, Any] | None = None,
    groups: Groups = (),
    questions: bool = False,
    like: Leaderboard | None = None,
) -> Leaderboard:
    """Read a table, or the results of lm-evaluation-harness, MTEB, lighteval, Inspect, HELM or OpenCompass.

    `source` is a frame, or the path of a file or folder. A JSON Lines file holds each model's answers to questions.
    `columns` names a table's "model", "task" or "score" column, where it has no usual name.
    `metrics` maps a task to the entry to read from result files.
    `setup` fixes "shots", "chat", "prompt", "split", "samples" or "limit" for all tasks; "any" lets it vary.
    `groups` makes one task of several: a list of names such as "mmlu", or each name's subtasks or pattern.
    `questions` reads the per-question logs of the harness or Inspect, into a column for each question.
    `like` is the leaderboard, when the source holds new models: they are read as it was.

    Returns a `Leaderboard`.
    """
    if like is not None and not isinstance(like, Leaderboard):
        raise InputError(f"like must be a Leaderboard, as load_scores gives, not a {type(like).__name__}")
    request = Request(columns or {}, metrics or {}, setup or {}, groups, questions, like)
    if isinstance(source, pd.DataFrame):
        return _warn_of_skipped(_from_frame(source, request))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path or a DataFrame, got a {type(source).__name__}")
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return load_path(path, None if holds_results(path) else read_table(path), request)


def load_path(path: Path, sheet: Sheet | None, request: Request) -> Leaderboard:
    """Return the leaderboard at `path`. `sheet` is what the file holds, or None if the path holds results."""
    with about(path):
        if sheet is None:
            return _warn_of_skipped(_from_results(path, request))
        return _warn_of_skipped(_from_frame(sheet.with_ids(id_columns(sheet.frame, request.columns)).frame, request))


def _from_results(path: Path, request: Request) -> Leaderboard:
    is_log = bool(samples.NAME.fullmatch(path.name))
    if path.suffix.lower() in responses.SUFFIXES and path.is_file() and not is_log:
        return _from_frame(responses.read(path), request)
    if request.questions or is_log or _wants_answers(path, request.like):
        board = merge_answers(read_results(path, questions=True), request.preferences)
        return _in_groups(board, {}, request) if request.groups else board
    report = read_results(path, questions=False)
    return _in_groups(merge_scores(report, request.preferences), report.parts, request)


def _wants_answers(path: Path, like: Leaderboard | None) -> bool:
    """Tell whether new results are for a board of questions, and hold logs of them."""
    if like is None or not holds_answers(like.scores):
        return False
    return any(path.rglob("samples_*.jsonl")) or any(task not in like.scores for task in like.metrics)


def _from_frame(frame: pd.DataFrame, request: Request) -> Leaderboard:
    parts: Parts = {}
    if opencompass.wrote(frame):
        report = opencompass.read(frame)
        board = merge_scores(report, request.preferences)
        parts = report.parts
    elif run_columns(frame, layout := find_layout(frame, request.columns)):
        board = from_rows(frame, layout, request.preferences)
    elif set(check_setup(request.setup).values()) - {ANY}:
        raise InputError("a set-up was asked for, but the table has no column of shots, chat, prompt or split")
    else:
        board = from_table(frame, layout)
    # A column that is asked for by name is a task, whatever it looks like.
    asked = {*_groups(board, parts, request), *(request.like.scores if request.like else ())}
    found = {} if holds_answers(board.scores) else not_tasks(board.scores)
    others = {name: reason for name, reason in found.items() if name not in asked}
    if len(others) == board.scores.shape[1]:
        raise InputError("there are no scores; give a column for each task, or columns model, task and score")
    read = error_columns(board.scores.columns)
    skipped = {**board.skipped, **{f"column {name!r}": why for name, why in others.items() if name not in read}}
    board = with_error_columns(board)
    board = restricted(replace(board, scores=board.scores.drop(columns=list(others)), skipped=skipped))
    return _in_groups(board, parts, request)


def _in_groups(board: Leaderboard, parts: Parts, request: Request) -> Leaderboard:
    return one_level(board, parts, _groups(board, parts, request))


def _groups(board: Leaderboard, parts: Parts, request: Request) -> dict[str, list[Any]]:
    """Return the groups that were asked for, and the aggregates that have a metric or are the leaderboard's tasks."""
    tasks, like = board.scores.columns, request.like
    wanted = {*request.metrics, *(like.scores if like else ())}
    recorded = [name for name in tasks if name in parts and name in wanted]
    return members_of(recorded, board.scores, parts) | members_of(request.groups, board.scores, parts)


def _warn_of_skipped(board: Leaderboard) -> Leaderboard:
    by_reason = defaultdict(list)
    for name, reason in board.skipped.items():
        by_reason[reason].append(name)
    lines = [
        f"{first}{f' and {len(rest):,} more' * bool(rest)}: {reason}" for reason, (first, *rest) in by_reason.items()
    ]
    if lines:
        count = max(1, sum(length <= LONGEST_WARNING for length in accumulate(map(len, lines))))
        hint = "" if len(board.skipped) == count else f"; `skipped` or --skipped lists all {len(board.skipped):,}"
        warn(f"skipped {shorten('; '.join(lines[:count]), LONGEST_WARNING + 60, placeholder='...')}{hint}")
    return board
