import json

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_llmeval import load_scores, predict_scores


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def harness(root, model, results, day=1, **fields):
    rows = {task: {"alias": task, "name": task, "sample_len": 100, **row} for task, row in results.items()}
    data = {"results": rows, "model_name": model, "date": 86400.0 * day, "config": {"limit": None}, **fields}
    write(root / model.replace("/", "__") / f"results_2025-01-0{day}T00-00-00.0.json", data)


def mteb(root, model, task, splits, revision="abc", seconds=10.0):
    scores = {
        split: [{"hf_subset": subset, "main_score": score, "languages": ["eng-Latn"]} for subset, score in row.items()]
        for split, row in splits.items()
    }
    folder = root / model.replace("/", "__") / revision
    write(folder / f"{task}.json", {"task_name": task, "scores": scores, "evaluation_time": seconds})
    write(folder / "model_meta.json", {"name": model, "revision": revision})


def test_wide_and_long_tables_agree(leaderboard, tmp_path):
    scores = leaderboard(6, 3).round(3).rename_axis("model")
    scores.iloc[4, 1] = np.nan
    scores.rename_axis(None).to_csv(tmp_path / "wide.csv")
    long = scores.reset_index().melt("model", var_name="Benchmark", value_name="Score").dropna()
    long.to_csv(tmp_path / "long.csv", index=False)
    odd = load_scores(long.set_axis(["who", "what", "how"], axis=1), columns={"task": "what"})
    for board in (load_scores(tmp_path / "wide.csv"), load_scores(tmp_path / "long.csv"), odd):
        assert board.scores.to_dict("split")["index"] == scores.index.tolist()
        np.testing.assert_array_equal(board.scores[scores.columns], scores)


def test_text_and_summary_columns_are_left_out():
    frame = pd.DataFrame({"org": ["x", "y"], "Model": ["p", "q"], "a": [1, 3], "b": [3, 5], "Average ⬆️": [2, 4]})
    with pytest.warns(InputWarning, match="'org': it holds no numbers.*would leak"):
        board = load_scores(frame)
    assert board.scores.to_dict() == {"a": {"p": 1, "q": 3}, "b": {"p": 3, "q": 5}}


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ({"model": ["p", "p"], "task": ["a", "a"], "score": [1, 2]}, {}, "'p' has more than one score on task 'a'"),
        ({"model": ["p", "p"], "a": [1, 2]}, {}, "'p' has more than one row"),
        ({"model": ["p", None], "a": [1, 2]}, {}, "row 2 has nothing in column 'model'"),
        ({"model": ["p", "q", "r"], "a": [1, 2, "oops"]}, {}, "row 'r', column 'a' holds 'oops'"),
        ({"model": ["p"], "a": [1]}, {"model": "name"}, "no column 'name'"),
        ({"model": ["p"], "a": [1]}, {"score": "a"}, "name both"),
        ({"model": ["p"]}, {}, "there are no scores"),
    ],
)
def test_faulty_tables_are_refused(table, columns, message):
    with pytest.raises(InputError, match=message):
        load_scores(pd.DataFrame(table), columns=columns)


def test_one_metric_serves_all_models_and_is_recorded(tmp_path):
    both = {"acc,none": 0.5, "acc_stderr,none": "N/A", "acc_norm,none": 0.6, "acc_norm_stderr,none": 0.01}
    directions = {"wikitext": {"word_perplexity": False}, "arc": {"acc": True}}
    results = {"arc": both, "piqa": both, "wikitext": {"word_perplexity,none": 12.0}}
    harness(tmp_path, "org/a", results, higher_is_better=directions)
    write(tmp_path / "old.json", {"results": {"arc": {"acc": 0.3, "acc_stderr": 0.01}}, "config": {"model": "hf"}})
    board = load_scores(tmp_path)
    assert board.metrics == {"arc": ("acc,none",), "piqa": ("acc_norm,none",), "wikitext": ("word_perplexity,none",)}
    assert board.scores["arc"].to_dict() == {"old": 0.3, "org/a": 0.5}
    assert board.lower_is_better == ("wikitext",)
    assert load_scores(tmp_path, metrics={"piqa": "acc"}).scores.at["org/a", "piqa"] == 0.5


def test_only_one_level_of_a_group_is_read(tmp_path):
    results = {"mmlu": {"acc,none": 0.5}, "stem": {" ": " "}, "math": {"acc,none": 0.4}, "law": {"acc,none": 0.6}}
    harness(tmp_path, "a", results, group_subtasks={"mmlu": ["stem", "law"], "stem": ["math"], "law": []})
    with pytest.warns(InputWarning, match="group 'mmlu'"):
        assert load_scores(tmp_path).scores.columns.tolist() == ["law", "math"]
    assert load_scores(tmp_path, metrics={"mmlu": "acc"}).scores.columns.tolist() == ["mmlu"]


