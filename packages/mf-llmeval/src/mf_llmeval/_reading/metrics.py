"""Which entries of its results are a task's score, and which way that score runs."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mf_core.base import warn

from .._board.report import Result

Metrics = Mapping[str, str | Sequence[str]]

USUAL = (
    *("mc2", "truthfulqa_mc2", "prompt_level_strict_acc", "acc_norm", "acc_norm_nospace", "acc", "accuracy"),
    *("exact_match", "f1", "F1", "em", "EM", "qem", "mcc", "bleu_acc", "bleu", "word_perplexity", "pct_stereotype"),
)
USUAL_BY_TASK = {r"(?i).*(mmlu|hendrycksTest).*": "acc", r"gsm8k(_cot)?": "exact_match,strict-match"}
SPLITS = "test", "dev", "validation"
SCORED_ON_DEV = re.compile(r"MSMARCO(v2|-Fa|-VN)?|mMARCO-NL")  # their "test" is TREC's, and scores far higher
ENOUGH_MODELS = 0.8  # more subsets are worth losing a fifth of the models for

_WORD = r"(?<![a-z])({})(?![a-z])"
UNBOUNDED = re.compile(_WORD.format("perplexity|ppl|bits.per.byte|bpb|loss"), re.IGNORECASE)
_ERRORS = _WORD.format("wer|cer|ter|ece|brier|error.rate|edit.dist(ance)?|pct_stereotype|likelihood_diff(erence)?")
LOWER_IS_BETTER = re.compile(f"↓|⬇|{UNBOUNDED.pattern}|{_ERRORS}", re.IGNORECASE)


def score_entries(task: str, results: list[Result], asked: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the entries whose mean is the task's score: one metric, or some subsets of one split."""
    if asked is not None:
        return tuple(_entry_named(task, results, name) for name in ([asked] if isinstance(asked, str) else asked))
    return _subsets(task, results) if results[0].subsets else (_metric(task, results),)


def runs_lower(key: str, results: list[Result]) -> bool:
    """Tell whether lower is better on a metric: as the files say, or else by its name."""
    declared = [result.lower[key] for result in results if key in result.lower]
    return any(declared) if declared else bool(LOWER_IS_BETTER.search(key.split(",")[0])) and not results[0].subsets


def split_of(key: str) -> str:
    """Return an entry's split. Lengths of one split, such as "test_256" and "test_512", count as the same."""
    return re.sub(r"_\d+$", "", key.partition("/")[0])


def _entry_named(task: str, results: list[Result], name: str) -> str:
    """Return the entry that a name stands for. A metric may be named without its filter."""
    keys = {key for result in results for key in result.entries}
    if name in keys or f"{name},none" in keys:
        return name if name in keys else f"{name},none"
    return _metric(task, results, name) if any(key.split(",")[0] == name for key in keys) else name


def _metric(task: str, results: list[Result], named: str | None = None) -> str:
    held = {(result.model, key) for result in results for key in result.entries if named in (None, key.split(",")[0])}
    headlines = {result.headline for result in results}
    usual = [*(metric for name, metric in USUAL_BY_TASK.items() if re.fullmatch(name, task)), *USUAL]
    places: dict[str, int] = {}  # a task's author tends to list its main metric first
    for result in results:
        for place, name in enumerate(dict.fromkeys(key.split(",")[0] for key in result.entries)):
            places[name] = min(place, places.get(name, place))

    def preference(key: str) -> tuple[Any, ...]:
        name = key.split(",")[0]
        return key not in headlines, min(_place(key, usual), _place(name, usual)), places[name]

    return _usual_of_the_common(Counter(key for _, key in held), preference)


def _subsets(task: str, results: list[Result]) -> tuple[str, ...]:
    splits = Counter(split for result in results for split in set(map(split_of, result.entries)))
    split = _usual_of_the_common(splits, lambda name: (name == "train", _place(name, SPLITS)))
    if SCORED_ON_DEV.fullmatch(task):
        if "dev" not in splits:
            warn(f"no model ran {task!r} on its official split, 'dev'; it is read on {split!r}")
        split = "dev" if "dev" in splits else split
    held = [part for result in results if (part := frozenset(key for key in result.entries if split_of(key) == split))]
    models = {keys: sum(keys <= other for other in held) for keys in {*held, frozenset.intersection(*held)} if keys}
    enough = [keys for keys, count in models.items() if count >= ENOUGH_MODELS * max(models.values())]
    return tuple(sorted(min(enough, key=lambda keys: (-len(keys), -models[keys], sorted(keys)))))


def _usual_of_the_common(models: Counter[str], preference: Callable[[str], tuple[Any, ...]]) -> str:
    """Return the preferred name, unless twice as many models have another."""
    common = [name for name, count in models.items() if 2 * count > max(models.values())]
    return min(common, key=lambda name: (preference(name), -models[name], name))


def _place(name: str, order: Sequence[str]) -> int:
    return order.index(name) if name in order else len(order)
