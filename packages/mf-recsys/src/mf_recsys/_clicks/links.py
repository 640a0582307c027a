"""Sparse links from item to item: those that the same users interact with, and those that come next."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from .._histories import Histories

KEPT = 100  # the strongest links that are kept from each item
LONGEST = 300  # of a longer history only the latest events make links, as the work grows with its square
WINDOW = 10  # this many later events count as coming next
BLOCK_LINKS = 1 << 22  # the most links that are held before pruning


def fit_neighbours(histories: Histories, places: np.ndarray) -> csr_array:
    """Return links by a walk from an item through a user to an item, as in RP3β.

    Long histories and popular items are discounted.
    """
    short = histories.select(places < LONGEST)
    audiences, lengths = short.audiences[short.columns] + 1.0, short.lengths[short.rows] + 1.0
    return _strongest(short.matrix((audiences * lengths) ** -0.7).T.tocsr(), short.matrix(audiences**-0.3))


def fit_followers(histories: Histories, places: np.ndarray) -> csr_array:
    """Return links that count how often an item is among the next few after another."""
    columns = np.empty(len(histories), np.int32)
    columns[histories.starts[histories.rows] + places] = histories.columns  # each row from its latest event back
    counts = np.minimum(np.arange(len(histories)) - histories.starts[histories.rows], WINDOW)
    starts = np.r_[0, counts.cumsum()]
    later = np.empty(starts[-1], np.int32)
    for gap in range(1, WINDOW + 1):
        events = np.flatnonzero(counts >= gap)
        later[starts[events] + gap - 1] = columns[events - gap]
    shape = len(histories), histories.shape[1]
    shares = (1 / (histories.audiences[columns] + 10)).astype(np.float32)
    occurrences = csr_array((shares, columns, np.arange(shape[0] + 1, dtype=np.int32)), shape).T.tocsr()
    return _strongest(occurrences, csr_array((np.ones(len(later), np.float32), later, starts.astype(np.int32)), shape))


def _strongest(first: csr_array, second: csr_array) -> csr_array:
    """Return the product without its diagonal, and with only the greatest entries of each row."""
    work = np.r_[0, np.diff(second.indptr)[first.indices].cumsum()][first.indptr]
    cuts = np.unique(np.r_[0, np.flatnonzero(np.diff(work // BLOCK_LINKS)), first.shape[0]])
    return csr_array(vstack(list(_pruned(first, second, cuts))))


def _pruned(first: csr_array, second: csr_array, cuts: np.ndarray) -> Iterable[csr_array]:
    for start, stop in pairwise(cuts):
        block = first[start:stop] @ second
        lengths = np.diff(block.indptr)
        block.data[block.indices == np.arange(start, stop, dtype=np.int32).repeat(lengths)] = 0
        for row in np.flatnonzero(lengths > KEPT):
            entries = block.data[block.indptr[row] : block.indptr[row + 1]]
            entries[entries.argpartition(-KEPT)[:-KEPT]] = 0
        block.eliminate_zeros()
        yield block.copy()  # a view would keep the whole block
