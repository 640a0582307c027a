"""Planning a test."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from mf_causal import choose_markets, estimate_att, power
from mf_core import InputError, InputWarning

plan = partial(power, periods=5, tests=4, model="draft")


@pytest.fixture(scope="module")
def history():
    """Independent noise of 5% in logs, but of 15% in the last three markets."""
    noise = np.random.default_rng(0).normal(size=(24, 45)) * np.where(np.arange(24) < 21, 0.05, 0.15)[:, None]
    return pd.DataFrame(np.geomspace(10, 1e4, 24)[:, None] * np.exp(noise), [f"m{n}" for n in range(24)])


def test_power_is_near_that_of_the_known_variance(history):
    result = plan(history, ["m0", "m1", "m2"], lifts=[0, 0.03, 0.2])
    se = 0.05 * ((1 / 3 + 1 / 20) * (1 / 5 + 1 / 30)) ** 0.5
    assert np.log1p(result.detectable) == pytest.approx(se * (norm.isf(0.025) + norm.isf(0.2)), rel=0.3)
    assert result.by_lift()["power"].tolist() == pytest.approx([0.05, norm.sf(1.96 - 0.03 / se), 1], abs=0.2)
    assert result.false_positive_rate == result.by_lift().loc[0, "power"]
    assert result.by_lift().loc[0.2, "detected"] == 1


def test_a_pretended_test_is_the_real_analysis(history):
    treated = np.outer(np.arange(24) < 2, np.arange(45) >= 40)
    real = estimate_att(history, treated, scale="log", model="draft")
    edge = 1 / (1 + real.lift_ci[0]) - 1
    result = plan(history, ["m0", "m1"], lifts=[edge - 1e-6, edge + 1e-6], tests=1)
    assert result.by_lift()["detected"].tolist() == [0, 1]
    assert result.ranking()["bias"].iloc[0] == pytest.approx(np.log1p(real.lift))


def test_the_plot_says_when_it_leaves_candidates_out(history):
    for count, notes in ((6, []), (7, ["The best 6 of 7 candidates"])):
        ax = plan(history[:12], [[name] for name in history.index[:count]], tests=1).plot().axes[0]
        assert [text.get_text() for text in ax.texts] == notes


def test_calm_markets_rank_above_noisy_ones(history):
    result = plan(history, {"noisy": ["m21", "m22"], "calm": ["m3", "m4"]}, tests=2)
    assert result.ranking().index.tolist() == ["calm", "noisy"]
    assert "calm, the best of 2" in result.summary()
    assert [text.get_text() for text in result.plot().axes[0].get_legend().get_texts()] == ["calm", "noisy"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"units": ["m0", "Paris"]}, "no unit 'Paris'"),
        ({"units": []}, "at least one unit"),
        ({"units": [f"m{n}" for n in range(23)], "periods": 41}, "could detect nothing"),
        ({"periods": 44}, "needs at least 46 of history"),
        ({"lifts": [-1]}, "lifts must be"),
        ({"target": 80}, "between 0 and 1"),
    ],
)
def test_mistakes_are_named(history, change, message):
    with pytest.raises(InputError, match=message):
        plan(history, **{"units": ["m0"]} | change)


def test_the_command_gives_what_python_does(mf, history, tmp_path):
    history = history.rename(index={"m1": "Portland, OR"}, columns=lambda week: f"week {week}")
    history.to_csv(tmp_path / "history.csv")
    files = ["--json", tmp_path / "plan.json", "--plot", tmp_path / "plan.svg", "-o", tmp_path / "plan.csv"]
    options = ["--units", 'm0,"Portland, OR"', "--units", "m22", "--periods", "5", "--tests", "2", "--lift", "0.05"]
    run = mf("power", tmp_path / "history.csv", *options, "--model", "draft", *files)
    expected = plan(history, [["m0", "Portland, OR"], ["m22"]], lifts=[0.05], tests=2)
    assert run.stdout.strip() == expected.summary()
    assert json.loads((tmp_path / "plan.json").read_text())["detectable"] == pytest.approx(expected.detectable)
    assert pd.read_csv(tmp_path / "plan.csv")["power"].tolist() == pytest.approx(expected.tidy()["power"].tolist())
    assert "<svg" in (tmp_path / "plan.svg").read_text()


def test_an_outage_in_the_history_is_no_false_positive(history):
    broken = history.copy()
    broken.iloc[5:7, 41:43] *= 0.03
    with pytest.warns(InputWarning, match="outages.*'m5', 'm6'"):
        result = plan(broken, ["m0", "m1"])
    assert result.scale == "log"
    assert result.false_positive_rate < 0.1
    assert result.detectable == pytest.approx(plan(history, ["m0", "m1"]).detectable, rel=0.1)


search = partial(choose_markets, periods=5, tests=1, model="draft")


def test_the_search_finds_the_calm_markets_that_are_allowed():
    noise = np.random.default_rng(0).normal(size=(16, 40)) * np.where(np.arange(16) % 5, 0.1, 0.02)[:, None]
    result = search(100 * np.exp(noise), 3, exclude=[5], tests=3)
    assert "0, 10, 15" in result.ranking().index
    assert result.ranking().index[0] == ", ".join(map(str, result.units))
    assert result.detectable < plan(100 * np.exp(noise), [1, 2, 3], tests=3).detectable
    assert len(result.ranking()) == 3


def test_the_search_meets_a_share_and_the_command_gives_the_same(mf, history, tmp_path):
    result = search(history, share=0.2, exclude=["m20"])
    assert history.loc[result.units].sum().sum() / history.sum().sum() == pytest.approx(0.2, rel=0.11)
    assert not {"m20", "m21", "m22", "m23"} & set(result.units)
    history.add_prefix("week ").to_csv(tmp_path / "history.csv")
    options = ["--share", "0.2", "--exclude", "m20", "--periods", "5", "--tests", "1", "--model", "draft"]
    assert mf("power", tmp_path / "history.csv", *options).stdout.strip() == result.summary()
    assert "one of --units" in mf("power", tmp_path / "history.csv", *options, "--size", "2").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either size"),
        ({"size": 2, "share": 0.1}, "either size"),
        ({"size": 0.2}, "size must be"),
        ({"size": 24}, "at most 23 units"),
        ({"share": 20}, "between 0 and 1"),
        ({"share": 1e-6}, "no set of units"),
        ({"size": 2, "exclude": ["Paris"]}, "no unit 'Paris'"),
    ],
)
def test_mistakes_in_a_search_are_named(history, options, message):
    with pytest.raises(InputError, match=message):
        search(history, **options)
