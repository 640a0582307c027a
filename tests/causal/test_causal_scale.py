"""Logs, lifts and totals, and units of very unequal size."""

from functools import partial

import numpy as np
import pytest

from mf_causal import estimate_att
from mf_core import InputError, InputWarning

estimate = partial(estimate_att, model="draft")


def test_a_national_peak_is_no_lift_in_the_largest_markets_on_either_scale(markets):
    sales, treated = markets([0, 1, 2])
    with pytest.warns(InputWarning, match='much better in logs.*scale="log"'):
        on_levels = estimate(sales, treated)
    for result in (on_levels, estimate(sales, treated, scale="log")):
        assert result.lift_ci[0] < 0 < result.lift_ci[1]
        assert abs(result.lift) < 0.02


def test_small_units_get_an_interval_of_their_own_size():
    sizes = np.geomspace(20, 40_000, 30)[:, None]
    outcomes = sizes * np.exp(np.random.default_rng(1).normal(0.03, 0.05, (30, 14)).cumsum(1))
    treated = np.outer(np.arange(30) < 3, np.arange(14) >= 8)
    with pytest.warns(InputWarning, match="logs"):
        result = estimate(outcomes, treated)
    assert result.ci[0] < 0 < result.ci[1] < 0.3 * outcomes[treated].mean()


@pytest.mark.parametrize("scale", ["level", "log"])
def test_lift_and_total_are_sums_in_the_outcomes_units(make, scale):
    outcomes, treated = make(starts=(6, 8))
    outcomes = (outcomes + 50) * (1 + 0.2 * treated)
    result = estimate(outcomes, treated, scale=scale)
    observed, expected = outcomes[treated].sum(), result.counterfactual[treated].sum()
    assert (result.total, result.lift) == pytest.approx((observed - expected, observed / expected - 1))
    assert result.total_ci == pytest.approx(6 * np.array(result.ci))
    assert result.lift_ci == pytest.approx(observed / (observed - np.array(result.total_ci)) - 1)
    assert result.lift_ci[0] < 0.2 < result.lift_ci[1]
    assert tuple(result.tidy().loc[0, ["lift_low", "lift_high"]]) == result.lift_ci
    assert f"{100 * result.lift:.3g}%" in result.summary()


@pytest.mark.parametrize("typical", [400, 1], ids=["positive", "zeros"])
def test_a_lift_multiplies_the_interval_and_the_unit_of_account_does_not_matter(markets, typical):
    sales, treated = markets([4, 5, 6], typical=typical)
    assert (sales == 0).any() == (typical == 1)
    null, lifted = (estimate(each, treated, scale="log") for each in (sales, 1e6 * sales * (1 + 0.5 * treated)))
    assert 1 + np.array(lifted.lift_ci) == pytest.approx(1.5 * (1 + np.array(null.lift_ci)), rel=1e-3)
    assert null.lift_ci[0] < 0 < null.lift_ci[1]
    assert lifted.compare().loc["did", "att"] == pytest.approx(lifted.att, abs=2 * lifted.se)


def test_counts_that_are_mostly_zero_are_not_biased(markets):
    draws = [markets(range(15, 30), typical=0.4, seed=seed) for seed in range(8)]
    results = [estimate(*draw, scale="log", inference=None) for draw in draws]
    assert np.mean(draws[0][0] == 0) > 0.5
    assert abs(np.mean([result.lift for result in results])) < 0.12


def test_noisy_logs_give_the_mean_outcome_and_not_the_median():
    """A random walk in logs, whose mean runs 28% above its median after two steps."""
    outcomes = np.exp(np.random.default_rng(0).normal(0, 0.5, (6000, 5)).cumsum(1))
    treated = np.outer(np.arange(6000) < 3000, np.arange(5) >= 3)
    result = estimate(outcomes, treated, scale="log")
    assert result.lift_ci[0] < 0 < result.lift_ci[1] < 0.12


def test_a_market_that_shuts_has_lost_everything(markets):
    sales, treated = markets([3, 4])
    result = estimate(sales * ~treated, treated, scale="log")
    assert (result.lift, *result.lift_ci, result.p_value) == pytest.approx((-1, -1, -1, 0))


def test_what_has_no_logarithm_or_no_lift_is_named(make):
    outcomes, treated = make()
    assert np.isnan(estimate(outcomes - 100, treated).lift)
    with pytest.raises(InputError, match="zero or more, but unit 0 has -"):
        estimate(outcomes - 100, treated, scale="log")
    with pytest.raises(InputError, match="above zero"):
        estimate(1.0 * treated, treated, scale="log")
    with pytest.raises(InputError, match="scale must be"):
        estimate(outcomes, treated, scale="logs")
