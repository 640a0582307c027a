"""Hold-outs of rows in time, and the interpolations that a user would run instead."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import Floats, Grid, Mask, Timeline
from mf_core.engine import cells_to_hide
from mf_core.plugins import Case, Estimate

from .designs import Table

MOST_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class Series(Table):
    """A table of rows in time, in order of subject and time."""

    timeline: Timeline
    past_only: bool = False


def own_gaps(series: Series, rng: Generator) -> Mask:
    """Hide the series' own gaps, moved in time."""
    return cells_to_hide(Grid.of(series.codes), int(rng.integers(2**32)), rng.uniform(0.1, 0.9, 6))


def points(series: Series, rng: Generator) -> Mask:
    return rng.random(series.codes.shape) < 0.2


def outages(series: Series, rng: Generator) -> Mask:
    """Hide runs in one column."""
    return _runs(series.codes.shape, 0.15, _longest(series), rng)


def blackouts(series: Series, rng: Generator) -> Mask:
    """Hide runs of whole rows."""
    return _runs((len(series.codes), 1), 0.1, max(1, _longest(series) // 4), rng).repeat(series.codes.shape[1], 1)


def _longest(series: Series) -> int:
    return int(np.clip(np.bincount(series.timeline.spell).mean() / 20, 3, 48))


def _runs(shape: tuple[int, ...], share: float, longest: int, rng: Generator) -> Mask:
    lengths = rng.integers(1, longest + 1, shape) * (rng.random(shape) < 2 * share / (longest + 1))
    rows = np.arange(shape[0])[:, None]
    return np.asarray(np.maximum.accumulate(rows + lengths) > rows)


def cases(hide: Callable[[Series, Generator], Mask], series: Series, rng: Generator) -> Iterator[Case]:
    """Yield up to three hold-outs; fewer of a longer series."""
    observed = ~np.isnan(series.codes)
    for _ in range(int(np.clip(6000 // series.codes.size, 1, 3))):
        hidden = observed & hide(series, rng)
        hidden &= (observed & ~hidden).sum(0) >= 2
        if series.past_only:  # a gap with no past has no answer
            hidden &= series.timeline.time[:, None] > np.where(
                observed & ~hidden, series.timeline.time[:, None], np.inf
            ).min(0)
        if hidden.any():
            yield Case(
                replace(series, codes=np.where(hidden, np.nan, series.codes)), np.where(hidden, series.codes, np.nan)
            )


def interpolate(series: Series, seed: int) -> Estimate:
    """Fill by straight lines within each subject, and a label by the nearest one."""
    timeline, time = series.timeline, series.timeline.time[:, None]
    rows = timeline.neighbours(~np.isnan(series.codes))
    before, after = (np.where(row < 0, np.nan, np.take_along_axis(series.codes, row, 0)) for row in rows)
    since, until = (np.abs(timeline.time[row] - time) + 1e-9 for row in rows)
    share = np.where(series.is_label, since > until, since / (since + until))
    line = before + (after - before) * share
    return _estimate(series, np.where(np.isnan(line), np.fmax(before, after), line))


def carry_forward(series: Series, seed: int) -> Estimate:
    return _estimate(series, pd.DataFrame(series.codes).groupby(series.timeline.spell).ffill().to_numpy())


def _estimate(series: Series, fills: Floats) -> Estimate:
    """Return the fills, with the column's mean or commonest label where the subject has no cell to go by."""
    cells = pd.DataFrame(series.codes)
    usual = np.where(series.is_label, cells.mode().iloc[0], cells.mean())
    return Estimate(cells.fillna(pd.DataFrame(fills)).fillna(pd.Series(usual)).to_numpy())


DESIGNS = {"own-gaps": own_gaps, "points": points, "outages": outages, "blackouts": blackouts}
BASELINES = {"interpolation": interpolate, "last value": carry_forward}
