"""The signals and their mix, fitted on users' histories."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch

from mf_core.base import Floats, Solutions, isolated

from .._feedback.histories import Histories
from .._feedback.log import Log
from .factors import Alternation
from .features import Catalogue, length_feature, pair_features
from .holdout import hold_out
from .mix import Mix
from .products import Singles
from .signals import CONFIDENCES, FACTORS, Signals, fit_signals
from .training import fit_mix

FAMILY, VERSION = "clicks-", "clicks-2"  # the version names the layout of the arrays in a saved fit
TRIAL_SWEEPS, FINAL_SWEEPS = 5, 3
Strength = Callable[[Floats], Floats]  # how much a pair says, from its count or rating


@dataclass(frozen=True, eq=False)
class Ranker:
    """Scores items for users. The last row and column of `histories` are empty, and stand for unknown ids."""

    histories: Histories
    strength: Strength
    signals: Signals
    mix: Mix
    fitted: int  # how many items there were at the fit

    @classmethod
    @isolated
    def fit(cls, log: Log, strength: Strength, seed: int, solved: Solutions) -> "Ranker":
        solved = solved.within(VERSION, log.rows, log.columns, log.times)
        solve = cache(lambda: _fit(log, strength, seed))
        signals = Signals.unpack(solved.recall("signals", lambda: solve()[0].packed()))
        mix = Mix(*solved.tensors("mix", lambda: vars(solve()[1]).values()))
        return cls(log.histories, strength, signals, mix, log.shape[1] - 1)

    @isolated
    def extended(self, histories: Histories) -> "Ranker":
        """Return the ranker for more users, items and events, with no new fit. The trends are brought up to date."""
        signals = self.signals
        if histories.shape[1] - 1 > self.fitted:
            signals = signals.with_items(_weighted(histories, self.strength), self.fitted)
        return replace(self, histories=histories, signals=signals)

    @isolated
    def scores(self, users: Histories) -> Singles:
        """Return the scores (users, items). A user with no history gets the items that are in demand."""
        users, catalogue = _weighted(users, self.strength), self._catalogue
        by_user = self.mix.user_weights(torch.from_numpy(length_feature(users))).T[..., None]
        by_item = self._item_weights
        total = by_user[-1] * (by_item[-1] * torch.from_numpy(catalogue.popularity))
        for number, signal in enumerate(self.signals.each(users)):
            total.addcmul_(torch.from_numpy(signal()).mul_(by_item[number]), by_user[number])
        own = torch.tensor(users.rows), torch.tensor(users.columns)
        total[own] = self.mix.repeat_scores(total[own], torch.from_numpy(pair_features(users, catalogue)))
        scores = total.numpy()
        scores[users.lengths == 0] = self._demand
        return scores

    @isolated
    def user_vectors(self, users: Histories) -> Singles:
        """Return vectors whose products with `item_vectors` rank as the factor models' part of the mix does."""
        pairs = zip(CONFIDENCES, self.signals.factors, strict=True)
        return np.hstack([factors.users(users.matrix(c * self.strength(users.values))) for c, factors in pairs])

    @property
    @isolated
    def item_vectors(self) -> Singles:
        pairs = zip(self.signals.factors, self._item_weights[FACTORS].numpy(), strict=True)
        return np.hstack([factors.items * weights[:, None] for factors, weights in pairs])

    def similarities(self, item: int) -> Floats:
        """Return the cosines between an item's vector and every item's, shrunk for items with few users."""
        vectors, audiences = self._directions, self.histories.audiences
        return np.asarray(vectors @ vectors[item] * (audiences / (audiences + 5)))

    @cached_property
    def _directions(self) -> Singles:
        vectors = np.hstack([factors.items for factors in self.signals.factors])
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20))

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue.of(self.histories, self.signals.ease.head)

    @cached_property
    def _item_weights(self) -> torch.Tensor:
        return self.mix.item_weights(torch.from_numpy(self._catalogue.features), self.fitted).T.contiguous()

    @cached_property
    def _demand(self) -> Singles:
        return self.mix.demand(*map(torch.from_numpy, (self._catalogue.popularity, self._catalogue.features))).numpy()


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


def _weighted(histories: Histories, strength: Strength) -> Histories:
    return replace(histories, values=strength(histories.values))


def _fit(log: Log, strength: Strength, seed: int) -> tuple[Signals, Mix]:
    """Fit the mix in a trial without some events, and then continue from the trial's factors on all events."""
    starts = [Alternation(log.shape, seed + number) for number in range(len(CONFIDENCES))]
    timed = log.histories.timed
    split = hold_out(log, np.random.default_rng(seed))
    trial = fit_signals(_weighted(split.known, strength), timed, starts, TRIAL_SWEEPS, seed)
    catalogue = Catalogue.of(split.known, trial.ease.head)
    mix = fit_mix(trial, catalogue, _weighted(split.given, strength), split.hidden, split.demand)
    del split, trial  # the final fit needs their memory
    return fit_signals(_weighted(log.histories, strength), timed, starts, FINAL_SWEEPS, seed), mix
