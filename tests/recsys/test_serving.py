"""Scores, candidates, exclusions, similar items, vectors, and Cornac's server."""

import json
import os
import pickle
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import cornac
import numpy as np
import pytest

from mf_core import InputError, InputWarning
from mf_recsys import MatrixFormerRecommender
from mf_recsys._clicks import ranker

SERVE = """
import sys
from werkzeug.serving import make_server
sys.stdout, out = sys.stderr, sys.stdout
from cornac.serving.app import app
server = make_server("127.0.0.1", 0, app)
print(server.port, file=out, flush=True)
server.serve_forever()
"""


@pytest.fixture(params=["model", "clicked"])
def fitted(request):
    return request.getfixturevalue(request.param)


def films(*numbers):
    return [f"film {number}" for number in numbers]


def by_user(lists):
    return lists.groupby("user").item.agg(set).to_dict()


def test_the_score_falls_with_rank(fitted):
    assert fitted.recommend_all(-1, users=[0]).score.is_monotonic_decreasing


def test_each_user_has_their_own_candidates(fitted):
    own = {1: films(30, 40), 2: films(50, 60, 60), 3: []}
    assert by_user(fitted.recommend_all(5, False, items=own)) == {1: set(own[1]), 2: set(own[2])}
    assert by_user(fitted.recommend_all(5, False, users=[2], items=own, exclude={2: "film 50"})) == {2: {"film 60"}}
    with pytest.warns(InputWarning, match="'opera'.*not ranked"):
        assert fitted.recommend(1, 5, False, items={1: ["opera", "film 1"]}) == ["film 1"]
    with pytest.raises(InputError, match="no candidates for user 4"):
        fitted.recommend_all(users=[1, 4], items=own)
    with pytest.raises(InputError, match="convert the ids"):
        fitted.recommend_all(exclude={"1": films(30)})


def test_excluded_items_make_way_for_the_next(fitted):
    best, new = fitted.recommend(7, 6), fitted.recommend_new({"film 1": 5}, 3)
    assert fitted.recommend(7, 4, exclude=[*best[:2], "opera"]) == best[2:]
    assert fitted.recommend_new({"film 1": 5}, 2, exclude=new[:1]) == new[1:]
    lists = fitted.recommend_all(4, users=[7, 9], exclude={7: best[:2]})
    assert by_user(lists) == {7: set(best[2:]), 9: set(fitted.recommend(9, 4))}


def test_similar_items_share_an_audience(fitted):
    similar = fitted.similar_items("film 3", 8)
    assert (similar.columns.tolist(), similar["rank"].tolist()) == (["rank", "item", "score"], [*range(1, 9)])
    assert set(similar.item) < set(films(1, *range(5, 90, 2)))
    assert len(fitted.similar_items("film 3", -1)) == 89
    assert fitted.similar_items("film 3", 7, exclude=similar.item[:1]).item.tolist() == similar.item[1:].tolist()
    with pytest.raises(InputError, match="'opera' has no"):
        fitted.similar_items("opera")


class ExactSearch(cornac.models.ann.recom_ann_base.BaseANN):
    def knn_query(self, query, k):
        products = query @ self.item_vectors.T
        return np.argsort(-products)[:, :k], np.sort(-products)[:, :k]


@pytest.mark.parametrize(("rank_by", "columns"), [("appeal", 2), ("appeal", 3), ("rating", 3)])
def test_cornacs_nearest_neighbour_search_finds_the_lists(train, rank_by, columns):
    model = MatrixFormerRecommender("draft", rank_by=rank_by).fit(train.iloc[:, :columns])
    search = ExactSearch(model)
    search.build_index()
    found = [
        set(search.recommend(str(user), 20)) & set(model.recommend(user, 5, False)) for user in model.user_ids[:20]
    ]
    assert np.mean(list(map(len, found))) > 4


def test_a_saved_ranker_is_not_fitted_again(fitted, tmp_path, monkeypatch):
    path = fitted.save(tmp_path)
    monkeypatch.setattr(ranker, "fit_signals", None)
    loaded = MatrixFormerRecommender.load(tmp_path)
    assert (loaded.recommend(7), loaded.load_from) == (fitted.recommend(7), path)
    assert len(list(tmp_path.glob("*/*"))) == 1


def test_the_saved_dataset_holds_the_ratings(model, train, tmp_path):
    data = pickle.loads(Path(model.save(tmp_path, save_trainset=True) + ".trainset").read_bytes())
    triples = {(data.user_ids[u], data.item_ids[i], rating) for u, i, rating in zip(*data.uir_tuple, strict=True)}
    assert triples == set(train.itertuples(index=False, name=None))


@pytest.mark.parametrize("verbose", [False, True])
def test_it_speaks_only_if_verbose(pairs, tmp_path, capsys, verbose):
    path = MatrixFormerRecommender(verbose=verbose).clone().fit(pairs).save(tmp_path)
    said = capsys.readouterr().out
    assert ("120 users, 90 items" in said, path in said, bool(said)) == (verbose,) * 3


def test_torch_is_loaded_before_cornac():
    code = """
import os, sys
class Watch:
    def find_spec(name, *_):
        if name in ("torch", "cornac"):
            print(name, flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch)
from mf_recsys import MatrixFormerRecommender
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "torch\n"


def test_cornacs_server_answers_from_a_saved_model(model, tmp_path):
    saved = {"MODEL_PATH": model.save(tmp_path, True), "MODEL_CLASS": "mf_recsys.MatrixFormerRecommender"}
    command = [sys.executable, "-c", "import torch" + SERVE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | saved, cwd=tmp_path) as server:
        try:
            connection = HTTPConnection("127.0.0.1", int(server.stdout.readline()), timeout=60)
            for seen in (True, False):
                connection.request("GET", f"/recommend?uid=7&k=3&remove_seen={seen}")
                assert json.load(connection.getresponse())["recommendations"] == model.recommend(7, 3, seen)
                connection.close()
            connection.request("POST", "/feedback?uid=7&iid=film%203&rating=4")
            connection.getresponse().read()
            connection.request("POST", "/evaluate", '{"metrics": ["MAE()"]}', {"Content-Type": "application/json"})
            error = json.load(connection.getresponse())["result"]["MAE"]
            connection.close()
            assert error == pytest.approx(abs(model.predict(7, "film 3")[0] - 4), abs=1e-4)
        finally:
            server.kill()


def test_what_a_user_disliked_is_not_listed_even_if_seen_items_are(model, train):
    disliked = train[train.rating < train.rating.mean()]
    assert model.recommend_all(5, remove_seen=False).merge(disliked, on=["user", "item"]).empty
