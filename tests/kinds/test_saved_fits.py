"""A saved imputer or recommender opens without solving again, and knows its weights."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mf_core import InputWarning, load_model
from mf_core.engine import WEIGHTS
from mf_core.experts.general import drafts, kernel
from mf_core.experts.ratings import features
from mf_core.network import load_checkpoint, save_checkpoint
from mf_recsys import MatrixFormerRecommender
from mf_tabular import MatrixFormerImputer

FIXTURES = Path(__file__).parents[1] / "fixtures"


def forbid_solving(monkeypatch):
    steps = {drafts: "fit_gaussian fit_low_rank fit_density", kernel: "fit_ridge", features: "fit_exposure fit_factors"}
    for module, names in steps.items():
        for name in names.split():
            monkeypatch.setattr(module, name, lambda *_: pytest.fail("a step was solved again"))


def retrain(path):
    checkpoint = load_checkpoint(path)
    checkpoint.network.decoder[-1].bias.data[-2] += 0.5
    save_checkpoint(path, checkpoint)


@pytest.mark.parametrize("fill", [0.85, 0.35], ids=["one expert", "blended"])
def test_an_imputer_answers_as_it_did_without_solving(data, monkeypatch, fill):
    truth, _ = data.table(60, 18)
    cells = np.where(np.random.default_rng(1).random(truth.shape) < fill, truth, np.nan)
    fitted = MatrixFormerImputer().fit(cells[:50])
    expected, stored = fitted.predict_interval(cells), pickle.dumps(fitted)
    stored = pickle.dumps(pickle.loads(stored))  # passed on unused, as a scheduler does
    forbid_solving(monkeypatch)
    np.testing.assert_allclose(pickle.loads(stored).predict_interval(cells), expected, atol=1e-5)


def test_a_recommender_answers_as_it_did_without_solving(data, monkeypatch, tmp_path):
    fitted = MatrixFormerRecommender().fit(data.ratings())
    path = fitted.save(tmp_path)
    forbid_solving(monkeypatch)
    loaded = MatrixFormerRecommender.load(path)
    np.testing.assert_allclose(loaded.score(3), fitted.score(3), atol=1e-5)
    assert (loaded.weights, loaded.recommend_new({1: 5})) == (fitted.weights, fitted.recommend_new({1: 5}))


def test_an_imputer_says_when_its_weights_have_changed(data, tmp_path):
    cells, path = data.table()[1], shutil.copy(WEIGHTS / "impute.safetensors", tmp_path / "weights")
    stored = pickle.dumps(MatrixFormerImputer(path).fit(cells))
    retrain(path)
    with pytest.warns(InputWarning, match="weights have changed"):
        filled = (loaded := pickle.loads(stored)).transform(cells)
    np.testing.assert_allclose(filled, MatrixFormerImputer(load_model(path)).fit_transform(cells))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(loaded)).transform(cells), filled)


def test_a_recommender_says_when_its_weights_have_changed(data, tmp_path):
    path = shutil.copy(WEIGHTS / "recsys.safetensors", tmp_path / "weights")
    saved = MatrixFormerRecommender(path).fit(data.ratings()).save(tmp_path)
    retrain(path)
    with pytest.warns(InputWarning, match="weights have changed"):
        loaded = MatrixFormerRecommender.load(saved)
    np.testing.assert_allclose(loaded.score(3), MatrixFormerRecommender(path).fit(data.ratings()).score(3))


def test_the_second_formats_open():
    """An imputer of y = 2x for x = 0…7, and a recommender of three users who agree; both with `model="draft"`."""
    imputer = pickle.loads((FIXTURES / "imputer-2.pickle").read_bytes())
    assert imputer.transform(pd.DataFrame({"x": [3.5], "y": [np.nan]})).y[0] == pytest.approx(7, abs=0.5)
    model = MatrixFormerRecommender.load(FIXTURES / "recommender-2.safetensors")
    assert (model.user_ids, model.recommend("ann")) == (["ann", "bo", "cy"], [30])
    assert model.predict("ann", 10) > model.predict("ann", 20)


def test_saved_events_and_a_saved_series_open():
    """Events of three users, and one of a fourth that came after the fit; an imputer of x = t for t = 0…7."""
    model = MatrixFormerRecommender.load(FIXTURES / "recommender-3.safetensors")
    assert (model.implicit, model.user_ids, model.recommend("ann")) == (True, ["ann", "bo", "cy", "di"], [30])
    assert sorted(model.recommend("di")) == [20, 30]
    for name in ("imputer-2-series", "imputer-3-series"):
        imputer = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
        assert imputer.transform(pd.DataFrame({"t": [5.5], "x": [np.nan]})).x[0] == pytest.approx(5.5, abs=0.5)
