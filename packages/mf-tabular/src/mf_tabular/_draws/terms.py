"""The terms of the regressions that correct a draw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mf_core.base import Floats, Indices, Mask

from .._fill.filler import CodeFiller

FAR = 3.7  # predictors and scores are clipped at this many standard units
PENALTY = 2.0  # the ridge penalty on a term in standard units, which is the weight of two rows
MOST_PRODUCTS = 3  # the most products of each of the two kinds


class Predictors:
    """Codes in standard units, with indicators for labels and zeros for gaps."""

    def __init__(self, filler: CodeFiller) -> None:
        self.filler = filler
        self.sources = np.array(filler.sources)[filler.grid(filler.codes[:0]).indicators.sources]
        wide = np.ma.masked_invalid(self._widened(filler.codes))
        size = np.abs(wide).max(0).filled(0)
        self._size = np.where(size > 0, size, 1)
        self._mean = (wide / self._size).mean(0).filled(0)
        spread = (wide / self._size).std(0).filled(0)
        self._spread = np.where(spread > 1e-12, spread, np.inf)
        self.fitted = self(filler.codes)

    def __call__(self, codes: Floats) -> Floats:
        return np.nan_to_num((self._widened(codes) / self._size - self._mean) / self._spread).clip(-FAR, FAR)

    def spreads(self, deviations: Floats) -> Floats:
        return np.asarray(deviations[:, self.sources] / self._size / self._spread)

    def _widened(self, codes: Floats) -> Floats:
        return self.filler.grid(codes).expanded.values


@dataclass(frozen=True)
class Terms:
    """For one column: some predictors, and products of two weighted sums of those and a constant."""

    singles: Indices
    centre: Floats  # (products, 2, singles + 1); these move the column's distribution
    spread: Floats  # the same; these widen or narrow it

    @classmethod
    def choose(cls, predictors: Floats, target: Floats, usable: Mask, room: int) -> Self:
        """Choose the terms on the fitted rows, so that the choice does not flatter the regression on the others."""
        target = (target - target.mean()) / (target.std() or 1)
        singles = np.flatnonzero(usable)[np.argsort(-np.abs(target @ predictors)[usable], kind="stable")][:room]
        size = len(singles)
        table = np.column_stack([predictors[:, singles] - predictors[:, singles].mean(0), target])
        precision = np.linalg.inv(table.T @ table + PENALTY * np.eye(size + 1))
        weights = precision / precision.diagonal()  # each column's residual on all the others
        residuals = table @ weights
        residuals /= np.linalg.norm(residuals, axis=0) + 1e-12
        given, unit = table[:, :size], np.eye(size + 1)
        constant = unit[size]

        # The target may depend on a product of two predictors.
        direct = (given.T * residuals[:, size]) @ given / np.sqrt((given**2).T @ given**2 + 1e-12)
        centre = [(unit[a], unit[b]) for a, b in _clearest(np.triu(direct), len(table), room // 2)]
        # Or y may depend on the target times z. The target's log density given y then has these terms.
        products = table * target[:, None]
        inverse = residuals[:, :size].T @ products / (np.linalg.norm(products - products.mean(0), axis=0) + 1e-12)
        spread = []
        for y, z in _clearest(inverse * (1 - unit[:size]), len(table), room // 4):
            rest = weights[:, y] * (1 - constant)
            if z == size:  # the target's square
                spread.append((rest, constant))
            else:
                centre += [(rest, unit[z]), (unit[z], unit[z])]
                spread += [(unit[z], constant), (unit[z], unit[z])]
        return cls(singles, *(np.unique(np.reshape(pairs, (-1, 2, size + 1)), axis=0) for pairs in (centre, spread)))

    def __call__(self, predictors: Floats) -> tuple[Floats, Floats]:
        """Return the terms of the centre and those of the spread, in these rows."""
        given = np.column_stack([predictors[:, self.singles], np.ones(len(predictors))])
        centre, spread = ((pairs @ given.T).prod(1).T.clip(-3 * FAR, 3 * FAR) for pairs in (self.centre, self.spread))
        return np.column_stack([given[:, :-1], centre]), spread


def _clearest(correlations: Floats, rows: int, room: int) -> list[tuple[int, int]]:
    """Return the places of the largest, if chance would seldom give one so large among so many."""
    evidence = np.abs(correlations).ravel() * rows**0.5
    order = np.argsort(-evidence)[: min(room, MOST_PRODUCTS)]
    least = 0.5 + np.sqrt(2 * np.log(max(len(evidence), 10)))
    return [divmod(int(place), correlations.shape[1]) for place in order if evidence[place] > least]
