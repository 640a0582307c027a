"""Intervals, p-values and the checks that come with an effect."""

import pickle
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from mf_causal import estimate_att
from mf_core import InputError, InputWarning

estimate = partial(estimate_att, model="draft")


def test_one_unit_among_eight_controls_has_a_p_value_of_at_least_a_ninth(make):
    outcomes, treated = make(9)
    result = estimate(outcomes + 1000 * treated, treated)
    assert (result.inference, result.p_value) == ("placebo", pytest.approx(1 / 9))
    assert "1/9" in result.summary()


def test_one_units_interval_inverts_its_test(make):
    outcomes, treated = make(20)
    null = estimate(outcomes, treated, level=0.9)
    inside, outside = (estimate(outcomes - (null.ci[0] + gap) * treated, treated) for gap in (1e-6, -1e-6))
    assert outside.p_value <= 0.1 < inside.p_value


@pytest.mark.parametrize(("method", "count"), [("placebo", 4), ("jackknife", 8)])
def test_intervals_cover_a_true_zero_without_being_idle(make, method, count):
    results = [estimate(*make(18, 6, (4,) * count, seed), inference=method) for seed in range(24)]
    error = np.sqrt(np.mean([result.att**2 for result in results]))
    assert np.mean([result.ci[0] < 0 < result.ci[1] for result in results]) >= 0.85
    assert 0.7 < np.mean([result.se for result in results]) / error < 1.7


def test_the_jackknife_measures_the_spread_of_the_units_effects(make):
    outcomes, treated = make(16, starts=(7,) * 8, noise=0.01)
    effects = np.arange(8) * 100.0
    outcomes[:8, 7:] += effects[:, None]
    result = estimate(outcomes, treated)
    assert result.inference == "jackknife"
    assert result.se == pytest.approx(effects.std(ddof=1) / 8**0.5, rel=0.05)
    assert result.by_unit()["se"].isna().all()


def test_a_volatile_treated_unit_gets_a_wider_interval(make):
    outcomes, treated = make(20, 16, starts=(13,))
    calm = estimate(outcomes, treated)
    outcomes[0] += np.random.default_rng(0).normal(0, 2, 16)
    assert estimate(outcomes, treated).se > 2 * calm.se


def test_without_a_valid_method_the_default_warns_and_a_named_one_is_refused(make):
    outcomes, treated = make(4, starts=(5,))
    with pytest.warns(
        InputWarning, match="no interval: placebos need at least 5 .* has 3.* over time needs at least 6"
    ):
        result = estimate(outcomes, treated)
    assert (result.inference, np.isfinite(result.att), np.isnan(result.se)) == (None, True, True)
    with pytest.raises(InputError, match="placebos need at least 5"):
        estimate(outcomes, treated, inference="placebo")
    with pytest.raises(InputError, match="at least 5 treated units, and the panel has 1; use the placebo"):
        estimate(*make(), inference="jackknife")


@pytest.mark.filterwarnings("ignore::mf_core.InputWarning")
@pytest.mark.parametrize("starts", [(6, 7, 8), (3, 4, 5, 5, 6, 7, 8, 9, 9)])
def test_unbalanced_panels_get_intervals(make, starts):
    outcomes, treated = make(16, starts=starts)
    outcomes[np.random.default_rng(0).random(outcomes.shape) < 0.2] = np.nan
    outcomes[-1, :8] = outcomes[-2, 4:] = outcomes[:, 1] = np.nan
    result = estimate(outcomes + 3 * treated, treated)
    assert 0 < result.ci[0] < 3 < result.ci[1]
    assert np.isfinite(result.held_out_rmse)


def test_backdating_finds_anticipation_and_never_sees_the_treatment(make):
    outcomes, treated = make(14, 12, starts=(9, 10))
    outcomes[0, 7:9] += 6
    outcomes[1, 8:10] += 6
    result, louder = (estimate(outcomes + size * treated, treated) for size in (0, 99))
    early = result.backdated(2)
    assert 0 < early.ci[0] < 6 < early.ci[1]
    assert early.att == louder.backdated(2).att
    study = result.by_event_time(leads=True)
    assert study.index.tolist() == [-3, -2, -1, 0, 1, 2]
    assert study.loc[-3, "att"] < 2 < study.loc[-1, "att"]
    assert result.held_out_rmse == pytest.approx(np.sqrt(np.nanmean(result.backdated().effects ** 2)))


