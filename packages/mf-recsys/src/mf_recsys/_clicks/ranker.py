"""The signals and their mix, fitted on users' histories."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from mf_core.base import Floats, Indices, Mask, Solutions, isolated

from .._feedback.histories import Histories
from .factors import Alternation
from .mix import Mix, fit_mix
from .products import Singles
from .signals import CONFIDENCES, Signals, fit_signals

VERSION = "clicks-1"  # names the layout of the arrays in a saved fit
HELD_OUT_USERS = 2000  # the most users whose events are held out to fit the mix
HIDDEN_SHARE, MOST_LATEST = 0.15, 5  # the share of each one's events that is held out; with times, the latest few
TRIAL_SWEEPS, FINAL_SWEEPS = 5, 3
TIE_BREAK = 1e-4  # the weight of popularity


@dataclass(frozen=True, eq=False)
class Ranker:
    """Scores items for users. The last row and column of `histories` are empty, and stand for unknown ids."""

    histories: Histories
    strength: Callable[[Floats], Floats]  # how much an event says, from its count or rating
    signals: Signals
    mix: Mix
    fitted: int  # how many items there were at the fit

    @classmethod
    @isolated
    def fit(cls, histories: Histories, strength: Callable[[Floats], Floats], seed: int, solved: Solutions) -> "Ranker":
        weighted = replace(histories, values=strength(histories.values))
        solved = solved.within(VERSION, weighted.rows, weighted.columns, weighted.times)
        solve = cache(lambda: _fit(weighted, seed))
        signals = Signals.unpack(solved.recall("signals", lambda: solve()[0].packed()))
        mix = Mix(*solved.recall("mix", lambda: vars(solve()[1]).values()))
        return cls(histories, strength, signals, mix, histories.shape[1] - 1)

    @isolated
    def extended(self, histories: Histories) -> "Ranker":
        """Return the ranker for more users, items and events, with no new fit."""
        signals = self.signals
        if histories.shape[1] - 1 > self.fitted:
            signals = signals.with_items(self._weighted(histories), self.fitted)
        return replace(self, histories=histories, signals=signals)

    @isolated
    def scores(self, users: Histories) -> Singles:
        """Return the scores (users, items). A user with no history gets each item's share of the users."""
        total = np.where(users.lengths, TIE_BREAK, 1).astype(np.float32)[:, None] * self._popularity
        for signal, weights in zip(self.signals.each(self._weighted(users)), self._weights, strict=True):
            if weights.any():
                total += np.multiply(scores := signal(), weights, out=scores)
        return np.asarray(total)

    @isolated
    def user_vectors(self, users: Histories) -> Singles:
        """Return vectors whose products with `item_vectors` rank as the factor models do."""
        pairs = zip(CONFIDENCES, self.signals.factors, strict=True)
        return np.hstack([factors.users(users.matrix(c * self.strength(users.values))) for c, factors in pairs])

    @property
    def item_vectors(self) -> Singles:
        return np.hstack([factors.items for factors in self.signals.factors])

    def similarities(self, item: int) -> Floats:
        """Return the cosines between an item's vector and every item's, shrunk for items with few users."""
        vectors, audiences = self._directions, self.histories.audiences
        return np.asarray(vectors @ vectors[item] * (audiences / (audiences + 5)))

    @cached_property
    def _directions(self) -> Singles:
        vectors = self.item_vectors
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20))

    @cached_property
    def _weights(self) -> Singles:
        return self.mix.by_item(self.signals, self.histories.audiences, self.fitted)

    @cached_property
    def _popularity(self) -> Singles:
        return (self.histories.audiences / np.count_nonzero(self.histories.lengths)).astype(np.float32)

    def _weighted(self, histories: Histories) -> Histories:
        return replace(histories, values=self.strength(histories.values))


@dataclass(frozen=True)
class CountStrength:
    """The strength of an event: log(1 + count), with counts in units of the least one, scaled to a mean of 1."""

    least: float
    mean: float = 1.0

    @classmethod
    def of(cls, counts: Floats) -> "CountStrength":
        return cls(counts.min(), cls(counts.min())(counts).mean())

    def __call__(self, counts: Floats) -> Floats:
        return np.asarray(np.logaddexp(0, np.log(counts) - np.log(self.least)) / self.mean)


def _fit(histories: Histories, seed: int) -> tuple[Signals, Mix]:
    """Weigh the signals in a trial fit without some events, and then continue from its factors on all events."""
    held_out, hidden = _hide(histories, np.random.default_rng(seed))
    starts = [Alternation(histories.shape, seed + number) for number in range(len(CONFIDENCES))]
    known = histories.select(~hidden)
    trial = fit_signals(known, histories.timed, starts, TRIAL_SWEEPS, seed)
    mix = fit_mix(trial, known.take(held_out), histories.select(hidden).take(held_out), known.audiences)
    return fit_signals(histories, histories.timed, starts, FINAL_SWEEPS, seed), mix


def _hide(histories: Histories, rng: np.random.Generator) -> tuple[Indices, Mask]:
    """Return some users, and a mask of their events that are held out. Each user keeps at least one.

    Where there are times, half of the users keep all, so that the trial knows the newest items as the real fit does.
    """
    lengths = histories.lengths
    able = rng.permutation(np.flatnonzero(lengths >= min(2, lengths.max())))
    held_out = np.sort(able[: min(HELD_OUT_USERS, -(-len(able) // (1 + histories.timed)))])
    quota = np.zeros_like(lengths)
    quota[held_out] = np.minimum(np.ceil(HIDDEN_SHARE * lengths[held_out]), lengths[held_out] - 1)
    return held_out, histories.places(rng) < (quota.clip(max=MOST_LATEST) if histories.timed else quota)[histories.rows]
