"""Fit on a context, then complete its rows or new ones: the engine's one entry."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ._bars import student_bars
from ._blend import held_out_weight, in_sample_weight
from ._completion import Completion, Labels
from ._distributions import Distribution, Patchwork, mixture
from ._errors import InputError, InputWarning
from ._expert import Fitted, Prediction
from ._grid import Floats, Indices, Mask, MaskedGrid, as_matrix, cell_numbers, column_name, make_grid
from ._models import Model, ModelSpec, load_model, resolve_device
from ._scaling import mean_and_deviation


def complete(
    data: Any,
    *,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
    ordered: bool = False,
    groups: Sequence[Hashable] | None = None,
) -> Completion:
    """Give a distribution for every missing cell of a 2-D array or numeric DataFrame.

    `ordered` says that the columns are evenly spaced periods of one quantity, as in a panel.
    `groups` labels each column; the indicator columns of one category share a label.
    `seed` picks the context of a large matrix, and the cells that weigh the experts.
    """
    return Context(data, model=model, device=device, seed=seed, ordered=ordered, groups=groups).complete(data)


@dataclass(frozen=True)
class _Fit:
    experts: dict[str, Fitted]
    weights: dict[str, float]


class Context:
    """A matrix that rows are completed against. The arguments are those of `complete`.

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
    ) -> None:
        grid = make_grid(as_matrix(data), ordered=ordered, groups=groups)
        self._model, self._device, self._seed = load_model(model), resolve_device(device), check_seed(seed)
        self._names = data.columns if isinstance(data, pd.DataFrame) else None
        self._modelled = np.flatnonzero(grid.informative)
        self._grid, self._fallback = grid.columns(self._modelled), _fallbacks(grid)
        self._fit: _Fit | None = None
        if empty := [column_name(data, int(column)) for column in np.flatnonzero(~grid.observed.any(0))]:
            message = (
                f"nothing is observed in column {', '.join(empty)}; it is filled with the mean of all observed cells"
            )
            warnings.warn(message, InputWarning, stacklevel=3)

    def fit(self) -> "Context":
        if self._fit is None and len(self._modelled):
            self._fit = _fit_experts(self._model, self._grid, self._device, self._seed)
        return self

    def complete(self, rows: Any) -> Completion:
        """Complete rows over the context's columns. No row's answer depends on the others."""
        values = self._aligned(rows)
        missing = np.isnan(values)
        numbers, modelled = cell_numbers(missing), np.isin(np.arange(values.shape[1]), self._modelled)
        plain = missing & ~modelled
        fallback = student_bars(*torch.from_numpy(self._fallback[:, plain.nonzero()[1]]))
        pieces: list[tuple[Tensor, Distribution]] = [(torch.from_numpy(numbers[plain]), fallback)]
        weights, correlate = {name: float(not rank) for rank, name in enumerate(self._model.experts)}, None
        if (missing & modelled).any() and (fit := self.fit()._fit):
            prediction = _predict(fit, values[:, modelled], missing[:, modelled])
            pieces.append((torch.from_numpy(numbers[missing & modelled]), prediction.law))
            weights, correlate = dict(fit.weights), partial(_correlate, prediction, self._modelled)
        labels = Labels(rows.index, rows.columns) if isinstance(rows, pd.DataFrame) else None
        return Completion(weights, values, Prediction(Patchwork(int(missing.sum()), pieces), correlate), labels)

    def _aligned(self, rows: Any) -> Floats:
        values, expected = as_matrix(rows), self._fallback.shape[1]
        if values.shape[1] != expected:
            raise InputError(f"the rows have {values.shape[1]} columns, but the context has {expected}")
        if isinstance(rows, pd.DataFrame) and self._names is not None and not rows.columns.equals(self._names):
            raise InputError(f"the columns must be the context's, in order: {self._names.tolist()}")
        return values


def check_seed(seed: Any) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, got {seed!r}")
    return int(seed)


def _fit_experts(model: Model, grid: MaskedGrid, device: torch.device, seed: int) -> _Fit:
    refusals = {name: expert.refusal(grid) for name, expert in model.experts.items()}
    fits = {name: partial(model.experts[name].fit, device=device, seed=seed) for name, no in refusals.items() if not no}
    if not fits:
        raise InputError(next(iter(refusals.values())))
    fitted: dict[str, Fitted] = {}
    shares = [1.0]
    if len(fits) == 2:
        general, specialist = fits.values()
        if model.in_sample:
            fitted = {name: fit(grid) for name, fit in fits.items()}
            weight = in_sample_weight(grid, *fitted.values())
        else:
            weight = held_out_weight(grid, general, specialist, seed)
        shares = [1 - weight, weight]
    weights = dict.fromkeys(model.experts, 0.0) | dict(zip(fits, shares, strict=True))
    return _Fit({name: fitted.get(name) or fit(grid) for name, fit in fits.items() if weights[name] > 0}, weights)


def _predict(fit: _Fit, rows: Floats, wanted: Mask) -> Prediction:
    predictions = {name: expert.predict(rows, wanted) for name, expert in fit.experts.items()}
    law = mixture([(fit.weights[name], prediction.law) for name, prediction in predictions.items()])
    return Prediction(law, next((p.correlate for p in predictions.values() if p.correlate), None))


def _correlate(prediction: Prediction, columns: Indices, normals: Tensor) -> Tensor:
    if prediction.correlate is not None:
        normals[..., columns] = prediction.correlate(normals[..., columns])
    return normals


def _fallbacks(grid: MaskedGrid) -> Floats:
    """A location and scale for each column that no expert could learn from: (2, columns).

    A constant column keeps its constant. Where there is too little to say even that, the other
    cells of the grid stand in.
    """
    mean, deviation = mean_and_deviation(grid.values[grid.observed])
    count, largest = grid.observed.sum(0), np.fmax.reduce(grid.values)
    return np.stack([np.where(count > 0, largest, mean), np.where(count > 1, 0.0, abs(deviation))])
