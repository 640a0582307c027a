"""Boosted trees for each column. They read the rest of the row, and correct a draft of the column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mf_core.base import Copula, Floats, Grid, Indices, Mask, chunks, track
from mf_core.gaussian import Rows, condition, correlate_gaps, fit_gaussian, moments_of

from .autoencoder import Denoiser
from .learner import MOST_LEVELS, Asked, Learner, RowModel, TrainingSet

MOST_COLUMNS = 100  # the cost grows with their square
LEAST_GAPS = 0.04  # an input with fewer loses cells in training, or a gap there would be new to the trees
DRAFT_CELLS = 1 << 17  # the most cells that the Gaussian is fitted on
PRIOR_ROWS = 10  # a level's effect on the target is shrunk as if by this many rows with none
MIX_PRECISION = 100  # the precision of the prior on each draft's weight
BOOSTING = {"learning_rate": 0.12, "max_iter": 150, "max_features": 0.6, "l2_regularization": 5, "n_iter_no_change": 6}
LABEL_BOOSTING = {"learning_rate": 0.2, "max_iter": 100, "max_leaf_nodes": 20, "n_iter_no_change": 4}
PATHS = 1 << 16  # paths of rows through trees that are followed at a time, to bound memory


class Trees(Learner):
    def answers(self, grid: Grid) -> Mask:
        few_levels = np.ones(grid.shape[1], bool)
        few_levels[list(grid.labels)] = [len(levels.counts) <= MOST_LEVELS for levels in grid.labels.values()]
        return super().answers(grid) & few_levels & (grid.shape[1] <= MOST_COLUMNS)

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
        for column in track(training.targets, "columns"):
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
            tables, mix, forest = self.models[column]
            drafts = self._drafts(column, tables, rows[at], means[at, column], denoised[column])
            start = np.nan_to_num(drafts) @ mix
            found = forest(self._inputs(column, rows[at], drafts, start, spreads[at, column]))
            if column in self.training.labels:
                seen = self._seen[column]
                outputs[column] = np.full((len(at), self.training.labels[column]), -30.0)
                outputs[column][:, seen] = np.pad(found, ((0, 0), (len(seen) - found.shape[1], 0)))
            else:
                outputs[column] = np.column_stack(
                    [start + found[:, 0], denoised[column][:, 1], np.log(spreads[at, column])]
                )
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

    def _grow(self, column: int, examples: Callable[[], tuple[Floats, Floats, Floats, Floats]]) -> list[Any]:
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
        mix = np.eye(drafts.shape[1])[0] if levels else _fit_mix(np.nan_to_num(drafts[~train]), target[~train])
        start = np.nan_to_num(drafts) @ mix
        target = target if levels else target - start
        inputs = self._inputs(column, rows, drafts, start, spreads[known, column])
        inputs[:, np.isnan(inputs[train]).all(0)] = 0  # scikit-learn cannot bin such a column
        kind = HistGradientBoostingClassifier if levels else HistGradientBoostingRegressor
        booster = kind(
            **(BOOSTING | LABEL_BOOSTING if levels else BOOSTING),
            early_stopping=True,
            random_state=training.seed % 2**32,
        )
        booster.fit(inputs[train], target[train], X_val=inputs[~train], y_val=target[~train])
        return [*tables, mix, *vars(Forest.of(booster)).values()]


def _fit_mix(drafts: Floats, target: Floats) -> Floats:
    """Weigh the drafts by a ridge regression, shrunk toward the mean of the Gaussian and the denoiser."""
    usual = np.r_[1, 0.5, np.zeros(drafts.shape[1] - 2)]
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
    return fit_gaussian(Rows(torch.from_numpy(sample)[None]), moments_of(identity), lambda _: identity, 1.0, 8).moments


def _level_effects(codes: Floats, levels: int, outcomes: Floats) -> Floats:
    """Return each level's shrunken mean outcome, in at most two leading directions; then a row of NaN, for a gap."""
    known = ~np.isnan(codes)
    level = codes[known].astype(int)
    counts = np.bincount(level, minlength=levels)[:, None]
    sums = np.column_stack([np.bincount(level, part, levels) for part in (outcomes - outcomes.mean(0))[known].T])
    effects = sums / (counts + PRIOR_ROWS)
    directions = np.linalg.svd(effects * np.sqrt(counts), full_matrices=False)[2][: 1 + (outcomes.shape[1] > 2)]
    return np.pad(effects @ directions.T, ((0, 1), (0, 0)), constant_values=np.nan)


@dataclass(frozen=True)
class Forest:
    roots: Indices  # (rounds, outputs)
    start: Floats  # (outputs,): what the leaves are added to
    feature: NDArray[np.int16]  # of each node; −1 at a leaf
    number: Floats  # a leaf's value, or the most that goes left
    gap_goes_left: Mask
    children: NDArray[np.int32]  # (nodes, 2)

    @classmethod
    def of(cls, booster: Any) -> "Forest":
        """Copy a histogram booster's trees, up to its best round. scikit-learn has no public form of them."""
        rounds = max(1, booster.validation_score_.argmax()) if len(booster.validation_score_) else booster.n_iter_
        trees = [tree.nodes for grown in booster._predictors[:rounds] for tree in grown]  # noqa: SLF001
        sizes = np.array([len(tree) for tree in trees])
        roots = sizes.cumsum() - sizes
        nodes = np.concatenate(trees)
        leaf = nodes["is_leaf"].astype(bool)
        return cls(
            roots.reshape(rounds, -1),
            booster._baseline_prediction.ravel(),  # noqa: SLF001
            np.where(leaf, -1, nodes["feature_idx"]).astype(np.int16),
            np.where(leaf, nodes["value"], nodes["num_threshold"]),
            nodes["missing_go_to_left"].astype(bool),
            (np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]).astype(np.int32),
        )

    def __call__(self, inputs: Floats) -> Floats:
        """Return the predictions (rows, outputs), before any link function."""
        step = max(1, PATHS // self.roots.size)
        sums = [self._leaves(inputs[start : start + step]).sum(1) for start in range(0, len(inputs), step)]
        return np.asarray(self.start + np.concatenate(sums))

    def _leaves(self, inputs: Floats) -> Floats:
        cells, children = inputs.ravel(), self.children.ravel()
        reached = np.tile(self.roots.ravel(), len(inputs))
        path = np.flatnonzero(self.feature[reached] >= 0)
        node, row_start = reached[path], path // self.roots.size * inputs.shape[1]
        while len(path):
            value = cells[row_start + self.feature[node]]
            left = (value <= self.number[node]) | (np.isnan(value) & self.gap_goes_left[node])
            reached[path] = node = children[2 * node + ~left].astype(np.int64)
            going = np.flatnonzero(self.feature[node] >= 0)
            path, node, row_start = path[going], node[going], row_start[going]
        return self.number[reached].reshape(len(inputs), *self.roots.shape)
