"""The plugin, and the commands on files as people have them."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mf_core.plugins import hookimpl
from mf_core.testing import check_plugin
from mf_recsys import _plugin
from mf_recsys._cli.layout import recognise


@pytest.fixture
def numbered(ratings):
    return ratings.assign(item=ratings.item.str[5:].astype(int), rating=ratings.rating.astype(int), time=881250949)


@pytest.fixture
def file(numbered, tmp_path):
    numbered.to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def printed(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def wide(ratings):
    return ratings.pivot(index="user", columns="item", values="rating").rename_axis(columns=None).reset_index()


def with_designs(*names):
    """The plugin with only these designs. Ratings have no repeats, and events have no gaps for the check to fill."""
    hooks = {name: getattr(_plugin, name) for name in ("mf_adapters", "mf_metrics", "mf_baselines")}
    designs = [design for design in _plugin.mf_designs() if design.name in names]
    return SimpleNamespace(**hooks, mf_designs=hookimpl(lambda: designs))


def test_the_plugin_conforms(ratings):
    few = ratings[:700]
    check_plugin(
        with_designs("future", "entries", "latest"), few.assign(rating=few.rating.mask(few.index < 20), time=few.index)
    )
    check_plugin(with_designs("entries"), wide(few))  # a grid has no times


def test_tables_and_panels_are_not_claimed():
    rng = np.random.default_rng(0)
    panel = pd.DataFrame(
        {"state": np.arange(400) // 20, "year": np.arange(400) % 20, "sales": rng.integers(9, size=400)}
    )
    people = pd.DataFrame(rng.normal(size=(80, 5))).mask(rng.random((80, 5)) < 0.4)
    people.insert(0, "user_id", range(80))
    assert recognise(panel) == recognise(people) == recognise(pd.DataFrame(rng.integers(5, size=(200, 3)))) == 0


@pytest.mark.parametrize(
    ("name", "separator", "header"),
    [("u.data", "\t", ""), ("ratings.dat", "::", ""), ("latest.csv", ",", "userId,movieId,rating,timestamp\n")],
)
def test_the_forms_of_movielens_give_the_same_list(mf, numbered, file, name, separator, header):
    path = file.with_name(name)
    path.write_text(header + "".join(separator.join(map(str, row)) + "\n" for row in numbered.to_numpy()))
    lists = [printed(mf("recommend", source, "--user", 42, "-k", 4, "--model", "draft")) for source in (path, file)]
    pd.testing.assert_frame_equal(*lists)
    assert (lists[0].user.tolist(), (lists[0].item % 2).tolist()) == ([42] * 4, [0] * 4)
    assert "--as ratings" in mf("complete", path).stderr


def test_everyone_a_newcomer_and_chosen_columns(mf, file, numbered):
    assert mf("recommend", file, "-k", 2, "-o", file.with_name("lists.csv")).exit_code == 0
    assert len(pd.read_csv(file.with_name("lists.csv"))) == 240
    assert (printed(mf("recommend", file, "--rated", "1=5", "--rated", "3=5", "-k", 3)).item % 2 == 1).all()
    numbered.set_axis(list("abcd"), axis=1)[list("cdba")].to_csv(file, index=False)
    columns = "--user-column", "a", "--item-column", "b", "--rating-column", "c"
    assert printed(mf("recommend", file, *columns, "--user", 100, "--rank-by", "rating")).rating.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--user", "nobody"], "user 'nobody' has no ratings"),
        (["--rated", "1=high"], "ITEM=RATING"),
        (["--rated", "777=5"], "item '777' has no ratings"),
        (["--rated", "1=5", "--user", "1"], "not both"),
        (["--item-column", "film"], "no column 'film'"),
        (["--similar", "1", "--user", "1"], "for no user"),
        (["--save-trainset"], "needs --save"),
        (["--implicit", "--rank-by", "rating"], "needs ratings"),
        (["--model", "best"], "neither a checkpoint"),
    ],
)
def test_a_mistake_gets_one_line(mf, file, arguments, message):
    result = mf("recommend", file, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]


def test_complete_fills_the_long_and_the_wide_form_alike(mf, ratings, tmp_path):
    long = ratings.assign(rating=ratings.rating.mask(ratings.index < 200))
    long.to_csv(tmp_path / "long.csv", index=False)
    wide(long).to_csv(tmp_path / "wide.csv", index=False)
    filled, grid = (printed(mf("complete", tmp_path / name)) for name in ("long.csv", "wide.csv"))
    assert np.sqrt(np.mean((filled.rating - ratings.rating)[:200] ** 2)) < 0.8
    pd.testing.assert_frame_equal(filled[200:], ratings[200:])
    both = filled.merge(grid.melt("user", var_name="item"))
    np.testing.assert_allclose(both.value, both.rating, atol=1e-3)
    assert grid.notna().all().all()


@pytest.fixture
def clicks(numbered, tmp_path):
    numbered[["user", "item"]].to_csv(tmp_path / "clicks.csv", index=False)
    return tmp_path / "clicks.csv"


def test_pairs_counts_and_a_grid_of_ones_give_the_same_list(mf, clicks):
    pairs = pd.read_csv(clicks)
    pairs.to_csv(bare := clicks.with_name("bare.csv"), index=False, header=False)
    pairs.assign(plays=3).to_csv(counts := clicks.with_name("counts.csv"), index=False)
    pd.crosstab(pairs.user, pairs.item).to_csv(grid := clicks.with_name("grid.csv"))
    expected = printed(mf("recommend", clicks, "--user", 42))
    assert (expected.columns.tolist(), (expected.item % 2).sum()) == (["user", "rank", "item", "score"], 0)
    for arguments in ([bare], [counts], [grid, "--implicit"]):
        pd.testing.assert_frame_equal(printed(mf("recommend", *arguments, "--user", 42)), expected)
    assert "--implicit" in mf("recommend", grid, "--user", 42, "--model", "draft").stderr


@pytest.mark.parametrize("source", ["file", "clicks"])
def test_a_saved_model_answers_as_its_file_does(mf, source, request, tmp_path):
    file, folder = request.getfixturevalue(source), tmp_path / "models"
    saving = mf("recommend", file, "--save", folder, "--save-trainset")
    assert (saving.exit_code, saving.stdout) == (0, "")
    assert sorted(path.suffix for path in folder.glob("*/*")) == [".safetensors", ".trainset"]
    for question in (["--user", 7], ["--rated", "1=5", "--rated", "3=4"], ["--similar", 3]):
        lists = printed(mf("recommend", folder, "-k", 3, *question))
        assert (lists.item % 2).tolist() == [1, 1, 1]
        pd.testing.assert_frame_equal(lists, printed(mf("recommend", file, "-k", 3, *question)))
    assert "is for a new fit" in mf("recommend", folder, "--model", "draft").stderr


def test_later_events_candidates_and_exclusions_come_from_files(mf, clicks, tmp_path):
    texts = {
        "later": "user,item\nzoe,1\nzoe,3\nzoe,5\n7,new\n",
        "own": "user,item\nzoe,2\nzoe,9\nzoe,11\n7,new\n",
        "sold": "item\n11\n",
        "bare": "11\n13\n",
    }
    later, own, sold, bare = (tmp_path / f"{name}.csv" for name in texts)
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    lists = printed(mf("recommend", clicks, "--add", later, "--candidates", own, "--exclude", sold))
    assert lists[["user", "item"]].to_numpy().tolist() == [["zoe", 9], ["zoe", 2]]
    assert "needs a header" in mf("recommend", clicks, "--exclude", bare).stderr
    assert "is the input file" in mf("recommend", clicks, "--exclude", sold, "-o", sold).stderr
