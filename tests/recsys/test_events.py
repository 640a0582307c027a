"""Implicit feedback: its forms, its lists, and time."""

import pickle
import tracemalloc

import cornac
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import sparse

from mf_core import InputError, InputWarning
from mf_recsys import MatrixFormerRecommender


def fit(data, **settings):
    return MatrixFormerRecommender("draft", **settings).fit(data)


@pytest.fixture(scope="module")
def numbered(pairs):
    return pairs.assign(item=pairs.item.str[5:].astype(int))


@pytest.fixture(scope="module")
def expected(numbered):
    return fit(numbered).recommend_all(3)


def grid(pairs):
    return pd.crosstab(pairs.user, pairs.item)


FORMS = {
    "reversed": lambda pairs: pairs[::-1],
    "polars": pl.from_pandas,
    "categories": lambda pairs: pairs.astype("category"),
    "twice": lambda pairs: pd.concat([pairs, pairs]),
    "counts": lambda pairs: pairs.assign(play_count=7, shop="north"),
    "zeros and ones": lambda pairs: grid(pairs).stack().rename("bought").reset_index(),
    "grid": grid,
    "grid with a column of users": lambda pairs: grid(pairs).astype(bool).reset_index(),
    "array": lambda pairs: grid(pairs).to_numpy(),
    "sparse array": lambda pairs: sparse.csr_array(grid(pairs)),
    "sparse matrix": lambda pairs: sparse.dok_matrix(grid(pairs)),
    "cornac": lambda pairs: cornac.data.Dataset.from_uir([(*pair, 1) for pair in pairs.to_numpy().tolist()]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_lists(numbered, expected, form):
    pd.testing.assert_frame_equal(fit(FORMS[form](numbered), implicit=True).recommend_all(3), expected, atol=1e-4)


def test_lists_follow_taste_and_carry_the_scores_of_predict(clicked, pairs):
    lists = clicked.recommend_all(5)
    assert (lists.columns.tolist(), len(lists), lists.merge(pairs).empty) == (
        ["user", "rank", "item", "score"],
        600,
        True,
    )
    assert (lists.user % 2 == lists.item.str[5:].astype(int) % 2).mean() > 0.95
    assert (lists.groupby("user").score.diff().dropna() <= 0).all()
    np.testing.assert_allclose(lists.score, clicked.predict(lists.user, lists.item), atol=1e-5)
    ranked, scores = clicked.rank(clicked.uid_map[4], k=3)
    np.testing.assert_allclose(scores, clicked.score(clicked.uid_map[4]))
    assert [clicked.item_ids[index] for index in ranked[:3]] == clicked.recommend(4, 3, remove_seen=False)


def test_a_matrix_keeps_its_indices_even_for_empty_lines():
    model = fit(sparse.csr_array(np.array([[0, 0, 0], [1, 0, 1], [0, 0, 1]], bool)))
    assert (model.user_ids, model.item_ids, model.recommend(2)) == ([0, 1, 2], [0, 1, 2], [0])
    np.testing.assert_allclose(model.score(0), [0.5, 0, 1])
    np.testing.assert_array_equal(model.train_set.matrix.toarray(), [[0, 0, 0], [1, 0, 1], [0, 0, 1]])


def test_a_matrix_of_ratings_keeps_its_zeros():
    model = fit(sparse.coo_array(([0.0, 4, 5], ([0, 1, 1], [0, 0, 1]))))
    assert (model.min_rating, model.max_rating, model.recommend(0)) == (0, 5, [1])


def test_someone_new_is_ranked_as_a_user_with_that_history_is(clicked, pairs):
    assert clicked.recommend_new(pairs.item[pairs.user == 7].tolist()) == clicked.recommend(7)
    with pytest.warns(InputWarning, match="user 999 has no events"):
        listed = clicked.recommend(999, 5)
    assert pairs.item.value_counts()[listed].tolist() == pairs.item.value_counts()[:5].tolist()


def test_what_is_played_more_counts_for_more(clicked):
    for odd in (0, 1):
        listed = clicked.recommend_new({f"film {n}": 1 + 200 * (n % 2 == odd) for n in range(8)}, 5)
        assert [int(item[5:]) % 2 for item in listed] == [odd] * 5


def ahead(model, walks):
    """The share of the listed items that lie just ahead of the user's latest."""
    lists = model.recommend_all(3)
    return ((lists.item - lists.user.map(walks.groupby("user").item.last())) % 200 <= 8).mean()


def dates(form):
    return lambda steps: (pd.Timestamp("2024-01-20") + pd.to_timedelta(steps, "D")).dt.strftime(form)


@pytest.mark.parametrize("written", [np.positive, dates("%Y-%m-%dT%H:%M"), dates("%d/%m/%Y")], ids=range(3))
def test_recent_events_count_for_more_where_they_foretell_the_next(walks, written):
    model = fit(walks.assign(time=written(walks.time)).sample(frac=1, random_state=0))
    assert ahead(model, walks) > 0.95
    assert 50 < model.recommend_new(list(range(20, 51, 2)), 1)[0] < 58
    assert 20 < model.recommend_new(list(range(50, 19, -2)), 1)[0] < 40


def test_ratings_use_their_times_too(walks):
    rated = walks.assign(rating=1 + walks.index % 5)
    assert ahead(fit(rated.drop(columns="time")), walks) < 0.5 < 0.7 < ahead(fit(rated), walks)


def test_times_that_foretell_nothing_do_no_harm(pairs, held, clicked):
    timed = fit(pairs.assign(time=np.random.default_rng(0).permutation(len(pairs))))
    with_times, without = (len(model.recommend_all().merge(held)) for model in (timed, clicked))
    assert with_times > 0.9 * without


def test_what_is_not_read_is_said(walks):
    with pytest.warns(InputWarning, match="do not use the times in column 'time'"):
        fit(walks.assign(time=np.where(walks.time < 9, "spring", "autumn")))
    with pytest.warns(InputWarning, match="each row is one event, and 'kind', 'order_id' is not read"):
        fit(walks[:50].assign(kind="view", order_id=range(50)), implicit=True)
    with pytest.warns(InputWarning, match="took ratings in column 'x', by position"):
        fit(walks[:50].assign(x=walks.time[:50] % 3))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"user": [1], "item": ["x"], "count": [0]}), "no events"),
        (pd.DataFrame({"user": [1], "item": ["x"], "plays": [1], "views": [2]}), "could be 'plays', 'views'"),
        (np.array([[3, 17], [4, 12]]), "grid of 0 and 1"),
        (pd.DataFrame(np.eye(2), index=["a", "a"]), "a different user"),
        (sparse.csr_array([[np.inf]]), "infinite"),
        ([(1, 2)], "got list"),
    ],
)
def test_bad_events_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        fit(data, implicit=True)


