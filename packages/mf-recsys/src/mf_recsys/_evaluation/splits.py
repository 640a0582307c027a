"""Two ways to hide feedback: at random, as in section 3.5, and each user's latest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from mf_core.base import Mask, warn
from mf_core.plugins import Case

from .._feedback import Feedback

TEST_SHARE = 0.2
MOST_LATEST = 5  # the most of each user's pairs that are hidden
MOST_LISTED = 5000  # the most users whose lists are judged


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
