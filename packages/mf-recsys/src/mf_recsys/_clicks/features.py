"""What the mix knows besides the signals: of each item, of each user, and of each pair that has occurred."""

from dataclasses import dataclass

import numpy as np

from mf_core.base import Floats, Indices

from .._feedback.histories import Histories
from .products import Singles

TREND_LIVES = 0.1, 0.4, 1.6  # the half-lives of an item's recent audiences, in periods
TRENDS = slice(0, len(TREND_LIVES))  # their places among an item's features
MOST_DISPERSION = 1.0  # an item's trend is shrunk toward none by at least one recent user
REPEAT_PRIOR = 5  # its share of repeats is shrunk toward the log's by this many occasions
USUAL_LENGTH = 20  # the length of history at which a user's weights are 1
MOMENT = 0.05  # in periods; keeps the logarithm of an age finite


@dataclass(frozen=True)
class Catalogue:
    """What a log says of each item, as it stands at the log's end."""

    popularity: Singles  # each item's share of the users
    features: Singles  # (items, features): trends, audience, whether EASE lacks it, and how often it is repeated

    @classmethod
    def of(cls, histories: Histories, head: Indices) -> "Catalogue":
        """Describe the items, of which EASE covers those in `head`."""
        audiences, size = histories.audiences, histories.shape[1]
        trends = [_trend(histories, life) for life in TREND_LIVES]
        sizes = np.log1p(audiences)
        sizes -= sizes[histories.columns].mean()
        beyond = np.bincount(head, minlength=size) == 0
        usual = histories.repeat_share
        repeats = np.bincount(histories.columns, histories.occasions[:, -1] - 1, size)
        share = (repeats + REPEAT_PRIOR * usual) / (repeats + audiences + REPEAT_PRIOR)
        repeated = np.log((share + 0.01) / (usual + 0.01))
        popularity = (audiences / np.count_nonzero(histories.lengths)).astype(np.float32)
        return cls(popularity, np.stack([*trends, sizes, beyond, repeated], 1, dtype=np.float32))


def _trend(histories: Histories, half_life: float) -> Floats:
    """Return the logarithm of each item's recent audience over what its whole audience would predict.

    It is a gamma-Poisson estimate, shrunk by how far the items differ beyond chance. In a steady log it is therefore
    near zero, and the mix does not learn from noise to ignore the trends that come later.
    """
    weights = 0.5 ** (histories.elapsed / half_life)
    recent = np.bincount(histories.columns, weights, histories.shape[1])
    expected = histories.audiences * weights.mean()
    chance = weights @ weights
    dispersion = (np.square(recent - expected).sum() - chance) / (expected @ expected) * weights.sum() / chance
    dispersion = np.clip(dispersion, 0, MOST_DISPERSION)
    return np.asarray(np.log1p(dispersion * recent) - np.log1p(dispersion * expected))


def length_feature(users: Histories) -> Singles:
    """Return the logarithm of the length of each history, over a usual length."""
    return np.log((users.lengths + 1) / USUAL_LENGTH).astype(np.float32)


def pair_features(users: Histories, catalogue: Catalogue) -> Singles:
    """Return (pairs, features): how much, how often and how lately, and the features of the user and the item."""
    loyalty = np.log((users.totals(users.occasions[:, -1]) + 1) / (users.lengths + 1))
    own = np.log(users.values), np.log(users.occasions + 0.1), np.log1p(users.elapsed / MOMENT) / 2
    others = loyalty[users.rows], length_feature(users)[users.rows], catalogue.features[users.columns]
    return np.column_stack([*own, np.log1p(users.ages) / 2, *others]).astype(np.float32)
