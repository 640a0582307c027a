"""The one parser of times, which gives both their order and the distances between them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..base import Floats, Indices, InputError

DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y")
_DAYS = ("%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
DATE_FORMATS = [
    day + clock for day in (*DAY_FIRST, *MONTH_FIRST, *_DAYS, "%b %d, %Y", "%B %d, %Y") for clock in _CLOCKS
]
_MONTH_FORMATS = ("%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y-%b", "%Y %b")
_PACKED_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their digits
_OFFSET = r"(?<=:\d\d)(\.\d+)?\s*(Z|[+-]\d\d(:?\d\d)?)$"
# Each pattern names a year and a part of it: a quarter, half, month or week, or the year that a fiscal one ends in.
_PARTS_OF_YEARS = (
    r"(?P<year>\d{4})[-/: ]?(?P<unit>[QHSMW])(?P<part>\d{1,2})",
    r"(?P<unit>[QHSMW])(?P<part>\d{1,2})[-/: ]*(?P<year>\d{4})",
    r"(?P<part>\d)(?P<unit>Q)[-/ ]?(?P<year>\d{4})",
    r"(?:FY ?)?(?P<year>\d{4})[-/–](?P<unit>)(?P<part>\d{1,2}|\d{4})",
)
_EPOCH = pd.Timestamp(0, unit="s")


@dataclass(frozen=True)
class Times:
    """Times as pandas holds them: numbers, durations, periods, dates or ordered categories."""

    values: pd.Index
    local: pd.Index | None = None  # the wall clock of dates that were written with offsets, which `values` has in UTC

    @property
    def kind(self) -> str:
        """A few words that differ between times that cannot be compared."""
        if isinstance(self.values, pd.CategoricalIndex):
            return f"among {', '.join(map(str, self.values.categories))}"
        if isinstance(self.values, pd.DatetimeIndex | pd.PeriodIndex):
            return f"dates {'with' if getattr(self.values, 'tz', None) else 'without'} a time zone"
        return "durations" if isinstance(self.values, pd.TimedeltaIndex) else "numbers"

    @property
    def numbers(self) -> Floats:
        """Numbers as they are, categories by position, durations in seconds, and dates in seconds since 1970."""
        values = self.values.to_timestamp() if isinstance(self.values, pd.PeriodIndex) else self.values
        if isinstance(values, pd.DatetimeIndex):
            values = (values.tz_convert(None) if values.tz else values) - _EPOCH
        if isinstance(values, pd.TimedeltaIndex):
            return np.asarray(values / pd.Timedelta(1, "s").as_unit("s"), float)
        return np.asarray(values.codes if isinstance(values, pd.CategoricalIndex) else values, float)

    @property
    def clock(self) -> Floats | None:
        """For dates, the seconds since 1970 on the local wall clock."""
        if isinstance(self.values, pd.DatetimeIndex):
            return Times(self.values.tz_localize(None) if self.local is None else self.local).numbers
        return self.numbers if isinstance(self.values, pd.PeriodIndex) else None

    @property
    def in_own_units(self) -> Floats:
        """Numbers as they are, and quarters or months as such. Dates count in months if they can, or else in days."""
        values = self.values
        if isinstance(values, pd.PeriodIndex) and values.freqstr != "D":
            return np.asarray(values.asi8, float)
        if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
            months = values.year * 12 + values.month
            if months.is_unique and (values.day.nunique() == 1 or (values.day == values.days_in_month).all()):
                return np.asarray(months, float)
        seconds = self.numbers if self.clock is None else self.clock
        return seconds if self.kind == "numbers" else seconds / 86_400

    @property
    def ranks(self) -> Indices:
        return pd.factorize(self.values, sort=True)[0]


def read_times(cells: pd.Series | pd.Index, kind: str | None = None) -> Times:
    """Read cells that have no gaps, and refuse those that are no times or have two readings.

    Where they can be read as the `kind` of earlier times, they are.
    """
    codes, labels = pd.factorize(cells)
    found = list(_readings(pd.Index(labels)))
    readings = next((own for own in found if own[0].kind == kind), found[0] if found else None)
    if readings is None:
        odd = next((label for label in labels[:100] if not any(_readings(pd.Index([label])))), labels[-1])
        raise InputError(
            f"{odd!r} is not a time like the others. Give finite numbers, dates, or text such as 2024-03-31 14:00, "
            "2024-03 or 2024Q1"
        )
    _check_one_reading(labels, [times.numbers for times in readings])
    times = readings[0]
    return Times(times.values[codes], None if times.local is None else times.local[codes])


def time_ranks(labels: pd.Index) -> Indices | None:
    """Return each label's rank in time, which equal times share; None if the labels are not times."""
    if isinstance(labels, pd.CategoricalIndex) and labels.dtype.ordered:
        return Times(labels).ranks
    if (readings := next(_readings(labels), None)) is None:
        return None
    _check_one_reading(labels, ranks := [times.ranks for times in readings])
    return ranks[0]


