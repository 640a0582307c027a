"""A shop's log: the calendar, repeats, and its columns as they come."""

import io
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_recsys import MatrixFormerRecommender

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMED = {"user": "who", "item": "what", "time": "day"}


def fit(data, **settings):
    return MatrixFormerRecommender(**settings).fit(data)


def lists(model):
    return model.recommend_all(3, remove_seen=False)


@pytest.fixture(scope="module")
def fitted(shop):
    return fit(shop)


def test_lists_hold_what_sells_now_for_customers_and_for_visitors(fitted):
    """Goods from 84 on are still on sale on the last day. Those below 77 stopped a month before."""
    assert fitted.recommend_all(3, True).item.between(77, 99).mean() > 0.9
    assert all(item >= 77 for item in fitted.recommend_new([], 10) + fitted.recommend_new([10, 12], 3))


def test_a_range_that_came_after_the_trials_cut_is_listed():
    rng = np.random.default_rng(0)
    day = rng.integers(365, size=3000)
    item = np.where(day < 340, rng.integers(20, size=3000), rng.integers(20, 30, 3000))
    model = fit(pd.DataFrame({"user": rng.integers(700, size=3000), "item": item, "time": day}))
    assert (model.recommend_all(5).item >= 20).mean() > 0.8


def test_a_staple_comes_first_and_what_is_bought_once_does_not(fitted, shop):
    first = fitted.recommend_all(1, False)
    assert (first.item == 200 + first.user % 50).mean() > 0.95
    assert fitted.recommend_new([207, 3, 207, 5, 207], 1, remove_seen=False) == [207]
    once = shop.drop(shop.index[shop.duplicated(["user", "item"]) & (shop.item < 200)])
    assert len(lists(fit(once)).query("item < 200").merge(once, on=["user", "item"])) < 10


def test_repeats_are_mentioned_once_and_only_where_the_default_hides_them(shop, pairs):
    model = fit(shop)
    listed = model.recommend(3, remove_seen=True)
    share = shop.drop_duplicates().duplicated(["user", "item"]).mean()
    with pytest.warns(InputWarning, match=f"{share:.0%} of the events are repeats.*remove_seen=False"):
        assert model.recommend(3) == listed
    assert model.recommend(3) == listed


FORMS = {
    "any name": lambda log: log.rename(columns={"time": "placed"}).assign(unit_price=2.5),
    "text": lambda log: log.assign(placed=log.time.dt.strftime("%d/%m/%Y")).drop(columns="time"),
    "days": lambda log: log.assign(placed=log.time.dt.date).drop(columns="time"),
    "a mistyped year": lambda log: log.assign(time=log.time.mask(log.time == log.time.max(), pd.Timestamp(2204, 1, 1))),
    "a till's export": lambda log: log.set_axis(["CustomerID", "StockCode", "InvoiceDate"], axis=1).assign(
        InvoiceNo=log.index // 3, Quantity=4, Country="UK"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_gives_the_same_lists(shop, fitted, form, recwarn):
    pd.testing.assert_frame_equal(lists(fit(FORMS[form](shop))), lists(fitted), atol=1e-4)
    assert all("'unit_price' is not read" in str(warning.message) for warning in recwarn)


def test_an_items_own_date_is_not_the_time(shop):
    released = pd.to_datetime(shop.item, unit="D")
    log = shop.assign(released=released, placed=shop.time, quantity=1).drop(columns="time")
    with pytest.warns(InputWarning, match="the dates in 'released' are not read"):
        assert 77 <= fit(log).recommend_new([10, 12], 1)[0] < 200


def test_anonymous_rows_and_returns_are_left_out_and_counted(shop, fitted):
    odd = pd.DataFrame({"user": [np.nan, np.nan, 3], "item": 5, "time": shop.time.max(), "quantity": [1, 1, -2]})
    with pytest.warns(InputWarning, match="2 rows with no user"), pytest.warns(InputWarning, match="1 row with a neg"):
        model = fit(pd.concat([shop.assign(quantity=1), odd]))
    pd.testing.assert_frame_equal(lists(model), lists(fitted))


def test_named_columns_are_remembered(shop, tmp_path, mf):
    log = shop.rename(columns=NAMED).assign(till=shop.index % 4, aisle=1)
    model = fit(log, columns=NAMED, implicit=True)
    loaded = MatrixFormerRecommender.load(model.save(tmp_path))
    assert loaded.columns == loaded.clone().columns == NAMED
    later = log[:2].assign(who=[900, 901], what=7)
    assert loaded.partial_fit(later).user_ids[-2:] == [900, 901]
    assert loaded.partial_fit(shop[:1].assign(user=902)).user_ids[-1] == 902
    later.to_csv(tmp_path / "later.csv", index=False)
    result = mf("recommend", model.save(tmp_path), "--add", tmp_path / "later.csv", "--user", 901, "--keep-seen")
    assert (result.exit_code, "times in column 'day'" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"customer": "user"}, "columns= is a dict"),
        ({"time": "day"}, "no column 'day'"),
        ({"time": "user", "user": "user"}, "different"),
    ],
)
def test_bad_columns_are_refused(shop, columns, message):
    with pytest.raises(InputError, match=message):
        fit(shop, columns=columns)


