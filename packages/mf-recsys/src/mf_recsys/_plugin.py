"""What mf-recsys registers with the `mf` program. Cornac and torch are imported only when they are used."""

import click

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

from ._cli.command import recommend

OPTIONS = {
    "user": "the column of users",
    "item": "the column of items",
    "rating": "the column of ratings, or of counts",
    "time": "the column of times",
    "layout": "long, with a row a rating, or wide, with a row a user",
    "implicit": "true if the values are counts of events, and 0 is none",
}


@hookimpl
def mf_adapters() -> list[Adapter]:
    from ._cli.adapter import complete, load
    from ._cli.layout import describe, id_columns, recognise
    from ._evaluation.suite import DOMAIN, predict

    summary = "users' ratings or events"
    return [Adapter(DOMAIN, summary, recognise, complete, load, predict, OPTIONS, describe=describe, ids=id_columns)]


@hookimpl
def mf_designs() -> list[Design]:
    from ._evaluation.suite import SUITE

    return SUITE.designs


@hookimpl
def mf_metrics() -> list[Metric]:
    from ._evaluation.suite import SUITE

    return SUITE.metrics


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._evaluation.suite import SUITE

    return SUITE.baselines


@hookimpl
def mf_commands() -> list[click.Command]:
    return [recommend]
