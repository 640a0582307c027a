"""Values that lie beyond a gap from the rest of their column, and whether its own tail could have made them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..base import Floats, Mask, Timeline, counted

GAP = 3.0  # a far value is this many times as far from the middle as any tame value on its side
CLUSTER_GAP = 200.0  # more than a few different values beyond a lesser gap are a cluster, and tame
BULK = 0.75  # the share of the distinct values that lie within a column's `unit` of its middle
SURPRISE = 6.0  # a tail with a power law makes so wide a gap about once in e⁶ columns
LOG_NORMAL_END = 4.5  # standard deviations
TAIL_CELLS = 20  # the furthest tame cells, whose spacing shows how heavy the tail is
PRIOR_CELLS, PRIOR_SPACING = 4, 0.4
LEAST_SPIKE = 2  # the fewest zeros that make a spike
FAR_SURPRISE, CODE_SURPRISE = 8.0, 40.0  # times the usual residual of a panel, for a cell that is suspect already
SWEEPS = 4  # iterations of a panel's median polish
MOST_NAMED = 5
LASTING_CELLS = 3  # so many far cells in a row are a new level; one or two are a glitch
END_CELLS = 5  # so many at the last tame value mark the end of a scale, and not a tail
LEAST_CELLS = 6  # fewer say nothing of where a column ends

# What data systems write for "missing": 99, 999.9, 9998 and the like, of either sign.
_CODES = np.round([10**digits - less for digits in range(2, 13) for less in (3, 2, 1, 0.1, 0.01)], 2)


def looks_like_a_code(values: Floats) -> Mask:
    sizes = np.abs(values).clip(max=1e15).round(2)
    return np.asarray(_CODES[_CODES[:-1].searchsorted(sizes)] == sizes)


@dataclass(frozen=True)
class Extent:
    """Where the tame values of a column lie. Distances are halved, so that none overflows.

    For several columns, each field has one entry a column.
    """

    middle: Floats
    unit: Floats  # a distance
    low: Floats  # the least tame value
    high: Floats
    below: Floats  # the distance past which the lower tail could not have made a value
    above: Floats

    def sizes(self, values: Floats) -> Floats:
        """Return signed distances from the middle, in units."""
        with np.errstate(over="ignore"):
            return ((values / 2 - self.middle / 2) / self.unit).clip(-1e300, 1e300)

    def excess(self, values: Floats) -> Floats:
        """Return how many times as far out each value is as the tame ones on its side."""
        sizes = self.sizes(values)
        return np.abs(sizes) / np.where(sizes < 0, -self.sizes(self.low), self.sizes(self.high)).clip(min=1)

    def implausible(self, values: Floats) -> Mask:
        distances = values / 2 - self.middle / 2
        return (distances < -self.below) | (distances > self.above)

    def coded(self, values: Floats) -> Mask:
        """Mark the usual codes for missing that are far out, or that alone are negative."""
        coded = (self.excess(values) > GAP) | ((values < 0) & (self.low >= 0))
        coded[coded] = looks_like_a_code(values[coded])
        return np.asarray(coded)


def find_extent(cells: Floats, tame: Floats | None = None) -> Extent:
    """Of a column's observed cells; values in `tame` are known to be so.

    The middle and the gaps come from the distinct values, so a code is found however many cells hold it.
    """
    values = np.unique(cells)
    if len(values) > 2 and 0 < (negative := values < 0).sum() == looks_like_a_code(values[negative]).sum():
        values = values[~negative]
    if len(values) < 2 or len(cells) < LEAST_CELLS:
        return _extent(0.0, np.inf, -1.0, 1.0, np.inf, np.inf)  # every size is zero
    plain = values[~looks_like_a_code(values)]
    usual = values[np.abs(values) / GAP <= np.abs(plain).max()] if len(plain) > 1 else values
    middle = usual[len(usual) // 2] / 2 + usual[(len(usual) - 1) // 2] / 2
    unit = max(np.sort(np.abs(usual / 2 - middle / 2))[int(BULK * (len(usual) - 1))], np.finfo(float).tiny)
    distances = values / 2 - middle / 2
    known = np.isin(values, [] if tame is None else tame) | ((values == 0) & ((cells == 0).sum() >= LEAST_SPIKE))
    edges, reaches = [], []
    for sign in (-1, 1):
        side = np.flatnonzero(sign * distances >= 0)[::sign]
        ladder = (sign * distances[side]).clip(min=unit)
        edge = _last_tame(ladder, known[side], len(values))
        further = np.sort(sign * (cells / 2 - middle / 2))
        further = further[(further > 0) & (further <= ladder[edge])]
        edges.append(values[side[edge]])
        skewed = _log_normal_end(cells[(cells > 0) & (cells <= edges[-1])]) / 2 - middle / 2 if sign > 0 else 0
        with np.errstate(over="ignore"):
            tail = max(ladder[edge] * _widest_gap(further), skewed)
        reaches.append(ladder[edge] if (cells == edges[-1]).sum() >= END_CELLS else tail)
    return _extent(middle, unit, *edges, *reaches)


def wild_values(cells: Floats) -> Mask:
    """Mark the wild cells among some on one scale, such as ratings, where nothing could explain a far one."""
    extent = find_extent(cells[~np.isnan(cells)])
    return extent.coded(cells) | ((extent.excess(cells) > GAP) & extent.implausible(cells))


def missing_codes(cells: Floats) -> Mask:
    """Mark the usual codes for a missing value, such as -999, that lie far from the other cells on their scale."""
    return find_extent(cells[~np.isnan(cells)]).coded(cells)


def wild_in_panel(values: Floats, treated: Mask | bool = False) -> Mask:
    """Mark the cells of units × periods that are far from what their unit and their period lead one to expect.

    An effect may be of any size, so `treated` cells are compared with one another, unless they hold a usual code.
    """
    treated = np.broadcast_to(treated, values.shape)
    coded = looks_like_a_code(values)
    far = wild_values(np.where(treated & ~coded, np.nan, values))
    found, counts = np.unique(values[far], return_counts=True)
    repeated = np.isin(values, found[counts > 1])
    surprise = _surprise(np.where(repeated, np.nan, values), treated)
    lone = [wild_values(np.where(part, surprise, np.nan)) for part in (treated, ~treated)]
    suspect = (far & (np.abs(surprise) > FAR_SURPRISE)) | (coded & (np.abs(surprise) > CODE_SURPRISE))
    return repeated | suspect | lone[0] | lone[1]


def lasting(values: Floats, far: Mask, timeline: Timeline) -> Mask:
    """Mark the `far` cells that belong to a change of level: a run of them in one subject's column.

    A run of one value is a stuck code, unless the column usually stays at a value as a price does.
    """
    found = np.zeros(far.shape, bool)
    order = np.lexsort((timeline.time, timeline.subject))
    for column in np.flatnonzero(far.any(0)):
        rows = order[~np.isnan(values[order, column]) & ~looks_like_a_code(values[order, column])]
        cells = pd.DataFrame({"time": timeline.time[rows], "value": values[rows, column], "far": far[rows, column]})
        cells["run"] = (cells.far.ne(cells.far.shift()) | pd.Series(timeline.subject[rows]).diff().ne(0)).cumsum()
        distinct = cells.drop_duplicates()
        steps = (distinct.value[~distinct.far].diff() == 0).mean() > 0.5
        runs = distinct[distinct.far].groupby("run").value.agg(["size", "nunique"])
        levels = runs.index[(runs["size"] >= LASTING_CELLS) & ((runs["nunique"] > 1) | steps)]
        found[rows, column] = cells.run.isin(levels)
    return found


def _surprise(values: Floats, treated: Mask) -> Floats:
    """Return each cell's residual from a median polish, over the usual residual of its unit and its period."""
    left = pd.DataFrame(values / (np.fmax.reduce(np.abs(values), None) or 1))
    left.loc[:, left.mask(treated).count() < 3] = np.nan  # too few to say what is usual
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of lines with no cell
        for axis in (1, 0) * SWEEPS:
            left = left.sub(left.mask(treated).median(axis=axis), axis=1 - axis)
    left = left.where(left.abs() > 1e-12)  # a median's own cell, or rounding
    for axis, share in ((1, 0.5), (0, 0.75)):
        sizes = left.mask(treated).abs().to_numpy()
        counts = (~np.isnan(sizes)).sum(axis, keepdims=True)
        usual = np.take_along_axis(np.sort(sizes, axis), (share * (counts - 1).clip(0)).astype(int), axis)
        overall = pd.Series(sizes.ravel()).quantile(share, interpolation="lower")
        left /= np.broadcast_to(np.fmax(np.where(counts > 1, usual, np.nan), overall), left.shape)
    return left.to_numpy()


