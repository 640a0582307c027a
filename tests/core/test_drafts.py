"""The closed forms against plain loops that really leave things out."""

import numpy as np
import pytest
import torch

from mf_core.base import Grid, Solutions, fit_scaling
from mf_core.experts.general.density import FREEDOM, Density
from mf_core.experts.general.drafts import Drafter
from mf_core.experts.general.kernel import LENGTH, Points, fit_kernels, fit_ridge
from mf_core.experts.general.neighbours import Neighbours
from mf_core.experts.general.temporal import factored_target
from mf_core.gaussian import Rows, condition, fit_gaussian, moments_of
from mf_core.gaussian.conditioning import expected_scatter, inputs_without

GROUPS = [np.arange(5), np.array([0, 1, 1, 1, 2])]


def sample(seed=0, rows=12, rate=0.3):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((5, 5))
    covariance = root @ root.T / 5 + 0.3 * np.eye(5)
    values = rng.multivariate_normal(np.zeros(5), covariance, rows)
    return np.where(rng.random(values.shape) < rate, np.nan, values), covariance


def batch(array):
    return torch.tensor(array)[None]


def siblings(groups):
    return None if len(set(groups)) == len(groups) else batch(groups[:, None] == groups)


def regress(covariance, target, given, row):
    slopes = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, target])
    return slopes @ row[given], covariance[target, target] - slopes @ covariance[given, target]


def others(row, groups, column):
    """What a cell's draft may read: an observed cell's siblings are left out with it."""
    return np.flatnonzero(~np.isnan(row) & (np.isnan(row[column]) | (groups != groups[column])))


