"""Hiding feedback, at random as in section 3.5 or each user's latest, and scoring ratings and lists on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import Mask, warn
from mf_core.engine import predicted_at
from mf_core.plugins import Case, Estimate

from .._feedback.feedback import Feedback

TEST_SHARE = 0.2
MOST_LATEST = 5  # the most of each user's pairs that are hidden
MOST_LISTED = 5000  # the most users whose lists are judged
LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True)
class Task:
    train: Feedback
    pairs: pd.DataFrame  # user and item, of what is hidden; the case's truth has their values
    users: pd.Series  # whose lists are judged
    temporal: bool


def at_random(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide a fifth of the pairs. Times are dropped, since what is hidden does not come after what is shown."""
    rows = _pairs(feedback).assign(time=0)
    yield from _case(Feedback(rows, feedback.implicit), rng.permutation(len(rows)) < TEST_SHARE * len(rows), False, rng)


def latest(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide the last fifth of each user's pairs, and at most five. Ties in time are broken at random."""
    rows = _pairs(feedback)
    if rows["time"].nunique() < 2:
        warn("the design 'latest' is left out, since there are no times; a column 'time' or --set time=NAME gives them")
        return
    rows = rows.iloc[rng.permutation(len(rows))].sort_values("time", kind="stable")
    by_user = rows.groupby("user", sort=False, observed=True)["time"]
    hidden = by_user.cumcount(ascending=False) < np.minimum(TEST_SHARE * by_user.transform("size"), MOST_LATEST)
    yield from _case(Feedback(rows, feedback.implicit), hidden.to_numpy(), True, rng)


def _pairs(feedback: Feedback) -> pd.DataFrame:
    """Return one row for each pair. Events are merged, so that no pair is on both sides of a split."""
    if not feedback.implicit:
        return feedback.rows
    by_pair = feedback.rows.groupby(["user", "item"], sort=False, observed=True, as_index=False)
    return by_pair.agg({"rating": "sum", "time": "max"})


def _case(feedback: Feedback, hidden: Mask, temporal: bool, rng: Generator) -> Iterator[Case]:
    """Yield the case for a split. As in Cornac, the pairs of a user or item that is left with none are not scored."""
    train, test = feedback.rows[~hidden], feedback.rows[hidden]
    test = test[test["user"].isin(train["user"]) & test["item"].isin(train["item"])]
    if len(test):
        users = test["user"].drop_duplicates()
        listed = users.iloc[np.sort(rng.permutation(len(users))[:MOST_LISTED])]
        task = Task(Feedback(train, feedback.implicit), test[["user", "item"]], listed, temporal)
        yield Case(task, test["rating"].to_numpy())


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
