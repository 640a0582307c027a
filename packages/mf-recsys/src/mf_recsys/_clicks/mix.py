"""The learned mix of the signals, whose weights depend on the item and on the user.

    mixed[user, item] = Σ over signals of  signal[user, item] × exp(item's features · a + user's length × b)

The rate at which a user takes up an item is a power of softplus(mixed). For an item that they already have, it is
multiplied by a log-linear function of the pair's features. Each weight is a product of an item's part and a user's, so
scoring every item costs no more than with fixed weights. A hidden layer did worse on shops' logs, at twice the time.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from .features import TRENDS
from .signals import FACTORS

SHARPNESS = 2.0  # of the softplus, in units of a signal's mean size on the shortlists
LEAST_RATE = 1e-4  # keeps the logarithm of a rate finite


@dataclass(frozen=True)
class Mix:
    """The mix's parameters. The last of its signals is popularity."""

    units: Tensor  # (signals,): each one's mean size on the shortlists
    by_item: Tensor  # (1 + item features, signals): the first row is the logarithm of each signal's usual weight
    by_length: Tensor  # (signals,)
    by_pair: Tensor  # (2 + pair features,): a constant, a power of the rate, and the features' weights
    by_trend: Tensor  # (trends,): for a visitor with no history

    def item_weights(self, features: Tensor, fitted: int | None = None) -> Tensor:
        """Return (items, signals). Items after the first `fitted` have only factors, which stand in for the rest."""
        weights = torch.exp(self.by_item[0] + features @ self.by_item[1:])
        if fitted is not None:
            fresh = weights[fitted:, :-1]
            factors = fresh[:, FACTORS] * (fresh.sum(1) / fresh[:, FACTORS].sum(1))[:, None]
            fresh.zero_()[:, FACTORS] = factors
        return weights / self.units

    def user_weights(self, lengths: Tensor) -> Tensor:
        """Return (users, signals), from the users' `length_feature`."""
        return torch.exp(lengths[:, None] * self.by_length)

    def log_repeat_rate(self, mixed: Tensor, features: Tensor) -> Tensor:
        """Return the logarithm of the rate of pairs that have occurred, from their mixed scores and their features."""
        return self.by_pair[0] + (1 + self.by_pair[1]) * log_rate(mixed) + features @ self.by_pair[2:]

    def repeat_scores(self, mixed: Tensor, features: Tensor) -> Tensor:
        """Return the mixed scores at which new items would have the rates of these pairs."""
        rates = self.log_repeat_rate(mixed, features).clamp(-30, 30).exp()
        return rates + torch.log(-torch.expm1(-SHARPNESS * rates)) / SHARPNESS

    def demand(self, popularity: Tensor, features: Tensor) -> Tensor:
        """Return each item's score for a visitor with no history: its popularity, moved by its trends."""
        return popularity * torch.exp(features[:, TRENDS] @ self.by_trend)


def log_rate(mixed: Tensor) -> Tensor:
    return torch.log(softplus(mixed, SHARPNESS) + LEAST_RATE)
