"""The baselines, the placebo designs and the paper's score."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from mf_causal import _plugin, compare, placebo_study
from mf_causal._baselines.classic import did, synthetic_control, synthetic_did
from mf_causal._baselines.trop import Penalties, trop
from mf_causal._evaluation import designs as _designs
from mf_causal._evaluation.study import min_max_scores
from mf_causal._panel.panel import make_panel
from mf_core import InputError, InputWarning
from mf_core.testing import check_plugin


def test_did_is_the_difference_of_four_means(make):
    y, treated = make(starts=(7, 7))
    expected = y[:2, 7:].mean() - y[:2, :7].mean() - y[2:, 7:].mean() + y[2:, :7].mean()
    assert (y - did(make_panel(y, treated)))[treated].mean() == pytest.approx(expected)


def test_synthetic_control_recovers_a_mix_of_controls(make):
    y, treated = make(7, 20, starts=(15,))
    y[0] = 0.3 * y[2] + 0.7 * y[5]
    np.testing.assert_allclose(synthetic_control(make_panel(y + 9 * treated, treated))[0], y[0], atol=1e-6)


def test_synthetic_did_solves_the_published_programme(make):
    y, treated = make(starts=(7, 7))
    before, after = y[2:, :7], y[2:, 7:].mean(1)

    def weights(options, target, penalty):
        size = options.shape[1]
        return minimize(
            lambda w: np.sum((w[0] + options @ w[1:] - target) ** 2) + penalty * w[1:] @ w[1:],
            np.full(size + 1, 1 / size),
            bounds=[(None, None)] + [(0, 1)] * size,
            constraints={"type": "eq", "fun": lambda w: w[1:].sum() - 1},
            tol=1e-12,
        ).x[1:]

    units = weights(before.T, y[:2, :7].mean(0), 6**0.5 * np.diff(before).var(ddof=1) * 7)
    periods = weights(before, after, 0)
    expected = y[:2, 7:].mean() - y[:2, :7].mean(0) @ periods - units @ (after - before @ periods)
    assert (y - synthetic_did(make_panel(y, treated)))[treated].mean() == pytest.approx(expected, abs=1e-4)


def test_trop_is_weighted_least_squares_until_its_low_rank_term_takes_up_a_factor(make):
    y, treated = make(starts=(7, 7), noise=0.01)
    panel = make_panel(y, treated)
    np.testing.assert_allclose(trop(panel, Penalties())[treated], did(panel)[treated])
    # With weights on time alone, it is a difference of four weighted means.
    gaps, weights = y[:2].mean(0) - y[2:].mean(0), np.exp(-0.5 * np.abs(np.arange(7) - 8))
    expected = gaps[7:].mean() - np.average(gaps[:7], weights=weights)
    assert (y - trop(panel, Penalties(time=0.5)))[treated].mean() == pytest.approx(expected)
    errors = [
        np.abs(y - each)[treated].mean() for each in (trop(panel, Penalties(nuclear=0.03)), trop(panel), did(panel))
    ]
    assert errors[0] < 0.1 * errors[2]
    assert errors[1] < 0.5 * errors[2]


@pytest.mark.parametrize(
    ("penalties", "effect", "tolerance"),
    [
        (Penalties(unit=2), 5.562929, 1e-6),
        (Penalties(0.2, 1), 4.617557, 1e-6),
        (Penalties(nuclear=0.3), 3.071478, 0.01),
    ],
)
def test_trop_agrees_with_its_authors_package(penalties, effect, tolerance):
    """The effects are those of `TROP_TWFE_average` in trop 0.1.11, given the same penalties in its own units."""
    unit, period = np.ogrid[:12, :10]
    y, treated = unit + np.sin(unit * period) + np.cos(unit) * period, (unit < 2) & (period >= 7)
    assert (y - trop(make_panel(y, treated), penalties))[treated].mean() == pytest.approx(effect, rel=tolerance)


def test_with_one_period_before_treatment_synthetic_did_is_did(make):
    panel = make_panel(*make(starts=(1, 1)))
    np.testing.assert_allclose(synthetic_did(panel)[panel.cells], did(panel)[panel.cells], atol=1e-8)


@pytest.mark.filterwarnings("ignore:left out of the effect")
def test_compare_says_why_a_baseline_is_absent(make):
    options = {"model": "draft", "inference": None}
    assert compare(*make(), **options).index.tolist() == ["matrixformer", "did", "sc", "sdid", "trop"]
    with pytest.warns(InputWarning, match="never-treated units, and the panel has 0"):
        table = compare(*make(6, starts=(5, 6, 7, 9, 9, 9)), **options)
    assert table.index.tolist() == ["matrixformer", "did"]


@pytest.mark.parametrize(
    ("design", "shape", "units", "start"),
    [("simultaneous", (38, 31), 8, 11), ("staggered", (38, 31), 35, 11), ("kansas", (50, 105), 1, 89)],
)
def test_the_designs_have_the_papers_sizes_on_its_panels(make, design, shape, units, start):
    source = _designs.UntreatedPanel(make(*shape)[0], None, 1)
    (case,) = getattr(_designs, design)(source, np.random.default_rng(0))
    hidden = case.given.treated
    assert hidden.any(1).sum() == units
    assert start <= hidden.any(0).argmax() <= start + 3 * (design == "staggered")
    assert np.isnan(case.given.outcomes[hidden]).all()
    np.testing.assert_array_equal(np.isfinite(case.truth), hidden)


def test_the_cps_design_favours_the_units_that_the_policy_chose(make):
    outcomes = make(50, 40)[0]
    policy = outcomes.mean(1) > np.quantile(outcomes.mean(1), 0.7)
    cases = list(_designs.cps(_designs.UntreatedPanel(outcomes, policy, 5), np.random.default_rng(0)))
    chosen = np.array([case.given.treated[:, 30] for case in cases])
    assert chosen.sum(1).max() == 10
    assert chosen[:, policy].sum() > 0.8 * chosen.sum()


def test_designs_draw_on_untreated_outcomes_only(make):
    outcomes, treated = make(starts=(2, 9, 9, 9, 9))
    source = _designs.make_source(make_panel(outcomes, treated))
    np.testing.assert_array_equal(source.outcomes, outcomes[1:, :9])
    with pytest.raises(InputError, match="at least 4 units"):
        _designs.make_source(make_panel(*make(4, starts=(2,))))


def test_the_min_max_score_is_taken_within_each_draw():
    errors = {"a": [1, 30], "b": [2, 10], "c": [5, 20]}
    rows = [("d", case, method, "m", value) for method, each in errors.items() for case, value in enumerate(each)]
    table = min_max_scores(pd.DataFrame(rows, columns=["design", "case", "method", "metric", "value"])).loc["d", "m"]
    assert table["score"].tolist() == [0.5, 0.125, 0.75]
    assert table.loc["a", "high"] == pytest.approx(0.5 + 1.96 * 0.5)


def test_a_study_runs_every_design_and_the_drafts_beat_did(make):
    outcomes, treated = make(16, noise=0.05)
    outcomes[3, 4] = np.nan
    designs = ["simultaneous", "staggered", "cps", "kansas"]
    table = placebo_study(outcomes, treated, designs=designs, draws=2, model="draft")
    errors = table["error"].xs("block rmse", level="metric").unstack()
    assert (errors.loc[designs, "matrixformer"] < errors.loc[designs, "did"]).all()


def test_the_plugin_conforms_on_long_and_wide_files(long):
    long.loc[15, "sales"] = np.nan
    check_plugin(_plugin, long.rename(columns={"law": "treated"}))
    check_plugin(_plugin, long.pivot(index="state", columns="year", values="sales").rename(columns=str).reset_index())
