import numpy as np
import pandas as pd
import pytest

from mf_recsys import MatrixFormerRecommender


@pytest.fixture(scope="session")
def ratings():
    """Synthetic stars. Even users mostly meet and like the even items, and odd users the odd ones."""
    rng = np.random.default_rng(0)
    own = np.add.outer(np.arange(120), np.arange(90)) % 2 == 0
    users, items = np.nonzero(rng.random(own.shape) < np.where(own, 0.36, 0.1))
    felt = 2.4 + 1.4 * own[users, items] + rng.normal(0, 0.4, 120)[users] + rng.normal(0, 0.4, 90)[items]
    stars = (felt + rng.normal(0, 0.6, len(users))).round().clip(1, 5)
    frame = pd.DataFrame({"user": users, "item": [f"film {item}" for item in items], "rating": stars})
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="session")
def train(ratings):
    return ratings.iloc[500:]


@pytest.fixture(scope="session")
def held(ratings):
    return ratings.iloc[:500]


@pytest.fixture(scope="session")
def model(train):
    return MatrixFormerRecommender().fit(train)


@pytest.fixture(scope="session")
def pairs(train):
    return train[["user", "item"]]


@pytest.fixture(scope="session")
def clicked(pairs):
    return MatrixFormerRecommender().fit(pairs)


@pytest.fixture(scope="session")
def walks():
    """Each user walks forward round a ring of 200 items, so what comes next lies just ahead of their latest."""
    rng = np.random.default_rng(0)
    items = (rng.integers(200, size=(150, 1)) + rng.integers(1, 4, (150, 25)).cumsum(1)) % 200
    users, steps = np.indices(items.shape)
    return pd.DataFrame({"user": users.ravel(), "item": items.ravel(), "time": steps.ravel()})


@pytest.fixture(scope="session")
def shop():
    """A year of orders. Each holds the customer's own staple, and two of 100 goods that each sell for 70 days."""
    rng = np.random.default_rng(0)
    customers, days = rng.integers(150, size=1500), rng.integers(365, size=1500)
    goods = (days[:, None] + rng.integers(70, size=(1500, 2))) * 100 // 435
    items = np.column_stack([200 + customers % 50, goods]).ravel()
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days.repeat(3), "D")
    return pd.DataFrame({"user": customers.repeat(3), "item": items, "time": dates})