def describe_wild(values: Floats, wild: Mask, place: Callable[[int, int], str]) -> str:
    """Return the commonest wild values and their counts. `place` names the value in a row and column, and
    where it is.
    """
    rows, columns = np.nonzero(wild)
    found, first, counts = np.unique(values[wild], return_index=True, return_counts=True)
    parts = [
        place(rows[first[n]], columns[first[n]])
        + (f" and in {counted(counts[n] - 1, 'more cell')}" * int(counts[n] > 1))
        for n in np.argsort(-counts, kind="stable")[:MOST_NAMED]
    ]
    more = f"; and {counted(len(found) - MOST_NAMED, 'more value')}" if len(found) > MOST_NAMED else ""
    return "; ".join(parts) + more


def _extent(*fields: float) -> Extent:
    return Extent(*map(np.asarray, fields))


def _last_tame(ladder: Floats, known: Mask, distinct: int) -> int:
    """Return the last rung before a gap. `ladder` holds one side's ascending distances."""
    beyond = np.arange(len(ladder) - 1, 0, -1)
    gap = np.where(beyond <= max(3, distinct // 100), GAP, CLUSTER_GAP)
    jumps = (ladder[1:] / gap > ladder[:-1]) & (known[::-1].cumsum()[::-1][1:] == 0)
    return int(jumps.argmax()) if jumps.any() else len(ladder) - 1


def _log_normal_end(positive: Floats) -> float:
    """Return a value that a log-normal distribution like the upper half of these would all but never pass."""
    logs = np.log(np.unique(positive))
    if len(logs) < LEAST_CELLS:
        return 0.0
    middle = np.median(logs)
    spread = np.sqrt(np.mean((logs[logs >= middle] - middle) ** 2))
    return float(np.exp(min(700, middle + LOG_NORMAL_END * (1 + PRIOR_CELLS / len(logs)) * spread)))


def _widest_gap(distances: Floats) -> float:
    """Return the ratio by which this tail's next value could outrun its last, from Hill's estimate and that one's
    error.
    """
    top = np.log(distances[-1 - min(TAIL_CELLS, len(distances) // 2) :])
    cells = len(top[1:]) + PRIOR_CELLS
    return float(np.exp((np.sum(top - top[:1]) + PRIOR_CELLS * PRIOR_SPACING) * np.expm1(SURPRISE / cells)))
