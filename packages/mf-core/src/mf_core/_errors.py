"""What the packages raise and warn when the input is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """The data, a file or an argument cannot be used; the message names the cause."""


class InputWarning(UserWarning):
    """The input was used, but with an assumption that the caller should know about."""


@contextmanager
def about(file: Path) -> Iterator[None]:
    """Names the file in any mistake that is found in its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
