"""The rankers that are mixed. Each scores every item from a user's history alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.linalg import lapack
from scipy.sparse import csr_array, vstack

from mf_core.base import Indices

from .._feedback.histories import Histories
from .factors import Alternation, Factors
from .products import Singles, weighted_rows

CONFIDENCES = 4.0, 16.0  # of a typical event, in each of two factor models
HALF_LIVES = 2, 12  # in events
NEGLIGIBLE = 0.01  # of a history's mean weight; leaving out lighter events saves time on long histories
FACTORS = slice(1, 1 + len(CONFIDENCES))  # their places among the signals
TIMELESS = 2 + len(CONFIDENCES)  # the signals that come first, and do not read the times
KEPT = 100  # the strongest links that are kept from each item
LONGEST = 300  # of a longer history only the latest events make links, as the work grows with its square
WINDOW = 10  # this many later events count as coming next
BLOCK_LINKS = 1 << 22  # the most links that are held before pruning
LARGEST_HEAD = 4096  # the most items that it covers; the inverse is 64 MB at this size
WORK_PER_EVENT = 300_000  # the inverse takes the head's size cubed, which is held to this many steps an event


@dataclass(frozen=True)
class Signals:
    """The fitted signals. They read histories whose values are strengths, with a mean of 1."""

    ease: "Ease"
    factors: tuple[Factors, ...]
    neighbours: csr_array
    followers: csr_array | None  # None where there are no times

    def each(self, histories: Histories) -> Iterator[Callable[[], Singles]]:
        """Yield for each signal a function that computes its scores (users, items)."""
        strengths = histories.values

        def recent(half_life: int) -> csr_array:
            decay = 0.5 ** (histories.ages / half_life).clip(max=60)
            shares = decay / histories.totals(decay)[histories.rows]
            matrix = histories.matrix(strengths * shares * (shares * histories.lengths[histories.rows] > NEGLIGIBLE))
            matrix.eliminate_zeros()
            return matrix

        yield lambda: self.ease.scores(histories.matrix(strengths))
        for confidence, factors in zip(CONFIDENCES, self.factors, strict=True):
            yield partial(factors.scores, histories.matrix(confidence * strengths))
        yield lambda: (
            histories.matrix(strengths / histories.lengths[histories.rows] ** 0.5) @ self.neighbours
        ).toarray()
        if self.followers is not None:
            for half_life in HALF_LIVES:
                yield partial(self.ease.scores, recent(half_life))
            yield lambda: (recent(HALF_LIVES[0]) @ self.followers).toarray()

    def with_items(self, histories: Histories, first: int) -> "Signals":
        """Return the signals with the new items from `first` on, which get factors from their users and no links."""
        met = histories.take(np.unique(histories.rows[histories.columns >= first]))
        pairs = zip(CONFIDENCES, self.factors, strict=True)
        return replace(
            self,
            factors=tuple(factors.with_items(met.matrix(c * met.values), first) for c, factors in pairs),
            neighbours=_widened(self.neighbours, histories.shape[1]),
            followers=None if self.followers is None else _widened(self.followers, histories.shape[1]),
        )

    def packed(self) -> list[Any]:
        links = [self.neighbours] if self.followers is None else [self.neighbours, self.followers]
        dense = [array for part in (self.ease, *self.factors) for array in vars(part).values()]
        return dense + [array for matrix in links for array in (matrix.data, matrix.indices, matrix.indptr)]

    @classmethod
    def unpack(cls, arrays: Sequence[Any]) -> "Signals":
        dense = 2 + 2 * len(CONFIDENCES)
        factors = tuple(Factors(*arrays[at : at + 2]) for at in range(2, dense, 2))
        shape = (len(factors[0].items),) * 2
        links = [csr_array(tuple(arrays[at : at + 3]), shape) for at in range(dense, len(arrays), 3)]
        return cls(Ease(*arrays[:2]), factors, links[0], links[1] if len(links) > 1 else None)


def noise_level(histories: Histories) -> float:
    """Return about the greatest singular value of as many events placed at random. The ridges are scaled by it."""
    return float(sum(np.sqrt(len(histories) / np.count_nonzero(n)) for n in (histories.lengths, histories.audiences)))


def fit_signals(histories: Histories, timed: bool, starts: Sequence[Alternation], sweeps: int, seed: int) -> Signals:
    """Fit every signal. The factor models continue from `starts`, which they change."""
    noise = noise_level(histories)
    places = histories.places(np.random.default_rng(seed))
    factors = tuple(
        start.run(histories.matrix(confidence * histories.values), (1 + confidence) * noise / 2, sweeps)
        for confidence, start in zip(CONFIDENCES, starts, strict=True)
    )
    ease = fit_ease(histories.matrix(), noise**2, head_size(len(histories)))
    return Signals(
        ease, factors, fit_neighbours(histories, places), fit_followers(histories, places) if timed else None
    )


def _widened(links: csr_array, size: int) -> csr_array:
    return csr_array(
        (links.data, links.indices, np.pad(links.indptr, (0, size - links.shape[0]), "edge")), (size, size)
    )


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


@dataclass(frozen=True)
class Ease:
    head: Indices
    weights: Singles  # (head, head), with an empty diagonal

    def scores(self, histories: csr_array) -> Singles:
        """Return the scores (users, items), which are zero outside the head."""
        known = histories[:, self.head]
        scores = torch.zeros(histories.shape)
        inside = weighted_rows(known, torch.from_numpy(self.weights))(torch.from_numpy(known.data))
        return scores.index_copy_(1, torch.from_numpy(self.head), inside).numpy()


def head_size(events: int) -> int:
    return min(LARGEST_HEAD, int(np.cbrt(WORK_PER_EVENT * events)))


def fit_ease(met: csr_array, ridge: float, size: int) -> Ease:
    audiences = np.bincount(met.indices, minlength=met.shape[1])
    head = np.sort(np.argsort(-audiences, kind="stable")[: min(size, np.count_nonzero(audiences))])
    known = met[:, head]
    gram = (known.T @ known).toarray(order="F")
    gram[np.diag_indices(len(head))] += ridge
    upper = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    weights = np.add(upper, upper.T, order="C")
    weights /= -upper.diagonal()
    np.fill_diagonal(weights, 0)
    return Ease(head, weights)
