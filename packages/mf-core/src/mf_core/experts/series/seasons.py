"""What the time alone says of a cell: cycles, and the course that all subjects share."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from ...base import Floats, Timeline

DAY = 86400.0
CALENDAR = DAY, 7 * DAY, 365.2425 * DAY
LEAST_CYCLES = 4
MOST_HARMONICS = 42
PHASES = 672  # at which a profile is kept
PEAK, LONE_PEAK = 12.0, 30.0  # times the nearby power, for a cycle: over many columns, and in a single one
LEAST_SUBJECTS, MOST_KNOTS = 6, 48


@dataclass(frozen=True)
class Seasons:
    periods: Floats  # in the units of the clock, or else of the time
    profiles: Floats  # (periods, PHASES, columns)
    knots: Floats  # times
    course: Floats  # (knots, columns)

    @classmethod
    def fit(cls, values: Floats, timeline: Timeline) -> "Seasons":
        periods, profiles = [], []
        for period in _candidates(values, timeline):
            profile = _profile(values, timeline, period)
            if (profile**2).mean(0).max() > 1e-3:
                periods.append(period)
                profiles.append(profile)
                values = values - _at(profile, _clock(timeline) / period)
        shaped = np.reshape(profiles, (len(periods), PHASES, values.shape[1]))
        return cls(np.array(periods), shaped, *_course(values, timeline))

    def __call__(self, timeline: Timeline) -> Floats:
        """(rows, columns)."""
        total = _hats(self.knots, timeline.time) @ self.course
        for period, profile in zip(self.periods, self.profiles, strict=True):
            total += _at(profile, _clock(timeline) / period)
        return np.asarray(total)

    def phases(self, timeline: Timeline) -> Floats:
        """(rows, 0 or 2): each row's place on the circle of the shortest cycle."""
        angles = 2 * np.pi * _clock(timeline)[:, None] / self.periods[:1]
        return np.hstack([np.cos(angles), np.sin(angles)])


def _clock(timeline: Timeline) -> Floats:
    return timeline.time if timeline.clock is None else timeline.clock


def _at(profile: Floats, cycles: Floats) -> Floats:
    place = cycles % 1 * PHASES
    left, share = place.astype(int), place[:, None] % 1
    return np.asarray((1 - share) * profile[left % PHASES] + share * profile[(left + 1) % PHASES])


def _candidates(values: Floats, timeline: Timeline) -> list[float]:
    """The calendar's cycles, and the strongest other one, if the data cover them often enough."""
    periods = list(CALENDAR) if timeline.clock is not None else []
    periods = [period for period in periods if 1.9 * timeline.step <= period <= timeline.span / LEAST_CYCLES]
    found = _strongest_cycle(values, timeline)
    if found and not any(abs(period / found - round(period / found)) < 0.03 * period / found for period in periods):
        periods.append(found)
    return sorted(periods)


def _strongest_cycle(values: Floats, timeline: Timeline) -> float | None:
    """From the spectrum of the changes. A peak that is a harmonic of another gives way to it."""
    size = int(min(timeline.span / timeline.step + 1, 1 << 14))
    if size < 6 * LEAST_CYCLES:
        return None
    power = np.zeros((size * 4 + 1, values.shape[1]))
    for subject in np.argsort(-np.bincount(timeline.spell), kind="stable")[:8]:
        rows = timeline.spell == subject
        time, cells = timeline.time[rows], values[rows]
        lattice = time[0] + timeline.step * np.arange(size)
        for column in np.flatnonzero((~np.isnan(cells)).sum(0) > 1):
            seen = ~np.isnan(cells[:, column])
            changes = np.diff(np.interp(lattice, time[seen], cells[seen, column]))
            power[:, column] += np.abs(np.fft.rfft(changes - changes.mean(), 8 * size)) ** 2
    floor = median_filter(power[::8], (25, 1), mode="mirror").repeat(8, 0)[: len(power)]
    height = (power / (floor + 1e-3 * power.mean(0) + 1e-12)).mean(1)
    height[: 8 * LEAST_CYCLES] = 0
    peak = PEAK + (LONE_PEAK - PEAK) / values.shape[1]
    if height[top := int(height.argmax())] < peak:
        return None
    harmonic = max(n for n in (1, 2, 3, 4) if height[round(top / n)] >= peak / 2)
    steps = 8 * size * harmonic / top
    whole = abs(steps - round(steps)) < steps**2 / size / 2
    return float(timeline.step * (round(steps) if whole else steps))


