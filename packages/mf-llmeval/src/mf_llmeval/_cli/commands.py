"""`mf select`, `mf predict` and `mf compare`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mf_core import InputError, InputWarning
from mf_core.base import about, counted
from mf_core.cli import INPUT, OUTPUT, check_picture, check_table, model_options, read, write_picture
from mf_core.files import ReadOptions
from mf_core.plugins import Settings

from .source import SOURCE, BoardSource, source_options

if TYPE_CHECKING:
    from .._board.leaderboard import Leaderboard

FEWEST_TO_CHECK = 8  # the fewest models with which a selection is checked on the strongest


@click.command()
@click.option("-k", type=click.IntRange(min=1), help="How many tasks.  [default: 5, or all that the budget buys]")
@click.option("--target", multiple=True, metavar="TASK", help="A task or group to predict.  [default: all]")
@click.option("--method", default="variance", show_default=True, help="Or mi, entropy or random.")
@click.option("--costs", type=INPUT, help="A table of two columns: task and cost.")
@click.option("--budget", type=float, help="The most to spend. Result files bring their own costs, in seconds.")
@click.option("--require", multiple=True, metavar="TASK", help="A task to run in any case.")
@click.option("--exclude", multiple=True, metavar="TASK", help="A task never to run.")
@click.option("--given", type=SOURCE, help="One model's scores so far; prints the task to run next.")
@click.option("--backtest", is_flag=True, help="Print the error on held-out models for each number of tasks up to k.")
@click.option("--plot", type=OUTPUT, help="Back-test, and draw it in this PNG, SVG or PDF file.")
@click.option("--hold-out", multiple=True, metavar="MODEL", help="Back-test on these; or the strongest, or newest.")
@click.option("--no-check", is_flag=True, help="Do not say how the selection fares on the strongest models.")
@source_options
@model_options
def select(
    source: BoardSource,
    k: int | None,
    target: tuple[str, ...],
    method: str,
    costs: Path | None,
    budget: float | None,
    require: tuple[str, ...],
    exclude: tuple[str, ...],
    given: Path | None,
    backtest: bool,
    plot: Path | None,
    hold_out: tuple[str, ...],
    no_check: bool,
    settings: Settings,
) -> None:
    """Choose the benchmarks to run on a new model.

    SCORES is a leaderboard: a table, or the results of lm-evaluation-harness, MTEB, lighteval, Inspect, HELM or
    OpenCompass.
    """
    from .._results.selection import next_task, select_tasks

    backtest = bool(backtest or plot or hold_out)
    if backtest:
        _refuse("a back-test", costs=costs, budget=budget, require=require, exclude=exclude, given=given, target=target)
        check_picture(plot, source.path, settings.model)
    elif given:
        _refuse("--given", k=k, budget=budget, require=require)
    board = source.leaderboard()
    prices = _read_costs(costs) if costs else None
    common = {"targets": target or None, "method": method, "costs": prices, "excluded": exclude, **asdict(settings)}
    if given:
        new = source.load(given, like=board)
        with about(given):
            task = next_task(board, new, **common)
        click.echo("No task is left to run." if task is None else task, err=task is None)
        return
    if not no_check:
        del common["model"]  # it serves the check, which predicts
    choose: Callable[..., list[Any]] = partial(select_tasks, k=k, budget=budget, required=require, **common)
    with about(source.path):
        if backtest:
            _backtest(board, k, method, hold_out, plot, settings)
        else:
            click.echo("\n".join(map(str, choose(board))))
    if not (no_check or hold_out):
        click.echo(_frontier_check(board, choose, target, settings), err=True)


@click.command()
@source_options
@click.argument("new", type=SOURCE)
@click.option("-o", "--output", type=OUTPUT, help="Where to write; standard output otherwise.")
@click.option("--level", default=0.9, show_default=True, help="The probability that an interval holds.")
@click.option("--summary", is_flag=True, help="Give each model's average and rank instead of its scores.")
@model_options
def predict(
    source: BoardSource, new: Path, output: Path | None, level: float, summary: bool, settings: Settings
) -> None:
    """Predict the benchmark scores that new models lack.

    SCORES is the leaderboard and NEW the new models. Each is a table, or the results of lm-evaluation-harness,
    MTEB, lighteval, Inspect, HELM or OpenCompass.
    """
    from mf_core.base import check_level
    from mf_core.files import write_table

    from .._results.prediction import predict_scores

    check_table(output, source.path, new, settings.model)
    check_level(level)
    board = source.leaderboard()
    models = source.load(new, like=board)
    with about(new):
        result = predict_scores(board, models, **asdict(settings))
    if summary:
        table = result.average(level=level).join(result.rank(level=level)).reset_index(names="model")
    else:
        table = result.to_frame(level)
    predicted = ~table["measured"] if "measured" in table else slice(None)
    numbers = table.select_dtypes(float).columns
    table.loc[predicted, numbers] = table.loc[predicted, numbers].map(lambda number: float(f"{number:.5g}"))
    write_table(table, output)


@click.command()
@source_options
@click.argument("first")
@click.argument("second")
@click.option("--new", type=SOURCE, help="New models' results, where FIRST or SECOND is not in SCORES.")
@click.option("--task", multiple=True, metavar="TASK", help="A task, group or pattern to average over.  [default: all]")
@click.option("-o", "--output", type=OUTPUT, help="Where to write; standard output otherwise.")
@click.option("--level", default=0.9, show_default=True, help="The probability that the interval holds.")
@model_options
def compare(
    source: BoardSource,
    first: str,
    second: str,
    new: Path | None,
    task: tuple[str, ...],
    output: Path | None,
    level: float,
    settings: Settings,
) -> None:
    """Say whether one model scores better than another.

    It gives the average of the model FIRST less that of SECOND, an interval, and the chance that the difference is
    above zero. SCORES is a table, or the results of lm-evaluation-harness, MTEB, lighteval, Inspect, HELM or
    OpenCompass.
    """
    import pandas as pd

    from mf_core.base import check_level
    from mf_core.files import write_table

    from .._results.comparison import compare_models
    from .._results.prediction import predict_scores

    check_table(output, source.path, *[new] * bool(new), settings.model)
    check_level(level)
    board = source.leaderboard(to_predict=bool(new))
    boards = [board, source.load(new, like=board)] if new else [board]
    models = {str(model): model for own in boards for model in own.scores.index}  # a table may number its models
    names = models.get(first, first), models.get(second, second)
    if new:
        with about(new):
            prediction = predict_scores(board, boards[1], **asdict(settings))
        result = prediction.compare(*names, task or None, level)
    else:
        result = compare_models(board, *names, task or None, level, **asdict(settings))
    row = {name: float(f"{value:.5g}") if isinstance(value, float) else value for name, value in result.items()}
    write_table(pd.DataFrame([{"first": first, "second": second, **row}]), output)
    verdict = "Neither model is clearly better" if row["better"] is None else f"{row['better']} is better"
    click.echo(
        f"{verdict} on {counted(result['tasks'], 'task')}: {first} less {second} is {row['difference']:+.3g}, "
        f"with a {100 * level:g}% interval from {row['low']:+.3g} to {row['high']:+.3g}."
        + f" It rests on {counted(result['predicted'], 'predicted score')}."
        * bool(row["predicted"]),
        err=True,
    )


def _backtest(
    board: Leaderboard, k: int | None, method: str, hold_out: tuple[str, ...], plot: Path | None, settings: Settings
) -> None:
    from matplotlib.figure import Figure

    from mf_core.files import write_table

    from .._board.leaderboard import holds_answers
    from .._evaluation.backtest import QUESTION_SIZES, backtest

    sizes = k and [*(size for size in (QUESTION_SIZES if holds_answers(board.scores) else range(1, k)) if size < k), k]
    held = hold_out[0] if len(hold_out) == 1 else hold_out or None
    result = backtest(board, sizes, methods=(method, "random"), hold_out=held, **asdict(settings))
    write_table(result.table.round(4), None)
    if plot:
        write_picture(result.plot(Figure(figsize=(6, 3.6), layout="constrained").subplots()), plot)


def _frontier_check(
    board: Leaderboard, choose: Callable[..., list[Any]], targets: tuple[str, ...], settings: Settings
) -> str:
    """Say how the selection fares on the strongest models, which are more like the next model than a fold is."""
    from .._evaluation.backtest import score_splits
    from .._evaluation.protocol import hold_out_models
    from .._results.kinds import chosen_tasks

    unchecked = "The selection is not checked on the strongest models"
    if board.scores.notna().any(axis=1).sum() < FEWEST_TO_CHECK:
        return f"{unchecked}: that takes {FEWEST_TO_CHECK} models."
    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # they were given for the whole board
            context, truth = hold_out_models(board, "strongest")
            tasks = [context.scores.columns.get_loc(task) for task in choose(context)]
            averaged = chosen_tasks(targets or None, context)
            result = score_splits([(context, truth, {"chosen": tasks})], [len(tasks)], settings, averaged)
    except InputError as error:
        return f"{unchecked}: without them, {error}."
    row = result.table.iloc[0]
    if row.isna()["average_error"]:
        return f"{unchecked}: they have no other score to predict."
    unit = "" if result.unit == "score" else f" {result.unit}"
    scores = "" if result.questions else f"{row['coverage']:.0%} of the other scores and "
    return (
        f"With the strongest {counted(len(truth), 'model')} held out and {counted(len(tasks), 'task')} chosen from "
        f"the rest, their averages{' on the targets' * bool(targets)} are missed by "
        f"{row['average_error']:.3g}{unit} (bias {row['average_bias']:+.2g}); "
        f"90% intervals hold {scores}{row['average_coverage']:.0%} of the averages."
    )


def _read_costs(path: Path) -> dict[Any, Any]:
    sheet = read(path, ReadOptions())
    frame = sheet.with_ids(sheet.frame.columns[:1]).frame
    if frame.shape[1] != 2 or not frame.iloc[:, 0].is_unique:
        raise InputError(f"{path}: costs take two columns, task and cost, and one row for each task")
    return dict(frame.itertuples(index=False))


def _refuse(mode: str, **flags: Any) -> None:
    for flag, value in flags.items():
        if value not in (None, ()):
            raise InputError(f"{'-k' if flag == 'k' else f'--{flag}'} does not apply to {mode}; leave it out")