def test_one_period_before_treatment_leaves_nothing_to_backdate(make):
    result = estimate(*make(periods=2, starts=(1, 1)))
    assert np.isfinite(result.se)
    assert np.isnan(result.held_out_rmse)
    assert "Backdated" not in result.summary()
    with pytest.raises(InputError, match="two outcomes before"):
        result.backdated()


def test_tables_and_plots_show_the_estimates(make, tmp_path):
    outcomes, treated = make()
    names = [r"$\bad{$", *"bcdefghijkl"]
    result = estimate(pd.DataFrame(outcomes, names, pd.period_range("2020Q1", periods=10, freq="Q")), treated)
    tidy = result.tidy()
    assert tidy["by"].value_counts().to_dict() == {"period": 3, "event_time": 3, "overall": 1, "unit": 1}
    assert tuple(tidy.loc[0, ["low", "high"]]) == result.ci
    figure = result.plot()
    figure.savefig(tmp_path / "both.png", dpi=30)
    observed, predicted = (line.get_ydata() for line in figure.axes[0].lines[:2])
    np.testing.assert_allclose(observed, outcomes[0])
    np.testing.assert_allclose(predicted, result.counterfactual.iloc[0, 6:])
    own, ax = plt.subplots()
    assert result.plot("event", ax) is own
    np.testing.assert_allclose(ax.lines[1].get_ydata(), result.by_event_time()["att"])
    with pytest.raises(InputError, match="kind must be"):
        result.plot("pie")


def test_no_interval_jumps_at_a_number_of_treated_units():
    """The units' effects differ widely, which only the jackknife counts."""
    rng = np.random.default_rng(0)
    outcomes, effects = rng.normal(size=(80, 6)), 5.0 * (-1) ** np.arange(80)[:, None]
    masks = [np.outer(np.arange(80) < count, np.arange(6) >= 4) for count in (9, 10, 11, 19, 20, 21, 29, 30, 31)]
    results = [estimate(outcomes + effects * treated, treated) for treated in masks]
    assert (results[0].inference, results[-1].inference) == ("placebo", "jackknife")
    assert np.abs(np.diff(np.log([result.se for result in results]).reshape(3, 3))).max() < 0.2


def test_a_shock_that_the_treated_units_share_widens_the_interval():
    rng = np.random.default_rng(0)
    treated = np.outer(np.arange(60) < 8, np.arange(40) >= 37)
    outcomes = rng.normal(size=treated.shape) + treated[:, -1:] * rng.normal(0, 0.8, 40)
    result = estimate(outcomes, treated)
    assert result.se == pytest.approx(((0.8**2 + 1 / 8 + 1 / 52) * (1 / 3 + 1 / 37)) ** 0.5, rel=0.4)
    assert result.se > 1.3 * estimate(outcomes, treated, inference="placebo").se
    assert "widened by" in result.summary()


def test_placebos_from_fewer_controls_than_periods_are_not_fitted_away():
    treated = np.outer(np.arange(7) == 0, np.arange(40) >= 36)
    draws = (np.random.default_rng(seed).normal(size=treated.shape) for seed in range(8))
    errors = [estimate(outcomes, treated, inference="placebo").se for outcomes in draws]
    assert min(errors) > 0.3 * (7 / 6 * (1 / 4 + 1 / 36)) ** 0.5


@pytest.mark.parametrize(("count", "scale"), [(3, "level"), (32, "log")])
def test_a_pickled_result_gives_the_same_answers(make, count, scale):
    outcomes, treated = make(60, starts=(7, 8) * count if count < 9 else (7,) * count)
    result = estimate(np.exp(outcomes / 3), treated, scale=scale)
    assert pickle.loads(pickle.dumps(result)).tidy().equals(result.tidy())
