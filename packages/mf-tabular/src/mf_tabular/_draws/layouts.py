"""How rows depend on one another, said as further columns, so that every table is drawn as a flat one.

A row of a group gets the group's latent means. A visit gets what its subject showed before and after it, and visits
are drawn in order of time, so a draw after a dropout builds on the draws before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mf_core.base import Floats, Indices, Mask, RowIndex, Timeline

from .._fill.visits import Courses
from .levels import draw_group_means

LEAST_STAGE = 40  # visits share their corrections until they hold this many fitted rows
MOST_STAGES = 12


@dataclass(frozen=True)
class Stratum:
    """Rows that share their corrections."""

    stage: int = 0
    later: bool = False  # something is observed at a later visit
    empty: bool = False  # nothing is observed at this one


class Flat:
    """Rows that are independent. `cells` are always recoded rows, with indicators in place of labels."""

    def __init__(self, fitted: Floats) -> None:
        self.sides = np.empty((len(fitted), 0))  # the further columns of the fitted rows
        self.units = np.arange(len(fitted))  # rows with one number stay together when the table is halved
        self.told = np.ones(len(fitted), bool)  # the fitted rows that there is something to learn from

    def rounds(self, waiting: Mask) -> Iterator[Mask]:
        """Yield the `waiting` rows in the order in which they are drawn."""
        yield waiting

    def beside(self, cells: Floats) -> Floats:
        """Return the further columns of the rows that are being drawn."""
        return np.empty((len(cells), 0))

    def strata(self, cells: Floats, rows: Mask) -> Iterator[tuple[Stratum, Mask]]:
        """Divide the `rows` of one round."""
        yield Stratum(), rows

    def like(self, stratum: Stratum) -> tuple[Mask, Mask]:
        """Return the fitted rows that can stand for those of a stratum, and the further columns to hide in them."""
        return self.told, np.zeros(self.sides.shape[1], bool)


class Groups(Flat):
    """Rows in groups with no order, such as pupils in schools. Given a draw of their means, they are independent."""

    def __init__(
        self, fitted: Floats, history: Timeline, cells: Floats, timeline: Timeline, varying: Mask, rng: Generator
    ) -> None:
        super().__init__(fitted)
        rows, known = np.column_stack([timeline.subject, cells]), np.column_stack([history.subject, fitted])
        both = np.vstack(
            [known, rows[RowIndex(known[:, np.r_[True, varying]]).find(rows[:, np.r_[True, varying]]) < 0]]
        )
        subjects, group = np.unique(both[:, 0], return_inverse=True)
        traits = np.full((len(subjects), (~varying).sum()), np.nan)
        np.fmax.at(traits, group, both[:, 1:][:, ~varying])
        np.fmax.at(traits, subjects.searchsorted(timeline.subject), cells[:, ~varying])
        means = draw_group_means(both[:, 1:][:, varying], group, traits, rng)
        self.sides, self._beside = (means[subjects.searchsorted(own.subject)] for own in (history, timeline))

    def beside(self, cells: Floats) -> Floats:
        return self._beside


class Visits(Flat):
    """Repeated visits of many subjects.

    Each stage of the study has its own corrections, so that it has its own effect of each fixed column. Those for a
    subject's last gaps never read later visits: whether there are any may depend on the very cell that is predicted.
    """

    def __init__(self, fitted: Floats, history: Timeline, cells: Floats, timeline: Timeline, varying: Mask) -> None:
        self._fitted, self._varying = fitted, varying
        self._drawn = varying & np.isnan(cells).any(0)
        self._courses = Courses(timeline, history)
        after = self._courses.after(cells[:, self._drawn], fitted[:, self._drawn])
        # With dropout alone no gap has a later cell, and the fit needs no columns for them.
        self._ahead = self._drawn & bool((np.isnan(cells[:, self._drawn]).any(1) & ~np.isnan(after).all(1)).any())
        self._after = self._courses.after(cells[:, self._ahead], fitted[:, self._ahead])
        own = Courses(history)
        self.sides = np.hstack([own.before(*[fitted[:, varying]] * 2), own.after(*[fitted[:, self._ahead]] * 2)])
        self.units = history.subject
        # First visits are unlike the others, so the fit reads them only if it must draw one.
        first = np.isnan(cells[self._courses.visit == 0][:, self._drawn]).any()
        self.told = np.asarray(~np.isnan(fitted[:, self._drawn]).all(1) | (not self._drawn.any()))
        if not first and ((~np.isnan(fitted[own.visit > 0][:, self._drawn])).sum(0) >= LEAST_STAGE).all():
            self.told &= own.visit > 0
        self._stages = _stages(np.bincount(own.visit[self.told], minlength=own.visit.max() + 1))
        self._fitted_stages = self._stages[own.visit]

    def rounds(self, waiting: Mask) -> Iterator[Mask]:
        return (waiting & (self._courses.visit == visit) for visit in np.unique(self._courses.visit[waiting]))

    def beside(self, cells: Floats) -> Floats:
        before = self._courses.before(cells[:, self._varying], self._fitted[:, self._varying])
        return np.hstack([before, self._after])

    def strata(self, cells: Floats, rows: Mask) -> Iterator[tuple[Stratum, Mask]]:
        stage = int(self._stages[min(self._courses.visit[rows][0], len(self._stages) - 1)])
        later = np.asarray(~np.isnan(self._after).all(1))
        empty = np.asarray(np.isnan(cells[:, self._drawn]).all(1))
        for key in sorted(set(zip(later[rows].tolist(), empty[rows].tolist(), strict=True))):
            yield Stratum(stage, *key), rows & (later == key[0]) & (empty == key[1])

    def like(self, stratum: Stratum) -> tuple[Mask, Mask]:
        ahead = np.arange(self.sides.shape[1])[::-1] < self._after.shape[1]
        rows = self.told & (self._fitted_stages == stratum.stage)
        if stratum.later:
            return rows & ~np.isnan(self.sides[:, ahead]).all(1), np.zeros_like(ahead)
        return rows, ahead


def _stages(counts: Indices) -> Indices:
    """Return the stage of each visit, given its fitted rows. The first visit has no past, and so a stage to itself."""
    least = max(LEAST_STAGE, counts.sum() / MOST_STAGES)
    stages, held = [0], least
    for visit in range(1, len(counts)):
        new = visit == 1 or (held >= least and counts[visit:].sum() >= least)
        stages.append(stages[-1] + new)
        held = counts[visit] + (0 if new else held)
    return np.array(stages)
