"""Repeated visits, clusters, series that share their times, and angles."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mf_core import InputError
from mf_core.files import limits
from mf_tabular._draws.levels import draw_group_means


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def trial(patients, seed=0):
    """Four visits at each patient's own times. Those who do badly drop out, and the arms end about 3 apart."""
    rng, visit = np.random.default_rng(seed), np.arange(4)
    arm = np.arange(patients)[:, None] % 2
    y = rng.normal(size=(patients, 1)) + (rng.normal(0, 0.3, (patients, 1)) - arm) * visit
    y += rng.normal(0, 0.5, y.shape)
    leaves = np.pad(rng.random((patients, 3)) < expit(0.7 * y[:, :-1] - 1), ((0, 0), (1, 0)))
    day = 30 * visit + rng.integers(-5, 6, y.shape)
    whole = pd.DataFrame(
        {"id": np.arange(patients).repeat(4), "day": day.ravel(), "arm": arm.repeat(4), "y": y.ravel()}
    )
    return whole, whole.assign(y=whole.y.mask(np.maximum.accumulate(leaves, 1).ravel()))


def effect(table):
    return table[3::4].copy().groupby("arm").y.mean().diff()[1]


def test_dropout_keeps_the_treatment_effect_in_fills_and_draws(imputer):
    whole, given = trial(600)
    fitted = imputer(time="day", by="id").fit(given)
    assert effect(fitted.transform(given)) == pytest.approx(effect(whole), rel=0.08)
    drawn = fitted.sample(given, 4)
    assert np.mean([effect(table) for table in drawn]) == pytest.approx(effect(whole), rel=0.07)
    steps = [np.diff(table.y.to_numpy().reshape(-1, 4))[given.y[2::4].isna(), 2].std() for table in (whole, *drawn)]
    assert np.mean(steps[1:]) == pytest.approx(steps[0], rel=0.2)  # a draw builds on the draw before it


def test_a_binary_outcome_and_a_missed_baseline_are_drawn(imputer):
    whole, given = (table.assign(y=(table.y > -1).mask(table.y.isna()).astype("boolean")) for table in trial(400))
    given.loc[(given.index % 20 == 0) & given.y.shift(-1).notna(), "y"] = None
    drawn = imputer(time="day", by="id").fit(given).sample(given, 3)
    assert all(table.y.notna().all() for table in drawn)
    assert np.mean([effect(table) for table in drawn]) == pytest.approx(effect(whole), abs=0.1)


def test_a_later_visit_is_drawn_from_its_subjects_fitted_ones(imputer):
    whole, _ = trial(100)
    later = whole[3:200:4].assign(y=np.nan)
    fitted = imputer(time="day", by="id").fit(whole.drop(later.index))
    for filled in (fitted.transform(later), *fitted.sample(later, 1)):
        assert rmse(filled.y - whole.y[later.index]) < 0.7 * whole.y[later.index].std()


def test_a_column_that_only_first_visits_hold_is_not_filled_with_zeros(imputer):
    _, given = trial(30)
    given["height"] = np.where(given.index % 4 == 0, np.random.default_rng(1).normal(170, 8, 120), np.nan)
    fitted = imputer(time="day", by="id").fit(given)
    for filled in (fitted.transform(given), *fitted.sample(given, 1)):
        assert filled.height.between(120, 220).all()


def test_draws_of_clusters_keep_both_slopes_and_the_intraclass_correlation(imputer):
    rng, school = np.random.default_rng(0), np.arange(120).repeat(10)
    level = rng.normal(size=120)[school]
    x = level + rng.normal(size=1200)
    whole = pd.DataFrame({"school": school, "x": x, "y": 0.5 * x - 1.5 * level + rng.normal(size=1200)})
    given = whole.assign(x=whole.x.mask((rng.random(1200) < 0.4) | (school < 10)))

    def figures(table):
        means = table.groupby("school").transform("mean")
        within = table[["x", "y"]] - means
        return np.polyfit(within.x, within.y, 1)[0], np.polyfit(means.x, means.y, 1)[0], means.x.var() / table.x.var()

    drawn = imputer(by="school").fit(given).sample(given, 4)
    assert np.mean([figures(table) for table in drawn], 0) == pytest.approx(figures(whole), rel=0.12)


def test_group_means_are_drawn_from_their_posterior():
    """With variances of 1 at both levels, four rows leave a variance of 1/5 around 4/5 of their mean."""
    rng, group = np.random.default_rng(0), np.arange(1000).repeat(4)
    cells = (rng.normal(size=1000)[group] + rng.normal(size=4000))[:, None]
    drawn = draw_group_means(cells, group, np.empty((1000, 0)), rng)[:, 0] * cells.std() + cells.mean()
    means = cells.reshape(-1, 4).mean(1)
    assert (np.polyfit(means, drawn, 1)[0], (drawn - 0.8 * means).var()) == pytest.approx((0.8, 0.2), abs=0.04)


