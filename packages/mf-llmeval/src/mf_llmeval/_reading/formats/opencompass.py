"""The summary of OpenCompass: a row for each data set and metric, and a column for each model."""

import re
from collections import defaultdict

import pandas as pd

from mf_core.base import as_matrix

from ..._board.report import Report, Result, setup_of

FIELDS = ["dataset", "version", "metric", "mode"]
NOTHING = "-"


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
    return Report(results, _parts({task for _, task in entries} - set(prompts), set(prompts)))


def _parts(groups: set[str], tasks: set[str]) -> dict[str, set[str]]:
    """Return each group's members, which bear its name as "lukaemon_mmlu_law" bears "mmlu". The file lists none."""
    sections = {group: whole for group in groups for whole in groups if group.startswith(f"{whole}-")}  # "mmlu-stem"
    parts = defaultdict(set)
    for task in tasks:
        named = [name for name in groups - set(sections) if re.search(rf"(^|[-_]){re.escape(name)}[-_]", task)]
        if named:
            parts[max(named, key=len)].add(task)
    return {**parts, **{section: set() for section in sections}}
