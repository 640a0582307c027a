"""Which runs are of one model, and which columns are aggregates."""

import json

import numpy as np
import pandas as pd
import pytest

from mf_llmeval import load_scores

pytestmark = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")


def harness(arguments, score=0.5, task="t", **config):
    return {"results": {task: {"acc": score}}, "config": {"model_args": f"pretrained=m,{arguments}", **config}}


def numbered(*runs):
    return {f"{number}.json": run for number, run in enumerate(runs)}


@pytest.fixture
def inspect_log(written):
    """Gives a copy of a log of Inspect, with fields replaced as in {"eval.model": "a"}."""

    def changed(fields):
        log = json.loads(next((written / "inspect").glob("*.json")).read_text())
        for path, value in fields.items():
            *steps, last = (int(step) if step.isdecimal() else step for step in path.split("."))
            place = log
            for step in steps:
                place = place[step]
            place[last] = value
        return log

    return changed


def test_adapters_are_models_of_their_own(folder):
    runs = harness("", 0.3), *(harness(f"enable_lora=True,lora_local_path=/{n}", n / 10) for n in (4, 5))
    scores = load_scores(folder(numbered(*runs))).scores["t"]
    assert scores.to_dict() == {"m": 0.3, "m (lora_local_path=/4)": 0.4, "m (lora_local_path=/5)": 0.5}


def test_an_unknown_setting_makes_a_variant_and_is_named_only_where_runs_differ(folder):
    runs = harness("max_length=9"), harness("max_length=9,steer=[1,2]"), harness("max_length=9,steer=[1,3]")
    assert load_scores(folder(numbered(*runs))).scores.index.tolist() == ["m", "m (steer=[1,2])", "m (steer=[1,3])"]


def test_where_and_how_fast_a_model_ran_makes_no_variant_and_no_secret_is_shown(folder):
    same = "batch_size=8,device=cpu", "cache_dir=/x,tensor_parallel_size=4,seed=1", "api_key=k1,token=k2,revision=main"
    assert load_scores(folder(numbered(*map(harness, same)))).scores.index.tolist() == ["m"]


def test_long_settings_give_short_and_distinct_names(folder):
    models = load_scores(folder(numbered(*(harness(f"x={'a' * 99}{n}{'a' * 99}") for n in range(2))))).scores.index
    assert len(models) == 2
    assert models.str.len().max() < 90


def test_sampling_tells_runs_apart_within_a_task_but_not_between_tasks(folder):
    runs = [harness("", task=task, gen_kwargs=f"max_gen_toks={most}") for task, most in (("t", 16), ("u", 99))]
    assert load_scores(folder(numbered(*runs))).scores.index.tolist() == ["m"]
    scores = load_scores(folder(numbered(*runs, harness("", 0.9, gen_kwargs="max_gen_toks=99")))).scores
    assert scores.loc["m (max_gen_toks=99)"].tolist() == [0.9, 0.5]


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"eval.model_generate_config": {"reasoning_mode": "pro", "max_connections": 4}}, "reasoning_mode=pro"),
        ({"plan.config": {"effort": "high"}}, "effort=high"),
        ({"plan.config": {"extra_body": {"think": False}}}, "extra_body.think=no"),
        ({"eval.config.token_limit": 500}, "token_limit=500"),
    ],
)
def test_inspects_settings_make_variants(folder, inspect_log, fields, label):
    models = load_scores(folder(numbered(inspect_log({}), inspect_log(fields)))).scores.index
    assert models.tolist() == ["mockllm/b", f"mockllm/b ({label})"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"results.scores.0.scored_samples": 2}, "part of the task (limit 2)"),
        ({"plan.config": {"system_message": "Think."}}, "different prompts"),
        ({"plan.steps.0": {"solver": "system_message", "params": {"template": "Think."}}}, "different prompts"),
    ],
)
def test_inspects_unscored_samples_and_system_messages_are_other_set_ups(folder, inspect_log, fields, reason):
    board = load_scores(folder(numbered(inspect_log({}), inspect_log({"eval.model": "c", **fields}))))
    assert board.scores["sums"].dropna().index.tolist() == ["mockllm/b"]
    assert reason in "".join(board.skipped.values())


def test_a_hosted_models_empty_chat_template_is_a_chat_template(folder):
    runs = [
        harness("") | {"model_name": name, "chat_template": text}
        for name, text in zip("abc", ["x", "", None], strict=True)
    ]
    assert load_scores(folder(numbered(*runs))).scores["t"].dropna().index.tolist() == ["a", "b"]


def test_a_lighteval_task_is_no_group_of_its_namesakes(folder):
    run = {"config_general": {"model_name": "m"}, "results": {"imdb|0": {"em": 0.8}, "imdb:contrastset|0": {"em": 0.5}}}
    assert load_scores(folder(numbered(run))).scores.columns.tolist() == ["imdb", "imdb:contrastset"]


def test_a_weighted_mean_of_some_columns_is_found_by_its_numbers(leaderboard):
    scores = 100 * leaderboard(15, 12)
    table = scores.assign(Reasoning=scores[["task1", "task4", "task9"]] @ [0.5, 0.3, 0.2]).round(2)
    assert list(load_scores(table).skipped) == ["column 'Reasoning'"]


@pytest.mark.parametrize(("models", "tasks", "decimals"), [(3, 30, 0), (6, 60, 1), (10, 100, 0), (40, 8, 0)])
def test_chance_makes_no_aggregate(leaderboard, models, tasks, decimals):
    assert not load_scores((100 * leaderboard(models, tasks)).round(decimals)).skipped


def test_opencompass_groups_are_found_by_their_scores():
    scores = pd.DataFrame(np.random.default_rng(0).uniform(20, 80, (8, 5)), columns=["q_de", "q_fr", "q_ja", "x", "y"])
    groups = pd.DataFrame({"q_latin": scores[["q_de", "q_fr"]].mean(axis=1), "rest": scores[["x", "y"]].mean(axis=1)})
    groups["alone"] = np.arange(40.0, 48)
    for models, left in ((8, ["alone"]), (2, ["alone", "rest"])):  # two models cannot show what "rest" is
        rows = [part[:models].T.assign(version=version) for part, version in ((scores, "a1"), (groups, "-"))]
        summary = pd.concat(rows).round(2).assign(metric="accuracy", mode="gen").reset_index(names="dataset")
        assert sorted(load_scores(summary).scores) == sorted([*scores, *left])


def mteb(tasks, models):
    return {
        f"m{model}/{task}.json": {
            "task_name": task,
            "scores": {"test": [{"hf_subset": name, "main_score": own[model]} for name, own in subsets.items()]},
        }
        for task, subsets in tasks.items()
        for model in range(models)
    }


def test_mteb_aggregates_are_found_by_their_scores(folder):
    a, b, c = np.random.default_rng(0).random((3, 4))
    tasks = {"Pictures": {"en": a, "de": b}, "English": {"default": a}, "Other": {"default": c}}
    assert load_scores(folder(mteb(tasks, 4))).scores.columns.tolist() == ["Other", "Pictures"]
    parts = {f"Stack-{name}-PL": {"default": own} for name, own in zip(("Art", "Law", "Tex"), (a, b, c), strict=True)}
    whole = {"StackRetrieval-PL": {"default": (a + b + c) / 3}}
    assert load_scores(folder(mteb(parts | whole, 1))).scores.columns.tolist() == list(parts)
