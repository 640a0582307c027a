"""Every expert keeps the protocol, on every kind of grid that it takes. So does the manual's outside expert."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from mf_core import Network, NetworkConfig, load_model
from mf_core.base import Grid, Run, Timeline, Triples
from mf_core.engine.models import SPECS, with_series
from mf_core.experts.series.expert import SeriesExpert
from mf_tabular._experts import autoencoder, learner
from mf_tabular._fill.filler import LEARNERS


def run(make=None):
    """A new one for each fit, since a run remembers what was solved in it."""
    return Run(torch.device("cpu"), 0, spare=make and make(slice(24, 34)))


def outside_expert():
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")
    code, namespace = next(block for block in re.findall(r"```python\n(.*?)```", page, re.S) if "(Expert)" in block), {}
    assert code.count("\n") < 40
    exec(code, namespace)
    assert namespace["result"].weights["neighbour"] > 0.5
    return namespace["NearestRow"]()


def loaded(spec):
    if spec.features:
        return with_series(load_model()).experts[spec.name]
    torch.manual_seed(0)
    return spec.load(Network(NetworkConfig(width=8, blocks=1, heads=1, hidden=8, border=1, bins=8)))


@pytest.fixture(
    scope="module",
    params=[*SPECS, "dense draft", "sparse draft", "outside", *LEARNERS],
    ids=lambda p: str(getattr(p, "features", p)),
)
def expert(request):
    if request.param in SPECS:
        return loaded(request.param)
    if request.param in LEARNERS:
        return LEARNERS[request.param]
    draft = load_model("draft")
    return (
        outside_expert()
        if request.param == "outside"
        else (draft.experts if request.param == "dense draft" else draft.for_sparse)["draft"]
    )


@pytest.fixture(params=["table", "categories", "panel", "sparse"])
def make(request, expert, monkeypatch):
    """Makes a grid of this kind; the first 30 rows of `values` are for the fit."""
    monkeypatch.setattr(learner, "LEAST_CELLS", 1)
    monkeypatch.setattr(autoencoder, "MOST_COLUMNS", 0)
    rng = np.random.default_rng(0)
    values = 100 + 10 * (rng.normal(size=(34, 1)) + 0.3 * rng.normal(size=(34, 7)))
    values[rng.random(values.shape) < 0.25] = np.nan

    def grid(rows=slice(30)):
        cells = Triples.of(values[rows]) if request.param == "sparse" else values[rows].copy()
        groups, steps = np.arange(7) // (2 if request.param == "categories" else 1), np.arange(34)[rows]
        timeline = Timeline(1.0 * steps, 0 * steps) if isinstance(expert, SeriesExpert) else None
        return Grid(cells, groups, request.param == "panel", timeline=timeline)

    return grid


def gaps(grid):
    return np.isnan(grid.values).nonzero()


def test_it_gives_a_proper_distribution_in_the_grids_units(expert, make):
    grid = make()
    assert (expert.refusal(grid), expert.covers(grid).all(), 0 <= expert.promise(grid) <= 1) == (None, True, True)
    fitted = expert.fit(grid, run(make))
    for rows in (None, make(slice(30, 34))):
        wanted = gaps(rows or grid)
        predicted, level = fitted.predict(rows, wanted), torch.full((len(wanted[0]),), 0.3, dtype=torch.float64)
        assert (predicted.mean().dtype, predicted.mean().shape) == (torch.float64, level.shape)
        assert abs(predicted.mean().mean() - 100) < 30
        assert (predicted.std() > 0).all()
        torch.testing.assert_close(predicted.cdf(predicted.quantile(level)), level, atol=1e-4, rtol=0)
        assert predicted.log_prob(predicted.mean()).isfinite().all()
    np.testing.assert_array_equal(grid.values, make().values)


def test_cells_come_back_as_asked_and_asking_changes_nothing(expert, make):
    fitted, wanted = expert.fit(make(), run(make)), gaps(make())
    means, chosen = fitted.predict(None, wanted).mean(), [9, 2, 9, 30]
    fitted.predict(new := make(slice(30, 34)), gaps(new))
    again = fitted.predict(None, (wanted[0][chosen], wanted[1][chosen])).mean()
    torch.testing.assert_close(again, means[chosen], atol=1e-3, rtol=0)
    torch.testing.assert_close(expert.fit(make(), run(make)).predict(None, wanted).mean(), means)