@pytest.mark.parametrize("groups", GROUPS)
def test_each_cell_is_conditioned_on_the_rest_of_its_row(groups):
    values, covariance = sample()
    draft = condition(Rows(batch(values)), moments_of(batch(covariance)), siblings(groups))
    for (r, c), _ in np.ndenumerate(values):
        expected = regress(covariance, c, others(values[r], groups, c), values[r])
        assert (draft.mean[0, r, c], draft.variance[0, r, c]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("groups", GROUPS)
def test_a_context_row_is_taken_out_of_the_moments(groups):
    rows = np.c_[sample(rate=0)[0], np.ones(12)]
    moments = (rows.T @ rows + 3 * np.eye(6)) / 15
    draft = condition(Rows(batch(rows[:, :5])), batch(moments), siblings(groups), share=1 / 15)
    for (r, c), _ in np.ndenumerate(rows[:, :5]):
        without = moments - np.outer(rows[r], rows[r]) / 15
        expected = regress(without, c, [*others(rows[r, :5], groups, c), 5], rows[r])
        assert (draft.mean[0, r, c], draft.variance[0, r, c]) == pytest.approx(expected, abs=1e-5)


def test_em_recovers_a_covariance_from_rows_with_gaps():
    values, covariance = sample(rows=8000)
    moments = torch.eye(6).double()[None]
    for _ in range(15):
        moments = expected_scatter(Rows(batch(values)), moments)[0] / len(values)
    np.testing.assert_allclose(moments[0, :5, :5], covariance, atol=0.08)


@pytest.mark.parametrize("groups", GROUPS)
def test_a_regressions_inputs_hold_nothing_of_its_target(groups):
    values, covariance = sample()
    values, moments = batch(values).float(), moments_of(batch(covariance))
    inputs = inputs_without(values, condition(Rows(values), moments, siblings(groups)), siblings(groups))
    for column in range(5):
        blinded = values.masked_fill(batch(groups == groups[column]), torch.nan)
        expected = torch.where(blinded.isnan(), condition(Rows(blinded), moments, None).mean, blinded)
        read = ~values[0, :, column, None].isnan() & torch.tensor(groups != groups[column])
        np.testing.assert_allclose(inputs[0, column][read], expected[0][read], atol=1e-5)


def test_the_kernel_draft_equals_refitting_without_the_row():
    inputs = sample(rate=0)[0]
    outputs, relevance = np.sin(inputs[:, :1]), np.full(5, 0.2)
    points = Points(batch(inputs), batch(np.zeros_like(inputs)))
    _, left_out = fit_ridge(points, batch(outputs), batch(np.full(12, 0.1)), batch(relevance), most=12)
    kernel = np.exp(-np.sqrt((inputs[:, None] - inputs) ** 2 @ relevance + 1e-3) / LENGTH)
    np.fill_diagonal(kernel, 1.1)
    for row in range(12):
        rest = np.delete(np.arange(12), row)
        expected = kernel[row, rest] @ np.linalg.solve(kernel[np.ix_(rest, rest)], outputs[rest])
        assert left_out[0, row].item() == pytest.approx(expected.item())


@pytest.mark.parametrize("groups", GROUPS)
def test_the_density_draft_is_a_mixture_of_the_other_rows_conditionals(groups):
    values, shape = sample()
    centres, own_terms = np.nan_to_num(values), 0.1 * np.random.default_rng(0).standard_normal((12, 5, 2))
    density, whole = Density(batch(centres).float(), batch(~np.isnan(values)), batch(shape), batch(own_terms)), shape
    means = density.predict(batch(values).float(), siblings(groups), own=True)[0, ..., 0]
    for (r, c), _ in np.ndenumerate(values):
        given, shape = others(values[r], groups, c), whole - own_terms[r] @ own_terms[r].T
        bumps = centres[~np.isnan(values[:, c]) & (np.arange(12) != r)]
        unrelated = given[groups[given] != groups[c]]
        offsets = (values[r] - bumps)[:, unrelated]
        distance = np.sum(offsets @ np.linalg.inv(shape[np.ix_(unrelated, unrelated)]) * offsets, 1)
        guesses = [bump[c] + regress(shape, c, given, values[r] - bump)[0] for bump in bumps]
        expected = np.average(guesses, weights=(1 + distance / FREEDOM) ** (-(FREEDOM + len(unrelated)) / 2))
        assert means[r, c] == pytest.approx(expected, abs=1e-4)


def test_in_a_long_table_neither_kernel_pass_reads_a_cells_own_value():
    rng = np.random.default_rng(0)
    inputs = batch(rng.standard_normal((700, 2))).float()
    signal, noise = inputs[..., :1].sin(), 0.3 * batch(rng.standard_normal((700, 1))).float()
    outputs = (signal + noise).masked_fill(batch(rng.random((700, 1)) < 0.2), torch.nan)
    kernels = fit_kernels(
        Points(inputs, 0 * inputs), outputs, torch.ones(1, 700), torch.full((1, 2), 0.5), Solutions(), 384
    )
    errors = kernels.context - signal
    assert errors.square().mean(1).sqrt().max() < 0.2
    assert ((errors * noise).sum(1) / noise.square().sum()).abs().max() < 0.05
    assert kernels.relevance[0, 0] > 0.6


@pytest.mark.parametrize("rows", [60, 600])
def test_a_replicate_is_the_nearest_neighbour_and_a_row_is_not_its_own(rows):
    inputs = batch(np.random.default_rng(0).standard_normal((rows // 2, 8))).float().repeat(1, 2, 1)
    outputs = torch.arange(rows).float()[None, :, None, None].expand(1, rows, 8, 2) / rows
    found = Neighbours(inputs, 0 * inputs, outputs, torch.full((1, 8, 8), 1 / 8)).predict(inputs, own=True)
    twins = outputs[0, :, 0, 0].roll(rows // 2)
    assert np.corrcoef(found[0, :, 0, 0], twins)[0, 1] > 0.9
    np.testing.assert_allclose(found[0, :, 0, 5].exp(), 2e-3, atol=1e-5)  # the least distance is zero


def test_noisy_units_count_for_less():
    values, covariance = sample(rows=400, rate=0.1)
    values[:20] = 10 * np.random.default_rng(0).standard_normal((20, 5))
    identity = torch.eye(5).double()[None]
    plain, robust = (
        fit_gaussian(Rows(batch(values)), moments_of(identity), lambda _: identity, 1, 8, freedom)
        for freedom in (None, 8)
    )

    def miss(gaussian):
        return np.abs(np.corrcoef(gaussian.covariance[0]) - np.corrcoef(covariance)).max()

    assert miss(robust) < miss(plain) / 2
    assert robust.share[0, :20].max() < robust.share[0, 20:].min()


@pytest.mark.parametrize("strength", [0, 1])
def test_a_panel_is_given_a_factor_only_if_it_has_one(strength):
    rng, path = np.random.default_rng(0), np.sin(np.arange(30) * 2.0)
    values = strength * rng.standard_normal((60, 1)) * path + rng.standard_normal((60, 30))
    levelless = np.eye(30) - 1 / 30
    truth = levelless @ (strength * np.outer(path, path) + np.eye(30)) @ levelless
    scatter = values.T @ values / 60
    found = levelless @ factored_target(batch(scatter + 1e3), 60)[0].numpy() @ levelless
    assert np.linalg.norm(found - truth) < 0.9 * np.linalg.norm(levelless @ scatter @ levelless - truth)
    assert np.sum(np.linalg.eigvalsh(found) > 3) == strength


def test_no_draft_of_a_wide_panel_looks_far_better_at_its_own_cells_than_at_gaps():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((8, 50, 40)).cumsum(-1) / 4 + rng.standard_normal((8, 50, 40))
    values = torch.tensor(truth).float()
    values[:, :15, 30:] = torch.nan
    means = Drafter(values, torch.arange(40).clamp(max=30).expand(8, -1), True).context.means.numpy()
    squares = ((means - truth[..., None]) ** 2)[:, :, 30:]
    assert np.sqrt(squares[:, 15:].mean((0, 1, 2)) / squares[:, :15].mean((0, 1, 2))).min() > 0.8


def test_on_noise_no_draft_knows_its_own_cell():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 6)) < 0.3, np.nan, rng.standard_normal((200, 6)))
    means = Drafter(batch(values).float(), batch(np.arange(6)), False).context.means[0].numpy()
    seen = ~np.isnan(values)
    assert np.abs(values[seen] @ means[seen] / np.sum(values[seen] ** 2)).max() < 0.2


@pytest.mark.parametrize("ordered", [False, True])
def test_a_batch_equals_its_members(ordered):
    grids = torch.tensor(np.stack([sample(seed, rows=25)[0] for seed in range(3)])).float()
    groups = torch.arange(5).expand(3, -1)
    together = Drafter(grids, groups, ordered).context.means
    singly = torch.cat([Drafter(grid[None], groups[:1], ordered).context.means for grid in grids])
    np.testing.assert_allclose(together, singly, atol=1e-3)


@pytest.mark.parametrize("ordered", [False, True])
def test_scalings_are_invertible(ordered):
    values = sample(rows=30)[0] * [1, -50, 1e-3, 7, 1] + 1000
    scaling = fit_scaling(Grid.of(values, periods=ordered))
    offset, scale = scaling.affine(values)
    np.testing.assert_allclose(offset + scale * scaling.forward(values), values)


def test_a_kernel_fitted_in_parts_leaves_each_cell_out_and_is_nearly_the_exact_one():
    torch.manual_seed(0)
    inputs = torch.randn(1, 300, 2)
    points, relevance, noise = Points(inputs, 0 * inputs), torch.full((1, 2), 0.5), torch.full((1, 300), 0.06)
    outputs = inputs[..., :1].sin() + 0.1 * torch.randn(1, 300, 1)
    _, exact = fit_ridge(points, outputs, noise, relevance, most=300)
    _, parts = fit_ridge(points, outputs, noise, relevance, most=100)
    assert (parts - outputs).std() < 1.15 * (exact - outputs).std()
    outputs[0, 7] += 50
    torch.testing.assert_close(
        fit_ridge(points, outputs, noise, relevance, 100)[1][0, 7], parts[0, 7], atol=1e-3, rtol=0
    )


def test_a_kernel_in_uneven_parts_is_the_mean_of_each_parts_own_ridge():
    torch.manual_seed(0)
    inputs, outputs = torch.randn(2, 3, 23, 2)
    noise = torch.full((3, 23), 0.3).masked_fill(torch.arange(23) >= torch.tensor([[23], [7], [0]]), torch.inf)
    ridge, _ = fit_ridge(Points(inputs, 0 * inputs), outputs, noise, torch.full((3, 2), 0.5), most=10)
    for target, (count, parts) in enumerate([(23, 3), (7, 1)]):
        for own in (slice(part, count, parts) for part in range(parts)):
            kernel = (-(torch.cdist(inputs[target, own], inputs[target, own]) ** 2 / 2 + 1e-3).sqrt() / LENGTH).exp()
            expected = torch.linalg.solve(kernel.fill_diagonal_(1 + 0.3 / parts), outputs[target, own]) / parts
            torch.testing.assert_close(ridge.coefficients[target, own], expected, atol=1e-3, rtol=1e-3)
    assert not ridge.coefficients[2].any()
