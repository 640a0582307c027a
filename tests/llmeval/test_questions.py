"""Boards of right and wrong answers."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

from mf_core import InputError, InputWarning
from mf_llmeval import backtest, load_scores, next_task, predict_scores, select_tasks

pytestmark = pytest.mark.filterwarnings("ignore:model .* every model of the leaderboard:mf_core.InputWarning")


def simulate(models=160, questions=300, seed=0):
    """Answers from a two-parameter item-response model, and their chances."""
    rng = np.random.default_rng(seed)
    slopes, difficulty = rng.lognormal(0, 0.5, questions), rng.normal(0, 1.5, questions)
    chances = expit(slopes * (rng.normal(size=(models, 1)) - difficulty))
    return pd.DataFrame(rng.random(chances.shape) < chances).add_prefix("q").astype(float), chances


@pytest.fixture(scope="module")
def answers():
    return simulate()[0]


def test_selected_questions_beat_a_sample_and_the_intervals_hold(answers):
    board, new = answers[:100], answers[100:]
    average, truth = predict_scores(board, new[select_tasks(board)]).average(), new.mean(axis=1)
    samples = [new.sample(30, axis=1, random_state=seed).mean(axis=1) for seed in range(20)]
    assert (average["average"] - truth).abs().mean() < 0.7 * np.mean([(mean - truth).abs().mean() for mean in samples])
    assert 0.8 <= truth.between(average["low"], average["high"]).mean() < 1


def test_predictions_are_near_the_true_chances_though_the_board_has_gaps():
    answers, chances = simulate()
    board = answers[:100].mask(np.random.default_rng(0).random((100, 300)) < 0.2)
    result = predict_scores(board, answers.iloc[100:, :60])
    ours, plain = (
        np.abs(guess - chances[100:])[:, 60:].mean() for guess in (result.values.to_numpy(), board.mean().to_numpy())
    )
    assert ours < 0.6 * plain
    assert result.values.iloc[:, :60].equals(answers.iloc[100:, :60])
    assert all(bound.isin([0, 1]).all(axis=None) for bound in result.interval())


def test_a_fully_answered_model_has_its_own_accuracy_and_rank(answers):
    result, totals = predict_scores(answers[1:], answers[:1]), answers.sum(axis=1)
    assert result.average().iloc[0, :3].tolist() == pytest.approx([totals[0] / 300] * 3)
    assert result.average(["q1", "q2"])["average"].item() == answers.iloc[0, 1:3].mean()
    rank, best, worst = result.rank().iloc[0]
    assert best < rank == 1 + (totals > totals[0]).sum() < worst


def test_neither_order_nor_company_matters(answers):
    board, new = answers[:60], answers.iloc[60:63, :20]
    assert select_tasks(board, 10) == select_tasks(board.iloc[::-1, ::-1], 10)
    together, alone = predict_scores(board, new), predict_scores(board.iloc[::-1, ::-1], new[2:])
    np.testing.assert_allclose(alone.values[board.columns], together.values[2:], atol=1e-6)
    np.testing.assert_allclose(alone.average()[["low", "high"]], together.average()[["low", "high"]][2:], atol=1e-6)


def test_the_next_question_is_harder_after_right_answers(answers):
    asked = select_tasks(answers, 12)
    after_right, after_wrong = (next_task(answers, dict.fromkeys(asked, mark)) for mark in (1, 0))
    assert answers[after_right].mean() < 0.4 < 0.6 < answers[after_wrong].mean()


def test_costs_and_requirements_hold(answers):
    costs = pd.Series(np.resize([1, 50], 300), answers.columns)
    chosen = select_tasks(answers, costs=costs, budget=60, required=["q1"], excluded=["q0"])
    assert (chosen[0], len(chosen), costs[chosen].sum(), "q0" in chosen) == ("q1", 11, 60, False)


def test_more_questions_than_the_limit_on_tasks():
    answers = simulate(20, 2500)[0]
    assert len(select_tasks(answers)) == 100
    with pytest.raises(InputError, match="at most 2,000 questions"):
        select_tasks(answers, method="mi")
    with pytest.raises(InputError, match="100,000 questions"):
        select_tasks(np.eye(3, 100_001))


def test_odd_answers_are_refused_or_warned_of(answers):
    with pytest.raises(InputError, match="answers are scored from 0 to 1"):
        predict_scores(answers, {"q0": 100})
    with pytest.warns(InputWarning, match="beyond every model"):
        predict_scores(answers, dict.fromkeys(answers.columns[:100], 1))


def test_true_and_false_are_answers_in_wide_and_long_tables(answers):
    wide = answers.iloc[:5, :6].astype(bool).reset_index(names="model")
    for table in (wide, wide.melt("model", var_name="question", value_name="correct")):
        np.testing.assert_array_equal(load_scores(table).scores, answers.iloc[:5, :6])


def test_the_backtest_scores_the_accuracy(answers):
    result = backtest(answers, [10, 100], folds=2)
    error = result.table.set_index(["method", "k"])["average_error"]
    assert error["variance", 100] < error["variance", 10] < error["random", 10] < 0.1
    assert result.table["r2_unselected"].between(0.05, 0.4).all()
    assert result.plot(Figure().subplots()).axes[0].lines[0].get_ydata().tolist() == error["variance"].tolist()


def test_intervals_hold_on_small_boards():
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        logits = (
            rng.normal(-2, 1, (36, 1)) + rng.normal(0, 2.5, 300) + rng.normal(size=(36, 2)) @ rng.normal(size=(2, 300))
        )
        answers = pd.DataFrame(rng.random(logits.shape) < expit(logits), dtype=float)
        board, new = answers[:8], answers[8:]
        average = predict_scores(board, new[select_tasks(board)]).average()
        covered += new.mean(axis=1).between(average["low"], average["high"]).tolist()
    assert 0.85 < np.mean(covered) < 0.98


def test_questions_are_chosen_for_the_targets_skill():
    rng = np.random.default_rng(0)
    chances = expit(2 * rng.normal(size=(80, 2)))[:, [0] * 60 + [1] * 30]
    names = [f"{task}/{n}" for task in ("art", "law", "sums", "maths", "logic", "proofs") for n in range(15)]
    answers = pd.DataFrame(rng.random(chances.shape) < chances, columns=names, dtype=float)
    assert {name.split("/")[0] for name in select_tasks(answers, 5, targets="proofs")} == {"logic"}


def test_a_response_matrix_in_json_lines(folder):
    lines = [("a", {"q1": 1, "q2": False}), ("b", {"q2": 1, "q1": None}), ("a", {"q3": 1})]
    text = "\r\n".join(json.dumps({"subject_id": model, "responses": marks}) for model, marks in lines)
    scores = load_scores(folder({"r.jsonl": text + "\n\n"}) / "r.jsonl").scores
    np.testing.assert_equal(scores.to_dict("list"), {"q1": [1, np.nan], "q2": [0, 1], "q3": [1, np.nan]})
    for line, message in (
        ('{"model": "a"}', "line 4 is not like"),
        ('{"subject_id": "b", "responses": {"q1": "yes"}}', "line 4 has 'yes' for question 'q1'"),
        ('{"subject_id": "b", "responses": {"q2": 0}}', "'b' has more than one answer"),
    ):
        with pytest.raises(InputError, match=message):
            load_scores(folder({"r.jsonl": f"{text}\n{line}"}) / "r.jsonl")
