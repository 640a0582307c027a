import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from matplotlib.figure import Figure

from mf_core import InputError
from mf_llmeval import Leaderboard, backtest, next_task, select_tasks
from mf_llmeval._scores.gaussian import task_correlation
from mf_llmeval._scores.greedy import METHODS


@pytest.fixture(scope="module")
def families():
    """Three independent families of 4, 3 and 2 near-copies, and one task of pure noise."""
    rng = np.random.default_rng(0)
    skills = rng.standard_normal((120, 4))[:, [0, 0, 0, 0, 1, 1, 1, 2, 2, 3]]
    names = ["a1", "a2", "a3", "a4", "b1", "b2", "b3", "c1", "c2", "noise"]
    return pd.DataFrame(50 + 8 * skills + 2 * rng.standard_normal(skills.shape), columns=names)


def initials(tasks):
    return "".join(task[0] for task in tasks)


@pytest.mark.parametrize("method", ["variance", "mi"])
def test_one_task_is_taken_from_each_family(families, method):
    assert sorted(initials(select_tasks(families, 3, method=method))) == ["a", "b", "c"]


@pytest.mark.parametrize("method", ["variance", "mi", "entropy"])
def test_each_step_maximises_the_objective_by_its_definition(scores, method):
    correlation, everything = task_correlation(scores), set(range(8))

    def entropy(tasks):
        return np.linalg.slogdet(correlation[np.ix_(list(tasks), list(tasks))])[1]

    def objective(tasks):
        if method == "variance":
            return np.trace(
                correlation[:, tasks] @ np.linalg.solve(correlation[np.ix_(tasks, tasks)], correlation[tasks])
            )
        return entropy(tasks) + (entropy(everything - set(tasks)) if method == "mi" else 0)

    chosen = select_tasks(scores.to_numpy(), 6, method=method)
    for step in range(6):
        best = max(objective([*chosen[:step], task]) for task in everything - set(chosen[:step]))
        assert objective(chosen[: step + 1]) == pytest.approx(best)


def test_the_correlation_is_sound_when_sparse_and_wide(leaderboard):
    correlation, truth = task_correlation(leaderboard(30, 45, missing=0.67)), leaderboard(30, 45).corr().to_numpy()
    pairwise = leaderboard(30, 45, missing=0.67).corr().fillna(0).to_numpy()
    assert np.linalg.eigvalsh(correlation).min() > 1e-3
    assert np.abs(correlation - truth).mean() < np.abs(pairwise - truth).mean()


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_models_and_tasks_does_not_matter(leaderboard, method):
    scores = leaderboard(missing=0.2)
    assert select_tasks(scores, method=method) == select_tasks(scores.iloc[::-1, ::-1], method=method)


def test_random_selection_follows_the_seed(scores):
    assert select_tasks(scores, method="random", seed=1) != select_tasks(scores, method="random", seed=2)


def test_required_tasks_come_first_and_their_copies_are_passed_over(families):
    tasks = select_tasks(families, 3, required="a4", excluded=["b1", "b2"])
    assert tasks[:2] == ["a4", "b3"]
    assert initials(tasks) == "abc"


def test_a_cheap_copy_is_preferred(families):
    costs = dict.fromkeys(families, 10) | {"a3": 1, "b2": 1}
    assert select_tasks(families, costs=costs, budget=2) == ["a3", "b2"]
    assert select_tasks(Leaderboard(families, costs=costs), budget=2) == ["a3", "b2"]


@given(st.sampled_from(METHODS), st.lists(st.floats(0.1, 5), min_size=10, max_size=10), st.floats(5, 30))
def test_a_budget_is_kept_and_used(families, method, prices, budget):
    costs = pd.Series(prices, families.columns)
    tasks = select_tasks(families, method=method, costs=costs, budget=budget, required=["c1"])
    assert len(set(tasks)) == len(tasks)
    assert costs[tasks].sum() <= budget + 1e-6
    assert (costs.drop(tasks) > budget - costs[tasks].sum()).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_task_on_which_all_agree_comes_last(scores, method):
    assert select_tasks(scores.assign(flat=0.5), 9, method=method)[-1] == "flat"


