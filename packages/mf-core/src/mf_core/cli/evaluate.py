"""`mf evaluate`."""

from pathlib import Path

import click

from ..base import InputError, about
from ..files.options import ReadOptions
from ..plugins import Settings
from .files import INPUT, read, reading_options
from .options import announce, domain_options, model_options
from .registry import Registry


@click.command()
@click.argument("file", type=INPUT)
@click.option("--design", "designs", multiple=True, help="A way to hide cells; `mf plugins` lists them.")
@click.option("--baseline", "baselines", multiple=True, help="Compare with these baselines only.")
@domain_options
@reading_options
@model_options
@click.pass_obj
def evaluate(
    registry: Registry,
    file: Path,
    designs: tuple[str, ...],
    baselines: tuple[str, ...],
    domain: str | None,
    options: dict[str, str],
    reading: ReadOptions,
    settings: Settings,
) -> None:
    """Hide known cells of FILE, and compare errors with the baselines'."""
    from ..engine.evaluation import Suite, evaluate, summarise

    sheet = read(file, reading)
    adapter = registry.adapter_for(sheet.frame, domain, options, designs + baselines)
    if adapter is None:
        raise InputError(f"{file}: no installed plugin reads this kind of data; mf-tabular reads any table")
    with about(file):
        frame = sheet.with_ids(adapter.ids(sheet.frame, options) if adapter.ids else ()).frame
        announce(adapter, frame, options)
        suite = Suite(*(registry.gather(kind, adapter.domain) for kind in ("designs", "baselines", "metrics")))
        scores = evaluate(adapter.predict, suite, adapter.load(frame, options), settings, designs, baselines)
    click.echo(summarise(scores).rename_axis(columns=None).to_string(float_format="{:.4g}".format, na_rep="-"))
