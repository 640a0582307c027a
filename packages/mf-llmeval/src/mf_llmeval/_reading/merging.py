"""Results, merged into one leaderboard that compares like with like."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, median

import numpy as np
import pandas as pd

from mf_core.base import listing, warn

from .._board.leaderboard import Leaderboard
from .._board.report import Report, Result
from .._board.setups import ANY, Setup, alike, best_first, shared_setup
from .folders import blaming_the_file, nothing_usable
from .metrics import UNBOUNDED, Metrics, runs_lower, score_entries, split_of


@dataclass(frozen=True)
class Preferences:
    metrics: Metrics
    setup: Setup
    like: Leaderboard | None = None  # each model is read as nearly as it can be as this one was


@dataclass(frozen=True)
class _Column:
    keys: tuple[str, ...]
    runs: dict[str, list[Result]]  # by model; the fullest, and then the latest, comes first

    @property
    def read(self) -> list[Result]:
        return [runs[0] for runs in self.runs.values()]

    def score(self, result: Result) -> float:
        return fmean(result.entries[key] for key in self.keys)

    def error(self, result: Result) -> float:
        """Return the standard error of a result's score, or NaN if its file records none."""
        error = result.errors.get(self.keys[0], np.nan) if len(self.keys) == 1 else np.nan
        if error == 0 and self.score(result) in (0, 1):
            # All right or all wrong shows no spread, but is not certain. This is the deviation under a uniform prior.
            size = result.setup.get("limit" if result.partial else "samples", "")
            return 1 / (int(size) + 2) if size.isdecimal() else np.nan
        return error

    def cost(self) -> float | None:
        timed = [result for result in self.read if result.seconds]
        alone = [result for result in timed if result.timed_alone]
        return median(result.seconds or 0 for result in alone or timed) if timed else None


def merge_scores(report: Report, preferences: Preferences) -> Leaderboard:
    columns, skipped = _columns(report, preferences)
    for task, column in columns.items():
        for first, *others in column.runs.values():
            for other in others:
                if column.score(other) != column.score(first):
                    skipped[_run_name(other)] = "a later or fuller run of the model is read instead"
        if column.read[0].subsets:
            held = {key for result in column.read for key in result.entries}
            if rest := sorted(key for key in held - set(column.keys) if split_of(key) == split_of(column.keys[0])):
                skipped[f"subset {listing(rest)} of {task!r}"] = "models are compared on the subsets that most share"
    scores = {task: {run.model: column.score(run) for run in column.read} for task, column in columns.items()}
    errors = {task: {run.model: column.error(run) for run in column.read} for task, column in columns.items()}
    answers = {
        (run.model, task): partial(_read_marks, run.answers, column.keys[0], column.score(run))
        for task, column in columns.items()
        for run in column.read
        if run.answers and len(column.keys) == 1
    }
    lower = [task for task, column in columns.items() if runs_lower(column.keys[0], column.read)]
    return replace(
        _described(pd.DataFrame(scores, dtype=float), report, columns, skipped),
        lower_is_better=tuple(lower),
        bounds={
            task: (0, np.inf) for task in lower if UNBOUNDED.search(columns[task].keys[0]) and _positive(scores[task])
        },
        costs={task: cost for task, column in columns.items() if (cost := column.cost())},
        standard_errors=pd.DataFrame(errors, dtype=float),
        answers=answers,
    )


def merge_answers(report: Report, preferences: Preferences) -> Leaderboard:
    """Merge logs into a column for each question, named "task/number". Short runs fill what fuller ones leave."""
    columns, skipped = _columns(report, replace(preferences, setup={"limit": ANY, **preferences.setup}))
    frames = []
    costs: dict[str, float] = {}
    texts: dict[str, Setup] = {}
    for task, column in list(columns.items()):
        runs = [run for runs in column.runs.values() for run in runs]
        marks = [run.answers()[column.keys[0]] for run in runs if run.answers]
        every = pd.concat(marks, axis=1, keys=[run.model for run in runs]).sort_index().T
        if not (every.isin([0, 1]) | every.isna()).all(axis=None):
            skipped[f"task {task!r}"] = f"its questions are not marked right or wrong by {columns.pop(task).keys[0]}"
            continue
        frames.append(frame := every.groupby(level=0).first().add_prefix(f"{task}/"))
        for run, row in zip(runs, every.to_numpy(), strict=True):
            if (row != frame.loc[run.model].to_numpy())[~np.isnan(row)].any():
                skipped[_run_name(run)] = "where they differ, the answers of a later or fuller run are read instead"
        if each := [run.seconds / len(own) for run, own in zip(runs, marks, strict=True) if run.seconds]:
            costs |= dict.fromkeys(frame, median(each))
        texts |= _texts(task, runs)
    if not frames:
        raise nothing_usable("task", dict(reversed(skipped.items())))
    board = _described(pd.concat(frames, axis=1), report, columns, skipped)
    whole = {
        task: {name: value for name, value in own.items() if name != "limit"} for task, own in board.setups.items()
    }
    return replace(board, costs=costs, setups=whole | texts)


