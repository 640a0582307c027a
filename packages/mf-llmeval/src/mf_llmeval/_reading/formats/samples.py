"""The per-question logs that lm-evaluation-harness writes under --log_samples."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..._board.report import Report, Result, UnusableError, is_number
from . import harness

NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
NOT_METRICS = "doc_id", "doc", "target"


def read(path: Path, root: Path) -> Report:
    """Read a log of questions. The model and the set-up come from the results that were written with it."""
    if not (named := NAME.fullmatch(path.name)):
        raise UnusableError("it is not named samples_TASK_DATE.jsonl, as lm-evaluation-harness names its logs")
    task, stamp = named.groups()
    summary = Result(path.absolute().parent.name.replace("__", "/"), task, {})
    for beside in path.parent.glob(f"*_{stamp}.json"):
        results = harness.read(json.loads(beside.read_text(encoding="utf-8-sig")), beside, root).results
        summary = next((result for result in results if result.task == task), summary)
    answers, texts = _read_log(path, summary)
    if answers.empty:
        raise UnusableError("it holds no mark for a single question")
    entries = {str(key): float(mean) for key, mean in answers.mean().items()}
    return Report([replace(summary, entries=entries, answers=answers.copy, texts=texts)])


def with_logs(report: Report, path: Path) -> Report:
    """Point the results of the file at `path` to the logs written with it, which are read only when needed."""
    stamp = path.stem.rpartition("_")[2]
    results = []
    for result in report.results:
        log = path.absolute().parent / f"samples_{result.task}_{stamp}.jsonl"
        results.append(replace(result, answers=partial(_answers, log, result)) if log.is_file() else result)
    return replace(report, results=results)


def _answers(path: Path, summary: Result) -> pd.DataFrame:
    return _read_log(path, summary)[0]


def _read_log(path: Path, summary: Result) -> tuple[pd.DataFrame, pd.Series]:
    """Return the marks (questions × entries), and a checksum of each question."""
    filters = list(dict.fromkeys(key.split(",")[1] for key in summary.entries)) or ["none"]
    marks: dict[str, dict[int, float]] = defaultdict(dict)
    texts: dict[int, str] = {}
    seen: Counter[int] = Counter()
    with path.open(encoding="utf-8-sig") as lines:
        for row in map(json.loads, filter(str.strip, lines)):
            question = int(row["doc_id"])
            # Early logs repeat each question for each filter, in the order of the results, and do not name it.
            name = row.get("filter") or filters[seen[question] % len(filters)]
            seen[question] += 1
            for metric, mark in _marks(row).items():
                marks[f"{metric},{name}"][question] = mark
            if text := row.get("doc_hash"):
                texts[question] = text[:8]
    return pd.DataFrame(marks, dtype=float).sort_index(), pd.Series(texts, dtype=object)


def _marks(row: dict[str, Any]) -> dict[str, float]:
    names = row.get("metrics") or [name for name in row if name not in NOT_METRICS]
    return {name: float(row[name]) for name in names if is_number(row[name]) or isinstance(row[name], bool)}
