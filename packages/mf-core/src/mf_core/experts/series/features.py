"""What the network reads of each cell. Most of it is in units of the drafts' spread there, about their mean."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from ...base import Floats, Indices, Mask, Timeline
from ...network.axial import Cells
from .drafts import Drafts

VERSION = "series-1"
FEATURES, CANDIDATES = 67, 10
STEPS = 32  # rows that the network reads together
REACH = 8.0  # spreads; no candidate for the mean lies further from the drafts
LEAST_SPREAD = 1e-4
PHASE_BINS = 24


@dataclass(frozen=True)
class Inputs:
    """A cell is `centre + unit × what the network says`."""

    cells: Cells  # (stretches, columns, STEPS)
    centre: Floats  # (rows, columns)
    unit: Floats  # (columns,)


def featurise(values: Floats, timeline: Timeline, drafts: Drafts, phases: Floats) -> Inputs:
    centre, spread = drafts.mean, drafts.spread.clip(min=LEAST_SPREAD)
    unit = np.median(spread, 0)
    surprise = (values - centre) / spread
    near = _Nearby(values, timeline)
    mode, column = _describe_columns(values, surprise, near.values[0])
    candidates = [*np.moveaxis(drafts.means, -1, 0), near.line, near.median, *near.values[:2], mode]
    levels = *near.values[2:4], timeline.subject_means(values), np.fmin.reduce(values), np.fmax.reduce(values)
    offsets = [np.nan_to_num((level - centre) / spread) for level in (*candidates, *levels)]
    features = [
        *(np.arcsinh(offset) for offset in offsets),
        *(np.log(drafts.spreads[..., other].clip(min=LEAST_SPREAD) / spread) for other in (0, 2, 3)),
        np.log(spread / unit),
        np.log(unit) / 2,
        np.arcsinh(centre),
        *near.describe(surprise),
        *_volatilities(surprise, centre, timeline, phases),
        *_regrets(values, drafts, spread),
        *column,
    ]
    stacked = np.empty((*values.shape, FEATURES), np.float32)
    for place, feature in zip(range(FEATURES), features, strict=True):
        stacked[..., place] = feature
    shifts = np.dstack(offsets[:CANDIDATES]).clip(-REACH, REACH) * (spread / unit)[..., None]
    parts = (np.arcsinh(surprise), np.nan), (stacked.clip(-8, 8), 0), (shifts, 0), (spread / unit, 1)
    return Inputs(Cells(*(in_stretches(part, padding).float() for part, padding in parts)), centre, unit)


def in_stretches(cells: Floats | Mask | Indices, padding: float = 0) -> torch.Tensor:
    """From (rows, columns, …) to (stretches, columns, STEPS, …)."""
    extra = np.full((-len(cells) % STEPS, *cells.shape[1:]), padding, cells.dtype)
    return torch.from_numpy(np.concatenate([cells, extra])).unflatten(0, (-1, STEPS)).transpose(1, 2)


class _Nearby:
    """The nearest observed cells in the same column and subject: before, after, the second before, and so on."""

    def __init__(self, values: Floats, timeline: Timeline) -> None:
        self.cells = values
        self.rows = list(timeline.neighbours(~np.isnan(values)))
        for further in range(4):
            rows = self.rows[further]
            self.rows.append(np.where(rows < 0, -1, np.take_along_axis(self.rows[further % 2], rows, 0)))
        self.values = [_at(values, rows) for rows in self.rows]
        time = timeline.time / timeline.step
        self.since, self.until = (np.abs(time[rows] - time[:, None]) for rows in self.rows[:2])
        before, after = self.values[:2]
        line = before + (after - before) * (self.since + 1e-9) / (self.since + self.until + 2e-9)
        self.line = np.where(np.isnan(line), np.fmax(before, after), line)
        ranked = np.sort(np.dstack(self.values))
        count = (~np.isnan(ranked)).sum(-1, keepdims=True)
        self.median = np.take_along_axis(ranked, np.dstack([(count - 1) // 2, count // 2]), -1).mean(-1)

    def describe(self, surprise: Floats) -> list[Floats | Mask]:
        before, after, earlier, later = self.values[:4]
        return [
            *(rows < 0 for rows in self.rows[:4]),
            np.log1p(self.since) * (self.rows[0] >= 0) / 2,
            np.log1p(self.until) * (self.rows[1] >= 0) / 2,
            before == after,
            before == earlier,
            after == later,
            *(np.arcsinh(np.nan_to_num(_at(surprise, rows))) for rows in self.rows[:4]),
        ]


def _at(cells: Floats, rows: Indices) -> Floats:
    return np.where(rows < 0, np.nan, np.take_along_axis(cells, rows, 0))


def _describe_columns(values: Floats, surprise: Floats, before: Floats) -> tuple[Floats, list[Floats]]:
    """Each column's commonest value, and its shape."""
    found = []
    for cells, errors, previous in zip(values.T, surprise.T, before.T, strict=True):
        seen = ~np.isnan(cells)
        cells, errors, previous = (part[seen] if seen.any() else np.zeros(1) for part in (cells, errors, previous))
        levels, counts = np.unique(cells, return_counts=True)
        size = np.sqrt(np.mean(errors**2)) + 1e-6
        shares = counts.max() / len(cells), counts[0] / len(cells), np.mean(cells == previous)
        shape = np.mean(cells**3), np.mean((errors / size) ** 3), np.mean(errors), np.median(errors)
        sizes = size, np.median(np.abs(errors)) / size + 1e-2, len(levels) ** 0.3, (len(cells) / 300) ** 0.5
        direction = 3 * (np.mean(cells > previous) - np.mean(cells < previous))
        mode = levels[counts.argmax()] if counts.max() > 2 else np.nan
        found.append([mode, *np.multiply(shares, 2), *np.arcsinh(shape), *np.log(sizes), direction])
    modes, *shapes = np.array(found).T
    return modes, shapes


