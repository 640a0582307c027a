"""Finding questions that some rows skipped: columns that are missing in every row at some levels of another."""

from collections.abc import Iterator

import numpy as np

from mf_core.base import Floats, Mask, Timeline, counted, listing, warn

from .._schema.columns import Labels, Numbers
from .._schema.schema import Schema, Skip

MOST_LEVELS = 20
LEAST_ROWS = 10
FALSE_ALARMS = 1e-4  # the chance of finding a skip where gaps fall at random
MOST_NAMED = 3
LEAST_SHARE = 0.5  # a skip with less of its column's gaps is often just the far end of a trend in who answers


def choose_skips(
    schema: Schema, codes: Floats, timeline: Timeline | None, fill: bool | None, spelling: tuple[str, str]
) -> list[Skip]:
    """Return the skips whose gaps are to stay, and warn unless the user has said whether to `fill` them.

    `spelling` says how the user writes yes and no.
    """
    found = [] if fill else list(_find_skips(schema, codes, timeline))
    if fill is not None:
        return found
    gaps = np.isnan(codes)
    explained = (skipped_cells(found, codes) & gaps).sum(0) > LEAST_SHARE * gaps.sum(0)
    left = [skip for skip in found if explained[skip[0]] and not schema.for_a_model]
    yes, no = spelling
    if left:
        warn(f"left as gaps, since they look skipped on purpose: {_describe(schema, codes, left)}. {yes} fills them")
    if filled := [skip for skip in found if skip not in left]:
        warn(f"filled, though they may be skipped on purpose: {_describe(schema, codes, filled)}. {no} leaves them")
    return left


def skipped_cells(skips: list[Skip], codes: Floats) -> Mask:
    """Mark the cells whose row skips their column."""
    cells = np.zeros(codes.shape, bool)
    for index, gate, levels in skips:
        cells[:, index] |= np.isin(codes[:, gate], levels)
    return cells


def _find_skips(schema: Schema, codes: Floats, timeline: Timeline | None) -> Iterator[Skip]:
    gaps = np.isnan(codes)
    named = {*schema.where, *schema.derived}
    asked = [i for i in np.flatnonzero(gaps.sum(0) >= LEAST_ROWS).tolist() if i not in named and not gaps[:, i].all()]
    asked = [index for index in asked if not schema.passes(index)]
    gates = list(_gates(schema, codes)) if asked else []
    tests = len(asked) * sum(len(levels) for _, levels in gates)
    for gate, levels in gates:
        at = codes[:, gate] == levels[:, None]
        rows = at.sum(1, keepdims=True)
        missing = at.astype(np.float32) @ gaps[:, asked]
        rates = missing.sum(0) / rows.sum()
        empty = (missing == rows) & np.array([[not _is_outage(own, timeline)] for own in at])
        sure = empty & (rows >= LEAST_ROWS) & (tests * rates**rows < FALSE_ALARMS)
        for place in np.flatnonzero(sure.any(0)):
            yield asked[place], gate, levels[empty[:, place]].tolist()


def _is_outage(rows: Mask, timeline: Timeline | None) -> bool:
    """Tell whether these rows are one unbroken stretch of a series, such as a month, which its neighbours can fill."""
    if timeline is None:
        return False
    others = timeline.time[~rows]
    return not ((timeline.time[rows].min() <= others) & (others <= timeline.time[rows].max())).any()


def _gates(schema: Schema, codes: Floats) -> Iterator[tuple[int, Floats]]:
    for index, (column, cells) in enumerate(zip(schema.columns, codes.T, strict=True)):
        if (
            isinstance(column, Labels | Numbers)
            and 1 < len(levels := np.unique(cells[~np.isnan(cells)])) <= MOST_LEVELS
        ):
            yield index, levels


def _describe(schema: Schema, codes: Floats, skips: list[Skip]) -> str:
    """Name the first few columns, each with the gate that accounts for the most of its gaps."""
    counts = [int(np.isin(codes[:, gate], levels).sum()) for _, gate, levels in skips]
    widest = {skip[0]: (count, skip) for count, skip in sorted(zip(counts, skips, strict=True))}
    parts = []
    for _, (count, (index, gate, levels)) in sorted(widest.items())[:MOST_NAMED]:
        column = schema.columns[gate]
        values = [
            column.levels[int(level)] if isinstance(column, Labels) else level if level % 1 else int(level)
            for level in levels
        ]
        parts.append(
            f"{schema.names[index]!r} in all {count:,} rows where {schema.names[gate]!r} is {listing(values, 3)}"
        )
    more = len(widest) - MOST_NAMED
    return "; ".join(parts + [f"and {counted(more, 'more column')}"] * (more > 0))