def time_order(labels: pd.Index) -> Indices | None:
    """Return the positions of distinct labels from first to last, or None if they are not times."""
    if (ranks := time_ranks(labels)) is None:
        return None
    order = np.argsort(ranks, kind="stable")
    if len(tied := np.flatnonzero(np.diff(ranks[order]) == 0)):
        first, second = labels[order[tied[0] : tied[0] + 2]]
        raise InputError(f"{first!r} and {second!r} are the same period; write it one way")
    return order


def period_name(period: object) -> str:
    return str(period).removesuffix(" 00:00:00").removesuffix(".0")


def packed_dates(numbers: Any, digits: int) -> pd.DatetimeIndex | None:
    """Return the dates that numbers such as 20240331 spell, if every one is a date from 1800 to 2199."""
    numbers = np.asarray(numbers)
    years = numbers // 10 ** (digits - 4)
    if not ((years >= 1800) & (years < 2200) & (numbers % 1 == 0)).all():
        return None
    texts = pd.Index(numbers.astype(np.int64).astype(str))
    dates = pd.to_datetime(texts, format=_PACKED_FORMATS[digits], errors="coerce")
    return None if dates.hasnans else dates


def fits_format(text: str, form: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(text, form))
    return False


def _check_one_reading(labels: Any, readings: list[Any]) -> None:
    if (differing := np.ptp(readings, axis=0) > 0).any():
        raise InputError(
            f"times such as {labels[differing.argmax()]!r} could have the day or the month first; write year-month-day"
        )


def _readings(labels: pd.Index) -> Iterator[list[Times]]:
    """Yield each way to read the labels, likeliest first. A list of several holds rivals that nothing decides."""
    if isinstance(labels, pd.CategoricalIndex):
        if labels.dtype.ordered and infer_dtype(labels.categories) in ("string", "interval"):
            yield [Times(labels)]
            return
        labels = labels.astype(labels.categories.dtype)
    labels = pd.Index(labels.tolist()) if labels.dtype == object or isinstance(labels.dtype, pd.ArrowDtype) else labels
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        yield [Times(labels)]
        return
    texts = labels if labels.dtype.kind in "biuf" else pd.Index([str(label).strip().upper() for label in labels])
    numbers = pd.Index(pd.to_numeric(texts, errors="coerce"))
    if np.isfinite(numbers.to_numpy(float, na_value=np.nan)).all():
        for digits in _PACKED_FORMATS:
            if (dates := packed_dates(numbers, digits)) is not None:
                yield [Times(dates)]
        yield [Times(numbers)]
    elif texts is not labels:
        yield from ([Times(values)] for values in _parts_of_years(texts))
        yield from filter(None, (read(texts) for read in (_iso_dates, _spelt_dates, _numbered)))


def _parts_of_years(texts: pd.Index) -> Iterator[pd.Index]:
    found = []
    for text in texts:
        if not (match := next(filter(None, (re.fullmatch(form, text) for form in _PARTS_OF_YEARS)), None)):
            return
        found.append((int(match["year"]), int(match["part"]), match["unit"]))
    year, part, unit = map(np.array, zip(*found, strict=True))
    if (unit == "").all() and ((part - year) % 100 == 1).all():
        yield pd.Index(year)
    months = np.select([unit == "Q", np.isin(unit, ["H", "S"])], [3, 6], 1)
    if not (unit == "W").any() and ((part > 0) & (part * months <= 12)).all():
        periods = pd.PeriodIndex.from_fields(year=year, month=(part - 1) * months + 1, freq="M")
        yield periods.asfreq("Q") if (unit == "Q").all() else periods
    elif (part <= 53).all():
        mondays = pd.to_datetime([f"{y}-{p}-1" for y, p, _ in found], format="%G-%V-%u", errors="coerce")
        by_share = pd.to_datetime(year.astype(str), format="%Y") + pd.to_timedelta(part * 365 / 54, "D")
        yield by_share if mondays.hasnans else mondays  # other calendars than ISO's have a week 0, or more weeks 53
    else:  # spans of years
        yield pd.Index(year + part / 10_000 * (len(set(year)) < len(year)))


def _iso_dates(texts: pd.Index) -> list[Times]:
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if dates.hasnans:
        return []
    local = texts.str.replace(_OFFSET, r"\1", regex=True)
    if local.equals(texts):
        return [Times(dates.tz_localize(None))]
    return [Times(dates, pd.to_datetime(local, format="ISO8601", utc=True).tz_localize(None))]


def _spelt_dates(texts: pd.Index) -> list[Times]:
    forms = (form for form in (*DATE_FORMATS, *_MONTH_FORMATS) if fits_format(texts[0], form))
    readings = (pd.to_datetime(texts, format=form, errors="coerce") for form in forms)
    return [Times(dates) for dates in readings if not dates.hasnans]


def _numbered(texts: pd.Index) -> list[Times]:
    """Read the same words around a whole number, as in 'wave 9' and 'wave 10'."""
    parts = texts.str.extract(r"^(\D*)(\d{1,18})(\D*)$")
    alike = parts.notna().all(axis=None) and len(parts[[0, 2]].drop_duplicates()) == 1
    return [Times(pd.Index(parts[1].astype(int)))] if alike else []
