"""The argument SCORES, and the flags that say how to read it and the new models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mf_core.base import about, counted, listing
from mf_core.cli import Command, name_value_pairs, read, reading_options
from mf_core.files import ReadOptions

if TYPE_CHECKING:
    from .._board.leaderboard import Leaderboard

PAIRED = "column", "metric", "setup", "bounds"
SOURCE = click.Path(exists=True, path_type=Path)


@dataclass(frozen=True)
class BoardSource:
    path: Path
    reading: ReadOptions
    columns: Mapping[str, str]
    metrics: Mapping[str, str]
    setup: Mapping[str, str]
    bounds: Mapping[str, Any]
    lower_is_better: tuple[str, ...]
    groups: Mapping[str, list[str]]
    questions: bool
    list_skipped: bool

    def leaderboard(self, to_predict: bool = True) -> Leaderboard:
        from .._board.leaderboard import as_leaderboard, named_tasks

        board = self.load(self.path)
        with about(self.path):
            named_tasks(set(self.metrics) - set(board.metrics), board.scores.columns)
            return as_leaderboard(board, self.lower_is_better, self.bounds, to_predict=to_predict)

    def load(self, path: Path, like: Leaderboard | None = None) -> Leaderboard:
        """Read a leaderboard or, given the one that they should be `like`, new models in any layout."""
        from .._reading.folders import holds_results
        from .._reading.loading import Request, load_path

        sheet = None if holds_results(path) else read(path, self.reading)
        if like is None:
            request = Request(self.columns, self.metrics, self.setup, self.groups, self.questions)
        else:
            columns = {role: name for role, name in self.columns.items() if sheet is None or name in sheet.frame}
            free = {name: value for name, value in self.setup.items() if value == "any"}
            request = Request(self.columns if path == self.path else columns, self.metrics, free, like=like)
        board = load_path(path, sheet, request)
        click.echo(f"{path}: {_describe(board)}.", err=True)
        for name, reason in board.skipped.items() if self.list_skipped else ():
            click.echo(f"  skipped {name}: {reason}", err=True)
        return board


def source_options(command: Command) -> Command:
    """Add the argument SCORES and the flags that describe it to a command, which receives them as `source`."""

    @click.argument("scores", type=SOURCE)
    @click.option("--column", multiple=True, metavar="ROLE=NAME", help="The column of the model, task or score.")
    @click.option("--metric", multiple=True, metavar="TASK=METRIC", help="The entry to read from result files.")
    @click.option("--setup", multiple=True, metavar="NAME=VALUE", help="The runs to read, such as shots=5 or chat=any.")
    @click.option("--group", multiple=True, metavar="NAME[=TASK]", help="One task of many: mmlu, or 'MMLU=mmlu_*'.")
    @click.option("--questions", is_flag=True, help="Read the per-question logs of the harness or Inspect.")
    @click.option("--skipped", is_flag=True, help="List everything that is passed over, and why.")
    @click.option("--bounds", multiple=True, metavar="TASK=LOW:HIGH", help="A task's range, such as judge=1:10.")
    @click.option("--lower-is-better", "lower", multiple=True, metavar="TASK", help="A task such as a perplexity.")
    @reading_options
    @wraps(command)
    def wrapper(scores: Path, reading: ReadOptions, lower: tuple[str, ...], **kwargs: Any) -> None:
        columns, metrics, setup, bounds = (dict(name_value_pairs(f"--{flag}", kwargs.pop(flag))) for flag in PAIRED)
        limits = {task: text.split(":") for task, text in bounds.items()}
        groups: dict[str, list[str]] = {}
        for name, _, member in (text.partition("=") for text in kwargs.pop("group")):
            groups.setdefault(name, []).extend([member] if member else [])
        switches = kwargs.pop("questions"), kwargs.pop("skipped")
        command(
            source=BoardSource(scores, reading, columns, metrics, setup, limits, lower, groups, *switches), **kwargs
        )

    return wrapper


def _describe(board: Leaderboard) -> str:
    models, tasks = board.scores.shape
    text = f"{counted(board.scores.count().sum(), 'score')}, {counted(models, 'model')} by {counted(tasks, 'task')}"
    if used := sorted({keys[0] for keys in board.metrics.values() if "," in keys[0]}):
        text += f", by {' and '.join(used) if len(used) < 3 else counted(len(used), 'metric')}"
    for name, parts in list(board.groups.items())[:3]:
        text += f"; {name} is the mean of {counted(len(parts), 'task')}"
    text += f"; {counted(len(board.released), 'release date')}" if board.released else ""
    return text + (f"; lower is better on {listing(board.lower_is_better)}" if board.lower_is_better else "")
