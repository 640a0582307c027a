"""The rankers that are mixed. Each scores every item from a user's history alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._histories import Histories
from .ease import Ease, fit_ease, head_size
from .factors import Alternation, Factors
from .links import fit_followers, fit_neighbours
from .products import Singles

CONFIDENCES = 4.0, 16.0  # of a typical event, in each of two factor models
HALF_LIVES = 2, 10, 50  # in events
FACTORS = slice(1, 1 + len(CONFIDENCES))  # their places among the signals
TIMELESS = 2 + len(CONFIDENCES)  # the signals that come first, and do not read the times


@dataclass(frozen=True)
class Signals:
    """The fitted signals. They read histories whose values are strengths, with a mean of 1."""

    ease: Ease
    factors: tuple[Factors, ...]
    neighbours: csr_array
    followers: csr_array | None  # None where there are no times

    def each(self, histories: Histories) -> Iterator[Callable[[], Singles]]:
        """Yield for each signal a function that computes its scores (users, items)."""
        strengths = histories.values

        def recent(half_life: int) -> csr_array:
            decay = 0.5 ** (histories.ages / half_life).clip(max=60)
            return histories.matrix(strengths * decay / histories.totals(decay)[histories.rows])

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
    noise, places = noise_level(histories), histories.places(np.random.default_rng(seed))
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
