"""The results of lm-evaluation-harness: version 0.4, and the bare metrics of those before it."""

import re
from pathlib import Path
from typing import Any

from ..._board.report import NO_LIMIT, Report, Result, errors_of, is_number, limit_of, scores_of, setup_of, shares_of
from ..._board.variants import material

NAMING_ARGUMENTS = "peft", "delta", "pretrained", "model", "path", "engine"


def read(data: dict[str, Any], path: Path, root: Path) -> Report:
    config = data.get("config") or {}
    rows = {task: entries for task, row in data["results"].items() if (entries := scores_of(row))}
    parts = _parts(data, set(rows))
    counts = data.get("n-samples") or {}
    sizes = {task: counts.get(task, {}).get("effective") for task in rows if task not in parts}
    seconds = shares_of(data.get("total_evaluation_time_seconds"), sizes)
    setups = {task: _setup(data, task) for task in sizes}
    for group, members in parts.items():
        setups[group] = _shared([setups[member] for member in members if member in setups] or [_setup(data, group)])
    arguments = _arguments(config.get("model_args"))
    names = data.get("model_name"), *map(arguments.get, NAMING_ARGUMENTS), model_by_place(path, root)
    model = str(next(filter(None, names)))
    settings = material({name: value for name, value in arguments.items() if value != model})
    generation = material(_arguments(config.get("gen_kwargs")))
    results = []
    for task, row in rows.items():
        entries = _with_filters(row)
        higher = (data.get("higher_is_better") or {}).get(task) or {}
        result = Result(
            model,
            task,
            entries,
            setups[task],
            lower={key: not higher[name] for key in entries if higher.get(name := key.split(",")[0]) is not None},
            seconds=seconds.get(task),
            timed_alone=len(sizes) == 1,
            date=data["date"] if is_number(data.get("date")) else 0.0,
            commit=str(config.get("model_sha") or ""),
            settings=settings,
            generation=generation,
            errors=_with_filters(errors_of(data["results"][task])),
        )
        results.append(result)
    return Report(results, parts)


def model_by_place(path: Path, root: Path) -> str:
    return path.stem if path.parent == root else path.parent.name.replace("__", "/")


def _with_filters(row: dict[str, float]) -> dict[str, float]:
    return {key if "," in key else f"{key},none": value for key, value in row.items()}


def _arguments(given: Any) -> dict[str, Any]:
    """Return arguments that are given as a mapping, or as text in which a value runs up to the next ",name="."""
    if not isinstance(given, str):
        return dict(given or {})
    return dict(re.findall(r"(\w+)=(.*?)(?=,\s*\w+=|,?\s*$)", given))


def _setup(data: dict[str, Any], task: str) -> dict[str, str]:
    config, own = data.get("config") or {}, (data.get("configs") or {}).get(task) or {}
    counts = (data.get("n-samples") or {}).get(task) or {}
    return setup_of(
        limit=limit_of(config.get("limit"), counts.get("effective"), counts.get("original")),
        shots=(data.get("n-shot") or {}).get(task, own.get("num_fewshot", config.get("num_fewshot"))),
        # A hosted model applies its own template, which is recorded as "".
        chat=data.get("chat_template") is not None or bool(data.get("chat_template_sha")),
        prompt=f"system {sha[:8]}" if (sha := data.get("system_instruction_sha")) else "plain",
        split=own.get("test_split") or own.get("validation_split"),
        samples=counts.get("original"),
    )


def _shared(setups: list[dict[str, str]]) -> dict[str, str]:
    """Return a group's set-up, which is what its members have in common. It is partial if any of them is."""
    common = {name: value for name, value in setups[0].items() if all(other.get(name) == value for other in setups)}
    limits = [setup["limit"] for setup in setups if setup.get("limit", NO_LIMIT) != NO_LIMIT]
    return {name: value for name, value in common.items() if name != "samples"} | setup_of(
        limit=max(limits, default=None)
    )


def _parts(data: dict[str, Any], scored: set[str]) -> dict[str, set[str]]:
    members = {group: set(names) for group, names in (data.get("group_subtasks") or {}).items() if names}
    groups = {*members, *(data.get("groups") or {})}
    leaves = scored - groups
    for group in groups - set(members):  # early files list their groups, but not what is in them
        own = {task for task in leaves if ((data.get("configs") or {}).get(task) or {}).get("group") == group}
        members[group] = own | {task for task in leaves if task.startswith(f"{group}_")} or leaves
    parts = {}
    for group, found in members.items():
        while deeper := {name for member in found for name in members.get(member, ())} - found:
            found = found | deeper
        parts[group] = found & leaves
    return {group: found for group, found in parts.items() if found}