def test_runs_are_merged_with_the_latest_winning_and_checkpoints_kept_apart(tmp_path):
    harness(tmp_path, "a", {"x": {"acc,none": 0.1}, "y": {"acc,none": 0.2}}, day=1)
    harness(tmp_path, "a", {"x": {"acc,none": 0.3}}, day=2)
    harness(tmp_path, "a", {"x": {"acc,none": 0.0}}, day=3, config={"model_args": "pretrained=a,revision=step1"})
    with pytest.warns(InputWarning, match="task 'x' of 'a' in a/results_2025-01-01.*a later or fuller run"):
        scores = load_scores(tmp_path).scores
    assert scores.loc["a"].tolist() == [0.3, 0.2]
    assert scores.at["a@step1", "x"] == 0


def test_differing_shots_are_warned_of(tmp_path):
    for model, shots in (("a", 0), ("b", 5)):
        harness(tmp_path, model, {"x": {"acc,none": 0.1}}, **{"n-shot": {"x": shots}})
    with pytest.warns(InputWarning, match="task 'x' of 'a': models were run with different numbers of shots"):
        load_scores(tmp_path)


def test_unusable_files_are_skipped_with_their_reasons(tmp_path):
    harness(tmp_path, "part", {"x": {"acc,none": 1.0}}, config={"limit": 10})
    with pytest.raises(InputError, match=r"no usable result.*limit 10"):
        load_scores(tmp_path)
    harness(tmp_path, "good", {"x": {"acc,none": 0.1, "f1,none": float("nan")}})
    (tmp_path / "cut.json").write_text('{"results": {')
    write(tmp_path / "other.json", [1])
    write(tmp_path / "odd.json", {"results": [1]})
    write(tmp_path / "Old.json", {"mteb_dataset_name": "Old", "test": {"cos_sim": {"kendall": 0.5}}})
    with pytest.warns(InputWarning, match="cut.json: it cannot be read as JSON"):
        board = load_scores(tmp_path)
    assert board.scores.to_dict() == {"x": {"good": 0.1}}
    assert len(board.skipped) == 5
    assert board.skipped["Old.json"] == "it has no main_score"


def test_mteb_models_are_compared_on_the_same_subsets(tmp_path):
    mteb(tmp_path, "org/a", "STS", {"test": {"en": 0.8, "de": 0.4}, "dev": {"en": 0.1}}, seconds=10)
    mteb(tmp_path, "org/b", "STS", {"test": {"en": 0.7}}, seconds=30)
    write(tmp_path / "c" / "STS.json", {"mteb_dataset_name": "STS", "test": {"en": {"main_score": 0.6}}})
    with pytest.warns(InputWarning, match="subset 'test/de' of 'STS'"):
        board = load_scores(tmp_path)
    assert board.scores.to_dict() == {"STS": {"c": 0.6, "org/a": 0.8, "org/b": 0.7}}
    assert (board.metrics, board.costs) == ({"STS": ("test/en",)}, {"STS": 20})
    for asked in ({"metrics": board.metrics}, {"like": board}):
        with pytest.warns(InputWarning, match="subset 'test/de'"):
            assert load_scores(tmp_path / "org__a", **asked).scores.to_dict() == {"STS": {"org/a": 0.8}}


def test_one_partial_model_does_not_cost_the_others_their_subsets(tmp_path):
    for number in range(5):
        mteb(tmp_path, f"m{number}", "STS", {"test": {"en": 0.8, "de": 0.4}})
    mteb(tmp_path, "partial", "STS", {"test": {"en": 0.9}})
    with pytest.warns(InputWarning, match="task 'STS' of 'partial': it lacks"):
        scores = load_scores(tmp_path).scores["STS"]
    np.testing.assert_allclose(scores, [0.6] * 5 + [np.nan])


def test_mteb_revisions_and_experiments_are_not_merged(tmp_path):
    for task in "xy":
        mteb(tmp_path, "org/a", task, {"test": {"default": 0.5}}, revision="full")
    mteb(tmp_path, "org/a", "z", {"test": {"default": 0.9}}, revision="other")
    mteb(tmp_path, "org/a", "x", {"test": {"default": 0.1}}, revision="full/experiments/short")
    with pytest.warns(InputWarning, match="an experiment.*revision 'full'"):
        assert load_scores(tmp_path).scores.to_dict("index") == {"org/a": {"x": 0.5, "y": 0.5}}


def test_results_on_other_tasks_are_set_aside(scores, tmp_path):
    harness(tmp_path, "mine", {"task0": {"acc,none": 0.5}, "extra": {"acc,none": 0.5}})
    with pytest.warns(InputWarning, match="no task 'extra'"):
        assert predict_scores(scores, load_scores(tmp_path), model="draft").measured.sum().sum() == 1
