"""Telling a wrong cell from a large row, and bringing both within the range that the experts can read.

A cell beyond a gap in its column is one of three things:

- part of a large row, if another cell of the row is extreme with it, or if it is plausible and its row holds no
  related cell. The row is shrunk in the columns that grow
  together, and the answers there are stretched again;
- wild, if it is a usual code, if the column's tail could not have made it, or if closely related cells
  contradict it or are all missing. It counts as missing;
- the end of a long tail. One such cell would set its column's scale, so no fill reads it.

A far value that repeats is tame if its rows explain it.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from ..base import Floats, Grid, Mask, RowIndex, shuffled_rows
from .wild import GAP, Extent, find_extent, wild_in_panel

SAMPLE_ROWS = 2048  # the most rows on which the columns' correlations are measured
# Correlations from which a column can support a far cell, contradict it, and grow in step with it.
RELATED, CLOSE, PROPORTIONAL = 0.5, 0.7, 0.85
CONSENSUS = 0.25  # a row is as large as three in four of its related cells say
SOLE_REACH = 10.0  # with no related cell to support it, a cell may enlarge its row up to this many times the tame range
EXTREME = 2.0  # a cell this many of its column's units out can support a far one
ORDINARY = 0.85  # cells within this quantile, from either end, are ordinary
LEANING, APART = 0.7, 1.8  # normal scores by which rows stand toward their value's end, or out in any column
SURE = 2.6  # standard errors by which rows must lean toward a repeated value to explain it


@dataclass(frozen=True)
class Screened:
    """Rows as the experts read them. A cell is `middle + stretch × (tame − middle)`, about its column's middle."""

    tame: Floats  # NaN at gaps, and at the cells that no fill reads
    wild: Mask
    stretch: Floats | None  # None where no row is large
    middle: Floats | float = 0.0


