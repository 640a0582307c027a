"""Rows in time: accuracy beside interpolation and lagged regressions, and speed.

python benchmarks/series.py accuracy DATA/series   # CSV files with a column `time`, and numbers
python benchmarks/series.py accuracy DATA/visits   # the same, with a column `subject`
python benchmarks/series.py aqi36 DATA/aqi36       # given.csv.gz and truth.csv.gz, as Yi et al. (2016) masked them
python benchmarks/series.py speed                  # synthetic; run it on an idle machine
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from comparing import ratios, remembered, show
from measuring import timed, with_peak_memory
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from tables import files, name_of

from mf_core.engine import Suite, evaluate
from mf_core.plugins import Baseline, Design, Estimate, Metric, Settings
from mf_tabular import MatrixFormerImputer
from mf_tabular._cli import series as adapter
from mf_tabular._evaluation import designs as _metrics, series as evaluation

MOST_ROWS = 4000  # of a single series


def seasonal(series: evaluation.Series, seed: int) -> Estimate:
    """Interpolation around each column's mean for the hour of the day, if times are dates."""
    clock = np.zeros(len(series.codes)) if series.timeline.clock is None else series.timeline.clock
    cells = pd.DataFrame(series.codes)
    usual = cells.groupby(clock // 3600 % 24).transform("mean").fillna(cells.mean()).to_numpy()
    return Estimate(usual + evaluation.interpolate(replace(series, codes=series.codes - usual), seed).values)


def lagged(learner: type, series: evaluation.Series, seed: int) -> Estimate:
    """Interpolation, corrected by a regression on the other columns' departures from theirs, and on the time of day.

    It learns on cells that are hidden as the gaps lie, in three shifts.
    """

    def inputs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = series.timeline.neighbours(~np.isnan(codes))
        before, after = (np.where(row < 0, np.nan, np.take_along_axis(codes, row, 0)) for row in rows)
        line = evaluation.interpolate(replace(series, codes=codes), seed).values
        hour = 2 * np.pi * (series.timeline.time if series.timeline.clock is None else series.timeline.clock) / 86400
        scaled = [(part - line.mean(0)) / line.std(0) for part in (line, before, after)]
        steps = [np.nan_to_num(scaled[0] - part) for part in scaled[1:]]
        return line, np.column_stack([scaled[0], *steps, np.cos(hour), np.sin(hour)])

    gaps = np.isnan(series.codes)
    masks = [np.roll(gaps, len(gaps) * shift // 7, 0) & ~gaps for shift in (1, 3, 5)]
    masks = [mask & ((~gaps & ~mask).sum(0) >= 2) for mask in masks]  # a sparse column must keep some cells
    trials = [(mask, *inputs(np.where(mask, np.nan, series.codes))) for mask in masks]
    filled, asked = inputs(series.codes)
    filled = filled.copy()
    for column in np.flatnonzero(gaps.any(0)):
        features = np.vstack([found[mask[:, column]] for mask, _, found in trials])
        errors = np.concatenate([(series.codes - line)[mask[:, column], column] for mask, line, _ in trials])
        filled[gaps[:, column], column] += learner().fit(features, errors).predict(asked[gaps[:, column]])
    return Estimate(filled)


def _run_peer(name: str, peer: Callable[..., Estimate], series: evaluation.Series, seed: int) -> Estimate:
    return Estimate(remembered(lambda: peer(series, seed).values, name, series.codes, series.timeline.time))


def accuracy(folder: Path) -> None:
    peers = {
        "interpolation": evaluation.interpolate,
        "seasonal": seasonal,
        "lagged ridge": partial(lagged, partial(RidgeCV, np.geomspace(0.1, 1e5, 13))),
        "lagged trees": partial(lagged, partial(HistGradientBoostingRegressor, early_stopping=True, random_state=0)),
    }
    suite = Suite(
        [
            Design("", name, partial(evaluation.cases, evaluation.DESIGNS[name]))
            for name in ("points", "outages", "blackouts")
        ],
        [Baseline("", name, partial(_run_peer, name, peer)) for name, peer in peers.items()],
        [Metric("", "nrmse", _metrics.nrmse), Metric("", "coverage", _metrics.coverage)],
    )
    scores = {}
    for path in files(folder, "*.csv*"):
        frame = pd.read_csv(path)
        options = {"time": "time"} | ({"by": "subject"} if "subject" in frame else {})
        data = adapter.load(frame if "subject" in frame else frame[:MOST_ROWS], options)
        scores[name_of(path)] = evaluate(adapter.predict, suite, data, Settings())
    table = pd.concat(scores, names=["data"]).pivot_table("value", ["data", "design"], ["metric", "method"], sort=False)
    by_set = table["coverage"].groupby("data").mean().rename_axis("coverage")
    show(table["nrmse"], ratios(table["nrmse"], ["matrixformer", "drafts alone"]), by_set)


def aqi36(folder: Path) -> None:
    truth, given = (
        pd.read_csv(folder / f"{name}.csv.gz", index_col="time", parse_dates=True) for name in ("truth", "given")
    )
    scored = given.isna()[given.index.month % 3 == 0]
    fills = {model: MatrixFormerImputer(model, time="time").fit_transform(given) for model in ("compact", "draft")}
    fills["interpolation"] = given.interpolate(limit_direction="both")
    blackout = scored.mean(axis=1) > 0.9
    parts = {"all": scored.index, "over 90% of the stations out": blackout.index[blackout]}
    parts["the rest"] = blackout.index[~blackout]
    misses = {name: (filled - truth).abs().loc[scored.index][scored] for name, filled in fills.items()}
    table = {
        part: {name: np.nanmean(miss.loc[rows]) for name, miss in misses.items()}
        | {"cells": misses["draft"].loc[rows].count().sum()}
        for part, rows in parts.items()
    }
    show(pd.DataFrame(table).T.rename_axis("MAE"), digits=2)


def _measure(rows: int, subjects: int) -> dict[str, float]:
    """Time ten columns that three random walks drive, with a fifth of the cells hidden."""
    rng = np.random.default_rng(0)
    cells = 0.1 * rng.normal(size=(rows, 3)).cumsum(0) @ rng.normal(size=(3, 10)) + 0.3 * rng.normal(size=(rows, 10))
    frame = pd.DataFrame(cells).mask(rng.random(cells.shape) < 0.2).add_prefix("x")
    frame["subject"], frame["time"] = np.divmod(np.arange(rows), rows // subjects)
    imputer = MatrixFormerImputer(time="time", by="subject")
    imputer.fit_transform(frame[:60])  # loads the weights
    return {"seconds": timed(partial(imputer.fit_transform, frame))[0]}


def speed() -> None:
    sizes = (40_000, 1), (40_000, 4000)
    cases = {f"{rows:,} × 10, {count:,} series": (rows, count) for rows, count in sizes}
    print(with_peak_memory(_measure, cases).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "aqi36", "speed"])
    parser.add_argument("folder", type=Path, nargs="?")
    arguments = parser.parse_args()
    speed() if arguments.part == "speed" else {"accuracy": accuracy, "aqi36": aqi36}[arguments.part](arguments.folder)