def _volatilities(surprise: Floats, centre: Floats, timeline: Timeline, phases: Floats) -> list[Floats]:
    """How large the surprises are nearby, in the row, in the subject, at this phase and at this level."""
    seen = ~np.isnan(surprise)
    size = np.nan_to_num(np.abs(surprise)).clip(max=10)
    usual = (size.sum(0) + 0.8) / (seen.sum(0) + 1)
    size, count = size / usual, seen.astype(float)
    in_row = size.sum(1, keepdims=True) - size, count.sum(1, keepdims=True) - count

    def within(labels: Indices) -> tuple[Floats, Floats]:
        keys = labels * size.shape[1] + np.arange(size.shape[1])
        total, number = (np.bincount(keys.ravel(), part.ravel())[keys] - part for part in (size, count))
        return total, number

    angle = np.arctan2(*phases.T) if phases.size else np.zeros(len(size))
    in_subject = within(timeline.spell[:, None])
    sums = [
        *((_around(size, reach), _around(count, reach)) for reach in (2, 8, 40)),
        in_row,
        (_around(in_row[0], 3), _around(in_row[1], 3)),
        in_subject,
        within(((angle / np.pi + 1) / 2 * PHASE_BINS + 0.25).astype(int)[:, None]),
        within(((centre.clip(-3, 4) + 3) * 2).astype(int)),
    ]
    return [
        *(np.log((total + 0.7) / (number + 0.7)) * 2 for total, number in sums),
        in_row[1] / max(size.shape[1] - 1, 1),
        np.log1p(in_subject[1]) / 3,
        np.full(1, timeline.spell[-1] > 0),
    ]


def _regrets(values: Floats, drafts: Drafts, spread: Floats) -> list[Floats]:
    """How each draft does beside their mix, on the column's observed cells and on those nearby."""
    errors = (values[..., None] - np.dstack([drafts.mean, drafts.means])) / spread[..., None]
    losses = np.log1p(np.nan_to_num(errors) ** 2)
    overall, nearby = np.log(losses.sum(0) + 1), np.log(_around(losses, 8) + 1)
    return [*(4 * (overall[:, 1:] - overall[:, :1])).T, *np.moveaxis(2 * (nearby[..., 1:] - nearby[..., :1]), -1, 0)]


def _around(cells: Floats, reach: float) -> Floats:
    """A sum over the rows around each one, which count for less with their distance."""
    return np.asarray(gaussian_filter1d(cells, reach, 0, mode="constant", truncate=2.5) * reach * np.sqrt(2 * np.pi))
