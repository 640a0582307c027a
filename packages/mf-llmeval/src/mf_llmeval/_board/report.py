"""What a result file says, whichever tool wrote it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import pandas as pd

NO_LIMIT = "none"
NOT_SCORES = ("alias", "name", "sample_len", "sample_count", "samples")
# Arguments that make another model of the same weights. Floats of 16 bits or more score alike, and do not.
VARIANT_ARGUMENT = re.compile(r"quant|[248]bit|low_bit|gguf|gptq|awq|subfolder|thinking|reasoning_(effort|tokens)")
NARROW_TYPE = re.compile(r"int[248]|[248]bit|fp[48]|float[48]|nf4", re.IGNORECASE)


class UnusableError(Exception):
    """A file must be skipped, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Result:
    """One variant of a model, on one task, in one set-up."""

    model: str
    task: str
    entries: dict[str, float]  # by metric, or by "split/subset"
    setup: dict[str, str] = field(default_factory=dict)  # as far as the file tells
    subsets: bool = False  # the entries are parts to be averaged, and not rival metrics
    lower: dict[str, bool] = field(default_factory=dict)  # for each entry that the file gives a direction
    headline: str | None = None  # the entry that the task's author names as its score
    seconds: float | None = None
    timed_alone: bool = True  # or else `seconds` is a share of a longer run
    date: float = 0.0
    commit: str = ""  # of the model's weights
    file: str = ""
    answers: pd.DataFrame | None = None  # questions × entries
    texts: pd.Series | None = None  # a checksum of each question

    @property
    def partial(self) -> bool:
        return self.setup.get("limit", NO_LIMIT) != NO_LIMIT


@dataclass(frozen=True)
class Report:
    results: list[Result]
    parts: dict[str, set[str]] = field(default_factory=dict)  # the tasks beneath each aggregate
    skipped: dict[str, str] = field(default_factory=dict)


def setup_of(**fields: Any) -> dict[str, str]:
    """Return a set-up of these fields as text, without those that are unknown."""
    return {name: _text(value) for name, value in fields.items() if value is not None}


def limit_of(asked: Any, done: int | None, size: int | None) -> Any:
    """Return the limit that a run had, which may be cut short without asking for one.

    A limit above the task's size leaves the run whole, and gives None, which suits any set-up.
    """
    if done is None or size is None:
        return asked or NO_LIMIT
    if done < size:
        return asked if is_number(asked) and asked <= done else done
    return None if asked else NO_LIMIT


def variant_name(model: str, arguments: Mapping[str, Any]) -> str:
    """Return a model's name with the arguments that make it a variant, such as "org/model@step1 (load_in_4bit)"."""
    marks = [
        name if _text(value) == "yes" else f"{name}={_text(value)}"
        for name, value in sorted(arguments.items())
        if (VARIANT_ARGUMENT.search(name) and _is_set(name, value))
        or (name.endswith("dtype") and NARROW_TYPE.search(str(value)))
    ]
    revision = arguments.get("revision")
    return model + (f"@{revision}" if revision and revision != "main" else "") + f" ({', '.join(marks)})" * bool(marks)


def scores_of(row: Mapping[str, Any]) -> dict[str, float]:
    return {
        key: float(value)
        for key, value in row.items()
        if is_number(value) and key.split(",")[0] not in NOT_SCORES and "stderr" not in key
    }


def shares_of(seconds: Any, sizes: Mapping[str, Any]) -> dict[str, float]:
    """Return a run's time, shared among its tasks by their numbers of questions."""
    total = pd.to_numeric(seconds, errors="coerce")
    if not is_number(total := float(total)) or total <= 0:
        return {}
    if len(sizes) == 1:
        return dict.fromkeys(sizes, total)
    if not all(is_number(size) and size > 0 for size in sizes.values()):
        return {}
    return {task: total * size / sum(sizes.values()) for task, size in sizes.items()}


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def _is_set(name: str, value: Any) -> bool:
    """Tell whether an argument departs from its default. Thinking is on by default, so there "no" counts."""
    return _text(value) not in ("", "None", "{}") and (_text(value) != "no" or "thinking" in name)


def _text(value: Any) -> str:
    if is_number(value):
        return f"{value:.12g}"
    return {"True": "yes", "true": "yes", "False": "no", "false": "no"}.get(str(value), str(value))
