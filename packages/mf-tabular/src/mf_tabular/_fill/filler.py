"""Answers in codes: the core's numeric distributions, read as numbers, dates and labels."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mf_core import Completion
from mf_core.base import Expert, Floats, Grid, Indices, Mask, Timeline, cell_name, without_copies
from mf_core.engine import Completer, SavedFit, as_angles, label_chances, truncated
from mf_core.plugins import Settings
from mf_core.screening import Screen, describe_wild

from .._experts.autoencoder import Autoencoder
from .._experts.trees import Trees
from .._schema.columns import UNSEEN, Column, Labels, Passed
from .._schema.support import choose_level

FLOOR = 0.002  # the weight of the levels' own frequencies, so that none is given no chance
LEARNERS: dict[str, Expert] = {"trees": Trees(), "autoencoder": Autoencoder()}
IN_PYTHON = "name a code for a gap in missing_values; if it is real, name its column in keep_extremes"
IN_A_FILE = "name a code for a gap with --missing; if it is real, give --set keep_extremes=COLUMN"

Cuts = Callable[[Floats], tuple[Floats, Floats]]  # from rows of codes to where each gap's distribution is truncated


class CodeFiller:
    """A context of codes (rows, columns) that other rows of codes are completed against."""

    def __init__(
        self,
        columns: list[Column],
        codes: Floats,
        settings: Settings,
        keep_extremes: Sequence[int] = (),
        saved: SavedFit | None = None,
    ) -> None:
        """`keep_extremes` lists the columns whose extremes the user vouches for."""
        self.columns, self.codes, self.settings, self.keep_extremes = columns, codes, settings, keep_extremes
        used = [
            i for i, column in enumerate(columns) if not (isinstance(column, Passed) or np.isnan(codes[:, i]).all())
        ]
        self.used = used
        self.labels = {index: column for index in used if isinstance(column := columns[index], Labels)}
        self.measures = [index for index in used if index not in self.labels]
        self.blank = [i for i, column in enumerate(columns) if i not in used and not isinstance(column, Passed)]
        periods = {place: getattr(columns[index], "period", 0.0) for place, index in enumerate(used)}
        self._periods = {place: period for place, period in periods.items() if period}
        self.angles = {used[place]: period for place, period in self._periods.items()}  # with their periods
        self.sources = [
            *used,
            *self.angles,
        ]  # of the core's columns: an angle has its cosine in place, and its sine last
        self._saved = saved
        self._blind: dict[frozenset[int], Self] = {}
        self._lock = threading.Lock()

    def grid(self, codes: Floats) -> Grid:
        """Return some rows of codes as the core's grid."""
        labels = {self.used.index(index): column for index, column in self.labels.items()}
        return Grid(self.known(codes), np.arange(len(self.sources)), labels=labels)

    @cached_property
    def _completer(self) -> Completer:
        grid = self.grid(self.codes[without_copies(self.codes)])
        return Completer(grid, self.settings, self._screen_of(grid), self._saved, LEARNERS)

    def _screen_of(self, grid: Grid) -> Screen:
        return Screen(grid, np.isin(self.sources, [*self.keep_extremes, *self.angles]))

    def at(self, timeline: Timeline) -> Self:
        """Return the same fit, for rows at these times. To an ordinary table they make no difference."""
        return self

    def select(self, rows: Indices) -> Self:
        """Return the same fit, for only these of the rows that it is to be given."""
        return self

    def without(self, hidden: frozenset[int]) -> Self:
        """Return a filler of the same table that does not see the `hidden` columns."""
        if hidden and hidden not in self._blind:
            columns = [Passed("hidden") if index in hidden else own for index, own in enumerate(self.columns)]
            self._blind[hidden] = self._with_columns(columns)
        return self._blind[hidden] if hidden else self

    def _with_columns(self, columns: list[Column]) -> Self:
        return type(self)(columns, self.codes, self.settings, self.keep_extremes)

    @cached_property
    def screened(self) -> Floats:
        """The fitted codes, with a gap for each wild cell."""
        wild = self.wild(self.codes)
        return np.where(wild, np.nan, self.codes) if wild.any() else self.codes

    def saved(self) -> SavedFit | None:
        """Return what the fit solved for. A fit that was loaded and has not run since is passed on as it came."""
        return self._completer.saved() if "_completer" in vars(self) else self._saved

    def state(self) -> dict[str, Any]:
        """Return the context, the settings and the fit as plain data."""
        saved = self.saved()
        return {"codes": self.codes, "real": self.keep_extremes, "saved": saved and vars(saved), **vars(self.settings)}

    def without_past(self, codes: Floats) -> Mask:
        """Mark the gaps that must stay, because a fill may read only the past and there is none."""
        return np.zeros(codes.shape, bool)

    def fit(self) -> None:
        """Fit the experts to the context, once. Threads that share a filler wait for the first."""
        with self._lock:
            if self.used:
                self._completer.fit()

    def wild(self, codes: Floats) -> Mask:
        """Mark the cells that are set aside as far from all others."""
        wild = np.zeros(codes.shape, bool)
        if self.used:
            with self._lock:
                completer = self._completer
            wild[:, self.measures] = self.measured(completer.screen(self.known(codes)).wild)
        return wild

    def complete(self, codes: Floats) -> Completion:
        self.fit()
        return self._turned(self._completer.complete(self.known(codes)), codes)

    def _turned(self, completion: Completion, codes: Floats) -> Completion:
        """Return the core's completion with one column for each used one, and so with angles for cosines and sines."""
        if not self.angles:
            return completion
        given = self.known(codes)[:, : len(self.used)]
        given[:, list(self._periods)] = codes[:, list(self.angles)]
        return as_angles(completion, given, self._periods)

    def _within(self, codes: Floats, cuts: Cuts | None) -> Completion:
        completion = self.complete(codes)
        return truncated(completion, *(end[:, self.used] for end in cuts(codes))) if cuts else completion

    def has_gaps(self, codes: Floats) -> bool:
        return bool(np.isnan(codes[:, self.used]).any())

    def point(self, codes: Floats, coded: Collection[int] = (), cuts: Cuts | None = None) -> Floats:
        """Return the mean of each number, and the likeliest label. A `coded` column of a few values gets one."""
        filled = self.start(codes)
        if self.has_gaps(codes):
            completion = self._within(codes, cuts)
            filled[:, self.measures] = self.measured(completion.values)
            for index in np.flatnonzero(np.isnan(codes).any(0)).tolist():
                gaps = np.isnan(codes[:, index])
                if index in self.labels:
                    filled[gaps, index] = self.chances(completion, index)[gaps].argmax(1)
                elif index in coded and index in self.measures:
                    spread = completion.std[gaps, self.used.index(index)]
                    filled[gaps, index] = choose_level(
                        self.columns[index], self.screened[:, index], filled[gaps, index], spread
                    )
        return filled

    def quantiles(self, codes: Floats, levels: Floats, cuts: Cuts | None = None) -> Floats:
        """Return (levels, rows, columns), with NaN at labels without an order and in columns never observed."""
        quantiles = np.array([codes] * len(levels))
        if self.has_gaps(codes):
            completion = self._within(codes, cuts)
            ordered = {index: self.chances(completion, index) for index, own in self.labels.items() if own.ordered}
            for table, level in zip(quantiles, levels, strict=True):
                table[:, self.measures] = self.measured(completion.quantile(level))
                for index, chances in ordered.items():
                    gaps = np.isnan(codes[:, index])
                    table[gaps, index] = pick(chances[gaps], np.full(gaps.sum(), level))
        return quantiles

    def probabilities(self, codes: Floats) -> dict[int, Floats]:
        """Return (rows, levels) for each column of labels. An observed label is certain, and an unseen one
        all zeros.
        """
        completion = self.complete(codes) if np.isnan(codes[:, list(self.labels)]).any() else None
        result = {}
        for index, column in self.labels.items():
            result[index] = (codes[:, [index]] == np.arange(len(column.levels))).astype(float)
            if completion and (gaps := np.isnan(codes[:, index])).any():
                result[index][gaps] = self.chances(completion, index)[gaps]
        return result

    def start(self, codes: Floats) -> Floats:
        """Return a copy with zeros in the columns that were never observed."""
        filled = codes.copy()
        filled[:, self.blank] = np.nan_to_num(codes[:, self.blank])
        return filled

    def measured(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """Return the numbers and dates among the core's columns."""
        return matrix[:, np.flatnonzero(np.isin(self.used, self.measures))]

    def widen(self, matrix: Floats) -> Floats:
        """Return the core's columns in their places among all, with gaps in the others."""
        codes = np.full((len(matrix), len(self.columns)), np.nan)
        codes[:, self.used] = matrix[:, : len(self.used)]
        return codes

    def chances(self, completion: Completion, index: int) -> Floats:
        """Return a column's probabilities (rows, levels), which mean something only at its gaps."""
        counts = np.array(self.labels[index].counts)
        shares = label_chances(completion, self.used.index(index), len(counts)) + FLOOR * counts / counts.sum()
        return np.asarray(shares / shares.sum(1, keepdims=True))

    def known(self, codes: Floats) -> Floats:
        """Return the matrix that the core sees. A label that the fit never met says as little as a gap."""
        known = codes[:, self.used]
        known[(known == UNSEEN) & np.isin(self.used, list(self.labels))] = np.nan
        if not self.angles:
            return known
        radians = 2 * np.pi * codes[:, list(self.angles)] / list(self._periods.values())
        known[:, list(self._periods)] = np.cos(radians)
        return np.hstack([known, np.sin(radians)])


def pick(chances: Floats, levels: Floats) -> Floats:
    """Return each row's code at its quantile in `levels`."""
    return (chances.cumsum(1)[:, :-1] < levels[:, None]).sum(1).astype(float)


def wild_warning(frame: pd.DataFrame, codes: Floats, wild: Mask, remedy: str) -> str:
    def place(row: int, column: int) -> str:
        return f"{str(frame.iat[row, column]).removesuffix('.0')} in {cell_name(frame, row, column)}"

    return (
        "far from all other values, so left as it is and not used in any fill: "
        f"{describe_wild(codes, wild, place)}. Correct it, or {remedy}"
    )
