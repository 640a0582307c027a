"""Decide what kind a column is, from its dtype, its observed cells and its name."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mf_core import InputError
from mf_core.base import Floats, listing
from mf_core.frames import is_censored, packed_dates, read_limits

from .columns import Column, Labels, Numbers, Passed, Times

MOST_INDICATORS = 32
LEAST_SHARE = 0.005  # the share of a column's cells that a level needs to get an indicator of its own
FEW_LEVELS = 10  # text with no more is labels, however few cells each has
MOST_LEVELS = 500  # text with more is not taken for labels

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATES, _DURATIONS = {"datetime64", "datetime", "date"}, {"timedelta64", "timedelta"}
_IDENTIFIER = re.compile(r"(?i:(^|[^a-z])id|^(index|row_?(names?|id)|unnamed: 0))$|[a-z](Id|ID)$|^(?i:id)[_ .]")
_TEXT_DATE = r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:$|[ T]\d)"
_POSTCODE = re.compile(r"\b(zip|zip ?code|zip5|post(al)? ?code|plz|pin ?code|fips)\d?$")
_PHONE = re.compile(r"\b((tele|cell)?phone|tel|mobile|fax|ssn)( ?(no|nr|num|number|\d))?$")
_NUMBERED = re.compile(r"\b(no|nr|num|number|key|code|account|sku|ean|isbn|barcode)$")


def infer_column(cells: pd.Series, categorical: bool, marked: bool, from_array: bool = False) -> Column:
    """Return a column's kind.

    `categorical` is the user's word that it holds labels, and `marked` says that it may hold missing markers. An
    array's numbers are never taken for keys, because the next step of a pipeline expects no gaps.
    """
    known = cells.dropna()
    held = infer_dtype(known)
    if held == "complex":
        raise InputError(f"Complex data not supported: split column {cells.name!r} into two real columns")
    if known.empty:
        numeric = cells.dtype.kind in "iuf" or cells.dtype == object
        return Numbers() if numeric and not categorical else Passed("nothing observed")
    if categorical or held in ("boolean", "categorical"):
        return _labels(known)
    if held in _DATES | _DURATIONS:
        return _times(known, held in _DURATIONS)
    if censored := _censored(known):
        return censored
    # A marker such as "?" makes pandas read a column of numbers as text.
    if held in _NUMBERS or (marked and pd.to_numeric(known.astype(str), errors="coerce").notna().all()):
        codes = Numbers().read(known)
        integral = bool((codes == codes.round()).all())
        if codes.min() < codes.max() and packed_dates(codes, 8) is not None:
            return Times(duration=False, step="D", packed=True)
        if from_array or not (integral and _is_key(cells.name, codes)):
            whole = integral and (held == "integer" or (held == "string" and not known.str.contains(r"\.").any()))
            return Numbers(low=0.0 if codes.min() >= 0 else -np.inf, whole=whole)
        return _labels_or_text(known, len(cells))
    column = _labels_or_text(known, len(cells))
    if not isinstance(column, Passed):
        return column
    if known.astype(str).str.match(_TEXT_DATE).all():
        return Passed("dates held as text; convert them to dates")
    return _numbers_as_text(known) or column


def numbers_as_labels(column: Column, cells: pd.Series) -> str | None:
    """Return what to say of text that is taken for many labels, if most of it is amounts."""
    if not isinstance(column, Labels) or len(column.levels) <= FEW_LEVELS:
        return None
    known = cells.dropna()
    amounts = None if infer_dtype(known) in {*_NUMBERS, "categorical"} else _numbers_as_text(known)
    return amounts.reason if amounts else None


def _censored(known: pd.Series) -> Numbers | None:
    """Return the column if it holds numbers and cells such as "<0.5". A few whole ones, as in 1, 2, >2, are labels."""
    signed = is_censored(known)
    if signed.all() or not signed.any():
        return None
    plain = pd.to_numeric(known[~signed].astype(str), errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(plain).all() or (len(np.unique(plain)) <= FEW_LEVELS and (plain == plain.round()).all()):
        return None
    above, below = read_limits(known)
    negative = (plain < 0).any() or (above < 0).any() or (below <= 0).any()
    return Numbers(low=-np.inf if negative else 0.0, censored=True)


def _is_key(name: Any, codes: Floats) -> bool:
    """Tell whether whole numbers are names and not amounts: identifiers, postcodes or phone numbers."""
    name = name if isinstance(name, str) else ""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    least, most = codes.min(), codes.max()
    if _IDENTIFIER.search(name) or (_POSTCODE.search(words) and most >= 1000 and least > 0):
        return True
    if (_PHONE.search(words) and 1e6 <= least > most / 1000) or (_NUMBERED.search(words) and 1000 <= least > most / 10):
        return True
    if len(codes) < 30 or least < 10_000 or len(np.unique(codes)) < len(codes):
        return False
    # Under any name: serial numbers, which leave few unused, and numbers of ten digits that are no Unix times.
    return bool(most - least < 2 * len(codes) or 2e9 <= least < most < 1e10)


def _numbers_as_text(known: pd.Series) -> Passed | None:
    """Return what to say of text that is mostly amounts. Identifiers, which may be digits too, are not amounts."""
    texts = known.astype(str).str.strip()
    amounts = texts.str.fullmatch(r"[+-]?[$€£¥]?[.,]?\d[\d.,]*([eE][+-]?\d+)? ?[%€]?") & ~texts.str.match(r"0\d")
    digits = texts[amounts]
    if amounts.mean() <= 0.5 or texts.str.match(r"0\d").any() or digits.str.fullmatch(r"\d{16,}").any():
        return None
    if digits.str.isdecimal().all() and _is_key(known.name, digits.astype(float).to_numpy()):
        return None
    if len(odd := texts[~amounts].unique()):
        return Passed(f"numbers held as text, because of {listing(odd, 3)}; correct it, or name it as a missing marker")
    return Passed("numbers held as text; convert them to numbers, or name the column as categorical")


def _labels_or_text(known: pd.Series, rows: int) -> Column:
    try:
        set(known)
        counts = known.value_counts()
    except (TypeError, NotImplementedError):
        return Passed("nested values")
    levels = len(counts)
    words = np.mean([len(str(level).split()) for level in counts.index[:MOST_LEVELS]])
    remarks = levels == len(known) < rows / 4  # a few cells, no two alike, say nothing of the other rows
    if remarks or (words >= 5 and levels > 2 and (counts == 1).mean() >= 0.25):
        return Passed("free text")
    if levels == len(known) >= 6 or levels > max(FEW_LEVELS, len(known) / 2):
        return Passed("identifiers")
    return Passed(f"over {MOST_LEVELS} different values") if levels > MOST_LEVELS else _labels(known)


def _labels(known: pd.Series) -> Labels:
    counts = known.value_counts(sort=False)
    pairs = [(level, count) for level, count in zip(counts.index.tolist(), counts.tolist(), strict=True) if count]
    ordered = bool(getattr(known.dtype, "ordered", False))
    if not ordered:  # ties go by spelling, so that the order of the rows does not matter
        pairs.sort(key=lambda pair: (-pair[1], str(pair[0])))
    common = int(np.clip((counts >= max(2, LEAST_SHARE * len(known))).sum(), 2, MOST_INDICATORS))
    return Labels(tuple(count for _, count in pairs), ordered, common, tuple(level for level, _ in pairs))


def _times(known: pd.Series, duration: bool) -> Times:
    seconds = clock = Times(duration).read(known)
    if getattr(known.dtype, "tz", None) is not None:
        clock = Times(duration).read(known.dt.tz_localize(None))
    steps = {"D": 86400, "h": 3600, "min": 60, "s": 1}
    nanoseconds = "[ns" in str(known.dtype) and (known.dt.nanoseconds if duration else known.dt.nanosecond).any()
    step = "ns" if nanoseconds else next((name for name, size in steps.items() if not (clock % size).any()), "us")
    return Times(duration, step, low=0.0 if duration and seconds.min() >= 0 else -np.inf)
