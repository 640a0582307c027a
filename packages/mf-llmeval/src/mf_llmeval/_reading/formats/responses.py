"""A response matrix as JSON Lines, in py-irt's layout: {"subject_id": model, "responses": {question: mark}}."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from mf_core import InputError

from ..._board.report import is_number

SUFFIXES = ".jsonl", ".jsonlines"
LAYOUT = '{"subject_id": "model", "responses": {"question": 1}}'


def read(path: Path) -> pd.DataFrame:
    """Return the marks, as models × questions. A model's answers may be spread over several lines."""
    models: dict[str, dict[str, float]] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            model, marks = _parse(line, number)
            own = models.setdefault(model, {})
            for question, mark in marks.items():
                if not (is_number(mark) or isinstance(mark, bool)):
                    raise InputError(f"line {number} has {str(mark)[:40]!r} for question {question!r}, not a number")
                if own.setdefault(question, float(mark)) != mark:
                    raise InputError(f"model {model!r} has more than one answer to question {question!r}; keep one")
    if not any(models.values()):
        raise InputError(f"there are no answers; give a line for each model, like {LAYOUT}")
    return pd.DataFrame(list(models.values()), pd.Index(list(models), name="model"), dtype=float)


def _parse(line: str, number: int) -> tuple[str, dict[str, Any]]:
    try:
        row = json.loads(line)
        return str(row["subject_id"]), {name: mark for name, mark in row["responses"].items() if mark is not None}
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"line {number} is not like {LAYOUT}") from error
