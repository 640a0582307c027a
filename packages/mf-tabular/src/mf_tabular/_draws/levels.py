"""Drawing the latent means of groups, from a two-level normal model of rows with gaps (Schafer and Yucel, 2002)."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh
from scipy.sparse import csr_array

from mf_core.base import Floats, Indices

SWEEPS = 100  # of the Gibbs sampler, from the observed means
PRIOR_VARIANCE = 0.1  # of a standardised column at either level; it has the weight of about one row or group
PENALTY = 0.1  # the ridge penalty on what is known of whole groups


def draw_group_means(cells: Floats, group: Indices, traits: Floats, rng: Generator) -> Floats:
    """Return one posterior draw of each group's true means (groups, columns), in standard units.

    `group` numbers each row's group from zero, and `traits` (groups, any) holds what is known of whole groups.
    """
    gaps = np.isnan(cells)
    cells = _standard(cells)
    design = np.column_stack([np.ones(len(traits)), _standard(traits)])
    members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))), (len(traits), len(group)))
    sizes = members.sum(1)[:, None]
    means = members @ cells / (members @ ~gaps + 1)
    cells = np.where(gaps, means[group] + rng.standard_normal(cells.shape), cells)
    expected = np.zeros_like(means)
    inverse = np.linalg.inv(design.T @ design + PENALTY * np.eye(design.shape[1]))
    holes = [(column, np.flatnonzero(gaps[:, column])) for column in np.flatnonzero(gaps.any(0))]
    for _ in range(SWEEPS):
        residuals = cells - means[group]
        within, between = _precision(residuals, rng), _precision(means - expected, rng)
        for column, rows in holes:
            spread = within[column, column] ** -0.5
            step = spread * rng.standard_normal(len(rows)) - residuals[rows] @ within[column] * spread**2
            residuals[rows, column] += step
            cells[rows, column] += step
        ratios, axes = eigh(within, between)  # along these axes, the two levels' precisions are `ratios` and 1
        noise = np.linalg.cholesky(inverse) @ rng.standard_normal((len(inverse), len(axes))) @ axes.T
        expected = design @ (inverse @ design.T @ means + noise)
        precisions = 1 + sizes * ratios
        pull = (expected @ between + members @ cells @ within) @ axes
        means = (pull / precisions + rng.standard_normal(pull.shape) / np.sqrt(precisions)) @ axes.T
    return np.asarray(means)


def _precision(residuals: Floats, rng: Generator) -> Floats:
    """Draw the precision of these rows from its Wishart posterior, by Bartlett's decomposition."""
    count, width = residuals.shape
    root = np.linalg.cholesky(np.linalg.inv(residuals.T @ residuals + PRIOR_VARIANCE * np.eye(width)))
    factor = np.tril(rng.standard_normal((width, width)), -1)
    factor += np.diag(np.sqrt(rng.chisquare(count + width - 1 - np.arange(width))))
    return np.asarray(root @ factor @ factor.T @ root.T)


def _standard(cells: Floats) -> Floats:
    """Return each column in standard units, with zeros for gaps."""
    masked = np.ma.masked_invalid(cells)
    masked = masked / np.abs(masked).max(0)  # or the squares of huge cells would overflow
    return np.asarray(((masked - masked.mean(0)) / masked.std(0)).filled(0))
