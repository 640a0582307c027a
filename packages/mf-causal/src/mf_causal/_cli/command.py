"""`mf att` and `mf power`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mf_core import InputError
from mf_core.base import about
from mf_core.cli import INPUT, OUTPUT, check_output, check_picture, check_table, model_options, read, reading_options
from mf_core.files import ReadOptions
from mf_core.plugins import Settings

_PANEL_OPTIONS = [
    click.argument("file", type=INPUT),
    click.option("--unit", metavar="COLUMN", help="The column of units."),
    click.option("--time", metavar="COLUMN", help="The column of periods."),
    click.option("--outcome", metavar="COLUMN", help="The column of outcomes."),
    click.option("--cluster", metavar="COLUMN", help="The column of clusters, within which units are not independent."),
    click.option("--weights", metavar="COLUMN", help="The column of the units' weights."),
    click.option("--level", default=0.95, show_default=True, help="The interval's coverage."),
]
_SCALES = click.Choice(["level", "log"])
_SCALE_HELP = "Logs suit units that move in proportion to their sizes."


def _panel_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_PANEL_OPTIONS):
        command = option(command)
    return command


def _leads(text: str) -> int | str:
    return text if text == "all" else click.IntRange(min=0)(text)


@click.command()
@_panel_options
@click.option("--treated", metavar="COLUMN", help="The column that is 1 where a unit is under treatment.")
@click.option("--start", "starts", multiple=True, metavar="UNIT=PERIOD", help="Instead: when a unit's treatment began.")
@click.option(
    "--covariate", "covariates", multiple=True, metavar="COLUMN", help="A covariate, constant in time or not."
)
@click.option("--scale", type=_SCALES, default="level", show_default=True, help=_SCALE_HELP)
@click.option("--cooldown", default=0, help="Periods after a treatment that are neither treated nor controls.")
@click.option("--inference", type=click.Choice(["auto", "placebo", "jackknife", "none"]), default="auto")
@click.option(
    "--by",
    "tables",
    multiple=True,
    type=click.Choice(["period", "unit", "cohort", "event"]),
    help="Also print the effects by this.",
)
@click.option("--leads", type=_leads, metavar="N|all", help="The event study's periods before treatment.")
@click.option("--elapsed", is_flag=True, help="Count event time in the periods' own units.")
@click.option("--uniform", is_flag=True, help="Print the event study with bands that all hold at once.")
@click.option("--controls", is_flag=True, help="Also print each control's weight.")
@click.option("--leave-one-out", is_flag=True, help="Also print the effect without each unit or cluster.")
@click.option("--compare", is_flag=True, help="Also print DiD, synthetic control, synthetic DiD and TROP.")
@click.option("-o", "--output", type=OUTPUT, help="Write each cell's outcome, counterfactual and effect.")
@click.option("--json", "report", type=OUTPUT, help="Write every estimate as JSON.")
@click.option("--plot", type=OUTPUT, help="Draw the paths and the event study, as PNG, PDF or SVG.")
@reading_options
@model_options
def att(
    file: Path,
    starts: tuple[str, ...],
    scale: str,
    cooldown: int,
    level: float,
    inference: str,
    tables: tuple[str, ...],
    leads: Any,
    elapsed: bool,
    uniform: bool,
    controls: bool,
    leave_one_out: bool,
    compare: bool,
    output: Path | None,
    report: Path | None,
    plot: Path | None,
    reading: ReadOptions,
    settings: Settings,
    **columns: Any,
) -> None:
    """Estimate the average effect of a treatment from the panel in FILE.

    A long file has a row for each unit and period: name its --unit, --time and --outcome.
    A wide one has a row for each unit and a column for each period, and needs only --start.
    """
    _check_outputs(file, settings, output, report, plot)
    if bool(columns["treated"]) == bool(starts):
        raise InputError("say what is treated with either --treated COLUMN or --start UNIT=PERIOD")

    from .._results.effect import estimate_att
    from . import reports
    from .panels import Columns, read_panel

    frame = read(file, reading).frame
    study = {"leads": True if leads is None else leads, "elapsed": elapsed}
    with about(file):
        panel, mask, options = read_panel(frame, Columns(**columns), starts)
        options |= {"scale": scale, "cooldown": cooldown, "inference": None if inference == "none" else inference}
        effect = estimate_att(panel, mask, level=level, **options, **asdict(settings))
        unwritten = (leads is not None or elapsed) and not (report or plot)
        asked = {
            "by_period": ("period" in tables, effect.by_period),
            "by_unit": ("unit" in tables, effect.by_unit),
            "by_cohort": ("cohort" in tables, effect.by_cohort),
            "by_event_time": (
                "event" in tables or uniform or unwritten,
                lambda: effect.by_event_time(**study, uniform=uniform),
            ),
            "control_weights": (controls, lambda: effect.control_weights().to_frame()),
            "leave_one_out": (leave_one_out, effect.leave_one_out),
            "comparison": (compare, effect.compare),
        }
        found = {name: make() for name, (wanted, make) in asked.items() if wanted}
        findings = reports.findings(effect, scale, study, found) if report else {}
    click.echo("\n\n".join([effect.summary(), *map(reports.as_text, found.values())]))
    if output:
        reports.write_cells(effect, panel, mask, output)
    if report:
        reports.write_json(findings, report)
    if plot:
        reports.write_plot(effect, study, plot, columns["outcome"])


@click.command()
@_panel_options
@click.option(
    "--units",
    "candidates",
    multiple=True,
    required=True,
    metavar="A,B,...",
    help="The units to treat. Repeat it to rank several sets.",
)
@click.option("--periods", type=int, required=True, help="How long the test would last.")
@click.option("--lift", "lifts", type=float, multiple=True, help="A lift to give the power at, such as 0.05 for 5%.")
@click.option("--target", default=0.8, show_default=True, help="The power that makes a lift detectable.")
@click.option("--tests", default=12, show_default=True, help="The number of pretended tests.")
@click.option("--scale", type=_SCALES, default="log", show_default=True, help=_SCALE_HELP)
@click.option("-o", "--output", type=OUTPUT, help="Write the power of each set at each lift.")
@click.option("--json", "report", type=OUTPUT, help="Write that and the ranking as JSON.")
@click.option("--plot", type=OUTPUT, help="Draw the power curves, as PNG, PDF or SVG.")
@reading_options
@model_options
def power(
    file: Path,
    candidates: tuple[str, ...],
    periods: int,
    lifts: tuple[float, ...],
    target: float,
    tests: int,
    scale: str,
    level: float,
    output: Path | None,
    report: Path | None,
    plot: Path | None,
    reading: ReadOptions,
    settings: Settings,
    **columns: Any,
) -> None:
    """Plan a test on the untreated history in FILE: which lifts could it detect?

    A long file has a row for each unit and period: name its --unit, --time and --outcome.
    A wide one has a row for each unit and a column for each period.
    """
    _check_outputs(file, settings, output, report, plot)

    from .._power import power as plan_test
    from . import reports
    from .panels import Columns, named_units, read_panel

    frame = read(file, reading).frame
    with about(file):
        panel, _, options = read_panel(frame, Columns(**columns), ())
        options |= {"target": target, "tests": tests, "scale": scale, "level": level} | (
            {"lifts": lifts} if lifts else {}
        )
        plan = plan_test(
            panel, [named_units(panel, each) for each in candidates], periods, **options, **asdict(settings)
        )
    click.echo(plan.summary())
    reports.write_plan(plan, output, report, plot)


def _check_outputs(file: Path, settings: Settings, output: Path | None, report: Path | None, plot: Path | None) -> None:
    check_table(output, file, settings.model)
    check_output(report, file, settings.model)
    check_picture(plot, file, settings.model)
    outputs = [path for path in (output, report, plot) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--output, --json and --plot must name different files")
    if report and report.suffix.lower() not in ("", ".json", ".txt", ".log", ".out"):
        raise InputError(f"cannot write JSON to {report}: end its name in .json")
