"""The events that the mix is fitted to predict: the log's latest period or, with no times, some pairs at random."""

from dataclasses import dataclass

import numpy as np

from mf_core.base import Floats

from .._feedback.histories import Histories
from .._feedback.log import Log

HELD_OUT_USERS = 2000  # the most users whose events fit the mix
HIDDEN_SHARE = 0.1  # of each one's pairs, where there are no times


@dataclass(frozen=True)
class Split:
    known: Histories  # of every user; the trial is fitted on these
    given: Histories  # of the held-out users
    hidden: Histories  # of the same users
    demand: Floats  # (items,): the number of hidden pairs, of all users

    @classmethod
    def of(cls, known: Histories, given: Histories, hidden: Histories, rng: np.random.Generator) -> "Split":
        able = np.flatnonzero((given.lengths > 0) & (hidden.lengths > 0))
        users = np.sort(rng.permutation(able)[:HELD_OUT_USERS])
        return cls(known, given.take(users), hidden.take(users), hidden.audiences.astype(float))


def hold_out(log: Log, rng: np.random.Generator) -> Split:
    """Cut the log before its latest period or, if ties in time put most of it there, at random."""
    late = log.elapsed < 1
    if late.mean() > 0.5:
        return _at_random(log.histories, rng)
    # Someone who first came after the cut is cut at a moment of their own, and so stands for a session in progress.
    shuffled = rng.permutation(np.flatnonzero(late))
    users, first = np.unique(log.rows[shuffled], return_index=True)
    moments = np.zeros(log.shape[0], np.int64)
    moments[users] = log.times[shuffled[first]]
    moments[log.rows[~late]] = 0
    hidden = late & (log.times >= moments[log.rows])
    before = log.rewound(log.elapsed[~late].min())
    return Split.of(before.select(~late).histories, before.select(~hidden).histories, log.select(hidden).histories, rng)


def _at_random(histories: Histories, rng: np.random.Generator) -> Split:
    """Hide a share of some users' pairs. Each user keeps at least one."""
    lengths = histories.lengths
    users = rng.permutation(np.flatnonzero(lengths > 1))[:HELD_OUT_USERS]
    quota = np.zeros_like(lengths)
    quota[users] = np.ceil(HIDDEN_SHARE * lengths[users])
    hidden = histories.places(rng) < quota[histories.rows]
    known = histories.select(~hidden)
    return Split.of(known, known, histories.select(hidden), rng)
