"""Scores as jointly Gaussian, fitted so as to hold with most scores missing and more tasks than models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from mf_core.base import Floats, Mask, isolated
from mf_core.gaussian import Rows, fit_gaussian, fit_low_rank

from .._board.scales import standard_units

EM_CELLS = 1 << 23  # an EM step holds gaps² numbers for each model; past this many, the factors stand alone


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    covariance: Floats

    def condition(self, rows: Floats, ridge: float = 0.0) -> tuple[Floats, Floats]:
        """Return the mean and deviation of each gap, given the rest of its row."""
        means, variances = rows.copy(), np.zeros_like(rows)
        for number in np.flatnonzero(np.isnan(rows).any(1)):
            row = rows[number]
            seen = ~np.isnan(row)
            links = self.covariance[seen]
            slopes = np.linalg.solve(links[:, seen] + ridge * np.eye(len(links)), links)
            means[number] = self.mean + (row - self.mean)[seen] @ slopes
            variances[number] = self.covariance.diagonal() - (slopes * links).sum(0)
        return means, np.sqrt(variances.clip(0))

    def correlate(self, gaps: Mask, normals: Floats) -> Floats:
        """Return standard normals (count, gaps) with the correlations of a row's `gaps`, given the rest of it."""
        links = self.covariance[np.ix_(~gaps, gaps)]
        explained = links.T @ np.linalg.solve(self.covariance[np.ix_(~gaps, ~gaps)], links)
        root = np.linalg.cholesky(self.covariance[np.ix_(gaps, gaps)] - explained)
        return normals @ (root / np.linalg.norm(root, axis=1, keepdims=True)).T

    def fill(self, rows: Floats) -> Floats:
        """Return the rows with each gap at its mean, given the rest of its row."""
        return np.where(np.isnan(rows), self.condition(rows)[0], rows)


@isolated
def factor_model(standard: Floats) -> Gaussian:
    """Fit a few factors, with a learned prior that lets a rarely run task borrow the others' loadings."""
    return _from_moments(fit_low_rank(_batch(standard)).moments)


@isolated
def task_correlation(scores: pd.DataFrame) -> Floats:
    """Return EM's estimate of the tasks' correlations, shrunk toward the factor model.

    The factor model counts for half as many models as there are tasks.
    """
    mean, deviation = standard_units(scores)
    values = _batch((scores.to_numpy() - mean) / deviation)
    moments = fit_low_rank(values).moments
    if values.shape[1] * int(values.isnan().sum(-1).max()) ** 2 <= EM_CELLS:
        target = torch.from_numpy(_from_moments(moments).covariance)[None]
        moments = fit_gaussian(Rows(values), moments, lambda _: target, strength=len(mean) / 2, steps=4).moments
    covariance = _from_moments(moments).covariance
    spread = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spread, spread)


def _batch(standard: Floats) -> torch.Tensor:
    return torch.from_numpy(standard[~np.isnan(standard).all(1)])[None]


def _from_moments(moments: torch.Tensor) -> Gaussian:
    second = moments[0].numpy()
    mean = second[:-1, -1]
    return Gaussian(mean, second[:-1, :-1] - np.outer(mean, mean))
