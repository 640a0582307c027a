"""The parts of the ranker, against their definitions written out densely."""

import numpy as np
import pytest

from mf_recsys._clicks import products, signals as links
from mf_recsys._clicks.factors import Alternation
from mf_recsys._clicks.signals import fit_ease
from mf_recsys._feedback.log import PERIOD_SHARE, Log


@pytest.fixture
def histories():
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(rng.random((40, 30)) < 0.4)
    return Log.of(rows, columns, rng.uniform(0.5, 2, len(rows)), rng.permutation(len(rows)), (41, 31), True).histories


def test_repeats_are_merged_and_ties_in_time_count_half():
    arrays = [1, 0, 0, 0, 0], [0, 2, 1, 0, 2], [1.0, 2, 3, 4, 5], [9, 7, 3, 3, 1]
    events, ratings = (Log.of(*map(np.array, arrays), (2, 3), counts).histories for counts in (True, False))
    assert (events.values.tolist(), ratings.values.tolist()) == ([4, 3, 7, 1], [4, 3, 2, 1])
    assert events.ages.tolist() == [1.5, 1.5, 0, 0]
    assert (events.earlier.tolist(), events.occasions[:, -1].tolist()) == ([0, 0, 2, 0], [1, 1, 2, 1])
    np.testing.assert_allclose(events.elapsed * PERIOD_SHARE, [2 / 5, 2 / 5, 1 / 5, 0])  # the share that came later


def test_ease_regresses_each_item_on_the_others(histories):
    met = histories.matrix().toarray()
    others = np.delete(met, 4, 1)
    expected = others @ np.linalg.solve(others.T @ others + 5 * np.eye(30), others.T @ met[:, 4])
    np.testing.assert_allclose(
        fit_ease(histories.matrix(), 5, 99).scores(histories.matrix())[:, 4], expected, atol=1e-5
    )


@pytest.mark.parametrize("tile", [7, products.TILE_COLUMNS])
def test_the_factors_solve_the_weighted_least_squares(histories, monkeypatch, tile):
    monkeypatch.setattr(products, "TILE_COLUMNS", tile)
    confidence, fit = histories.matrix(3 * histories.values), Alternation(histories.shape, 0, rank=4)
    factors = fit.run(confidence, 2.0, 150)
    users, items, extra = fit.users.numpy(), fit.items.numpy(), confidence.toarray()
    errors = (1 + extra) * ((extra > 0) - users @ items.T)
    np.testing.assert_allclose(errors @ items, 2 * users, atol=0.02)
    np.testing.assert_allclose(errors.T @ users, 2 * items, atol=0.02)
    np.testing.assert_allclose(factors.scores(confidence), users @ items.T, atol=0.01)
    twin = confidence.copy()  # a new item with the audience of item 29
    twin.indices[twin.indices == 29] = 30
    assert np.corrcoef(factors.with_items(twin, 30).items[30], factors.items[29])[0, 1] > 0.9


def test_links_match_their_sums_and_keep_the_strongest(histories, monkeypatch):
    met, places = histories.matrix().toarray(), histories.places(np.random.default_rng(0))
    audiences, lengths = met.sum(0) + 1, met.sum(1, keepdims=True) + 1
    walks = (met * (audiences * lengths) ** -0.7).T @ (met * audiences**-0.3) * (1 - np.eye(31))
    followers = np.zeros((31, 31))
    for user in range(40):
        own = histories.take(np.array([user]))
        items = own.columns[own.times.argsort()]
        for place, item in enumerate(items):
            followers[item, items[place + 1 : place + 11]] += 1 / (audiences[item] + 9)
    monkeypatch.setattr(links, "BLOCK_LINKS", 300)
    np.testing.assert_allclose(links.fit_neighbours(histories, places).toarray(), walks, atol=1e-6)
    np.testing.assert_allclose(links.fit_followers(histories, places).toarray(), followers, atol=1e-6)
    monkeypatch.setattr(links, "KEPT", 3)
    np.testing.assert_allclose(links.fit_neighbours(histories, places).sum(1), np.sort(walks)[:, -3:].sum(1), atol=1e-6)
