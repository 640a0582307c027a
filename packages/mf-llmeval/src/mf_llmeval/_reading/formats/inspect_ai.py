"""The logs of Inspect, as JSON or as an .eval archive."""

import json
import zipfile
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from ..._board.report import Report, Result, UnusableError, is_number, limit_of, setup_of
from ..._board.variants import checksum, material

ZSTANDARD = 93  # the number of that compression method in a zip file
LARGEST_MEMBER = 1 << 28  # bytes
SHOTS = "fewshot", "few_shot", "num_fewshot", "shots"
SPREADS = "std", "var"
LIMITS = "message_limit", "token_limit", "time_limit", "working_limit", "cost_limit"
PROMPTING_STEPS = "system_message", "user_message", "prompt_template"
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # correct, partly so, incorrect, and no answer


def wrote(data: dict[str, Any]) -> bool:
    return isinstance(data.get("eval"), dict) and "status" in data


def header_of(path: Path) -> Any:
    """Return an archive's log, without the samples."""
    if (header := _member(path, "header.json")) is None:
        raise UnusableError("its run has not ended")
    return header


def read(data: dict[str, Any], path: Path) -> Report:
    if data["status"] != "success" or data.get("invalidated"):
        raise UnusableError(f"its run is marked {'invalidated' if data.get('invalidated') else data['status']}")
    run, outcome = data["eval"], data.get("results") or {}
    entries, errors, sources, headlines = {}, {}, {}, []
    for score in outcome.get("scores") or ():
        reducer = score.get("reducer")
        values = {name: float(own["value"]) for name, own in score["metrics"].items() if is_number(own["value"])}
        for name, value in values.items():
            if "stderr" in name or name in SPREADS:
                continue
            key = f"{name},{score['name']}" + (f"/{reducer}" if reducer not in (None, "mean") else "")
            entries[key], sources[key] = value, score
            error = values.get("stderr", values.get("bootstrap_stderr"))
            if error is not None and name in ("accuracy", "mean"):  # it is the error of the samples' mean
                errors[key] = error
            own = {"scorer": score.get("scorer"), "score": score["name"], "metric": name, "reducer": reducer}
            if all(wanted in (None, own.get(part)) for part, wanted in (outcome.get("headline") or {}).items()):
                headlines.append(key)
    if not entries:
        return Report([])
    times = [(data.get("stats") or {}).get(name) for name in ("started_at", "completed_at")]
    start, end = (datetime.fromisoformat(time).timestamp() if time else 0.0 for time in times)
    plan = data.get("plan") or {}
    limits = {name: (run.get("config") or {}).get(name) for name in LIMITS}
    generation = {**(run.get("model_generate_config") or {}), **(plan.get("config") or {}), **limits}
    instructions = _instructions(generation.pop("system_message", None), plan)
    headline = next(iter(headlines), None)
    result = Result(
        run["model"],
        run["task"].rpartition("/")[2],
        entries,
        _setup(run, _finished(run, outcome, sources[headline or next(iter(entries))]), instructions),
        headline=headline,
        seconds=max(end - start, 1.0) if start and end else None,  # the log counts whole seconds
        date=start,
        settings=material(run.get("model_args") or {}),
        generation=material(generation),
        errors=errors,
        answers=partial(_marks, path.absolute(), sources),
    )
    return Report([result])


def read_answers(data: dict[str, Any], path: Path) -> Report:
    """Read a log for the marks of its single samples."""
    for result in read(data, path).results:
        if result.answers and not (answers := result.answers()).empty:
            entries = {key: result.entries[key] for key in map(str, answers)}
            return Report([replace(result, entries=entries, answers=answers.copy)])
    raise UnusableError("it holds no mark for a single question")


def _marks(path: Path, sources: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Return each sample's mark, once its epochs are reduced to one, for each entry that `sources` gives a scorer."""
    if path.suffix == ".eval":
        reductions = _member(path, "reductions.json")
    else:
        reductions = json.loads(path.read_bytes()).get("reductions")
    by_scorer = {(own["scorer"], own.get("reducer") or "mean"): own["samples"] for own in reductions or ()}
    marks: dict[str, dict[Any, float]] = {}
    for key, score in sources.items():
        for sample in by_scorer.get((score.get("scorer"), score.get("reducer") or "mean"), ()):
            value = sample["value"].get(score["name"]) if isinstance(sample["value"], dict) else sample["value"]
            mark = GRADES.get(value) if isinstance(value, str) else value
            if is_number(mark) or isinstance(mark, bool):
                marks.setdefault(key, {})[sample["sample_id"]] = float(mark)
    return pd.DataFrame(marks, dtype=float)


def _member(path: Path, name: str) -> Any:
    """Return the JSON that an archive holds under a name, or None if it has no such member."""
    with zipfile.ZipFile(path) as archive:
        if name not in archive.namelist():
            return None
        member = archive.getinfo(name)
        if member.file_size > LARGEST_MEMBER:
            raise UnusableError(f"its {name} is larger than {LARGEST_MEMBER >> 20} MiB")
        if member.compress_type != ZSTANDARD:
            return json.loads(archive.read(member))
        packed = copy(member)  # zipfile lacks this method before Python 3.14, so it is asked for the bytes as stored
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        return json.loads(pyarrow.decompress(archive.read(packed), member.file_size, "zstd", asbytes=True))


def _instructions(system: str | None, plan: dict[str, Any]) -> str | None:
    """Return a checksum of the system message and of the templates that the plan puts before the model."""
    steps = [step for step in plan.get("steps") or () if step["solver"].rpartition("/")[2] in PROMPTING_STEPS]
    text = "".join(str(part) for part in (system, *(step["params"].get("template") for step in steps)) if part)
    return checksum(text) if text else None


def _finished(run: dict[str, Any], outcome: dict[str, Any], score: dict[str, Any]) -> int | None:
    """Return how many samples a score rests on. One that the scorer could not mark is left out of its metrics."""
    completed = outcome.get("completed_samples")
    epochs = (run.get("config") or {}).get("epochs") or 1
    counts = completed and completed // epochs, score.get("scored_samples")
    return min((count for count in counts if count is not None), default=None)


def _setup(run: dict[str, Any], finished: int | None, instructions: str | None) -> dict[str, str]:
    config = run.get("config") or {}
    size = (run.get("dataset") or {}).get("samples")
    arguments = run.get("task_args") or {}
    passed = run.get("task_args_passed", arguments) | setup_of(solver=run.get("solver"), system=instructions)
    prompt = ", ".join(f"{name}={value}" for name, value in sorted(passed.items()) if name not in (*SHOTS, "split"))
    return setup_of(
        limit=limit_of(config.get("limit") or config.get("sample_id"), finished, size),
        shots=next((arguments[name] for name in SHOTS if name in arguments), None),
        prompt=prompt or "plain",
        split=arguments.get("split"),
        samples=size,
    )
