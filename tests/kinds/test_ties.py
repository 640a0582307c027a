"""Tied and repeated rows count in proportion, whatever their order."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from mf_causal import estimate_att
from mf_core import InputWarning, complete
from mf_core.plugins import Adapter, hookimpl
from mf_llmeval import backtest, predict_scores
from mf_recsys import MatrixFormerRecommender

seeds = st.integers(0, 999)
few = settings(max_examples=4)


@few
@given(seeds, st.integers(2, 6))
def test_repeating_every_row_changes_neither_fills_nor_spreads(data, seed, times):
    _, cells = data.table(seed=seed)
    once, repeated = complete(cells), complete(cells.repeat(times, 0))
    np.testing.assert_allclose(repeated.values[::times], once.values, atol=1e-3)
    np.testing.assert_allclose(repeated.std[::times], once.std, atol=1e-3)


def test_intervals_cover_in_a_resampled_table(data):
    truth, cells = data.table(300, 5)
    rows = np.random.default_rng(0).integers(300, size=900)
    low, high = complete(cells[rows]).interval(0.9)
    assert 0.85 < ((low <= truth[rows]) & (truth[rows] <= high))[np.isnan(cells[rows])].mean() < 0.96


@settings(max_examples=3)
@given(seeds, st.sampled_from([(1.8,), (-0.5, 1.5), (-1, 0, 2)]))
def test_a_long_table_of_few_levels_is_filled_without_bias_in_any_order(seed, cuts):
    rng = np.random.default_rng(seed)
    truth = np.digitize(rng.normal(size=(6000, 1)) + rng.normal(size=(6000, 3)), cuts).astype(float)
    cells = np.where(rng.random(truth.shape) < 0.1, np.nan, truth)
    filled, order = complete(cells, model="draft", seed=seed).values, rng.permutation(6000)
    errors = (filled - truth)[np.isnan(cells)]
    assert abs(errors.mean()) < 4 * errors.std() / len(errors) ** 0.5
    np.testing.assert_allclose(complete(cells[order], model="draft", seed=seed).values, filled[order], atol=1e-3)


def binary_panel(seed, units):
    rng = np.random.default_rng(seed)
    outcomes = (rng.normal(size=(units, 1)) + rng.normal(size=(units, 5)) > 1.2) * 1.0
    treated = np.zeros(outcomes.shape, bool)
    treated[: units // 2, 3:] = True
    return outcomes, treated


def did(outcomes, treated):
    """The estimate and its standard error, from each unit's change."""
    change, chosen = outcomes[:, 3:].mean(1) - outcomes[:, :3].mean(1), treated.any(1)
    parts = change[chosen], change[~chosen]
    return parts[0].mean() - parts[1].mean(), sum(part.var() / len(part) for part in parts) ** 0.5


def test_a_binary_outcome_of_many_units_gives_what_did_gives():
    outcomes, treated = binary_panel(0, 4000)
    effect, error = did(outcomes, treated)
    assert estimate_att(outcomes, treated, inference=None).att == pytest.approx(effect, abs=2.5 * error)


def test_the_jackknife_of_tied_units_is_of_the_right_size_in_any_order():
    outcomes, treated = binary_panel(1, 300)
    order = np.random.default_rng(0).permutation(300)
    plain, shuffled = (estimate_att(outcomes[o], treated[o], model="draft") for o in (np.arange(300), order))
    assert 0.6 < plain.se / did(outcomes, treated)[1] < 1.5
    assert (shuffled.att, shuffled.se) == pytest.approx((plain.att, plain.se), abs=1e-4)


@few
@given(seeds)
def test_repeating_or_rounding_a_panel_keeps_its_effect(data, seed):
    outcomes, treated = data.panel(seed)
    plain = estimate_att(outcomes, treated, model="draft")
    with pytest.warns(InputWarning, match="60 units repeat another's outcomes"):
        repeated = estimate_att(outcomes.repeat(3, 0), treated.repeat(3, 0), model="draft", inference=None)
    assert repeated.att == pytest.approx(plain.att, abs=1e-3)
    rounded = estimate_att((outcomes / 2).round() * 2, treated, model="draft", inference=None)
    assert rounded.att == pytest.approx(plain.att, abs=2 * plain.se)


@pytest.mark.filterwarnings("ignore:.*replaced by a later rating")
def test_repeating_ratings_or_models_keeps_the_predictions(data):
    ratings, scores = data.ratings(), data.scores()
    once, twice = (MatrixFormerRecommender("draft").fit(pd.concat([ratings] * n)) for n in (1, 2))
    np.testing.assert_allclose(twice.predict(0, range(30)), once.predict(0, range(30)))
    once, thrice = (predict_scores(pd.concat([scores] * n), {"t0": 55}).interval(0.9) for n in (1, 3))
    np.testing.assert_allclose(thrice, once, atol=0.5)


def test_a_backtests_folds_ignore_the_order_of_the_models(data):
    scores = data.scores()
    first, second = (backtest(rows, 2, model="draft").table for rows in (scores, scores[::-1]))
    pd.testing.assert_frame_equal(first, second, atol=1e-4)


def test_a_streams_sample_is_in_proportion_and_ignores_the_order(mf, tmp_path):
    samples = []

    def fit(sample, *_):
        samples.append(sample.sort_values(["kind", "x"], ignore_index=True))
        return lambda chunk: chunk

    adapter = Adapter("spy", "a spy's table", lambda _: 1.0, None, None, None, stream=fit)
    plugins = {"spy": SimpleNamespace(mf_adapters=hookimpl(lambda: [adapter]))}
    kind = np.repeat([0, 1, 2], [30_000, 6000, 4000])
    frame = pd.DataFrame({"kind": kind, "x": (kind == 2) * np.arange(len(kind))})
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        rows.to_parquet(tmp_path / "in.parquet", index=False)
        mf("complete", tmp_path / "in.parquet", "--stream", "-o", tmp_path / "out.parquet", plugins=plugins)
    pd.testing.assert_frame_equal(*samples)
    assert samples[0].kind.value_counts(normalize=True).tolist() == pytest.approx([0.75, 0.15, 0.1], abs=0.005)