def test_new_times_that_do_not_fit_the_calendar_are_refused_or_said(shop):
    model = fit(shop[:300])
    with pytest.raises(InputError, match="times are numbers, and the model's are dates"):
        model.partial_fit(shop[:2].assign(time=[1, 2]))
    with pytest.warns(InputWarning, match="count as the newest"):
        model.partial_fit(shop[:2].assign(time="03/04/2025"))


def test_a_series_is_a_session_or_counts(fitted):
    assert fitted.recommend_new(pd.Series([91, 57, 63])) == fitted.recommend_new([91, 57, 63])
    assert fitted.recommend_new(pd.Series([91, 57, 57]).value_counts()) == fitted.recommend_new({57: 2, 91: 1})
    with pytest.raises(InputError, match="items, or their counts"):
        fitted.recommend_new(pd.Series([91, 57], [8, 3]))


def test_ids_stay_as_typed_in_files(mf, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n7.0,1.1\n8.0,1.10\n,1.2\n8.0,1.2\n9.0,2.50\n")
    (tmp_path / "gone.csv").write_text("item\n1.10\n")
    result = mf("recommend", tmp_path / "log.csv", "--user", 9, "--exclude", tmp_path / "gone.csv", "--keep-seen")
    assert sorted(pd.read_csv(io.StringIO(result.stdout), dtype=str).item) == ["1.1", "1.2", "2.50"]


def test_uuids_are_saved_as_uuids(tmp_path):
    ann, bo = uuid.UUID(int=1), uuid.UUID(int=2)
    loaded = MatrixFormerRecommender.load(fit(pd.DataFrame({"user": [ann, bo], "item": [bo, ann]})).save(tmp_path))
    assert (loaded.user_ids, loaded.recommend(ann), loaded.recommend(str(bo))) == ([ann, bo], [ann], [bo])


def test_format_3_keeps_the_order_of_its_times(tmp_path):
    """Ten users each took four of items 0 to 9, and later two of 10 to 14. User 0 took item 14 after the fit."""
    model = MatrixFormerRecommender.load(FIXTURES / "recommender-3-timed.safetensors")
    assert (model.train_set.num_ratings, min(model.recommend_new([], 3)) >= 10) == (61, True)
    assert 14 not in model.recommend(0, -1)
    model.partial_fit(pd.DataFrame({"user": range(8), "item": 99, "time": pd.Timestamp("1960-01-01")}))
    path = model.save(tmp_path)
    assert MatrixFormerRecommender.load(path).recommend_new([], 1) == [99]
    assert b"clicks-1" not in Path(path).read_bytes()


def test_format_4_opens():
    """Ann and Bo bought in January 2024, from the columns who, what and day. Cy came after the fit."""
    model = MatrixFormerRecommender.load(FIXTURES / "recommender-4.safetensors")
    assert (model.columns, model.user_ids, model.recommend("ann")) == (NAMED, ["ann", "bo", "cy"], [7])
    with pytest.raises(InputError, match="the model's are dates"):
        model.partial_fit(pd.DataFrame({"who": ["di"], "what": [1], "day": [3]}))
