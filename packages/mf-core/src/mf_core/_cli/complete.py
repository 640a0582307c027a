"""`mf complete`."""

from dataclasses import asdict
from pathlib import Path

import click

from .._errors import InputError
from .._reading import ReadOptions
from .._registry import Registry
from ..plugins import Settings
from .files import INPUT, OUTPUT, check_output, read, reading_options
from .options import announce, domain_options, model_options


@click.command()
@click.argument("file", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="Where to write; standard output otherwise.")
@domain_options
@reading_options
@model_options
@click.pass_obj
def complete(
    registry: Registry,
    file: Path,
    output: Path | None,
    domain: str | None,
    options: dict[str, str],
    reading: ReadOptions,
    settings: Settings,
) -> None:
    """Fill the gaps in FILE."""
    from .. import _context, _io

    check_output(output, file)
    sheet = read(file, reading)
    adapter = registry.adapter_for(sheet.frame, domain)
    try:
        if adapter is None:  # without a plugin, the core can still fill plain numbers
            filled = _context.complete(sheet.frame, **asdict(settings)).values
        else:
            announce(adapter, options)
            filled = adapter.complete(sheet.frame, options, settings)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    _io.write_table(filled, output, sheet)
