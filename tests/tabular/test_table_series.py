"""Rows in time, through the imputer."""

import pickle

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_tabular import MatrixFormerImputer, plot_series


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def walk(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.choice(rows * 3 // 2, rows, replace=False)), "D")
    truth = pd.DataFrame({"day": day, "level": rng.normal(size=rows).cumsum(), "noise": rng.normal(size=rows)})
    return truth, truth.assign(level=truth.level.mask((rng.random(rows) < 0.2) & (np.arange(rows) > 1)))


def visits(subjects=50):
    rng = np.random.default_rng(0)
    who, rows = np.repeat(range(subjects), 6), 6 * subjects
    sex = rng.choice(["f", "m"], subjects)
    height = (165 + 14 * (sex == "m") + rng.normal(0, 3, subjects))[who] + rng.normal(size=rows)
    columns = {"id": [f"p{n}" for n in who], "wave": np.tile(range(1, 7), subjects), "height": height}
    truth = pd.DataFrame(columns | {"sex": sex[who], "born": rng.integers(1940, 2000, subjects)[who] * 1.0})
    hidden = {name: truth[name].mask(rng.random(rows) < 0.2) for name in ("height", "sex", "born")}
    return truth, truth.assign(**hidden)


def drafts(**options):
    return MatrixFormerImputer("draft", **options)


@pytest.fixture(scope="module")
def outage():
    """A random walk with unit steps, whose gap of 40 rows is a Brownian bridge."""
    truth = pd.DataFrame({"t": np.arange(1500), "x": np.random.default_rng(1).normal(size=1500).cumsum()})
    given = truth.assign(x=truth.x.mask(truth.t.between(700, 739) | (truth.t % 17 == 5) & ~truth.t.between(690, 750)))
    return truth, given, MatrixFormerImputer(time="t").fit(given)


def test_a_long_gap_is_a_bridge(outage):
    truth, given, imputer = outage
    step = np.arange(1, 41)
    deviation = np.sqrt(step * (41 - step) / 41)
    line = np.interp(step, [0, 41], truth.x[[699, 740]])
    assert np.abs((imputer.transform(given).x[700:740] - line) / deviation).max() < 0.5
    low, high = imputer.predict_interval(given)
    np.testing.assert_allclose((high.x - low.x)[700:740], 2 * 1.645 * deviation, rtol=0.3)


def test_draws_are_paths(outage):
    _, given, imputer = outage
    paths = np.array([drawn.x[699:741] for drawn in imputer.sample(given, 30)])
    assert rmse(np.diff(paths)) == pytest.approx(1, rel=0.3)  # independent cells would give 3.7
    assert paths[:, 20].std() == pytest.approx(3.2, rel=0.35)


def test_later_rows_continue_the_history(outage):
    truth, _, imputer = outage
    later = imputer.transform(pd.DataFrame({"t": [1500], "x": [np.nan]}))
    assert abs(truth.x.iloc[-1] - truth.x.mean()) > 5
    assert later.x[0] == pytest.approx(truth.x.iloc[-1], abs=0.6)


def test_a_saved_fit_answers_the_same(outage):
    _, given, imputer = outage
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(imputer)).transform(given), imputer.transform(given))


def test_the_plot_shows_the_fills_and_their_band(outage):
    _, given, imputer = outage
    (axes,) = plot_series(imputer, given[680:760]).axes
    np.testing.assert_allclose(axes.lines[0].get_ydata()[20:60], imputer.transform(given[680:760]).x[20:60])
    assert np.isnan(axes.lines[1].get_ydata()[20:60]).all()
    assert len(axes.collections) == 1


def test_the_order_of_rows_does_not_matter_even_at_equal_times():
    _, given = walk()
    given["day"] = given.day.dt.floor("2D")
    shuffled = given.sample(frac=1, random_state=0)
    filled = MatrixFormerImputer(time="day").fit_transform(shuffled)
    assert filled.index.equals(shuffled.index)
    pd.testing.assert_frame_equal(filled.sort_index(), MatrixFormerImputer(time="day").fit_transform(given))


