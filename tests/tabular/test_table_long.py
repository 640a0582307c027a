"""Long tables: the experts that learn from every row. The right answers are those of the generating model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeClassifier

from mf_tabular import MatrixFormerImputer
from mf_tabular._experts import autoencoder, learner, trees
from mf_tabular._experts.forest import Forest

ROWS = 9000


def make(rows, seed):
    """`price` needs all 60 `store`s, `region` follows from the store, and `noisy` is noisier where `x` is positive."""
    rng = np.random.default_rng(seed)
    store, x = rng.integers(60, size=rows), rng.normal(size=rows)
    return pd.DataFrame(
        {
            "x": x,
            "store": [f"s{number}" for number in store],
            "price": 100 + 10 * np.random.default_rng(99).permutation(60)[store] + rng.normal(size=rows),
            "region": np.array(["north", "south", "west"])[store % 3],
            "noisy": np.sin(2 * x) + np.where(x > 0, 1, 0.1) * rng.normal(size=rows),
            "sale": rng.random(rows) < np.where(x > 0, 0.8, 0.3),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    """On a table with no gaps, and under a caller's `inference_mode`."""
    with torch.inference_mode():
        return MatrixFormerImputer().fit(make(ROWS, 0))


@pytest.fixture(scope="module")
def new():
    return make(1500, 1)


def without(table, *columns):
    return table.mask(np.broadcast_to(table.columns.isin(columns), table.shape))


def test_every_label_counts_however_many_there_are(fitted, new):
    assert (fitted.transform(without(new, "price")).price - new.price).abs().mean() < 10  # one step of 60
    assert (fitted.transform(without(new, "store")).store == new.store).mean() > 0.95
    assert (fitted.transform(without(new, "region")).region == new.region).mean() > 0.99


def test_intervals_follow_the_noise(fitted, new):
    low, high = (end.noisy for end in fitted.predict_interval(without(new, "noisy")))
    inside, width = new.noisy.between(low, high), high - low
    loud, quiet = new.x > 0.3, new.x < -0.3
    assert 0.84 < inside[loud].mean() < 0.96
    assert inside[quiet].mean() > 0.84
    assert width[loud].median() == pytest.approx(3.29, rel=0.2)
    assert width[quiet].median() < width[loud].median() / 5  # a tenth, were the mean known exactly


@pytest.mark.parametrize("gone", [("price", "store"), ("price", "store", "region", "x", "noisy", "sale")])
def test_intervals_widen_for_gaps_that_the_fit_never_saw(fitted, new, gone):
    low, high = (end.price for end in fitted.predict_interval(without(new, *gone)))
    assert new.price.between(low, high).mean() > 0.8


def test_probabilities_are_the_true_ones(fitted, new):
    chances = fitted.predict_probabilities(without(new, "sale"))["sale"][True]
    assert np.abs(chances - np.where(new.x > 0, 0.8, 0.3)).mean() < 0.07  # the overall share is 0.25 away


def test_a_row_is_answered_alone_as_in_company(fitted, new):
    rows = without(new, "noisy", "region")
    pd.testing.assert_frame_equal(fitted.transform(rows[7:8]), fitted.transform(rows)[7:8], atol=1e-6)


def test_a_saved_fit_does_not_learn_again(fitted, new, monkeypatch):
    rows = without(new[:50], "noisy", "store", "sale")
    stored = pickle.dumps(fitted)
    assert b"sklearn.ensemble" not in stored
    monkeypatch.setattr(trees.Forest, "of", lambda *_: pytest.fail("trees were grown again"))
    monkeypatch.setattr(autoencoder, "orthogonalised", lambda *_, **__: pytest.fail("the network was trained again"))
    pd.testing.assert_frame_equal(pickle.loads(stored).transform(rows), fitted.transform(rows))


def test_draws_keep_a_rows_gaps_together(fitted, new):
    (drawn,) = fitted.sample(without(new[:250], "store", "region", "price"), 1)
    assert (drawn.region == np.array(["north", "south", "west"])[drawn.store.str[1:].astype(int) % 3]).mean() > 0.9
    assert drawn.price.std() == pytest.approx(new.price.std(), rel=0.1)


