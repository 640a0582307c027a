from functools import partial

import numpy as np
import pandas as pd
import pytest

from mf_tabular import MatrixFormerImputer


@pytest.fixture(scope="session")
def imputer():
    """Makes imputers on the drafts, which are quick and do not change with the weights."""
    return partial(MatrixFormerImputer, model="draft")


@pytest.fixture
def whole():
    """A synthetic table in which every column follows one hidden size."""
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 3, 90)
    frame = pd.DataFrame(
        {
            "length": size + 0.05 * rng.standard_normal(90) + 1,
            "count": pd.array((10 * size + rng.standard_normal(90) + 5).round(), "Int64"),
            "heavy": pd.array(size > 1.5, "boolean"),
            "kind": pd.array(np.array(["mouse", "cat", "dog"])[size.astype(int)], "string"),
            "grade": pd.cut(size, [0, 1, 2, 3], labels=["low", "mid", "high"]),
            "born": pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * size).round(), "D"),
        }
    )
    return frame.set_axis([f"r{row}" for row in range(90)])


@pytest.fixture
def gappy(whole):
    return whole.mask(np.random.default_rng(1).random(whole.shape) < 0.15)
