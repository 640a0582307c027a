"""`mf evaluate` on ratings and on events."""

import numpy as np
import pandas as pd
import pytest

from mf_core.plugins import Case, Estimate
from mf_recsys import _plugin, evaluate
from mf_recsys._evaluation.baselines import _climb
from mf_recsys._evaluation.protocol import Listed, Task, at_random, future, future_with_repeats, latest
from mf_recsys._feedback.feedback import Feedback


def scores(case, estimate):
    found = {metric.name: metric.score(case, estimate) for metric in _plugin.mf_metrics()}
    return {name: score for name, score in found.items() if score is not None}


def evaluated(mf, frame, folder, *flags):
    """The last numbers of each printed line, by design and method."""
    frame.to_csv(folder / "in.csv", index=False)
    result = mf("evaluate", folder / "in.csv", *flags)
    assert result.exit_code == 0, result.stderr
    header, _, *lines = result.stdout.splitlines()
    width, table, design = 3 + 5 * ("rmse" in header), {}, None
    for words in map(str.split, lines):
        design = words[0] if words[0] in ("future", "entries", "latest") else design
        table[design, words[-width - 1]] = [np.nan if word == "-" else float(word) for word in words[-width:]]
    return table, result.stderr


def test_the_errors_match_a_worked_example():
    case = Case(Task(None, pd.DataFrame({"user": ["a", "a", "b"]}), None), np.array([1.0, 1, 1]))
    estimate = Estimate(np.array([2.0, 8, 3]), np.array([0, 1, 2]), np.full(3, 9))
    expected = {"rmse per user": 3.5, "mae per user": 3, "rmse pooled": 18**0.5, "mae pooled": 10 / 3}
    assert scores(case, estimate) == pytest.approx(expected | {"90% coverage": 2 / 3})


def test_the_measures_of_lists_match_a_worked_example():
    """Ann has two relevant items and is shown one, third. Bo dislikes his only one. Cy gets no list."""
    train = Feedback(pd.DataFrame({"item": range(8), "rating": 3.0}), implicit=False)
    hidden = pd.DataFrame({"user": ["ann", "ann", "ann", "bo", "cy"], "item": [0, 2, 5, 1, 1]})
    lists = pd.DataFrame({"user": ["ann", "ann", "ann", "bo"], "rank": [1, 2, 3, 1], "item": [0, 1, 2, 1]})
    case = Case(Task(train, hidden, hidden.user.drop_duplicates()), np.array([1.0, 4, 5, 2, 5]))
    expected = {"ndcg@10": 0.5 / (1 + 1 / np.log2(3)) / 2, "recall@10": 1 / 4, "catalogue@10": 3 / 8}
    assert scores(case, Listed(None, lists=lists)) == pytest.approx(expected)


@pytest.mark.parametrize("design", [at_random, latest])
def test_no_pair_is_on_both_sides_of_a_split(walks, design):
    (case,) = design(Feedback(pd.concat([walks, walks]).assign(rating=1.0), True), np.random.default_rng(0))
    assert (len(case.given.pairs), case.given.pairs.merge(case.given.train.rows).empty) == (750, True)
    assert (case.given.pairs.merge(walks).time.min() == 20) == (design is latest)


@pytest.mark.parametrize(
    ("days", "kind", "hidden"), [(200, "dates", 14), (50, "dates", 10), (1000, "dates", 20), (200, "numbers", 20)]
)
def test_the_calendar_is_cut_two_weeks_from_its_end_within_bounds(days, kind, hidden):
    """Each day Ann buys bread, and an item that is new to the shop."""
    day = np.arange(days).repeat(2)
    rows = pd.DataFrame(
        {"user": "ann", "item": np.where(np.arange(2 * days) % 2, day, -1), "rating": 1.0, "time": 86_400.0 * day}
    )
    (new,), (every,) = (
        design(Feedback(rows, True, kind), np.random.default_rng(0)) for design in (future, future_with_repeats)
    )
    assert new.given.pairs.item.tolist() == list(range(days - hidden, days))
    assert sorted(every.given.pairs.item) == [-1, *range(days - hidden, days)]
    assert len(new.given.train.rows) == len(every.given.train.rows) == 2 * (days - hidden)


def test_a_shop_is_judged_by_the_calendar_first_and_alike_from_python(mf, shop, tmp_path):
    peers = ["popularity", "recent", "own-counts", "ease-trend"]
    table = evaluate(shop, baselines=peers)
    assert table.index.unique("design").tolist() == ["future", "future+repeats", "entries", "latest"]
    new, every = (table["ndcg@10"][design] for design in ("future", "future+repeats"))
    assert min(new["matrixformer"], new["recent"], new["ease-trend"]) > 1.5 * new["popularity"]
    assert every["matrixformer"] > every["own-counts"] > 1.5 * every["recent"]
    printed, _ = evaluated(mf, shop, tmp_path, "--design", "future", "--baseline", "recent")
    assert printed["future", "matrixformer"] == pytest.approx(table.loc["future", "matrixformer"].tolist(), abs=1e-3)


def test_tuning_climbs_to_the_best_settings():
    best = _climb({"a": range(9), "b": range(7)}, lambda at: -abs(at["a"] - 8) - abs(at["b"] - 1))
    assert best == {"a": 8, "b": 1}


def test_ratings_are_compared_with_cornac_and_with_rankers(mf, ratings, tmp_path):
    table, said = evaluated(mf, ratings, tmp_path)
    found = {method: row for (_, method), row in table.items()}
    assert list(found) == ["matrixformer", "alone", "mean", "biases", "mf", "pmf", "popularity", "ease", "ials"]
    assert found["matrixformer"][0] < found["biases"][0] < found["mean"][0]
    assert min(found[method][5] for method in ("matrixformer", "ease", "ials")) > 1.3 * found["popularity"][5]
    assert "there are no times" in said


@pytest.mark.parametrize("ones", [{}, {"rating": 1}], ids=["pairs", "ones"])
def test_events_get_the_measures_of_lists_under_both_splits(mf, walks, tmp_path, ones):
    table, _ = evaluated(mf, walks.assign(**ones), tmp_path, "--baseline", "popularity", "--baseline", "ease")
    ndcg = {key: row[0] for key, row in table.items()}
    assert ndcg["entries", "ease"] > 3 * ndcg["entries", "popularity"]
    assert ndcg["latest", "matrixformer"] > 1.5 * ndcg["latest", "ease"]
    assert table["entries", "popularity"][2] < 0.2 < 0.9 < table["entries", "matrixformer"][2]
