"""Flags and steps for the files that commands read and write."""

from __future__ import annotations

from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._errors import InputError
from .._reading import ReadOptions
from .options import Command

if TYPE_CHECKING:
    from .._io import Sheet

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


def reading_options(command: Command) -> Command:
    """Adds the flags that settle how a file is read, and passes them as `reading`."""

    @click.option("--separator", help="The text between fields.")
    @click.option("--header/--no-header", default=None, help="Whether the first row names the columns.")
    @wraps(command)
    def wrapper(*args: Any, separator: str | None, header: bool | None, **kwargs: Any) -> None:
        command(*args, reading=ReadOptions(separator, header), **kwargs)

    return wrapper


def read(path: Path, reading: ReadOptions) -> Sheet:
    """Read a file, and say on standard error what was assumed."""
    from .._io import read_table

    sheet = read_table(path, reading)
    for note in sheet.notes:
        click.echo(note, err=True)
    return sheet


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse, before any slow work, an output that cannot be written or would replace an input."""
    if output is None:
        return
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: the folder {output.parent} does not exist")
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise InputError(f"{output} is the input file; choose another name")