def test_events_have_no_intervals_and_no_ratings_to_rank_by(clicked, pairs):
    for call in (clicked.predict_interval, clicked.predict_proba):
        with pytest.raises(InputError, match="no ratings"):
            call(1, "film 1")
    with pytest.raises(InputError, match="needs ratings"):
        fit(pairs, rank_by="rating")


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=12))
def test_any_few_events_give_every_user_every_unseen_item(events):
    frame = pd.DataFrame(events, columns=["user", "item", "time"])
    lists, seen = fit(frame).recommend_all(-1, True), frame.drop_duplicates(["user", "item"])
    assert len(lists) == frame.user.nunique() * frame.item.nunique() - len(seen)


def test_a_wide_catalogue_takes_little_memory():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame({"user": rng.integers(150, size=20_000), "item": np.arange(20_000)})
    tracemalloc.start()
    listed = fit(wide).recommend(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(listed) == 10
    assert peak < 20_000**2 / 2  # an eighth of items × items in single precision


def test_pickling_and_torchs_settings_change_no_list(clicked, pairs):
    assert pickle.loads(pickle.dumps(clicked)).recommend(7) == clicked.recommend(7)
    with torch.inference_mode(), torch.device("meta"), torch.autocast("cpu"):
        assert fit(pairs).recommend(7) == clicked.recommend(7)


def test_taste_still_counts_where_everyone_meets_the_items_in_one_order():
    """Holding out every user's latest events would hide the newest items from the trial altogether."""
    rng = np.random.default_rng(1)
    own = np.add.outer(np.arange(200), np.arange(120)) % 2 == 0
    users, items = np.nonzero(rng.random(own.shape) < np.where(own, 0.25, 0.04))
    lists = MatrixFormerRecommender().fit(pd.DataFrame({"user": users, "item": items, "time": items})).recommend_all(5)
    assert (lists.user % 2 == lists.item % 2).mean() > 0.7
