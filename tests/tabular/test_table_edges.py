"""Columns, keys and times just beside the usual ones."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

from mf_core import InputError, InputWarning

COLUMNS = {
    "float64": st.sampled_from([0, 1, -999, 0.5, 1e-300, 1e300]),
    "Int64": st.sampled_from([0, 1, 7, 20240331, 20240401, 2**53]),
    "boolean": st.booleans(),
    "string": st.sampled_from(["a", "b", "", "1.5"]),
    "category": st.sampled_from(["a", "b"]),
    "datetime64[ns]": st.sampled_from(["2024-01-01", "2024-03-31 02:30"]).map(pd.Timestamp),
    "timedelta64[ns]": st.sampled_from([0, 90]).map(lambda hours: pd.Timedelta(hours=hours)),
}


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 9))
    dtypes = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4))
    cells = [draw(st.lists(st.none() | COLUMNS[dtype], min_size=rows, max_size=rows)) for dtype in dtypes]
    frame = pd.DataFrame(
        {f"c{n}": pd.Series(*pair[:1], dtype=pair[1]) for n, pair in enumerate(zip(cells, dtypes, strict=True))}
    )
    return frame.set_axis(pd.MultiIndex.from_arrays([np.arange(rows) % 2, np.arange(rows) // 3], names=["who", "t"]))


@settings(max_examples=100)
@given(
    frame=frames(),
    options=st.sampled_from([{}, {"time": "t"}, {"by": "who"}, {"time": "t", "by": "who", "past_only": True}]),
)
def test_any_small_frame_gives_an_answer_or_an_input_error(imputer, frame, options):
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        try:
            fitted = imputer(**options).fit(frame)
        except InputError:
            return
        answers = fitted.transform(frame), *fitted.sample(frame, 1), *fitted.predict_interval(frame)
    for answer in answers:
        pd.testing.assert_frame_equal(answer.mask(frame.isna()), frame, check_exact=True)
    if not options:
        assert all(answer.drop(columns=fitted.passed_through_).notna().all(axis=None) for answer in answers[:2])


def test_a_column_that_no_expert_covers_gets_its_own_distribution(imputer):
    table = pd.DataFrame({"value": np.random.default_rng(0).exponential(size=7000)})
    table.loc[0] = np.nan
    fitted = imputer().fit(table)
    found = [answer.value[0] for answer in (fitted.transform(table[:1]), *fitted.predict_interval(table[:1]))]
    assert found == pytest.approx([table.value.mean(), *table.value.quantile([0.05, 0.95])], abs=0.01)
    labels = pd.DataFrame({"kind": pd.cut(table.value, [0, 1, 2, 99]).astype("string")})
    chances = imputer().fit(labels).predict_probabilities(labels[:1])["kind"].iloc[0]
    assert chances.to_dict() == pytest.approx(labels.kind.value_counts(normalize=True).to_dict())


def test_a_long_table_of_labels_alone(imputer):
    first = np.random.default_rng(0).choice(list("xyz"), 2500)
    table = pd.DataFrame({"a": first, "b": np.char.upper(first)})
    assert imputer().fit_transform(table.mask(np.outer(table.index < 9, [True, False]))).equals(table)


@pytest.mark.parametrize(("shares", "expected"), [([0.47, 0.06, 0.47], {1, 3}), ([0.33, 0.34, 0.33], {2})])
def test_a_rare_code_between_common_ones_is_passed_over(imputer, shares, expected):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "party": pd.array(rng.choice([1, 2, 3], 300, p=shares), "Int64")})
    table.loc[:59, "party"] = None
    assert set(imputer().fit_transform(table).party[:60]) <= expected


def test_a_rare_code_is_filled_where_the_row_says_so(imputer):
    party = np.random.default_rng(0).choice([1, 2, 3], 300, p=[0.47, 0.06, 0.47])
    table = pd.DataFrame({"x": party * 10.0, "party": pd.array(party, "Int64")})
    assert imputer().fit_transform(table.mask(np.outer(table.index < 99, [False, True]))).equals(table)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([".", *(f"{n}.25" for n in range(59))], r"numbers held as text, because of '\.'"),
        ([f"{n % 20}.5" for n in range(60)], "filled as labels, but it looks like numbers held as text; convert"),
        ([f"{1950 + n}-03-31" for n in range(60)], "dates held as text; convert"),
        ([f"{n:04}" for n in range(60)], "identifiers"),
    ],
)
def test_numbers_held_as_text_are_named(imputer, cells, said):
    with pytest.warns(InputWarning, match=said):
        imputer().fit(pd.DataFrame({"age": np.arange(60.0), "lab": cells}))


def test_a_date_of_eight_digits_is_filled_with_a_date(imputer):
    days = pd.date_range("2023-12-01", periods=62)
    table = pd.DataFrame({"age": np.arange(62.0), "seen": pd.array(days.strftime("%Y%m%d").astype(int), "Int64")})
    assert imputer().fit_transform(table.mask(np.outer(days.day.isin([1, 31]), [False, True]))).seen[30] == 20231231


@pytest.fixture
def schools():
    rng = np.random.default_rng(0)
    level, school = rng.normal(50, 10, 20), np.repeat(range(20), 15)
    return level, pd.DataFrame(
        {"school": school, "day": np.tile(range(15), 20), "y": level[school] + rng.normal(size=300)}
    )


def test_a_group_keeps_its_history(imputer, schools):
    level, table = schools
    new = pd.DataFrame({"school": range(20), "y": np.nan})
    assert np.abs(imputer(by="school").fit(table[["school", "y"]]).transform(new).y - level).max() < 1


def test_subjects_are_matched_by_name_and_value(imputer, schools):
    level, table = schools
    fitted = imputer(time="day", by="school").fit(table.set_index(["school", "day"]))
    new = pd.DataFrame({"school": np.arange(20.0), "day": 15, "y": np.nan})
    assert np.abs(fitted.transform(new.set_index(["day", "school"])).y - level).max() < 1.5
    with pytest.raises(InputError, match="'school' are text, but were numbers at fit"):
        fitted.transform(new.astype({"school": str}).set_index(["day", "school"]))


@pytest.mark.parametrize("options", [{"time": "day", "by": "school"}, {"by": "school"}])
def test_repeated_rows_count_once(imputer, schools, options):
    table = schools[1].assign(y=schools[1].y.mask(np.arange(300) % 7 == 0))
    twice = pd.concat([table, table], ignore_index=True)
    once, repeated = (imputer(**options).fit(rows).predict_interval(rows)[1].y for rows in (table, twice))
    np.testing.assert_allclose(repeated, np.tile(once, 2), atol=1e-4)  # a fill after a dropout is in single precision


def test_a_lasting_change_of_level_is_data_and_a_stuck_code_is_not(imputer):
    rng = np.random.default_rng(0)
    fitted = imputer(time="t").fit(pd.DataFrame({"t": range(200), "a": 50 + rng.normal(size=200).cumsum()}))
    new = pd.DataFrame({"t": range(200, 212), "a": np.where(np.arange(12) == 6, np.nan, 500 + rng.normal(size=12))})
    assert fitted.transform(new).a[6] == pytest.approx(500, abs=20)
    with pytest.warns(InputWarning, match="far from all other values"):
        assert fitted.transform(new.assign(a=new.a * 0 + 8888)).a[6] < 100


def weekly_sales():
    days = pd.date_range("2023-01-01", periods=400)
    sales = 50 + 10 * np.array([3, 0, 5, 1, 6, 2, 4])[days.day_of_week] + np.random.default_rng(0).normal(size=400)
    return days, pd.Series(sales)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%d%b%Y"])
def test_a_files_time_is_found_under_a_weekly_cycle_and_beside_calendar_columns(mf, tmp_path, form):
    days, sales = weekly_sales()
    calendar = {"year": days.year, "quarter": days.quarter, "month": days.month, "day": days.day}
    hidden = np.arange(400) % 9 == 0
    pd.DataFrame({**calendar, "sold": days.strftime(form), "sales": sales.mask(hidden)}).to_csv(
        tmp_path / "a.csv", index=False
    )
    result = mf("complete", tmp_path / "a.csv", "--model", "draft")
    assert "time in column 'sold'" in result.stderr
    assert (pd.read_csv(io.StringIO(result.stdout)).sales - sales)[hidden].std() < sales.std() / 4


def test_polars_to_pandas_keeps_its_types(imputer, gappy):
    given = pl.from_pandas(gappy[["length", "kind"]])
    assert imputer().set_output(transform="pandas").fit_transform(given).length.dtype == float
