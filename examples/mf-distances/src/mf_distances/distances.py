"""A file names the places in its first column, and again in its header."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

import mf_core
from mf_core.plugins import Case, Estimate, Settings

Matrix = NDArray[np.float64]


def recognise(frame: pd.DataFrame) -> float:
    return 0.9 if frame.iloc[:, 0].astype(str).tolist() == frame.columns[1:].tolist() else 0.0


def load(frame: pd.DataFrame, options: Mapping[str, str]) -> Matrix:
    """A distance given in one direction holds in the other."""
    if not recognise(frame):
        raise mf_core.InputError("the first column must name the same places as the header, in the same order")
    try:
        matrix = frame.iloc[:, 1:].to_numpy(float, na_value=np.nan, copy=True)
    except ValueError as error:
        raise mf_core.InputError(f"distances must be numbers: {error}") from error
    np.fill_diagonal(matrix, 0)
    return np.where(np.isnan(matrix), matrix.T, matrix)


def predict(given: Matrix, settings: Settings) -> Estimate:
    # Squared distances in a plane form a matrix of rank four.
    squares = mf_core.complete(given**2, **asdict(settings)).values
    return Estimate(np.where(np.isnan(given), np.sqrt(((squares + squares.T) / 2).clip(0)), given))


def complete(frame: pd.DataFrame, options: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    filled = pd.DataFrame(predict(load(frame, options), settings).values, frame.index, frame.columns[1:])
    return frame.astype(filled.dtypes).fillna(filled)


def hide_pairs(matrix: Matrix, rng: Generator) -> Iterator[Case]:
    for _ in range(3):
        hidden = np.triu(rng.random(matrix.shape) < 0.2, 1)
        hidden |= hidden.T
        yield Case(given=np.where(hidden, np.nan, matrix), truth=np.where(hidden, matrix, np.nan))


def rmse(case: Case, estimate: Estimate) -> float | None:
    errors = (estimate.values - case.truth)[~np.isnan(case.truth)]
    if np.isnan(errors).any():
        raise ValueError("a hidden distance has no prediction")
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None


def shortest_paths(given: Matrix, seed: int) -> Estimate:
    return Estimate(shortest_path(np.nan_to_num(given), directed=False))
