"""Predictions and lists in the caller's own ids."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, Solutions, check_seed, tail_of, warn
from mf_core.engine import SavedFit, check_no_network, prepare
from mf_core.plugins import Settings

from .._clicks.products import blocks
from .._clicks.ranker import FAMILY, VERSION, CountStrength, Ranker
from .._feedback.columns import COUNTS_HINT
from .._feedback.feedback import Earlier, Feedback, set_aside
from .._feedback.histories import Histories
from .._feedback.log import FeedbackGrid
from .._ratings import Forecast, RatingForecaster, UserBatch

MOST_LEVELS = 101
REFIT_SHARE = 0.15  # of the fitted rows; once more than this has been added, everything is fitted anew


class FittedFeedback:
    """A fit, and the feedback that was added to it. On ratings, the ranker is fitted when a list first needs it.

    An update makes a new object, so that another thread can go on using this one.
    """

    def __init__(self, feedback: Feedback, settings: Settings, saved: SavedFit | None = None) -> None:
        self.feedback, self.implicit = feedback, feedback.implicit
        self.added = feedback.subset(feedback.rows[:0])
        self.table = self._fitted = FeedbackGrid.of(feedback)
        self._rows = np.arange(len(self.table.users) + 1)  # of each user in the fit, or -1 if they have changed
        self._settings, self._seed = settings, check_seed(settings.seed)
        self.ratings: RatingForecaster | None = None
        if self.implicit:
            if saved is None:
                check_no_network(settings, "events, such as clicks")
            self._solved = Solutions(dict(saved.arrays) if saved else {})
            self.ranker  # noqa: B018
        else:
            model, run = prepare(settings, saved)
            _warn_of_events(self.table.histories)
            self._solved = run.solved
            self.ratings = RatingForecaster.fit(self.table.histories, model, run)

    def updated(self, feedback: Feedback) -> "FittedFeedback":
        """Return the model with more feedback, which is fitted anew once enough has been added."""
        if feedback.implicit != self.implicit:
            raise InputError("the model was fitted on ratings, and the new rows have none; name their column 'rating'")
        if feedback.rows.empty:
            return self
        added = self.added.joined(feedback.placed(self.added.time_kind, self.table.log.moments[-1]))
        if len(added.rows) <= REFIT_SHARE * len(self.feedback.rows):
            if self.ratings:
                self.check_range(feedback.rows["rating"].to_numpy())
            updated = self.extended(added)
        else:
            self.table.users.find(feedback.rows["user"])  # these refuse ids of the wrong type
            self.table.items.find(feedback.rows["item"])
            whole = self.feedback.joined(added)
            if self.ratings:
                whole = whole.subset(whole.rows[~set_aside(whole.rows)])
            updated = FittedFeedback(whole, self._settings)
        if "ranker" in vars(self):  # lists are being served, and should not wait
            updated.ranker  # noqa: B018
        return updated

    def extended(self, added: Feedback) -> "FittedFeedback":
        """Return the same fit with `added` as all the feedback that came after it."""
        if added.rows.empty:
            return self
        other = copy(self)
        other.added, other.table = added, self._fitted.extended(added)
        log = other.table.log
        new = log.histories.select(log.arrivals[log.latest] >= len(self.feedback.rows))
        if self.ratings:
            other.ratings = self.ratings.extended(log.histories, new)
        other._rows = np.where(new.lengths > 0, -1, np.arange(len(new.lengths)).clip(max=len(self._fitted.users)))  # noqa: SLF001
        vars(other).pop("ranker", None)
        return other

    @cached_property
    def ranker(self) -> Ranker:
        return self._fitted_ranker.extended(self.table.histories)

    @cached_property
    def _fitted_ranker(self) -> Ranker:
        strength = CountStrength.of(self._fitted.histories.values) if self.implicit else np.ones_like
        return Ranker.fit(self._fitted.log, strength, self._seed, self._solved)

    @property
    def earlier(self) -> Earlier:
        return Earlier(self.added.time_kind, self.table.histories.values)

    def saved(self, rank_by: str) -> SavedFit:
        if rank_by == "appeal":
            self.ranker  # noqa: B018
        fit = self.ratings.blend.saved() if self.ratings else SavedFit("", dict(self._solved.arrays))
        current = [key for key in fit.arrays if key.startswith(VERSION) or not key.startswith(FAMILY)]
        return SavedFit(fit.checksum, {key: fit.arrays[key] for key in current})

    def positions(self, users: Any, items: Any) -> tuple[Indices, Indices]:
        found = []
        for known, asked in ((self.table.users, users), (self.table.items, items)):
            positions, unknown = known.find(asked)
            found.append(positions)
            if unknown:
                warn(f"{known.describe(unknown)}; the prediction is that for a typical new {known.noun}")
        if len(found[0]) != len(found[1]) and all(map(pd.api.types.is_list_like, (users, items))):
            raise InputError(f"users and items are read pairwise, but there are {len(found[0])} and {len(found[1])}")
        rows, columns = np.broadcast_arrays(*found)
        return rows, columns

    def audience(self, rows: Indices) -> UserBatch:
        return UserBatch(self.table.histories.take(rows), self._rows[rows])

    def forecast(self, rows: Indices, columns: Indices) -> Forecast:
        users, members = np.unique(rows, return_inverse=True)
        return self.rating_model().forecast(self.audience(users), members, columns)

    def rating_model(self) -> RatingForecaster:
        if self.ratings is None:
            raise InputError(
                "a model of events has no ratings to give intervals, chances or an order of; it has scores"
            )
        return self.ratings

    def scores(self, rows: Indices, columns: Indices) -> Floats:
        """Return the unclipped ratings of these pairs, or the scores of events."""
        if self.ratings:
            return self.forecast(rows, columns).mean()
        users, members = np.unique(rows, return_inverse=True)
        scores = np.empty(len(rows))
        for block in blocks(len(users), len(self.table.items)):
            at = np.flatnonzero((block.start <= members) & (members < block.stop))
            every = self.ranker.scores(self.table.histories.take(users[block]))
            scores[at] = every[members[at] - block.start, columns[at]]
        return scores

    def interval(self, forecast: Forecast, level: float) -> tuple[Floats, Floats]:
        tail, clip = tail_of(level), self.rating_model().clip
        return clip(forecast.quantile(tail)), clip(forecast.quantile(1 - tail))

    def probabilities(self, forecast: Forecast) -> pd.DataFrame:
        """Return each level's probability, which is the mass that lies nearer to it than to any other level."""
        levels, size = self.rating_model().levels, len(forecast.shift)
        if len(levels) > MOST_LEVELS:
            raise InputError(f"the ratings take {len(levels):,} values, too many to be levels; use predict_interval")
        edges = np.column_stack([np.zeros(size), *map(forecast.cdf, (levels[1:] + levels[:-1]) / 2), np.ones(size)])
        return pd.DataFrame(np.diff(edges).clip(min=0), columns=pd.Index(levels, name="rating"))

    def check_range(self, ratings: Floats) -> None:
        low, high = self.rating_model().levels[[0, -1]]
        if ((ratings < low) | (ratings > high)).any():
            warn(f"the fitted ratings run from {low:g} to {high:g}; those outside are clipped until the next full fit")


def _warn_of_events(ratings: Histories) -> None:
    levels = np.unique(ratings.values)
    if len(levels) == 1:
        warn(
            f"every rating is {levels[0]:g}, which is implicit feedback: predicted ratings are constant. {COUNTS_HINT}"
        )
    elif (
        levels[0] == 0
        and np.mean(ratings.values == 0) > 0.5
        and len(ratings) == (ratings.shape[0] - 1) * (ratings.shape[1] - 1)
    ):
        warn(f"every pair has a rating and most are 0, as in implicit feedback, so no item is unseen. {COUNTS_HINT}")
