import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import norm

from mf_core import InputError, InputWarning
from mf_llmeval import Leaderboard, predict_scores
from mf_llmeval._board.leaderboard import as_leaderboard
from mf_llmeval._board.scales import fit_scales

doubtful = pytest.mark.filterwarnings("ignore::mf_core.InputWarning")


def predict(scores, new, **options):
    return predict_scores(scores, new, model="draft", **options)


@doubtful
@pytest.mark.parametrize("model", ["draft", "compact"])
def test_held_out_scores_are_predicted_and_covered(leaderboard, model):
    scores = leaderboard(200, 10)
    context, truth = scores[:80].mask(np.random.default_rng(0).random((80, 10)) < 0.3), scores[80:]
    result = predict_scores(context, truth.iloc[:, :3], model=model)
    error, spread = ((guess - truth).iloc[:, 3:].pow(2).mean().mean() for guess in (result.values, context.mean()))
    low, high = result.interval(0.9)
    assert error < 0.25 * spread
    assert 0.82 < ((low <= truth) & (truth <= high)).iloc[:, 3:].mean().mean() < 0.97


def test_measured_scores_come_back_flagged_and_untouched(scores):
    new, before = pd.Series({"task3": 0.1 + 0.3, "task1": 0.5, "task2": None}, name="mine"), scores.copy()
    result = predict(scores, new)
    low, high = result.interval()
    assert result.values.index.tolist() == ["mine"]
    assert result.values.columns.equals(scores.columns)
    assert result.values.at["mine", "task3"] == low.at["mine", "task3"] == high.at["mine", "task3"] == 0.1 + 0.3
    assert result.to_frame().query("measured")["task"].tolist() == ["task1", "task3"]
    assert ((low < high) == ~result.measured).all().all()
    assert scores.equals(before)


def test_arrays_give_arrays(scores):
    row = scores.iloc[-1].where(np.arange(8) < 3) + 0.01
    values = predict(scores.to_numpy(), row.to_numpy()).values
    assert isinstance(values, np.ndarray)
    np.testing.assert_allclose(values, predict(scores, row.to_dict()).values)


@doubtful
@pytest.mark.parametrize("model", ["draft", "compact"])
def test_a_model_does_not_depend_on_the_others(scores, model):
    new = scores.iloc[45:, :3]
    together, alone = (predict_scores(scores[:45], rows, model=model) for rows in (new, new[2:3]))
    np.testing.assert_allclose(together.values[2:3], alone.values, atol=1e-4)
    np.testing.assert_allclose(
        together.average().iloc[2, :3].astype(float), alone.average().iloc[0, :3].astype(float), 1e-4
    )
    assert together.rank()[2:3].equals(alone.rank())


def test_the_order_of_models_and_tasks_does_not_matter(leaderboard):
    scores, new = leaderboard(missing=0.3), {"task0": 0.5, "task5": 0.5}
    shuffled = predict(scores.iloc[::-1, ::-1], new).values[scores.columns]
    np.testing.assert_allclose(shuffled, predict(scores, new).values, atol=1e-3)


def test_a_model_with_no_score_gets_the_contexts_prediction(scores):
    np.testing.assert_allclose(predict(scores, {}).values.iloc[0], scores.mean(), atol=0.04)


def test_mixed_scales_keep_their_units(scores):
    factor, shift = np.array([1, 100, 1, 100, 400, -3, 1, 1]), np.array([0, 0, 0, 0, 1000, 9, 0, 0])
    mixed = scores * factor + shift
    result = predict(mixed[:-1], mixed.iloc[-1, :3], lower_is_better="task5")
    low, high = result.interval()
    np.testing.assert_allclose((result.values.iloc[0] - shift) / factor, scores.iloc[-1], atol=0.15)
    assert ((low <= result.values) & (result.values <= high)).all().all()
    assert result.average()["unit"].item() == "standard deviations"
    assert result.average(["task1", "task3"])["unit"].item() == "score"


