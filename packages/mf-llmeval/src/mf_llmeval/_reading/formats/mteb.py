"""The results of MTEB: a file for each task, from before and after version 1.11."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._board.aggregates import FINEST, find_aggregates, name_words
from ..._board.report import Report, Result, UnusableError, is_number

# Old files often lack a main score, but each type of task has its own entries. The first that is found counts.
OLD_MAIN_SCORES = "ndcg_at_10", "v_measure", "cos_sim.spearman", "max.ap", "cos_sim.ap", "map"
OLD_EXCEPTIONS = {  # the tasks of that time whose main score is not their type's
    r"LEMB(Passkey|Needle)Retrieval|HunSum2AbstractiveRetrieval": "ndcg_at_1",
    r"GermanGovServiceRetrieval": "ndcg_at_5",
    r"NeuCLIR202[23]Retrieval": "ndcg_at_20",
    r"MIRACLReranking": "ndcg_at_10",
    r"CrossLingualSemanticDiscrimination.*": "recall_at_1",
    r"BSARDRetrieval": "recall_at_100",
    r"GermanQuAD-Retrieval": "mrr_at_5",
    r".*InstructionRetrieval": "p-MRR",
    r"LegalBenchPC|Ocnli|Cmnli": "max.accuracy",
}
FEWEST_NAMESAKES = 3  # the fewest parts that may lack a word of their aggregate's name


def wrote(data: dict[str, Any]) -> bool:
    if "scores" in data:
        return isinstance(data["scores"], dict) and all(isinstance(rows, list) for rows in data["scores"].values())
    return "mteb_dataset_name" in data or "mteb_version" in data


def read(data: dict[str, Any], path: Path, root: Path) -> Report:
    if "experiments" in path.relative_to(root).parts[1:-2]:
        raise UnusableError("it belongs to an experiment, not to the model as released")
    if "scores" in data:
        task, seconds = data.get("task_name", path.stem), data.get("evaluation_time")
        scores = {
            f"{split}/{row.get('hf_subset', 'default')}": row.get("main_score")
            for split, rows in data["scores"].items()
            for row in rows
        }
    else:  # each split holds its scores, or its subsets
        splits = {split: row for split, row in data.items() if isinstance(row, dict)}
        task = data.get("mteb_dataset_name", path.stem)
        seconds = sum(row.get("evaluation_time", 0) for row in splits.values())
        scores = {
            f"{split}/{subset}": _old_main_score(task, part)
            for split, row in splits.items()
            for subset, part in (row if _old_main_score(task, row) is None else {"default": row}).items()
        }
    if not (entries := {key: float(score) for key, score in scores.items() if is_number(score)}):
        raise UnusableError("it has no main_score")
    model, revision = _model(path, root)
    result = Result(
        model,
        str(task),
        entries,
        subsets=True,
        seconds=float(seconds) if is_number(seconds) and seconds > 0 else None,
        date=data["date"] if is_number(data.get("date")) else 0.0,
        commit=revision,
    )
    return Report([result])


def parts_among(results: list[Result]) -> dict[str, set[str]]:
    """Return the parts of each aggregate among these results, which are found by their scores since no file lists them.

    An aggregate has one score. It is a mean of whole tasks, or of some subsets of a task.
    """
    cells: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for result in results:
        for key, score in result.entries.items():
            cells[result.task, key][result.model] = score
    if not cells:
        return {}
    scores = pd.DataFrame({"/".join(name): column for name, column in cells.items()}).sort_index().sort_index(axis=1)
    tasks = {"/".join(name): name[0] for name in cells}
    several = {result.task for result in results if len(result.entries) > 1}
    suspects = [name for name in scores if tasks[name] not in several and name.endswith("/default")]
    words = {name: name_words(task) for name, task in tasks.items()}
    found = {name: members for name in suspects if (members := _namesakes_averaged(name, scores, words))}
    scores = scores.drop(columns=list(found))
    found |= find_aggregates(scores, [name for name in suspects if name not in found], 1, words)
    return {tasks[name]: {tasks[member] for member in members} for name, members in found.items()}


def _namesakes_averaged(name: str, scores: pd.DataFrame, words: dict[str, set[str]]) -> list[str]:
    """Return the columns that bear the words of this one's name, or all but one, if it is their plain mean.

    So few sets are tried that one model is evidence enough. A score of 0 or 1 is none, since tasks often share it.
    """
    own = words[name]
    whole = scores[name].mask(scores[name].isin([0, 1]))
    for stem in [own, *(own - {word} for word in sorted(own))]:
        namesakes = [other for other, theirs in words.items() if stem and stem < theirs and theirs != own]
        for size in sorted({len(words[other]) for other in namesakes}):
            members = [other for other in namesakes if len(words[other]) <= size]
            if stem != own and len(members) < FEWEST_NAMESAKES:
                continue
            gaps = (scores[members].to_numpy().mean(1) - whole).dropna()
            if len(gaps) and np.median(gaps.abs()) <= 10.0**-FINEST:
                return members
    return []


def _old_main_score(task: str, part: Any) -> float | None:
    own = [name for pattern, name in OLD_EXCEPTIONS.items() if re.fullmatch(pattern, task)]
    for name in ("main_score", *(own or OLD_MAIN_SCORES)):
        value = part
        for step in name.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if is_number(value):
            return value
    return None


def _model(path: Path, root: Path) -> tuple[str, str]:
    """Return the model and revision of a path such as <org__model>/<revision>/<Task>.json or <model>/<Task>.json."""
    folder = path.absolute().parent
    deep = len(path.relative_to(root).parts) > 2 or "__" in folder.parent.name or (folder / "model_meta.json").exists()
    model, revision = (folder.parent.name, folder.name) if deep and "__" not in folder.name else (folder.name, "")
    return model.replace("__", "/"), revision
