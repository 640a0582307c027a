"""Each tool's files. Those in `written` are its own output; the others follow layouts that it no longer writes."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError, InputWarning
from mf_llmeval import load_scores

pytestmark = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")


def test_the_harness(written):
    board = load_scores(written / "harness")
    assert board.scores["maths_add"].to_dict() == {"org/a": 3 / 6, "org/b": 1 / 6, "org/b (load_in_4bit)": 4 / 6}
    assert board.scores.columns.tolist() == ["maths_add", "maths_more"]
    assert board.setups["maths_add"].items() >= {"shots": "0", "chat": "no", "split": "test", "samples": "6"}.items()
    reasons = " ".join(board.skipped.values())
    assert all(cause in reasons for cause in ("limit 4", "limit 2", "shots=2", "its subtasks"))


def test_a_limit_can_be_asked_for_and_spares_a_smaller_task(written):
    assert load_scores(written / "harness", setup={"limit": 4}).scores.loc["org/a"].tolist() == [1, 1]
    assert load_scores(written / "harness", setup={"limit": 4}).scores.count().sum() == 2
    mixed = load_scores(written / "harness", setup={"limit": "any"}).scores["maths_add"]
    assert (mixed["org/a"], mixed["org/c"]) == (0.5, 0.5)


def test_the_harness_logs_add_up_to_its_results(written):
    board = load_scores(written / "harness", questions=True)
    assert board.scores.shape == (3, 9)
    assert board.scores.mean(axis=1).to_dict() == {"org/a": 4 / 9, "org/b": 2 / 9, "org/c": 1 / 2}
    assert board.scores.loc["org/c"].dropna().to_dict() == {"maths_add/1": 1, "maths_add/4": 0}
    assert load_scores(written / "harness" / "org__c", like=board).scores.shape == (1, 2)


def test_early_logs_repeat_each_question_for_each_filter(folder):
    results = {"gsm8k": {"exact_match,strict-match": 0.5, "exact_match,flexible-extract": 1.0}}
    marks = [(0, 1.0), (1, 0.0), (0, 1.0), (1, 1.0)]
    lines = "\n".join(json.dumps({"doc_id": number, "target": 7, "exact_match": mark}) for number, mark in marks)
    stamp = "2024-06-01T10-00-00.5"
    root = folder({f"m/results_{stamp}.json": {"results": results}, f"m/samples_gsm8k_{stamp}.jsonl": lines})
    assert load_scores(root, questions=True).scores.loc["m"].tolist() == [1, 0]
    flexible = load_scores(root, questions=True, metrics={"gsm8k": "exact_match,flexible-extract"})
    assert flexible.scores.loc["m"].tolist() == [1, 1]


def test_marks_that_are_not_right_or_wrong_are_refused(folder):
    root = folder({"m/samples_drop_2024-06-01T10-00-00.5.jsonl": json.dumps({"doc_id": 0, "f1": 0.4})})
    with pytest.raises(InputError, match=r"'drop'.*not marked right or wrong by f1"):
        load_scores(root, questions=True)


def test_another_question_under_the_same_number_is_warned_of(written, tmp_path):
    root = shutil.copytree(written / "harness", tmp_path / "runs")
    (log,) = (root / "org__c").glob("samples*")
    log.write_text(log.read_text().replace('"doc_id": 4', '"doc_id": 0'))
    with pytest.warns(InputWarning, match="'org/c' met other questions"):
        load_scores(root, questions=True)


def test_inspect(written):
    board = load_scores(written / "inspect")
    assert board.scores.to_dict() == {"sums": {"mockllm/a": 3 / 6, "mockllm/b": 4 / 6}}
    assert list(board.skipped.values()) == ["it was run on part of the task (limit 2)"]
    assert board.costs["sums"] >= 1


def test_inspects_older_archives_efforts_and_failed_runs(written, folder):
    log = json.loads(next((written / "inspect").glob("*.json")).read_text())
    root = folder({"failed.json": log | {"status": "error"}})
    log["eval"]["model_generate_config"] = {"reasoning_effort": "high"}
    with zipfile.ZipFile(root / "old.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(log))
    (root / "cut.eval").write_bytes((root / "old.eval").read_bytes()[:200])
    board = load_scores(root)
    assert board.scores.to_dict() == {"sums": {"mockllm/b (reasoning_effort=high)": 4 / 6}}
    assert sorted(board.skipped) == ["cut.eval", "failed.json"]


def test_lighteval(written):
    board = load_scores(written / "lighteval")
    assert board.scores["maths:add"].to_dict() == {"org/a": 0.5, "org/a (dtype=4bit)": 0, "other/a": 0.25}
    assert board.scores.columns.tolist() == ["maths:add", "maths:more"]
    assert board.setups["maths:add"]["shots"] == "5"


def test_lighteval_with_suites_and_commits(folder):
    def run(sha, score):
        results = {"harness|hendrycksTest-law|5": {"acc": score, "acc_norm": 0.9}, "all": {"acc": score}}
        return {"config_general": {"model_name": "m", "model_sha": sha * 40}, "results": results}

    board = load_scores(folder({"1.json": run("a", 0.3), "2.json": run("b", 0.4)}))
    assert board.scores.to_dict() == {"hendrycksTest-law": {"m@aaaaaaa": 0.3, "m@bbbbbbb": 0.4}}


def test_mteb(written):
    board = load_scores(written / "mteb")
    expected = {"CQADupstackAndroidRetrieval": 0.5, "CQADupstackTexRetrieval": 0.3, "MSMARCO": 0.36}
    assert board.scores.loc["org/a"].to_dict() == expected
    assert board.costs == dict.fromkeys(expected, 20)


@pytest.mark.parametrize(
    "split",
    [
        {"ndcg_at_10": 0.4, "map_at_10": 0.1},
        {"v_measure": 0.4, "v_measure_std": 0.1},
        {"cos_sim": {"pearson": 0.1, "spearman": 0.4}, "euclidean": {"spearman": 0.2}},
        {"cos_sim": {"ap": 0.3, "f1": 0.1}, "max": {"ap": 0.4}},
        {"map": 0.4, "mrr": 0.1},
        {"en": {"cos_sim": {"spearman": 0.5}}, "de": {"cos_sim": {"spearman": 0.3}}},
    ],
)
def test_old_mteb_files_without_a_main_score(folder, split):
    board = load_scores(folder({"m/T.json": {"mteb_dataset_name": "T", "test": split | {"evaluation_time": 3.0}}}))
    assert (board.scores.at["m", "T"], board.costs) == (0.4, {"T": 3})


def test_an_old_mteb_task_with_a_main_score_of_its_own(folder):
    old = {"mteb_dataset_name": "BSARDRetrieval", "test": {"ndcg_at_10": 0.1, "recall_at_100": 0.5}}
    assert load_scores(folder({"m/BSARDRetrieval.json": old})).scores.iat[0, 0] == 0.5


def test_msmarco_without_its_official_split_is_warned_of(folder):
    with pytest.warns(InputWarning, match="official split, 'dev'"):
        load_scores(folder({"m/MSMARCO.json": {"task_name": "MSMARCO", "scores": {"test": [{"main_score": 0.6}]}}}))


def test_helm(written, folder):
    tables = json.loads((written / "helm" / "core.json").read_text())
    board = load_scores(written / "helm" / "core.json")
    assert board.scores.to_dict("index")["made-up/b"] == {"simple_classification": 0, "simple_mcqa": 0}
    assert sorted(board.skipped) == ["column 'Mean win rate'", "table 'general_information'"]
    tables[0]["header"][2]["lower_is_better"] = True
    tables[0]["rows"][1][2]["value"] = 0.7
    del tables[0]["rows"][0][2]["value"]
    board = load_scores(folder({"groups/core.json": tables, "groups/json/core_general.json": tables[1]}))
    np.testing.assert_equal(board.scores["simple_mcqa"].tolist(), [np.nan, 0.7])
    assert board.lower_is_better == ("simple_mcqa",)


def test_a_helm_column_over_the_runs_of_others_is_their_aggregate(folder):
    header = [{"value": name} for name in ("Model", "All Subjects - EM", "Law - EM", "Art - EM")]
    row = [{"value": "m"}, *({"value": 0.5, "run_spec_names": list(runs)} for runs in ("xy", "x", "y"))]
    assert list(load_scores(folder({"t.json": {"header": header, "rows": [row]}})).scores) == ["Art", "Law"]


def test_opencompass(written):
    (path,) = (written / "opencompass").iterdir()
    for source in (path, path.parent, pd.read_csv(path).rename(columns={"mode": "Mode"}).iloc[:, ::-1]):
        scores = load_scores(source).scores
        assert scores.columns.tolist() == ["gsm8k", "lukaemon_mmlu_law", "lukaemon_mmlu_physics", "xsum"]
        np.testing.assert_equal(scores.loc[["a", "b"]].to_numpy(), [[12.5, 40, 30, 20], [np.nan, 50, 44, 25]])


def test_opencompass_compares_one_prompt_and_keeps_groups_that_stand_alone(folder):
    def summary(model, prompt):
        return (
            f"dataset,version,metric,mode,{model}\ngsm8k,{prompt},accuracy,gen,50.00\nbbh,-,naive_average,gen,40.00\n"
        )

    board = load_scores(folder({f"summary_{m}.csv": summary(m, "1d7fe4" if m != "c" else "f588a9") for m in "abc"}))
    assert board.scores.count().to_dict() == {"bbh": 3, "gsm8k": 2}


@pytest.mark.parametrize("content", [{"humaneval": {"pass@1": 0.3}}, {"scores": {"a": 0.3}}, '"text"'])
def test_an_unknown_layout_is_refused_by_name(folder, content):
    with pytest.raises(InputError, match=r"odd\.json was skipped because it is not a result of lm-eval.*OpenCompass"):
        load_scores(folder({"odd.json": content}))


def test_a_tasks_own_time_is_its_cost_and_otherwise_its_share(folder):
    def run(model, seconds, **sizes):
        counts = {task: {"original": size, "effective": size} for task, size in sizes.items()}
        results = {task: {"acc,none": 0.5} for task in sizes}
        return {"results": results, "model_name": model, "n-samples": counts, "total_evaluation_time_seconds": seconds}

    board = load_scores(folder({"1.json": run("a", "40.0", x=100, y=300), "2.json": run("b", "7.5", x=100)}))
    assert board.costs == {"x": 7.5, "y": 30}


def test_inspects_samples_add_up_to_its_results(written):
    board = load_scores(written / "inspect", questions=True)
    assert board.scores.columns.tolist() == [f"sums/{number}" for number in range(1, 7)]
    assert board.scores.mean(axis=1).to_dict() == {"mockllm/a": 3 / 6, "mockllm/b": 4 / 6}
    assert load_scores(next((written / "inspect").glob("*.json")), like=board).scores.shape == (1, 6)


def test_messages_about_odd_files_are_short_and_plain(folder):
    odd = {"list.json": {"results": [{"acc": 0.6}]}, "row.json": {"results": {"t": 0.5}}}
    odd |= {f"{'long' * 9}{n}.json": " " * n + "{" for n in range(9)}
    with pytest.warns(InputWarning, match="lists all 11") as said:
        board = load_scores(folder({"good.json": {"results": {"t": {"acc": 0.5}}}, **odd}))
    assert len(str(said[0].message)) < 360
    assert "attribute" not in str(board.skipped)