class Screen:
    def __init__(self, grid: Grid, keep_extremes: Mask | bool = False) -> None:
        """No cell is wild in the columns that `keep_extremes` marks. Labels are kept, and can explain a far number."""
        self._indicators = grid.indicators
        self._values = values = grid.expanded.values
        self._groups = grid.expanded.groups
        self._kept = (grid.indicators.is_label | keep_extremes)[grid.indicators.sources]
        extents = [find_extent(column[~np.isnan(column)]) for column in values.T]
        self.extent = _joined(extents)
        self._codes: list[float] = []  # the far values that repeat, and that their rows do not explain
        self._relations: dict[int, Floats] = {}
        for column, tame in self._judge_repeats().items():
            extents[column] = find_extent(values[~np.isnan(values[:, column]), column], np.array(tame))
        self.extent = _joined(extents)

    def __call__(self, rows: Floats) -> Screened:
        """Screen some rows. What becomes of each depends on that row alone."""
        is_label, starts = self._indicators.is_label, self._indicators.starts
        tame, wild, stretch = self._screen(self._indicators.expand(rows))
        stretch = None if stretch is None else np.where(is_label, 1, stretch[:, starts])
        return Screened(np.where(is_label, rows, tame[:, starts]), wild[:, starts], stretch, self.extent.middle[starts])

    def _screen(self, rows: Floats) -> tuple[Floats, Mask, Floats | None]:
        extent = self.extent
        excess, coded = extent.excess(rows), extent.coded(rows)
        coded = (coded | ((excess > GAP / 2) & np.isin(rows, self._codes))) & ~self._kept
        if not (coded | (excess > 1)).any():
            return rows, coded, None
        sizes = np.where(coded, np.nan, extent.sizes(rows))
        far = (excess > GAP) & ~coded
        wild = coded.copy()
        unread = coded.copy()
        stretch = np.ones(rows.shape)
        for column in np.flatnonzero(((excess > 1) & ~coded).any(0)).tolist():
            at = np.flatnonzero((excess[:, column] > 1) & ~coded[:, column])
            relation = self._relation(column)
            own = sizes[at, column, None]
            strength = np.abs(relation)
            side = np.sign(relation) * np.sign(own)  # where each cell would agree
            others = np.where(self._groups == self._groups[column], np.nan, sizes[at])
            agreement = np.where(strength >= RELATED, others * side, np.nan)
            extreme = np.where(far[at], np.abs(others), agreement) >= np.sqrt(np.abs(own)).clip(min=EXTREME)
            large = extreme.any(1) | self._kept[column]
            doubtful = extent.implausible(rows[at])[:, column] | self._contradict(others, side, strength)
            sole_guide = np.isnan(agreement).all(1) & (strength[self._groups != self._groups[column]] >= CLOSE).any()
            large |= sole_guide & ~doubtful & (excess[at, column] <= SOLE_REACH)
            unread[at, column] = far[at, column] & ~large
            wild[at, column] = unread[at, column] & (doubtful | sole_guide)
            said = np.nanquantile(np.log(np.hstack([np.abs(own), agreement]).clip(min=1)), CONSENSUS, 1)
            factor = (excess[at, column] * np.exp(said) / np.abs(own[:, 0])).clip(1, excess[at, column])
            growth = ((strength - RELATED) / (PROPORTIONAL - RELATED)).clip(0, 1)
            stretch[at[large]] = np.maximum(stretch[at[large]], factor[large, None] ** growth)
        shrunk = np.where(stretch > 1, extent.middle + (rows / 2 - extent.middle / 2) / stretch * 2, rows)
        tame = np.where(extent.excess(shrunk) > GAP, shrunk.clip(extent.low, extent.high), shrunk)
        return np.where(unread, np.nan, tame), wild, stretch if (stretch > 1).any() else None

    def _judge_repeats(self) -> dict[int, list[float]]:
        """Return the far values that repeat and are tame, by column. The others become codes."""
        values, tame = self._values, defaultdict(list)
        far = self.extent.excess(values) > GAP
        coded = self.extent.coded(values)
        for column in np.flatnonzero((far | coded).sum(0) > 1).tolist():
            cells = values[:, column]
            found, counts = np.unique(cells[(far | coded)[:, column]], return_counts=True)
            for value in found[counts > 1]:
                holders = cells == value
                negative_code = value < 0 <= self.extent.low[column] and coded[holders, column].all()
                others = np.where((values == value) | coded, np.nan, values)
                if self._kept[column] or (not negative_code and self._explained(column, holders, others)):
                    tame[column].append(value)
                elif coded[holders, column].all() or not _continues(np.unique(cells[~np.isnan(cells)]), value):
                    self._codes.append(value)
                elif holders.sum() > 2:
                    tame[column].append(value)
        return tame

    def _explained(self, column: int, holders: Mask, others: Floats) -> bool:
        """Tell whether the rows that hold a value stand toward its end of the column, or apart in another column."""
        seen = ~np.isnan(self._values[:, column])
        cells = self._values[seen, column]
        holders = holders[seen]
        scores = _normal_scores(others[seen][:, self._groups != self._groups[column]])
        own = _normal_scores(cells[~holders, None])[:, 0]
        known = scores[~holders]
        slopes = np.linalg.solve(known.T @ known + 10 * np.eye(known.shape[1]), known.T @ own)
        toward = scores @ slopes * np.sign(cells[holders][0] - self.extent.middle[column])
        error = np.sqrt(1 / holders.sum() + 1 / len(known))
        leaning = (toward[holders].mean() - toward[~holders].mean()) / (toward[~holders].std() + 1e-9)
        apart = np.abs(scores[holders].mean(0) - known.mean(0)) / (known.std(0) + 0.1)
        surely = -ndtri(0.001 / max(1, len(apart)))
        if leaning > max(LEANING, SURE * error) and toward[~holders].std() > RELATED / 2:
            return True
        return bool((apart > max(APART, surely * error)).any() and holders.sum() > 2)

    def _contradict(self, sizes: Floats, side: Floats, strength: Floats) -> Mask:
        """Mark the rows that hold a closely related cell, and no related one that lies far to its `side`."""
        low, high = self._ordinary_range
        agreeing = np.where(side > 0, sizes > high, sizes < low) & (strength >= RELATED)
        return np.asarray((~np.isnan(sizes) & (strength >= CLOSE)).any(1) & ~agreeing.any(1))

    @cached_property
    def _ordinary_range(self) -> Floats:
        return pd.DataFrame(self._sample).quantile([1 - ORDINARY, ORDINARY]).to_numpy()

    def _relation(self, column: int) -> Floats:
        """Return the column's correlation with each, over the tame cells, shrunk where those are few."""
        if column not in self._relations:
            both = np.ma.masked_invalid(self._sample + 0 * self._sample[:, [column]])
            own = np.ma.masked_invalid(0 * self._sample + self._sample[:, [column]])
            both, own = both - both.mean(0), own - own.mean(0)
            found = (both * own).sum(0) / np.ma.sqrt((both**2).sum(0) * (own**2).sum(0))
            relation = found.filled(0) * (1 - 3 / both.count(0).clip(min=3))
            relation[column] = 1
            self._relations[column] = relation
        return self._relations[column]

    @cached_property
    def _sample(self) -> Floats:
        values, extent = self._values, self.extent
        sizes = np.where((extent.excess(values) > 1) | extent.coded(values), np.nan, extent.sizes(values))
        return sizes if len(sizes) <= SAMPLE_ROWS else sizes[shuffled_rows(sizes, 0)[:SAMPLE_ROWS]]


class PanelScreen:
    """The screen of a matrix of units × periods. New rows are judged together with the fitted ones."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._rows = RowIndex(values)
        self._wild = wild_in_panel(values)

    def __call__(self, rows: Floats) -> Screened:
        places = self._rows.find(rows)
        wild = self._wild[places]
        if (new := places < 0).any():
            wild[new] = wild_in_panel(np.concatenate([self._values, rows[new]]))[len(self._values) :]
        return Screened(np.where(wild, np.nan, rows), wild, None)


def _joined(extents: list[Extent]) -> Extent:
    return Extent(*np.array([[*vars(extent).values()] for extent in extents]).T)


def _continues(distinct: Floats, value: float) -> bool:
    """Tell whether a column's levels spread so fast that this could be the next, as with doses of 1, 10 and 100."""
    return not find_extent(distinct).implausible(np.asarray(value))


def _normal_scores(values: Floats) -> Floats:
    """Return each column's normal scores, with zero at gaps."""
    ranks = rankdata(values, axis=0, nan_policy="omit")
    return np.nan_to_num(ndtri((ranks - 0.5) / (~np.isnan(values)).sum(0).clip(min=1)))
