"""Users and items that came after the fit, with and without `partial_fit`."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_core.experts.ratings import features
from mf_recsys import MatrixFormerRecommender
from mf_recsys._clicks import ranker


@pytest.fixture(scope="module")
def tailed():
    """Popular items are better liked, and light users are more generous."""
    rng = np.random.default_rng(0)
    fame, zeal = rng.normal(size=250), rng.normal(size=(250, 1))
    users, items = np.nonzero(rng.random((250, 250)) < 0.07 * np.exp(fame + 0.6 * zeal))
    felt = 3 + 0.5 * fame[items] - 0.4 * zeal[users, 0] + rng.normal(0, 0.7, len(users))
    return pd.DataFrame({"user": users, "item": items, "rating": felt})


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(("new", "other"), [("item", "user"), ("user", "item")])
def test_a_stranger_is_predicted_without_bias_and_its_intervals_cover(tailed, new, other):
    errors, plain, inside = [], [], []
    for half in (0, 1):
        old, asked = tailed[tailed[new] % 2 == half], tailed[tailed[new] % 2 != half]
        model = MatrixFormerRecommender("draft").fit(old)
        with pytest.warns(InputWarning, match="typical new"):
            mean, (low, high) = model.predict(asked.user, asked.item), model.predict_interval(asked.user, asked.item)
        errors += list(mean - asked.rating)
        plain += list(asked[other].map(old.groupby(other).rating.mean()).fillna(old.rating.mean()) - asked.rating)
        inside += list(asked.rating.between(low, high))
    assert abs(np.mean(errors)) < 0.1 * tailed.rating.std()
    assert rmse(np.array(errors)) < rmse(np.array(plain))
    assert 0.87 < np.mean(inside) < 0.93


@pytest.mark.parametrize("new", ["user", "item"])
def test_partial_fit_comes_near_a_new_fit_without_solving(tailed, new, monkeypatch):
    fresh, shown = tailed[new] % 5 == 0, np.arange(len(tailed)) % 2 == 0
    old, later, asked = tailed[~fresh], tailed[fresh & shown], tailed[fresh & ~shown]
    asked = asked[asked.user.isin(old.user if new == "item" else later.user)]
    asked = asked[asked.item.isin(later.item if new == "item" else old.item)]
    model, whole = (MatrixFormerRecommender().fit(rows) for rows in (old, pd.concat([old, later])))
    with pytest.warns(InputWarning, match="typical new"):
        before = rmse(model.predict(asked.user, asked.item) - asked.rating)
    monkeypatch.setattr(features, "fit_factors", None)
    model.partial_fit(later.assign(rating=later.rating.clip(model.min_rating, model.max_rating)))
    after, best = (rmse(fit.predict(asked.user, asked.item) - asked.rating) for fit in (model, whole))
    assert after < min(0.97 * before, 1.06 * best)


def test_a_changed_rating_replaces_the_old_one_and_moves_the_user(model, train):
    model, own = copy.deepcopy(model), train[train.user == 7]
    before = model.predict(7, own.item).mean()
    assert model.partial_fit(own.assign(rating=1)).predict(7, own.item).mean() < before - 1
    assert model.train_set.num_ratings == len(train)
    with pytest.warns(InputWarning, match="from 1 to 5"):
        model.partial_fit(own[:1].assign(rating=-3))
    assert model.predict(8, own.item[:1]) > 1


def test_new_events_reach_the_lists_without_solving(clicked, monkeypatch):
    model = copy.deepcopy(clicked)
    monkeypatch.setattr(ranker, "fit_signals", None)
    first, history = model.recommend(7)[0], ["film 1", "film 3", "film 5"]
    model.partial_fit(pd.DataFrame({"user": [7, "zoe", "zoe", "zoe"], "item": [first, *history]}))
    assert first not in model.recommend(7, -1)
    assert model.recommend("zoe") == model.recommend_new(history)
    model.partial_fit(pd.DataFrame({"user": range(0, 80, 2), "item": "opera"}))
    even, odd = (model.recommend_all(users=range(start, 120, 2)).item.eq("opera").sum() for start in (80, 81))
    assert even > 12 > 2 > odd
    assert all(int(item[5:]) % 2 == 0 for item in model.similar_items("opera", 5).item)
    assert (model.user_ids[:-1], model.item_ids[-1]) == (clicked.user_ids, "opera")


@pytest.mark.parametrize(("first", "follows"), [(25, True), (None, True), (-20, False)])
def test_added_events_count_from_their_times_or_else_as_the_newest(walks, first, follows):
    start = (walks.item[24] + 60) % 200
    later = pd.DataFrame({"user": 0, "item": (start + np.arange(0, 12, 2)) % 200})
    model = MatrixFormerRecommender().fit(walks)
    model.partial_fit(later if first is None else later.assign(time=first + np.arange(6)))
    assert (model.recommend(0, 1, True)[0] - (start if follows else walks.item[24])) % 200 < 20


def test_an_older_rating_does_not_replace_a_newer_one(train):
    model, own = MatrixFormerRecommender("draft").fit(train.assign(time=9)), train[train.user == 7]
    before = model.predict(7, own.item)
    np.testing.assert_allclose(model.partial_fit(own.assign(rating=1, time=5)).predict(7, own.item), before)
    assert model.partial_fit(own.assign(rating=1, time=9)).predict(7, own.item).mean() < before.mean() - 1


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "rating"]], ids=["events", "ratings"])
def test_enough_new_rows_bring_a_new_fit(train, columns, tmp_path):
    rows, model = train[columns], MatrixFormerRecommender("draft")
    model.partial_fit(rows[:1000]).partial_fit(rows[1000:1150])
    users, whole = model.user_ids, MatrixFormerRecommender("draft").fit(rows[:1151]).recommend_all(3)
    assert not model.recommend_all(3).item.equals(
        MatrixFormerRecommender("draft").fit(rows[:1150]).recommend_all(3).item
    )
    model = MatrixFormerRecommender.load(model.save(tmp_path))
    with pytest.raises(InputError, match="convert the ids"):
        model.partial_fit(rows[1150:1151].astype({"user": str}))
    pd.testing.assert_frame_equal(model.partial_fit(rows[1150:1151]).recommend_all(3), whole)
    assert model.user_ids[: len(users)] == users


def test_threads_can_list_and_update_at_once(pairs):
    model = MatrixFormerRecommender().fit(pairs[:100])
    batches = [pd.DataFrame({"user": [new], "item": [f"new {new}"]}) for new in range(1000, 1024)]
    user, usual = model.user_ids[0], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            updates = [pool.submit(model.partial_fit, batch) for batch in batches]
            while not all(update.done() for update in updates):
                assert (len(model.recommend(user, 5)), len(model.rank(0)[0]) > 5) == (5, True)
    finally:
        sys.setswitchinterval(usual)
    assert [update.exception() for update in updates] == [None] * 24
    assert set(range(1000, 1024)) < set(model.user_ids)


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "rating"]], ids=["events", "ratings"])
def test_batches_add_up_and_are_saved(train, held, columns, tmp_path):
    later = pd.concat([held[:60], pd.DataFrame({"user": [999, 3], "item": ["film 1", "opera"], "rating": 5})])[columns]
    at_once, in_turn = (MatrixFormerRecommender("draft").partial_fit(train[columns]) for _ in range(2))
    expected = at_once.partial_fit(later).recommend_all(3)
    in_turn.partial_fit(later[:30]).partial_fit(later[:0]).partial_fit(later[30:])
    pd.testing.assert_frame_equal(in_turn.recommend_all(3), expected)
    loaded = MatrixFormerRecommender.load(in_turn.save(tmp_path))
    pd.testing.assert_frame_equal(loaded.recommend_all(3), expected)
    assert (loaded.user_ids, loaded.item_ids) == (in_turn.user_ids, in_turn.item_ids)


def test_a_bad_batch_changes_nothing(model, held):
    before = model.recommend(7)
    with pytest.raises(InputError, match="the new rows have none"):
        model.partial_fit(held[["user", "item"]])
    with pytest.raises(InputError, match="convert the ids"):
        model.partial_fit(held.astype({"user": str}))
    assert model.recommend(7) == before
