"""Columns of labels, and the indicator columns through which an expert that reads only numbers sees them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from .arrays import Floats, Indices, Where
from .distributions import Chances, Distribution, Piece, Piecewise


@dataclass(frozen=True)
class Levels:
    """The levels of a column of labels, whose cells are the codes 0, 1, 2 and so on."""

    counts: tuple[int, ...]
    ordered: bool
    common: int  # the first this many levels have an indicator each, and the rest share one

    @property
    def width(self) -> int:
        """The number of indicator columns. Ordered codes, and those of two levels, serve as they are."""
        return 1 if self.ordered or len(self.counts) <= 2 else min(len(self.counts), self.common + 1)


class Indicators:
    """Converts between a matrix of codes and the wider one that has indicators in place of its `labels`."""

    def __init__(self, columns: int, labels: Mapping[int, Levels]) -> None:
        self.labels = labels
        self.is_label = np.isin(np.arange(columns), list(labels))
        self.widths = np.array([labels[index].width if index in labels else 1 for index in range(columns)], int)
        self.starts = self.widths.cumsum() - self.widths
        self.sources = np.arange(columns).repeat(self.widths)  # the column of codes behind each wide column

    def expand(self, codes: Floats) -> Floats:
        """Return the wide matrix."""
        if len(self.sources) == codes.shape[1]:
            return codes
        wide = codes[:, self.sources]
        for index in np.flatnonzero(self.widths > 1).tolist():
            own = codes[:, [index]].clip(max=self.labels[index].common)
            wide[:, self.sources == index] = np.where(np.isnan(own), np.nan, own == np.arange(self.widths[index]))
        return wide

    def cells(self, wanted: Where) -> Where:
        """Return the cells of the wide matrix that stand for the `wanted` ones, in the same order."""
        row, column = wanted
        widths = self.widths[column]
        first = widths.cumsum() - widths
        return row.repeat(widths), (self.starts[column] - first).repeat(widths) + np.arange(widths.sum())

    def collapse(self, predicted: Distribution, column: Indices) -> Distribution:
        """Return the distribution of cells in these columns of codes, given that of their wide `cells`."""
        if not self.is_label[column].any():
            return predicted
        widths = self.widths[column]
        first = widths.cumsum() - widths
        means = predicted.mean().nan_to_num().numpy()  # an indicator that is always 0 may have no prediction
        below = cache(lambda value: predicted.cdf(torch.full(means.shape, value, dtype=torch.float64)).numpy())
        pieces: list[Piece] = [(np.arange(len(column)).repeat(widths), predicted)]
        for index in self.labels.keys() & set(column.tolist()):
            at = np.flatnonzero(column == index)
            levels = self.labels[index]
            counts = np.array(levels.counts)
            own = means[first[at, None] + np.arange(levels.width)]
            if len(counts) <= 2:
                shares = np.column_stack([1 - own, own])[:, : len(counts)]
            elif levels.ordered:
                cuts = np.column_stack([below(code + 0.5)[first[at]] for code in range(len(counts) - 1)])
                shares = np.diff(cuts, prepend=0, append=1)
            else:  # an indicator's mean is its level's probability; rare levels divide theirs by frequency
                owner = np.arange(len(counts)).clip(max=levels.common)
                shares = own[:, owner] * counts / np.bincount(owner, counts)[owner]
            shares = shares.clip(0, 1) + 1e-12 * counts
            pieces.append((at, Chances(torch.from_numpy(shares / shares.sum(1, keepdims=True)))))
        return Piecewise(len(column), pieces)