@pytest.mark.parametrize(
    ("arrange", "time"),
    [
        (lambda frame: frame.set_index("day"), "day"),
        (lambda frame: frame.set_index("day").rename_axis(None), "index"),
        (lambda frame: frame.assign(day=frame.day.dt.strftime("%Y-%m-%d")), "day"),
        (lambda frame: frame.assign(day=frame.day.dt.date), "day"),
        (lambda frame: frame.assign(day=frame.day.dt.to_period("D")), "day"),
        (
            lambda frame: frame.assign(day=frame.day.dt.tz_localize("UTC").astype("timestamp[s, tz=UTC][pyarrow]")),
            "day",
        ),
    ],
)
def test_dates_in_any_form_give_the_same_fills(arrange, time):
    _, given = walk(80)
    expected = drafts(time="day").fit_transform(given).level
    np.testing.assert_allclose(drafts(time=time).fit_transform(arrange(given)).level, expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_daily_cycle_follows_the_local_clock_across_daylight_saving(as_text):
    hours = pd.date_range("2024-03-17", periods=24 * 28, freq="h", tz="Europe/Paris")
    truth = 10.0 * (hours.hour == 8) + 0.1 * np.random.default_rng(0).normal(size=len(hours))
    gaps = hours.day == 5
    given = pd.DataFrame({"at": hours.astype(str) if as_text else hours, "use": np.where(gaps, np.nan, truth)})
    assert rmse((MatrixFormerImputer(time="at").fit_transform(given).use - truth)[gaps]) < 0.4


def test_an_outage_follows_a_related_column_and_an_empty_row_its_neighbours():
    rng = np.random.default_rng(0)
    a = rng.normal(size=500).cumsum()
    truth = pd.DataFrame({"a": a, "b": 2 * a + 0.2 * rng.normal(size=500)})
    given = truth.copy()
    given.loc[200:260, "b"] = given.loc[400] = np.nan
    filled = MatrixFormerImputer(time="index").fit_transform(given)
    assert rmse((filled.b - truth.b)[200:261]) < 0.4
    assert filled.a[400] == pytest.approx(a[[399, 401]].mean(), abs=0.4)


def test_labels_persist():
    rng = np.random.default_rng(0)
    state = pd.Series(rng.choice(["idle", "run", "fault"], 20).repeat(20))
    gaps = rng.random(400) < 0.2
    given = pd.DataFrame({"state": state.mask(gaps), "noise": rng.normal(size=400)})
    imputer = MatrixFormerImputer(time="index").fit(given)
    assert (imputer.transform(given).state == state)[gaps].mean() > 0.9
    assert (imputer.sample(given, 1)[0].state == state)[gaps].mean() > 0.75
    np.testing.assert_allclose(imputer.predict_probabilities(given)["state"].sum(axis=1), 1)


def test_what_never_changes_is_copied_or_filled_once():
    truth, given = visits()
    unknown = given.id.isin(["p3", "p4", "p5"])
    given.loc[unknown, ["sex", "born"]] = np.nan
    imputer = MatrixFormerImputer(time="wave", by="id").fit(given)
    for filled in (imputer.transform(given), *imputer.sample(given, 2)):
        pd.testing.assert_frame_equal(filled[["sex", "born"]][~unknown], truth[["sex", "born"]][~unknown])
        assert (filled.groupby("id")[["sex", "born"]].nunique() == 1).all().all()
    assert imputer.transform(given).sex.equals(truth.sex)  # told by their heights
    low, high = imputer.predict_interval(given)
    assert ((high.born - low.born > 30) == unknown).all()
    later = pd.DataFrame({"id": ["p0", "new"], "wave": 7, "height": [np.nan, 181], "sex": None, "born": np.nan})
    filled = imputer.transform(later)
    assert filled.sex.tolist() == [truth.sex[0], "m"]
    assert filled.height[0] == pytest.approx(truth.height[:6].mean(), abs=1.5)


def test_groups_without_a_time_share_their_level():
    truth, given = visits()
    filled = MatrixFormerImputer(by="id").fit_transform(given[["id", "height"]])
    assert rmse((filled.height - truth.height)[given.height.isna()]) < 1.4


@pytest.mark.parametrize("by", [None, "who"])
def test_past_only_reads_nothing_later(by):
    _, given = walk(130)
    given["who"] = np.arange(130) % 3
    changed = given.assign(
        **{name: given[name].where(given.index < 110, 3 - given[name]) for name in ("level", "noise")}
    )
    first, second = (MatrixFormerImputer(time="day", by=by, past_only=True).fit_transform(t) for t in (given, changed))
    np.testing.assert_allclose(first.level[:110], second.level[:110], atol=1e-5)
    assert first.level.notna().all()


def test_past_only_is_as_good_as_the_last_value_on_a_walk_and_leaves_what_has_no_past():
    truth, given = walk()
    given.loc[:1, "level"] = np.nan
    with pytest.warns(InputWarning, match="before every observed cell of column 'level'"):
        filled = drafts(time="day", past_only=True).fit_transform(given)
    assert filled.level.isna().equals(given.level.ffill().isna())
    assert rmse((filled.level - truth.level).dropna()) < 1.2 * rmse((given.level.ffill() - truth.level).dropna())


def test_draws_keep_levels_bounds_and_zeros():
    rng = np.random.default_rng(0)
    wet = np.convolve(rng.normal(size=420), np.ones(21) / 21**0.5, "valid")
    truth = pd.DataFrame(
        {"rain": (wet - 0.3).clip(0).round(2), "stage": np.digitize(wet, [-1, 0, 1]) * 1.0, "wet": wet}
    )
    given = truth.mask(rng.random(truth.shape) < 0.2)
    (drawn,) = MatrixFormerImputer(time="index", bounds={"wet": (-0.5, None)}).fit(given).sample(given, 1)
    assert set(drawn.stage) == set(truth.stage)
    assert (drawn.wet[given.wet.isna()] > -0.5).all()
    assert ((drawn.rain == 0) == (truth.rain == 0))[given.rain.isna()].mean() > 0.7


def test_a_code_for_a_gap_spoils_no_neighbour():
    truth, given = walk()
    given.loc[100:101, "level"] = -9999, np.nan
    with pytest.warns(InputWarning, match="-9999"):
        filled = drafts(time="day").fit_transform(given)
    assert filled.level[100] == -9999
    assert abs(filled.level[101] - truth.level[101]) < 3


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
@pytest.mark.parametrize("options", [{}, {"past_only": True}, {"by": "who"}])
def test_tiny_tables_are_filled(rows, options):
    given = pd.DataFrame(
        {"t": range(rows + 1), "who": 1, "x": [*range(5, 5 + rows), np.nan], "same": [2, *[np.nan] * rows]}
    )
    imputer = MatrixFormerImputer(time="t", **options).fit(given)
    assert 4 <= imputer.transform(given).x[rows] <= 7 + rows
    assert imputer.sample(given, 1)[0].notna().all().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"day": lambda f: f.day.mask(f.index == 7)}, {"time": "day"}, "time is missing in column 'day'.* row 7"),
        ({"who": [None, *"a" * 39]}, {"time": "day", "by": "who"}, "subject is missing in column 'who'"),
        ({"day": "03/04/2024"}, {"time": "day"}, "'03/04/2024' could have the day or the month first"),
        ({}, {"time": "dya"}, "did you mean 'day'"),
        ({}, {"time": "day", "by": "day"}, "both the time and the subject"),
        ({}, {"past_only": True}, "past_only needs time"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(InputError, match=message):
        drafts(**options).fit(walk(40)[1].assign(**change))


def test_later_times_must_be_of_the_fitted_kind():
    _, given = walk(40)
    with pytest.raises(InputError, match="with a time zone, but were dates without"):
        drafts(time="day").fit(given).transform(given.assign(day=given.day.dt.tz_localize("UTC")))


def test_only_a_plain_series_gets_the_hint():
    _, given = walk()
    with pytest.warns(InputWarning, match="pass time='day'") as caught:
        drafts().fit(given).transform(given)
    assert len(caught) == 1
    with pytest.warns(InputWarning, match="pass time='wave', by='id'"):
        drafts().fit(visits()[1])
    drafts().fit(given.assign(level=given.level.sample(frac=1, random_state=0).to_numpy()))


def test_the_command_line_finds_the_time_and_the_subject(mf, tmp_path):
    truth, given = visits()
    given.to_csv(path := tmp_path / "visits.csv", index=False)
    result = mf("complete", path, "-o", tmp_path / "out.csv")
    assert "time in column 'wave', subjects in column 'id'" in result.stderr
    filled = pd.read_csv(tmp_path / "out.csv")
    assert filled.sex.equals(truth.sex)
    assert rmse((filled.height - truth.height)[given.height.isna()]) < 1.4
    assert "filled whole" in mf("complete", path, "--stream", "--set", "by=id").stderr
    assert "Warning" not in mf("complete", path, "--stream", "--as", "table", "--model", "draft").stderr
    report = mf("evaluate", path, "--model", "draft").stdout
    assert all(word in report for word in ("own-gaps", "interpolation", "90% coverage"))


def test_naming_the_time_chooses_the_series_adapter(mf, tmp_path):
    walk(60)[1].rename(columns={"day": "when"}).assign(when=range(60)).to_csv(path := tmp_path / "a.csv", index=False)
    assert "--as table" in mf("complete", path, "--model", "draft").stderr
    assert "--as series" in mf("complete", path, "--model", "draft", "--set", "time=when").stderr
