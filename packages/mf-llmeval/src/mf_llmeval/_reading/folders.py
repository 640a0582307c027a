"""A folder of result files, or one such file, whichever tools wrote them."""

import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mf_core import InputError
from mf_core.base import track
from mf_core.files import read_table

from .._board.report import Report, Result, UnusableError
from .._board.variants import named_variants
from .formats import harness, helm, inspect_ai, lighteval, mteb, opencompass, responses, samples

TOOLS = "lm-evaluation-harness, MTEB, lighteval, Inspect, HELM or OpenCompass"
RESULT_FILES = "*.json", "*.eval", "summary*.csv"
LOGS = "samples_*.jsonl", "*.json", "*.eval"
SIDE_FILES = "model_meta.json", "logs.json", "eval-set.json", "groups_metadata.json"
STAMP = re.compile(r"(20\d\d)-?(\d\d)-?(\d\d)[T_](\d\d)-?(\d\d)-?(\d\d)")


def holds_results(path: Path) -> bool:
    """Tell whether a path holds result files, and not a table. A table in JSON is a list of rows."""
    if path.is_dir() or path.suffix.lower() in (".eval", *responses.SUFFIXES):
        return True
    if path.suffix.lower() != ".json":
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(4096).lstrip()
    return not start.startswith("[") or bool(re.search(r'"header":\s*\[', start))


def read_results(path: Path, questions: bool) -> Report:
    """Read a result file, or a folder to any depth. With `questions`, only the per-question logs are read."""
    root, files = path.parent, [path]
    if path.is_dir():
        patterns = LOGS if questions else RESULT_FILES
        root = path
        files = sorted(file for pattern in patterns for file in path.rglob(pattern))
    results: list[Result] = []
    parts: dict[str, set[str]] = defaultdict(set)
    skipped = {}
    for file in track([file for file in files if file.name not in SIDE_FILES], "result files"):
        name = file.relative_to(root).as_posix()
        try:
            report = _read_file(file, root, questions, alone=file == path)
        except UnusableError as reason:
            skipped[name] = str(reason)
            continue
        stamped = _date_in(file.name)
        results += [replace(result, file=name, date=result.date or stamped) for result in report.results]
        skipped |= report.skipped
        for group, members in report.parts.items():
            parts[group] |= members
    if not results:
        logs = "per-question log of Inspect, or of lm-evaluation-harness (--log_samples)"
        raise nothing_usable(logs if questions else f"result of {TOOLS}", skipped)
    results = _by_commit(named_variants(results), skipped)
    return Report(results, {**parts, **mteb.parts_among([result for result in results if result.subsets])}, skipped)


def nothing_usable(what: str, skipped: dict[str, str]) -> InputError:
    why = next((f"; {name} was skipped because {reason}" for name, reason in skipped.items()), "")
    return InputError(f"there is no usable {what}{why}")


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an `UnusableError` that a user can read."""
    try:
        yield
    except InputError as error:
        raise UnusableError(str(error)) from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise UnusableError(f"it cannot be read as JSON ({error})") from error
    except (OSError, zipfile.BadZipFile) as error:
        raise UnusableError(f"it cannot be read ({error})") from error
    except KeyError as error:
        raise UnusableError(f"it lacks the field {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnusableError("its fields are not laid out as the tool that it resembles writes them") from error


def _read_file(path: Path, root: Path, questions: bool, alone: bool) -> Report:
    with blaming_the_file():
        report = _read_answers(path, root) if questions else _read_scores(path, root, alone)
    if not (report.results or questions):
        raise UnusableError("it holds no score")
    return report


def _read_answers(path: Path, root: Path) -> Report:
    """Read a per-question log. Other results, such as those that the harness writes beside its logs, give nothing."""
    if path.suffix == ".jsonl":
        return samples.read(path, root)
    data = _parsed(path)
    return inspect_ai.read_answers(data, path) if isinstance(data, dict) and inspect_ai.wrote(data) else Report([])


def _parsed(path: Path) -> Any:
    return inspect_ai.header_of(path) if path.suffix == ".eval" else json.loads(path.read_bytes())


def _read_scores(path: Path, root: Path, alone: bool) -> Report:
    if path.suffix == ".csv":
        if opencompass.wrote(frame := read_table(path).frame):
            return opencompass.read(frame)
        raise UnusableError("it is not a summary of OpenCompass")
    data = _parsed(path)
    if helm.wrote(data):
        if isinstance(data, dict) and path.parent.name == "json" and not alone:
            raise UnusableError("it is HELM's copy of one table of a group")
        return helm.read(data)
    if isinstance(data, dict):
        if inspect_ai.wrote(data):
            return inspect_ai.read(data, path)
        if not isinstance(data.get("results", {}), dict):
            raise UnusableError('its "results" do not map each task to its scores')
        if lighteval.wrote(data):
            return lighteval.read(data, harness.model_by_place(path, root))
        if "results" in data:
            return samples.with_logs(harness.read(data, path, root), path)
        if mteb.wrote(data):
            return mteb.read(data, path, root)
    raise UnusableError(f"it is not a result of {TOOLS}")


def _date_in(name: str) -> float:
    date = pd.to_datetime("".join(found.groups()), errors="coerce") if (found := STAMP.search(name)) else None
    return date.timestamp() if isinstance(date, pd.Timestamp) else 0.0


def _by_commit(results: list[Result], skipped: dict[str, str]) -> list[Result]:
    """Keep runs of different weights apart, though they have one name.

    MTEB files a model again whenever its repository changes, so there the fullest revision stands for it.
    """
    sizes = Counter((result.model, result.commit) for result in results if result.subsets)
    fullest = dict(sorted(sizes, key=sizes.__getitem__))
    commits = Counter(model for model, commit in {(result.model, result.commit) for result in results} if commit)
    kept = []
    for result in results:
        if result.subsets and result.commit != fullest[result.model]:
            skipped[result.file] = f"revision {fullest[result.model]!r} of this model is read instead"
        elif not result.subsets and result.commit and commits[result.model] > 1:
            kept.append(replace(result, model=f"{result.model}@{result.commit[:7]}"))
        else:
            kept.append(result)
    return kept