@pytest.fixture(scope="module")
def stations(imputer):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(200, 1)).cumsum(0) + rng.normal(0, 0.1, (200, 3)), columns=list("ABC"))
    whole = wide.assign(t=range(200)).melt("t", var_name="station", value_name="pressure").drop(range(250, 260))
    given = whole.assign(pressure=whole.pressure.mask(whole.index.isin(range(100, 130))))
    return whole, given, imputer(time="t", by="station").fit(given)


def test_stations_in_long_form_are_filled_as_in_wide_form(imputer, stations):
    whole, given, fitted = stations
    wide = imputer(time="t").fit_transform(given.pivot(index="t", columns="station", values="pressure"))
    np.testing.assert_allclose(fitted.transform(given).pressure[:200], wide.A, atol=1e-6)
    assert rmse(fitted.transform(given[100:130]).pressure - whole.pressure[100:130]) < 0.4
    assert rmse(fitted.sample(given[100:130], 1)[0].pressure - whole.pressure[100:130]) < 0.7


def test_a_new_station_is_filled_from_its_own_rows(stations):
    new = pd.DataFrame({"t": range(9), "station": "D", "pressure": [5] * 4 + [np.nan] + [5] * 4})
    assert stations[2].transform(new).pressure[4] == pytest.approx(5, abs=1)


@pytest.mark.parametrize("chunk", [30, 10_000])  # ten rows do not show that it is a series
def test_a_large_file_that_is_a_series_is_not_streamed(mf, stations, tmp_path, monkeypatch, chunk):
    whole, given, _ = stations
    monkeypatch.setattr(limits, "LARGE_BYTES", 100)
    monkeypatch.setattr(limits, "CHUNK_CELLS", chunk)
    given.to_csv(tmp_path / "in.csv", index=False)
    result = mf("complete", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--model", "draft")
    assert "in chunks" not in result.stderr
    assert rmse((pd.read_csv(tmp_path / "out.csv").pressure - whole.pressure.to_numpy())[100:130]) < 0.4


def apart(angles, others, turn=360):
    return np.abs((angles - others + turn / 2) % turn - turn / 2)


@pytest.mark.parametrize(("name", "start"), [("wind_direction", 0), ("WindDir", -180)])
def test_a_direction_is_filled_the_short_way_round(imputer, name, start):
    steps = np.random.default_rng(5).normal(0, 8, 200)
    whole = (np.convolve(steps, 0.9 ** np.arange(40))[:200].round()) % 360 + start
    gaps = np.arange(200) % 10 == 5
    given = pd.DataFrame({name: np.where(gaps, np.nan, whole)})
    fitted = pickle.loads(pickle.dumps(imputer(time="index").fit(given)))
    filled, (low, high) = fitted.transform(given)[name], fitted.predict_interval(given)
    for cells in (filled, fitted.sample(given, 1)[0][name]):
        assert cells.between(start, start + 360, "left").all()
        assert apart(cells, whole).max() < 45
    assert ((low[name] < filled) & (filled < high[name]) & (high[name] - low[name] < 60))[gaps].all()
    assert apart(imputer(time="index", circular={name: None}).fit_transform(given)[name], whole).max() > 90


def test_a_named_cycle_informs_its_row_and_is_filled_from_it(imputer):
    rng = np.random.default_rng(0)
    month = rng.integers(1, 13, 240)
    phase = 2 * np.pi * month / 12
    whole = pd.DataFrame({"month": pd.array(month, "Int64"), "cold": np.cos(phase), "wet": np.sin(phase)})
    given = whole.assign(month=whole.month.mask(np.arange(240) < 60), wet=whole.wet + rng.normal(0, 0.1, 240))
    fitted = imputer(circular={"month": 12}).fit(given)
    for filled in (fitted.transform(given), *fitted.sample(given, 1)):
        assert filled.month.between(1, 12).all()
        assert (apart(filled.month.astype(float), month, 12)[:60] <= 1).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"circular": {"a": "day"}}, "length of a turn"),
        ({"circular": {"a": 24}}, "spans 300, which is more than its turn of 24"),
        ({"circular": {"a": 360}, "bounds": {"a": (0, 360)}}, "cannot be circular"),
    ],
)
def test_a_wrong_turn_is_named(imputer, options, message):
    with pytest.raises(InputError, match=message):
        imputer(**options).fit(pd.DataFrame({"a": [0, 100, 300, None]}))
