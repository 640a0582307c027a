"""Columns that are not tasks: summaries of the others, and facts about the models."""

import re
from typing import Any

import pandas as pd

from .aggregates import find_aggregates

SUMMARY = "it is a summary of the other tasks, and would leak them"
RESCALED = "it is another column on another scale, and would leak it"
METADATA = "it describes the model or the run, and is no score"

AVERAGES = {"average", "avg", "mean", "overall", "total", "meantask", "averagescore"}
SUMMARIES = AVERAGES | {"rank", "ranking"}
QUALIFIERS = {"win", "rate", "winrate", "score", "task", "tasks", "type", "tasktype", "datasets", "borda", "all", "of"}
QUALIFIERS |= {"global", "macro", "micro", "weighted", "naive", "core", "ub", "accuracy", "acc"}
FACTS = re.compile(
    r"((number|num|n|no) )?(of )?((total|active|model|hub|max|embedding|release|released|input|output) )*"
    r"(params?|parameters|size|likes|downloads|votes|tokens|dim|dimensions?|year|date|price|cost|latency|throughput"
    r"|context( length| window)?|memory( usage)?|co2( cost)?|flops|id|index|unnamed|seed|shots?|fewshot"
    r"|zero shot)( (b|m|k|gb|mb|kg|usd|s|ms|fp|in|per|tokens|parameters|billions?|millions?))*"
    r"|hub|url|(avg|average|mean) (length|tokens)|(.+ )?(stderr|std|stdev|ci|standard error)"
)
ERROR_OF = re.compile(r"(.+?)[\W_]+(stderr|std[\W_]?err(or)?|standard[\W_]error)\W*", re.IGNORECASE)
COUNTS = re.compile(r"generation|(n|num|number of) .+")  # facts only if they are whole numbers

LEAST_MODELS = 5  # the fewest models with which a column is recognised as an average by its numbers
# A column's distance from the mean of its parts, over the parts' own. A named benchmark may weigh them unequally.
CLOSE_TO_ALL, CLOSE_TO_NAMESAKES = 0.05, 0.25


def words(name: Any) -> list[str]:
    """Split a name into words. A number belongs to the word that it touches, and is otherwise left out."""
    return [word for word in re.findall(r"[^\W_]+", str(name).casefold().replace("₂", "2")) if not word.isdecimal()]


def not_tasks(scores: pd.DataFrame) -> dict[Any, str]:
    """Return each column that is not a task, with the reason."""
    spelt = {name: words(name) for name in scores}
    found = {name: METADATA for name, own in spelt.items() if FACTS.fullmatch(" ".join(own))}
    found |= {
        name: METADATA for name, own in spelt.items() if COUNTS.fullmatch(" ".join(own)) and _is_whole(scores[name])
    }
    found |= dict.fromkeys(error_columns(scores.columns), METADATA)
    found |= {name: RESCALED for name, own in spelt.items() if own[-1:] == ["raw"] and own[:-1] in spelt.values()}
    found = {name: SUMMARY for name, own in spelt.items() if _is_named_a_summary(name, own, spelt)} | found
    rest = scores.drop(columns=list(found))
    for name, parts in namesakes(rest.columns).items():
        if is_mean_of(rest[name], rest[parts], CLOSE_TO_NAMESAKES):
            found[name] = SUMMARY
    rest = scores.drop(columns=list(found))
    if len(complete := rest.dropna()) >= LEAST_MODELS and rest.shape[1] > 2:
        nearest = complete.sub(complete.mean(axis=1), axis=0).abs().mean().idxmin()
        if is_mean_of(rest[nearest], rest.drop(columns=nearest), CLOSE_TO_ALL):
            found[nearest] = SUMMARY
    rest = scores.drop(columns=list(found))
    return found | dict.fromkeys(find_aggregates(rest, rest.columns, fewest=2), SUMMARY)


def error_columns(names: pd.Index) -> dict[Any, Any]:
    """Map each column of standard errors, such as "arc_stderr", to its task."""
    matches = {name: ERROR_OF.fullmatch(str(name)) for name in names}
    return {name: match[1] for name, match in matches.items() if match and match[1] in names}


def namesakes(names: pd.Index) -> dict[Any, list[Any]]:
    """Map each name such as "mmlu" to the names that extend it, such as "mmlu_law" and "mmlu/art"."""
    found: dict[Any, list[Any]] = {}
    for name in names:
        for mark in re.finditer(r"[\W_]", str(name)):
            if (stem := str(name)[: mark.start()]) in names:
                found.setdefault(stem, []).append(name)
    return found


def goes_on_from(name: Any, stem: Any) -> bool:
    """Tell whether a name extends a stem, as "mmlu_law" does "mmlu". "mmlu_pro" is another benchmark."""
    return bool(re.match(rf"{re.escape(str(stem))}[\W_]+(?![\W_]|(?i:pro|plus|redux)(?![a-z]))", str(name)))


def _is_whole(column: pd.Series) -> bool:
    return bool((column.dropna() % 1 == 0).all())


def is_mean_of(column: pd.Series, parts: pd.DataFrame, tolerance: float) -> bool:
    complete = column.notna() & parts.notna().all(axis=1)
    if complete.sum() < LEAST_MODELS:
        return False
    mean = parts[complete].mean(axis=1)
    gap = column[complete] - mean
    gaps = parts[complete].sub(mean, axis=0)
    return bool(gap.std() < tolerance * gaps.std().median() - 1e-9 and abs(gap.mean()) <= gaps.abs().mean().mean())


def _is_named_a_summary(name: Any, own: list[str], spelt: dict[Any, list[str]]) -> bool:
    """Tell whether a name is a summary's, such as "Mean win rate". "MMLU average" is one only beside MMLU's parts."""
    subject = set(own) - SUMMARIES - QUALIFIERS
    if not subject:
        return bool(SUMMARIES & set(own)) or (own in (["score"], ["win"]) and len(spelt) > 2)
    parts = (other for other, theirs in spelt.items() if other != name and subject <= set(theirs))
    return bool(AVERAGES & set(own)) and len(list(parts)) > 1