def test_percentages_are_fractions_times_100(scores):
    fractions, percentages = (predict(scores * unit, {"task0": 0.4 * unit}).values / unit for unit in (1, 100))
    np.testing.assert_allclose(fractions, percentages, atol=1e-4)


@doubtful
def test_bounded_scores_stay_in_their_bounds(scores):
    scores = scores.assign(task1=scores["task1"] * 100, task2=1 + 9 * scores["task2"], task3=scores["task3"].round())
    new = pd.DataFrame({"task0": [0.0, 1.0], "task4": [0.0, 1.0]})
    low, high = predict(scores, new, bounds={"task2": (1, 10)}).interval(0.999)
    assert (low >= [0, 0, 1, 0, 0, 0, 0, 0]).all().all()
    assert (high <= [1, 100, 10, 1, 1, 1, 1, 1]).all().all()


@given(st.sampled_from([(0, 1), (0, 100), (1, 9), (900, 1500), (-40, 60)]), st.booleans(), st.integers(0, 99))
def test_the_scales_invert(limits, lower, seed):
    scores = pd.DataFrame(np.random.default_rng(seed).uniform(*limits, (6, 2)))
    scales = fit_scales(as_leaderboard(scores, [0] if lower else []))
    np.testing.assert_allclose(scales.inverse(scales.forward(scores.to_numpy())), scores, atol=1e-9)


def test_a_task_that_only_the_best_ran_is_low_for_a_middling_model(leaderboard):
    scores = leaderboard(60)
    truth, best = scores.at["m59", "task7"], scores.iloc[:, :7].mean(axis=1).nlargest(3).index
    context = scores.assign(task7=scores["task7"][best])[:-1]
    predicted = predict(context, scores.iloc[-1, :4]).values["task7"].item()
    assert abs(predicted - truth) < abs(context["task7"].mean() - truth) / 2


def test_tasks_with_no_score_one_score_or_equal_scores_have_wide_intervals(scores):
    scores = scores.assign(none=np.nan, one=[1300.0] + [np.nan] * 49, equal=[0.5] * 2 + [np.nan] * 48)
    with pytest.warns(InputWarning, match="no model has a score on 'none'"):
        result = predict(scores, {"task0": 0.5})
    low, high = result.interval()
    assert result.values.notna().all().all()
    assert ((high - low)[["none", "one", "equal"]] > [0.3, 30, 0.05]).all().all()


@doubtful
def test_the_average_allows_for_correlated_errors(leaderboard):
    scores = leaderboard(160, 12)
    context, truth = scores[:120], scores[120:]
    result = predict(context, truth[["task0"]])
    average, (low, high) = result.average(), result.interval()
    independent = np.sqrt(((high - low) ** 2).sum(axis=1)) / 12
    np.testing.assert_allclose(average["average"], result.values.mean(axis=1))
    assert ((average["high"] - average["low"]) > 1.3 * independent).all()
    assert truth.mean(axis=1).between(average["low"], average["high"]).mean() >= 0.8
    places, rank = 1 + (context.mean(axis=1).to_numpy() > truth.mean(axis=1).to_numpy()[:, None]).sum(1), result.rank()
    assert ((rank["best"] <= places) & (places <= rank["worst"])).mean() >= 0.8


def test_the_average_of_a_model_with_no_score_spreads_like_the_leaderboards():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(1200 + 50 * (rng.standard_normal((300, 1)) + 0.5 * rng.standard_normal((300, 6))))
    average = predict(scores, {}).average().iloc[0]
    assert average["high"] - average["low"] == pytest.approx(2 * norm.ppf(0.95) * scores.mean(axis=1).std(), rel=0.2)


@pytest.mark.parametrize(("lower", "place"), [((), 2), (("a", "b"), 4)])
def test_a_fully_measured_model_has_an_exact_rank(lower, place):
    scores = pd.DataFrame({"a": [0.1, 0.3, 0.5, 0.9], "b": [0.2, 0.3, 0.6, 0.8]})
    result = predict(Leaderboard(scores, lower_is_better=lower), {"a": 0.7, "b": 0.6})
    assert result.rank().iloc[0].tolist() == [place] * 3
    assert result.average().iloc[0, :3].tolist() == pytest.approx([0.65] * 3)


