import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


def synthetic(models=50, tasks=8, missing=0.0, seed=0):
    """Fractions from a general ability and one further skill, with an average model last."""
    rng = np.random.default_rng(seed)
    skills = np.vstack([rng.standard_normal((models - 1, 2)), [0, 0]])
    logits = skills @ rng.normal([1, 0], 0.25, (tasks, 2)).T + rng.normal(0, 0.5, tasks)
    scores = expit(logits + rng.normal(0, 0.2, logits.shape))
    scores[rng.random(scores.shape) < missing] = np.nan
    return pd.DataFrame(scores, [f"m{row}" for row in range(models)], [f"task{column}" for column in range(tasks)])


@pytest.fixture
def leaderboard():
    return synthetic


@pytest.fixture
def scores():
    return synthetic()


@pytest.fixture
def written():
    """The folder of files that the tools themselves wrote."""
    return Path(__file__).parents[1] / "fixtures" / "results"


@pytest.fixture
def folder(tmp_path):
    """Writes {name: JSON} into a fresh folder."""

    def write(files):
        root = tmp_path / f"folder{len(list(tmp_path.iterdir()))}"
        root.mkdir()
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return root

    return write
