"""The cold start: a rating whose user or item is new, predicted from the other side's ratings.

The experts would read a new item's empty column as a sign that it is unpopular, so they are not asked.
"""

from dataclasses import dataclass

import numpy as np

from mf_core.base import Floats, Indices

NOISE_CELLS = 12  # pseudo-ratings that pull a line's variance toward the pooled one
LEAST_VARIANCE = 0.01  # the least variance within and between users or items, in standard units


@dataclass(frozen=True)
class Lines:
    """A random-effects model of the users' standardised ratings, or of the items'."""

    within: float  # the variance of a rating around its line's mean
    between: float  # that of the lines' means around the trend
    slope: float  # of a line's mean on the logarithm of its count
    middle: float  # that logarithm, averaged over the ratings

    @classmethod
    def fit(cls, lines: Indices, ratings: Floats, trend: bool = False) -> "Lines":
        """Fit the model. With `trend`, the number of a line's ratings also predicts their mean."""
        sizes = np.log(np.bincount(lines)[lines])
        middle = sizes.mean()
        slope = trend * (sizes - middle) @ ratings / (np.square(sizes - middle).sum() + 10)
        left = ratings - slope * (sizes - middle)
        counts, _, squares = _summary(lines, left, 0)
        within = (squares.sum() + 1) / (len(lines) - np.count_nonzero(counts) + 1)
        return cls(max(within, LEAST_VARIANCE), max(np.mean(left**2) - within, LEAST_VARIANCE), slope, middle)

    @property
    def firmness(self) -> float:
        """The number of ratings that the prior is worth."""
        return self.within / self.between

    def next_rating(self, lines: Indices, ratings: Floats, size: int) -> tuple[Floats, Floats]:
        """Return the mean and variance of one more rating in each line. An empty line gets those of all ratings."""
        counts, means, squares = _summary(lines, ratings, size)
        prior = self.slope * (np.log(counts.clip(min=1)) - self.middle)
        mean = (counts * means + self.firmness * prior) / (counts + self.firmness)
        noise = (squares + NOISE_CELLS * self.within) / (counts.clip(min=1) - 1 + NOISE_CELLS)
        return mean * (counts > 0), np.where(counts > 0, noise + self.within / (counts + self.firmness), 1.0)


def _summary(lines: Indices, ratings: Floats, size: int) -> tuple[Indices, Floats, Floats]:
    """Return each line's count, mean, and sum of squares around that mean."""
    counts = np.bincount(lines, minlength=size)
    means = np.bincount(lines, ratings, size) / counts.clip(min=1)
    return counts, means, np.asarray(np.bincount(lines, (ratings - means[lines]) ** 2, size), float)
