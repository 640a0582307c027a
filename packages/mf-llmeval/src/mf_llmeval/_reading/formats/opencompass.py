"""The summary of OpenCompass: a row for each data set and metric, and a column for each model."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from mf_core.base import as_matrix

from ..._board.aggregates import find_aggregates, mean_of, name_words
from ..._board.report import Report, Result, setup_of

FIELDS = ["dataset", "version", "metric", "mode"]
NOTHING = "-"
ROUNDING = 0.01  # scores are written to two decimals


def wrote(frame: pd.DataFrame) -> bool:
    return set(FIELDS) <= {str(name).casefold() for name in frame}


def read(frame: pd.DataFrame) -> Report:
    frame = frame.rename(columns={name: str(name).casefold() for name in frame if str(name).casefold() in FIELDS})
    frame = frame.astype(object).mask(frame.isin([NOTHING])).dropna(subset=["dataset", "metric"])
    if frame.empty:
        return Report([])
    cells = frame.set_index("dataset").drop(columns=FIELDS[1:])
    entries: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for task, metric, row in zip(frame["dataset"], frame["metric"], as_matrix(cells), strict=True):
        for model, score in zip(cells, row, strict=True):
            if pd.notna(score):
                entries[str(model), str(task)].setdefault(str(metric), float(score))
    versions = frame.dropna(subset="version")  # of the prompt; a group has none
    prompts = {str(task): f"{mode} {version}" for task, version, _, mode in versions[FIELDS].itertuples(index=False)}
    results = [
        Result(model, task, own, setup_of(prompt=prompts.get(task)), headline=next(iter(own)))
        for (model, task), own in entries.items()
    ]
    firsts = pd.Series({key: next(iter(own.values())) for key, own in entries.items()}, dtype=float)
    return Report(results, _parts(firsts.unstack(), set(prompts)) if results else {})


def _parts(scores: pd.DataFrame, tasks: set[str]) -> dict[str, set[str]]:
    """Return each group's members, which the file does not list.

    They bear its name, as "lukaemon_mmlu_law" bears "mmlu", or else they are found by their scores. A group that is a
    mean of some tasks, with too few models to say which, gets no members: it cannot stand beside them.
    """
    groups = [name for name in scores if name not in tasks]
    parts: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        if named := [name for name in groups if re.search(rf"(^|[-_]){re.escape(name)}[-_]", task)]:
            parts[max(named, key=len)].add(task)
    own = [name for name in scores if name in tasks]
    for group in (name for name in groups if name not in parts):
        sections = [whole for whole in groups if group.startswith(f"{whole}-")]  # "mmlu-stem"
        if not sections and (found := find_aggregates(scores[[group, *own]], [group], fewest=1)):
            parts[group] = set(found[group])
        elif sections or _may_be_a_mean(scores[group], scores[own]):
            parts[group] = set()
    return dict(parts)


def _may_be_a_mean(group: pd.Series, tasks: pd.DataFrame) -> bool:
    """Tell whether a group is a mean of tasks that share a word with it, or equals one task or the mean of all."""
    whole = group.dropna().to_numpy()
    tasks = tasks[group.notna()].dropna(axis=1)
    if tasks.empty:
        return False
    alike = tasks[[name for name in tasks if name_words(name) & name_words(group.name)]].to_numpy()
    plain = np.c_[tasks.to_numpy(), tasks.mean(axis=1)]
    return bool((alike.size and len(mean_of(whole, alike))) or (np.abs(plain.T - whole) <= ROUNDING).all(1).any())
