"""Noticing questions that were never asked of some rows."""

import keyword
from collections.abc import Iterator

import numpy as np

from mf_core.base import Floats, counted, warn

from .._schema.columns import Labels, Numbers
from .._schema.schema import Schema

MOST_LEVELS = 20
LEAST_ROWS = 10
FALSE_ALARMS = 1e-4  # the chance of a warning where gaps fall at random


def warn_of_skips(schema: Schema, codes: Floats, remedy: str) -> None:
    """Warn once of the columns that are missing in every row at some level of another. `remedy` is a template."""
    gaps = np.isnan(codes)
    named = {*schema.where, *schema.derived}
    asked = [i for i in np.flatnonzero(gaps.sum(0) >= LEAST_ROWS).tolist() if i not in named and not gaps[:, i].all()]
    asked = [index for index in asked if not schema.passes(index)]
    gates = list(_gates(schema, codes)) if asked else []
    tests = len(asked) * sum(len(levels) for _, levels in gates)
    found: dict[int, tuple[int, int, Floats]] = {}
    for gate, levels in gates:
        at = (codes[:, gate] == levels[:, None]).astype(np.float32)
        rows, missing = at.sum(1, keepdims=True), at @ gaps[:, asked]
        rates = missing.sum(0) / rows.sum()
        exact = (missing == rows) & (rows >= LEAST_ROWS) & (tests * rates**rows < FALSE_ALARMS)
        for place in np.flatnonzero(exact.any(0)):
            skipped = exact[:, place]
            if (count := int(rows[skipped].sum())) > found.get(asked[place], (0,))[0]:
                found[asked[place]] = count, gate, levels[skipped]
    if not found:
        return
    cases = [(schema.names[i], count, *_spelt(schema, gate, levels)) for i, (count, gate, levels) in found.items()]
    shown = "; ".join(
        f"{name!r} in all {counted(count, 'row')} where {gate} in {at}" for name, count, gate, at in cases[:3]
    )
    more = f"; and {counted(len(cases) - 3, 'more column')}" * (len(cases) > 3)
    name, _, spelt, at = cases[0]
    warn(
        f"gaps follow another column exactly: {shown}{more}, so those fills are guesses. "
        f"If the question was not asked, give {remedy.format(column=name, condition=f'{spelt} not in {at}')}"
    )


def _gates(schema: Schema, codes: Floats) -> Iterator[tuple[int, Floats]]:
    for index, (column, cells) in enumerate(zip(schema.columns, codes.T, strict=True)):
        if (
            isinstance(column, Labels | Numbers)
            and 1 < len(levels := np.unique(cells[~np.isnan(cells)])) <= MOST_LEVELS
        ):
            yield index, levels


def _spelt(schema: Schema, gate: int, levels: Floats) -> tuple[str, str]:
    name, column = str(schema.names[gate]), schema.columns[gate]
    if isinstance(column, Labels):
        values = [column.levels[int(level)] for level in levels]
    else:
        values = [level if level % 1 else int(level) for level in levels.tolist()]
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`", repr(values)
