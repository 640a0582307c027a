"""What mf-causal registers with the `mf` program. The numerical code is imported only when a hook is called."""

from functools import partial
from typing import Any

import click

from mf_core.plugins import Adapter, Baseline, Design, Estimate, Metric, hookimpl

from ._cli.command import att, power

DOMAIN = "panel"


@hookimpl
def mf_adapters() -> list[Adapter]:
    from ._cli.adapter import OPTIONS, complete, describe, load, predict, recognise

    return [
        Adapter(DOMAIN, "a panel of units over time", recognise, complete, load, predict, OPTIONS, describe=describe)
    ]


@hookimpl
def mf_designs() -> list[Design]:
    from ._designs import cps, kansas, simultaneous, staggered

    real = [Design(DOMAIN, "simultaneous", simultaneous), Design(DOMAIN, "staggered", staggered)]
    return [*real, Design(DOMAIN, "cps", cps, default=False), Design(DOMAIN, "kansas", kansas, default=False)]


@hookimpl
def mf_metrics() -> list[Metric]:
    from mf_core.engine import share_inside

    from ._metrics import block_rmse, effect_error

    scores = {"block rmse": block_rmse, "effect error": effect_error, "90% coverage": share_inside}
    return [Metric(DOMAIN, name, score) for name, score in scores.items()]


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._baselines import BASELINES

    def predict(name: str, given: Any, seed: int) -> Estimate:
        return Estimate(BASELINES[name](given.panel()))

    return [Baseline(DOMAIN, name, partial(predict, name)) for name in BASELINES]


@hookimpl
def mf_commands() -> list[click.Command]:
    return [att, power]
