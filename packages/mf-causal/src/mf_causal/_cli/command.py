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
    click.option(
        "--scale",
        type=click.Choice(["auto", "level", "log"]),
        default="auto",
        help="Logs suit units that move in proportion to their sizes. By default, the untreated cells choose.",
    ),
    click.option("--level", default=0.95, show_default=True, help="The interval's coverage."),
]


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
@click.option("--cooldown", default=0, help="Periods after a treatment that are neither treated nor controls.")
@click.option("--inference", type=click.Choice(["auto", "placebo", "jackknife", "time", "none"]), default="auto")
@click.option(
    "--by",
    "tables",
    multiple=True,
    type=click.Choice(["period", "unit", "cohort", "event"]),
    help="Also print the effects by this.",
)
@click.option("--group", metavar="COLUMN", help="Also print the effects by these subgroups, and test their difference.")
@click.option("--leads", type=_leads, metavar="N|all", help="The event study's periods before treatment.")
@click.option("--elapsed", is_flag=True, help="Count event time in the periods' own units.")
@click.option("--uniform", is_flag=True, help="Print the event study with bands that all hold at once.")
@click.option("--controls", is_flag=True, help="Also print each control's weight.")
@click.option("--leave-one-out", is_flag=True, help="Also print the effect without each unit or cluster.")
@click.option("--compare", is_flag=True, help="Also print DiD, synthetic control, synthetic DiD and TROP.")
@click.option("-o", "--output", type=OUTPUT, help="Write each cell's outcome, counterfactual and effect.")
@click.option("--json", "report", type=OUTPUT, help="Write every estimate as JSON.")
@click.option("--plot", type=OUTPUT, help="Draw the paths and the event study, as PNG, PDF or SVG.")
@click.option("--cumulative", is_flag=True, help="Add the running total of the effect to the plot.")
@click.option("--window", type=(float, float), metavar="FIRST LAST", help="The event times to plot.")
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
    cumulative: bool,
    window: tuple[float, float] | None,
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
    if (cumulative or window) and not plot:
        raise InputError("--cumulative and --window change the plot, so they need --plot")

    from .._results.effect import estimate_att
    from . import reports
    from .panels import Columns, read_panel

    sheet = read(file, reading)
    study = {"leads": True if leads is None else leads, "elapsed": elapsed}
    with about(file):
        panel, mask, options = read_panel(sheet, Columns(**columns), starts)
        options |= {"scale": scale, "cooldown": cooldown, "inference": None if inference == "none" else inference}
        groups = options.pop("group", None)
        effect = estimate_att(panel, mask, level=level, **options, **asdict(settings))
        unwritten = (leads is not None or elapsed) and not (report or plot)
        asked = {
            "by_period": ("period" in tables, effect.by_period),
            "by_unit": ("unit" in tables, effect.by_unit),
            "by_cohort": ("cohort" in tables, effect.by_cohort),
            "by_group": (groups is not None, lambda: effect.by_group(groups)),
            "by_event_time": (
                "event" in tables or uniform or unwritten,
                lambda: effect.by_event_time(**study, uniform=uniform),
            ),
            "control_weights": (controls, lambda: effect.control_weights().to_frame()),
            "leave_one_out": (leave_one_out, effect.leave_one_out),
            "comparison": (compare, effect.compare),
        }
        found = {name: make() for name, (wanted, make) in asked.items() if wanted}
        findings = reports.findings(effect, study, found) if report else {}
    click.echo("\n\n".join([effect.summary(), *map(reports.as_text, found.values())]))
    if output:
        reports.write_cells(effect, panel, mask, output)
    if report:
        reports.write_json(findings, report)
    if plot:
        reports.write_plot(effect, study | {"window": window}, cumulative, plot, columns["outcome"])


@click.command()
@_panel_options
@click.option(
    "--units",
    "candidates",
    multiple=True,
    metavar="A,B,...",
    help="The units to treat. Repeat it to rank several sets.",
)
@click.option("--size", type=int, help="Instead: search for the best set of this many units.")
@click.option("--share", type=float, help="Instead: search for the best set with this share of the total, such as 0.2.")
@click.option("--exclude", multiple=True, metavar="A,B,...", help="Units that the search may not treat.")
@click.option("--periods", type=int, required=True, help="How long the test would last.")
@click.option("--lift", "lifts", type=float, multiple=True, help="A lift to give the power at, such as 0.05 for 5%.")
@click.option("--target", default=0.8, show_default=True, help="The power that makes a lift detectable.")
@click.option("--tests", default=12, show_default=True, help="The number of pretended tests.")
@click.option("-o", "--output", type=OUTPUT, help="Write the power of each set at each lift.")
@click.option("--json", "report", type=OUTPUT, help="Write that and the ranking as JSON.")
@click.option("--plot", type=OUTPUT, help="Draw the power curves, as PNG, PDF or SVG.")
@reading_options
@model_options
def power(
    file: Path,
    candidates: tuple[str, ...],
    size: int | None,
    share: float | None,
    exclude: tuple[str, ...],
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
    if [bool(candidates), size is not None, share is not None].count(True) != 1:
        raise InputError("say what to treat with one of --units, --size and --share")
    if (exclude and candidates) or (not candidates and (columns["cluster"] or columns["weights"])):
        raise InputError("--exclude goes with --size or --share, and --cluster and --weights go with --units")

    from .._power.markets import choose_markets
    from .._power.plan import power as plan_test
    from . import reports
    from .panels import Columns, named_units, read_panel

    sheet = read(file, reading)
    with about(file):
        panel, _, options = read_panel(sheet, Columns(**columns), ())
        options |= {"target": target, "tests": tests, "scale": scale, "level": level} | (
            {"lifts": lifts} if lifts else {}
        )
        options |= asdict(settings)
        if candidates:
            plan = plan_test(panel, [named_units(panel, each) for each in candidates], periods, **options)
        else:
            banned = [unit for each in exclude for unit in named_units(panel, each)]
            plan = choose_markets(panel, size, periods=periods, share=share, exclude=banned, **options)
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
