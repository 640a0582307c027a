"""Each column as a curved function of the others, and of the time of day. What that leaves is smoothed in time.

One fit is on the values, which suits a long outage. The other is on their changes, which suits a short one.
"""

from dataclasses import dataclass

import numpy as np

from ...base import Floats, Indices, Timeline

INPUTS, CENTRES = 10, 96
MEMORIES = 0.3, 0.9  # the share of the previous cell that each fit takes out
PENALTIES = np.geomspace(1e-4, 1e3, 15)
MOST_ROWS = 4096


@dataclass(frozen=True)
class Regression:
    inputs: Indices  # (columns, inputs), among the columns and then the phases
    relevance: Floats  # (columns, inputs)
    centres: Floats  # (columns, centres, inputs)
    slopes: Floats  # (columns, features, fits)

    @classmethod
    def fit(cls, values: Floats, filled: Floats, timeline: Timeline, groups: Indices) -> "Regression":
        """`filled` has no gaps, and may have more columns, on the right."""
        width = values.shape[1]
        before, _ = timeline.neighbours(~np.isnan(values))
        others = np.r_[groups, np.full(filled.shape[1] - width, -1)] != groups[:, None]
        scores = _relevance(filled, timeline, width) * others
        inputs = np.argsort(-scores, 1, kind="stable")[:, :INPUTS]
        relevance = np.take_along_axis(scores, inputs, 1)
        relevance = np.sqrt(relevance / (relevance.sum(1, keepdims=True) + 1e-12))
        chosen = filled[np.linspace(0, len(filled) - 1, min(CENTRES, len(filled) // 4 + 1)).astype(int)]
        model = cls(inputs, relevance, chosen[:, inputs].swapaxes(0, 1) * relevance[:, None], np.zeros(0))
        slopes = []
        for column, cells in enumerate(values.T):
            rows = np.flatnonzero(~np.isnan(cells))
            rows = rows[:: len(rows) // MOST_ROWS + 1]
            earlier = before[rows, column]
            features = np.column_stack([model._features(filled, column), np.nan_to_num(cells)])
            kept = [(memory ** (rows - earlier) * (earlier >= 0))[:, None] for memory in MEMORIES]
            fresh = [np.where(earlier >= 0, 1, np.sqrt(1 - memory**2))[:, None] for memory in MEMORIES]
            changes = [(features[rows] - k * features[earlier]) * f for k, f in zip(kept, fresh, strict=True)]
            slopes.append(np.column_stack([_ridge(change) for change in changes]))
        return cls(inputs, relevance, model.centres, np.array(slopes))

    def predict(self, filled: Floats) -> Floats:
        """(rows, fits, columns)."""
        return np.stack([self._features(filled, column) @ slopes for column, slopes in enumerate(self.slopes)], -1)

    def _features(self, filled: Floats, column: int) -> Floats:
        chosen = filled[:, self.inputs[column]]
        points, centres = (part.astype(np.float32) for part in (chosen * self.relevance[column], self.centres[column]))
        distances = (points**2).sum(1, keepdims=True) - 2 * points @ centres.T + (centres**2).sum(1)
        return np.hstack([chosen * (self.relevance[column] > 0), np.ones((len(points), 1)), 1 / (1 + distances / 2)])


def _relevance(filled: Floats, timeline: Timeline, width: int) -> Floats:
    """(columns, inputs): squared correlations, plain and partial, of the values and of their changes."""
    total = np.full((filled.shape[1],) * 2, 0.02)
    for cells in (filled - filled.mean(0), np.diff(filled, axis=0)[~timeline.starts[1:]]):
        unit = cells / np.sqrt((cells**2).sum(0) + 1e-9)
        correlation = unit.T @ unit
        precision = np.linalg.inv(correlation + 0.05 * np.eye(len(correlation)))
        total += correlation**2 / 4 + precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    return total[:width]


def _ridge(table: Floats) -> Floats:
    """Of the last column on the others, with the penalty that generalised cross-validation likes best."""
    moments = table.T @ table
    strengths, directions = np.linalg.eigh(moments[:-1, :-1])
    strengths, along = strengths.clip(min=0), directions.T @ moments[:-1, -1]
    damped = 1 / (strengths + PENALTIES[:, None])
    misfit = moments[-1, -1] - (along**2 * damped * (2 - strengths * damped)).sum(1)
    freedom = (1 - 3 * (strengths * damped).sum(1) / max(len(table), 1)).clip(min=1e-3)
    return np.asarray(directions @ (along * damped[(misfit.clip(min=1e-12) / freedom**2).argmin()]))
