"""What the rating expert's network sees of each cell, besides its value.

Weights are tied to these features and to the draft beneath them: any change needs a new `VERSION`.
No feature holds a factor itself, since the factors' rotation is arbitrary.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch

from ...base import Floats, Indices, Solutions, Triples, spans
from ...network.axial import Cells
from .factors import Draft, Side, fit_factors, fold_in, leave_out, predict
from .spectrum import Exposure, fit_exposure

VERSION = "ratings-2"
FEATURES = 65
FULL_LINE, FULL_GRID = 300, 10_000  # counts of cells are capped here, where training ends
CHUNK_CELLS = 1 << 13


@dataclass(frozen=True)
class Profiles:
    """What is known of each line of one side."""

    side: Side
    places: Floats  # (lines, components), in who-rated-what
    unit_embeddings: Floats  # the places less their mean, at unit length
    residual_embeddings: Floats  # (lines, components): those of its partners, by the draft's errors
    shares: Floats  # (lines,): the weight of one cell in its line's residual embedding
    value_summary: Floats  # (lines, 4): the mean, commonest, least and greatest value
    line_features: Floats  # (lines, features)


@dataclass(frozen=True)
class Users:
    """The context's users or newcomers, with the leave-one-out draft of each of their ratings."""

    ratings: Triples
    draft: Draft
    profiles: Profiles


class Featuriser:
    """Fits the draft on standardised ratings, and turns cells into network inputs."""

    def __init__(self, ratings: Triples, seed: int, solved: Solutions | None = None) -> None:
        solved = (solved or Solutions()).within(VERSION, ratings.rows, ratings.columns, ratings.values)
        self.exposure = Exposure(*solved.recall("exposure", lambda: vars(fit_exposure(ratings, seed)).values()))
        user_places = self.exposure.place(ratings)
        item_places = self.exposure.items
        sides = cache(partial(fit_factors, ratings, user_places, item_places, seed))
        users = Side.unpack(solved.recall("users", lambda: sides()[0].packed()))
        items = Side.unpack(solved.recall("items", lambda: sides()[1].packed()))
        draft = leave_out(users, items, ratings, in_items=True)
        self.levels = np.unique(ratings.values)
        self.middle = user_places.mean(0)
        user_embeddings, item_embeddings = (
            _unit_embeddings(user_places, self.middle),
            _unit_embeddings(item_places, item_places.mean(0)),
        )
        self.items = self._profiles(ratings.transposed, draft, items, item_places, item_embeddings, user_embeddings)
        profiles = self._profiles(ratings, draft, users, user_places, user_embeddings, item_embeddings)
        self.users = Users(ratings, draft, profiles)
        self.overall = _describe_grid(ratings, draft, self.levels)

    def fold_in(self, ratings: Triples) -> Users:
        """New users, who read the fitted items and leave them as they are."""
        places = self.exposure.place(ratings)
        side = fold_in(ratings, places, self.users.profiles.side.prior, self.items.side)
        draft = leave_out(side, self.items.side, ratings, in_items=False)
        profiles = self._profiles(
            ratings, draft, side, places, _unit_embeddings(places, self.middle), self.items.unit_embeddings
        )
        return Users(ratings, draft, profiles)

    def observed(self, users: Users) -> Cells:
        ratings = users.ratings
        return self._cells(users, ratings.rows, ratings.columns, ratings.values, users.draft)

    def gaps(self, users: Users, rows: Indices, columns: Indices) -> Cells:
        return self._cells(users, rows, columns, np.full(len(rows), np.nan), self.draft(users, rows, columns))

    def draft(self, users: Users, rows: Indices, columns: Indices) -> Draft:
        return predict(users.profiles.side, self.items.side, rows, columns)

    def _cells(self, users: Users, rows: Indices, columns: Indices, values: Floats, draft: Draft) -> Cells:
        features = np.empty((len(rows), FEATURES), np.float32)
        for part in spans(len(rows), CHUNK_CELLS):
            features[part] = self._features(users, rows[part], columns[part], values[part], draft.select(part))
        value, mean, spread = (torch.from_numpy(part).float() for part in (values, draft.mean, draft.spread))
        return Cells((value / 2).asinh() * 2, torch.from_numpy(features).clamp_(-8, 8), mean[:, None], spread)

    def _features(self, users: Users, rows: Indices, columns: Indices, values: Floats, draft: Draft) -> Floats:
        mean, spread, user, item = draft.mean, draft.spread, users.profiles, self.items
        error = np.nan_to_num(values - mean)
        low = self.levels[0]
        high = self.levels[-1]
        user_bias, item_bias = user.side.mean[rows, 0], item.side.mean[columns, 0]
        own = error / spread
        scalars = {
            "draft": np.arcsinh(2 * mean),
            "spread": 2 * np.log(spread) + 0.5,
            "user's uncertainty": np.log(draft.user_variance / draft.noise + 1e-3) + 2.5,
            "item's uncertainty": np.log(draft.item_variance / draft.noise + 1e-3) + 2.5,
            "surprise": np.arcsinh(own),
            "size of the surprise": np.log1p(own**2),
            "room below": np.arcsinh((mean - low) / spread) - 1.5,
            "room above": np.arcsinh((high - mean) / spread) - 1,
            "overshoot": np.arcsinh(8 * (mean.clip(low, high) - mean) / spread),
            "is the highest": values >= high,
            "is the lowest": values <= low,
            "user's bias": np.arcsinh(3 * user_bias / spread),
            "item's bias": np.arcsinh(3 * item_bias / spread),
            "taste": np.arcsinh(3 * (mean - user_bias - item_bias) / spread),
            "exposure": 3 * _dot(user.unit_embeddings[rows], item.unit_embeddings[columns]),
            "errors on like items": _affinity(user, rows, item.unit_embeddings[columns], own),
            "errors of like users": _affinity(item, columns, user.unit_embeddings[rows], own * (users is self.users)),
        }
        blocks = [*scalars.values(), np.broadcast_to(self.overall, (len(rows), len(self.overall)))]
        for profiles, lines in ((user, rows), (item, columns)):
            offsets = (profiles.value_summary[lines] - mean[:, None]) / spread[:, None]
            blocks += [np.arcsinh(offsets * [3, 2, 1, 1]), profiles.line_features[lines]]
        return np.column_stack(blocks)

    def _profiles(
        self, ratings: Triples, draft: Draft, side: Side, places: Floats, unit_embeddings: Floats, partners: Floats
    ) -> Profiles:
        values, counts, average = ratings.values, ratings.counts, ratings.row_means
        surprise = (values - draft.mean) / draft.spread
        tame = np.arcsinh(surprise)
        centre = average(values, strength=0.5)
        centred = values - centre[ratings.rows]
        lean = draft.mean - average(draft.mean, strength=0.01)[ratings.rows]
        commonest, least, greatest, agreeing, distinct = _tally(ratings, self.levels)
        line_features = {
            "count": np.log1p(counts.clip(max=FULL_LINE)) - 3,
            "mean": 1.5 * centre,
            "variance": np.log(average(centred**2, 0.7) + 0.02),
            "skew": np.arcsinh(2 * average(centred**3, strength=3)),
            "precision": np.log(side.precision * side.prior.noise) * 2,
            "share highest": 4 * average(values >= self.levels[-1]) - 1,
            "share lowest": 6 * average(values <= self.levels[0]),
            "mode's share": 4 * agreeing / (counts + 2) - 1.5,
            "levels used": np.log((distinct + 1) / (np.minimum(counts, len(self.levels)) + 1)) * 3,
            "mean surprise": 8 * average(tame, strength=4),
            "mean squared surprise": 2 * np.log(average(surprise**2, 1.0, 2)),
            "mean absolute surprise": 4 * np.log(average(np.abs(surprise), 0.8, 2) / 0.8),
            "skew of the surprise": np.arcsinh(2 * average(surprise.clip(-4, 4) ** 3, strength=5)),
            "draft's shrinkage": np.arcsinh(20 * average(tame * lean, strength=8)),
            "draft's variance": np.log(average(lean**2, 0.1) + 0.01) + 2,
        }
        shares = 1 / np.sqrt((counts + 10) * (counts / 30 + 1))
        residual_embeddings = ratings.matrix(surprise) @ partners
        value_summary = np.column_stack([centre, commonest, least, greatest])
        return Profiles(
            side,
            places,
            unit_embeddings,
            residual_embeddings,
            shares,
            value_summary,
            np.column_stack([*line_features.values()]),
        )


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ck,ck->c", first, second))


