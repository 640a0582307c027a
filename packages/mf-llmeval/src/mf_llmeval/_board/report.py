"""What a result file says, whichever tool wrote it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import pandas as pd

NO_LIMIT = "none"
NOT_SCORES = ("alias", "name", "sample_len", "sample_count", "samples")


class UnusableError(Exception):
    """A file must be skipped, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Result:
    """One run of a model, on one task, in one set-up."""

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
    settings: dict[str, str] = field(default_factory=dict)  # how the model was loaded
    generation: dict[str, str] = field(default_factory=dict)  # how it was sampled, which its task may have chosen
    errors: dict[str, float] = field(default_factory=dict)  # the standard errors of the entries
    answers: Callable[[], pd.DataFrame] | None = None  # reads the marks (questions × entries), where they were logged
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
    return {name: as_text(value) for name, value in fields.items() if value is not None}


def limit_of(asked: Any, done: int | None, size: int | None) -> Any:
    """Return the limit that a run had, which may be cut short without asking for one.

    A limit above the task's size leaves the run whole, and gives None, which suits any set-up.
    """
    if done is None or size is None:
        return asked or NO_LIMIT
    if done < size:
        return asked if is_number(asked) and asked <= done else done
    return None if asked else NO_LIMIT


def scores_of(row: Mapping[str, Any]) -> dict[str, float]:
    return {
        key: float(value)
        for key, value in row.items()
        if is_number(value) and key.split(",")[0] not in NOT_SCORES and "stderr" not in key
    }


def errors_of(row: Mapping[str, Any]) -> dict[str, float]:
    """Return the standard errors in a row of results, by their entries: "acc_stderr,none" is that of "acc,none"."""
    return {
        key.replace("_stderr", ""): float(value)
        for key, value in row.items()
        if "_stderr" in key and is_number(value) and value >= 0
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


def as_text(value: Any) -> str:
    if is_number(value):
        return f"{value:.12g}"
    return {"True": "yes", "true": "yes", "False": "no", "false": "no"}.get(str(value), str(value))
