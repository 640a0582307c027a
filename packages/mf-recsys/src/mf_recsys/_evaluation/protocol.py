"""Hiding feedback, by the calendar, at random as in section 3.5 or each user's latest, and scoring answers on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import warn
from mf_core.engine import predicted_at
from mf_core.plugins import Case, Estimate

from .._feedback.feedback import Feedback
from .._feedback.times import UNDATED

TEST_SHARE = 0.2
AHEAD = 14 * 86_400  # seconds; what follows a cut in the calendar
LEAST_AHEAD, USUAL_AHEAD = 0.02, 0.1  # of the rows: the least that follows a cut, and what does if times are no dates
MOST_LATEST = 5  # the most of each user's pairs that are hidden
MOST_LISTED = 5000  # the most users whose lists are judged
LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True)
class Task:
    train: Feedback
    pairs: pd.DataFrame  # user and item, of what is hidden; the case's truth has their values
    users: pd.Series  # whose lists are judged
    design: str = "entries"  # a baseline is tuned by the same design

    @property
    def remove_seen(self) -> bool:
        return self.design != "future+repeats"


def future(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide what follows a cut in the calendar, and judge lists by the items that are new to each user."""
    if _has_times(feedback):
        past, later = _cut(feedback)
        pairs = [pd.MultiIndex.from_frame(rows[["user", "item"]]) for rows in (later, past.rows)]
        yield from _case(past, later[~pairs[0].isin(pairs[1])], "future", rng)


def future_with_repeats(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide the same, and count the items that a user had before too. It needs a log with repeats."""
    if has_repeats(feedback):
        yield from _case(*_cut(feedback), "future+repeats", rng)


def at_random(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide a fifth of the pairs. Times are dropped, since what is hidden does not come after what is shown."""
    rows = _pairs(feedback).assign(time=UNDATED)
    hidden = rng.permutation(len(rows)) < TEST_SHARE * len(rows)
    yield from _case(Feedback(rows[~hidden], feedback.implicit), rows[hidden], "entries", rng)


def latest(feedback: Feedback, rng: Generator) -> Iterator[Case]:
    """Hide the last fifth of each user's pairs, and at most five. Ties in time are broken at random."""
    if _has_times(feedback):
        rows = _pairs(feedback)
        rows = rows.iloc[rng.permutation(len(rows))].sort_values("time", kind="stable")
        by_user = rows.groupby("user", sort=False, observed=True)["time"]
        hidden = by_user.cumcount(ascending=False) < np.minimum(TEST_SHARE * by_user.transform("size"), MOST_LATEST)
        yield from _case(feedback.subset(rows[~hidden.to_numpy()]), rows[hidden.to_numpy()], "latest", rng)


DESIGNS: dict[str, Callable[[Feedback, Generator], Iterator[Case]]] = {
    "future": future,
    "future+repeats": future_with_repeats,
    "entries": at_random,
    "latest": latest,
}


def has_repeats(feedback: Feedback) -> bool:
    """Tell whether any user came back to an item at a later time."""
    return bool(feedback.rows.drop_duplicates(["user", "item", "time"]).duplicated(["user", "item"]).any())


def _has_times(feedback: Feedback) -> bool:
    if not feedback.timed:
        warn("the designs 'future' and 'latest' are left out, since there are no times; a column 'time' gives them")
    return feedback.timed


def _cut(feedback: Feedback) -> tuple[Feedback, pd.DataFrame]:
    """Return what precedes the last 14 days, and their pairs. The cut moves to hide from 2% to 20% of the rows."""
    times = feedback.rows["time"].to_numpy()
    earliest, usual, last = np.quantile(times, [1 - TEST_SHARE, 1 - USUAL_AHEAD, 1 - LEAST_AHEAD], method="lower")
    dated = (feedback.time_kind or "").startswith("dates")
    cut = np.clip(times.max() - AHEAD, earliest, last) if dated else usual
    hidden = (times > cut) | (times == times.max())
    return feedback.subset(feedback.rows[~hidden]), _pairs(feedback.subset(feedback.rows[hidden]))


def _pairs(feedback: Feedback) -> pd.DataFrame:
    """Return one row for each pair. Events are merged, so that no pair is on both sides of a split."""
    if not feedback.implicit:
        return feedback.rows
    by_pair = feedback.rows.groupby(["user", "item"], sort=False, observed=True, as_index=False)
    return by_pair.agg({"rating": "sum", "time": "max"})


def _case(train: Feedback, test: pd.DataFrame, design: str, rng: Generator) -> Iterator[Case]:
    """Yield the case for a split. As in Cornac, the pairs of a user or item that is left with none are not scored.

    But an event after a cut in the calendar counts even if its item is new, since a shop would miss that sale.
    """
    counts_new_items = train.implicit and design.startswith("future")
    test = test[test["user"].isin(train.rows["user"]) & (test["item"].isin(train.rows["item"]) | counts_new_items)]
    if len(test):
        users = test["user"].drop_duplicates()
        listed = users.iloc[np.sort(rng.permutation(len(users))[:MOST_LISTED])]
        yield Case(Task(train, test[["user", "item"]], listed, design), test["rating"].to_numpy())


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
