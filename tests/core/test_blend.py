"""Equation 12, with two small experts whose right weight is known, and then with the shipped pair."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from scipy.optimize import minimize_scalar

from mf_core import Context, complete, load_model
from mf_core.base import Expert, Grid, student_bars
from mf_core.engine import Model
from mf_core.engine.weights import best_weight, weigh


@dataclass
class Rule(Expert):
    """An expert that predicts a cell from its row: by the mean of the row's observed cells, times a factor."""

    factor: object  # one, or one for each column
    copies: bool = False  # returns a cell's own value when it can see it
    refuses: str | None = None
    gaps_at_fit: list[int] = field(default_factory=list)

    def refusal(self, grid):
        return self.refuses

    def fit(self, grid, run):
        self.gaps_at_fit.append(int(np.isnan(grid.values).sum()))

        def predict(rows, wanted):
            mean = torch.from_numpy(self.means((rows or grid).values)[wanted])
            return student_bars(mean, torch.ones_like(mean))

        return SimpleNamespace(predict=predict, copula=lambda: None)

    def means(self, rows):
        guess = np.broadcast_to(self.factor * np.nanmean(rows, 1, keepdims=True), rows.shape)
        return np.where(np.isnan(rows) | (not self.copies), guess, rows)


def pair(general, specialist, in_sample=False):
    return Model({"impute": general, "recsys": specialist}, in_sample)


