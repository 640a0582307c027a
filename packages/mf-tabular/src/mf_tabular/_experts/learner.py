"""What the experts that learn from every row share: standard units, and calibration on the spare rows."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, cast

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, log_softmax, ndtri, softmax
from threadpoolctl import threadpool_limits

from mf_core.base import (
    LIMIT,
    Bars,
    Chances,
    Copula,
    Distribution,
    Expert,
    Fitted,
    Floats,
    Grid,
    Indices,
    Mask,
    Piecewise,
    Run,
    Solutions,
    Where,
    mean_and_deviation,
    standardise,
)

LEAST_CELLS = 2400  # observed in a column; the pre-trained model's context holds most of fewer
MOST_LEVELS = 8  # of a label that boosting predicts; each level takes trees of its own
MOST_COLUMNS = 100  # the most that trees take, since their cost grows with the square
THREADED_ROWS = 100_000  # on fewer, threads spend their time waiting for one another
FOLDS, FOLD_ROWS = 32, 2048  # columns are left out of the spare rows in this many turns
LEVELS = expit(np.linspace(-6, 6, 33))  # the levels of the quantiles that describe a column's errors
PRIOR_ERRORS = ndtri(np.linspace(0.02, 0.98, 12))  # added to the errors, to keep those quantiles apart
BARE_SHARE = 0.4  # a second copy of the spare rows loses this share of its cells, to calibrate on rows with many gaps
SMALLEST_SIZE = 0.05  # in standard units: added to a prediction's size before its logarithm is taken
SPREAD_PRIOR = 10.0  # the precision of the prior on each slope of the log spread
TEMPERATURES = np.geomspace(0.5, 3, 15)

Asked = Mapping[int, Indices]  # by column, the rows that are wanted


class RowModel(Protocol):
    def __call__(self, rows: Floats, asked: Asked) -> dict[int, Floats]:
        """Return, by column, a number's mean followed by the logs of some rough spreads, or a label's logits."""

    def copula(self, negated: Mask) -> Copula | None:
        return None


@dataclass(frozen=True)
class TrainingSet:
    """What a learner is trained on, with numbers in standard units and labels as codes."""

    rows: Floats
    spare: Floats
    labels: Mapping[int, int]
    targets: list[int]
    seed: int
    solved: Solutions


class Learner(Expert):
    @abstractmethod
    def learn(self, training: TrainingSet) -> RowModel: ...

    def answers(self, grid: Grid) -> Mask:
        return np.asarray(grid.observed.sum(0) >= LEAST_CELLS) & (grid.shape[1] > 1)

    def reads_codes(self) -> bool:
        return True

    def needs_spare_rows(self) -> bool:
        return True

    def fit(self, grid: Grid, run: Run) -> Fitted:
        with threadpool_limits(1 if grid.shape[0] < THREADED_ROWS else None):
            return _Calibrated(self, grid, run)


class _Calibrated(Fitted):
    """A learner, calibrated on the spare rows.

    A number's distribution is that of their errors, in units of the predicted spread. Logits get a temperature.
    """

    def __init__(self, learner: Learner, grid: Grid, run: Run) -> None:
        assert run.spare is not None
        self.grid = grid
        moments = [
            (0.0, 1.0) if index in grid.labels else mean_and_deviation(cells[~np.isnan(cells)])
            for index, cells in enumerate(grid.values.T)
        ]
        self.centre, self.scale = np.array(moments).T
        rows, spare = self._standard(grid.values), self._standard(run.spare.values)
        whole = replace(grid, cells=np.vstack([grid.values, run.spare.values]))
        targets = np.flatnonzero(learner.answers(whole)).tolist()
        solved = run.solved.within("learned", rows, spare)
        levels = {column: len(own.counts) for column, own in grid.labels.items()}
        self.predictor = learner.learn(TrainingSet(rows, spare, levels, targets, run.seed, solved))
        found = solved.recall("calibrated spreads", partial(self._calibrate, spare, targets, run.seed))
        self.calibration = dict(zip(targets, found, strict=True))

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        needed, row = np.unique(wanted[0], return_inverse=True)
        cells = pd.Series(row).groupby(wanted[1]).indices
        asked = {int(cast(int, column)): row[at] for column, at in cells.items()}
        outputs = self.predictor(self._standard((rows or self.grid).values[needed]), asked)
        return Piecewise(
            len(row), [(np.asarray(cells[column]), self._distribution(column, outputs[column])) for column in asked]
        )

    def copula(self) -> Copula | None:
        return self.predictor.copula(self.scale < 0)

    def _standard(self, values: Floats) -> Floats:
        return np.where(
            np.isin(np.arange(values.shape[1]), list(self.grid.labels)),
            values,
            standardise(values, self.centre, self.scale).clip(-LIMIT, LIMIT),
        )

    def _distribution(self, column: int, outputs: Floats) -> Distribution:
        if column in self.grid.labels:
            return Chances(torch.from_numpy(softmax(outputs / self.calibration[column], 1)))
        logits = torch.from_numpy(np.log(np.diff(np.r_[0, LEVELS[1:-1], 1])))[None]
        slopes, quantiles = np.split(self.calibration[column], [-len(LEVELS)])
        borders = torch.from_numpy(quantiles)
        bias = Bars(logits, borders, torch.zeros(1).double(), torch.ones(1).double()).mean()
        mean, spread = (
            torch.from_numpy(outputs[:, 0]),
            torch.from_numpy(np.exp(self._spread_terms(column, outputs) @ slopes)),
        )
        bars = Bars(logits.expand(len(mean), -1), borders - bias, mean, spread)
        return bars.rescaled(self.centre[column], self.scale[column])

    def _spread_terms(self, column: int, outputs: Floats) -> Floats:
        """Return what predicts the log of an error's size: the learner's spreads, and the size of its prediction."""
        size = np.abs(outputs[:, 0] + self.centre[column] / self.scale[column]) + SMALLEST_SIZE
        return np.column_stack(
            [outputs[:, 1:], np.log(size / (1 + abs(self.centre[column] / self.scale[column]))), np.ones(len(size))]
        )

    def _calibrate(self, spare: Floats, targets: list[int], seed: int) -> list[Floats]:
        """Return a label's temperature, or the slopes of a number's log spread and then its errors' quantiles."""
        found = {}
        for fold in (targets[start::FOLDS] for start in range(min(FOLDS, len(targets)))):
            known = ~np.isnan(spare[:, fold])
            truth = spare[(known & (known.cumsum(0) <= FOLD_ROWS)).any(1)]
            bare = np.where(np.random.default_rng(seed).random(truth.shape) < BARE_SHARE, np.nan, truth)
            shown = np.vstack([truth, bare])
            asked = {column: np.flatnonzero(~np.isnan(np.tile(truth[:, column], 2))) for column in fold}
            shown[:, fold] = np.nan
            for column, outputs in self.predictor(shown, asked).items():
                cells, usual = truth[asked[column] % len(truth), column], asked[column] < len(truth)
                if column in self.grid.labels:
                    found[column] = _temperature(outputs[usual], cells[usual])
                else:
                    terms, errors = self._spread_terms(column, outputs), cells - outputs[:, 0]
                    slopes = _fit_spread(terms, np.abs(errors))
                    found[column] = np.r_[slopes, _error_quantiles((errors / np.exp(terms @ slopes))[usual])]
        return [found[column] for column in targets]


