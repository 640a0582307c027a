"""The hooks. They import the numerical code only when called, which keeps `mf --help` quick."""

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

DOMAIN = "distances"


@hookimpl
def mf_adapters() -> list[Adapter]:
    from .distances import complete, load, predict, recognise

    return [Adapter(DOMAIN, "a table of distances", recognise, complete, load, predict)]


@hookimpl
def mf_designs() -> list[Design]:
    from .distances import hide_pairs

    return [Design(DOMAIN, "pairs", hide_pairs)]


@hookimpl
def mf_metrics() -> list[Metric]:
    from .distances import rmse

    return [Metric(DOMAIN, "rmse", rmse)]


@hookimpl
def mf_baselines() -> list[Baseline]:
    from .distances import shortest_paths

    return [Baseline(DOMAIN, "shortest path", shortest_paths)]
