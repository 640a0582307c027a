"""Ways to hide the known cells of a table. A case's truth holds the hidden cells, and NaN elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import rankdata

from mf_core import InputError
from mf_core.base import Floats, Mask, tail_of
from mf_core.engine import predicted_at, share_inside
from mf_core.plugins import Case, Estimate

from .._schema.columns import Column, Labels

RATE = 0.2
MOST_ROWS = 20_000
DRIVERS = 0.3  # the share of columns that decide where the gaps are

Mechanism = Callable[[Floats, float, Generator], Floats]  # standardised cells to each one's chance of being hidden
RESAMPLES = 10_000


@dataclass(frozen=True)
class Table:
    """What the designs cut and the methods fill: a matrix of codes, and what each column is."""

    codes: Floats
    columns: list[Column]
    keep_extremes: Sequence[int] = ()  # the columns whose extremes the user vouches for

    @property
    def is_label(self) -> Mask:
        return np.array([isinstance(column, Labels) for column in self.columns], dtype=bool)


def mcar(scores: Floats, rate: float, rng: Generator) -> Floats:
    return np.full(scores.shape, rate)


def mar(scores: Floats, rate: float, rng: Generator) -> Floats:
    """Hide cells at random given the row: some columns lose nothing, and drive a logistic mask of the others."""
    drivers, chances = _driven(scores, rate, rng)
    return np.where(drivers, 0.0, chances)


def mnar(scores: Floats, rate: float, rng: Generator) -> Floats:
    """Hide cells as `mar` does, but in the driving columns too, so that a gap's cause may be unseen."""
    drivers, chances = _driven(scores, rate, rng)
    return np.where(drivers, rate, chances)


def self_masking(scores: Floats, rate: float, rng: Generator) -> Floats:
    """Hide each column's own high values, or its own low ones, more often than the rest."""
    return _logistic(2 * scores * rng.choice([-1, 1], scores.shape[1]), rate)


MECHANISMS: dict[str, Mechanism] = {"mcar": mcar, "mar": mar, "mnar": mnar, "self-masking": self_masking}


def cases(mechanism: Mechanism, table: Table, rng: Generator, rate: float = RATE) -> Iterator[Case]:
    """Yield up to five hold-outs; fewer of a larger table, where one already scores many cells."""
    kept = np.flatnonzero((~np.isnan(table.codes)).any(0))
    for _ in range(int(np.clip(8000 // max(table.codes.size, 1), 1, 5)) if len(kept) else 0):
        codes = table.codes[np.sort(rng.permutation(len(table.codes))[:MOST_ROWS])][:, kept]
        observed = ~np.isnan(codes)
        scores = _standardise(np.where(observed, rankdata(codes, axis=0, nan_policy="omit"), np.nan))
        hidden = observed & (rng.random(codes.shape) < mechanism(scores, rate, rng))
        hidden &= (observed & ~hidden).sum(0) >= 2
        if hidden.any():
            keep_extremes = np.flatnonzero(np.isin(kept, table.keep_extremes)).tolist()
            given = Table(np.where(hidden, np.nan, codes), [table.columns[i] for i in kept], keep_extremes)
            yield Case(given, np.where(hidden, codes, np.nan))


def _driven(scores: Floats, rate: float, rng: Generator) -> tuple[Mask, Floats]:
    columns = scores.shape[1]
    drivers = rng.permutation(columns) < max(1, int(DRIVERS * columns))
    return drivers, _logistic(_standardise(scores[:, drivers] @ rng.standard_normal((drivers.sum(), columns))), rate)


def _logistic(logits: Floats, rate: float) -> Floats:
    """Return logistic probabilities, with the intercepts that give each column a mean of `rate`."""
    return expit(logits + [brentq(lambda b, z=z: expit(z + b).mean() - rate, -200, 200) for z in logits.T])


def _standardise(values: Floats) -> Floats:
    """Return standard scores, which are zero at gaps and in constant columns."""
    cells = np.ma.masked_invalid(values)
    return np.asarray(((cells - cells.mean(0)) / cells.std(0)).filled(0.0))


def nrmse(case: Case, estimate: Estimate) -> float | None:
    """Return each numeric column's RMSE over the deviation of its hidden cells, averaged over the columns."""
    hidden = _scored(case, estimate.values, labels=False)
    pairs = [(case.truth[rows, i], estimate.values[rows, i]) for i, rows in enumerate(hidden.T) if rows.any()]
    errors = [np.sqrt(np.mean((filled - truth) ** 2)) / truth.std() for truth, filled in pairs if np.ptp(truth) > 0]
    return float(np.mean(errors)) if errors else None


def label_accuracy(case: Case, estimate: Estimate) -> float | None:
    hidden = _scored(case, estimate.values, labels=True)
    return float((estimate.values == case.truth)[hidden].mean()) if hidden.any() else None


def coverage(case: Case, estimate: Estimate) -> float | None:
    return share_inside(case, estimate, _scored(case, estimate.values, labels=False))


def dataset_bootstrap(scores: Any, level: float = 0.95, seed: int = 0) -> tuple[float, float]:
    """Return the two ends of the bootstrap's percentile interval for a mean over data sets.

    `scores` has one number for each data set, `level` is the interval's confidence, and `seed` sets the resampling.
    """
    values = np.asarray(scores, dtype=float)
    tail = tail_of(level)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise InputError("scores must hold one finite number for each of at least two data sets")
    means = np.random.default_rng(seed).choice(values, (RESAMPLES, len(values))).mean(1)
    low, high = np.quantile(means, [tail, 1 - tail])
    return float(low), float(high)


def _scored(case: Case, answers: Floats, labels: bool) -> Mask:
    hidden: Mask = ~np.isnan(case.truth) & (case.given.is_label == labels)
    predicted_at(answers, hidden)
    return hidden
