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
