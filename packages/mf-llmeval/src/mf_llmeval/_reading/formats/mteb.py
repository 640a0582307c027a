"""The results of MTEB: a file for each task, from before and after version 1.11."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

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
AGGREGATES = {
    "CQADupstackRetrieval": r"CQADupstack\w+Retrieval",
    "CQADupstackRetrieval-Fa": r"CQADupstack\w+Retrieval-Fa",
    "CQADupstackRetrieval-PL": r"CQADupstack-\w+-PL",
    "CQADupstack-NL": r"CQADupstack\w+-NL",
    "SynPerChatbotConvSAClassification": r"SynPerChatbotConvSA(?!Tone|Classification)\w+",
}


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


def parts_among(tasks: Collection[str]) -> dict[str, set[str]]:
    """Return the parts of each aggregate among these tasks, by their names, since no file lists them."""
    parts = {name: {task for task in tasks if re.fullmatch(pattern, task)} for name, pattern in AGGREGATES.items()}
    return {name: found for name, found in parts.items() if found}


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
