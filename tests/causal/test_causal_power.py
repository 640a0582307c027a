"""Planning a test. `benchmarks/experiments.py` checks the promises at length."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from mf_causal import estimate_att, power
from mf_core import InputError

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
        ({"units": [f"m{n}" for n in range(23)]}, "could detect nothing"),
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
