"""The commands behind the manual's figures. They read private names, so they could break unnoticed."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import truncnorm

ROOT = Path(__file__).parents[2]
BENCHMARKS = ROOT / "benchmarks"


@pytest.fixture(autouse=True)
def _as_a_script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


@pytest.mark.parametrize(
    "script",
    sorted(path.stem for path in BENCHMARKS.glob("*.py") if "__main__" in path.read_text(encoding="utf-8")),
)
def test_a_script_loads_and_shows_its_usage(script, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [script, "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(BENCHMARKS / f"{script}.py"), run_name="__main__")
    assert f"python benchmarks/{script}.py" in capsys.readouterr().out


def test_ratios_are_to_the_strongest_peer_and_to_each_cases_best():
    from comparing import ratios

    errors = pd.DataFrame({"ours": [1.0, 4.0], "steady": [2.0, 8.0], "erratic": [16.0, 2.0]})
    assert ratios(errors, ["ours"])["ours"].to_dict() == pytest.approx(
        {"over steady": 0.5, "over each case's best peer": 1.0, "in the worst case": 2.0, "cases lost, of 2": 1}
    )


def test_a_table_is_cut_and_masked_by_its_name_and_scored_on_the_hidden_cells(tmp_path):
    import tables

    rng, path = np.random.default_rng(0), tmp_path / "line.csv"
    pd.DataFrame(rng.normal(size=(200, 1)) + rng.normal(0, 0.1, (200, 4))).add_prefix("x").to_csv(path, index=False)
    case, again = (tables.hold_out(path, "mcar", 0.3, most_rows=120) for _ in range(2))
    np.testing.assert_equal(case.truth, again.truth)
    assert case.truth.shape == (120, 4)
    assert np.isnan(case.given.codes).mean() == pytest.approx(0.3, abs=0.06)
    errors = tables.score({("line", "mcar"): case}, tables.methods(["draft"], ["mean"]))["nrmse"]["line", "mcar"]
    assert errors["draft"] < 0.4
    assert errors["mean"] == pytest.approx(1, abs=0.1)


def test_the_tobit_peer_finds_the_mean_below_the_limit():
    from censored import tobit

    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 5000))
    y = 10 + 2 * x + 3 * noise
    censored = y < 9
    filled = tobit(x[:, None], y.clip(9), censored, penalty=0).mean(1)
    mean = 10 + 2 * x[censored]
    np.testing.assert_allclose(filled, truncnorm.mean(-np.inf, (9 - mean) / 3, mean, 3), atol=0.25)


def test_the_ratio_peer_finds_a_lift_among_markets_that_move_in_proportion():
    from experiments import by_ratio

    treated = np.outer([True, False, True, False], [False, False, True, True])
    assert by_ratio(np.outer([1, 5, 20, 3], [1, 2, 4, 3]) + 7.0 * treated, treated) == pytest.approx(7)


def test_every_kind_of_mask_hides_true_cells_and_leaves_two_in_each_column(tmp_path):
    import masks

    table, path = np.random.default_rng(0).normal(size=(40, 6)), tmp_path / "noise.csv"
    pd.DataFrame(table).add_prefix("x").to_csv(path, index=False)
    cases = masks.hold_outs(path)
    assert len(cases) == 11
    for case in cases.values():
        hidden = np.isnan(case.given.codes)
        assert (~hidden).sum(0).min() >= 2
        np.testing.assert_allclose(case.truth, np.where(hidden, table, np.nan))
    assert np.isnan(cases["noise", "middle"].given.codes).sum(0).tolist() == [20] * 6
    assert np.isnan(cases["noise", "censoring"].given.codes).sum(0).tolist() == [10] * 6


def test_the_gpu_check_says_so_and_fails_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="needs a CUDA GPU"):
        runpy.run_path(str(ROOT / "tools" / "gpu_check.py"), run_name="__main__")
