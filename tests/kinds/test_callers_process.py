"""The caller's settings do not reach our arithmetic, and ours do not reach theirs."""

import pickle
import random
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from mf_causal import estimate_att
from mf_core import InputError, InputWarning, complete
from mf_llmeval import predict_scores, select_tasks
from mf_recsys import MatrixFormerRecommender
from mf_tabular import MatrixFormerImputer


def answers(data, folder):
    """Every domain's numbers, with those that are computed only when asked for."""
    cells = data.table(30)[1]
    result, effect = complete(cells), estimate_att(*data.panel())
    imputer = pickle.loads(pickle.dumps(MatrixFormerImputer().fit(cells)))
    model = MatrixFormerRecommender.load(MatrixFormerRecommender().fit(data.ratings()).save(folder))
    scores = predict_scores(data.scores(), dict.fromkeys(select_tasks(data.scores(), 2), 50))
    parts = [result.values, result.std, *result.interval(), result.sample(), result.cdf(0), result.log_prob(0)]
    parts += [imputer.transform(cells), imputer.sample(cells, 1), effect.ci, effect.held_out_rmse]
    parts += [model.predict(0, 1), *model.predict_interval(0, 1), model.predict_proba(0, 1), model.score(0)]
    parts += [model.recommend(0), model.recommend_new({1: 5}), model.rank(0)[1], scores.values, scores.average().low]
    return np.concatenate([np.ravel(part) for part in parts])


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.fixture(scope="module")
def expected(data, tmp_path_factory):
    return answers(data, tmp_path_factory.mktemp("saved"))


SETTINGS = {
    "double": lambda: default_dtype(torch.float64),
    "half": lambda: default_dtype(torch.float16),
    "autocast": lambda: torch.autocast("cpu"),
    "device": lambda: torch.device("meta"),
    "inference mode": torch.inference_mode,
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_torchs_settings_change_no_answer(data, expected, tmp_path, setting):
    with SETTINGS[setting]():
        np.testing.assert_allclose(answers(data, tmp_path), expected, atol=1e-5)


def test_nor_do_they_if_they_are_set_before_the_import():
    code = (
        "import torch; torch.set_default_dtype(torch.float64); torch.set_default_device('meta'); import mf_core;"
        "print(mf_core.complete([[1, 2], [2, 4], [3, None], [4, 8]]).values[2, 1])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert float(printed) == pytest.approx(complete([[1, 2], [2, 4], [3, None], [4, 8]]).values[2, 1], abs=1e-4)


def test_no_random_state_is_moved(data, tmp_path):
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002

    before = states()
    answers(data, tmp_path)
    assert states() == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that does not work")
def test_auto_falls_back_on_the_cpu(data, monkeypatch):
    cells = data.table()[1]
    expected = complete(cells).values
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(InputWarning, match="the CPU is used"):
        np.testing.assert_array_equal(complete(cells).values, expected)
    with pytest.raises(InputError, match="not available"):
        complete(cells, device="cuda")


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_effects_and_intervals_hold_in_any_units(data, unit):
    outcomes, treated = data.panel()
    price = np.random.default_rng(0).normal(size=outcomes.shape)
    for inference, rows in (("placebo", np.s_[4:]), ("placebo", np.s_[:]), ("jackknife", np.s_[:])):
        options = {"model": "draft", "inference": inference}
        plain, moved = (
            estimate_att(outcomes[rows] * u, treated[rows], covariates={"price": price[rows] * u}, **options)
            for u in (1, unit)
        )
        found = [*moved.ci, moved.se, moved.held_out_rmse, *moved.compare().att]
        assert np.array(found) / unit == pytest.approx(
            [*plain.ci, plain.se, plain.held_out_rmse, *plain.compare().att], rel=1e-3
        )
    ratings = data.ratings()
    plain, moved = (MatrixFormerRecommender().fit(ratings.assign(rating=ratings.rating * u)) for u in (1, unit))
    np.testing.assert_allclose(np.array(moved.predict_interval(0, 1)) / unit, plain.predict_interval(0, 1), rtol=1e-3)
    assert moved.recommend(0) == plain.recommend(0)


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_an_average_over_unlike_tasks_holds_in_any_units(data, unit):
    scores = data.scores()
    plain, moved = (
        predict_scores(scores.assign(t5=(scores.t5 - 200) * u), {"t0": 60}, bounds={"t5": (-np.inf, 0)}).average()
        for u in (1, unit)
    )
    np.testing.assert_allclose(moved.iloc[:, :3], plain.iloc[:, :3], atol=1e-3)