def test_the_next_task_is_from_an_unmeasured_family(families):
    assert next_task(families, {"a1": 50, "c2": 55}, model="draft")[0] == "b"
    assert next_task(families, {"a1": 50, "c2": 55}, excluded=["b1", "b2", "b3"], model="draft") == "noise"
    assert next_task(families, families.mean(), model="draft") is None
    with pytest.raises(InputError, match="one model at a time"):
        next_task(families, families[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a positive integer"),
        ({"k": 2.5}, "k must be a positive integer"),
        ({"k": 9}, "only 8 tasks"),
        ({"method": "best"}, "choose from variance, mi"),
        ({"required": ["task"]}, "nearest names"),
        ({"required": ["task0"], "excluded": ["task0"]}, "both required and excluded"),
        ({"k": 1, "required": ["task0", "task1"]}, "more than k"),
        ({"costs": {"task0": 1}}, "'task1'.*needs a positive cost"),
        ({"costs": [1] * 8}, "must map each task"),
        ({"budget": 3}, "needs a positive cost"),
        ({"costs": {f"task{n}": 2 for n in range(8)}, "budget": 1}, "buys no task"),
        ({"costs": {f"task{n}": 2 for n in range(8)}, "budget": float("nan")}, "positive number"),
        ({"costs": {f"task{n}": 2 for n in range(8)}, "budget": 3, "required": ["task0", "task1"]}, "over the budget"),
    ],
)
def test_mistakes_are_named(scores, options, message):
    with pytest.raises(InputError, match=message):
        select_tasks(scores, **options)


def test_the_plot_says_when_only_some_models_were_scored(families):
    few, every = families.index[:5].tolist(), families[:20]
    titles = [
        result.plot(Figure().subplots()).axes[0].get_title()
        for result in (backtest(every, 1, hold_out=few, model="draft"), backtest(every, 1, folds=2, model="draft"))
    ]
    assert titles == ["Error on 5 held-out models, of 20", "Error on held-out models"]


def test_the_backtest_shows_where_more_tasks_stop_paying(families):
    result = backtest(families, [1, 4, 6], folds=4, model="draft")
    error = result.table.set_index(["method", "k"])["error"]
    # One task explains its family, 4 tasks in 10; four leave only the noise of the copies.
    assert error["variance", 1] == pytest.approx(0.8, abs=0.08)
    assert error["variance", 6] < error["variance", 4] < 0.35 < error["random", 4]
    assert result.table["coverage"].between(0.8, 0.98).all()
    lines = result.plot(Figure().subplots()).axes[0].lines
    assert [line.get_label() for line in lines] == ["variance", "random"]
    assert lines[0].get_ydata().tolist() == error["variance"].tolist()


def test_the_backtest_refuses_what_it_cannot_score(scores):
    with pytest.raises(InputError, match="leave a task to predict"):
        backtest(scores, 8)
    with pytest.raises(InputError, match="at least 5 models"):
        backtest(scores[:4])
    with pytest.raises(InputError, match="folds must be"):
        backtest(scores, folds=1)


@pytest.mark.parametrize("method", ["variance", "mi"])
def test_targets_get_the_tasks_that_predict_them(families, method):
    assert select_tasks(families, 1, targets="c1", method=method) == ["c2"]
    assert sorted(initials(select_tasks(families, 2, targets=["c1", "b[12]"], method=method))) == ["b", "c"]


def test_the_next_task_and_the_program_take_targets(mf, families, tmp_path):
    assert next_task(families, {"a1": 50}, targets=["c1"], model="draft") == "c2"
    assert next_task(families, {"c1": 50}, targets=["c1"], model="draft") is None
    families.rename_axis("model").to_csv(tmp_path / "board.csv")
    done = mf("select", tmp_path / "board.csv", "-k", 1, "--target", "c2", "--model", "draft")
    assert done.stdout.split() == ["c1"]
    assert "averages on the targets" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "*"}, "every task is a target"),
        ({"targets": []}, "must include a task"),
        ({"targets": "c3"}, "no task 'c3'"),
        ({"targets": "c1", "method": "entropy"}, "takes no account of targets"),
    ],
)
def test_faulty_targets_are_refused(families, options, message):
    with pytest.raises(InputError, match=message):
        select_tasks(families, 1, **options)
