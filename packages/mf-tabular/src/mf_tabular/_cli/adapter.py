"""The `table` adapter: any file, filled as the imputer fills a frame."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import click
import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import warn
from mf_core.frames import as_typed, switched_on
from mf_core.plugins import Analysis, Estimate, Settings

from .._evaluation.designs import MOST_ROWS, Table
from .._fill.filler import IN_A_FILE, CodeFiller, wild_warning
from .._fill.timing import Timing
from .._imputer.answers import Answers, FrameAnswers
from .._schema.columns import Numbers, Passed, Times
from .._schema.names import extreme_columns
from .._schema.schema import Rules, Schema
from .precision import Precision

WITH_WILD = ", with wild values"
OPTIONS = {
    "categorical": "columns to treat as labels, as a,b",
    "passthrough": "columns to neither use nor fill, as a,b",
    "bounds": "limits on the fills, as age:0:120,debt:0:,end:start:",
    "where": "fill a column only where an expression holds, as 'reason:left == 1;packs:smokes'",
    "derived": "compute a column from the filled row, as 'bmi:kg / m**2;net:gross - tax'",
    "circular": "columns of angles with the length of a turn, as wind:360,hour:24; leave it empty for plain numbers",
    "fill_skipped": "yes or no: whether to fill questions that some rows seem to skip on purpose",
    "keep_extremes": "columns whose far values are real, as a,b",
}


def analyse(
    frame: pd.DataFrame,
    options: Mapping[str, str],
    settings: Settings,
    timing: Timing | None = None,
    past_only: bool = False,
) -> Analysis:
    """Fit on `frame`, and return what answers for any rows or, with a `timing`, for the frame's own."""
    schema = _infer(frame, options, timing)
    fitted = Answers.of(frame, schema, settings, _extremes(frame, options), timing, past_only)
    filler = fitted.filler
    precision = Precision(schema, fitted.observed, fitted.censoring.fitted.cells.sum(0))
    fitted = replace(fitted, rounding=precision.round, coded=precision.levels.keys())
    fill_skipped = switched_on(options, "fill_skipped") if "fill_skipped" in options else None
    fitted = fitted.checked(frame, fill_skipped, ("--set fill_skipped=yes", "--set fill_skipped=no"))
    treatment = {name: precision.describe(index) for index, name in enumerate(schema.names)}
    for index in {index for index, _, _ in fitted.schema.skips}:
        treatment[schema.names[index]] += ", skipped by some rows"
    if timing:
        treatment |= {name: "the time" if name == timing.time else "the subject" for name in timing.keys(frame)}
    said: set[str] = set()

    def read(rows: pd.DataFrame) -> FrameAnswers:
        answers = fitted.to(rows, said)
        if answers.wild.any():
            answers.warn_once("wild", wild_warning(rows, answers.codes, answers.wild, IN_A_FILE))
        for name in rows.columns[answers.wild.any(0)]:  # the closing table tells of those in a stream's later chunks
            treatment[name] = treatment[name].removesuffix(WITH_WILD) + WITH_WILD
        return answers

    def interval(rows: pd.DataFrame, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        ranged = [index for index in filler.used if index in filler.measures or filler.labels[index].ordered]
        low, high = read(rows).interval(level)
        return low.iloc[:, ranged], high.iloc[:, ranged]

    return Analysis(
        lambda rows: read(rows).point(),
        treatment,
        lambda rows, count: read(rows).draws(count),
        interval,
    )


def fit(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return analyse(frame, options, settings).fill


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    return fit(frame, options, settings)(frame)


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Table:
    if len(frame) > MOST_ROWS:
        click.echo(f"Each hold-out uses a random {MOST_ROWS:,} of the {len(frame):,} rows.", err=True)
    return as_table(frame, options)


def as_table(frame: pd.DataFrame, options: Mapping[str, str], timing: Timing | None = None) -> Table:
    schema = _infer(frame, options, timing)
    used = [index for index, column in enumerate(schema.columns) if not isinstance(column, Passed)]
    codes = schema.read(frame)
    keep_extremes = _extremes(frame, options)
    wild = CodeFiller(schema.columns, codes, Settings("draft", "cpu"), keep_extremes).wild(codes)
    if wild.any():
        warn(wild_warning(frame, codes, wild, IN_A_FILE))
    # The metrics and the baselines take angles for plain numbers.
    columns = [replace(c, period=0.0) if isinstance(c := schema.columns[index], Numbers) else c for index in used]
    return Table(np.where(wild, np.nan, codes)[:, used], columns, np.flatnonzero(np.isin(used, keep_extremes)).tolist())


def predict(given: Table, settings: Settings) -> Estimate:
    return estimate(given, CodeFiller(given.columns, given.codes, settings, given.keep_extremes))


def estimate(given: Table, filler: CodeFiller) -> Estimate:
    """Return the fills and their 90% intervals: within bounds, but not rounded, since the baselines are not."""
    limits = np.array(
        [(c.low, c.high) if isinstance(c, Numbers | Times) else (-np.inf, np.inf) for c in given.columns]
    ).T
    answers = filler.point(given.codes), *filler.quantiles(given.codes, np.array([0.05, 0.95]))
    return Estimate(*(np.where(np.isnan(given.codes), answer.clip(*limits), given.codes) for answer in answers))


def _infer(frame: pd.DataFrame, options: Mapping[str, str], timing: Timing | None) -> Schema:
    bounds = {}
    for item in _items(options.get("bounds", "")):
        if item.count(":") < 2:
            raise InputError(f"bounds takes COLUMN:LOW:HIGH, with a side left empty if it is open; got {item!r}")
        name, low, high = item.rsplit(":", 2)
        bounds[as_typed(frame.columns, name)] = (low or None, high or None)
    circular = {}
    for item in _items(options.get("circular", "")):
        if not (found := re.fullmatch(r"(.+):(\d+\.?\d*)?", item)):
            raise InputError(f"circular takes COLUMN:TURN, such as wind:360; got {item!r}")
        circular[as_typed(frame.columns, found[1])] = found[2] and float(found[2])
    where, derived = (_expressions(frame, options.get(option, ""), option) for option in ("where", "derived"))
    categorical, passed = (named_columns(frame, options.get(option, "")) for option in ("categorical", "passthrough"))
    categorical += [name for name in frame.attrs.get("labelled", []) if name not in bounds]
    passed += timing.keys(frame) if timing else []
    return Schema.infer(frame, Rules(categorical, passed, bounds, None, where, derived, circular))


def _expressions(frame: pd.DataFrame, text: str, option: str) -> dict[Any, str]:
    expressions = {}
    for item in re.findall(r"""(?:'[^']*'|"[^"]*"|`[^`]*`|[^;])+""", text.strip()):
        name = max((name for name in map(str, frame) if item.lstrip().startswith(f"{name}:")), key=len, default=None)
        if ":" not in item:
            raise InputError(f"{option} takes COLUMN:EXPRESSION, with semicolons between several; got {item!r}")
        name = name or item.partition(":")[0].strip()
        expressions[as_typed(frame.columns, name)] = item.lstrip()[len(name) :].partition(":")[2].strip()
    return expressions


def _extremes(frame: pd.DataFrame, options: Mapping[str, str]) -> list[int]:
    return extreme_columns(frame.columns.tolist(), named_columns(frame, options.get("keep_extremes", "")))


def named_columns(frame: pd.DataFrame, text: str) -> list[Any]:
    return [as_typed(frame.columns, name) for name in ([text] if text and text in map(str, frame) else _items(text))]


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
