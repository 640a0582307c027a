"""Flags and steps for the files that commands read and write."""

from __future__ import annotations

import io
import os
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import InputError, atomic_path
from ..files.options import ReadOptions
from .options import Command, name_value_pairs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..files.sheet import Sheet

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
READ_IN_FOLDERS = (".json", ".safetensors", ".pth", ".pt")


def _separator(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and (not text or set(text) & set('"\r\n')):
        raise click.BadParameter("give the text between two fields, such as ';', tab or space")
    return text and {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _markers(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple(name_value_pairs("--missing-in", pairs, "COLUMN=FIELD"))


_COUNT = click.IntRange(0, 100_000)
_FLAGS: dict[str, dict[str, Any]] = {
    "--separator": {"callback": _separator, "help": "The text between fields, or tab or space."},
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "--encoding": {"help": "The text encoding, such as utf-8 or cp1251."},
    "--skip-rows": {"type": _COUNT, "metavar": "N", "help": "Leave out this many rows above the table."},
    "--skip-footer": {"type": _COUNT, "metavar": "N", "help": "Leave out this many rows below the table."},
    "--keep-blank-rows": {"is_flag": True, "help": "Read a blank row as a row of gaps."},
    "--missing": {"multiple": True, "help": "A field that marks a gap, such as -999; repeatable."},
    "--missing-in": {
        "multiple": True,
        "callback": _markers,
        "metavar": "COLUMN=FIELD",
        "help": "The same for one column, such as age=99.",
    },
    "--not-missing": {"multiple": True, "help": "A usual marker, such as NA, that is a value here; repeatable."},
    "--day-first/--month-first": {"default": None, "help": "How to read a date such as 01/02/2024."},
    "--sheet": {"metavar": "NAME", "help": "The worksheet of a workbook."},
}


def reading_options(command: Command) -> Command:
    """Adds the flags that settle how a file is read, and passes them as `reading`."""

    @wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        reading = ReadOptions(**{field.name: kwargs.pop(field.name) for field in fields(ReadOptions)})
        command(*args, reading=reading, **kwargs)

    for flag, settings in reversed(_FLAGS.items()):
        click.option(flag, **settings)(wrapper)
    return wrapper


def read(path: Path, reading: ReadOptions) -> Sheet:
    """Read a file, and say on standard error what was assumed."""
    from ..files.reading import read_table

    return report(read_table(path, reading))


def report(sheet: Sheet) -> Sheet:
    for note in sheet.notes:
        click.echo(note, err=True)
    return sheet


def check_output(output: Path | None, *inputs: Path | str | None) -> None:
    """Refuse, before any slow work, an output that cannot be written or would replace an input.

    An input may be a model's name or path. Of a folder, the results and weights are inputs.
    """
    if output is None:
        return
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: the folder {output.parent} does not exist")
    for given in (Path(given) for given in inputs if given and output.exists() and Path(given).exists()):
        within = given.resolve() in output.resolve().parents and output.suffix in READ_IN_FOLDERS
        if within or output.samefile(given):
            raise InputError(f"{output} is the input file{f', in {given}' * within}; choose another name")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise InputError(f"cannot write {output}: permission denied")


def check_table(output: Path | None, *inputs: Path | str | None) -> None:
    from ..files.suffixes import table_form

    check_output(output, *inputs)
    table_form(output)


def check_picture(plot: Path | None, *inputs: Path | str | None) -> None:
    check_output(plot, *inputs)
    if plot and plot.suffix.lower() not in PICTURES:
        raise InputError(f"cannot draw {plot}: its name must end in {', '.join(PICTURES)}")


def write_picture(figure: Figure, path: Path) -> None:
    """Through memory, since Pillow writes around Python, and a full disk can go unnoticed."""
    figure.savefig(drawn := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
    with atomic_path(path) as scratch:
        scratch.write_bytes(drawn.getvalue())
