"""What users are told: errors and warnings about the input, checks of common arguments, and progress."""

import inspect
import sys
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

_PASSED_OVER = ("mf_", "sklearn.utils.", "functools")  # modules: ours, and wrappers around ours
T = TypeVar("T")
DELAY = 2  # seconds


class InputError(ValueError):
    """The data, a file or an argument cannot be used; the message names the cause."""


class InputWarning(UserWarning):
    """The input was used, but with an assumption that the caller should know about."""


def warn(message: str) -> None:
    """An `InputWarning`, pointing at the line that called into these packages."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__name__")).startswith(_PASSED_OVER):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, InputWarning, stacklevel=level)


@contextmanager
def about(file: Path | str) -> Iterator[None]:
    """Name the file, or the argument, in any mistake that is found in its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def listing(items: Iterable[Hashable], most: int = 4) -> str:
    """Quoted, on one line and short, whatever a file holds."""
    shown = [repr(item[:40] + "..." * (len(item) > 40)) if isinstance(item, str) else str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def check_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie strictly between 0 and 1, such as 0.9; got {level!r}")
    return float(level)


def check_count(name: str, count: Any, least: int = 1) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        wanted = {0: "a non-negative integer", 1: "a positive integer"}.get(least, f"an integer of at least {least}")
        raise InputError(f"{name} must be {wanted}, got {count!r}")
    return int(count)


def check_seed(seed: Any) -> int:
    return check_count("seed", int(seed) if isinstance(seed, bool) else seed, least=0)


def tail_of(level: Any) -> float:
    """Return the probability beyond each end of the central interval at this `level`."""
    return (1 - check_level(level)) / 2


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    yield from tqdm(items, description, total, leave=False, delay=DELAY) if watched else items