@pytest.fixture
def table():
    """Each cell is its row's level and a little noise, so the right factor is 1."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((300, 1)) + 0.1 * rng.standard_normal((300, 12))
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


@given(st.integers(0, 999), st.floats(-0.5, 1.5))
def test_the_weight_minimises_equation_12(seed, best):
    rng = np.random.default_rng(seed)
    general, specialist, noise = rng.standard_normal((3, 50))
    truth, scale = general + best * (specialist - general) + noise, rng.uniform(0.2, 5, 50)
    searched = minimize_scalar(
        lambda w: np.sum((((1 - w) * general + w * specialist - truth) / scale) ** 2), bounds=(0, 1), method="bounded"
    )
    assert best_weight((general - truth) / scale, (specialist - truth) / scale) == pytest.approx(searched.x, abs=1e-4)


def test_agreement_or_no_evidence_gives_weight_zero():
    assert best_weight(np.ones(3), np.ones(3)) == 0
    assert best_weight(*np.empty((2, 0))) == 0


@pytest.mark.parametrize("in_sample", [False, True])
def test_the_blend_finds_the_mix_that_is_right(table, in_sample):
    general, specialist = Rule(0.7), Rule(1.7)
    result, gaps = complete(table, model=pair(general, specialist, in_sample)), np.isnan(table)
    weight = result.weights["recsys"]
    assert weight == pytest.approx(0.3, abs=0.03)
    assert result.weights["impute"] == pytest.approx(1 - weight)
    expected = (1 - weight) * general.means(table) + weight * specialist.means(table)
    np.testing.assert_allclose(result.values[gaps], expected[gaps], rtol=0.03)  # columns differ a little


def test_each_of_three_experts_gets_the_columns_in_which_it_is_right(table):
    experts = {
        name: Rule(np.where(np.arange(12) // 4 == n, 1.0, wrong))
        for n, (name, wrong) in enumerate(zip("abc", (0, 0.2, 0.4), strict=True))
    }
    result, gaps = complete(table, model=Model(experts)), np.isnan(table)
    assert list(result.weights.values()) == pytest.approx([1 / 3] * 3, abs=0.05)
    assert np.std((result.values - Rule(1.0).means(table))[gaps]) < 0.05


def test_columns_that_differ_only_by_noise_get_nearly_one_weight():
    rng, (rows, columns) = np.random.default_rng(0), np.divmod(np.arange(400), 20)
    errors = rng.standard_normal((2, 400))
    alone = [best_weight(*errors[:, columns == column]) for column in range(20)]
    pooled = weigh(errors, columns, rows, np.ones((2, 20), bool))[1]
    assert pooled.mean() == pytest.approx(0.5, abs=0.07)  # two independent errors of one size
    assert pooled.std() < 0.7 * np.std(alone)


def test_the_blended_distribution_is_the_mixture(table):
    both = complete(table, model=pair(Rule(0.7), Rule(1.7), in_sample=True))  # one weight for all columns
    alone = [complete(table, model=Model({"impute": Rule(factor)})).cdf(0.5) for factor in (0.7, 1.7)]
    np.testing.assert_allclose(both.cdf(0.5), both.weights["impute"] * alone[0] + both.weights["recsys"] * alone[1])


def test_an_expert_that_copies_fools_the_in_sample_weight_only(table):
    experts = Rule(1.0), Rule(-1.0, copies=True)
    assert complete(table, model=pair(*experts, in_sample=True)).weights["recsys"] == pytest.approx(1)
    assert complete(table, model=pair(*experts)).weights["recsys"] == 0


def test_an_expert_without_weight_is_fitted_for_the_trial_alone(table):
    general, specialist = Rule(3.0), Rule(1.0)
    assert complete(table, model=pair(general, specialist)).weights == {"impute": 0, "recsys": 1}
    (trial,) = general.gaps_at_fit
    assert specialist.gaps_at_fit == [trial, np.isnan(table).sum()]
    assert trial > np.isnan(table).sum() + 200


def test_an_expert_that_refuses_costs_nothing(table):
    general, specialist = Rule(0.5), Rule(1.0, refuses="no")
    assert complete(table, model=pair(general, specialist)).weights == {"impute": 1, "recsys": 0}
    assert (general.gaps_at_fit, specialist.gaps_at_fit) == ([np.isnan(table).sum()], [])


def test_a_useless_expert_rarely_gets_weight_from_noise():
    rng, plain, cautious = np.random.default_rng(0), [], []
    for _ in range(200):
        usual = rng.standard_normal(60)
        evidence = usual, usual + 0.5 * rng.standard_normal(60)
        plain.append(best_weight(*evidence))
        cautious.append(weigh(np.array(evidence), np.zeros(60, int), np.arange(60) // 2, np.ones((2, 1), bool))[1, 0])
    assert np.mean(np.array(cautious) > 0) < 0.1 < 0.4 < np.mean(np.array(plain) > 0)


def sparse_grid(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((50, 2)) @ rng.standard_normal((2, 18)) + 0.5 * rng.standard_normal((50, 18))
    values[:, :6] = values[:, :6].round()
    return np.where(rng.random(values.shape) < 0.65, np.nan, values)


def test_the_shipped_rating_expert_declines_tables_and_panels():
    expert, grid = load_model("compact").experts["recsys"], sparse_grid(0)
    assert expert.promise(Grid.of(grid)) > 0
    for declined in (Grid.of(grid[:, :10]), Grid.of(np.nan_to_num(grid)), Grid.of(grid, periods=True)):
        assert expert.promise(declined) == 0
    assert list(complete(grid).weights) == ["impute", "recsys"]


@pytest.mark.parametrize("model", ["compact", "recsys"])
@settings(max_examples=3)
@given(st.integers(0, 999))
def test_order_and_units_do_not_matter_on_a_grid_that_both_experts_take(model, seed):
    grid, rng = sparse_grid(seed), np.random.default_rng(seed)
    shuffle, scale = np.ix_(rng.permutation(50), rng.permutation(18)), 10 ** rng.uniform(-5, 5, 18)
    plain, moved = complete(grid, model=model), complete(((grid + 40) * scale)[shuffle], model=model)
    assert moved.weights == pytest.approx(plain.weights, abs=0.01)
    np.testing.assert_allclose(moved.values / scale[shuffle[1]] - 40, plain.values[shuffle], atol=0.01)


def test_the_rating_expert_reads_each_new_row_alone_and_draws_samples():
    grid = sparse_grid(1)
    grid[-1] = np.nan
    context, rows = Context(grid[:-4], model="recsys"), grid[-6:]
    together = context.complete(rows)
    singly = np.vstack([context.complete(row[None]).values for row in rows])
    np.testing.assert_allclose(singly, together.values, atol=1e-4)
    assert np.isfinite(together.sample(2)).all()
