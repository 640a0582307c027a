"""Boosted trees for each column. They read the rest of the row, and correct a draft of the column."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeClassifier

from mf_core.base import Copula, Floats, Grid, Indices, Mask, chunks, track
from mf_core.gaussian import Rows, condition, correlate_gaps, fit_gaussian, moments_of

from .autoencoder import Denoiser
from .forest import Forest
from .learner import MOST_COLUMNS, MOST_LEVELS, Asked, Learner, RowModel, TrainingSet

LONG_COLUMN = 6000  # past this many cells, the pre-trained model adds too little for its time
LEAST_GAPS = 0.04  # an input with fewer loses cells in training, or a gap there would be new to the trees
DRAFT_CELLS = 1 << 17  # the most cells that the Gaussian is fitted on
MOST_STEPS, SETTLED = 80, 1e-3  # EM stops at a change this small; it is slow where the gaps lie to one side
PRIOR_ROWS = 10  # a level's effect on the target is shrunk as if by this many rows with none
TIGHT = 20  # a row whose Gaussian variance is over this many times the median counts for less
MIX_PRECISION = 100  # the precision of the prior on each draft's weight
BOOSTING = {"learning_rate": 0.12, "max_iter": 150, "max_features": 0.6, "l2_regularization": 5, "n_iter_no_change": 6}
LABEL_BOOSTING = {"learning_rate": 0.2, "max_iter": 100, "max_leaf_nodes": 20, "n_iter_no_change": 4}

# A label with many levels gets extra trees, since boosting would grow trees for each level.
VOTERS, VOTER_ROWS = 32, 16_000  # this many trees are each grown on at most this many rows
STRAYS = 0.005  # the share of the rows, at each end, that count as a few
FADE = 0.05  # in standard units: the corrections fade out over this distance beyond the rows that were fitted
PRIOR_VOTES = 0.5  # are spread over all the levels

Examples = Callable[[], tuple[Floats, ...]]


class Trees(Learner):
    def answers(self, grid: Grid) -> Mask:
        return super().answers(grid) & (grid.shape[1] <= MOST_COLUMNS)

    def suffices(self, grid: Grid) -> Mask:
        return self.answers(grid) & (grid.observed.sum(0) > LONG_COLUMN)

    def promise(self, grid: Grid) -> float:
        return 0.8

    def learn(self, training: TrainingSet) -> RowModel:
        return _Boosted(training)


class _Boosted(RowModel):
    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        columns = training.rows.shape[1]
        self.drafted = np.array([training.labels.get(column, 0) <= 2 for column in range(columns)])
        self.coded = np.flatnonzero(~self.drafted).tolist()
        (self.moments,) = training.solved.tensors("gaussian", lambda: [_fit_moments(training.rows[:, self.drafted])])
        self.denoiser = Denoiser(training)
        self.models = {}
        examples = cache(self._examples)
        self.voters = {}
        self.reach = training.solved.recall("reach", partial(self._reach, examples))
        for column in track(training.targets, "columns"):
            if training.labels.get(column, 0) > MOST_LEVELS:
                self.voters[column] = Forest(
                    *training.solved.recall(f"{column} votes", partial(self._vote, column, examples))
                )
                continue
            parts = training.solved.recall(str(column), partial(self._grow, column, examples))
            self.models[column] = (
                parts[: len(self.coded)],
                parts[len(self.coded)],
                Forest(*parts[len(self.coded) + 1 :]),
            )

    def __call__(self, rows: Floats, asked: Asked) -> dict[int, Floats]:
        means, spreads = self._gaussian(rows)
        denoised = self.denoiser(rows, asked)
        outputs = {}
        for column, at in asked.items():
            if column in self.voters:
                outputs[column] = self._log_votes(column, rows[at])
                continue
            tables, mix, forest = self.models[column]
            drafts = self._drafts(column, tables, rows[at], means[at, column], denoised[column])
            start = np.nan_to_num(drafts) @ mix
            found = forest(self._inputs(column, rows[at], drafts, start, spreads[at, column]))
            if column in self.training.labels:
                held = self._seen[column]
                outputs[column] = np.full((len(at), self.training.labels[column]), -30.0)
                outputs[column][:, held] = np.pad(found, ((0, 0), (len(held) - found.shape[1], 0)))
            else:
                # Beyond the rows that the column was fitted on, only the Gaussian can extrapolate.
                seen, usual = (means[at, column].clip(*ends[:, column]) for ends in self.reach)
                lost = 1 - np.exp(-np.abs(usual - seen) / FADE)
                mean = start + found[:, 0] - lost * (mix[1] * drafts[:, 1] + found[:, 0])
                outputs[column] = np.column_stack([mean, denoised[column][:, 1], np.log(spreads[at, column])])
        return outputs

    def copula(self, negated: Mask) -> Copula:
        return partial(correlate_gaps, [(np.flatnonzero(self.drafted), self.moments)], negated)

    @cached_property
    def _seen(self) -> dict[int, Indices]:
        """The levels that each column of labels holds."""
        rows = self.training.rows
        return {
            column: np.unique(rows[~np.isnan(rows[:, column]), column]).astype(int) for column in self.training.labels
        }

    def _gaussian(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return each cell's mean and deviation, given the rest of its row."""
        means, spreads = np.zeros(rows.shape), np.ones(rows.shape)
        for chunk in chunks(np.argsort(np.isnan(rows).sum(1)), rows.shape[1]) if self.drafted.any() else []:
            cells = np.ix_(chunk, self.drafted)
            draft = condition(Rows(torch.from_numpy(rows[cells])[None]), self.moments, None)
            means[cells], spreads[cells] = draft.mean[0].numpy(), draft.variance[0].sqrt().numpy()
        return means, spreads

    def _drafts(
        self, column: int, tables: Sequence[Floats], rows: Floats, mean: Floats, denoised: Floats | None
    ) -> Floats:
        """Return the drafts (rows, drafts): the Gaussian's mean, what the denoiser adds to it, and what each label
        adds.
        """
        parts = [mean] if column in self.training.labels or denoised is None else [mean, denoised[:, 0] - mean]
        for index, table in zip(self.coded, tables, strict=True):
            if index != column:
                parts.append(table[np.nan_to_num(rows[:, index], nan=-1).astype(int)])
        return np.column_stack(parts)

    def _inputs(self, column: int, rows: Floats, drafts: Floats, start: Floats, spread: Floats) -> Floats:
        """Return the trees' inputs, rounded so that last bits decide no split."""
        return np.column_stack([np.delete(rows, [*self.coded, column], 1), start, drafts[:, 1:], spread]).round(5)

    def _examples(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the rows and then the spare ones: as they are, as the trees read them, and their drafts."""
        training = self.training
        truth = np.vstack([training.rows, training.spare])
        lost = np.random.default_rng(training.seed).random(truth.shape) < LEAST_GAPS - np.isnan(truth).mean(0)
        lost[len(training.rows) :] = False
        read = np.where(lost, np.nan, truth)
        return truth, read, *self._gaussian(read)

    def _reach(self, examples: Examples) -> list[Floats]:
        """Return the range of each column's Gaussian means at its observed cells, and that widened to hold its gaps'.

        A few far rows do not widen it: they are more likely errors, which the denoiser withstands, than a trend.
        """
        truth, _, means, _ = examples()
        seen = np.nanquantile(np.where(np.isnan(truth), np.nan, means), [0, 1], axis=0)
        low, high = np.quantile(means, [STRAYS, 1 - STRAYS], axis=0)
        return [seen, np.array([np.minimum(seen[0], low), np.maximum(seen[1], high)])]

    def _log_votes(self, column: int, rows: Floats) -> Floats:
        """Return the logarithm of each level's votes (rows, levels), for a label with many levels."""
        inputs = np.delete(rows, column, 1).astype(np.float32).astype(float)  # rounded as scikit-learn rounds them
        levels = self.training.labels[column]
        counts = np.full((len(rows), levels), PRIOR_VOTES / levels)
        np.add.at(counts, (np.arange(len(rows))[:, None], self.voters[column](inputs).astype(int)), 1)
        return np.log(counts)

    def _vote(self, column: int, examples: Examples) -> list[Any]:
        """Grow the extra trees of a label with many levels."""
        truth, read, *_ = examples()
        known = np.flatnonzero(~np.isnan(self.training.rows[:, column]))
        inputs, rng = np.delete(read, column, 1), np.random.default_rng(self.training.seed)
        samples = (rng.permutation(known)[:VOTER_ROWS] for _ in range(VOTERS))
        trees = (
            ExtraTreeClassifier(max_features=None, min_samples_split=4, random_state=int(rng.integers(2**32))).fit(
                inputs[rows], truth[rows, column]
            )
            for rows in samples
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there are many classes
            return [*vars(Forest.of_voters(trees)).values()]

    def _grow(self, column: int, examples: Examples) -> list[Any]:
        """Fit one column, and return its table for each coded column, the mix of its drafts, and its forest."""
        training = self.training
        truth, read, means, spreads = examples()
        levels = training.labels.get(column)
        known = np.isin(truth[:, column], self._seen[column]) if levels else ~np.isnan(truth[:, column])
        train = np.flatnonzero(known) < len(training.rows)
        rows = read[known]
        rows[:, column] = np.nan
        denoised = None if levels else self.denoiser(rows.astype(np.float32), {column: np.arange(len(rows))})[column]
        mean, target = means[known, column], truth[known, column]
        outcomes = (target[train, None] == np.arange(levels)) * 1.0 if levels else (target - mean)[train, None]
        tables = [_level_effects(rows[train, index], training.labels[index], outcomes) for index in self.coded]
        drafts = self._drafts(column, tables, rows, mean, denoised)
        # A row that lacks a close input errs far more than the rest, and would hide what the trees can add to those.
        variances = spreads[known, column] ** 2
        weights = np.ones(len(rows)) if levels else (TIGHT * np.median(variances) / variances).clip(max=1)
        mix = (
            np.eye(drafts.shape[1])[0]
            if levels
            else _fit_mix(np.nan_to_num(drafts[~train]), target[~train], weights[~train])
        )
        start = np.nan_to_num(drafts) @ mix
        target = target if levels else target - start
        inputs = self._inputs(column, rows, drafts, start, spreads[known, column])
        # Rows are sampled by their weights, since scikit-learn bins weighted rows far more slowly.
        kept = np.random.default_rng(training.seed).random(len(rows)) < weights
        inputs, target, train = inputs[kept], target[kept], train[kept]
        inputs[:, np.isnan(inputs[train]).all(0)] = 0  # scikit-learn cannot bin such a column
        kind = HistGradientBoostingClassifier if levels else HistGradientBoostingRegressor
        booster = kind(
            **(BOOSTING | LABEL_BOOSTING if levels else BOOSTING),
            early_stopping=True,
            random_state=training.seed % 2**32,
        )
        booster.fit(inputs[train], target[train], X_val=inputs[~train], y_val=target[~train])
        return [*tables, mix, *vars(Forest.of(booster)).values()]


def _fit_mix(drafts: Floats, target: Floats, weights: Floats) -> Floats:
    """Weigh the drafts by a ridge regression, shrunk toward the mean of the Gaussian and the denoiser."""
    usual = np.r_[1, 0.5, np.zeros(drafts.shape[1] - 2)]
    drafts, target = drafts * weights[:, None] ** 0.5, target * weights**0.5
    misses = target - drafts @ usual
    noise = np.mean((misses - drafts @ np.linalg.lstsq(drafts, misses)[0]) ** 2)
    ridge = (MIX_PRECISION * noise + 1e-9) * np.eye(len(usual))
    return np.asarray(usual + np.linalg.solve(drafts.T @ drafts + ridge, drafts.T @ misses))


def _fit_moments(rows: Floats) -> torch.Tensor:
    """Fit the Gaussian to a sample that holds each column's first cells, however rare they are."""
    identity = torch.eye(rows.shape[1], dtype=torch.float64)[None]
    if not rows.shape[1]:
        return identity
    observed = ~np.isnan(rows)
    sample = rows[(observed & (observed.cumsum(0) <= DRAFT_CELLS // (2 * rows.shape[1]))).any(1)]
    sample = sample[: 4 * DRAFT_CELLS // rows.shape[1]]
    cells, moments = Rows(torch.from_numpy(sample)[None]), moments_of(identity)
    for _ in range(MOST_STEPS):
        moments, before = fit_gaussian(cells, moments, lambda _: identity, 1.0, 1).moments, moments
        if (moments - before).abs().max() < SETTLED:
            break
    return moments


def _level_effects(codes: Floats, levels: int, outcomes: Floats) -> Floats:
    """Return each level's shrunken mean outcome, in at most two leading directions; then a row of NaN, for a gap."""
    known = ~np.isnan(codes)
    level = codes[known].astype(int)
    counts = np.bincount(level, minlength=levels)[:, None]
    sums = np.column_stack([np.bincount(level, part, levels) for part in (outcomes - outcomes.mean(0))[known].T])
    effects = sums / (counts + PRIOR_ROWS)
    directions = np.linalg.svd(effects * np.sqrt(counts), full_matrices=False)[2][: 1 + (outcomes.shape[1] > 2)]
    return np.pad(effects @ directions.T, ((0, 1), (0, 0)), constant_values=np.nan)
