"""Draws take values that their columns can take, and keep the relations that an analysis reads."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from mf_core import InputError
from mf_tabular._schema.columns import Numbers
from mf_tabular._schema.support import Support


@pytest.fixture(scope="module")
def clinic(imputer):
    """(the whole table, where it is hidden, four draws one below the other)."""
    rng = np.random.default_rng(0)
    ill, noise = rng.normal(size=300), rng.normal(size=(5, 300))
    works = (ill + noise[0] < 0) * 1.0
    whole = pd.DataFrame(
        {
            "arm": rng.choice([1.0, 2.0], 300),
            "dose": np.array([0.25, 0.5, 1, 2, 5, 10], "f4")[np.digitize(ill + noise[1], [-2, -1, 0, 1, 2])],
            "platelets": (250 + 60 * noise[2] - 20 * ill).round(),
            "copper": np.exp(4 + 0.8 * ill + noise[3]),
            "share": stats.norm.cdf(ill + noise[4]),
            "hours": works * rng.uniform(200, 2600, 300),
        }
    )
    hidden = pd.DataFrame(rng.random(whole.shape) < 0.25, columns=whole.columns)
    table = whole.mask(hidden).assign(works=works)
    return whole, hidden, pd.concat(imputer().fit(table).sample(table, 4))


def test_floats_stay_on_their_levels_and_steps(clinic):
    whole, hidden, drawn = clinic
    assert (set(drawn.arm), set(drawn.dose)) == ({1, 2}, set(whole.dose))
    assert (drawn.platelets % 1 == 0).all()
    assert not set(drawn.platelets) <= set(whole.platelets)
    assert drawn.dose[hidden.dose].median() in (1, 2)


def test_positive_columns_and_shares_keep_their_range_and_shape(clinic):
    whole, hidden, drawn = clinic
    logs = np.log(drawn.copper[hidden.copper])
    assert (logs.mean(), logs.std()) == pytest.approx((4, np.log(whole.copper).std()), abs=0.25)
    assert drawn.share.between(0, 1, "neither").all()


def test_a_spike_at_zero_follows_the_row(clinic):
    _, hidden, drawn = clinic
    zeros = (drawn.hours == 0)[hidden.hours].groupby(drawn.works[hidden.hours].to_numpy()).mean()
    assert zeros[0] > 0.95 > 0.05 > zeros[1]


def test_transform_still_gives_a_float_column_its_mean(imputer):
    table = pd.DataFrame({"arm": [1.0, 2.0] * 20 + [None]})
    assert imputer().fit_transform(table).arm[40] == pytest.approx(1.5, abs=0.1)


@given(st.lists(st.integers(-400, 4000), min_size=1, max_size=60), st.sampled_from([1, 4, 10, 100]))
def test_observed_values_are_in_their_support(units, divisor):
    cells = np.array(units) / divisor
    support = Support.infer(Numbers(low=0 if cells.min() >= 0 else -np.inf), cells)
    cells = cells[cells != 0] if support.spike else cells
    assert support.nearest(cells).tolist() == cells.tolist()
    assert support.unscaled(support.scaled(cells)) == pytest.approx(cells)


def test_bounds_truncate(imputer):
    table = np.random.default_rng(0).normal(size=(600, 1))
    drawn = imputer(bounds={0: (0.5, 1.5)}).fit(table).sample(np.full((400, 1), np.nan), 3).ravel()
    assert 0.5 < drawn.min() < drawn.max() < 1.5
    assert (drawn.mean(), drawn.std()) == pytest.approx(np.array(stats.truncnorm.stats(0.5, 1.5)) ** [1, 0.5], abs=0.04)


def test_bounds_leave_out_levels_and_a_spike(imputer):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"few": rng.choice(3, 99), "many": rng.choice(7, 99), "paid": rng.normal(size=99).clip(0)})
    fitted = imputer(bounds={"few": (0.5, 9), "many": (1.5, 4.5), "paid": (0.1, None)}).fit(table * 1.0)
    (drawn,) = fitted.sample(table * np.nan, 1)
    assert (set(drawn.few), set(drawn.many)) == ({1, 2}, {2, 3, 4})
    assert drawn.paid.min() > 0.1


@pytest.mark.parametrize("dates", [False, True])
def test_a_bound_may_be_another_column(imputer, dates):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(np.sort(rng.normal(size=(150, 3))), columns=["start", "middle", "end"])
    whole = pd.Timestamp("2020-01-01") + whole * pd.Timedelta(days=9) if dates else whole
    table = whole.mask(rng.random(whole.shape) < 0.4)
    fitted = imputer(bounds={"middle": ("start", "end")}).fit(table)
    for filled in (fitted.transform(table), *fitted.sample(table, 2)):
        assert ((filled.start <= filled.middle) & (filled.middle <= filled.end)).all()
    assert not ((filled.start == filled.middle) | (filled.middle == filled.end)).any()
    assert not (fitted.predict_interval(table)[1].middle > table.end).any()


def test_a_column_of_another_kind_is_no_bound(imputer, whole):
    with pytest.raises(InputError, match="'born' and 'length' cannot bound each other"):
        imputer(bounds={"length": ("born", None)}).fit(whole)


def slope(table, *terms):
    design = np.column_stack([*(table.eval(term) for term in terms), np.ones(len(table))])
    return np.linalg.lstsq(design, table.y)[0][0]


def recovered(imputer, whole, *terms, count=6):
    """The mean slope over draws of `x`, as a share of the slope in the complete rows, where it is unbiased."""
    table = whole.assign(x=whole.x.mask(np.arange(len(whole)) % 2 == 0))
    drawn = imputer().fit(table).sample(table, count)
    return np.mean([slope(one, *terms) for one in drawn]) / slope(table.dropna(), *terms)


@pytest.mark.parametrize("binary", [False, True])
def test_a_weak_slope_among_noise_is_not_shrunk(imputer, binary):
    """Over several tables, since one draw's share has a deviation of 0.2 to 0.5."""
    shares = []
    for rng in map(np.random.default_rng, range(3)):
        whole = pd.DataFrame(rng.normal(size=(800, 10))).add_prefix("z").rename(columns={"z0": "x"})
        whole["y"] = 0.2 * whole.x + rng.normal(size=800)
        whole["x"] = (whole.x > 0) * 1.0 if binary else whole.x
        shares.append(recovered(imputer, whole, "x", count=10))
    assert np.mean(shares) == pytest.approx(1, abs=0.15)


def test_an_interaction_is_kept(imputer):
    """Linear draws keep 60% of it."""
    x, z, noise = np.random.default_rng(0).normal(size=(3, 800))
    whole = pd.DataFrame({"x": x, "z": z, "y": 0.6 * (x * z + x + z) + noise})
    assert recovered(imputer, whole, "x * z", "x", "z") == pytest.approx(1, abs=0.15)
