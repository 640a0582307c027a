"""The shipped predictions for each kind of data, and the draws for a table and for rows in time.

If these move, a feature, a draft or a weight has changed. To accept a deliberate change, run this file as a script,
with the kinds to pin anew: `python tests/project/test_pinned.py panel ratings`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mf_causal import estimate_att
from mf_llmeval import predict_scores, select_tasks
from mf_recsys import MatrixFormerRecommender
from mf_tabular import MatrixFormerImputer

PINS = Path(__file__).parents[1] / "fixtures" / "predictions"


def mixed_frame(traits, rng):
    cells = traits @ rng.normal(size=(2, 5)) + 0.3 * rng.normal(size=(len(traits), 5))
    frame = pd.DataFrame(cells, columns=list("abcde")).assign(b=lambda f: np.exp(f.b), c=lambda f: f.c.round())
    frame["kind"] = np.array(list("xyz"))[np.digitize(traits[:, 0], [-0.5, 0.5])]
    return frame.mask(rng.random(frame.shape) < 0.15)


def timed_frame(rng):
    return mixed_frame(0.3 * rng.normal(size=(200, 2)).cumsum(0), rng).assign(day=np.arange(200))


def answers(imputer, asked):
    parts = imputer.transform(asked), *imputer.predict_interval(asked)
    numbers = [part.iloc[:, :5].to_numpy()[asked.iloc[:, :5].isna()] for part in parts]
    return [*numbers, imputer.predict_probabilities(asked)["kind"][asked.kind.isna()]]


def table(model, rng, rows=150):
    frame = mixed_frame(rng.normal(size=(rows, 2)), rng)
    return answers(MatrixFormerImputer(model).fit(frame[:-10]), frame[-16:-4])


def series(model, rng, past_only=False):
    frame = timed_frame(rng)
    return answers(MatrixFormerImputer(model, time="day", past_only=past_only).fit(frame[:-10]), frame[-16:-4])


def draws(model, rng, time=None):
    frame = timed_frame(rng) if time else mixed_frame(rng.normal(size=(200, 2)), rng)
    imputer, asked = MatrixFormerImputer(model, time=time, bounds={"b": (0, None)}).fit(frame), frame[:12]
    drawn = [table.assign(kind=table.kind.map("xyz".index)) for table in imputer.sample(asked, 2)]
    return [table.to_numpy(float)[asked.isna()] for table in drawn]


def panel(model, rng):
    outcomes = rng.normal(size=(24, 2)) @ rng.normal(size=(2, 16)).cumsum(1) + 0.3 * rng.normal(size=(24, 16))
    treated = np.arange(16) >= np.r_[11, 13, 13, np.full(21, 16)][:, None]
    effect = estimate_att(outcomes + 2 * treated, treated, model=model)
    return [effect.counterfactual[treated], effect.ci]


def ratings(model, rng, shape=(80, 60), fill=0.2):
    users, items = np.nonzero(rng.random(shape) < fill)
    taste = (rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])))[users, items]
    stars = (3.3 + 0.7 * taste + rng.normal(0, 0.5, len(users))).round().clip(1, 5)
    fitted = MatrixFormerRecommender(model).fit(pd.DataFrame({"user": users, "item": items, "rating": stars}))
    pairs = range(6), range(6)
    lists = fitted.recommend(3, 3), fitted.recommend_new({1: 5, 2: 1}, 3)
    return [fitted.predict(*pairs), *fitted.predict_interval(*pairs), *lists, list(fitted.weights.values())]


def clicks(model, rng):
    taste = rng.normal(size=(120, 2)) @ rng.normal(size=(2, 60))
    users, items = np.nonzero(rng.random(taste.shape) < expit(taste - 2))
    fitted = MatrixFormerRecommender(model).fit(pd.DataFrame({"user": users, "item": items}))
    return [fitted.predict(users[:6], range(6)), fitted.recommend(users[0], 5), fitted.recommend_new([1, 2], 5)]


def questions(model, rng):
    chances = expit(rng.normal(size=(41, 1)) - rng.normal(0, 1.5, 120))
    marks = pd.DataFrame(rng.random(chances.shape) < chances, dtype=float)
    asked = select_tasks(marks[:40], k=10)
    result = predict_scores(marks[:40], marks.loc[40, asked], model=model)
    return [asked, result.values.iloc[0, :8], result.average()[["low", "high"]]]


def leaderboard(model, rng, unreported=0.2):
    logits = rng.normal(size=(61, 2)) @ rng.normal([1, 0], 0.4, (18, 2)).T + rng.normal(0, 0.2, (61, 18))
    scores = pd.DataFrame(expit(logits))
    result = predict_scores(scores[:60].mask(rng.random((60, 18)) < unreported), scores.loc[60, :3], model=model)
    return [10 * part for part in (result.values.iloc[0, 4:10], result.average()[["low", "high"]])]


CASES = {
    **{
        f"{case.__name__}, {m}": (case, m, {})
        for case in (table, series, draws, panel, ratings, leaderboard)
        for m in ("compact", "draft")
    },
    "table, long": (table, "compact", {"rows": 3200}),
    "series, past only": (series, "compact", {"past_only": True}),
    "draws, in time": (draws, "compact", {"time": "day"}),
    "clicks": (clicks, "compact", {}),
    "questions": (questions, "compact", {}),
    "table, recsys": (table, "recsys", {}),
    "ratings, impute": (ratings, "impute", {}),
    "ratings, blended": (ratings, "compact", {"shape": (60, 12), "fill": 0.8}),
    "leaderboard, blended": (leaderboard, "compact", {"unreported": 0.65}),
}


def predictions(name):
    case, model, options = CASES[name]
    return np.concatenate([np.ravel(part) for part in case(model, np.random.default_rng(0), **options)])


@pytest.mark.parametrize("name", CASES)
def test_the_predictions_are_those_that_were_shipped(name):
    if name == "table, long":
        pytest.importorskip("sklearn", "1.9", reason="scikit-learn 1.7 bins the trees' inputs at other edges")
    pins = json.loads((PINS / f"{CASES[name][0].__name__}.json").read_text())
    np.testing.assert_allclose(predictions(name), pins[name], atol=1e-3)


if __name__ == "__main__":
    for kind in sys.argv[1:]:
        names = [name for name in CASES if name.startswith(kind)]
        lines = [f"  {json.dumps(name)}: {predictions(name).round(4).tolist()}" for name in names]
        (PINS / f"{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
