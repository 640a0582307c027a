"""Searching for the units on which a test would detect the smallest lift."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.stats import gmean

from mf_core import InputError
from mf_core.base import Floats, Mask, check_count, counted
from mf_core.engine import ModelSpec

from .._estimator.dynamics import bridged, mean_squares, size_noise
from .._panel.panel import Panel, make_panel
from .._panel.screening import screened
from .._panel.sizes import usual_sizes
from .plan import LIFTS, Power, named_rows, power
from .replay import window_ends

BEAM = 30  # sets of each size that are kept and extended
TOLERANCE = 0.1  # a set's share may miss the one that was asked for by this part of it
MOST_WINDOWS = 24
# How far each search trusts a set's own past errors beside its units' noise. Those errors are mostly luck where units
# are independent, and the better guide where they move together. The best set of each search gets pretended tests.
TRUSTS = (0.9, 0.5, 0.1)


def choose_markets(
    panel: Any,
    size: int | None = None,
    *,
    periods: int,
    share: float | None = None,
    exclude: Collection[Any] = (),
    lifts: Sequence[float] = LIFTS,
    target: float = 0.8,
    tests: int = 12,
    scale: str = "auto",
    level: float = 0.95,
    model: ModelSpec = "compact",
    device: str = "auto",
    seed: int = 0,
) -> Power:
    """Search an untreated history for the units on which a test of `periods` would detect the smallest lift.

    `panel` holds the outcomes, as units × periods.
    Give either `size`, the number of units to treat, or `share`, their part of the total outcome, such as 0.2.
    `exclude` lists units that may not be treated; they remain controls.
    `lifts`, `target`, `tests`, `scale`, `level`, `model`, `device` and `seed` are as for `power`.

    Returns the `Power` of three promising sets. Its `units` are those of the best.
    """
    history = make_panel(panel, np.zeros(np.shape(panel)))
    window_ends(len(history.periods), check_count("periods", periods), 1)
    if (size is None) == (share is None):
        raise InputError("give either size, the number of units to treat, or share, their part of the total")
    if share is not None and not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(f"share must be between 0 and 1, such as 0.2 for 20% of the total, got {share!r}")
    # A unit that has closed, or has not yet opened, can show no lift.
    eligible = np.asarray((history.outcomes[:, -periods:] > 0).any(1))
    if banned := list(exclude) if is_list_like(exclude) else [exclude]:
        eligible[named_rows(history, {"exclude": banned})["exclude"]] = False
    if (most := min(eligible.sum(), len(eligible) - 1)) < (1 if size is None else check_count("size", size)):
        raise InputError(
            f"at most {counted(most, 'unit')} can be treated: a unit must not be excluded, must have outcomes above "
            f"zero in the last {counted(periods, 'period')}, and must leave a control"
        )
    screen = Screen(screened(history, eligible)[0], periods)
    candidates: list[list[Any]] = []
    for trust in TRUSTS:
        found = sorted(screen.search(eligible, size, share, trust), key=lambda each: each[0])
        sets = (history.units[members].tolist() for _, members in found)
        candidates += islice((each for each in sets if each not in candidates), 1)
    if not candidates:
        raise InputError(f"no set of units was found with a share near {share:g}; give another share, or a size")
    options: dict[str, Any] = {"target": target, "tests": tests, "scale": scale, "level": level}
    return power(panel, candidates, periods, lifts, **options, model=model, device=device, seed=seed)


class Screen:
    """The variance of any set's lift against the other units, in closed form, from sums over its members."""

    def __init__(self, panel: Panel, periods: int) -> None:
        usual = usual_sizes(panel.untreated)
        relative, seen = panel.untreated / usual - 1, ~np.isnan(panel.untreated).all(1)
        self.shares = seen * usual.sum(1) / usual[seen].sum()
        expected = size_noise(relative, usual.mean(1))
        errors = _window_errors(np.nan_to_num(bridged(relative)), periods)
        # A unit's variance is the geometric mean of what its errors, its steps and its size each suggest.
        guesses = np.array([np.mean(errors**2, 1), mean_squares(np.diff(relative))[0], expected]) + 1e-18
        variances = gmean(guesses * np.median(guesses[0] / guesses, 1, keepdims=True))
        self._treated, self._control = (
            np.c_[weights, weights**2 * variances, weights[:, None] * errors]
            for weights in (self.shares, seen / expected)
        )

    def search(
        self, eligible: Mask, size: int | None, share: float | None, trust: float
    ) -> Iterator[tuple[float, Mask]]:
        """Yield sets of the size or share, with their variances. It is a beam search, which adds a unit at a time."""
        least, most = (np.inf, np.inf) if share is None else (share * (1 - TOLERANCE), share * (1 + TOLERANCE))
        beam = np.zeros((1, len(eligible)), bool)
        for count in range(1, (size or len(eligible) - 1) + 1):
            totals = (beam @ self.shares)[:, None] + self.shares
            variances = np.where(eligible & ~beam & (totals <= most), self._variances(beam, trust), np.inf)
            done = (totals >= least) | (count == size)
            yield from zip(*_best(beam, np.where(done, variances, np.inf)), strict=True)
            _, beam = _best(beam, np.where(done, np.inf, variances))
            if not len(beam):
                return

    def _variances(self, beam: Mask, trust: float) -> Floats:
        """Return the variance of each set with each unit added (sets, units)."""
        ours, theirs = (beam @ self._treated)[:, None] + self._treated, (~beam @ self._control)[:, None] - self._control
        with np.errstate(divide="ignore", invalid="ignore"):  # of sets that add a unit twice, or leave no control
            independent = ours[..., 1] / ours[..., 0] ** 2 + theirs[..., 1] / theirs[..., 0] ** 2
            errors = ours[..., 2:] / ours[..., :1] - theirs[..., 2:] / theirs[..., :1]
        return np.asarray(trust * np.mean(errors**2, 2) + (1 - trust) * independent)


def _best(beam: Mask, variances: Floats) -> tuple[Floats, Mask]:
    """Return the lowest finite `variances` (sets, units), and the distinct extended sets that have them."""
    order = np.argsort(variances, None, kind="stable")[: BEAM * len(beam)]
    parents, added = np.unravel_index(order[np.isfinite(variances.flat[order])], variances.shape)
    sets = beam[parents] | (added[:, None] == np.arange(beam.shape[1]))
    kept = np.flatnonzero(~pd.Index([each.tobytes() for each in sets]).duplicated())[:BEAM]
    return variances[parents, added][kept], sets[kept]


def _window_errors(relative: Floats, periods: int) -> Floats:
    """Return each unit's mean in some windows of the test's length, less its mean in the stretch before each."""
    totals = np.pad(relative.cumsum(1), ((0, 0), (1, 0)))
    last = relative.shape[1] - periods
    starts = np.unique(np.linspace(min(periods, last), last, MOST_WINDOWS).round().astype(int))
    before = (starts - 2 * periods).clip(min=0)
    during = (totals[:, starts + periods] - totals[:, starts]) / periods
    return np.asarray(during - (totals[:, starts] - totals[:, before]) / (starts - before))
