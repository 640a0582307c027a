"""Top-k lists. On ratings the draft scores every item, and the experts score its shortlist anew."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from mf_core.base import Floats, Indices, Mask

from .._clicks.products import best_columns
from .._ratings import RatingForecaster, UserBatch

RANKINGS = ("appeal", "rating")
SHORTLIST = 50  # the items that the experts score for each user, or twice the list's length if that is more
ROUGH_SPREAD = 0.8  # the deviation of a rating around its draft, in standard units


@dataclass(frozen=True)
class Lists:
    """Users' lists, best first. Where a user has too few candidates, the last scores are minus infinity."""

    columns: Indices  # (users, length)
    scores: Floats
    ratings: Floats | None  # predicted, and not clipped
    rough: Floats  # (users, items): the scores that chose the columns

    def every_score(self) -> Floats:
        """Return the first user's score for each item, with the items off the list moved below it."""
        real = np.isfinite(self.scores[0])
        columns = self.columns[0, real]
        refined = self.scores[0, real]
        scores = self.rough[0].astype(float)
        if real.any() and self.ratings is not None:
            scores += np.nextafter(refined[-1], -np.inf) - scores[columns].min()
            scores = scores.clip(max=np.nextafter(refined[-1], -np.inf))
            scores[columns] = refined
        return scores


def by_score(scores: NDArray[Any], allowed: Mask, k: int) -> Lists:
    """Return the lists with the best allowed scores. Both arrays are (users, items)."""
    columns = best_columns(masked := np.where(allowed, scores, -np.inf), k)
    return _best_first(columns, np.take_along_axis(masked, columns, 1).astype(float), None, scores)


def by_rating(model: RatingForecaster, audience: UserBatch, met: Floats | None, allowed: Mask, k: int) -> Lists:
    """Return the lists by predicted rating or, given the scores for interacting with each item, by appeal."""
    rough = model.user_vectors(audience) @ model.item_vectors.T
    if met is not None:
        seen = audience.histories
        disliked = seen.select(seen.values < model.units[0])  # of these, the chance of being liked is known
        met[disliked.rows, disliked.columns] = met.min(1)[disliked.rows].clip(max=0)
        rough = _appeal(met, rough / ROUGH_SPREAD)
    columns = best_columns(np.where(allowed, rough, -np.inf), max(SHORTLIST, 2 * k))
    member, slot = np.take_along_axis(allowed, columns, 1).nonzero()
    forecast = model.forecast(audience, member, columns[member, slot])
    ratings, scores = np.full((2, *columns.shape), -np.inf)
    ratings[member, slot] = scores[member, slot] = mean = forecast.mean()
    if met is not None:
        margins = (mean - model.units[0]) / forecast.std().clip(min=1e-300)
        scores[member, slot] = _appeal(met[member, columns[member, slot]], margins)
    return _best_first(columns, scores, ratings, rough)


def _appeal(met: Floats, margins: Floats) -> Floats:
    """Combine the scores for interacting with the chance of liking, which never lowers a negative score.

    `margins` say by how many deviations each rating is above average. The rate of interacting grows about as the cube
    of its score, so the chance enters by its cube root.
    """
    liked = np.cbrt(ndtr(margins))
    return np.asarray(met * np.where(met > 0, liked, 2 - liked))


def _best_first(columns: Indices, scores: Floats, ratings: Floats | None, rough: Floats) -> Lists:
    order = np.arange(len(scores))[:, None], np.argsort(-scores, 1, kind="stable")
    return Lists(columns[order], scores[order], None if ratings is None else ratings[order], rough)
