"""The logs of Inspect, as JSON or as an .eval archive."""

import json
import zipfile
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow

from ..._board.report import Report, Result, UnusableError, is_number, limit_of, setup_of, variant_name

ZSTANDARD = 93  # the number of that compression method in a zip file
LARGEST_HEADER = 1 << 28  # bytes
SHOTS = "fewshot", "few_shot", "num_fewshot", "shots"
SPREADS = "std", "var"


def wrote(data: dict[str, Any]) -> bool:
    return isinstance(data.get("eval"), dict) and "status" in data


def header_of(path: Path) -> Any:
    """Return an archive's log, without the samples."""
    with zipfile.ZipFile(path) as archive:
        if "header.json" not in archive.namelist():
            raise UnusableError("its run has not ended")
        member = archive.getinfo("header.json")
        if member.file_size > LARGEST_HEADER:
            raise UnusableError(f"its header is larger than {LARGEST_HEADER >> 20} MiB")
        if member.compress_type != ZSTANDARD:
            return json.loads(archive.read(member))
        packed = copy(member)  # zipfile lacks this method before Python 3.14, so it is asked for the bytes as stored
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        return json.loads(pyarrow.decompress(archive.read(packed), member.file_size, "zstd", asbytes=True))


def read(data: dict[str, Any]) -> Report:
    if data["status"] != "success" or data.get("invalidated"):
        raise UnusableError(f"its run is marked {'invalidated' if data.get('invalidated') else data['status']}")
    run, outcome = data["eval"], data.get("results") or {}
    entries, headlines = {}, []
    for score in outcome.get("scores") or ():
        reducer = score.get("reducer")
        for name, metric in score["metrics"].items():
            if is_number(metric["value"]) and "stderr" not in name and name not in SPREADS:
                key = f"{name},{score['name']}" + (f"/{reducer}" if reducer not in (None, "mean") else "")
                entries[key] = float(metric["value"])
                own = {"scorer": score.get("scorer"), "score": score["name"], "metric": name, "reducer": reducer}
                if all(value in (None, own.get(part)) for part, value in (outcome.get("headline") or {}).items()):
                    headlines.append(key)
    times = [(data.get("stats") or {}).get(name) for name in ("started_at", "completed_at")]
    start, end = (datetime.fromisoformat(time).timestamp() if time else 0.0 for time in times)
    result = Result(
        variant_name(run["model"], {**(run.get("model_args") or {}), **(run.get("model_generate_config") or {})}),
        run["task"].rpartition("/")[2],
        entries,
        _setup(run, outcome),
        headline=next(iter(headlines), None),
        seconds=max(end - start, 1.0) if start and end else None,  # the log counts whole seconds
        date=start,
    )
    return Report([result] if entries else [])


def _setup(run: dict[str, Any], outcome: dict[str, Any]) -> dict[str, str]:
    config = run.get("config") or {}
    size = (run.get("dataset") or {}).get("samples")
    done = outcome.get("completed_samples")
    limit = limit_of(config.get("limit") or config.get("sample_id"), done and done // (config.get("epochs") or 1), size)
    arguments = run.get("task_args") or {}
    passed = run.get("task_args_passed", arguments) | setup_of(solver=run.get("solver"))
    prompt = ", ".join(f"{name}={value}" for name, value in sorted(passed.items()) if name not in (*SHOTS, "split"))
    return setup_of(
        limit=limit,
        shots=next((arguments[name] for name in SHOTS if name in arguments), None),
        prompt=prompt or "plain",
        split=arguments.get("split"),
        samples=size,
    )