def _profile(values: Floats, timeline: Timeline, period: float) -> Floats:
    """(PHASES, columns). Each harmonic is kept as far as the cycles agree on it."""
    cycles = _clock(timeline) / period
    harmonics = np.arange(1, min(int(period / timeline.step / 2 + 0.1), MOST_HARMONICS) + 1)
    waves = np.exp(-2j * np.pi * (cycles % 1)[:, None] * harmonics)
    twice = np.where(np.abs((waves**2).mean(0)) > 0.8, 1, 2)[:, None]  # the fastest wave has no second phase
    rest = values - _moving_mean(values, timeline, period)
    seen = ~np.isnan(rest)
    first = np.flatnonzero(timeline.starts | (np.diff(np.floor(cycles), prepend=0) != 0))
    counts = seen.sum(0).clip(min=1)
    amplitudes = np.zeros((len(harmonics), values.shape[1]), complex)
    for _ in range(3):  # gaps let the harmonics leak into one another
        left = np.where(seen, rest - (waves.conj() @ amplitudes).real, 0) / counts
        amplitudes += 0.8 * twice * (waves.T @ left)
    shares = (np.abs(np.add.reduceat(waves * column[:, None], first)) ** 2 for column in left.T)
    noise = twice**2 * np.column_stack([share.sum(0) for share in shares])
    amplitudes *= (1 - 2.5 * noise / (np.abs(amplitudes) ** 2 + 1e-30)).clip(min=0)
    amplitudes *= np.add.reduceat(seen, first).astype(bool).sum(0) >= LEAST_CYCLES
    return np.asarray((np.exp(2j * np.pi * np.arange(PHASES)[:, None] / PHASES * harmonics) @ amplitudes).real)


def _moving_mean(values: Floats, timeline: Timeline, period: float) -> Floats:
    time = np.minimum(timeline.waits, 2 * period).cumsum() + timeline.step / 4
    start, end = (time.searchsorted(time - timeline.step / 4 + side * period / 2) for side in (-1, 1))
    sums, counts = (np.pad(part.cumsum(0), ((1, 0), (0, 0))) for part in (np.nan_to_num(values), ~np.isnan(values)))
    return np.asarray((sums[end] - sums[start]) / (counts[end] - counts[start]).clip(min=1))


def _course(values: Floats, timeline: Timeline) -> tuple[Floats, Floats]:
    """Knots, and a broken line through them, from the changes within subjects. It bends as far as they agree."""
    knots = np.unique(np.quantile(timeline.time, np.linspace(0, 1, MOST_KNOTS), method="nearest"))
    if timeline.spell[-1] + 1 < LEAST_SUBJECTS or len(knots) < 2:
        return knots[:1], np.zeros((1, values.shape[1]))
    hats = _hats(knots, timeline.time)
    slopes = np.diff(np.eye(len(knots)), axis=0) / (np.diff(knots) / np.diff(knots).mean()).clip(min=0.2)[:, None]
    bends = np.diff(slopes, axis=0)
    before, _ = timeline.neighbours(~np.isnan(values))
    course = np.zeros((len(knots), values.shape[1]))
    for column, cells in enumerate(values.T):
        if len(rows := np.flatnonzero(~np.isnan(cells) & (before[:, column] >= 0))) >= LEAST_SUBJECTS:
            inputs, changes = (part[rows] - part[before[rows, column]] for part in (hats, cells))
            gram, least = inputs.T @ inputs, np.inf
            for stiffness in (1e-1, 1e1, 1e3, 1e5):
                inverse = np.linalg.inv(
                    gram + stiffness * bends.T @ bends + slopes.T @ slopes / 100 + 1e-8 * hats.T @ hats
                )
                line = inverse @ inputs.T @ changes
                cost = np.log(np.mean((changes - inputs @ line) ** 2) + 1e-12) + 4 * (inverse * gram).sum() / len(rows)
                if cost < least:
                    least, course[:, column] = cost, line + np.nanmean(cells - hats @ line)
    return knots, course


def _hats(knots: Floats, time: Floats) -> Floats:
    """(rows, knots): the weights that join the knots' values by lines, and continue the outer two."""
    if len(knots) < 2:
        return np.ones((len(time), 1))
    left = (knots.searchsorted(time) - 1).clip(0, len(knots) - 2)
    share = (time - knots[left]) / np.diff(knots)[left]
    hats = np.zeros((len(time), len(knots)))
    hats[np.arange(len(time)), left] = 1 - share
    hats[np.arange(len(time)), left + 1] = share
    return hats