def _unit_embeddings(places: Floats, middle: Floats) -> Floats:
    offsets = places - middle
    return np.asarray(offsets / np.sqrt(_dot(offsets, offsets) + 1e-6)[:, None])


def _affinity(profiles: Profiles, lines: Indices, unit_embeddings: Floats, own: Floats) -> Floats:
    """The draft's errors at the line's other cells, weighted by how like this cell's partner theirs are."""
    total = _dot(profiles.residual_embeddings[lines], unit_embeddings) - own * _dot(unit_embeddings, unit_embeddings)
    return np.arcsinh(6 * total * profiles.shares[lines])


def _tally(ratings: Triples, levels: Floats) -> Floats:
    """Each row's commonest, least and greatest value, the count of the commonest, and how many values differ."""
    pairs, ties = np.unique(ratings.rows * len(levels) + levels[:-1].searchsorted(ratings.values), return_counts=True)
    rows = pairs // len(levels)
    values = levels[pairs % len(levels)]
    height = ratings.shape[0]
    least = np.full(height, levels[-1])
    greatest = np.full(height, levels[0])
    most = np.zeros(height)
    np.minimum.at(least, rows, values)
    np.maximum.at(greatest, rows, values)
    np.maximum.at(most, rows, ties.astype(float))
    top = ties == most[rows]  # values that tie for commonest are averaged
    commonest = np.bincount(rows, values * top, height) / np.bincount(rows, top, height).clip(min=1)
    return np.stack([commonest, least, greatest, most, np.bincount(rows, minlength=height)])


def level_step(levels: Floats) -> float:
    """The usual gap between neighbouring levels; all but zero on a continuous scale."""
    return float(np.median(np.diff(levels))) if len(levels) > 1 else 0.0


def _describe_grid(ratings: Triples, draft: Draft, levels: Floats) -> Floats:
    values, error = ratings.values, ratings.values - draft.mean
    surprise = error / draft.spread
    scalars = {
        "count": np.log(min(len(values), FULL_GRID)) - 8,
        "step between levels": 2 * level_step(levels) - 1,
        "skew": np.arcsinh(2 * np.mean(values**3)),
        "draft's error": 2 * np.log(np.mean(error**2) + 0.02) + 0.7,
        "mean squared surprise": 8 * np.log(np.mean(surprise**2) + 0.05),
        "skew of the surprise": np.arcsinh(2 * np.mean(surprise.clip(-4, 4) ** 3)),
        "draft's shrinkage": np.arcsinh(30 * np.mean(np.arcsinh(surprise) * draft.mean)),
        "share highest": 4 * np.mean(values >= levels[-1]) - 1,
        "share lowest": 6 * np.mean(values <= levels[0]),
        "fill": np.arcsinh(20 * len(values) / np.prod(ratings.shape, dtype=float)) - 1,
    }
    return np.array([*scalars.values()])
