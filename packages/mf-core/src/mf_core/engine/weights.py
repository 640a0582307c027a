"""The experts' weights in the blend (equation 12), for any number of them and for each column."""

from functools import partial

import numpy as np

from ..base.arrays import Floats, Indices, Mask, Where
from ..base.grid import Grid
from ..base.sampling import drawn_rows, shuffled_rows
from ..base.scaling import fit_scaling

TRIAL_ROWS = 256  # of a dense grid, in which cells are hidden
HELD_OUT = 0.15
SPARE_SHARE, SPARE_TRIAL_ROWS, SPARE_MASKS = 0.07, 2048, 3
LEAST_WEIGHT = 0.05  # a held-out weight under this does not pay for running its expert
CAUTION = 1.5  # standard errors by which a held-out weight is shrunk
LEAST_ROWS = 8  # with held-out cells; fewer give no standard error worth the name


def choose_hidden(grid: Grid, seed: int) -> Where:
    """Return cells to weigh the experts on, chosen by content. Columns that the drafts leave out together go together."""
    if grid.sparse:
        first = slice(int(np.ceil(HELD_OUT * len(grid.triples.values))))
        return grid.triples.rows[first], grid.triples.columns[first]
    scaling = fit_scaling(grid)
    standard = scaling.forward(grid.values)
    rows = shuffled_rows(standard, seed)[:TRIAL_ROWS]
    columns = np.arange(grid.shape[1]) if grid.periods else drawn_rows(standard[rows].T, seed)
    observed = grid.observed[np.ix_(rows, columns)]
    groups = scaling.groups[columns]
    _, leader, group = np.unique(groups, return_index=True, return_inverse=True)
    held = observed & (np.random.default_rng(seed).random(observed.shape) < HELD_OUT)[:, leader[group]]
    row, column = (held & (observed & ~held).any(1, keepdims=True)).nonzero()
    return rows[row], columns[column]


def split_rows(grid: Grid, seed: int) -> tuple[Indices, Indices]:
    """Return rows to learn from and spare rows, each shuffled by content. A column's first few cells are never spare."""
    order = shuffled_rows(fit_scaling(grid).forward(grid.values), seed)
    observed = grid.observed[order]
    spare = np.arange(len(order)) >= (1 - SPARE_SHARE) * len(order)
    spare &= ~(observed & (observed.cumsum(0, np.int32) <= LEAST_ROWS)).any(1)
    return order[~spare], order[spare]


def choose_in_spare(spare: Grid, seed: int) -> tuple[Grid, Where]:
    """Return a few copies of the spare rows, and different cells to hide in each."""
    rows = np.arange(min(spare.shape[0], SPARE_TRIAL_ROWS))
    turn = np.random.default_rng(seed).random((len(rows), spare.shape[1])) // HELD_OUT
    copies = spare.rows(np.tile(rows, SPARE_MASKS))
    row, column = (copies.observed & np.vstack([turn == mask for mask in range(SPARE_MASKS)])).nonzero()
    return copies, (row, column)


def weigh(errors: Floats, cells: Where, answered: Mask, caution: float | None) -> Floats:
    """(experts, columns), from each expert's `errors` (experts, cells) in standard units, where it has `answered`.

    The first expert is the usual one. Each of the others in turn takes its share from the mix of those before it.
    With no `caution`, in standard errors, that is the paper's one weight for all columns.
    """
    rows, column = cells
    columns = answered.shape[1]
    weights = answered[:1].astype(float)
    mixed = errors[0]
    for error, able in zip(errors[1:], answered[1:], strict=True):
        contested = able & weights.any(0)
        at = contested[column]
        if caution is not None:
            share = column_weights(mixed[at], error[at], (rows[at], column[at]), columns, caution)
        else:
            share = np.full(columns, best_weight(mixed[at], error[at]))
        share = np.where(contested, share, able)
        weights = np.vstack([weights * (1 - share), share])
        mixed = mixed + share[column] * (error - mixed)
    return weights


def best_weight(usual: Floats, other: Floats) -> float:
    """Equation 12, from two experts' errors: least squares, clipped to [0, 1], and zero without evidence."""
    gap = usual - other
    return float(np.clip(gap @ usual / (gap @ gap), 0, 1)) if gap @ gap > 1e-12 else 0.0


def cautious_weight(usual: Floats, other: Floats, rows: Indices, caution: float = CAUTION) -> float:
    """Return the weight of `other`, shrunk toward the better expert, who is the `usual` one when in doubt.

    The errors in one of the `rows` are related, so each row counts as one piece of evidence.
    """
    weight = best_weight(usual, other)
    gap = usual - other
    if weight == 0:
        return 0.0
    margin = caution * float(np.linalg.norm(np.bincount(rows, gap * (usual - weight * gap))) / (gap @ gap))
    weight = min(1.0, weight + margin) if weight - margin > 0.5 else max(0.0, weight - margin)
    return float(round(weight)) if min(weight, 1 - weight) < LEAST_WEIGHT else weight


def column_weights(usual: Floats, other: Floats, cells: Where, columns: int, caution: float = CAUTION) -> Floats:
    """Return the cautious weight, moved toward each column's own as far as the columns differ beyond their noise.

    That is a random-effects estimate, with DerSimonian and Laird's variance between columns, made cautious too.
    """
    rows, column = cells
    weights = np.full(columns, cautious_weight(usual, other, rows, caution))
    gap = usual - other
    total = partial(np.bincount, column, minlength=columns)
    left = usual - best_weight(usual, other) * gap
    evidence = total(gap**2)
    if (known := evidence > 1e-12).sum() < 2:
        return weights
    own = total(gap * usual)[known] / evidence[known]
    residual = usual - (total(gap * usual) / evidence.clip(min=1e-12))[column] * gap
    noise = (total(residual**2) + LEAST_ROWS * np.mean(left**2)) / (total() + LEAST_ROWS) + 1e-12
    precision = (evidence**2)[known] / np.maximum(noise * evidence, total((gap * residual) ** 2))[known]
    spread = precision @ (own - np.average(own, weights=precision)) ** 2
    freedom = len(own) - 1
    surplus = spread - freedom - 2 * caution * np.sqrt(2 * freedom)
    between = max(0.0, surplus) / (precision.sum() - precision @ precision / precision.sum() + 1e-12)
    weights[known] += between / (between + 1 / precision) * (own - weights[known])
    return weights.clip(0, 1) if weights.max() >= LEAST_WEIGHT else np.zeros(columns)