def _temperature(logits: Floats, codes: Floats) -> Floats:
    cells = np.arange(len(codes)), codes.astype(int)
    return np.asarray(max(TEMPERATURES, key=lambda heat: log_softmax(logits / heat, 1)[cells].clip(min=-12).sum()))


def _fit_spread(terms: Floats, sizes: Floats) -> Floats:
    """Fit a gamma regression of the errors' sizes by Fisher scoring, shrunk toward the learner's first spread."""
    prior = slopes = np.eye(terms.shape[1])[0]
    curvature = terms.T @ terms + np.diag(np.r_[np.full(len(prior) - 1, SPREAD_PRIOR), 1e-3])
    for _ in range(20):
        excess = ((sizes + 1e-6) / np.exp(terms @ slopes) - 1).clip(max=5)
        slopes = slopes + np.linalg.solve(
            curvature, terms.T @ excess - (curvature - terms.T @ terms) @ (slopes - prior)
        )
    return np.asarray(slopes)


def _error_quantiles(errors: Floats) -> Floats:
    """Return the errors' quantiles about their mean, widened so that 90% intervals about zero still cover them."""
    centred = np.r_[errors - errors.mean(), PRIOR_ERRORS * np.abs(errors).mean()]
    low, high = np.abs(np.quantile(centred, [0.05, 0.95])) + 1e-9
    widening = np.quantile(np.maximum(errors / high, -errors / low), 0.9)
    return np.asarray(np.quantile(centred, LEVELS) * max(1, widening) + 1e-6 * ndtri(LEVELS))
