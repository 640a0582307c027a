"""How much each signal counts: non-negative least squares on held-out events, among each user's likeliest items."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from mf_core.base import Floats, Indices, Mask

from .._feedback.histories import Histories
from .products import Singles, best_columns, blocks
from .signals import FACTORS, TIMELESS, Signals

SHORTLIST = 150
DAMPINGS = 0.0, 0.1, -0.1, 0.2, 0.3, 0.45  # the powers of an item's audience that its score may be divided by
PRIOR_EVENTS = 20  # the prior, of equal shares for the signals that do not read the times, is worth this many events


@dataclass(frozen=True)
class Mix:
    weights: Floats  # (2, signals): for every item, and in addition for those that EASE does not reach
    fresh: Floats  # (signals,): for items that came after the fit, whose factors stand in for every signal
    damping: Floats  # a single number

    def by_item(self, signals: Signals, audiences: Indices, fitted: int) -> Singles:
        """Return the weights (signals, items). The first `fitted` items were there at the fit."""
        weights = self.weights[0, :, None] + self.weights[1, :, None] * _beyond(signals, len(audiences))
        weights[:, fitted:] = self.fresh[:, None]
        return np.asarray(weights * (audiences + 1.0) ** -self.damping, np.float32)


def fit_mix(signals: Signals, known: Histories, hidden: Histories, audiences: Indices) -> Mix:
    """Fit the mix to predict the `hidden` events from the `known` ones, which have a row for each of the same users.

    The signals must have been fitted without `hidden`.
    """
    parts = [_shortlists(signals, known.take(rows), hidden.take(rows)) for rows in _row_blocks(known)]
    columns, scores, hits, unseen = (np.concatenate(part) for part in zip(*parts, strict=True))
    units = np.abs(scores).mean((0, 1), float)
    units = np.where(units > 1e-9, units, np.inf)  # a signal that has found nothing is left out
    prior = np.outer([1, 1 / (TIMELESS - 1)], np.arange(len(units)) < TIMELESS)
    if not hits.any():
        return _in_own_units(prior, units, 0.0, 1.0)
    scored = hits.any(1)
    design = (scores[scored] / units).astype(np.float32)
    design = np.concatenate([design, design * _beyond(signals, len(audiences))[columns[scored], None]], -1)
    sizes = audiences[columns[scored], None].astype(np.float32) + 1
    fits = [_regress(design * sizes**-damping, hits[scored], unseen[scored], prior.ravel()) for damping in DAMPINGS]
    best = int(np.argmax([explained for explained, _ in fits])) if hits.sum() > PRIOR_EVENTS else 0
    return _in_own_units(fits[best][1].reshape(prior.shape), units, DAMPINGS[best], float(np.median(sizes)))


def _row_blocks(histories: Histories) -> list[Indices]:
    return [np.arange(histories.shape[0])[block] for block in blocks(*histories.shape)]


def _beyond(signals: Signals, items: int) -> Mask:
    return np.bincount(signals.ease.head, minlength=items) == 0


def _shortlists(signals: Signals, known: Histories, hidden: Histories) -> tuple[Indices, Singles, Mask, Mask]:
    """Return each user's likeliest items, their scores (users, items, signals), and masks of the hits and the
    unseen.
    """
    every = [signal() for signal in signals.each(known)]
    total = np.zeros(known.shape, np.float32)
    for scores in every:
        total += scores / np.sqrt(np.einsum("ui,ui->u", scores, scores) + 1e-12)[:, None]
    total[known.rows, known.columns] = total[:, -1] = -np.inf
    columns = best_columns(total, SHORTLIST)
    cells = np.arange(len(columns))[:, None], columns
    unseen = np.isfinite(total[cells])
    hits = np.isin(cells[0] * known.shape[1] + columns, hidden.rows * known.shape[1] + hidden.columns)
    return columns, np.stack([scores[cells] * unseen for scores in every], -1), hits, unseen


def _regress(design: Singles, hits: Mask, unseen: Mask, prior: Floats) -> tuple[float, Floats]:
    """Regress each user's share of their hits on the signals, within users. Return what that explains, and weights."""
    counts = hits.sum(1, keepdims=True)
    size = np.abs(design @ prior.astype(np.float32)).mean(1, keepdims=True) + 1e-6
    centred = design - (design.sum(1) / unseen.sum(1, keepdims=True, dtype=np.float32))[:, None]
    inputs = (centred * (unseen * np.sqrt(counts) / size).astype(np.float32)[..., None]).reshape(-1, len(prior))
    gram = (inputs.T @ inputs).astype(float)
    pull = inputs.T @ (hits / np.sqrt(counts)).astype(np.float32).ravel()
    prior_count = (np.diag(gram).max() + 1e-12) * PRIOR_EVENTS / counts.sum()
    centre = prior * max(prior @ pull / (prior @ gram @ prior + 1e-12), 1e-6)
    root = np.linalg.cholesky(gram + prior_count * np.eye(len(prior)))
    weights = nnls(root.T, np.linalg.solve(root, pull + prior_count * centre))[0]
    return float(weights @ (2 * pull - gram @ weights)), weights if weights[: len(prior) // 2].any() else prior


def _in_own_units(weights: Floats, units: Floats, damping: float, audience: float) -> Mix:
    """Return the mix for the raw signals, scaled so that an item with this `audience` scores about as in EASE."""
    fresh = np.zeros(len(units))
    fresh[FACTORS] = 1 / len(fresh[FACTORS])
    scale = (units[0] if np.isfinite(units[0]) else 1) * audience**damping / units
    return Mix(scale * weights / weights[0].sum(), scale * fresh, np.array(damping))