@pytest.mark.parametrize(
    ("unit", "new", "message"),
    [
        (100, {"task0": 0.62}, "0.62 on task 'task0'.*scale is 0 to 100"),
        (1, {"task0": 62}, "62 on task 'task0', outside the scale"),
        (1, {"task0": 1.0, "task1": 0.999}, "'new' scores beyond every model.*extrapolates"),
    ],
)
def test_doubtful_new_scores_are_warned_of(scores, unit, new, message):
    with pytest.warns(InputWarning, match=message):
        predict(scores * unit, new)


@pytest.mark.parametrize(("column", "odd"), [([0.61, 0.58, 63.0], "63"), ([61, 58, 0.63], "0.63")])
def test_the_odd_cell_of_a_column_is_named(column, odd):
    scores = pd.DataFrame({"a": column, "b": [0.1, 0.2, 0.3]}, index=["x", "y", "z"])
    with pytest.warns(InputWarning, match=f"model 'z' has {odd} on task 'a'"):
        predict(scores, {"b": 0.2})


def test_a_hard_task_is_not_taken_for_mixed_scales():
    scores = pd.DataFrame({"a": [0, 0, 0, 0.5, 33.5], "b": [10, 20, 30, 40, 90]})
    assert predict(scores, {"b": 85}).values["a"].item() > 1


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ({"Tsak3": 0.5}, {}, "no task 'Tsak3'; the nearest names are 'task3'"),
        ({"task0": "high"}, {}, "'task0' holds 'high', not a number"),
        ({"task0": np.inf}, {}, "'task0' is infinite"),
        ([0.5, 0.5], {}, "2 columns, but the leaderboard has 8"),
        (pd.DataFrame(columns=["task0"]), {}, "no new model"),
        (pd.DataFrame([[0.5, 0.5]], columns=["task0", "task0"]), {}, "more than one column"),
        ({"task0": 2}, {"bounds": {"task0": (0, 1)}}, "has 2 on task 'task0', outside its bounds"),
        ({}, {"bounds": {"task0": (1, 0)}}, "must be .least, greatest."),
        ({}, {"lower_is_better": ["ppl"]}, "no task 'ppl'"),
        ({}, {"seed": -1}, "seed"),
    ],
)
def test_mistakes_are_named(scores, new, options, message):
    with pytest.raises(InputError, match=message):
        predict(scores, new, **options)


def test_unusable_leaderboards_are_refused(scores):
    with pytest.raises(InputError, match="at least 3 models"):
        predict(scores[:2], {})
    with pytest.raises(InputError, match="models go in the index"):
        predict(scores.reset_index(), {})
    with pytest.raises(InputError, match="limit of 2,000"):
        predict(np.eye(3, 2001) / 2, {})


@pytest.mark.parametrize(("lower", "words"), [((), "is weaker than"), (["task0", "task1"], "scores beyond")])
def test_a_weak_model_is_told_from_a_strong_one(scores, lower, words):
    with pytest.warns(InputWarning, match=words):
        predict(scores, {"task0": 0.0, "task1": 0.0}, lower_is_better=lower)


def test_a_low_percentage_is_told_from_a_fraction():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.uniform(40, 95, (30, 1)) + rng.normal(0, 1, (30, 4)))
    weak, slip = [0.4, 12, 9, 15], [0.7, 69, 71, 70]
    assert predict(np.r_[scores, [weak]], [70, 70, 70, np.nan]).values[0, 3] == pytest.approx(70, abs=4)
    with pytest.warns(InputWarning, match="mix fractions"):
        predict(np.r_[scores, [slip]], [70, 70, 70, np.nan])
    for row, words in ((weak, "is weaker than"), (slip, "if it is a fraction")):
        with pytest.warns(InputWarning, match=words):
            predict(scores, row)
