"""What mf-causal registers with the `mf` program. The numerical code is imported only when a hook is called."""

import click

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

from ._cli.command import att, power


@hookimpl
def mf_adapters() -> list[Adapter]:
    from ._cli.adapter import OPTIONS, complete, describe, id_columns, load, recognise
    from ._evaluation.study import DOMAIN, predict

    summary = "a panel of units over time"
    return [Adapter(DOMAIN, summary, recognise, complete, load, predict, OPTIONS, describe=describe, ids=id_columns)]


@hookimpl
def mf_designs() -> list[Design]:
    from ._evaluation.study import SUITE

    return SUITE.designs


@hookimpl
def mf_metrics() -> list[Metric]:
    from ._evaluation.study import SUITE

    return SUITE.metrics


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._evaluation.study import SUITE

    return SUITE.baselines


@hookimpl
def mf_commands() -> list[click.Command]:
    return [att, power]
