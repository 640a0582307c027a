"""Imputations of rows in time: paths, and one value for each subject in a column that never changes."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from mf_core import Completion
from mf_core.base import Floats, Mask

from .._bounds import Bounds
from .._corrections import chance_below
from .._draws import Drawer, drawer
from .._filler import CodeFiller, pick
from .._shifts import Shifts, shifted
from .._support import Support
from .filler import SeriesFiller


def path_drawer(filler: SeriesFiller, columns: Mask, bounds: Bounds, shifts: Shifts, rng: Generator) -> Drawer:
    """Return what draws one imputation of rows in time. A cell that is copied from its subject is not shifted."""
    supports = {index: Support.infer(filler.columns[index], filler.screened[:, index]) for index in filler.measures}

    def draw(codes: Floats, gaps: Mask) -> Floats:
        copied = filler.subjects.copied(codes, filler.timeline)
        gaps = gaps & np.isnan(copied)
        if not filler.has_gaps(copied):
            return filler.start(copied)
        completion = filler.complete(copied)
        drawn, levels = filler.start(copied), ndtr(filler.paths(copied, rng))
        for index in filler.labels:
            at, shift = gaps[:, index], shifts.get(index, 0.0)
            odds = filler.chances(completion, index)[at] * np.exp(shift - np.max(shift))
            drawn[at, index] = pick(odds / odds.sum(1, keepdims=True), levels[at, index])
        for now in bounds.turns(gaps & np.isin(np.arange(codes.shape[1]), filler.measures)):
            drawn[now] = _numbers(filler, completion, supports, levels, *bounds.at(drawn))[now]
        for index in shifts.keys() & set(filler.measures):
            at = gaps[:, index]
            drawn[at, index] = shifted(filler.columns[index], drawn[at, index], shifts[index], rng)
        return filler.settled(drawn, copied, partial(_of_subjects, filler, shifts, int(rng.integers(2**32))))

    return draw


def _numbers(
    filler: CodeFiller, completion: Completion, supports: dict[int, Support], levels: Floats, low: Floats, high: Floats
) -> Floats:
    """Each at its level in the part of its law within bounds. A spike at zero takes all that falls below it."""
    ends = np.zeros((2, *levels.shape))
    spikes = {}
    for index, support in supports.items():
        spikes[index] = support.spike & (low[:, index] == 0)
        low[:, index], high[:, index] = least, most = support.within(low[:, index], high[:, index])
        ends[..., index] = np.where(spikes[index], -np.inf, support.edges(least)[0]), support.edges(most)[1]
    below, above = (chance_below(completion, end[:, filler.used]) for end in ends)
    chosen = below + (above - below) * levels[:, filler.used]
    drawn = filler.widen(completion.quantile(np.nan_to_num(chosen, nan=0.5).clip(1e-12, 1 - 1e-12)))
    for index, support in supports.items():
        values = support.nearest(drawn[:, index]).clip(low[:, index], high[:, index])
        drawn[:, index] = np.where(spikes[index] & (drawn[:, index] < low[:, index] / 2), 0, values)
    return drawn


def _of_subjects(rows: SeriesFiller, shifts: Shifts, seed: int, filler: CodeFiller, table: Floats) -> Floats:
    fixed = rows.subjects.fixed
    gaps = np.isnan(table) & np.isin(np.arange(table.shape[1]), fixed)
    own = {index: shift for index, shift in shifts.items() if index in fixed}
    (rng,) = np.random.default_rng(seed).spawn(1)
    drawn = drawer(filler, np.asarray(gaps.any(0)), Bounds(filler.columns), own, rng)(table, gaps)
    return np.where(gaps, drawn, table)
