"""A benchmark and its subtasks. A leaderboard holds one level of it, so that neither can leak the other."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Mask, listing

from .leaderboard import Leaderboard, named_tasks
from .summaries import goes_on_from

ROUNDING = 1e-3  # a recorded score this near to its parts' mean, in proportion, is that mean

Groups: TypeAlias = Mapping[str, str | Collection[Any]] | Collection[str]
Parts = Mapping[Any, Collection[Any]]


def members_of(groups: Groups, scores: pd.DataFrame, parts: Parts) -> dict[str, list[Any]]:
    """Return each group's members. A group is given by those, by a pattern such as "mmlu_*", or by its name alone."""
    given = (
        groups if isinstance(groups, Mapping) else dict.fromkeys([groups] if isinstance(groups, str) else groups, ())
    )
    tasks = scores.columns
    leaves = [task for task in tasks if task not in parts]
    found = {}
    for group, names in given.items():
        members: list[Any] = []
        for name in [names] if isinstance(names, str) else names:
            matches = [task for task in leaves if task != group and fnmatchcase(str(task), str(name))]
            members += [name] if name in tasks else matches or named_tasks(name, tasks)
        if not len(names):
            members = [
                task for task in leaves if (task in parts[group] if group in parts else goes_on_from(task, group))
            ]
            if not members:
                named_tasks(group, tasks)
        if group in tasks and group not in parts and members and not _is_their_whole(scores, group, members):
            raise InputError(f"{group!r} is already a task, and no mean of these; give the group another name")
        found[group] = [task for task in dict.fromkeys(members) if task != group]
    every = pd.Index([task for members in found.values() for task in members])
    if every.has_duplicates:
        raise InputError(f"task {listing(every[every.duplicated()].unique())} is in two groups; keep it in one")
    return found


def matching_tasks(names: Any, tasks: pd.Index) -> Mask:
    """Mark the tasks that are named. A name that is no task's is a pattern such as "mmlu_*", or a group's: "mmlu"."""
    chosen = np.zeros(len(tasks), bool)
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        members = [] if name in tasks else [t for t in tasks if fnmatchcase(str(t), str(name)) or goes_on_from(t, name)]
        chosen |= tasks.isin(members or named_tasks([name], tasks))
    return chosen


def one_level(board: Leaderboard, parts: Parts, groups: Mapping[str, list[Any]]) -> Leaderboard:
    """Make each of the `groups` one task. Of any other aggregate, keep the parts unless more models have the whole."""
    groups = dict(groups)
    scores = board.scores
    skipped = dict(board.skipped)
    for name in sorted((name for name in parts if name in scores and name not in groups), key=lambda n: -len(parts[n])):
        members = [task for task in scores if task in parts[name]]
        if parts[name] and not members:
            continue
        grouped = {task for others in groups.values() for task in others}
        if members and grouped.isdisjoint(members) and scores[name].count() > scores[members].notna().any(axis=1).sum():
            groups[name] = members
            skipped |= {f"task {task!r}": "its group is read instead, which more models have" for task in members}
        else:
            skipped[f"group {name!r}"] = "its subtasks are read instead" if members else "it overlaps another group"
            scores = scores.drop(columns=name)
    board = replace(board, scores=scores, skipped=skipped)
    for name, members in groups.items():
        board = _grouped(board, name, members) if members else board
    return restricted(board)


def restricted(board: Leaderboard) -> Leaderboard:
    """Drop what the board says of tasks that are gone. Those in a group keep their metric and set-up."""
    tasks = set(board.scores)
    read = tasks.union(*board.groups.values())
    return replace(
        board,
        lower_is_better=tuple(task for task in board.lower_is_better if task in tasks),
        bounds={task: limits for task, limits in board.bounds.items() if task in tasks},
        costs={task: cost for task, cost in board.costs.items() if task in tasks},
        metrics={task: keys for task, keys in board.metrics.items() if task in read},
    )


def _grouped(board: Leaderboard, name: str, members: list[Any]) -> Leaderboard:
    """Replace the members by their group: its recorded score, which may weigh them, or else their mean."""
    scores = board.scores
    skipped = dict(board.skipped)
    groups = dict(board.groups)
    column = mean = scores[members].mean(axis=1, skipna=False)
    lower = [task in board.lower_is_better for task in members]
    if name in scores and ((scores[name] - mean).abs() > ROUNDING * mean.abs()).any():
        column = scores[name]
        skipped[f"the subtasks of {name!r}"] = "its group is read instead, by its recorded score"
    else:
        _check_one_scale(name, scores[members], lower)
        column = scores[name].fillna(mean) if name in scores else mean
        groups[name] = tuple(members)
    for model in scores.index[column.isna() & scores[members].notna().any(axis=1)]:
        skipped[f"group {name!r} of {model!r}"] = "it lacks some of the subtasks, or their recorded aggregate"
    place = min(scores.columns.get_indexer(pd.Index(members)))
    scores = scores.drop(columns=[*members, name], errors="ignore")
    scores.insert(min(place, scores.shape[1]), name, column)
    limits = {board.bounds[task] for task in members if task in board.bounds}
    priced = {name: sum(board.costs[task] for task in members)} if set(members) <= set(board.costs) else {}
    return replace(
        board,
        scores=scores,
        lower_is_better=tuple(dict.fromkeys([*board.lower_is_better, *[name] * all(lower)])),
        bounds={**board.bounds, **({name: limits.pop()} if len(limits) == 1 else {})},
        costs={**priced, **board.costs},
        skipped=skipped,
        groups=groups,
    )


def _is_their_whole(scores: pd.DataFrame, name: str, members: list[Any]) -> bool:
    """Tell whether a column could be a weighted mean of these members, because it lies between them."""
    whole = scores[name]
    parts = scores[members].dropna().reindex(scores.index)
    outside = (whole < parts.min(axis=1)) | (whole > parts.max(axis=1))
    return name in members or bool(outside.sum() <= 0.1 * whole.count())


def _check_one_scale(name: str, scores: pd.DataFrame, lower: list[bool]) -> None:
    if any(lower) != all(lower):
        raise InputError(f"group {name!r} mixes tasks on which lower is better with others; group one kind")
    fractions = scores.columns[(scores.max() <= 1) & (scores.median() > 0.1)]
    if len(fractions) and (scores.median() > 10).any():
        raise InputError(
            f"group {name!r} mixes fractions, as on {listing(fractions)}, with larger scores; rescale them"
        )
