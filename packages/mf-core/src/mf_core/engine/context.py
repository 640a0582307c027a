"""Fit on a context, then complete its rows or new ones: the public entry."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import Floats, Grid, InputError, as_matrix, cell_name, listing, warn, without_copies
from ..plugins import Settings
from ..screening.screen import PanelScreen, Screen
from ..screening.wild import describe_wild
from .completer import Completer
from .completion import Axes, Completion
from .models import ModelSpec


def complete(
    data: Any,
    *,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
    ordered: bool = False,
    groups: Sequence[Hashable] | None = None,
    keep_extremes: bool = False,
) -> Completion:
    """Return a `Completion`, with a distribution for every NaN in `data`, a 2-D array or numeric DataFrame.

    `model` is what `load_model` takes or returns. `device` is where the network runs; "auto" takes CUDA if it works.
    `ordered` says that the columns are evenly spaced periods of one quantity, as in a panel.
    `groups` labels each column; the indicator columns of one category share a label.
    `seed` picks the context of a large matrix, and the cells that weigh the experts.
    `keep_extremes` says that cells far from all others are real, so that none is set aside or warned of.

    A period with nothing observed is interpolated within each row. Any other such column stays empty in a DataFrame,
    and gets the mean and spread of all observed cells in an array.
    """
    settings: dict[str, Any] = {"model": model, "device": device, "seed": seed}
    return Context(data, ordered=ordered, groups=groups, keep_extremes=keep_extremes, **settings).complete(data)


class Context:
    """A matrix, `data`, that rows are completed against.

    `model`, `device`, `seed`, `ordered`, `groups` and `keep_extremes` are as for `complete`.
    The experts are fitted once, when `fit` is called or a gap is first met.
    """

    def __init__(
        self,
        data: Any,
        *,
        model: ModelSpec = "compact",
        device: str = "auto",
        seed: int = 0,
        ordered: bool = False,
        groups: Sequence[Hashable] | None = None,
        keep_extremes: bool = False,
    ) -> None:
        self._grid = _make_grid(as_matrix(data), ordered, groups)
        self._names = data.columns if isinstance(data, pd.DataFrame) else None
        self._keep_extremes = bool(keep_extremes)
        distinct = replace(self._grid, cells=self._grid.values[without_copies(self._grid.values)])
        screen: PanelScreen | Screen | None = None
        if not distinct.periods:
            screen = Screen(distinct, self._keep_extremes)
        elif not keep_extremes:
            screen = PanelScreen(distinct.values)
        self._completer = Completer(distinct, Settings(model, device, seed), screen)
        self._empty = np.asarray(~self._grid.observed.any(0) & (not self._grid.periods))
        if self._empty.any():
            fate = "is filled with the mean of all observed cells" if self._names is None else "stays empty"
            names = np.flatnonzero(self._empty).tolist() if self._names is None else self._names[self._empty]
            warn(f"nothing is observed in column {listing(names)}, so it {fate}; drop it")
        self._warn_of_wild(data, self._grid.values)

    def fit(self) -> "Context":
        """Fit the experts now, so that the first answer is quick, and return the context."""
        self._completer.fit()
        return self

    def complete(self, rows: Any) -> Completion:
        """Return the `Completion` of `rows` over the context's columns.

        No row's answer depends on the others, except that with `ordered` they are screened for wild cells together.
        """
        values = self._aligned(rows)
        if not np.array_equal(values, self._grid.values, equal_nan=True):
            self._warn_of_wild(rows, values)
        labels = Axes(rows.index, rows.columns, self._empty) if isinstance(rows, pd.DataFrame) else None
        return self._completer.complete(values, labels)

    def _aligned(self, rows: Any) -> Floats:
        values = as_matrix(rows)
        expected = self._grid.values.shape[1]
        if values.shape[1] != expected:
            raise InputError(f"the rows have {values.shape[1]} columns, but the context has {expected}")
        if isinstance(rows, pd.DataFrame) and self._names is not None and not rows.columns.equals(self._names):
            raise InputError(f"the columns must be the context's, in order: {self._names.tolist()}")
        return values

    def _warn_of_wild(self, data: Any, values: Floats) -> None:
        if self._keep_extremes:
            return
        if (wild := self._completer.screen(values).wild).any():
            cells = describe_wild(values, wild, lambda *at: f"{values[at]:.12g} in {cell_name(data, *at)}")
            warn(
                f"far from all other values, and set aside: {cells}. "
                "Correct it or make it a gap; if it is real, pass keep_extremes=True"
            )


def _make_grid(values: Floats, ordered: bool, groups: Sequence[Hashable] | None) -> Grid:
    if np.isnan(values).all():
        raise InputError("every cell is missing; at least one must be observed")
    if groups is None:
        return Grid.of(values, periods=bool(ordered))
    if ordered:
        raise InputError("groups cannot be combined with ordered columns")
    if len(groups) != values.shape[1]:
        raise InputError(f"groups has {len(groups)} entries for {values.shape[1]} columns")
    numbers: dict[Hashable, int] = {}
    return Grid(values, np.array([numbers.setdefault(group, len(numbers)) for group in groups]))
