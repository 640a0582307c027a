"""The adapter, hold-outs, metrics, baselines and plots."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mf_core import InputError
from mf_core.plugins import Case, Estimate, Settings
from mf_core.testing import check_plugin
from mf_tabular import _plugin, dataset_bootstrap, plot_filled, plot_missing
from mf_tabular._cli import adapter as _adapter
from mf_tabular._evaluation import baselines as _baselines, designs as _designs, designs as _metrics


def test_the_plugin_conforms(gappy):
    sample = gappy[["length", "kind", "born"]][:40]
    check_plugin(_plugin, sample)
    check_plugin(_plugin, sample.assign(step=range(40)), {"time": "step"})


def test_complete_fills_a_file_and_names_what_it_leaves(mf, gappy, tmp_path):
    given = gappy.assign(name=[None, *(f"n{row}" for row in range(89))], nothing=None)
    given.to_csv(tmp_path / "in.csv", index=False)
    result = mf("complete", tmp_path / "in.csv", "--model", "draft")
    filled = pd.read_csv(io.StringIO(result.stdout))
    assert filled.columns[filled.isna().any()].tolist() == ["name", "nothing"]
    assert all(words in result.stderr for words in ("passed through", "'name'", "'nothing'"))
    assert filled["count"].dtype == np.int64
    assert set(filled.kind) == {"mouse", "cat", "dog"}


def test_complete_takes_options(mf, gappy, tmp_path):
    gappy.to_csv(tmp_path / "in.csv", index=False)
    options = "--set", "bounds=length:7:", "--set", "passthrough=kind, born", "--set", "categorical=count"
    filled = pd.read_csv(io.StringIO(mf("complete", tmp_path / "in.csv", "--model", "draft", *options).stdout))
    assert (filled.length[gappy.length.isna().to_numpy()] > 7).all()
    assert filled.columns[filled.isna().any()].tolist() == ["kind", "born"]
    assert set(filled["count"]) == set(gappy["count"].dropna())
    for option, message in (("bounds=length:7", "COLUMN:LOW:HIGH"), ("categorical=kinds", "did you mean 'kind'")):
        result = mf("complete", tmp_path / "in.csv", "--set", option)
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_stream_gives_the_answer_of_the_whole(gappy):
    (adapter, _), settings = _plugin.mf_adapters(), Settings("draft")
    fill = adapter.stream(gappy, {}, settings)
    assert_frame_equal(pd.concat([fill(gappy[:7]), fill(gappy[7:])]), adapter.complete(gappy, {}, settings), atol=1e-4)


def test_evaluate_reports_every_metric(mf, gappy, tmp_path):
    gappy.to_csv(tmp_path / "in.csv", index=False)
    result = mf("evaluate", tmp_path / "in.csv", "--model", "draft", "--design", "self-masking", "--baseline", "mean")
    assert all(name in result.stdout for name in ("nrmse", "label accuracy", "90% coverage", "mean"))


@pytest.mark.parametrize("name", _designs.MECHANISMS)
def test_each_design_hides_what_it_says(name):
    values = np.random.default_rng(0).standard_normal((2000, 4))
    table = _adapter.load(pd.DataFrame(values), {})
    (case,) = _designs.cases(_designs.MECHANISMS[name], table, np.random.default_rng(0))
    hidden = np.isnan(case.given.codes)
    assert np.array_equal(np.where(hidden, case.truth, case.given.codes), values)
    assert sorted(hidden.mean(0)) == pytest.approx([0 if name == "mar" else 0.2, 0.2, 0.2, 0.2], abs=0.03)
    linked = np.abs((hidden - hidden.mean(0)).T @ values / 2000) > 0.05  # (gaps of a column, values of a column)
    own, others = linked.trace(), linked.sum() - linked.trace()
    assert (own, others) == {"mcar": (0, 0), "mar": (0, 3), "mnar": (0, 3), "self-masking": (4, 0)}[name]


def test_metrics_by_hand():
    table = _adapter.load(pd.DataFrame({"a": [0, 2], "b": [0, 10], "same": [1, 1], "label": ["x", "y"]}), {})
    values = np.array([[1, 0, 9, 0], [1, 10, 9, 0]], float)
    case, estimate = Case(table, table.codes), Estimate(values, values - 1, values + 1)
    assert _metrics.nrmse(case, estimate) == (1 + 0) / 2
    assert _metrics.label_accuracy(case, estimate) == 1 / 2
    assert _metrics.coverage(case, estimate) == 4 / 6


@pytest.mark.parametrize("name", ["knn", "iterative", "forest", "softimpute", "lightgbm"])
def test_each_baseline_is_far_better_than_the_mean(whole, name):
    table = _adapter.load(whole, {})
    case = next(_designs.cases(_designs.mcar, table, np.random.default_rng(0)))
    estimate, mean = (_baselines.BASELINES[method](case.given, 0) for method in (name, "mean"))
    assert mean.values[np.isnan(case.given.codes[:, 0]), 0] == pytest.approx(np.nanmean(case.given.codes[:, 0]))
    assert _metrics.nrmse(case, estimate) < 0.5 * _metrics.nrmse(case, mean)
    assert _metrics.label_accuracy(case, estimate) > 0.8


def test_the_dataset_bootstrap_is_near_the_normal_interval():
    scores = np.random.default_rng(0).normal(1, 0.2, 100)
    reach = 1.96 * scores.std() / 10
    assert dataset_bootstrap(scores) == pytest.approx((scores.mean() - reach, scores.mean() + reach), abs=0.003)
    with pytest.raises(InputError, match="two data sets"):
        dataset_bootstrap([1.0])


def test_plots_show_the_gaps_and_keep_dollars_as_text(imputer, gappy):
    gappy = gappy.rename(columns={"length": r"$\cost$"})
    missing, filled = plot_missing(gappy), plot_filled(gappy, imputer().fit_transform(gappy))
    assert np.array_equal(missing.axes[0].images[0].get_array(), gappy.isna().T)
    assert [bar.get_width() for bar in missing.axes[1].patches] == gappy.isna().mean().tolist()
    assert filled.axes[3].get_title() == f"kind ({gappy.kind.isna().sum()} filled)"
    for figure in (missing, filled):
        figure.savefig(io.BytesIO(), dpi=30)
        plt.close(figure)
    with pytest.raises(InputError, match="no gap was filled"):
        plot_filled(gappy, gappy)
