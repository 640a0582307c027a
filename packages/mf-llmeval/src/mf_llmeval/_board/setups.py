"""Comparing like with like: the set-up in which a task is read, and what it passes over."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mf_core import InputError

from .report import NO_LIMIT, Result, setup_of

FIELDS = {
    "limit": "limits",
    "shots": "numbers of shots",
    "chat": "uses of a chat template",
    "prompt": "prompts",
    "split": "splits",
    "samples": "numbers of questions",
}
ANY = "any"
EITHER = " or "  # between the values of a set-up that was mixed
PLAIN = "no", "plain", "test"

Setup = Mapping[str, str]


def check_setup(setup: Mapping[str, Any]) -> Setup:
    for name in setup:
        if name not in FIELDS:
            raise InputError(f"a set-up has {', '.join(FIELDS)}, but no {name!r}")
    return setup_of(**setup)


def alike(results: list[Result], asked: Setup, preferred: Setup) -> tuple[list[Result], dict[Result, str]]:
    """Return one task's results in a single set-up, and the reason that each other result is passed over.

    A field takes the value that is `asked`, or else that which is `preferred`, or else that of most models.
    A result whose file does not record a field suits any value of it.
    """
    others = {}
    for name, plural in FIELDS.items():
        models = Counter(value for _, value in {(r.model, r.setup[name]) for r in results if name in r.setup})
        wanted = asked.get(name, preferred[name] if preferred.get(name) in models else None)
        if wanted is None and name == "limit" and EITHER in preferred.get(name, ""):
            wanted = ANY
        if wanted is None:
            wanted = NO_LIMIT if name == "limit" else max(models, key=lambda v: (models[v], _merit(v)), default=ANY)
        for result in results:
            if wanted != ANY and (own := result.setup.get(name, wanted)) != wanted:
                cause = f"models were run with different {plural}: it has {name}={own}, and {name}={wanted} is read"
                others[result] = f"it was run on part of the task (limit {own})" if wanted == NO_LIMIT else cause
        results = [result for result in results if result not in others]
    return results, others


def shared_setup(results: list[Result]) -> dict[str, str]:
    values = {name: sorted({result.setup[name] for result in results if name in result.setup}) for name in FIELDS}
    return {name: EITHER.join(found) for name, found in values.items() if found}


def difference(new: Setup, board: Setup) -> str | None:
    """Say how a new model's set-up departs from the leaderboard's, as far as both are known, or return None."""
    board = {"limit": NO_LIMIT, **board}
    for name, value in new.items():
        if name in board and not set(value.split(EITHER)) <= set(board[name].split(EITHER)):
            return f"{name}={value}, where the leaderboard has {name}={board[name]}"
    return None


def best_first(results: list[Result]) -> list[Result]:
    """Sort runs by how full they are, then by how usual their set-up is, and then by how late they are."""
    usual = Counter(item for _, item in {(result.model, item) for result in results for item in result.setup.items()})
    best = {name: max(count for (own, _), count in usual.items() if own == name) for name, _ in usual}

    def merit(run: Result) -> tuple[Any, ...]:
        oddness = sum(best[name] - usual[name, value] for name, value in run.setup.items() if name != "limit")
        return not run.partial, _merit(run.setup.get("limit", ""))[1], -oddness, run.date, run.file

    return sorted(results, key=merit, reverse=True)


def _merit(value: str) -> tuple[bool, float, str]:
    """Return the key that breaks ties between set-ups: the plain one wins, and then more shots or questions."""
    return value in PLAIN, float(value) if value.replace(".", "", 1).isdecimal() else 0.0, value
