"""A score is a model variant, a task and a set-up."""

import io

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_llmeval import Leaderboard, load_scores, predict_scores, select_tasks

pytestmark = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")


def run(model, score, shots=0, arguments="", task="t", **fields):
    results = {task: score if isinstance(score, dict) else {"acc": score}}
    return {
        "results": results,
        "config": {"model_args": f"pretrained={model}{arguments}", "num_fewshot": shots},
        **fields,
    }


def numbered(*runs):
    return {f"{number}.json": run for number, run in enumerate(runs)}


def test_most_models_shots_are_read_and_the_rest_reported(folder):
    root = folder(numbered(run("m", 0.08, 8), run("m", 0.0, 5), run("n", 0.01, 8), run("o", 0.3, 0)))
    board = load_scores(root)
    np.testing.assert_equal(board.scores["t"].to_dict(), {"m": 0.08, "n": 0.01, "o": np.nan})
    assert sorted(board.skipped) == ["task 't' of 'm' in 1.json", "task 't' of 'o'"]
    assert load_scores(root, setup={"shots": 0}).scores["t"].dropna().to_dict() == {"o": 0.3}
    assert load_scores(root, setup={"shots": "any"}).setups["t"]["shots"] == "0 or 8"
    with pytest.raises(InputError, match="but no 'shot'"):
        load_scores(root, setup={"shot": 0})


def test_mixing_set_ups_prefers_the_usual_one_for_each_model(folder):
    root = folder(numbered(run("m", 0.1, 8), run("m", 0.0, 5), run("n", 0.2, 8), run("o", 0.3, 0)))
    assert load_scores(root, setup={"shots": "any"}).scores["t"].tolist() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "other",
    [
        {"chat_template": "x"},
        {"system_instruction_sha": "ab12"},
        {"configs": {"t": {"validation_split": "validation"}}},
        {"n-samples": {"t": {"original": 100, "effective": 10}}},
        {"n-samples": {"t": {"original": 90, "effective": 90}}},
    ],
)
def test_a_later_run_in_another_set_up_does_not_replace_a_plain_one(folder, other):
    plain = {"configs": {"t": {"test_split": "test"}}, "n-samples": {"t": {"original": 100, "effective": 100}}}
    board = load_scores(folder(numbered(run("m", 0.7, date=1, **plain), run("m", 0.3, date=2, **plain | other))))
    assert (board.scores.at["m", "t"], list(board.skipped)) == (0.7, ["task 't' of 'm' in 1.json"])


def test_quantised_variants_stay_apart_and_float_types_do_not(folder):
    variants = [
        "dtype=bfloat16",
        "dtype=float16,load_in_8bit=False",
        "load_in_4bit=True",
        "gguf_file=q2.gguf",
        "dtype=fp8",
    ]
    board = load_scores(folder(numbered(*(run("m", 0.5, arguments=f",{variant}") for variant in variants))))
    assert board.scores.index.tolist() == ["m", "m (dtype=fp8)", "m (gguf_file=q2.gguf)", "m (load_in_4bit)"]


@pytest.mark.parametrize(
    ("task", "entries", "lower"),
    [
        ("truthfulqa_mc", {"mc1": 0.25, "mc2": 0.42}, False),
        ("hendrycksTest-law", {"acc_norm": 0.1, "acc": 0.42}, False),
        ("drop", {"em": 0.1, "f1": 0.42}, False),
        ("lambada_openai", {"ppl": 4.0, "acc": 0.42}, False),
        ("gsm8k", {"exact_match,flexible-extract": 0.5, "exact_match,strict-match": 0.42}, False),
        ("ifeval", {"inst_level_loose_acc,none": 0.5, "prompt_level_strict_acc,none": 0.42}, False),
        ("own", {"zeal": 0.42, "ardour": 0.1}, False),
        ("wikitext", {"bits_per_byte": 0.7, "word_perplexity": 0.42}, True),
    ],
)
def test_the_usual_metric_and_its_direction(folder, task, entries, lower):
    board = load_scores(folder(numbered(run("m", entries, task=task))))
    assert (board.scores.at["m", task], task in board.lower_is_better) == (0.42, lower)


def test_a_new_model_is_read_like_the_board_or_warned_of(folder, scores):
    board = Leaderboard(scores, metrics={"task0": ("acc,none",)}, setups={"task0": {"shots": "5"}})
    runs = [run("both", 0.5, 5, task="task0"), run("both", 0.6, 8, task="task0"), run("other", 0.4, 0, task="task0")]
    new = load_scores(folder(numbered(*runs)), like=board)
    assert new.scores["task0"].to_dict() == {"both": 0.5, "other": 0.4}
    with pytest.warns(InputWarning, match="'task0' has shots=0 or 5, where the leaderboard has shots=5"):
        predict_scores(board, new, model="draft")
    with pytest.warns(InputWarning, match="'acc_norm,none', where the leaderboard has 'acc,none'"):
        predict_scores(
            board, load_scores(folder(numbered(run("m", {"acc_norm": 0.5}, 5, task="task0")))), model="draft"
        )


