"""The result of completing a matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..base import (
    Distribution,
    Floats,
    InputError,
    Mask,
    Piecewise,
    Rescaled,
    Truncated,
    as_matrix,
    chances_at,
    check_count,
    check_level,
    isolated,
    student_bars,
    tail_of,
)

_LARGEST = np.finfo(np.float64).max
STUDENT_SCALE = 0.8  # a Student distribution of this scale has the 90% interval of a standard normal


@dataclass(frozen=True)
class Axes:
    index: pd.Index
    columns: pd.Index
    empty: Mask | bool = False  # the columns whose gaps stay


@dataclass(frozen=True, eq=False)
class Completion:
    """A distribution for every cell; an observed cell's is a point.

    Every matrix that it returns is an array, or a DataFrame with the labels of the input.
    `weights` gives each expert's share of the blend.
    """

    weights: dict[str, float]
    _given: Floats = field(repr=False)
    _distribution: Distribution = field(repr=False)  # of the gaps, in row-major order
    _correlate: Callable[[Tensor], Tensor] = field(repr=False)
    _labels: Axes | None = field(repr=False)

    @cached_property
    @isolated
    def values(self) -> Any:
        """Observed cells as they were, and the predictive mean in the gaps."""
        return self._matrix(self._given, self._distribution.mean())

    @cached_property
    @isolated
    def std(self) -> Any:
        """The predictive standard deviation in the gaps, and zero at observed cells."""
        return self._matrix(0.0, self._distribution.std())

    @isolated
    def quantile(self, level: Any) -> Any:
        """Return the quantiles at one `level`, or at each gap's entry of a matrix of levels."""
        levels = self._at_gaps(level if np.ndim(level) else check_level(level))
        if not ((levels > 0) & (levels < 1)).all():
            raise InputError("each gap's level must lie strictly between 0 and 1")
        return self._matrix(self._given, self._distribution.quantile(levels))

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """Return the low and high ends of the central interval that holds a cell with probability `level`."""
        tail = tail_of(level)
        return self.quantile(tail), self.quantile(1 - tail)

    @isolated
    def log_prob(self, values: Any) -> Any:
        """Return the log density of `values` in the gaps, and NaN at observed cells."""
        return self._matrix(np.nan, self._distribution.log_prob(self._at_gaps(values)), bound=np.inf)

    @isolated
    def cdf(self, values: Any) -> Any:
        """Return the probability that each gap is at most its entry of `values`, and NaN at observed cells."""
        return self._matrix(np.nan, self._distribution.cdf(self._at_gaps(values)))

    @isolated
    def sample(self, count: int = 1, seed: int | None = 0) -> Any:
        """Return `count` completed matrices, as an array (count, rows, columns) or a list of DataFrames.

        Each row's gaps are drawn jointly. The same `seed` gives the same draws, and None gives fresh ones.
        """
        count = check_count("count", count)
        normals = torch.from_numpy(np.random.default_rng(seed).standard_normal((count, *self._given.shape)))
        normals = self._correlate(normals)
        draws = self._distribution.quantile(torch.special.ndtr(normals[:, torch.from_numpy(self._missing)]))
        matrices = [self._matrix(self._given, draw) for draw in draws]
        return np.stack(matrices) if self._labels is None else matrices

    @cached_property
    def _missing(self) -> Mask:
        return np.isnan(self._given)

    def _at_gaps(self, values: Any) -> Tensor:
        if isinstance(values, pd.DataFrame) and self._labels is not None:
            index, columns = self._labels.index, self._labels.columns
            if not (values.index.equals(index) and values.columns.equals(columns)):
                raise InputError("the values must have the row and column labels of the completed frame, in order")
        matrix = as_matrix(np.full(self._given.shape, values) if np.ndim(values) == 0 else values)
        if matrix.shape != self._given.shape:
            raise InputError(f"expected values of shape {self._given.shape}, got {matrix.shape}")
        return torch.from_numpy(matrix[self._missing])

    def _matrix(self, observed: Floats | float, gaps: Tensor, bound: float = _LARGEST) -> Any:
        matrix = np.full(self._given.shape, observed)
        matrix[self._missing] = gaps.numpy().clip(-bound, bound)
        if self._labels is None:
            return matrix
        matrix[self._missing & self._labels.empty] = np.nan
        return pd.DataFrame(matrix, self._labels.index, self._labels.columns)


@isolated
def label_chances(completion: Completion, column: int, levels: int) -> Floats:
    """Return the chances (rows, levels) in a column of labels, with zeros where the label is observed."""
    missing, distribution = completion._missing, completion._distribution  # noqa: SLF001
    row, along = missing.nonzero()
    cells = np.flatnonzero(along == column)
    chances = np.zeros((len(missing), levels))
    chances[row[cells]] = chances_at(distribution, cells, levels)
    return chances


@isolated
def truncated(completion: Completion, low: Floats, high: Floats) -> Completion:
    """Return the completion given that each gap lies between its entries of `low` and `high`."""
    missing, distribution = completion._missing, completion._distribution  # noqa: SLF001
    ends = low[missing], high[missing]
    if np.isinf(ends).all():
        return completion
    return replace(completion, _distribution=Truncated(distribution, *map(torch.from_numpy, ends)))


@isolated
def moved(completion: Completion, offsets: Floats) -> Completion:
    """Return the completion with each gap's distribution moved by its entry of `offsets`."""
    offset = torch.from_numpy(offsets[completion._missing])  # noqa: SLF001
    return replace(completion, _distribution=Rescaled(completion._distribution, offset, torch.ones_like(offset)))  # noqa: SLF001


@isolated
def as_angles(completion: Completion, given: Floats, periods: Mapping[int, float]) -> Completion:
    """Return a completion of `given`, from one that has cosines in the columns with `periods` and their sines last.

    An angle's distribution lies within half a turn of its mean direction, and is not wrapped.
    """
    missing = np.isnan(given)
    places = missing.cumsum().reshape(missing.shape) - 1
    sources = np.r_[np.arange(given.shape[1]), list(periods)]
    pieces = [(places[:, sources][missing[:, sources]], completion._distribution)]  # noqa: SLF001
    for sine, (cosine, period) in enumerate(periods.items(), given.shape[1]):
        pair = np.ix_(missing[:, cosine], np.array([cosine, sine]))
        centre = torch.from_numpy(np.angle(completion.values[pair] @ [1, 1j]) / (2 * np.pi) * period)
        # The two variances sum to 1 − exp(−s²), if the angle is a wrapped normal of deviation s.
        turns = np.sqrt(-np.log1p(-(completion.std[pair] ** 2).sum(1).clip(1e-12, 0.999))) / (2 * np.pi)
        around = student_bars(centre, torch.from_numpy(STUDENT_SCALE * turns * period))
        pieces.append((places[missing[:, cosine], cosine], Truncated(around, centre - period / 2, centre + period / 2)))
    return Completion(
        completion.weights, given, Piecewise(int(missing.sum()), pieces), partial(_paired, completion), None
    )


def _paired(completion: Completion, normals: Tensor) -> Tensor:
    """Make `normals` dependent by the copula of a completion that has further columns, which get fresh ones."""
    width = normals.shape[-1]
    rng = np.random.default_rng(normals.numpy()[0, 0].view(np.uint64))
    further = rng.standard_normal((*normals.shape[:-1], completion._given.shape[1] - width))  # noqa: SLF001
    return completion._correlate(torch.cat([normals, torch.from_numpy(further)], -1))[..., :width]  # noqa: SLF001
