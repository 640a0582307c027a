"""The imputers that a user would run instead. Numbers are standardised, and labels are one-hot."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.impute import KNNImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.preprocessing import StandardScaler

from mf_core import InputError
from mf_core.base import Floats
from mf_core.plugins import Estimate

from .._schema.columns import Labels
from .designs import Table

MOST_CANDIDATES = 40  # the most columns that a tree tries at a split
SLOW, SLOW_ROWS = ("knn", "iterative", "forest"), 5000  # these take many minutes on more rows


class _Encoding:
    """Converts between codes and a matrix of centred columns."""

    def __init__(self, table: Table) -> None:
        self.table = table
        observed = [codes[~np.isnan(codes)] for codes in table.codes.T]
        self.levels = {i: np.unique(observed[i]) for i, c in enumerate(table.columns) if isinstance(c, Labels)}
        self.centres = [self._raw(i, codes).mean(0) if len(codes) else np.zeros(1) for i, codes in enumerate(observed)]
        self.scales = [1.0 if i in self.levels or not len(c) else c.std() or 1.0 for i, c in enumerate(observed)]

    def block(self, index: int, codes: Floats) -> Floats:
        centred = (self._raw(index, codes) - self.centres[index]) / self.scales[index]
        return np.where(np.isnan(codes[:, None]), np.nan, centred)

    def forward(self) -> list[Floats]:
        return [self.block(index, codes) for index, codes in enumerate(self.table.codes.T)]

    def backward(self, matrix: Floats) -> Floats:
        filled = []
        cuts = np.cumsum([len(centre) for centre in self.centres])[:-1]
        for index, block in enumerate(np.split(matrix, cuts, axis=1)):
            raw = block * self.scales[index] + self.centres[index]
            filled.append(self.levels[index][raw.argmax(1)] if len(self.levels.get(index, ())) else raw[:, 0])
        return np.where(np.isnan(self.table.codes), np.column_stack(filled), self.table.codes)

    def _raw(self, index: int, codes: Floats) -> Floats:
        return codes[:, None] == self.levels[index] if len(self.levels.get(index, ())) else codes[:, None]


def _numeric(impute: Callable[[Floats, int], Floats], table: Table, seed: int) -> Estimate:
    encoding = _Encoding(table)
    return Estimate(encoding.backward(impute(np.hstack(encoding.forward()), seed)))


def _mean(matrix: Floats, seed: int) -> Floats:
    return np.nan_to_num(matrix)


def _neighbours(matrix: Floats, seed: int) -> Floats:
    return KNNImputer(keep_empty_features=True).fit_transform(matrix)


def _soft_impute(matrix: Floats, seed: int) -> Floats:
    """Fill by SoftImpute (Mazumder, Hastie and Tibshirani, 2010), with its penalty chosen on a tenth of the cells."""
    held = ~np.isnan(matrix) & (np.random.default_rng(seed).random(matrix.shape) < 0.1)
    training = np.where(held, np.nan, matrix)
    fit = np.zeros(matrix.shape)
    path = []
    for penalty in np.linalg.norm(np.nan_to_num(training), 2) * np.geomspace(0.9, 0.01, 10):
        fit = _shrink(training, fit, penalty, 15)
        path.append((np.sum((fit - matrix)[held] ** 2), penalty, fit))
    _, penalty, fit = min(path, key=lambda step: step[0])
    return _shrink(matrix, fit, penalty, 40)


def _shrink(matrix: Floats, fit: Floats, penalty: float, rounds: int) -> Floats:
    for _ in range(rounds):
        left, values, right = np.linalg.svd(np.where(np.isnan(matrix), fit, matrix), full_matrices=False)
        fit = left * np.maximum(values - penalty, 0) @ right
    return fit


def _linear(labels: bool, inputs: int, seed: int) -> Any:
    """Return Bayesian ridge, with its target standardised as its priors assume, or logistic regression for labels."""
    return LogisticRegression() if labels else TransformedTargetRegressor(BayesianRidge(), transformer=StandardScaler())


def _trees(labels: bool, inputs: int, seed: int) -> Any:
    """Return extra trees, which when chained give MissForest (Stekhoven and Bühlmann, 2012)."""
    trees = ExtraTreesClassifier if labels else ExtraTreesRegressor
    return trees(50, max_features=min(0.5, MOST_CANDIDATES / inputs), min_samples_leaf=2, random_state=seed)


def _chained(learner: Callable[[bool, int, int], Any], rounds: int, table: Table, seed: int) -> Estimate:
    """Predict each column from the others in turn: by a classifier for labels, and a regressor for numbers.

    scikit-learn's IterativeImputer cannot do this: it would regress a label's indicators on one another.
    """
    encoding = _Encoding(table)
    missing = np.isnan(table.codes)
    blocks = [np.nan_to_num(block) for block in encoding.forward()]
    filled = encoding.backward(np.hstack(blocks))
    targets = [i for i in np.argsort(missing.sum(0), kind="stable") if missing[:, i].any() and np.ptp(filled[:, i]) > 0]
    for index in targets * rounds if len(blocks) > 1 else []:
        gaps = missing[:, index]
        inputs = np.hstack(blocks[:index] + blocks[index + 1 :])
        model = learner(index in encoding.levels, inputs.shape[1], seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # slow convergence, and many classes
            filled[gaps, index] = model.fit(inputs[~gaps], filled[~gaps, index]).predict(inputs[gaps])
        blocks[index] = encoding.block(index, filled[:, index])
    return Estimate(filled)


def _lightgbm(table: Table, seed: int) -> Estimate:
    """Fill with a LightGBM model for each column, which reads gaps and labels and stops early on a tenth of
    the rows.
    """
    if not find_spec("lightgbm"):
        raise InputError("the baseline 'lightgbm' needs that package: pip install lightgbm")
    import lightgbm

    filled = _numeric(_mean, table, seed).values
    for index, codes in enumerate(table.codes.T):
        gaps = np.isnan(codes)
        levels, level = np.unique(codes[~gaps], return_inverse=True)
        if not gaps.any() or len(level) < 20 or len(levels) < 2 or len(table.columns) < 2:
            continue
        inputs = np.delete(table.codes, index, 1)
        labels = np.flatnonzero(np.delete(table.is_label, index)).tolist()
        settings: dict[str, Any] = {"verbose": -1, "num_threads": 1, "seed": seed % 2**31}
        if is_label := table.is_label[index]:
            settings |= {"objective": "multiclass", "num_class": len(levels), "lambda_l2": 1.0}
        held = np.random.default_rng(seed).permutation(len(level)) < len(level) / 10
        target = level if is_label else codes[~gaps]
        train, check = (
            lightgbm.Dataset(inputs[~gaps][rows], target[rows], categorical_feature=labels) for rows in (~held, held)
        )
        model = lightgbm.train(settings, train, 300, [check], callbacks=[lightgbm.early_stopping(10, verbose=False)])
        answer = np.asarray(model.predict(inputs[gaps], num_threads=1))
        filled[gaps, index] = levels[answer.argmax(1)] if is_label else answer
    return Estimate(filled)


def suits(name: str, table: Table) -> bool:
    """Tell whether a baseline runs without being named."""
    return bool(find_spec("lightgbm")) if name == "lightgbm" else name not in SLOW or len(table.codes) <= SLOW_ROWS


BASELINES: dict[str, Callable[[Table, int], Estimate]] = {
    "mean": partial(_numeric, _mean),
    "knn": partial(_numeric, _neighbours),
    "iterative": partial(_chained, _linear, 10),
    "forest": partial(_chained, _trees, 4),
    "softimpute": partial(_numeric, _soft_impute),
    "lightgbm": _lightgbm,
}
