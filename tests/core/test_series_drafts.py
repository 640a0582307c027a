"""The drafts for rows in time, against Gaussian conditioning written out in full."""

import numpy as np
import pytest

from mf_core.base import Grid, Timeline
from mf_core.engine.holdout import cells_to_hide, rows_to_fit
from mf_core.engine.weights import weigh, widths
from mf_core.experts.series.coregional import Coregional
from mf_core.experts.series.seasons import Seasons

RATES = np.array([1, 0.3, 0.1, 0.02, 0])


def process():
    """Noise, a rough part, a level and a smooth part over two columns, and their covariance as a formula."""
    rng = np.random.default_rng(0)
    timeline = Timeline(np.sort(rng.uniform(0, 30, (2, 12)).round()).ravel(), np.repeat([0, 1], 12))
    components = np.zeros((1, 9, 2, 2))
    components[0, [0, 2, 5, 6]] = [root @ root.T for root in rng.normal(size=(4, 2, 2))]
    lag = np.abs(timeline.time[:, None] - timeline.time)
    same = timeline.subject[:, None] == timeline.subject
    smooth = (np.exp(-0.3 * lag) - 0.3 * np.exp(-lag)) / 0.7
    kernels = {0: np.eye(24), 2: same * np.exp(-0.3 * lag), 5: same, 6: same * smooth}
    covariance = sum(np.kron(kernel, components[0, number]) for number, kernel in kernels.items())
    return Coregional(np.array([[0, 1]]), RATES, components), timeline, covariance


@pytest.mark.parametrize("past_only", [False, True])
def test_the_smoother_conditions_each_cell_on_the_others(past_only):
    model, timeline, covariance = process()
    rng = np.random.default_rng(1)
    cells = np.where(rng.random(48) < 0.3, np.nan, rng.normal(size=48))
    found = model.predict(cells.reshape(24, 2), timeline, past_only).reshape(2, 48)
    for cell in range(48):
        given = ~np.isnan(cells) & (np.arange(48) != cell) & ((np.arange(48) // 2 <= cell // 2) | (not past_only))
        slopes = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, cell])
        expected = slopes @ cells[given], covariance[cell, cell] - slopes @ covariance[given, cell]
        np.testing.assert_allclose(found[:, cell], expected, atol=1e-3)


def test_simulations_have_the_covariance_of_the_process():
    model, timeline, covariance = process()
    many = Timeline(np.tile(timeline.time, 3000), np.arange(6000).repeat(12))
    draws = model.simulate(many, 2, np.random.default_rng(0)).reshape(3000, 48)
    assert np.abs(np.cov(draws.T) - covariance).max() < 0.1 * covariance.max()


def test_a_long_smooth_series_does_not_gather_rounding_errors():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(3000, 2)).cumsum(0) @ rng.normal(size=(2, 6)) + 0.1 * rng.normal(size=(3000, 6)).cumsum(0)
    truth = (truth - truth.mean(0)) / truth.std(0)
    values, timeline = (
        np.where(rng.random(truth.shape) < 0.2, np.nan, truth),
        Timeline(np.arange(3000.0), np.zeros(3000, int)),
    )
    mean, _ = Coregional.fit(values, timeline, np.arange(6)[None]).predict(values, timeline)
    assert np.abs(mean - truth).max() < 0.3


@pytest.mark.parametrize("period", [7, 12, 50, None])
def test_a_cycle_is_found_only_where_there_is_one(period):
    rng, time = np.random.default_rng(0), np.arange(1000.0)
    cycle = np.sin(2 * np.pi * time / period) if period else 0
    values = (0.1 * rng.normal(size=1000).cumsum() + cycle + 0.1 * rng.normal(size=1000))[:, None]
    assert Seasons.fit(values, Timeline(time, np.zeros(1000, int))).periods.tolist() == ([period] if period else [])


def test_the_trial_hides_runs_like_the_gaps():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    values[100:200, 0] = np.nan
    hidden = cells_to_hide(Grid.of(values), 0)
    assert np.flatnonzero(hidden[:, 0]).tolist() == list(range(480, 580))
    assert 10 < hidden[:, 1].sum() < 60


def test_a_column_seen_only_between_the_fitted_stretches_is_fitted():
    values = np.random.default_rng(0).normal(size=(100_000, 2))
    values[:10_000, 1] = values[10_100:, 1] = np.nan
    rows = rows_to_fit(Grid.of(values))
    assert len(rows) < 13_000
    assert np.isfinite(values[rows, 1]).sum() >= 50


def test_the_stack_finds_each_groups_weights_and_width():
    rng = np.random.default_rng(0)
    offsets, group, run = rng.normal(size=(4000, 2)), np.arange(4000) % 2, np.arange(4000)
    true = np.array([[0.7, 0], [0, 0.3]])
    misses = (offsets * true[group]).sum(1) + 0.3 * rng.normal(size=4000)
    errors = np.vstack([misses, misses - offsets.T])
    np.testing.assert_allclose(weigh(errors, group, run, np.ones((3, 2), bool))[1:].T, true, atol=0.03)
    needed = np.abs(rng.normal(size=4000)) * (1 + group) / 1.645
    np.testing.assert_allclose(widths(needed, group, run, 2, 0.9), [1, 2], rtol=0.06)