def test_rare_constant_and_common_columns_in_any_order_of_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=7500)
    truth = pd.DataFrame({"x": x, "square": x**2, "rare": 3 * x, "one": 1.0, "word": "a"})
    table = truth.mask(rng.random(truth.shape) < [0, 0.1, 0.995, 0.3, 0.3])
    filled = MatrixFormerImputer("draft").fit_transform(table)
    assert (filled.square - truth.square)[table.square.isna()].abs().mean() < 0.1
    assert (filled.rare - truth.rare).abs().mean() < 0.4
    pd.testing.assert_frame_equal(filled[["one", "word"]], truth[["one", "word"]])
    pd.testing.assert_frame_equal(MatrixFormerImputer("draft").fit_transform(table[::-1])[::-1], filled, atol=1e-3)


@pytest.fixture
def quick(monkeypatch):
    """Tables of a few hundred rows count as long."""
    monkeypatch.setattr(learner, "LEAST_CELLS", 300)
    monkeypatch.setattr(trees, "LONG_COLUMN", 300)
    return MatrixFormerImputer()


def test_a_line_is_followed_beyond_the_observed_cells(quick):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1500)
    table = pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=1500)})
    filled = quick.fit_transform(table.assign(y=table.y.mask(x > 7)))
    assert np.abs(filled.y - 3 * x)[x > 7].max() < 1


def test_a_tight_relation_is_resolved(quick):
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 1500, 2000)
    table = pd.DataFrame({"start": start, "end": start + rng.uniform(1, 5, 2000), "x": rng.normal(size=2000)})
    filled = quick.fit_transform(table.assign(end=table.end.mask(table.index < 200)))
    assert np.std((filled.end - table.end)[:200]) < 1.3 * np.std(table.end - start)


def test_intervals_follow_a_rows_size_under_a_heavy_tail(quick):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        np.exp(1.2 * rng.normal(size=(5000, 1)) + 0.3 * rng.normal(size=(5000, 2))), columns=["a", "b"]
    )
    given = table.assign(b=table.b.mask(table.index < 1200))
    low, high = (end.b for end in quick.fit(given).predict_interval(given[:1200]))
    asked = table[:1200]
    assert asked.b.between(low, high).groupby(pd.qcut(asked.a, 4), observed=True).mean().between(0.8, 0.98).all()


def test_a_number_that_determines_one_of_dozens_of_labels_is_read(quick):
    rng = np.random.default_rng(0)
    route = rng.integers(50, size=1500)
    table = pd.DataFrame(
        {"miles": rng.uniform(100, 3000, 50)[route], "x": rng.normal(size=1500), "to": route.astype(str)}
    )
    table["to"] = "airport " + table.to
    filled = quick.fit_transform(table.assign(to=table.to.mask(table.index < 200)))
    assert (filled.to == table.to)[:200].mean() > 0.97


def test_copied_extra_trees_vote_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(400, 3)).round(2).astype(np.float32)
    labels = 2.0 * np.digitize(inputs[:, 0] + inputs[:, 1], [-1, 0, 1])
    inputs[rng.random(inputs.shape) < 0.1] = np.nan
    voters = [ExtraTreeClassifier(random_state=seed).fit(inputs[:300], labels[:300]) for seed in range(3)]
    np.testing.assert_array_equal(Forest.of_voters(voters)(inputs).T, [voter.predict(inputs) for voter in voters])


def test_a_short_table_grows_no_trees(monkeypatch):
    monkeypatch.setattr(trees.Trees, "learn", lambda *_: pytest.fail("trees were grown"))
    assert MatrixFormerImputer("draft").fit(make(300, 0)).transform(without(make(5, 1), "x")).notna().all(axis=None)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_forest_predicts_as_scikit_learn_does(classes):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(600, 3)).round(1)
    target = inputs[:, 0] * inputs[:, 1]
    inputs[rng.random(inputs.shape) < [0.2, 0.2, 0]] = np.nan
    if classes:
        booster = HistGradientBoostingClassifier(max_iter=8).fit(inputs, pd.qcut(target, classes, labels=False))
    else:
        booster = HistGradientBoostingRegressor(max_iter=8).fit(inputs, target)
    inputs[:50, 2] = np.nan
    expected = booster.decision_function(inputs) if classes else booster.predict(inputs)
    np.testing.assert_allclose(Forest.of(booster)(inputs), expected.reshape(600, -1), atol=1e-12)
