"""Orders and samples of rows that follow from their content, and never from the order that they came in."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .arrays import Floats, Indices, Mask

Hashes = NDArray[np.uint64]
DECIMALS = 6  # of standard units; cells that tie then do so in any units
LEAST_ISOLATED = 8  # rows, and a quarter of the distinct ones; fewer do not show how often a table repeats itself


def shuffled_rows(standard: Floats, seed: int) -> Indices:
    """Return the rows that are not empty, in a pseudo-random order. Its every start holds equal rows in proportion."""
    rows = np.flatnonzero(~np.isnan(standard).all(1))
    return rows[evenly_shuffled(_row_hashes(standard, seed)[rows], _contents(standard[rows].round(DECIMALS)))]


def evenly_shuffled(hashes: Hashes, contents: Indices | Hashes) -> Indices:
    """Return an order by hash, in which the copies of one content are spread at equal steps."""
    copy, copies = _count_copies(contents)
    return np.lexsort((contents, (copy + hashes / 2.0**64) / copies))


def drawn_rows(standard: Floats, seed: int) -> Indices:
    """Return every row, in a pseudo-random order in which equal rows fall independently of one another.

    Folds need this: dealt evenly, they would be more alike than samples are, and hide the variance.
    """
    contents = _contents(standard.round(DECIMALS))
    copy, _ = _count_copies(contents)
    hashes = _row_hashes(standard, seed)
    return np.lexsort((contents, np.where(copy > 0, _scramble(hashes + _scramble(copy.astype(np.uint64))), hashes)))


def without_copies(values: Floats) -> Indices:
    """Return the rows to learn from: all but the repeats that chance cannot explain, as a join or a resample leaves
    them.

    A copy predicts its twin exactly, so a fit that kept both would trust itself too much. Rows that tie by
    chance have neighbours that differ in one cell. They are data, and stay in proportion.
    """
    contents = _contents(values)
    _, first, counts = np.unique(contents, return_index=True, return_counts=True)
    if len(first) == len(values) or (isolated := _isolated(values[first])).sum() < max(LEAST_ISOLATED, len(first) / 4):
        return np.arange(len(values))
    usual = np.median(counts[isolated])
    kept = np.where(isolated & (counts <= 3 * usual + 2), 1, (counts / usual).round().clip(min=1))
    return np.flatnonzero(_count_copies(contents)[0] < kept[contents])


class RowIndex:
    """Finds the first of some rows that equals a given one."""

    def __init__(self, values: Floats) -> None:
        self._keys, self._first = np.unique(_as_keys(values), return_index=True)

    def find(self, rows: Floats) -> Indices:
        """Return positions, and −1 for a row that is not there."""
        keys = _as_keys(rows)
        at = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[at] == keys, self._first[at], -1)


def _as_keys(values: Floats) -> NDArray[np.void]:
    """Return keys that are equal for equal rows, whatever the bits of their NaNs and the signs of their zeros."""
    cells = np.zeros((len(values), values.shape[1] + 1))  # one more, since there may be no column
    cells[:, 1:] += np.where(np.isnan(values), np.inf, values)
    return cells.view(f"V{cells.itemsize * cells.shape[1]}")[:, 0]


def _isolated(distinct: Floats) -> Mask:
    """Mark the rows from which every other differs in two cells or more."""
    codes = np.stack([np.unique(column, return_inverse=True)[1] for column in distinct.T])
    terms = _scramble((codes * len(codes) + np.arange(len(codes))[:, None]).astype(np.uint64))
    return np.all([_count_copies(rest)[1] == 1 for rest in terms.sum(0) - terms], 0)


def _row_hashes(standard: Floats, seed: int) -> Hashes:
    """Return a pseudo-random number for each row, from the ranks of its cells alone."""
    total = np.zeros(len(standard), np.uint64)
    for column in standard.T:
        observed = ~np.isnan(column)
        ranks = np.zeros(len(column), np.uint64)
        # Counted from the middle, so that negating a column does not alter them.
        ranks[observed] = 1 + np.abs(2 * rankdata(column[observed].round(DECIMALS)) - observed.sum() - 1)
        total += _scramble(ranks + _scramble(ranks + _seed(seed)).sum())
    return _scramble(total)


def _contents(values: Floats) -> Indices:
    """Return a number for each row, which equal rows share: its place among the sorted distinct rows."""
    cells = np.where(np.isnan(values), np.inf, values)
    order = np.lexsort(cells.T)
    places = np.zeros(len(cells), np.int64)
    places[order[1:]] = (cells[order[1:]] != cells[order[:-1]]).any(1).cumsum()
    return places


def _count_copies(contents: Indices | Hashes) -> tuple[Indices, Indices]:
    """Return how many equal rows come before each row, and how many there are in all."""
    order = np.argsort(contents, kind="stable")
    _, first, counts = np.unique(contents[order], return_index=True, return_counts=True)
    copy, copies = np.empty((2, len(order)), np.int64)
    copy[order] = np.arange(len(order)) - first.repeat(counts)
    copies[order] = counts.repeat(counts)
    return copy, copies


def _seed(seed: int) -> np.uint64:
    return np.uint64(seed % 2**63)


def _scramble(numbers: Hashes) -> Hashes:
    """Return the finaliser of SplitMix64."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(31))
