"""Trees that scikit-learn has grown, kept as plain arrays that any later release can read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mf_core.base import Floats, Indices, Mask

PATHS = 1 << 16  # paths of rows through trees that are followed at a time, to bound memory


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

    @classmethod
    def of_voters(cls, classifiers: Iterable[Any]) -> "Forest":
        """Copy single decision trees, one at a time. Each leaf holds its likeliest class."""
        nodes = []
        for classifier in classifiers:
            tree = classifier.tree_
            number = np.where(tree.feature < 0, classifier.classes_[tree.value[:, 0].argmax(1)], tree.threshold)
            nodes.append(
                np.c_[
                    tree.feature.clip(min=-1), number, tree.missing_go_to_left, tree.children_left, tree.children_right
                ]
            )
        sizes = np.array([len(own) for own in nodes])
        roots = sizes.cumsum() - sizes
        table = np.vstack(nodes)
        children = (table[:, 3:] + roots.repeat(sizes)[:, None]).astype(np.int32)
        return cls(
            roots[None],
            np.zeros(len(roots)),
            table[:, 0].astype(np.int16),
            table[:, 1].copy(),
            table[:, 2] > 0,
            children,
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
