"""Logs, lifts and totals, and units of very unequal size."""

from functools import partial

import numpy as np
import pytest

from mf_causal import estimate_att
from mf_core import InputError

estimate = partial(estimate_att, model="draft")


def test_a_national_peak_is_no_lift_in_the_largest_markets_on_either_scale(markets):
    sales, treated = markets([0, 1, 2])
    for asked, found in (("level", "level"), ("auto", "log")):
        result = estimate(sales, treated, scale=asked)
        assert result.scale == found
        assert f"Scale              {found}" in result.summary()
        assert result.lift_ci[0] < 0 < result.lift_ci[1]
        assert abs(result.lift) < 0.02


def test_small_units_get_an_interval_of_their_own_size():
    sizes = np.geomspace(20, 40_000, 30)[:, None]
    outcomes = sizes * np.exp(np.random.default_rng(1).normal(0.03, 0.05, (30, 14)).cumsum(1))
    treated = np.outer(np.arange(30) < 3, np.arange(14) >= 8)
    result = estimate(outcomes, treated, scale="level")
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


@pytest.mark.parametrize("noise", ["even", "proportional"])
@pytest.mark.parametrize("scale", ["level", "log"])
def test_the_scale_follows_how_the_units_move_together(scale, noise):
    rng = np.random.default_rng(0)
    sizes, rise = np.geomspace(100, 3000, 20)[:, None], np.linspace(0, 0.5, 16)
    outcomes = sizes * (1 + rise) if scale == "log" else sizes + 500 * rise
    outcomes += rng.normal(size=outcomes.shape) * (10 if noise == "even" else 0.02 * sizes)
    result = estimate(outcomes, np.outer(np.arange(20) > 17, np.arange(16) >= 12), inference=None)
    assert result.scale == scale
    assert abs(result.lift) < 0.02


@pytest.mark.parametrize("returns", [False, True], ids=["zeros", "a negative cell"])
def test_a_common_rise_in_sparse_counts_is_no_lift(markets, returns):
    sales, treated = markets(range(4), typical=1.5)
    assert np.mean(sales == 0) > 0.2
    sales[20, 3] -= returns * (sales[20, 3] + 1)
    result = estimate(sales, treated)
    assert result.scale == ("level" if returns else "log")
    assert result.lift_ci[0] < 0 < result.lift_ci[1] < 0.4


def test_outcomes_without_sizes_stay_on_levels():
    rng = np.random.default_rng(0)
    treated = np.outer(np.arange(60) < 3, np.arange(6) >= 4)
    for outcomes in (rng.normal(size=(60, 6)), 1.0 * (rng.random((60, 6)) < rng.random((60, 1)))):
        assert "Scale              level\n" in estimate(outcomes, treated, inference=None).summary()


@pytest.mark.parametrize("chosen", ["at random", "small"])
def test_donors_count_by_size_as_the_treated_do(chosen):
    """Only the large units grow, by 30%."""
    rng = np.random.default_rng(1)
    sizes = rng.lognormal(0, 1.5, (1000, 1))
    outcomes = 100 * sizes * (1 + 0.3 * (sizes > 4) * (np.arange(10) >= 7)) * rng.lognormal(0, 0.1, (1000, 10))
    units = rng.random(1000) < (0.45 if chosen == "at random" else 0.7 * (sizes[:, 0] < 2))
    result = estimate(outcomes, np.outer(units, np.arange(10) >= 7))
    assert abs(result.lift) < 0.03
    assert result.lift_ci[0] < 0 < result.lift_ci[1] < 0.1


@pytest.mark.parametrize("scale", ["level", "log"])
def test_size_alone_is_not_uncertainty(scale):
    """Every treated unit gains exactly 10%, so the error is that of the noise, which is 3% in each cell."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(7, 0.7, (120, 1))
    outcomes = sizes * np.linspace(1, 1.3, 12) * rng.lognormal(0, 0.03, (120, 12))
    treated = np.outer(np.arange(120) < 60, np.arange(12) >= 8)
    shares = sizes[:60] / sizes[:60].sum()
    truth = 1.1 * 0.03 * ((np.sum(shares**2) + 1 / 60) * (1 / 4 + 1 / 8)) ** 0.5
    result = estimate(outcomes * (1 + 0.1 * treated), treated, scale=scale)
    assert result.inference == "jackknife"
    assert np.ptp(result.lift_ci) / 4 == pytest.approx(truth, rel=0.35)


def test_a_unit_larger_than_every_control_gets_an_interval_of_its_own():
    """Counts of 20 to 200 beside one of 20,000, all with 5% of noise beyond Poisson's."""
    rng = np.random.default_rng(0)
    sizes = np.r_[20_000, np.geomspace(20, 200, 59)][:, None]
    outcomes = rng.poisson(sizes * rng.lognormal(0, 0.05, (60, 30))).astype(float)
    result = estimate(outcomes, np.outer(np.arange(60) == 0, np.arange(30) >= 25))
    assert result.se / 20_000 == pytest.approx(0.053 * (1 / 5 + 1 / 25) ** 0.5, rel=0.5)


def test_sparse_counts_are_not_called_copies():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 1.5, (1000, 1)) * np.exp(rng.normal(0, 0.15, (1000, 15)).cumsum(1))
    treated = np.outer(np.arange(1000) < 450, np.arange(15) >= 10)
    assert estimate(rng.poisson(rates).astype(float), treated, inference=None).notes == ()
