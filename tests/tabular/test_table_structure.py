"""Questions that were not asked, derived columns, keys, and rows that are served."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from mf_core import InputError, InputWarning


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kg": rng.normal(75, 12, 120), "m": rng.normal(1.7, 0.1, 120)})
    table["bmi"], table["left"] = table.kg / table.m**2, rng.random(120) < 0.4
    table["reason"] = pd.Series(rng.choice(["price", "moved"], 120)).where(table.left)
    return table


def answers(fitted, table):
    return fitted.transform(table), *fitted.sample(table, 1)


@pytest.mark.parametrize("dtype", [object, "boolean", float])
def test_only_those_who_were_asked_are_filled(imputer, people, dtype):
    table = people.astype({"left": dtype})
    table.loc[::4, "reason"] = None
    table.loc[::5, "left"] = None
    fitted = pickle.loads(pickle.dumps(imputer(where={"reason": "left == 1"}).fit(table)))
    for filled in answers(fitted, table):
        assert filled.reason.notna().tolist() == (filled.left.astype(float) > 0.5).tolist()
        assert filled.left.notna().all()


def test_rules_build_on_one_another(imputer, people):
    table = people.drop(columns=["left", "reason"]).assign(obese=people.bmi > 30, diet=people.m.where(people.bmi > 30))
    table = table.astype({"obese": "boolean"})
    table.loc[::3, ["kg", "bmi", "obese", "diet"]] = None
    fitted = imputer(where={"diet": "obese"}, derived={"obese": "bmi > 30", "bmi": "kg / m**2"}).fit(table)
    for filled in answers(fitted, table):
        assert filled.dtypes.equals(table.dtypes)
        np.testing.assert_allclose(filled.bmi, filled.kg / filled.m**2)
        assert filled.obese.tolist() == (filled.bmi > 30).tolist() == filled.diet.notna().tolist()


def test_an_observed_result_settles_its_input(imputer, people):
    whole = people[["kg", "m", "bmi"]]
    table = whole.assign(m=whole.m.mask(whole.index % 4 == 0), bmi=whole.bmi.mask(whole.index % 4 == 1))
    fitted = imputer(derived={"bmi": "kg / m**2"}).fit(table)
    for filled in answers(fitted, table):
        assert_frame_equal(filled, whole)
    assert_frame_equal(fitted.predict_interval(table)[0][["bmi"]], whole[["bmi"]])


def test_an_empty_column_can_be_derived_with_any_name_in_polars(imputer):
    table = pl.DataFrame({"in €": [1.0, 2, None, 4], "out": [2.0, 2, 9, 3], "net": [None] * 4})
    filled = imputer(derived={"net": "`in €` - out"}).fit_transform(table)
    assert filled["net"].to_list() == (filled["in €"] - filled["out"]).to_list()


def test_intervals_leave_out_what_was_not_asked(imputer, people):
    table = people.assign(months=people.kg.where(people.left & (people.index > 20))).drop(columns="reason")
    low, high = imputer(where={"months": "left"}).fit(table).predict_interval(table)
    assert low.months.notna().tolist() == (low.months <= high.months).tolist() == table.left.tolist()


def test_rules_that_the_cells_contradict_are_named(imputer, people):
    with pytest.warns(InputWarning, match="'bmi' differs from 'kg / m' in 120 observed rows"):
        imputer(derived={"bmi": "kg / m"}, where={"reason": "left"}).fit_transform(people)
    with pytest.warns(InputWarning, match=f"'reason' is observed in {people.left.sum()} rows where 'not left'"):
        imputer(where={"reason": "not left"}).fit_transform(people)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"where": {"reason": "lefft"}}, "did you mean 'left'"),
        ({"where": {"reason": "left = 1"}}, "compare with =="),
        ({"where": {"reason": "kg"}}, "true or false"),
        ({"where": {"reason": len}}, "as text"),
        ({"derived": {"bmi": "kg / m**2", "kg": "bmi * m**2"}}, "circle"),
        ({"derived": {"bmi": "reason / 2"}}, "cannot be computed"),
        ({"derived": {"bmi": "kg - kg.mean()"}}, "cannot use 'kg.mean'"),
        ({"derived": {"bmi": "kg.__class__"}}, "cannot use"),
        ({"derived": {"bmi": "print(kg)"}}, "cannot use 'print'"),
        ({"derived": {"bmi": "@kg"}}, "cannot read"),
    ],
)
def test_a_rule_that_means_nothing_is_refused(imputer, people, rules, message):
    with pytest.raises(InputError, match=message):
        imputer(**rules).fit(people)


def test_keys_phones_and_postcodes_are_not_averaged(imputer):
    rng = np.random.default_rng(0)
    keys = {
        "Customer No": rng.choice(9000, 60, replace=False) + 1000,
        "phoneNumber": rng.integers(5_550_000, 5_559_999, 60),
        "contact": rng.integers(2_120_000_000, 9_180_000_000, 60),
        "ticket": 500_000 + rng.permutation(60),
    }
    amounts = {"salary": rng.integers(30_000, 90_000, 60), "Number": rng.integers(1, 99, 60)}
    table = pd.DataFrame({**keys, **amounts, "ZIP code": rng.choice([10001, 60614, 94110], 60)}).shift()
    with pytest.warns(InputWarning, match="passed through"):
        filled = imputer().fit_transform(table)
    assert filled.columns[filled.isna().any()].tolist() == list(keys)
    assert filled["ZIP code"][0] in (10001, 60614, 94110)


def test_a_row_from_json_comes_back_in_the_fitted_dtypes(imputer, whole):
    table = whole.astype({"length": "float32", "kind": "category"}).assign(
        legs=whole["count"].astype("int16"), tame=whole.heavy.astype(bool), seen=whole.born.dt.tz_localize("UTC")
    )
    fitted = pickle.loads(pickle.dumps(imputer().fit(table)))
    row = json.loads(table[:1].to_json(orient="records", date_format="iso"))[0]
    assert_frame_equal(fitted.transform(pd.DataFrame([row], table.index[:1])), table[:1])
    bare = pd.DataFrame([dict.fromkeys(row) | {"length": 2}])
    for served in answers(fitted, bare):
        assert served.dtypes.equals(table.dtypes)


def test_a_served_cell_is_never_changed_to_fit(imputer):
    fitted = imputer().fit(pd.DataFrame({"n": np.arange(6, dtype="i1"), "job": pd.Categorical(list("ababab"))}))
    for cell in (2.5, 300):
        served = fitted.transform(pd.DataFrame([{"n": cell, "job": "new"}]))
        assert (served.n[0], served.job[0], list(served.job.cat.categories)) == (cell, "new", ["a", "b", "new"])
