"""Every kind of column comes back filled, in the dtype and container that it came in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from pandas.testing import assert_frame_equal
from polars.testing import assert_frame_equal as assert_polars_equal

from mf_core import InputError, InputWarning
from mf_core.experts.general.expert import GeneralExpert
from mf_tabular import MatrixFormerImputer

X = np.arange(12.0)
DAYS = pd.date_range("2021-03-22", periods=12)


@pytest.mark.parametrize("model", ["draft", "compact"])
def test_a_mixed_table_is_recovered(whole, gappy, model):
    before, hidden = gappy.copy(), gappy.isna()
    filled = MatrixFormerImputer(model).fit_transform(gappy)
    assert_frame_equal(gappy, before)
    assert_frame_equal(filled.mask(hidden), gappy, check_exact=True)
    assert filled.notna().all().all()
    for name in ("heavy", "kind", "grade"):
        assert (filled[name] == whole[name])[hidden[name]].mean() > 0.8
    for name in ("length", "count", "born"):
        assert (filled[name] - whole[name])[hidden[name]].abs().mean() < 0.25 * whole[name].std()
    assert filled.born.equals(filled.born.dt.normalize())


COLUMNS = {
    **{name: pd.Series(X, dtype=name) for name in ("float32", "Float64", "Int8", "UInt64", "double[pyarrow]")},
    "sparse": pd.Series(X, dtype="Sparse[float]"),
    "arrow integers": pd.Series(range(12), dtype="int32[pyarrow]"),
    "python integers": pd.Series(range(12), dtype=object),
    "decimals": pd.Series([Decimal(f"{x}.25") for x in range(12)]),
    **{f"flags as {name}": pd.Series(X > 8, dtype=name) for name in ("object", "boolean", "bool[pyarrow]")},
    **{f"text as {name}": pd.Series(list("aaaaaaaabbcc"), dtype=name) for name in ("object", "string", "category")},
    "numbers as categories": pd.Series(X // 8 + 10, dtype="category"),
    "intervals": pd.Series(pd.cut(X, [-1, 8, 10, 12])),
    **{f"dates in {unit}": pd.Series(DAYS.as_unit(unit)) for unit in ("s", "ns")},
    "dates over a change of clocks": pd.Series(DAYS.tz_localize("Europe/Berlin")),
    "python dates": pd.Series(DAYS.date),
    "python times": pd.Series(DAYS.to_pydatetime(), dtype=object),
    "arrow dates": pd.Series(DAYS.date, dtype="date32[pyarrow]"),
    "arrow times": pd.Series(DAYS).astype("timestamp[ms][pyarrow]"),
    "durations": pd.Series(pd.to_timedelta(X, "h")),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_each_dtype_is_kept(imputer, name):
    truth = COLUMNS[name]
    given = pd.DataFrame({"x": X, "y": truth.mask(X == 5)})
    filled = imputer().fit_transform(given)
    assert filled.y.dtype == truth.dtype
    assert isinstance(filled.y[5], type(truth[5]))
    assert filled.y.drop(5).tolist() == truth.drop(5).tolist()
    if isinstance(truth[5], float | np.floating | Decimal):
        assert float(filled.y[5]) == pytest.approx(float(truth[5]), abs=0.5)
    else:
        assert filled.y[5] == truth[5]


def test_a_float_column_is_never_rounded_and_large_integers_are_kept(imputer):
    large = [2**62 + 1 + 2**40 * step for step in range(5)]
    given = pd.DataFrame({"a": [1.0, 2, 2, 1, 5, None], "b": pd.array([None, *large], "Int64")})
    filled = imputer().fit_transform(given)
    assert filled.a[5] % 1 != 0
    assert filled.b[1:].tolist() == large


def test_polars_gives_the_answer_of_pandas(imputer, gappy):
    schema = {"count": pl.UInt16, "born": pl.Date, "grade": pl.Enum(["low", "mid", "high"]), "kind": pl.Categorical}

    def convert(frame):
        return pl.from_pandas(frame.astype({"grade": "string"})).cast(schema)

    fitted = imputer().fit(convert(gappy))
    assert_polars_equal(fitted.transform(convert(gappy)), convert(imputer().fit_transform(gappy)))
    assert fitted.predict_probabilities(convert(gappy))["grade"].columns == ["low", "mid", "high"]
    assert fitted.sample(convert(gappy), 1)[0].schema == convert(gappy).schema
    assert fitted.predict_interval(convert(gappy))[0].schema == convert(gappy).schema


def test_polars_nulls_nans_and_odd_types(imputer):
    given = pl.DataFrame(
        {
            "x": [1.0, float("nan"), None, 4.0],
            "price": [Decimal("1.50"), Decimal("2.25"), Decimal("3.00"), None],
            "tags": [[1], [2, 3], None, []],
            "flag": [True, None, False, True],
        }
    )
    with pytest.warns(InputWarning, match="'tags' .nested"):
        fitted = imputer().fit(given)
    filled = fitted.transform(given)
    assert filled.schema == given.schema
    assert filled.fill_nan(None).null_count().row(0) == (0, 0, 1, 0)
    new = fitted.transform(pl.DataFrame({"x": [2.0], "price": [None], "tags": [None], "flag": [None]}))
    assert new.null_count().row(0) == (0, 0, 1, 0)


def test_arrays_and_lists_give_arrays(imputer):
    filled = imputer().fit_transform([[1.5, "a"], [None, "a"], [2.5, None], [2.0, "b"]])
    assert filled[2, 1] in ("a", "b")
    assert 1 < filled[1, 0] < 3
    integers = imputer(missing_values=-1).fit_transform(np.array([[1, 10], [2, 20], [3, -1], [4, 40], [5, 50]], "i2"))
    assert integers.dtype == np.int16
    assert 25 <= integers[2, 1] <= 35


def test_identifiers_and_free_text_pass_through(imputer, gappy):
    notes = ["the nest was not found again"] * 3 + ["no blood could be taken today", "seen near the old jetty twice"]
    extra = {"name": [None, *(f"n{i}" for i in range(89))], "OwnerId": [*range(89), None], "note": notes + [None] * 85}
    given = gappy.assign(**extra)
    with pytest.warns(InputWarning, match="'name' .identifiers., 'OwnerId' .identifiers., 'note' .free text"):
        fitted = imputer().fit(given)
    assert fitted.passed_through_ == list(extra)
    assert_frame_equal(fitted.transform(given), imputer().fit_transform(gappy).assign(**extra))


@pytest.mark.parametrize("name", ["paid", "lipid", "mass index", "idle", "year"])
def test_a_name_that_only_resembles_an_identifier_is_filled(imputer, name):
    assert imputer().fit_transform(pd.DataFrame({"x": X, name: np.where(X == 5, np.nan, X)})).notna().all().all()


@pytest.mark.parametrize("first", [22_000, 3_000_000_000])
def test_serial_numbers_pass_through_a_frame_but_an_array_is_filled_whole(imputer, first):
    given = np.c_[first + np.arange(40.0), np.arange(40.0)]
    given[20, 0] = np.nan
    assert imputer().fit_transform(given)[20, 0] == pytest.approx(first + 20, abs=2)
    with pytest.warns(InputWarning, match="0 .identifiers."):
        assert np.isnan(imputer().fit_transform(pd.DataFrame(given)).iloc[20, 0])


def test_the_user_can_overrule_the_guess(imputer):
    given = pd.DataFrame({"x": X, "code": [10.0, 90] * 5 + [10, None], "keep": [None, *X[1:]]})
    filled = imputer(categorical=["code"], passthrough="keep").fit_transform(given)
    assert filled.code[11] in (10, 90)
    assert np.isnan(filled.keep[0])


@pytest.mark.parametrize("rules", [{}, {"bounds": {"c": (1, 2), "a": (None, "c")}}, {"where": {"c": "b > 3"}}])
def test_an_empty_column_stays_empty_and_changes_nothing(imputer, rules):
    given = pd.DataFrame({"a": [1, 2, 3, None, 5, 6], "b": [2, None, 5, 8, 9, 13], "c": np.nan})
    with pytest.warns(InputWarning, match="'c' .nothing observed"):
        fitted = imputer(**rules).fit(given)
    assert fitted.passed_through_ == ["c"]
    assert fitted.sample(given, 1)[0].c.isna().all()
    np.testing.assert_allclose(
        fitted.transform(given), imputer().fit_transform(given[["a", "b"]]).assign(c=np.nan), atol=0.1
    )


def test_a_model_gets_a_constant_for_an_empty_column(imputer):
    given = pd.DataFrame({"a": [1, 2, 3, None, 5, 6], "b": [2, None, 5, 8, 9, 13], "c": np.nan})
    expected = imputer().fit_transform(given[["a", "b"]]).assign(c=0.0)
    for arguments in ((given, range(6)), (given.to_numpy(),)):
        with pytest.warns(InputWarning, match="it is filled with 0"):
            np.testing.assert_array_equal(imputer().fit_transform(*arguments), expected)


def test_no_gaps_gives_a_copy_without_running_the_model(imputer, whole, monkeypatch):
    monkeypatch.setattr(GeneralExpert, "fit", None)
    filled = imputer().fit_transform(whole)
    assert filled is not whole
    assert_frame_equal(filled, whole)


def test_new_rows_may_lack_levels_or_bring_their_own(imputer, whole):
    fitted = imputer().fit(whole[["length", "kind"]].astype({"kind": "category"}))
    for dtype in (object, "category"):
        new = pd.DataFrame({"length": [None, None, 3.9], "kind": pd.Series(["cat", "yak", None], dtype=dtype)})
        filled = fitted.transform(new)
        assert filled.kind.tolist() == ["cat", "yak", "dog"]
        assert filled.length[:2].tolist() == pytest.approx([2.5, 2.5], abs=0.4)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_single_row_has_no_dtypes_to_go_by(imputer, whole, gap):
    new = pd.DataFrame([dict.fromkeys(whole.columns, gap) | {"length": 3.7}])
    row = imputer().fit(whole).transform(new).iloc[0]
    assert (row.heavy, row.kind, row.grade) == (True, "dog", "high")
    assert abs(row.born - pd.Timestamp("2020-09-27")) < pd.Timedelta(days=25)
    assert row["count"] == pytest.approx(32, abs=3)


def test_non_negative_columns_stay_so_unless_the_bounds_say_otherwise(imputer):
    table, new = pd.DataFrame({"x": X, "y": X}), pd.DataFrame({"x": [-9.0, 30.0], "y": np.nan})
    fitted = imputer().fit(table)
    assert fitted.transform(new).y[0] == fitted.predict_interval(new)[0].y[0] == 0
    assert min(draw.y.min() for draw in fitted.sample(new, 3)) >= 0
    filled = imputer(bounds={"y": (None, 7.5)}).fit(table).transform(new).y
    assert filled[0] < 0
    assert 4 < filled[1] < 7.5


def test_bounds_hold_for_integers_and_dates_but_spare_observed_cells(imputer):
    given = pd.DataFrame({"x": X, "n": pd.array(X, "Int64"), "day": DAYS})
    given.loc[11, ["n", "day"]] = None
    filled = imputer(bounds={"n": (0, 3.7), "day": (None, dt.date(2021, 3, 25))}).fit_transform(given)
    assert filled.n.tolist() == [*range(11), 3]
    assert pd.Timestamp("2021-03-20") < filled.day[11] <= pd.Timestamp("2021-03-25")


def test_missing_markers(imputer):
    gap = X == 5
    given = pd.DataFrame(
        {
            "x": X - 1,
            "single": np.where(gap, -99.9, X).astype("f4"),
            "integer": np.where(np.roll(gap, 1), -1, X).astype(int),
            "text": np.where(gap, "?", X.astype(int).astype(str)),
            "label": list("aaaaa?aaabbb"),
        }
    )
    filled = imputer(missing_values={"single": -99.9, "integer": [-1], "text": "?", "label": "?"}).fit_transform(given)
    assert filled.dtypes.equals(given.dtypes)
    assert filled.x[0] == -1
    assert (round(filled.single[5]), filled.integer[6], filled.text[5], filled.label[5]) == (5, 6, "5", "a")


def test_class_probabilities(imputer, whole, gappy):
    fitted = imputer().fit(gappy)
    chances, filled = fitted.predict_probabilities(gappy), fitted.transform(gappy)
    assert list(chances) == ["heavy", "kind", "grade"]
    for name, table in chances.items():
        assert np.allclose(table.sum(axis=1), 1)
        assert table.idxmax(axis=1).tolist() == filled[name].tolist()
        assert table.max(axis=1).eq(1).equals(gappy[name].notna())


def test_with_no_evidence_probabilities_are_frequencies(imputer):
    labels = np.repeat(["a", "b", "c", "rare", "rarer"], [240, 120, 38, 1, 1])
    table = pd.DataFrame({"label": labels, "noise": np.random.default_rng(0).standard_normal(400)})
    chances = imputer().fit(table).predict_probabilities(pd.DataFrame({"label": [None], "noise": [None]}))["label"]
    assert chances.iloc[0].tolist() == pytest.approx([0.6, 0.3, 0.095, 0.0025, 0.0025], abs=0.04)


@pytest.mark.parametrize(
    ("parameters", "table", "message"),
    [
        ({}, pd.DataFrame({"a": [1, np.inf]}, ["p", "q"]), "row 'q', column 'a' holds inf"),
        ({}, np.full((3, 2), np.nan), "every cell is missing"),
        ({}, np.arange(3), "Reshape"),
        ({}, pl.LazyFrame({"a": [1]}), "collect"),
        ({"categorical": ["colour"]}, pd.DataFrame({"color": [1]}), "did you mean 'color'"),
        ({"bounds": (0, 1)}, np.eye(2), "must be a dict"),
        ({"bounds": {0: 5}}, np.eye(2), "must be a pair"),
        ({"bounds": {0: (2, 1)}}, np.eye(2), "no value"),
        ({"bounds": {"a": (0, 1)}}, pd.DataFrame({"a": ["x"]}), "cannot have bounds"),
        ({"model": "compcat"}, np.eye(2), "neither a checkpoint"),
        ({"random_state": -1}, np.eye(2), "non-negative"),
    ],
)
def test_mistakes_are_named(imputer, parameters, table, message):
    with pytest.raises(InputError, match=message):
        imputer(**parameters).fit_transform(table)


@pytest.mark.parametrize(("name", "cell"), [("length", "tall"), ("born", "soon"), ("born", 7)])
def test_a_new_cell_of_the_wrong_kind_is_named(imputer, whole, name, cell):
    fitted = imputer()
    fitted.fit_transform(whole)
    with pytest.raises(InputError, match=f"row 'r0', column '{name}' holds {cell!r}"):
        fitted.transform(whole[:1].assign(**{name: cell}))


@pytest.mark.filterwarnings("ignore::mf_core.InputWarning")
@given(
    st.lists(
        st.tuples(
            st.none() | st.floats(-1e9, 1e9), st.none() | st.integers(0, 255), st.none() | st.sampled_from("abc")
        ),
        max_size=9,
    )
)
def test_any_small_table_is_filled_and_kept(imputer, rows):
    table = pd.DataFrame([*rows, (0.5, 3, "a")], columns=list("xnk")).astype({"x": float, "n": "UInt8"})
    fitted = imputer().fit(table)
    for filled in (fitted.transform(table), *fitted.sample(table, 1)):
        assert filled.notna().all().all()
        assert set(filled.k) == set(table.k.dropna())
        assert_frame_equal(filled.mask(table.isna()).astype("string"), table.astype("string"))
