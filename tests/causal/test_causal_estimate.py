"""The point estimate: its invariances, and the panels that it takes or refuses."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings, strategies as st

import mf_core
from mf_causal import estimate_att
from mf_core import InputError, InputWarning
from mf_core.network import Checkpoint, save_checkpoint

point = partial(estimate_att, inference=None, model="draft")


@pytest.mark.parametrize("model", ["compact", "draft"])
def test_a_planted_effect_is_found_and_never_reaches_the_fit(make, model):
    outcomes, treated = make(20, starts=(6, 7, 8))
    before = outcomes.copy()
    plain, planted = (point(outcomes + size * treated, treated, model=model) for size in (0, 5))
    assert abs(plain.att) < 0.6
    assert planted.att - plain.att == pytest.approx(5, abs=1e-12)
    np.testing.assert_array_equal(plain.counterfactual, planted.counterfactual)
    np.testing.assert_array_equal(plain.counterfactual[~treated], outcomes[~treated])
    np.testing.assert_array_equal(outcomes, before)
    assert np.isnan([plain.se, *plain.ci, plain.p_value]).all()


@settings(max_examples=4)
@given(seed=st.integers(0, 999), factor=st.sampled_from([-3.0, 1e-6, 1e9]))
@pytest.mark.parametrize("starts", [(7,), (5, 7), (4, 5, 6, 7, 8, 8, 9)], ids=["one", "placebo", "jackknife"])
def test_effect_and_error_follow_the_units_and_ignore_order_and_constants(make, starts, seed, factor):
    outcomes, treated = make(starts=starts, seed=seed)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(outcomes))
    moved = factor * (outcomes + rng.normal(0, 100, (12, 1)) + rng.normal(0, 100, 10))
    first = estimate_att(outcomes, treated, model="draft")
    second = estimate_att(moved[order], treated[order], model="draft")
    assert second.att / factor == pytest.approx(first.att, abs=1e-3)
    assert second.se / abs(factor) == pytest.approx(first.se, abs=1e-3)


def test_the_default_model_has_the_same_invariances(make):
    outcomes, treated = make(starts=(6, 8))
    moved = (7 * (outcomes + 50 * np.arange(12)[:, None] - np.arange(10) ** 2))[::-1]
    first, second = estimate_att(outcomes, treated), estimate_att(moved, treated[::-1])
    assert np.array(second.ci) / 7 == pytest.approx(first.ci, abs=1e-3)


def test_a_checkpoint_of_the_papers_network_works_and_ignores_order(make, tmp_path):
    torch.manual_seed(0)
    small = mf_core.NetworkConfig(width=16, blocks=1, heads=2, hidden=16, border=1, bins=16)
    save_checkpoint(tmp_path / "plain.safetensors", Checkpoint(mf_core.Network(small), None, []))
    outcomes, treated = make()
    run = partial(estimate_att, model=tmp_path / "plain.safetensors")
    first, second = run(outcomes, treated), run(outcomes[::-1] + 9, treated[::-1])
    assert first.ci == pytest.approx(second.ci, abs=1e-3)


def test_an_additive_panel_is_completed_exactly():
    outcomes = np.arange(8.0)[:, None] * 3 + np.arange(6.0) ** 2
    treated = (np.arange(8)[:, None] < 2) & (np.arange(6) > 3)
    result = estimate_att(outcomes + 2 * treated, treated, model="draft")
    assert (result.att, result.se) == pytest.approx((2, 0), abs=1e-9)


def test_staggered_and_reversing_treatment_is_counted_by_event_time(make):
    outcomes, treated = make(starts=(6, 8))
    treated[2, [3, 4, 7]] = True
    result = point(outcomes, treated)
    gaps = outcomes - result.counterfactual
    assert result.by_event_time()["cells"].to_dict() == {0: 4, 1: 3, 2: 1, 3: 1}
    assert result.by_event_time().loc[0, "att"] == pytest.approx(gaps[[0, 1, 2, 2], [6, 8, 3, 7]].mean())
    assert result.by_unit().loc[1, "att"] == pytest.approx(gaps[1, 8:].mean())
    assert result.by_period().loc[7, "att"] == pytest.approx(gaps[[0, 2], 7].mean())
    assert result.att == pytest.approx(gaps[treated].mean())
    assert "with reversals" in result.summary()


def test_missing_treated_outcomes_are_left_out_and_counted(make):
    outcomes, treated = make()
    outcomes[0, 8] = outcomes[3, 2] = outcomes[4, 9] = outcomes[5] = np.nan
    with pytest.warns(InputWarning, match=r"missing outcome \(1\)"):
        result = estimate_att(outcomes, treated, model="draft")
    assert result.att == pytest.approx((outcomes - result.counterfactual)[0, [7, 9]].mean())
    assert np.isfinite([result.se, result.counterfactual[0, 8]]).all()


def test_always_treated_units_and_periods_without_a_control_are_named(make):
    outcomes, treated = make(starts=(0, 7))
    treated[:, 9] = True
    panel = pd.DataFrame(outcomes, list("abcdefghijkl"), range(2001, 2011))
    with pytest.warns(InputWarning) as caught:
        result = point(panel, treated)
    assert ["'a'" in str(caught[0].message), "2010" in str(caught[1].message)] == [True, True]
    assert result.att == pytest.approx(point(outcomes[1:, :9], treated[1:, :9]).att, abs=1e-4)
    with pytest.raises(InputError, match=r"no effect.*treated throughout \('a'\)"):
        point(panel, make(starts=(0,))[1])


def test_a_unit_never_seen_beside_a_control_has_no_counterfactual(make):
    outcomes, treated = make(starts=(3,))
    outcomes[1:, :3] = np.nan
    with pytest.raises(InputError, match="never seen untreated beside a control"):
        point(outcomes, treated)


def test_covariates_are_fitted_on_untreated_cells_only(make):
    outcomes, treated = make(starts=(6, 7))
    price = np.random.default_rng(1).normal(size=outcomes.shape) + 3 * treated
    outcomes += 2 * price + 5 * treated
    result = estimate_att(outcomes, treated, covariates={"price": price}, model="draft")
    rows, columns = np.nonzero(~treated)
    design = np.column_stack([price[~treated], np.eye(12)[rows], np.eye(10)[columns]])
    assert result.coefficients["price"] == pytest.approx(np.linalg.lstsq(design, outcomes[~treated])[0][0])
    assert result.ci[0] < 5 < result.ci[1] < 7
    assert result.compare()["att"].between(3, 7).all()
    with pytest.raises(InputError, match="'year' adds nothing"):
        point(outcomes, treated, covariates={"price": price, "year": np.indices(price.shape)[1]})


def test_frames_are_matched_by_label_and_put_in_order_of_time(make):
    outcomes, treated = make()
    labels = list("abcdefghijkl"), [str(period) for period in range(5, 15)]
    panel, mask = pd.DataFrame(outcomes, *labels), pd.DataFrame(treated, *labels)
    result = point(panel.sort_index(axis=1), mask.iloc[::-1])
    assert result.att == point(outcomes, treated).att
    assert result.counterfactual.columns.tolist() == labels[1]
    with pytest.raises(InputError, match="only one of them has 'a'"):
        point(panel, mask.iloc[1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mask: {"treated_mask": mask.T}, "units × periods"),
        (lambda mask: {"treated_mask": mask * 2}, "holds 2 for unit 0 in period 7"),
        (lambda mask: {"treated_mask": mask & False}, "no cell is treated"),
        (lambda mask: {"panel": np.where(mask, np.inf, 1)}, "infinite"),
        (lambda mask: {"panel": np.zeros((2, 2001))}, "past the limit"),
        (lambda mask: {"level": 95}, "between 0 and 1"),
        (lambda mask: {"inference": "bootstrap"}, "inference must be"),
        (lambda mask: {"covariates": [mask]}, "must map each name"),
    ],
)
def test_mistakes_are_named(make, change, message):
    outcomes, treated = make()
    with pytest.raises(InputError, match=message):
        point(**{"panel": outcomes, "treated_mask": treated} | change(treated))
