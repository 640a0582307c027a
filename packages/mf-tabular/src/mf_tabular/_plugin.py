"""What mf-tabular registers with the `mf` program. Numerical code is imported only inside the hooks."""

from functools import partial

from mf_core.plugins import Adapter, Baseline, Design, Metric, hookimpl

DOMAIN, SERIES = "table", "series"
CONFIDENCE = 0.1  # any frame is a table, so every other adapter's claim comes first


@hookimpl
def mf_adapters() -> list[Adapter]:
    from ._cli import series
    from ._cli.adapter import OPTIONS, analyse, complete, fit, load, predict

    return [
        Adapter(DOMAIN, "a table", lambda frame: CONFIDENCE, complete, load, predict, OPTIONS, fit, analyse=analyse),
        Adapter(
            SERIES,
            "rows in time",
            series.recognise,
            series.complete,
            series.load,
            series.predict,
            series.OPTIONS,
            describe=series.describe,
            analyse=series.analyse,
        ),
    ]


@hookimpl
def mf_designs() -> list[Design]:
    from ._evaluation import series as evaluation
    from ._evaluation.designs import MECHANISMS, cases

    return [
        *(Design(DOMAIN, name, partial(cases, hide), name != "self-masking") for name, hide in MECHANISMS.items()),
        *(
            Design(SERIES, name, partial(evaluation.cases, hide), name == "own-gaps")
            for name, hide in evaluation.DESIGNS.items()
        ),
    ]


@hookimpl
def mf_metrics() -> list[Metric]:
    from ._evaluation.designs import coverage, label_accuracy, nrmse

    metrics = {"nrmse": nrmse, "label accuracy": label_accuracy, "90% coverage": coverage}
    return [Metric(domain, name, score) for domain in (DOMAIN, SERIES) for name, score in metrics.items()]


@hookimpl
def mf_baselines() -> list[Baseline]:
    from ._evaluation import series as evaluation
    from ._evaluation.baselines import BASELINES, suits

    return [
        *(Baseline(DOMAIN, name, predict, partial(suits, name)) for name, predict in BASELINES.items()),
        *(Baseline(SERIES, name, predict) for name, predict in evaluation.BASELINES.items()),
    ]
