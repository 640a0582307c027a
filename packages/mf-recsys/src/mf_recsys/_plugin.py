"""What mf-recsys registers with the `mf` program. Cornac and torch are imported only when they are used."""

from functools import partial

import click

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

from ._cli.command import recommend

DOMAIN = "ratings"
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
    from ._cli.adapter import complete, load, predict
    from ._cli.layout import describe, recognise

    summary = "users' ratings or events"
    return [Adapter(DOMAIN, summary, recognise, complete, load, predict, OPTIONS, describe=describe)]


@hookimpl
def mf_designs() -> list[Design]:
    from ._evaluation.protocol import at_random, latest

    return [Design(DOMAIN, "entries", at_random), Design(DOMAIN, "latest", latest)]


@hookimpl
def mf_metrics() -> list[Metric]:
    from mf_core.engine import share_inside

    from ._evaluation.protocol import LENGTH, catalogue, error, ndcg, recall

    errors = [
        Metric(DOMAIN, f"{name} {scope}", partial(error, power=power, by_user=scope == "per user"))
        for scope in ("per user", "pooled")
        for name, power in (("rmse", 2), ("mae", 1))
    ]
    lists = [Metric(DOMAIN, f"{metric.__name__}@{LENGTH}", metric) for metric in (ndcg, recall, catalogue)]
    return [*errors, Metric(DOMAIN, "90% coverage", share_inside), *lists]


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._evaluation.baselines import RANKERS, RATERS, global_mean, run_ranker, run_rater

    raters = {"mean": global_mean} | {name: partial(run_rater, rater) for name, rater in RATERS.items()}
    return [
        *(Baseline(DOMAIN, name, run, suits=lambda feedback: not feedback.implicit) for name, run in raters.items()),
        *(Baseline(DOMAIN, name, partial(run_ranker, name)) for name in RANKERS),
    ]


@hookimpl
def mf_commands() -> list[click.Command]:
    return [recommend]
