"""Nothing is dropped or guessed in silence."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mf_causal import estimate_att
from mf_core import InputError, InputWarning
from mf_llmeval import load_scores
from mf_recsys import MatrixFormerRecommender
from mf_tabular import MatrixFormerImputer


def fit(frame):
    return MatrixFormerRecommender("draft").fit(frame)


def test_units_lost_to_a_covariate_are_counted_and_named(data):
    outcomes, treated = data.panel()
    price = np.random.default_rng(0).normal(size=outcomes.shape)
    price[28:], price[10, 3] = np.nan, np.nan
    with pytest.warns(InputWarning, match=r"'price': 41 untreated cells.* 2 units \(28, 29\)"):
        estimate_att(outcomes, treated, covariates={"price": price}, model="draft", inference=None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"order_id": "serial", "customer_id": "user", "product_id": "item", "grade": "rating"}, "the ratings"),
        ({"user": "user", "item": "item", "order": "serial"}, "'order' looks like ids or times"),
        ({"user": "user", "item": "item", "when": "stamp", "time": "stamp"}, "'when' looks like ids or times"),
        ({"user": "user", "item": "item", "stars": "rating", "score": "serial"}, "could be 'stars', 'score'"),
        ({"reviewer": "user", "customer": "serial", "item": "item", "rating": "rating"}, "could be 'reviewer'"),
    ],
)
def test_a_role_that_names_do_not_settle_is_refused(data, names, message):
    ratings = data.ratings().assign(serial=lambda frame: frame.index, stamp=lambda frame: 1_700_000_000 + frame.index)
    with pytest.raises(InputError, match=f"{message}.*Rename it"):
        fit(pd.DataFrame({name: ratings[source] for name, source in names.items()}))


def test_a_role_taken_by_position_is_said(data):
    ratings = data.ratings()
    given = ratings.set_axis(["visitorid", "itemid", "grade"], axis=1)
    given.insert(0, "ts", 1_700_000_000 + given.index)
    with pytest.warns(InputWarning, match="took ratings in column 'grade'"):
        model = fit(given)
    assert (model.num_users, model.max_rating) == (ratings.user.nunique(), 5)


def test_the_commands_say_which_column_has_which_role(mf, data, tmp_path):
    long = pd.DataFrame(data.panel()[0]).stack().rename_axis(["shop", "week"]).reset_index(name="sales")
    board = data.scores().stack().rename_axis(["llm", "dataset"]).reset_index(name="acc")
    said = {
        "users in column '0', items in column '1', ratings in column '2'": (data.ratings(), False),
        "units in column 'shop', periods in column 'week'": (long, True),
        "models in column 'llm', tasks in column 'dataset', scores in column 'acc'": (board, True),
    }
    for roles, (frame, header) in said.items():
        frame.to_csv(tmp_path / "in.csv", index=False, header=header)
        assert roles.replace("'", "") in mf("complete", tmp_path / "in.csv", "--model", "draft").stderr.replace("'", "")


def test_two_columns_that_could_be_the_scores_are_refused():
    with pytest.raises(InputError, match="'value', 'accuracy' could each hold the scores"):
        load_scores(pd.DataFrame({"model": ["a"], "task": ["x"], "value": [8], "accuracy": [0.5]}))


def rated_twice(dates):
    return pd.DataFrame({"user": [1, 1, 2, 2], "item": list("aaab"), "rating": [5, 1, 3, 4], "date": dates})


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d %H:%M", "%d %b %Y"])
def test_the_later_rating_counts_however_dates_are_written(form):
    dates = pd.to_datetime(["2024-12-31", "2020-01-15", "2020-01-16", "2020-01-16"]).strftime(form)
    with pytest.warns(InputWarning, match="by column 'date'"):
        assert fit(rated_twice(dates)).max_rating == 5


@pytest.mark.parametrize("dates", [["01/02/2024", "02/01/2024"], ["spring", "autumn"]])
def test_dates_that_do_not_say_which_is_later_are_refused_only_if_it_matters(dates):
    with pytest.raises(InputError, match="year-month-day"):
        fit(rated_twice(dates * 2))
    assert fit(rated_twice(dates * 2)[1:]).max_rating == 4


@pytest.mark.parametrize("flags", [[], ["--decimal", ","]])
def test_a_workbooks_number_cells_are_never_read_as_text(mf, tmp_path, flags):
    book = openpyxl.Workbook()
    rows = [[1.234, "1,5", 1.125], [2.125, "2,5", "2,25"], [None, "3,5", 3.375], [3.875, "4,5", "4,5"]]
    for row in [["dose", "typed", "mixed"], *rows]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    mf("complete", tmp_path / "in.xlsx", "-o", tmp_path / "out.parquet", "--model", "draft", *flags)
    filled = pd.read_parquet(tmp_path / "out.parquet")
    assert 2 < filled.dose[2] < 4
    assert filled.drop(index=2).to_numpy().tolist() == [[1.234, 1.5, 1.125], [2.125, 2.5, 2.25], [3.875, 4.5, 4.5]]


def test_integers_past_int64_and_nanoseconds_keep_their_size():
    big = pd.Series([(10 + n) * 10**19 for n in range(12)], dtype=object)
    given = pd.DataFrame({"a": np.arange(12.0), "big": big, "wait": pd.to_timedelta(300 + np.arange(12), "ns")})
    given.loc[5, "big"], given.loc[6, "wait"] = None, pd.NaT
    filled = MatrixFormerImputer("draft").fit_transform(given)
    assert filled.big[5] == pytest.approx(15 * 10**19, rel=0.05)
    assert abs(filled.wait[6].value - 306) <= 1
