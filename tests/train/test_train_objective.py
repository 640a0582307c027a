"""Equation 11, and the paper's settings, schedules and selection rules."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import softmax

from mf_core import InputError, Network, NetworkConfig
from mf_core.network import Cells, Execution
from mf_train import recipes
from mf_train._objective import Objective, PaperBatch
from mf_train._optimiser import Optimiser

BORDERS = np.array([-4.0, -2, -0.5, 0, 1, 2.5, 3])
TAILS = np.diff(BORDERS)[[0, -1]] / stats.norm.ppf(0.75)


def mean(logits):
    centres = (BORDERS[1:] + BORDERS[:-1]) / 2
    centres[0], centres[-1] = BORDERS[1] - stats.halfnorm.mean(0, TAILS[0]), stats.halfnorm.mean(BORDERS[-2], TAILS[1])
    return softmax(logits) @ centres


def equation_11(logits, y, point_target):
    q = softmax(logits)
    if y < BORDERS[1]:
        density = q[0] * stats.halfnorm.pdf(BORDERS[1] - y, 0, TAILS[0])
    elif y >= BORDERS[-2]:
        density = q[-1] * stats.halfnorm.pdf(y - BORDERS[-2], 0, TAILS[1])
    else:
        density = next(q[k] / (BORDERS[k + 1] - BORDERS[k]) for k in range(6) if y < BORDERS[k + 1])
    a = abs(mean(logits) - point_target)
    cdf = np.mean([(q[: k + 1].sum() - (y <= (BORDERS[k] + BORDERS[k + 1]) / 2)) ** 2 for k in range(6)])
    return -np.log(density) + 2 * (a**2 / 2 if a <= 1 else a - 0.5) + 0.05 * cdf


def network(seed):
    torch.manual_seed(seed)
    made = Network(NetworkConfig(width=8, blocks=1, heads=2, hidden=8, border=1, bins=6))
    made.borders = torch.from_numpy(BORDERS).float()
    torch.nn.init.normal_(made.decoder[-1].weight, std=4)
    return made


@pytest.fixture
def batch():
    """Two episodes, with two scored cells and five, in both tails and between them."""
    values = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(0))
    scored = torch.zeros(2, 4, 3, dtype=bool)
    scored[0, 0, :2] = scored[1, 1] = scored[1, 2, 1:] = True
    values[scored] = values[0, 3, 0] = torch.nan
    return PaperBatch(torch.tensor([-5.0, 0.2, -1.0, 0.0, 1.9, 2.7, 3.5]), scored.nonzero()[:, 0], values, scored)


@pytest.mark.parametrize("seeds", [(), (1, 2)], ids=["truth", "teachers"])
def test_the_loss_is_equation_11(batch, seeds):
    student, teachers = network(0), [network(seed) for seed in seeds]
    ours, *theirs = (n(Cells(batch.values), batch.scored).logits.detach().numpy() for n in (student, *teachers))
    truth = batch.target.numpy()
    points = np.mean([list(map(mean, logits)) for logits in theirs], 0) if teachers else truth
    cells = list(map(equation_11, ours, truth, points))
    loss = Objective().loss(student, batch, teachers)
    assert loss.item() == pytest.approx((np.mean(cells[:2]) + np.mean(cells[2:])) / 2, rel=1e-5)
    loss.backward()
    assert all(weight.grad is None for teacher in teachers for weight in teacher.parameters())


def test_decoding_in_pieces_changes_neither_loss_nor_gradient(batch):
    results = []
    for execution in (Execution(), Execution(tokens=1, cells=2, recompute=True)):
        student = network(0)
        student.execution = execution
        loss = Objective().loss(student, batch, [network(1)])
        results.append([loss, *torch.autograd.grad(loss, list(student.parameters()))])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_the_validation_error_is_the_mean_of_the_episodes_rmse(batch):
    with torch.no_grad():
        squares = (network(0)(Cells(batch.values), batch.scored).mean() - batch.target).square()
        assert batch.error(network(0)) == pytest.approx((squares[:2].mean() ** 0.5 + squares[2:].mean() ** 0.5) / 2)


def test_the_paper_recipe_has_the_papers_settings():
    base, first, second, main, extension = phases = recipes("paper")
    assert [recipe.steps for recipe in phases] == [17_000, 64_000, 64_000, 128_000, 5000]
    assert [recipe.start for recipe in phases] == [None, base.name, base.name, base.name, main.name]
    assert [recipe.teachers for recipe in phases] == [(), (), (), *2 * [(first.name, second.name)]]
    assert [recipe.bf16_parameters for recipe in phases] == [True, False, False, False, False]
    assert all(recipe.network == NetworkConfig.paper() and recipe.execution.autocast for recipe in phases)
    assert (base.schedule.peak, base.weight_decay, main.validate_every) == (2e-4, 0.025, 2000)
    assert extension.execution.recompute
    for recipe in phases[1:]:
        (adamw,) = Optimiser(network(0), recipe).parts
        assert type(adamw) is torch.optim.AdamW
        assert (adamw.defaults["betas"], adamw.defaults["weight_decay"]) == ((0.9, 0.999), 0.02)
        assert (recipe.clip, recipe.batches, recipe.objective) == (0.5, 2, Objective(2, 1, 0.05))


@pytest.mark.parametrize(("phase", "peak", "warmup"), [(3, 1e-5, 600), (4, 5e-6, 200)])
def test_the_rate_warms_up_and_then_follows_a_cosine_to_5_percent(phase, peak, warmup):
    recipe = recipes("paper")[phase]
    steps = [warmup // 2 - 1, warmup - 1, warmup + (recipe.steps - warmup) // 4, recipe.steps - 1]
    expected = [0.5, 1, 0.05 + 0.95 * math.cos(math.pi / 8) ** 2, 0.05]
    assert [recipe.schedule.rate(step, recipe.steps) / peak for step in steps] == pytest.approx(expected, rel=1e-3)


def test_size_extension_may_cost_the_main_sizes_3_percent_and_no_more():
    *_, main, extension = recipes("paper")
    start = {"main size": 2.0, "large": 10.0}
    assert extension.selection.score({"main size": 2.058, "large": 8.0}, start) == pytest.approx((1.029 + 0.8) / 2)
    assert extension.selection.score({"main size": 2.062, "large": 1.0}, start) == math.inf
    assert main.selection.score(start, {}) == 6


@pytest.mark.parametrize("change", [{"steps": 0}, {"batches": 1.5}, {"seed": -1}, {"optimiser": "sgd"}])
def test_an_impossible_recipe_is_refused(tiny, change):
    with pytest.raises(InputError, match=next(iter(change))):
        replace(tiny, **change)
