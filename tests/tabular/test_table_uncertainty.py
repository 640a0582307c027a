"""Intervals, joint draws and Rubin's rules."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from mf_core import InputError
from mf_tabular import pool


def test_intervals_cover_and_keep_their_types(imputer, whole, gappy):
    low, high = imputer().fit(gappy).predict_interval(gappy, 0.9)
    assert low.dtypes.equals(gappy.dtypes)
    assert_frame_equal(high.mask(gappy.isna()), gappy)
    names = ["length", "count", "grade", "born"]
    inside = np.concatenate([((low[n] <= whole[n]) & (whole[n] <= high[n]))[gappy[n].isna()] for n in names])
    assert inside.mean() > 0.8
    assert (high.length - low.length).max() < 2 * whole.length.std()
    assert low.kind.equals(gappy.kind)


def test_draws_are_complete_seeded_and_different(imputer, gappy):
    fitted = imputer().fit(gappy)
    first, second = fitted.sample(gappy, 2)
    assert first.notna().all().all()
    assert_frame_equal(first.mask(gappy.isna()), gappy)
    assert_frame_equal(first, fitted.sample(gappy, 1)[0])
    assert not first.equals(second)
    assert not first.equals(fitted.sample(gappy, 1, seed=1)[0])


def test_a_rows_gaps_are_drawn_jointly(imputer):
    rng = np.random.default_rng(0)
    group, shared = rng.choice(3, 300, p=[0.6, 0.3, 0.1]), rng.standard_normal(300)
    table = pd.DataFrame(
        {
            "kind": np.array(["a", "b", "c"])[group],
            "is_a": group == 0,
            "place": np.array([0, 10, -10])[group] + rng.standard_normal(300),
            "x": shared + 0.3 * rng.standard_normal(300),
            "y": -shared + 0.3 * rng.standard_normal(300),
        }
    )
    nothing = pd.DataFrame(np.nan, range(400), table.columns)
    drawn = pd.concat(imputer().fit(table).sample(nothing, 3))
    assert drawn.kind.value_counts(normalize=True).to_dict() == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1}, abs=0.08)
    assert (drawn.is_a == (drawn.kind == "a")).mean() > 0.93
    assert drawn.groupby("kind").place.median().tolist() == pytest.approx([0, 10, -10], abs=2)
    assert drawn.x.corr(drawn.y) == pytest.approx(table.x.corr(table.y), abs=0.1)


def test_draws_carry_the_uncertainty_of_the_fit(imputer):
    """The mean of many draws cannot be known better than the 60 cells of the context know it."""
    table = np.random.default_rng(0).standard_normal((60, 1))
    draws = imputer().fit(table).sample(np.full((1000, 1), np.nan), 30)
    assert draws.shape == (30, 1000, 1)
    assert draws.mean(1).std() == pytest.approx(table.std() / 60**0.5, rel=0.4)


def test_draws_have_the_spread_of_the_data(imputer):
    """The drafts' distributions have Student tails, and so half as much variance again as uniform cells."""
    table = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    assert imputer().fit(table).sample(np.full((500, 1), np.nan), 4).var() == pytest.approx(table.var(), rel=0.15)


def test_a_shift_moves_only_the_draws_of_its_column(imputer, gappy):
    fitted = imputer().fit(gappy)
    (plain,), (moved,) = fitted.sample(gappy, 1), fitted.sample(gappy, 1, shift={"length": 2, "born": "10D"})
    assert np.allclose(moved.length - plain.length, 2 * gappy.length.isna())
    assert (moved.born - plain.born).dt.days.tolist() == (10 * gappy.born.isna()).tolist()
    assert_frame_equal(moved.drop(columns=["length", "born"]), plain.drop(columns=["length", "born"]))
    (cats,) = fitted.sample(gappy, 1, shift={"kind": {"cat": 30}})
    assert set(cats.kind[gappy.kind.isna()]) == {"cat"}


@pytest.mark.parametrize("shift", [{"kind": 1}, {"kind": {"yak": 1}}, {"born": 3}, {"length": np.nan}, {"lenght": 1}])
def test_a_shift_that_means_nothing_is_refused(imputer, whole, shift):
    fitted = imputer()
    fitted.fit_transform(whole)
    with pytest.raises(InputError, match=next(iter(shift))):
        fitted.sample(whole, shift=shift)


def test_rubins_rules_by_hand():
    """Within 0.5 and between 1 give a total of 0.5 + 4/3, of which 8/11 is due to the gaps."""
    pooled = pool([1, 2, 3], [0.4, 0.5, 0.6])
    assert (pooled.estimate, pooled.within, pooled.between) == pytest.approx((2, 0.5, 1))
    assert (pooled.se**2, pooled.df) == pytest.approx((11 / 6, 2 * (11 / 8) ** 2))
    assert pooled.ci == pytest.approx(stats.t.interval(0.95, 121 / 32, 2, (11 / 6) ** 0.5))
    assert pooled.missing_information == pytest.approx((8 / 3 + 2 / (121 / 32 + 3)) / (8 / 3 + 1))
    assert pool([1, 2, 3], [0.4, 0.5, 0.6], level=1 - pooled.p_value).ci[0] == pytest.approx(0, abs=1e-6)
    assert pool([1, 2, 3], [0.4, 0.5, 0.6], df=10).df == pytest.approx(1 / (32 / 121 + 13 / 30))
    assert pooled.summary().shape == (1, 7)


def test_equal_estimates_give_the_normal_interval():
    assert pool([2, 2], [1, 1]).ci == pytest.approx((2 - 1.959964, 2 + 1.959964))


def test_series_are_pooled_by_name():
    estimates = [pd.Series({"a": 1, "b": 10}), pd.Series({"b": 14, "a": 3})]
    summary = pool(estimates, [pd.Series({"b": 4, "a": 1})] * 2).summary()
    assert summary.estimate.to_dict() == {"a": 2, "b": 12}
    assert summary.se.to_dict() == {"a": 2, "b": 4}


@pytest.mark.parametrize(
    ("estimates", "variances", "message"),
    [
        ([1], [1], "at least two"),
        ([1, 2], [1, 1, 1], "one for each"),
        ([1, 2], [1, -1], "negative"),
        ([1, np.nan], [1, 1], "imputation 1"),
        ([[1, 2]] * 2, [np.eye(2)] * 2, "diagonal"),
        (1.0, 1.0, "for each imputation"),
        ([{"a": 1}] * 2, [{"b": 1}] * 2, "variances of"),
    ],
)
def test_pool_names_mistakes(estimates, variances, message):
    with pytest.raises(InputError, match=message):
        pool(estimates, variances)
