import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mf_core.plugins import Case, Estimate
from mf_core.testing import check_plugin
from mf_llmeval import Leaderboard, _plugin, next_task, predict_scores, select_tasks
from mf_llmeval._cli import adapter as _adapter
from mf_llmeval._evaluation import protocol as _evaluation

DRAFT = "--model", "draft"


@pytest.fixture
def board(leaderboard, tmp_path, monkeypatch):
    """Writes wide.csv, long.csv and new.csv to the working folder."""
    monkeypatch.chdir(tmp_path)
    scores = leaderboard(30, 6, missing=0.15).round(3).rename_axis("model")
    scores.to_csv("wide.csv")
    scores.reset_index().melt("model", var_name="task", value_name="score").to_csv("long.csv", index=False)
    Path("new.csv").write_text("model,task1,task4\nmine,0.512345678,0.5\n")
    return scores


def table(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize("name", ["wide.csv", "long.csv"])
def test_the_plugin_conforms(board, name):
    check_plugin(_plugin, pd.read_csv(name))


def test_a_table_of_car_models_is_not_claimed():
    cars = {"model": ["a", "b", "c"], "mpg": [21, 22.8, 18.7], "cylinders": [6, 4, 8], "power": [110, 93, 175]}
    assert _adapter.recognise(pd.DataFrame(cars)) == 0


def test_r2_is_standardised_clipped_and_leaves_out_shown_scores():
    context = Leaderboard(pd.DataFrame({"a": [1.0, 2, 3], "b": [10.0, 20, 30], "c": [1.0, 2, 3]}))
    case = Case(_evaluation.Question(context, np.array([[np.nan, np.nan, 9]])), np.array([[4.0, 500, 9]]))
    # In standard units the truth is (2, 10 after clipping) and the prediction (1, 4).
    assert _evaluation.r2(case, Estimate(np.array([[3.0, 60, 0]]))) == pytest.approx(1 - (1 + 36) / (4 + 100))


def test_the_gaussian_baseline_is_a_regression_when_models_abound(leaderboard):
    scores = leaderboard(2000, 4)
    slope, intercept = np.polyfit(scores["task0"], scores["task1"], 1)
    question = _evaluation.Question(Leaderboard(scores), np.array([[0.8, *[np.nan] * 3], [np.nan] * 4]))
    values = _evaluation.gaussian(question, 0).values
    assert values[0, 1] == pytest.approx(intercept + 0.8 * slope, abs=0.01)
    np.testing.assert_allclose(values[1], scores.mean())


def test_each_model_is_held_out_once_and_never_in_its_context(scores):
    folds = list(_evaluation.model_folds(Leaderboard(scores), np.random.default_rng(0)))
    assert len(folds) == 10
    assert sorted(score for _, truth in folds for score in truth["task0"]) == sorted(scores["task0"])
    assert not any(context.scores["task0"].isin(truth["task0"]).any() for context, truth in folds)


@pytest.mark.parametrize("name", ["wide.csv", "long.csv"])
def test_select_and_predict_agree_with_python(mf, board, name):
    assert mf("select", name, "-k", 3).stdout.split() == select_tasks(board, 3)
    rows, new = table(mf("predict", name, "new.csv", *DRAFT)), {"task1": 0.512345678, "task4": 0.5}
    np.testing.assert_allclose(rows["score"], predict_scores(board, new, model="draft").values.iloc[0], rtol=1e-4)
    assert rows[rows["measured"]].set_index("task")["score"].to_dict() == new
    assert mf("select", name, "--given", "new.csv", *DRAFT).stdout.strip() == next_task(board, new, model="draft")


def test_a_summary_is_written_for_one_models_list_of_scores(mf, board):
    Path("list.csv").write_text("task,score\ntask1,0.5\ntask4,0.5\n")
    assert mf("predict", "wide.csv", "list.csv", "--summary", "-o", "out.csv", *DRAFT).exit_code == 0
    row = pd.read_csv("out.csv").iloc[0]
    assert row["low"] < row["average"] < row["high"]
    assert 1 <= row["best"] <= row["rank"] <= row["worst"] <= 31


def test_select_keeps_a_budget(mf, board):
    Path("costs.csv").write_text("task,cost\n" + "".join(f"task{n},{9 if n < 4 else 1}\n" for n in range(6)))
    assert sorted(mf("select", "wide.csv", "--costs", "costs.csv", "--budget", 3).stdout.split()) == ["task4", "task5"]


def test_new_results_are_read_by_the_leaderboards_metric(mf, board):
    for model, row in board.iterrows():
        Path(f"runs/{model}").mkdir(parents=True)
        results = {task: {"acc,none": score} for task, score in row.dropna().items()}
        Path(f"runs/{model}/results_1.json").write_text(json.dumps({"results": results}))
    Path("mine.json").write_text(json.dumps({"results": {"task1": {"acc,none": 0.5, "acc_norm,none": 0.6}}}))
    rows = table(mf("predict", "runs", "mine.json", *DRAFT))
    assert rows[rows["measured"]].iloc[0, :3].tolist() == ["mine", "task1", 0.5]


def test_the_backtest_is_printed_and_drawn(mf, board):
    rows = table(mf("select", "wide.csv", "-k", 2, "--plot", "curve.png", *DRAFT))
    assert rows[["method", "k"]].to_numpy().tolist() == [["variance", 1], ["variance", 2], ["random", 1], ["random", 2]]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


def test_complete_fills_wide_and_long_files_alike(mf, board):
    wide, long = (mf("complete", name, *DRAFT) for name in ("wide.csv", "long.csv"))
    filled = table(wide).set_index("model")
    assert "--as leaderboard" in wide.stderr
    assert filled.stack().between(0, 1).all()
    assert filled.where(board.notna()).equals(board)
    np.testing.assert_allclose(table(long)["score"], filled.to_numpy().T.ravel(), atol=1e-3)


def test_evaluate_compares_with_the_baselines(mf, board):
    lines = mf("evaluate", "long.csv", *DRAFT).stdout.splitlines()
    r2 = {line.split()[-3]: float(line.split()[-2]) for line in lines[2:]}
    assert min(r2["matrixformer"], r2["gaussian"]) > 0.5
    assert r2["mean"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("select wide.csv -k 7", "wide.csv: k is 7, but only 6"),
        ("select wide.csv --require tsk1", "nearest names are 'task1'"),
        ("select wide.csv --plot curve.txt", "must end in .png"),
        ("select wide.csv --backtest --budget 3", "--budget does not apply"),
        ("select wide.csv --costs long.csv", "two columns"),
        ("select wide.csv --bounds task1", "NAME=VALUE"),
        ("select wide.csv --bounds task1=0:x", "bounds of 'task1'"),
        ("select .", "no usable result"),
        ("predict new.csv wide.csv", "new.csv: the leaderboard needs at least 3 models"),
        ("predict wide.csv new.csv --level 90", "between 0 and 1"),
        ("predict wide.csv new.csv -o new.csv", "is the input file"),
    ],
)
def test_a_mistake_is_one_line(mf, board, arguments, message):
    result = mf(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
