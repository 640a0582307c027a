"""Whether one model is better than another."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, ttest_rel

from mf_core import InputError, InputWarning
from mf_llmeval import Leaderboard, compare_models, load_scores, predict_scores

quiet = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")
Z = norm.ppf(0.95)


def run(model, **tasks):
    results = {task: {"acc,none": score, "acc_stderr,none": error} for task, (score, error) in tasks.items()}
    return {"results": results, "model_name": model}


def logged(model, marks, task="t"):
    """A run of the harness, with its log of questions."""
    stamp = "2025-01-01T00-00-00.5"
    lines = "\n".join(json.dumps({"doc_id": number, "acc": mark}) for number, mark in enumerate(marks.tolist()))
    summary = run(model, **{task: (marks.mean(), marks.std(ddof=1) / len(marks) ** 0.5)})
    return {f"{model}/results_{stamp}.json": summary, f"{model}/samples_{task}_{stamp}.jsonl": lines}


def error(result):
    return (result["high"] - result["low"]) / 2 / Z


@pytest.fixture
def two(folder):
    a = run("a", m_x=(0.50, 0.03), m_y=(0.70, 0.01), z=(0.2, 0.02))
    return folder({"a.json": a, "b.json": run("b", m_x=(0.55, 0.04), m_y=(0.80, 0.01), z=(0.2, 0.02))})


def test_two_runs_are_compared_by_their_standard_errors(two):
    board = load_scores(two)
    task = compare_models(board, "b", "a", "m_x")
    assert task[:4].tolist() == pytest.approx([0.05, 0.05 - Z * 0.05, 0.05 + Z * 0.05, norm.cdf(1)])
    assert task["better"] is None
    whole = compare_models(board, "a", "b")
    assert (whole["difference"], error(whole)) == pytest.approx((-0.05, 0.0035**0.5 / 3))
    assert whole["better"] == "b"


def test_a_group_is_compared_alike_by_name_by_pattern_and_as_one_task(two):
    board = load_scores(two)
    for source, tasks in ((board, "m"), (board, ["m_*"]), (load_scores(two, groups=["m"]), "m")):
        result = compare_models(source, "b", "a", tasks)
        assert (result["difference"], error(result)) == pytest.approx((0.075, 0.0027**0.5 / 2))


@quiet
def test_tables_give_standard_errors_in_columns_or_rows():
    wide = pd.DataFrame({"t": [50.0, 55], "t_stderr": [3.0, 4]}, ["a", "b"])
    long = wide.set_axis(["score", "stderr"], axis=1).reset_index(names="model").assign(task="t")
    rows = wide.set_axis(["acc", "acc_stderr"], axis=1).reset_index(names="model").melt("model", var_name="metric")
    for source in (wide, *map(load_scores, (wide, long, long.assign(shots=5), rows.assign(task="t")))):
        assert error(compare_models(source, "b", "a")) == pytest.approx(5)


@quiet
@pytest.mark.parametrize(
    ("tool", "model", "task", "expected"),
    [
        ("harness", "org/a", "maths_add", 0.2236),
        ("lighteval", "org/a", "maths:add", 0.2887),
        ("inspect", "mockllm/b", "sums", 0.2108),
    ],
)
def test_each_tools_standard_errors_are_read(written, tool, model, task, expected):
    assert load_scores(written / tool).standard_errors.at[model, task] == pytest.approx(expected, abs=1e-4)


def test_a_perfect_score_on_few_questions_is_not_certain(folder):
    size = {"n-samples": {"t": {"original": 3, "effective": 3}}}
    board = load_scores(folder({"a.json": run("a", t=(1.0, 0.0)) | size, "b.json": run("b", t=(1.0, 0.0)) | size}))
    assert error(compare_models(board, "a", "b")) == pytest.approx(2**0.5 / 5)


def test_logs_beside_the_results_pair_the_questions(folder):
    rng = np.random.default_rng(0)
    a = rng.random(200) * 0.9
    b = a + rng.normal(0.01, 0.02, 200)
    root = folder(logged("a", a) | logged("b", b))
    result = compare_models(board := load_scores(root), "b", "a")
    assert (result["paired"], result["better"]) == (1, "b")
    assert error(result) == pytest.approx((b - a).mean() / ttest_rel(b, a).statistic)
    next(root.glob("a/samples*")).write_text("{")
    with pytest.warns(InputWarning, match="answers of 'a' on 't' are not paired"):
        assert compare_models(board, "b", "a")[["paired", "better"]].tolist() == [0, None]


@quiet
def test_inspects_samples_are_paired_and_clusters_widen_the_interval(written, tmp_path):
    result = compare_models(load_scores(written / "inspect"), "mockllm/b", "mockllm/a")
    # They disagree on one question of six, and one disagreement is added.
    assert (result["paired"], error(result)) == (1, pytest.approx((5 / 6 + 1) ** 0.5 / 6))
    (log,) = shutil.copytree(written / "inspect", tmp_path / "logs").glob("*.json")
    log.write_text(log.read_text().replace("0.2108", "0.4108"))
    assert error(compare_models(load_scores(log.parent), "mockllm/b", "mockllm/a")) > 1.4 * error(result)


@pytest.mark.parametrize(("lead", "least", "most"), [(0, 0.04, 0.15), (0.1, 0.85, 1)])
def test_the_size_and_power_on_single_questions(lead, least, most):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        luck = 0.9 * rng.standard_normal(200) + 0.19**0.5 * rng.standard_normal((2, 200))
        answers = (luck < norm.ppf([[0.6 + lead], [0.6]])).astype(float)
        verdicts.append(compare_models(answers, 0, 1)["better"] is not None)
    assert least <= np.mean(verdicts) <= most


@quiet
def test_predicted_differences_are_covered(leaderboard):
    scores = leaderboard(100, 8)
    result, truth = predict_scores(scores[:60], scores.iloc[60:, :2], model="draft"), scores.mean(axis=1)
    pairs = scores.index[60:].to_numpy().reshape(-1, 2)
    found = pd.DataFrame([result.compare(*pair) for pair in pairs])
    actual = pd.Series([truth[first] - truth[second] for first, second in pairs])
    assert actual.between(found["low"], found["high"]).mean() >= 0.8
    assert ((found["chance"] > 0.5) == (actual > 0)).mean() >= 0.8
    assert (found["predicted"] == 12).all()


def test_the_two_errors_add_in_squares(scores):
    def spread(size):
        board = Leaderboard(scores, standard_errors=scores * 0 + size)
        return error(predict_scores(board, {"task0": 0.5, "task1": 0.5}, model="draft").compare("new", "m3"))

    assert spread(0.08) == pytest.approx(np.hypot(spread(0), 0.08 * 10**0.5 / 8), rel=0.03)


def test_a_measured_models_rank_is_as_uncertain_as_its_score():
    scores = pd.DataFrame({"t": np.arange(1.0, 100)})
    board = Leaderboard(scores, standard_errors=scores * 0)
    new = pd.DataFrame({"t": [50.5], "t_stderr": [5.0]}, ["mine"])
    rank, best, worst = predict_scores(board, new, model="draft").rank().iloc[0]
    assert rank == 50
    assert (best, worst) == pytest.approx((50 - 5 * Z, 50 + 5 * Z), abs=1.5)


def test_a_model_of_the_board_is_not_its_own_rival():
    scores = pd.DataFrame({"t": [10.0, 50, 90]}, list("abc"))
    board = Leaderboard(scores, standard_errors=scores * 0 + 1)
    assert predict_scores(board, board, model="draft").rank().loc["c"].tolist() == [1, 1, 1]


def test_where_lower_is_better_the_lower_model_wins():
    scores = pd.DataFrame({"ppl": [12.0, 9]}, ["a", "b"])
    result = compare_models(Leaderboard(scores, ["ppl"], standard_errors=scores * 0 + 0.1), "a", "b")
    assert (result["difference"], result["better"]) == (3, "b")


def test_what_a_comparison_assumes_is_warned_of():
    scores = pd.DataFrame({"x": [0.5, 0.6], "y": [0.3, np.nan]}, ["a", "b"])
    with pytest.warns(InputWarning) as said:
        assert compare_models(scores, "b", "a")["difference"] == pytest.approx(0.1)
    assert "compared on the other 1 task" in str(said[0].message)
    assert "no standard error is recorded for 'x'" in str(said[1].message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", "B"), "no model 'B'; the nearest names are 'b'"),
        (("a", "a"), "two different models"),
        (("a", "b", "y"), "only one model or neither has 'y'"),
        (("a", "b", ["x", "elo"]), "differ in scale"),
        (("a", "b", "xx"), "no task 'xx'"),
        (("a", "b", "x", 90), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    scores = pd.DataFrame({"x": [0.5, 0.6], "y": [0.3, np.nan], "elo": [1200, 1300]}, ["a", "b"])
    with pytest.raises(InputError, match=message):
        compare_models(scores, *arguments)


def test_the_program_compares_runs_and_new_models(mf, two, scores, tmp_path):
    done = mf("compare", two, "b", "a", "--task", "m_x")
    assert pd.read_csv(io.StringIO(done.stdout))["chance"].item() == pytest.approx(norm.cdf(1), abs=1e-4)
    assert "Neither model is clearly better on 1 task: b less a is +0.05" in done.stderr
    scores.rename_axis("model").to_csv(tmp_path / "board.csv")
    (tmp_path / "new.csv").write_text("model,task0\nm49,0.05\n")
    done = mf("compare", tmp_path / "board.csv", "m49", "m49", "--new", tmp_path / "new.csv", "--model", "draft")
    assert pd.read_csv(io.StringIO(done.stdout))["high"].item() < 0
    assert "rests on 7 predicted scores" in done.stderr