def test_a_partial_run_of_a_new_model_is_used_only_when_asked_and_then_warned_of(mf, folder, scores):
    partial = run("m", 0.5, task="task0")
    partial["config"]["limit"] = 50
    root = folder({"board.csv": scores.rename_axis("model").to_csv(), "new.json": partial})
    predict = "predict", root / "board.csv", root / "new.json", "--model", "draft"
    assert "part of the task (limit 50)" in mf(*predict).stderr.splitlines()[-1]
    done = mf(*predict, "--setup", "limit=any")
    assert "limit=50, where the leaderboard has limit=none" in done.stderr
    assert "m,task0,0.5,0.5,0.5,True" in done.stdout


def test_a_long_tables_metrics_and_shots_are_not_mixed():
    rows = [("a", "acc", 5, 0.5), ("a", "f1", 5, 0.9), ("b", "acc", 5, 0.6), ("b", "acc", 0, 0.1), ("c", "acc", 0, 0.2)]
    frame = pd.DataFrame(rows, columns=["model", "metric", "n-shot", "value"]).assign(task="t")
    np.testing.assert_equal(load_scores(frame).scores["t"].to_dict(), {"a": 0.5, "b": 0.6, "c": np.nan})


def test_complete_leaves_a_row_of_another_set_up_empty(mf, scores, tmp_path):
    long = scores[:12].reset_index(names="model").melt("model", var_name="task", value_name="score").assign(shots=5)
    long.loc[[0, 1], ["score", "shots"]] = [[np.nan, 5], [np.nan, 0]]
    long.to_csv(tmp_path / "long.csv", index=False)
    filled = pd.read_csv(io.StringIO(mf("complete", tmp_path / "long.csv", "--model", "draft").stdout))
    assert filled["score"][:2].notna().tolist() == [True, False]


def test_tasks_in_rows():
    frame = pd.DataFrame({"Benchmark": list("ab"), "kind": ["maths", "code"], "m1": [30, 40], "m2": [31, 41]})
    assert load_scores(frame).scores.to_dict("index") == {"m1": {"a": 30, "b": 40}, "m2": {"a": 31, "b": 41}}


def test_a_tables_precisions_are_variants():
    frame = pd.DataFrame(
        {"T": list("xxx"), "model": list("aab"), "Precision": ["float16", "4bit", "4bit"], "t": [5, 4, 3]}
    )
    assert load_scores(frame).scores["t"].to_dict() == {"a (float16)": 5, "a (4bit)": 4, "b": 3}


@pytest.mark.parametrize(
    "name", ["Mean win rate", "Score", "#Params (B)", "Hub ❤️", "CO₂ cost (kg)", "task1 Raw", "task1_stderr", "n_total"]
)
def test_summaries_and_facts_are_not_tasks(scores, name):
    frame = scores.assign(**{name: np.arange(50.0)})
    assert load_scores(frame).scores.columns.equals(scores.columns)
    assert name in load_scores(frame, groups=[name]).scores
    with pytest.warns(InputWarning, match="neither selected nor averaged"):
        assert sorted(select_tasks(frame, 8)) == scores.columns.tolist()


@pytest.mark.parametrize("name", ["Generation", "N-Queens", "MMLU average", "Date Understanding", "MMLU-Pro"])
def test_tasks_with_doubtful_names_stay(scores, name):
    assert name in load_scores(scores.rename(columns={"task0": name, "task1": "MMLU"})).scores


def test_a_mean_is_known_by_its_numbers(scores):
    assert list(load_scores(scores.assign(Quality=scores.mean(axis=1).round(3))).skipped) == ["column 'Quality'"]


def test_a_tables_perplexity_runs_downward_and_has_no_ceiling(scores):
    board = load_scores(scores.assign(**{"wiki ppl": 20 / scores["task0"].clip(0.25), "toxicity ↓": scores["task1"]}))
    assert (board.lower_is_better, board.bounds) == (("wiki ppl", "toxicity ↓"), {"wiki ppl": (0, np.inf)})


def test_a_task_near_zero_among_percentages_is_a_percentage(scores):
    board = (100 * scores).assign(hard=scores["task0"] ** 8 / scores["task0"].max() ** 8)
    result = predict_scores(board, {"task1": board["task1"].max(), "hard": 3.0}, model="draft")
    assert result.average()["unit"].item() == "score"
    assert result.average()["average"].item() == pytest.approx(result.values.mean(axis=1).item())
    assert predict_scores(board, board.max()[:4] + 2, model="draft").interval()[1]["hard"].item() > 1


def test_what_could_be_fractions_among_percentages_is_warned_of(scores):
    with pytest.warns(InputWarning, match="'task0'.*taken as percentages"):
        select_tasks((100 * scores).assign(task0=scores["task0"]))
