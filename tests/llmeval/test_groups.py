"""A benchmark as one task."""

import numpy as np
import pytest

from mf_core import InputError, InputWarning
from mf_llmeval import load_scores, predict_scores, select_tasks

doubtful = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")
PARTS = ["mmlu_law", "mmlu_art", "mmlu_maths"]


@pytest.fixture
def table(scores):
    return scores.set_axis([*PARTS, "mmlu_pro", "a", "b", "c", "d"], axis=1)


@pytest.mark.parametrize("groups", [["mmlu"], "mmlu", {"mmlu": PARTS}, {"mmlu": "mmlu_[lam]*"}])
def test_a_group_is_the_mean_of_its_subtasks(table, groups):
    board = load_scores(table, groups=groups)
    assert board.scores.columns.tolist() == ["mmlu", "mmlu_pro", "a", "b", "c", "d"]
    np.testing.assert_allclose(board.scores["mmlu"], table[PARTS].mean(axis=1))
    assert board.groups == {"mmlu": tuple(PARTS)}


def test_a_group_is_selected_given_and_averaged_as_one(table):
    board, new = load_scores(table[:-1], groups=["mmlu"]), table.iloc[-1]
    assert sorted(select_tasks(board, 6)) == sorted(board.scores)
    by_parts = predict_scores(board, new[PARTS], model="draft")
    np.testing.assert_allclose(
        by_parts.values, predict_scores(board, {"mmlu": new[PARTS].mean()}, model="draft").values
    )
    whole = predict_scores(board, new, model="draft").average()["average"].item()
    assert whole == pytest.approx((new[PARTS].mean() + new.drop(PARTS).sum()) / 6)
    with pytest.warns(InputWarning, match="lacks some subtasks of 'mmlu'"):
        assert not predict_scores(board, new[PARTS[:2]], model="draft").measured.any(axis=None)


def test_a_model_that_lacks_a_subtask_gets_a_gap(table):
    table.iloc[3, 0] = np.nan
    with pytest.warns(InputWarning, match="group 'mmlu' of 'm3': it lacks some"):
        assert load_scores(table, groups=["mmlu"]).scores["mmlu"].isna().sum() == 1


@doubtful
def test_the_harnesss_weighted_score_counts_and_costs_as_much_as_its_subtasks(written):
    parts, board = (load_scores(written / "harness", groups=groups) for groups in ((), ["maths"]))
    assert board.scores["maths"].dropna().to_dict() == pytest.approx({"org/a": 4 / 9, "org/b": 2 / 9})
    assert board.costs == {"maths": pytest.approx(sum(parts.costs.values()))}
    new = load_scores(written / "harness" / "org__b", like=board)
    assert new.scores.dropna().to_dict() == {"maths": {"org/b": pytest.approx(2 / 9)}}


@doubtful
@pytest.mark.parametrize(
    ("tool", "group", "score"),
    [("lighteval", "maths", 0.75), ("opencompass", "mmlu", 35), ("mteb", "CQADupstackRetrieval", 0.4)],
)
def test_each_tools_groups_are_known_by_name(written, tool, group, score):
    board = load_scores(written / tool, groups=[group])
    assert board.scores[group].iloc[0] == pytest.approx(score)
    assert board.scores.columns.intersection(board.groups[group]).empty


@doubtful
def test_an_aggregate_that_more_models_have_is_read_instead_of_its_parts(folder):
    tasks = {"a": ["CQADupstackRetrieval", "CQADupstackTexRetrieval"], "b": ["CQADupstackRetrieval"]}
    files = {f"{m}/{task}.json": {"scores": {"test": [{"main_score": 0.4}]}} for m in tasks for task in tasks[m]}
    assert load_scores(folder(files)).scores.columns.tolist() == ["CQADupstackRetrieval"]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["mmul"], "no task 'mmul'"),
        ({"g": ["a", "e"]}, "no task 'e'"),
        ({"g": ["a", "b"], "h": ["b", "c"]}, "'b' is in two groups"),
        ({"g": ["a", "ppl"]}, "lower is better"),
        ({"g": ["a", "percent"]}, "mixes fractions"),
        ({"a": ["b", "c"]}, "'a' is already a task"),
    ],
)
def test_faulty_groups_are_refused(table, groups, message):
    with pytest.raises(InputError, match=message):
        load_scores(table.assign(ppl=1 / table["a"], percent=100 * table["b"]), groups=groups)


def test_the_program_groups_the_board_and_the_new_model(mf, table, tmp_path):
    table[:-1].rename_axis("model").to_csv(tmp_path / "board.csv")
    table[PARTS][-1:].rename_axis("model").to_csv(tmp_path / "new.csv")
    done = mf("predict", tmp_path / "board.csv", tmp_path / "new.csv", "--group", "mmlu", "--model", "draft")
    assert "mmlu is the mean of 3 tasks" in done.stderr
    assert done.stdout.splitlines()[1].startswith(f"m49,mmlu,{str(table[PARTS].iloc[-1].mean())[:8]}")