def _read_marks(answers: Callable[[], pd.DataFrame], key: str, score: float) -> pd.Series:
    """Return the marks on single questions, or none if the score is not their mean, as a perplexity is not."""
    with blaming_the_file():
        marks = answers().reindex(columns=[key])[key].dropna()
    return marks if np.isclose(marks.mean(), score, rtol=1e-4) else marks[:0]


def _columns(report: Report, preferences: Preferences) -> tuple[dict[str, _Column], dict[str, str]]:
    by_task = defaultdict(list)
    for result in report.results:
        by_task[result.task].append(result)
    columns, skipped = {}, dict(report.skipped)
    for task, results in sorted(by_task.items()):
        kept, others = _in_one_setup(task, results, preferences)
        runs = defaultdict(list)
        keys = score_entries(task, kept, preferences.metrics.get(task)) if kept else ()
        for result in best_first(kept):
            if set(keys) <= set(result.entries):
                runs[result.model].append(result)
            else:
                others[result] = f"it lacks {listing(keys)}, on which models are compared"
        for result, reason in others.items():
            lost = result.model not in runs and not result.partial
            skipped[f"task {task!r} of {result.model!r}" if lost else _run_name(result)] = reason
        if runs:
            columns[task] = _Column(keys, dict(runs))
    if not columns:
        raise nothing_usable("result", dict(reversed(skipped.items())))
    return columns, skipped


def _in_one_setup(task: str, results: list[Result], preferences: Preferences) -> tuple[list[Result], dict[Result, str]]:
    if preferences.like is None:
        return alike(results, preferences.setup, {})
    kept = []
    others: dict[Result, str] = {}
    for model in dict.fromkeys(result.model for result in results):
        own = [result for result in results if result.model == model]
        same, different = alike(own, preferences.setup, preferences.like.setups.get(task, {}))
        kept += same
        others |= different
    return kept, others


def _described(
    scores: pd.DataFrame, report: Report, columns: dict[str, _Column], skipped: dict[str, str]
) -> Leaderboard:
    models = sorted({*scores.index, *(result.model for result in report.results if not result.partial)})
    dated = sorted((result for result in report.results if result.date), key=lambda result: -result.date)
    return Leaderboard(
        scores.reindex(pd.Index(models, name="model")),
        metrics={task: column.keys for task, column in columns.items()},
        skipped=skipped,
        setups={task: setup for task, column in columns.items() if (setup := shared_setup(column.read))},
        dates={result.model: pd.Timestamp(result.date, unit="s") for result in dated},
    )


def _texts(task: str, runs: list[Result]) -> dict[str, dict[str, str]]:
    """Return each question's checksum as its set-up, so that a number that stands for another question is noticed."""
    if not (runs := [run for run in runs if run.texts is not None]):
        return {}
    texts = pd.concat([run.texts for run in runs], axis=1, keys=[run.model for run in runs])
    if texts.empty:
        return {}
    usual = texts.mode(axis=1)[0]
    if odd := texts.columns[(texts.notna() & texts.ne(usual, axis=0)).any()].unique().tolist():
        warn(
            f"on {task!r}, model {listing(odd)} met other questions under the same numbers; "
            "the data set has changed, or the numbers given to --samples were not in ascending order"
        )
    return {f"{task}/{number}": {"text": text} for number, text in usual.items()}


def _run_name(result: Result) -> str:
    return f"task {result.task!r} of {result.model!r} in {result.file}"


def _positive(scores: dict[str, float]) -> bool:
    return min(scores.values()) >= 0
