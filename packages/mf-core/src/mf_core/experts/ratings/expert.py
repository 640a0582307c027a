"""The rating expert on a sparse grid of one scale, and on a dense one whose columns have scales of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from torch import Tensor

from ...base import (
    LIMIT,
    Distribution,
    Expert,
    Fitted,
    Floats,
    Grid,
    Mask,
    Piecewise,
    Run,
    Spec,
    Triples,
    Where,
    drawn_rows,
    fit_scaling,
    mean_and_deviation,
    shuffled_rows,
)
from ...network.axial import Network
from .features import VERSION
from .model import RatingModel

LEAST_SIDE, GREATEST_FILL = 16, 0.45  # it adds nothing on a dense grid that is narrower, or better filled
DECIMALS = 5  # of standard units; cells that tie then do so in any units
HASHED_ROWS = 256  # settle the order of the columns


@dataclass(frozen=True)
class RatingExpert(Expert):
    network: Network | None  # None leaves the draft alone

    def refusal(self, grid: Grid) -> str | None:
        return None

    def covers(self, grid: Grid) -> Mask:
        return np.ones(grid.shape[1], bool) if grid.sparse else grid.varied

    def parameters(self) -> Mapping[str, Tensor]:
        return self.network.state_dict() if self.network else {}

    def promise(self, grid: Grid) -> float:
        if grid.sparse:
            return 1.0
        plain = not grid.periods and len(np.unique(grid.groups)) == len(grid.groups)
        return 0.5 * (plain and min(grid.shape) >= LEAST_SIDE and grid.fill <= GREATEST_FILL)

    def fit(self, grid: Grid, run: Run) -> Fitted:
        return (_OneScale if grid.sparse else _ColumnScales)(grid, self.network, run)


class _OneScale(Fitted):
    def __init__(self, grid: Grid, network: Network | None, run: Run) -> None:
        self.centre, deviation = mean_and_deviation(grid.triples.values)
        self.scale = abs(deviation)
        self.model = RatingModel(self._standardise(grid.triples), network, run)

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        users = self.model.fold_in(self._standardise(rows.triples)) if rows else self.model.context
        return self.model.predict(users, wanted, self.centre, self.scale)

    def user_vectors(self, rows: Grid | None) -> Floats:
        """Of new rows or of the fitted ones. Their products with `item_vectors` are the draft in standard units."""
        featuriser = self.model.featuriser
        mean = (featuriser.fold_in(self._standardise(rows.triples)) if rows else featuriser.users).profiles.side.mean
        return np.column_stack([np.ones(len(mean)), mean])

    def item_vectors(self) -> Floats:
        """The bias comes first."""
        return np.insert(self.model.featuriser.items.side.mean, 1, 1.0, axis=1)

    def _standardise(self, ratings: Triples) -> Triples:
        return replace(ratings, values=((ratings.values - self.centre) / (self.scale or np.inf)).clip(-LIMIT, LIMIT))


class _ColumnScales(Fitted):
    """Rows and columns are put in an order that follows from their content, since long lines are capped."""

    def __init__(self, grid: Grid, network: Network | None, run: Run) -> None:
        self.grid = grid
        self.scaling = fit_scaling(grid)
        standard = self._standardise(grid.values)
        self.rows = shuffled_rows(standard, run.seed)
        self.columns = drawn_rows(standard[self.rows[:HASHED_ROWS]].T, run.seed)
        self.model = RatingModel(Triples.of(standard[self.rows][:, self.columns]), network, run)

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        values = (rows or self.grid).values
        offset, scale = (np.broadcast_to(part, values.shape)[wanted] for part in self.scaling.affine(values))
        places = np.full(len(offset), -1) if rows else pd.Index(self.rows).get_indexer(wanted[0])
        old = np.flatnonzero(places >= 0)
        new = np.flatnonzero(places < 0)
        groups = [(old, self.model.context)]
        if len(new):
            newcomers, places[new] = np.unique(wanted[0][new], return_inverse=True)
            ratings = Triples.of(self._standardise(values[newcomers])[:, self.columns])
            groups.append((new, self.model.fold_in(ratings)))
        seats = np.argsort(self.columns)[wanted[1]]
        pieces = [
            (at, self.model.predict(users, (places[at], seats[at]), offset[at], scale[at])) for at, users in groups
        ]
        return Piecewise(len(places), pieces)

    def _standardise(self, rows: Floats) -> Floats:
        return self.scaling.forward(rows).round(DECIMALS)


RATINGS = Spec("recsys", VERSION, RatingExpert)
