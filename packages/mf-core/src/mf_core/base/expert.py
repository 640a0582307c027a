"""What the engine asks of an expert. An expert subclasses `Expert`, and needs to write only `fit`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from .arrays import Floats, Mask, Where
from .distributions import Distribution
from .grid import Grid
from .storage import Solutions

DENSE_CELLS = 4_000_000  # the most that a sparse grid is spread out to

# Given a mask of gaps and independent standard normals (draws, rows, columns), makes those of a row's gaps dependent.
Copula = Callable[[Mask, Tensor], Tensor]


@dataclass(frozen=True)
class Run:
    """How a fit is to be made."""

    device: torch.device
    seed: int
    solved: Solutions = field(default_factory=Solutions)  # optional to use; it is what a saved fit holds
    spare: Grid | None = None  # further rows, which a fit may stop and calibrate on but not learn from


class Fitted(Protocol):
    @abstractmethod
    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        """Return the `wanted` cells of new rows or, given None, of the fitted rows; in the grid's units and in that
        order.

        It never changes the fit, and no new row's answer depends on another's.
        """

    def copula(self) -> Copula | None:
        """Return how to make joint draws dependent, or None to take the dependence of the Gaussian draft."""
        return None


@runtime_checkable
class Shortlister(Protocol):
    """A fit whose rough predictions are products of vectors, so that every column of a row is scored cheaply."""

    def user_vectors(self, rows: Grid | None) -> Floats:
        """Return a vector for each new row or, given None, for each fitted one."""

    def item_vectors(self) -> Floats:
        """Return a vector for each column, with its bias first. Products with the rows' are in standard units."""


class Expert(Protocol):
    @abstractmethod
    def fit(self, grid: Grid, run: Run) -> Fitted:
        """Fit to a grid, which holds only the columns that `covers` chose."""

    def refusal(self, grid: Grid) -> str | None:
        """Return why this expert cannot take the grid. By default it needs the dense form."""
        if grid.sparse and (cells := grid.shape[0] * grid.shape[1]) > DENSE_CELLS:
            return (
                f"this model needs a dense grid of under {DENSE_CELLS:,} cells, and this one has {cells:,}; "
                "use the model 'compact', which is sparse"
            )
        return None

    def covers(self, grid: Grid) -> Mask:
        """Mark the columns that it reads."""
        return grid.varied

    def answers(self, grid: Grid) -> Mask:
        """Mark the columns, of those that it covers, that it is worth asking for."""
        return np.ones(grid.shape[1], bool)

    def reads_codes(self) -> bool:
        """Tell whether it takes a grid's labels as codes. Otherwise it gets indicator columns in their place."""
        return False

    def needs_spare_rows(self) -> bool:
        """Tell whether the blend must keep some rows from every expert, pass them as `Run.spare`, and weigh on them."""
        return False

    def suffices(self, grid: Grid) -> Mask:
        """Mark the columns on which it learns so much, given spare rows, that no pre-trained expert is worth asking."""
        return np.zeros(grid.shape[1], bool)

    def promise(self, grid: Grid) -> float:
        """Return a prior score for this grid: from 0, not worth weighing beside another, to 1, preferred when
        in doubt.
        """
        return 0.5

    def parameters(self) -> Mapping[str, Tensor]:
        """Return the pre-trained weights, whose checksum a saved fit records."""
        return {}


@dataclass(frozen=True)
class Spec:
    """What an expert's folder exports."""

    name: str  # in `weights`, and of its shipped checkpoint
    features: str | None  # the version of the features that its checkpoints were trained on
    load: Callable[[Any], Expert]  # from a checkpoint's network, or from None for the draft alone
