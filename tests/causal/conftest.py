import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make():
    """Outcomes with two-way effects, one factor and noise, and a mask in which unit i starts at `starts[i]`."""

    def draw(units=12, periods=10, starts=(7,), seed=0, noise=0.3):
        rng = np.random.default_rng(seed)
        outcomes = rng.normal(0, 3, (units, 1)) + rng.normal(size=periods).cumsum()
        outcomes += rng.normal(size=(units, 1)) * np.linspace(-1, 1, periods) + rng.normal(0, noise, (units, periods))
        treated = np.zeros(outcomes.shape, bool)
        treated[: len(starts)] = np.arange(periods) >= np.array(starts)[:, None]
        return outcomes, treated

    return draw


@pytest.fixture
def long(make):
    """Twelve states from 2001 to 2010; s0 gains 4 from 2008."""
    outcomes, treated = make()
    keys = pd.MultiIndex.from_product([[f"s{i}" for i in range(12)], range(2001, 2011)], names=["state", "year"])
    return pd.DataFrame({"sales": (outcomes + 4 * treated).ravel(), "law": treated.ravel() * 1}, keys).reset_index()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def markets():
    """Counts in 30 markets, the largest first, that all rise by a third in the last 8 of 40 days."""

    def draw(chosen, typical=400, seed=0):
        rng = np.random.default_rng(seed)
        sizes, late = np.sort(typical * rng.lognormal(0, 1, 30))[::-1], np.arange(40) >= 32
        sales = rng.poisson(sizes[:, None] * (1 + late / 3) * rng.lognormal(0, 0.02, (30, 40)))
        return sales.astype(float), np.outer(np.isin(np.arange(30), chosen), late)

    return draw
