"""The values that a column of numbers can take, as its observed cells show them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mf_core.base import Floats, Indices

from .columns import Column, Numbers

MOST_LEVELS = 50
MOST_CHOICES = 4  # so few levels may be codes without an order, and are drawn as labels
MOST_DECIMALS = 8
MOST_SKEW = 1.5  # past this, a column is drawn on the scale of roots, or else of logarithms
VALLEY = 0.5  # a level is passed over if it has less than this share of the chance of one on each side
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Support:
    """With a `spike`, a cell is either zero or one of the values that the other fields describe."""

    levels: tuple[float, ...] = ()  # in order; if there are any, no other value occurs
    step: float = 0.0  # every value is a multiple of this
    spike: bool = False
    power: float = 1.0  # the power of the scale on which it is drawn; 0 is the logarithm
    low: float = -np.inf
    high: float = np.inf
    ceiling: float = np.inf  # values pile up here, as at the top of a scale

    @classmethod
    def infer(cls, column: Column, codes: Floats) -> Self:
        cells = codes[~np.isnan(codes)]
        if not isinstance(column, Numbers) or not len(cells):
            return cls()
        if column.period:
            return cls((), step_of(cells))
        if 0 < len(levels := _levels(cells, column)) <= MOST_CHOICES:
            return cls(levels)
        values, counts = np.unique(cells, return_counts=True)
        zeros = counts[values == 0].sum()
        spike = bool(len(cells) > zeros >= max(3, 0.02 * len(cells), 1.5 * counts[values != 0].max(initial=0)))
        if levels:
            return cls(tuple(level for level in levels if level or not spike), spike=spike)
        cells = cells[cells != 0] if spike else cells
        least, most = cells.min(), cells.max()
        piled = counts[-1] >= max(3, 0.02 * len(cells), 1.5 * np.sort(counts)[:-1][-5:].max(initial=0))
        ceiling = most if piled and column.low < most else np.inf
        if least < 0 or column.low < 0 or column.high <= 0:
            return cls((), step_of(cells), spike, ceiling=ceiling)
        power = _power(cells)
        low = least / (2 if column.high >= most else 100)  # a bound among the cells is a limit of detection
        high = np.inf
        if len(cells) >= 20 and 0.8 < most <= 1:
            high = 1.0
        elif power == 0:  # or one draw from the far tail of the logarithms would outweigh the column
            high = most * np.exp(np.log(cells).std() / 2)
        return cls((), step_of(cells), spike, power, low, high if column.low <= least else np.inf, ceiling)

    @property
    def choice(self) -> bool:
        return 0 < len(self.levels) <= MOST_CHOICES and not self.spike

    def with_zero(self) -> "Support":
        """Return the support of a column with levels, with a spike's zero among them."""
        return Support(tuple(sorted({*self.levels, *[0.0] * self.spike})))

    def scaled(self, values: Floats) -> Floats:
        if self.power == 1:
            return values
        return np.log(values.clip(min=_TINY)) if self.power == 0 else values.clip(min=0) ** self.power

    def unscaled(self, scaled: Floats) -> Floats:
        if self.power == 1:
            return scaled
        return np.exp(scaled.clip(max=700)) if self.power == 0 else scaled.clip(min=0) ** (1 / self.power)

    def nearest(self, values: Floats) -> Floats:
        """Return the nearest level, or multiple of the step."""
        if self.levels:
            return np.where(np.isnan(values), np.nan, np.take(self.levels, self.position(values)))
        return rounded(values, self.step).clip(max=self.ceiling)

    def position(self, values: Floats) -> Indices:
        return np.searchsorted(self._cuts[1:-1], values)

    def edges(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the two ends of the stretch that `nearest` takes to each of these values."""
        if self.levels:
            return self._cuts[self.position(values)], self._cuts[self.position(values) + 1]
        return values - self.step / 2, np.where(values >= self.ceiling, np.inf, values + self.step / 2)

    def within(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest value between each pair of bounds; the bounds, if there is none."""
        if self.levels:
            levels = np.array([-np.inf, *self.levels, np.inf])
            least = levels[1:][np.searchsorted(self.levels, low)]
            most = levels[np.searchsorted(self.levels, high, "right")]
        else:
            least, most = np.maximum(low, self.low), np.minimum(high, self.high)
            if self.step:
                least = rounded(np.ceil(least / self.step - 1e-9) * self.step, self.step)
                most = rounded(np.floor(most / self.step + 1e-9) * self.step, self.step)
        return np.where(least <= most, least, low), np.where(least <= most, most, high)

    @property
    def _cuts(self) -> Floats:
        levels = np.array(self.levels)
        return np.concatenate([[-np.inf], levels[1:] / 2 + levels[:-1] / 2, [np.inf]])


def choose_level(column: Column, fitted: Floats, mean: Floats, spread: Floats) -> Floats:
    """Return the level nearest to each predictive mean, passing over any that merely lies between likelier ones.

    A level's chance is its share of the column, times the ratio of the cell's normal density to the column's.
    A column with no levels keeps its means.
    """
    cells = fitted[~np.isnan(fitted)]
    if not Support.infer(column, cells).levels or np.ptp(cells) == 0:
        return mean
    levels, counts = np.unique(cells, return_counts=True)
    distances = np.abs(levels - mean[:, None])
    scores = distances / spread[:, None].clip(1e-6 * cells.std(), cells.std())
    log_chances = np.log(counts) + (((levels - cells.mean()) / cells.std()) ** 2 - scores**2) / 2
    sides = np.maximum.accumulate(log_chances, 1), np.maximum.accumulate(log_chances[:, ::-1], 1)[:, ::-1]
    valley = log_chances < np.minimum(*sides) + np.log(VALLEY)
    return np.where(np.isnan(mean), np.nan, levels[np.where(valley, np.inf, distances).argmin(1)])


def decimals_of(cells: Floats) -> int | None:
    """Return how many places write every cell exactly, also if it was once held in single precision."""
    if np.abs(cells).max(initial=0) > 1e15:
        return None
    for places in range(MOST_DECIMALS + 1):
        short = cells.round(places)
        if ((short == cells) | ((short.astype(np.float32) == cells) & (np.abs(cells) < 10.0 ** (6 - places)))).all():
            return places
    return None


def step_of(cells: Floats) -> float:
    places = decimals_of(cells)
    if places is None or np.abs(cells).max() * 10**places > 1e15:
        return 0.0
    units = np.unique((cells * 10**places).round().astype(np.int64))
    return float(np.gcd.reduce(units) if len(units) >= 10 else 1) / 10**places


def rounded(values: Floats, step: float) -> Floats:
    if not step:
        return values
    scale = 10 ** (decimals_of(np.array([step])) or 0)
    return np.asarray((values / step).round() * round(step * scale) / scale + 0.0)


def _levels(cells: Floats, column: Numbers) -> tuple[float, ...]:
    """Return the column's values if a further cell is unlikely to bring a new one, by Good's estimate (1953)."""
    values, counts = np.unique(cells, return_counts=True)
    closed = len(values) <= min(MOST_LEVELS, len(cells) / 3) and (counts == 1).sum() <= max(1, 0.02 * len(cells))
    return tuple(values.tolist()) if closed and ((column.low <= values) & (values <= column.high)).any() else ()


def _power(cells: Floats) -> float:
    """Return the mildest power that removes the skew, since any power bends a relation that was straight."""

    def skew(values: Floats) -> float:
        centred = values - values.mean()
        centred = centred / (np.abs(centred).max() or 1)
        return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 or 1))

    if len(cells) < 10 or skew(cells) < MOST_SKEW:
        return 1.0
    return 0.0 if cells.min() > 0 and skew(cells**0.5) >= MOST_SKEW else 0.5
