"""The example plugin, really installed, makes both generic commands work on a fifth kind of data."""

import importlib
import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mf_core.plugins import hookimpl
from mf_core.testing import check_plugin

EXAMPLE = Path(__file__).parents[2] / "examples" / "mf-distances"
PLACES = [f"town {number}" for number in range(24)]
POINTS = np.random.default_rng(0).uniform(0, 100, (24, 2))
TRUTH = cdist(POINTS, POINTS).round(2)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, EXAMPLE], check=True)
    return target


@pytest.fixture
def plugin(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    return importlib.import_module("mf_distances.plugin")


@pytest.fixture
def sample():
    given = np.where(np.random.default_rng(1).random(TRUTH.shape) < 0.3, np.nan, TRUTH)
    return pd.DataFrame(given, pd.Index(PLACES, name="place"), PLACES).reset_index()


def test_complete_and_evaluate_work_on_its_files(mf, plugin, sample, tmp_path):
    path = tmp_path / "towns.csv"
    sample.to_csv(path, index=False)
    result = mf("complete", path)
    assert "a table of distances" in result.stderr
    filled = pd.read_csv(io.StringIO(result.stdout), index_col=0).to_numpy()
    np.testing.assert_allclose(filled, filled.T, atol=0.011)
    neither_way = np.isnan(sample[PLACES].to_numpy() + np.eye(24)) & np.isnan(sample[PLACES].to_numpy().T)
    assert np.abs(filled - TRUTH)[neither_way].mean() < 0.3 * TRUTH.std()
    report = mf("evaluate", path).stdout
    assert all(word in report for word in ("rmse", "pairs", "matrixformer", "shortest path"))


def test_it_conforms_and_a_spoilt_copy_does_not(plugin, sample):
    check_plugin(plugin, sample)
    (adapter,), (design,), (metric,) = plugin.mf_adapters(), plugin.mf_designs(), plugin.mf_metrics()
    restless = np.random.default_rng(0)
    faults = {
        "must not claim an ordinary table": ("mf_adapters", replace(adapter, recognise=lambda frame: 1.0)),
        "must fill gaps": ("mf_adapters", replace(adapter, complete=lambda frame, *_: frame)),
        "must keep the observed": ("mf_adapters", replace(adapter, complete=lambda frame, *_: frame.assign(place="x"))),
        "on its generator alone": ("mf_designs", replace(design, cases=lambda data, _: design.cases(data, restless))),
        "must raise ValueError": ("mf_metrics", replace(metric, score=lambda case, estimate: 0.0)),
        "must name its domain": ("mf_metrics", replace(metric, domain="other")),
    }

    def offering(item):
        return hookimpl(lambda: [item])

    for rule, (hook, item) in faults.items():
        with pytest.raises(AssertionError, match=rule):
            check_plugin(SimpleNamespace(**{**vars(plugin), hook: offering(item)}), sample)
