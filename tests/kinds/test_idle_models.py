"""Where no network runs, a model that was named is refused, and a mistaken one is still noticed."""

import numpy as np
import pandas as pd
import pytest

from mf_causal import estimate_att
from mf_core import InputError
from mf_llmeval import predict_scores, select_tasks
from mf_recsys import MatrixFormerRecommender


def clicks(**settings):
    MatrixFormerRecommender(**settings).fit(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1]}))


def questions(**settings):
    answers = pd.DataFrame(np.random.default_rng(0).random((12, 40)) < 0.5).astype(float)
    predict_scores(answers[1:], answers.loc[0, :9], **settings)


def selection(**settings):
    select_tasks(pd.DataFrame(np.random.default_rng(0).random((12, 8))), **settings)


def many_treated(**settings):
    treated = np.outer(np.arange(500) < 400, np.arange(5) > 2)
    estimate_att(np.random.default_rng(0).normal(size=(500, 5)), treated, **settings)


@pytest.mark.parametrize("task", [clicks, questions, selection, many_treated])
@pytest.mark.parametrize(
    ("settings", "message"),
    [({"model": "impute"}, "no network runs"), ({"model": "best"}, "neither"), ({"device": "abacus"}, "not available")],
)
def test_settings_are_checked(task, settings, message):
    with pytest.raises(InputError, match=message):
        task(**settings)
