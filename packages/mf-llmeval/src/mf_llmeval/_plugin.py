"""What mf-llmeval registers with the `mf` program. The numerical code is imported only when a hook is called."""

from functools import partial

import click

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

from ._cli.commands import compare, predict, select

DOMAIN = "leaderboard"


@hookimpl
def mf_adapters() -> list[Adapter]:
    from ._cli.adapter import OPTIONS, complete, describe, load, recognise
    from ._evaluation.protocol import predict
    from ._reading.tables import id_columns

    summary = "a leaderboard of models and tasks"
    return [Adapter(DOMAIN, summary, recognise, complete, load, predict, OPTIONS, describe=describe, ids=id_columns)]


@hookimpl
def mf_designs() -> list[Design]:
    from ._evaluation.protocol import held_out_models
    from ._scores.greedy import METHODS

    return [
        Design(DOMAIN, f"{method}-{k}", partial(held_out_models, method, k), default=(method, k) == ("variance", 5))
        for method in METHODS
        for k in (5, 10, 15)
    ]


@hookimpl
def mf_metrics() -> list[Metric]:
    from ._evaluation.protocol import coverage, r2

    return [Metric(DOMAIN, "r2", r2), Metric(DOMAIN, "coverage", coverage)]


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._evaluation.protocol import gaussian, task_means

    return [Baseline(DOMAIN, "gaussian", gaussian), Baseline(DOMAIN, "mean", task_means)]


@hookimpl
def mf_commands() -> list[click.Command]:
    return [select, predict, compare]
