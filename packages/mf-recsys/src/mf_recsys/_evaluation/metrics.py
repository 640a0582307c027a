"""Errors of ratings, and the quality of lists. Each is None for a method that does not give what it judges."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mf_core.engine import predicted_at
from mf_core.plugins import Case, Estimate

LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True)
class Listed(Estimate):
    lists: pd.DataFrame | None = None  # user, rank and item, for the task's users


def error(case: Case, estimate: Estimate, *, power: int, by_user: bool) -> float | None:
    """Return the RMSE or the MAE: pooled or, as in the paper, averaged equally over the users."""
    if estimate.values is None:
        return None
    misses = pd.Series(np.abs(predicted_at(estimate.values, ~np.isnan(case.truth)) - case.truth) ** power)
    groups = pd.factorize(case.given.pairs["user"])[0] * by_user
    return float((misses.groupby(groups).mean() ** (1 / power)).mean())


def ndcg(case: Case, estimate: Estimate) -> float | None:
    if (found := _found(case, estimate)) is None:
        return None
    hits, counts = found
    return float(np.mean(hits @ DISCOUNTS / DISCOUNTS.cumsum()[counts.clip(max=LENGTH) - 1]))


def recall(case: Case, estimate: Estimate) -> float | None:
    return None if (found := _found(case, estimate)) is None else float(np.mean(found[0].sum(1) / found[1]))


def catalogue(case: Case, estimate: Estimate) -> float | None:
    """Return the share of the known items that are on some list."""
    if not isinstance(estimate, Listed) or estimate.lists is None:
        return None
    return float(estimate.lists["item"].nunique() / case.given.train.rows["item"].nunique())


def _found(case: Case, estimate: Estimate) -> tuple[np.ndarray, np.ndarray] | None:
    """Return, for each user with a relevant item, which ranks hold one and how many there are.

    A hidden event is relevant, and so is a hidden rating that reaches the mean of the shown ones.
    """
    if not isinstance(estimate, Listed) or estimate.lists is None:
        return None
    task = case.given
    liked = task.train.implicit | (case.truth >= task.train.rows["rating"].mean())
    relevant = task.pairs[liked & task.pairs["user"].isin(task.users)].astype(object)
    if relevant.empty:
        return None
    members, users = relevant["user"].factorize()
    found = estimate.lists[["user", "item"]].astype(object).assign(rank=estimate.lists["rank"]).merge(relevant)
    hits = np.zeros((len(users), LENGTH))
    hits[users.get_indexer(found["user"]), found["rank"].to_numpy(int) - 1] = 1
    return hits, np.bincount(members)
