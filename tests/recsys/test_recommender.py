"""The recommender, in the caller's own ids."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch

from mf_core import InputError, InputWarning, Network, NetworkConfig
from mf_core.engine import Model, blend
from mf_core.experts.paper import PaperExpert
from mf_core.network import Checkpoint, save_checkpoint
from mf_recsys import MatrixFormerRecommender


def frame(*triples):
    return pd.DataFrame(triples, columns=["user", "item", "rating"])


def parity(items):
    return np.mean([int(item.split()[1]) % 2 for item in items])


def rmse(model, held):
    return np.sqrt(np.mean((model.predict(held.user, held.item) - held.rating) ** 2))


def plain_network(seed):
    torch.manual_seed(seed)
    return Network(NetworkConfig(width=8, blocks=1, heads=1, hidden=8, border=1, bins=8))


@pytest.mark.parametrize(("name", "limit"), [("compact", 0.75), ("recsys", 0.75), ("draft", 0.75), ("impute", 0.95)])
def test_it_comes_near_the_noise(name, limit, train, held):
    model = MatrixFormerRecommender(name).fit(train)
    assert 0.6 < rmse(model, held) < limit < held.rating.std()
    assert sum(model.weights.values()) == 1


def test_intervals_and_probabilities_are_calibrated(model, held):
    low, high = model.predict_interval(held.user, held.item, 0.8)
    assert 0.72 < np.mean((low <= held.rating) & (held.rating <= high)) < 0.9
    assert 1 <= low.min() < high.max() <= 5
    chances = model.predict_proba(held.user, held.item)
    assert chances.columns.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(chances.mean(), held.rating.value_counts(normalize=True).sort_index(), atol=0.05)
    np.testing.assert_allclose(chances @ chances.columns, model.predict(held.user, held.item), atol=0.2)


def test_a_pair_does_not_depend_on_the_others_asked(model, held):
    together = model.predict(held.user, held.item)
    singly = [model.predict(user, item)[0] for user, item in zip(held.user[:5], held.item[:5], strict=True)]
    np.testing.assert_allclose(singly, together[:5], atol=1e-5)
    np.testing.assert_allclose(model.predict(held.user[0], [held.item[0]] * 2), together[[0, 0]], atol=1e-5)
    assert model.predict([], []).shape == (0,)


def test_order_and_units_change_nothing_and_the_input_is_untouched(model, train, held):
    moved = train.iloc[::-1].assign(rating=train.rating * 20 - 7)
    before = moved.copy()
    predicted = MatrixFormerRecommender().fit(moved).predict(held.user, held.item)
    np.testing.assert_allclose((predicted + 7) / 20, model.predict(held.user, held.item), atol=1e-4)
    pd.testing.assert_frame_equal(moved, before)


def test_lists_follow_taste_and_leave_out_what_was_seen(model, train):
    lists = model.recommend_all(5)
    assert lists.columns.tolist() == ["user", "rank", "item", "rating", "score"]
    assert len(lists) == 600
    assert lists.merge(train, on=["user", "item"]).empty
    assert parity(lists.item[lists.user % 2 == 0]) < 0.05 < 0.95 < parity(lists.item[lists.user % 2 == 1])
    assert model.recommend(7, k=5) == lists.item[lists.user == 7].tolist()
    np.testing.assert_allclose(lists.rating, model.predict(lists.user, lists.item), atol=1e-5)
    assert len(model.recommend(7, k=-1, remove_seen=False)) == 90


def test_the_shortlist_finds_the_best_predicted_ratings(train):
    model, items = MatrixFormerRecommender(rank_by="rating").fit(train), train.item.unique()
    assert model.recommend(3, 5, remove_seen=False) == list(items[np.argsort(-model.score(model.uid_map[3]))[:5]])


def test_three_candidates_give_those_three(model):
    assert model.recommend(0, 10, False, items=["film 1", "film 2", "film 3"])[0] == "film 2"
    assert len(model.recommend(0, 10, False, items=["film 1", "film 2", "film 3"])) == 3
    assert model.recommend(0, items=[]) == []


def test_a_stranger_gets_a_personal_list_and_changes_nothing(model, held):
    before = model.predict(held.user, held.item)
    odd, even = ({f"film {n}": 5, f"film {n + 2}": 5} for n in (1, 0))
    assert parity(model.recommend_new(even)) < 0.2 < 0.8 < parity(model.recommend_new(odd))
    assert not set(model.recommend_new(odd, k=-1)) & set(odd)
    assert len(model.recommend_new({})) == 10
    np.testing.assert_array_equal(model.predict(held.user, held.item), before)
    with pytest.warns(InputWarning, match="'opera' has no ratings"):
        assert model.recommend_new(odd | {"opera": 1}) == model.recommend_new(odd)
    with pytest.warns(InputWarning, match="from 1 to 5"):
        assert model.recommend_new(odd | {"film 1": 100}) == model.recommend_new(odd)


def test_an_unknown_id_warns_and_falls_back_on_the_known_side(model, train):
    means = train.groupby("item").rating.mean()
    with pytest.warns(InputWarning, match="user 999 has no ratings"):
        assert np.corrcoef(model.predict(999, means.index), means)[0, 1] > 0.8
    means = train.groupby("user").rating.mean()
    with pytest.warns(InputWarning, match="item 'opera' has no ratings"):
        assert np.corrcoef(model.predict(means.index, "opera"), means)[0, 1] > 0.8
    with pytest.warns(InputWarning, match="typical new user"):
        assert len(model.recommend(999)) == 10


def test_an_id_of_the_wrong_type_is_refused(model):
    with pytest.raises(InputError, match=r"type str.*type int"):
        model.predict(["7"], ["film 1"])
    with pytest.raises(InputError, match=r"type int.*type str"):
        MatrixFormerRecommender("draft").fit(frame(("7", "a", 1), ("8", "a", 2))).recommend(7)


def test_the_later_of_two_ratings_counts():
    twice = frame(("a", "x", 2), ("b", "x", 3), ("a", "x", 5))
    for given, kept in ((twice, (3, 5)), (twice.assign(timestamp=[9, 1, 4]), (2, 3))):
        with pytest.warns(InputWarning, match="1 of the ratings were replaced"):
            model = MatrixFormerRecommender("draft").fit(given)
        assert (model.min_rating, model.max_rating) == kept


def test_clicks_warn_and_still_rank(train):
    with pytest.warns(InputWarning, match="implicit feedback"):
        model = MatrixFormerRecommender().fit(train.assign(rating=1))
    assert model.predict(0, "film 1") == 1
    assert parity(model.recommend(1)) > 0.7


@pytest.mark.parametrize("name", ["compact", "impute"])
def test_two_ratings_are_enough(name):
    model = MatrixFormerRecommender(name).fit(frame(("a", "x", 1), ("b", "y", 5)))
    assert 1 <= model.predict("a", "y")[0] <= 5
    assert model.recommend("a") == ["y"]


def test_a_vast_sparse_grid_takes_little_memory():
    rng = np.random.default_rng(0)
    vast = pd.DataFrame(
        {"user": np.arange(12_000), "item": np.arange(12_000) // 2, "rating": rng.integers(1, 6, 12_000)}
    )
    tracemalloc.start()
    listed = MatrixFormerRecommender().fit(vast).recommend(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(listed) == 10
    assert peak < 12_000 * 6_000 * 2  # a quarter of the dense grid
    with pytest.raises(InputError, match="4,000,000 cells, and this one has 72,018,001"):
        MatrixFormerRecommender("impute").fit(vast)


def test_a_small_full_grid_is_a_mixture_of_both_experts(monkeypatch):
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((30, 10)) < 0.8)
    full = pd.DataFrame({"user": users, "item": items, "rating": users % 3 + rng.integers(3, size=len(users))})
    monkeypatch.setattr(blend, "weigh", lambda *evidence: evidence[3] * [[0.75], [0.25]])
    both, general, specialist = (MatrixFormerRecommender(name).fit(full) for name in ("compact", "impute", "recsys"))
    assert both.weights == {"impute": 0.25, "recsys": 0.75}
    np.testing.assert_allclose(both.score(3), 0.25 * general.score(3) + 0.75 * specialist.score(3))
    assert len(both.recommend_new({0: 4}, k=3)) == 3


def test_the_papers_networks_run_from_a_path_and_as_a_pair(train, held, tmp_path):
    save_checkpoint(tmp_path / "plain.safetensors", Checkpoint(plain_network(0), None, []))
    pair = Model(
        {"impute": PaperExpert(plain_network(0)), "recsys": PaperExpert(plain_network(1), two_way=True)},
        as_in_the_paper=True,
    )
    alone, both = (MatrixFormerRecommender(spec).fit(train) for spec in (tmp_path / "plain.safetensors", pair))
    assert alone.weights == {"impute": 1}
    # Untrained, only the recommender expert's recipe knows the users' and items' offsets.
    assert both.weights["recsys"] > 0
    assert rmse(both, held) < rmse(alone, held)
    assert len(both.recommend_new({"film 1": 5})) == 10
    np.testing.assert_allclose(both.predict_proba(0, "film 1").sum(axis=1), 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (frame(), "no ratings"),
        (frame(("a", "x", None)), "no ratings"),
        (frame(("a", "x", 1), (None, "y", 2)), "row 1 has no user"),
        (frame(("a", "x", 1), ("b", "y", "good")), "row 1, column 'rating' holds 'good'"),
        (frame(("a", "x", np.inf)), "infinite"),
        (pd.DataFrame({"user": [1], "item": [2], "a": [3], "b": [4]}), "which column holds the ratings"),
        (np.ones((3, 3)), "expected a DataFrame"),
    ],
)
def test_bad_ratings_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        MatrixFormerRecommender().fit(given)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict([1, 2], ["film 1"] * 3), "pairwise"),
        (lambda model: model.recommend(1, k=0), "k must be"),
        (lambda model: model.predict_interval(1, "film 1", 90), "level"),
        (lambda model: model.recommend_new(["film 1"]), "expected a dict"),
        (lambda model: model.recommend_new({"film 1": "great"}), "'great'"),
        (lambda model: model.clone().predict(1, "film 1"), "not fitted"),
        (lambda model: model.clone({"rank_by": "luck"}).fit(frame((1, 2, 3))), "rank_by"),
    ],
)
def test_bad_questions_are_refused(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)
