"""`mf att`, and panels under `mf complete` and `mf evaluate`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from mf_causal import estimate_att, from_long
from mf_causal._cli.adapter import recognise

ROLES = ["--unit", "state", "--time", "year", "--outcome", "sales"]
QUICK = ["--model", "draft"]


@pytest.fixture
def files(long, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    long.to_csv("long.csv", index=False)
    long.pivot(index="state", columns="year", values="sales").to_csv("wide.csv")
    return tmp_path


def test_att_prints_and_writes_what_python_returns(mf, long, files):
    expected = estimate_att(*from_long(long, "state", "year", "sales", "law"), model="draft")
    outputs = ["-o", "cells.csv", "--json", "effect.json", "--plot", "effect.png", "--compare"]
    run = mf("att", "long.csv", *ROLES, "--treated", "law", *QUICK, *outputs)
    assert run.stdout.startswith(expected.summary())
    report = json.loads((files / "effect.json").read_text(), parse_constant=pytest.fail)
    assert report["ci"] == pytest.approx(expected.ci, abs=1e-5)
    assert [row["period"] for row in report["by_period"]] == [2008, 2009, 2010]
    assert [row["method"] for row in report["comparison"]] == ["matrixformer", "did", "sc", "sdid", "trop"]
    assert pd.read_csv("cells.csv")["effect"].mean() == pytest.approx(expected.att, abs=1e-5)
    assert (files / "effect.png").read_bytes().startswith(b"\x89PNG")


def test_every_option_has_a_flag_in_either_form(mf, long, files):
    number = long["state"].str[1:].astype(int)
    long = long.assign(sales=long["sales"] + 50, people=number + 1, region=(number + 1) // 2, area=number % 3)
    long["law"] *= long["year"] == 2008
    long.to_csv("long.csv", index=False)
    panel, treated, covariates = from_long(long, "state", "year", "sales", "law", covariates=["area"])
    traits = long.groupby("state")[["people", "region", "area"]].first()
    panel.join(traits).to_csv("wide.csv")
    options = {"covariates": covariates, "cluster": traits["region"], "weights": traits["people"], "scale": "log"}
    expected = estimate_att(panel, treated, cooldown=1, model="draft", **options)
    flags = ["--cluster", "region", "--weights", "people", "--covariate", "area", "--scale", "log", "--model", "draft"]
    tables = ["--by", "cohort", "--leads", "all", "--elapsed", "--uniform", "--controls", "--leave-one-out"]
    tables += ["--group", "area", "--plot", "effect.svg", "--cumulative", "--window", "-2", "0"]
    run = mf("att", "long.csv", *ROLES, "--treated", "law", "--cooldown", "1", *flags, *tables, "--json", "effect.json")
    assert run.stdout.startswith(expected.summary())
    assert all(word in run.stdout for word in ("cohort", "event_time", "weight", "change"))
    report = json.loads((files / "effect.json").read_text())
    assert [*report["lift_ci"], *report["total_ci"]] == pytest.approx([*expected.lift_ci, *expected.total_ci])
    assert (report["scale"], report["by_group"][0]["att"]) == ("log", pytest.approx(expected.att))
    assert "Cumulative effect" in (files / "effect.svg").read_text()
    assert report["pretrend_p_value"] == expected.pretrend_p_value("all")
    assert [row["event_time"] for row in report["by_event_time"]] == [*range(-6, 1)]
    np.testing.assert_allclose(report["event_covariance"], expected.event_covariance("all"), rtol=1e-4)
    assert len(report["leave_one_out"]) == len(report["control_weights"]) + 1 == 7
    long_run, wide_run = (
        mf("att", *form, "--start", "s0=2008", *flags) for form in (["long.csv", *ROLES], ["wide.csv"])
    )
    assert long_run.stdout == wide_run.stdout != ""


def test_a_start_stands_for_a_treated_column_in_either_form(mf, files):
    forms = [["long.csv", *ROLES, "--treated", "law"], ["long.csv", *ROLES, "--start", "s0=2008"]]
    forms.append(["wide.csv", "--start", "s0=2008"])
    (summary,) = {mf("att", *form, "--model", "draft", "--inference", "none").stdout for form in forms}
    assert "unit 's0' from 2008" in summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (ROLES, "either --treated"),
        (["--treated", "law"], "needs --unit and --time and --outcome"),
        ([*ROLES, "--treated", "lwa"], "no column 'lwa'"),
        ([*ROLES, "--start", "s0=1900"], "no period '1900'"),
        ([*ROLES, "--treated", "law", "--inference", "jackknife"], "5 treated units"),
        ([*ROLES, "--treated", "law", "--cluster", "law"], "'s0' is in several clusters"),
        ([*ROLES, "--treated", "law", "--weights", "size"], "no column 'size'"),
        ([*ROLES, "--treated", "law", "--cumulative"], "need --plot"),
        ([*ROLES, "--treated", "law", "--leads", "many"], "'many'"),
        ([*ROLES, "--treated", "law", "--plot", "a.txt"], "cannot draw"),
        ([*ROLES, "--treated", "law", "-o", "long.csv"], "input file"),
    ],
)
def test_a_mistake_is_one_line(mf, files, arguments, message):
    run = mf("att", "long.csv", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert message in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(("name", "row", "column"), [("long.csv", 35, "sales"), ("wide.csv", 3, "2005")])
def test_complete_and_evaluate_take_either_form(mf, files, name, row, column):
    frame = pd.read_csv(name)
    truth, frame.loc[row, column] = frame.loc[row, column], np.nan
    frame.to_csv(name, index=False)
    run = mf("complete", name, "--model", "draft")
    assert "--as panel" in run.stderr
    assert pd.read_csv(io.StringIO(run.stdout)).loc[row, column] == pytest.approx(truth, abs=1)
    report = mf("evaluate", name, "--model", "draft", "--set", "draws=1").stdout
    assert all(word in report for word in ("staggered", "sdid", "effect error"))


def test_other_files_are_left_to_other_adapters(long):
    rng = np.random.default_rng(0)
    cars = pd.DataFrame({"make": rng.choice(list("abcde"), 60), "year": rng.integers(1990, 1996, 60), "mpg": 1.0})
    unnamed = pd.DataFrame(rng.normal(size=(9, 6)))
    text_gaps = long.assign(note=["x", None] * 60)
    assert [recognise(frame) for frame in (cars, unnamed, text_gaps)] == [0, 0, 0]


@pytest.mark.parametrize(("spelling", "whole"), [("%.0f", True), ("%.1f", False)])
def test_complete_keeps_integers_whole_and_never_rounds_floats(mf, long, tmp_path, spelling, whole):
    frame = long[["state", "year"]].assign(sales=(100 * long["sales"]).round().mask(long.index == 35))
    frame.to_csv(tmp_path / "counts.csv", index=False, float_format=spelling)
    run = mf("complete", tmp_path / "counts.csv", "--model", "draft")
    assert "--as panel" in run.stderr
    assert float(run.stdout.splitlines()[36].split(",")[2]).is_integer() == whole


@pytest.mark.parametrize("flag", ["treated", "law"])
def test_a_treated_gap_is_filled_as_treated(mf, tmp_path, flag):
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product([range(30), range(2001, 2021)], names=["state", "year"]).to_frame(index=False)
    frame[flag] = ((frame.state < 4) & (frame.year > 2014)) * 1
    sales = rng.normal(50, 5, 30)[frame.state] + rng.normal(0, 0.5, 600) - 3 * frame[flag] * (frame.year - 2014)
    hidden = ((frame.state == 0) & (frame.year > 2012)) | ((frame.state == 1) & frame.year.isin([2014, 2018]))
    frame.assign(sales=sales.mask(hidden)).to_csv(tmp_path / "in.csv", index=False)
    result = mf("complete", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--model", "draft")
    assert f"treatment in column '{flag}'" in result.stderr
    assert (pd.read_csv(tmp_path / "out.csv").sales - sales).abs().max() < 2
    frame.assign(sales=sales.mask(frame[flag] == 1)).to_csv(tmp_path / "in.csv", index=False)
    assert "left 24 gaps" in mf("complete", tmp_path / "in.csv", "--model", "draft").stderr
