"""The `table` adapter: any file, filled as the imputer fills a frame."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError, InputWarning
from mf_core.plugins import Estimate, Settings

from ._columns import Numbers, Passed, Times
from ._designs import MOST_ROWS, Table
from ._engine import Engine
from ._schema import Rules, Schema

OPTIONS = {
    "categorical": "columns to treat as labels, as a,b",
    "passthrough": "columns to neither use nor fill, as a,b",
    "bounds": "limits on the fills, as age:0:120,debt:0:",
}


def fit(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A function that fills rows against `frame`."""
    schema = _infer(frame, options)
    engine = Engine(schema.columns, schema.read(frame), settings)

    def fill(rows: pd.DataFrame) -> pd.DataFrame:
        codes = schema.read(rows)
        return schema.write(rows, codes, engine.point(codes))

    return fill


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    return fit(frame, options, settings)(frame)


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Table:
    schema = _infer(frame, options)
    used = [index for index, column in enumerate(schema.columns) if not isinstance(column, Passed)]
    if len(frame) > MOST_ROWS:
        warnings.warn(
            f"each hold-out uses a random {MOST_ROWS:,} of the {len(frame):,} rows", InputWarning, stacklevel=2
        )
    return Table(schema.read(frame)[:, used], [schema.columns[index] for index in used])


def predict(given: Table, settings: Settings) -> Estimate:
    """Within bounds but not rounded, since the baselines are not."""
    engine = Engine(given.columns, given.codes, settings)
    limits = np.array(
        [(c.low, c.high) if isinstance(c, Numbers | Times) else (-np.inf, np.inf) for c in given.columns]
    ).T
    answers = engine.point(given.codes), *engine.interval(given.codes, 0.9)
    return Estimate(*(np.where(np.isnan(given.codes), answer.clip(*limits), given.codes) for answer in answers))


def _infer(frame: pd.DataFrame, options: Mapping[str, str]) -> Schema:
    names = {str(name): name for name in frame.columns}

    def listed(option: str) -> list[Any]:
        text = options.get(option, "")
        return [names[text]] if text and text in names else [names.get(n, n) for n in _items(text)]

    bounds = {}
    for item in _items(options.get("bounds", "")):
        if item.count(":") < 2:
            raise InputError(f"bounds takes COLUMN:LOW:HIGH, with a side left empty if it is open; got {item!r}")
        name, low, high = item.rsplit(":", 2)
        bounds[names.get(name, name)] = (low or None, high or None)
    # A file does not say what its empty column would hold, so zeros there would be invented.
    empty = [name for name, cells in frame.items() if cells.isna().all()]
    schema = Schema.infer(frame, Rules(listed("categorical"), listed("passthrough") + empty, bounds))
    if empty:
        message = f"passed through, because nothing is observed there: {', '.join(map(repr, empty))}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return schema


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
