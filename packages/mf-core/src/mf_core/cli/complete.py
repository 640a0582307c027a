"""`mf complete`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..base import InputError, about, warn
from ..files.options import ReadOptions
from ..plugins import Adapter, Analysis, Settings
from .files import INPUT, OUTPUT, check_table, reading_options, report
from .options import announce, domain_options, model_options
from .registry import Registry

if TYPE_CHECKING:
    import pandas as pd

    from ..files.sheet import Sheet

_LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("file", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="Where to write; standard output otherwise.")
@click.option("--overwrite", is_flag=True, help="Let the output replace FILE.")
@click.option("--draws", type=click.IntRange(1, 1000), metavar="N", help="Write N imputations: out_1.csv and so on.")
@click.option("--interval", type=_LEVEL, metavar="LEVEL", help="Add COLUMN_low and COLUMN_high, such as at 0.9.")
@click.option("--indicators", is_flag=True, help="Add COLUMN_filled, which is 1 where a cell was filled.")
@click.option("--only", multiple=True, metavar="COLUMNS", help="Fill only these, as a,b; the others still inform them.")
@click.option("--stream/--no-stream", default=None, help="Fit on a sample and fill in chunks, as for a large file.")
@domain_options
@reading_options
@model_options
@click.pass_obj
def complete(
    registry: Registry,
    file: Path,
    output: Path | None,
    overwrite: bool,
    draws: int | None,
    interval: float | None,
    indicators: bool,
    only: tuple[str, ...],
    stream: bool | None,
    domain: str | None,
    options: dict[str, str],
    reading: ReadOptions,
    settings: Settings,
) -> None:
    """Fill the gaps in FILE."""
    from ..files.streaming import Stream
    from ..files.suffixes import WHOLE_ONLY
    from ..files.writing import check_writable, write_table, write_tables
    from .additions import Additions, Finisher

    if draws and (interval or stream):
        raise InputError("--draws goes with neither --interval nor --stream; run the command once for each")
    outputs = _numbered(output, draws) if draws else [output]
    for path in outputs:
        check_table(path, None if overwrite and not draws else file, settings.model)
    source = Stream(file, reading)
    streaming = False
    if stream or (stream is None and source.large and not draws):
        head = source.head()
        head.attrs["part"] = True
        adapter = registry.adapter_for(head, domain, options)
        check_writable(head, output)
        able = not adapter or adapter.stream
        streaming = bool(able) and not (output and output.suffix.lower() in WHOLE_ONLY)
        if stream and not streaming:
            reason = f"{adapter.summary} is filled whole" if adapter and not able else f"{output} is written whole"
            raise _not_streamed(file, reason)
    sheet = source.sample(settings.seed) if streaming else source.whole()
    if streaming:  # a sample of the whole file may show what its first rows did not, such as a series
        sheet.frame.attrs["part"] = True
        if (better := registry.adapter_for(sheet.frame, domain, options)) and not better.stream:
            if stream:
                raise _not_streamed(file, f"{better.summary} is filled whole")
            streaming, sheet = False, source.whole()
    report(sheet)
    frame = sheet.frame
    frame.attrs["part"] = streaming
    if not streaming:
        check_writable(frame, output)
        adapter = registry.adapter_for(frame, domain, options)
    _check_losses(sheet, file, outputs[0])
    with about(file):
        if adapter and adapter.ids and not streaming:
            sheet = sheet.with_ids(adapter.ids(frame, options))
            frame = sheet.frame
        finisher = Finisher(frame, Additions(only, indicators, interval), whole=not streaming)
        if adapter:
            announce(adapter, frame, options)
        if streaming:
            click.echo(f"Fitting on {len(frame):,} of its rows, then filling it in chunks (--no-stream).", err=True)
        analysis = _analyse(adapter, frame, options, settings, streaming)
        if (draws and not analysis.draws) or (interval and not analysis.interval):
            raise InputError(
                f"{'--draws' if draws else '--interval'} needs a table; install mf-tabular and give --as table"
            )

    @about(file)
    def fill(part: Sheet) -> pd.DataFrame:
        return finisher.finish(part, analysis.fill(part.frame), analysis)

    def finish_draw(drawn: pd.DataFrame) -> pd.DataFrame:
        finisher.restart()
        return finisher.finish(sheet, drawn, analysis)

    if streaming:
        source.write(fill, output, finisher.alike)
    elif draws and analysis.draws:
        write_tables(map(finish_draw, analysis.draws(frame, draws)), filter(None, outputs), sheet)
        click.echo(f"Wrote {outputs[0]}{f' to {outputs[-1]}; in the last:' if draws > 1 else '.'}", err=True)
    else:
        write_table(fill(sheet), output, replace(sheet, alike=finisher.alike))
    for line in finisher.summary(analysis):
        click.echo(line, err=True)


def _not_streamed(file: Path, reason: str) -> InputError:
    return InputError(f"{file} cannot be streamed, since {reason}; leave out --stream")


def _numbered(output: Path | None, count: int) -> list[Path | None]:
    from ..files.text import COMPRESSIONS

    if output is None:
        raise InputError("--draws writes a file for each imputation; name them with -o, such as -o filled.csv")
    ending = "".join(output.suffixes[-2 if output.suffix.lower() in COMPRESSIONS else -1 :])
    *paths, beyond = (output.with_name(f"{output.name.removesuffix(ending)}_{n + 1}{ending}") for n in range(count + 1))
    if beyond.exists():
        raise InputError(f"{beyond} is from an earlier run, and could be pooled with these; delete it or change -o")
    return [*paths]


def _check_losses(sheet: Sheet, file: Path, output: Path | None) -> None:
    from ..files.writing import losses, overwrites

    if lost := ", ".join(losses(sheet, output)):
        if overwrites(output, sheet):
            raise InputError(f"{file} is not overwritten, since its {lost} cannot be kept; give -o another name")
        warn(f"the output cannot keep these as they are in {file}, so keep that file too: {lost}")


def _analyse(
    adapter: Adapter | None, frame: pd.DataFrame, options: Mapping[str, str], settings: Settings, streaming: bool
) -> Analysis:
    if adapter is None:  # without a plugin, the core can still fill plain numbers
        from ..engine.context import Context

        context = Context(frame, **asdict(settings))
        return Analysis(lambda rows: context.complete(rows).values)
    if adapter.analyse:
        return adapter.analyse(frame, options, settings)
    if streaming and adapter.stream:
        return Analysis(adapter.stream(frame, options, settings))
    return Analysis(lambda rows: adapter.complete(rows, options, settings))
