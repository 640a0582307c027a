"""A wrong cell is named, and a large row or a long tail is data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from mf_causal import estimate_att, power
from mf_core import Context, InputError, InputWarning, complete
from mf_llmeval import backtest, compare_models, next_task, predict_scores, select_tasks
from mf_recsys import MatrixFormerRecommender
from mf_tabular import MatrixFormerImputer

seeds = st.integers(0, 999)
slips = st.sampled_from([(0, -999), (0, 9999), (0, -1e9), (100, 0), (1000, 0), (-100, 0)])  # a factor, and an addend


def sized(rows=100):
    """Three columns in the ratio 1 : 2 : 5, and one that has nothing to do with them and a deviation of 1."""
    rng = np.random.default_rng(0)
    cells = rng.uniform(50, 150, (rows, 1)) * [1, 2, 5] * rng.normal(1, 0.03, (rows, 3))
    other = rng.normal(size=rows)
    return np.c_[cells, other / other.std()]


@pytest.mark.parametrize("size", [3, 10, 1e4])
@pytest.mark.parametrize("new", [False, True])
def test_a_large_row_is_extrapolated_in_the_columns_that_grow_with_it(size, new):
    row = np.array([[100 * size, 200 * size, np.nan, np.nan]])
    result = Context(sized() if new else np.r_[sized(), row]).complete(row)
    low, high = result.interval(0.95)
    assert result.values[0, 2] == pytest.approx(500 * size, rel=0.1)
    assert low[0, 2] < 500 * size < high[0, 2]
    assert abs(result.values[0, 3]) < 0.6
    assert result.std[0, 3] == pytest.approx(1, rel=0.5)


def test_the_largest_economy_is_filled_between_its_own_years():
    rng = np.random.default_rng(0)
    gdp = np.exp(rng.normal(3, 1.5, (140, 1)) + rng.normal(0.15, 0.04, (140, 10)).cumsum(1))
    gdp[0] *= 30 * gdp[:, 5].max() / gdp[0, 5]
    cells = gdp.copy()
    cells[0, 5] = np.nan
    assert gdp[0, 4] < MatrixFormerImputer().fit_transform(cells)[0, 5] < gdp[0, 6]


def test_two_far_cells_do_not_make_a_row_large_against_its_other_cells(data):
    _, cells = data.table(100, 10)
    cells[0] = [40, 45, np.nan, *np.zeros(7)]
    assert abs(complete(cells).values[0, 2]) < 2


@pytest.mark.parametrize("count", [1, 3, 10, 100])
@pytest.mark.parametrize("code", [-999, 9999, -200])
def test_a_code_is_named_and_set_aside(data, count, code):
    _, cells = data.table(200, 5)
    spoilt = np.flatnonzero(~np.isnan(cells[:, 0]))[:count]
    cells[spoilt, 0] = np.nan
    expected = MatrixFormerImputer("draft").fit_transform(cells)
    cells[spoilt, 0] = expected[spoilt, 0] = code
    with pytest.warns(InputWarning, match=f"{code} in row {spoilt[0]}, column 0.*missing_values.*keep_extremes"):
        np.testing.assert_allclose(MatrixFormerImputer("draft").fit_transform(cells), expected, atol=1e-3)


@pytest.mark.parametrize("codes", [(-999, -999, -999), (-200, -200, -200), (99, 999, 9999)])
def test_codes_across_a_row_are_no_large_row(data, codes):
    _, cells = data.table(200, 5)
    cells[:4, :3], cells[:4, 3] = codes, np.nan
    with pytest.warns(InputWarning, match=str(codes[-1])):
        assert np.abs(complete(cells, model="draft").values[:4, 3]).max() < 4


def test_a_negative_code_among_large_positive_amounts_and_a_far_date():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=80), "D")).dt.as_unit("us")
    frame = pd.DataFrame({"income": rng.lognormal(10, 1, 80), "day": days})
    frame.loc[3, "income"], frame.loc[5, "day"] = -99, pd.Timestamp("9999-12-31")
    with pytest.warns(InputWarning, match="-99 in row 3, column 'income'; 9999-12-31.* in row 5, column 'day'"):
        MatrixFormerImputer("draft").fit(frame)


def test_a_new_row_with_a_code_is_named(data):
    fitted = MatrixFormerImputer("draft").fit(data.table()[1])
    with pytest.warns(InputWarning, match="-999 in row 0, column 1"):
        filled = fitted.transform([[np.nan, -999, 1, 1]])
    assert filled[0, 0] == pytest.approx(fitted.transform([[np.nan, np.nan, 1, 1]])[0, 0])


def test_the_user_can_say_that_a_far_cell_is_real(mf, tmp_path):
    frame = pd.DataFrame(np.r_[sized(), [[1e5, np.nan, np.nan, 0]]], columns=list("abcd"))
    fitted = pickle.loads(pickle.dumps(MatrixFormerImputer(keep_extremes=["a"]).fit(frame)))
    assert fitted.transform(frame).c[100] == pytest.approx(5e5, rel=0.1)
    assert complete(frame, keep_extremes=True).values.c[100] == pytest.approx(5e5, rel=0.1)
    frame.to_csv(file := tmp_path / "in.csv", index=False)
    for command in (["complete"], ["complete", "--stream"], ["evaluate", "--baseline", "mean"]):
        assert "100000 in row 100, column 'a'" in mf(*command, file, "--model", "draft").stderr
        assert "Warning" not in mf(*command, file, "--model", "draft", "--set", "keep_extremes=a").stderr
    with pytest.raises(InputError, match="keep_extremes names 'z'"):
        MatrixFormerImputer(keep_extremes=["z"]).fit(frame)


CLEAN = {
    "skewed": lambda z: np.exp(1.5 * z),
    "mostly zero": lambda z: np.where(z > 0.8, np.exp(z), 0),
    "a spike at zero": lambda z: np.where(z > -1, 1000 + 10 * z, 0),
    "top-coded": lambda z: np.where(z > 1.6, 999_999, 50_000 + 10_000 * z),
    "counts": lambda z: np.floor(np.exp(z)),
    "doses": lambda z: 10.0 ** np.digitize(z, [-1, 0, 1]),
}


@pytest.mark.parametrize("kind", CLEAN)
@given(seeds)
def test_clean_data_gets_no_warning(data, kind, seed):
    _, cells = data.table(300, seed=seed)
    cells[:, 0] = np.where(np.isnan(cells[:, 0]), np.nan, CLEAN[kind](cells[:, 0] / np.nanstd(cells[:, 0])))
    assert data.told(lambda: Context(cells, model="draft"))[1] == ""


def test_a_top_code_that_the_row_predicts_is_predicted():
    cells = np.random.default_rng(0).normal(size=(400, 1)).repeat(2, 1)
    cells[:, 0] = np.where(cells[:, 1] > 1.3, 9999, cells[:, 0])
    assert Context(cells).complete([[np.nan, 2.0]]).values[0, 0] > 7000


@given(seeds, slips, st.booleans())
def test_a_corrupt_cell_of_a_table_warns_or_barely_matters(data, seed, slip, skewed):
    truth, cells = (np.exp(part) if skewed else 10 + part for part in data.table(seed=seed))
    gaps, clean = np.isnan(cells), data.told(lambda: complete(cells, model="draft").values)[0]
    row = np.flatnonzero(~gaps[:, 0] & gaps.any(1))[0]
    cells[row, 0] = slip[0] * cells[row, 0] + slip[1]
    filled, said = data.told(lambda: complete(cells, model="draft").values)
    assert f"row {row}, column 0" in said or data.rmse((filled - truth)[gaps]) < 1.3 * data.rmse((clean - truth)[gaps])


@given(seeds, st.sampled_from([0, 0.1, 10, 1000, -20]), st.sampled_from([(0, 3), (0, 17), (9, 3), (9, 17)]))
def test_a_corrupt_cell_of_a_panel_warns_or_barely_matters(data, seed, factor, cell):
    outcomes, treated = data.panel(seed)
    clean = estimate_att(outcomes, treated, model="draft", inference=None).att
    outcomes[cell] *= factor
    result, said = data.told(lambda: estimate_att(outcomes, treated, model="draft", inference=None))
    assert f"for unit {cell[0]} in period {cell[1]}" in said or abs(result.att - clean) < 0.3
    assert " ".join(result.notes) == said


def test_codes_in_a_panel_and_in_its_covariate_are_named(data, mf, tmp_path):
    outcomes, treated = data.panel()
    price = np.random.default_rng(0).normal(size=outcomes.shape)
    outcomes[5:12, 2:14], price[4, 4] = -999, 9999
    said = data.told(lambda: estimate_att(outcomes, treated, covariates={"price": price}, inference=None))[1]
    assert "-999 for unit 5 in period 2 and in 83 more cells" in said
    assert "covariate 'price' is far from all its other values: 9999 for unit 4" in said
    with pytest.warns(InputWarning, match="-999 in row 5, column 2"):
        Context(outcomes, ordered=True)
    outcomes[0, 0] = np.nan
    pd.DataFrame(outcomes, columns=range(2000, 2020)).add_prefix("u", axis=0).to_csv(tmp_path / "wide.csv")
    assert "-999 for unit 'u5' in period 2002" in mf("complete", tmp_path / "wide.csv").stderr


def test_a_vast_unit_a_common_peak_and_a_vast_effect_are_data(data):
    rng = np.random.default_rng(0)
    _, treated = data.panel()
    outcomes = np.exp(rng.normal(0, 1, (30, 1)) + rng.normal(0, 0.05, treated.shape) + (np.arange(20) == 9))
    outcomes[20] *= 1000
    assert estimate_att(outcomes + 1e6 * treated, treated, scale="log", model="draft", inference=None).notes == ()


def markets(data):
    """A panel that is fitted in logs, which a negative code would rule out."""
    outcomes, treated = data.panel()
    return np.exp(outcomes / 10) * np.random.default_rng(0).lognormal(0, 1, (30, 1)), treated


@pytest.mark.parametrize(
    ("cells", "value"),
    [(np.s_[9, 17], -999), (np.s_[0, 3], -999), (np.s_[0, 17], -999), (np.s_[3:9, 12:17], -999), (np.s_[0, 3], 1e7)],
)
def test_a_wild_outcome_counts_as_a_gap(data, cells, value):
    outcomes, treated = markets(data)
    results = []
    for outcomes[cells] in (np.nan, value):
        results.append(data.told(lambda: estimate_att(outcomes, treated, model="draft")))
    (gap, _), (wild, said) = results
    assert (wild.att, wild.ci, wild.scale) == (gap.att, gap.ci, "log")
    assert f"{value:.0f} for unit" in said
    assert "counts as a gap" in said


@pytest.mark.parametrize("cells", [np.s_[0, 17], np.s_[0, 3::7]], ids=["under treatment", "every seventh period"])
def test_a_treated_units_peak_may_be_real_and_is_used(data, cells):
    outcomes, treated = data.panel()
    outcomes[cells] += 5000
    with pytest.warns(InputWarning, match="It may be real, so it is used"):
        result = estimate_att(outcomes, treated, model="draft", inference=None)
    assert not np.isnan(result.counterfactual + np.where(treated, result.effects, 0)).any()


def test_a_code_is_a_gap_in_a_covariate_a_plan_and_a_fill(data, mf, tmp_path):
    outcomes, treated = markets(data)
    price = np.random.default_rng(0).normal(size=outcomes.shape)
    outcomes[9, 4], found = np.nan, []
    for value in (np.nan, -999):
        price[7, 4] = outcomes[9, 5] = value
        effect = data.told(lambda: estimate_att(outcomes, treated, covariates={"price": price}, inference=None))[0]
        plan = data.told(lambda: power(outcomes[:, :15], [8, 9], 3, tests=2, model="draft"))[0]
        pd.DataFrame(outcomes, columns=range(2000, 2020)).add_prefix("u", axis=0).to_csv(tmp_path / "wide.csv")
        row = mf("complete", tmp_path / "wide.csv", "--model", "draft").stdout.splitlines()[10].split(",")
        found.append((effect.att, plan.detectable, row[5]))
    assert found[0] == found[1]
    assert float(row[6]) == -999


@pytest.mark.parametrize(("value", "count"), [(-999, 1), (55, 1), (99, 40)])
def test_a_wild_rating_counts_as_none(data, value, count):
    ratings = data.ratings()
    expected = MatrixFormerRecommender("draft").fit(ratings[count:])
    ratings.loc[: count - 1, "rating"] = value
    with pytest.warns(InputWarning, match=f"{value} from user 0 for item {ratings.item[0]}.*counts as no rating"):
        model = MatrixFormerRecommender("draft").fit(ratings)
    pd.testing.assert_frame_equal(model.predict_proba(20, range(9)), expected.predict_proba(20, range(9)))


def test_a_far_level_that_recurs_is_kept(data):
    ratings = data.ratings().replace({"rating": {2: 1, 3: 1, 4: 2, 5: 10}})
    with pytest.warns(InputWarning, match="It recurs, so it is used"):
        assert MatrixFormerRecommender("draft").fit(ratings).max_rating == 10


def test_later_ratings_are_judged_on_the_fitted_scale(data):
    ratings = data.ratings()
    model = MatrixFormerRecommender("draft").fit(ratings)
    before, listed = model.predict(0, range(9)), model.recommend_new({1: 5})
    with pytest.warns(InputWarning, match="-999 from user 0.*counts as no rating"):
        model.partial_fit(ratings[:1].assign(rating=-999))
    np.testing.assert_array_equal(model.predict(0, range(9)), before)
    with pytest.warns(InputWarning, match="99 from user 'new'"):
        assert model.recommend_new({1: 5, 2: 99}) == model.recommend_new({1: 5, 2: np.nan})
    assert model.recommend_new({1: 5}) == listed
    points = MatrixFormerRecommender("draft").fit(ratings.assign(rating=ratings.index % 101))
    later = pd.DataFrame({"user": "new", "item": range(7), "rating": [5, 6, 7, 8, 9, 10, 99]})
    assert points.partial_fit(later).train_set.num_ratings == len(ratings) + 7


def test_a_code_is_a_gap_in_a_selection_an_average_a_comparison_and_a_backtest(data):
    scores, found = data.scores(), []

    def answers(value):
        result = predict_scores(scores, {"t0": 50, "t1": value}, model="draft")
        tables = result.average(), result.rank(), result.compare("new", 3), compare_models(scores, 3, 4, model="draft")
        tables += compare_models(scores[3:5], 3, 4), backtest(scores, 2, folds=2, model="draft").table
        figures = [table.to_json(double_precision=9) for table in tables]
        return select_tasks(scores, 5), next_task(scores, {"t1": value}, model="draft"), figures

    for value in (np.nan, -999):
        scores.iloc[3, 5] = value
        found.append(data.told(lambda: answers(value)))  # noqa: B023
    assert found[0][0] == found[1][0]
    assert "model 'new' has -999 on task 't1', which looks like a code" in found[1][1]


@pytest.mark.parametrize("value", [655, -999, 9999])
def test_a_wild_score_is_named(data, value):
    scores = data.scores()
    scores.iloc[3, 5] = value
    with pytest.warns(InputWarning, match=f"model 3 has {value} on task 't5'"):
        result = predict_scores(scores, {"t0": 50}, model="draft")
    pd.testing.assert_frame_equal(
        result.values, predict_scores(scores.mask(scores == value), {"t0": 50}, model="draft").values
    )


def test_a_lone_success_on_a_hard_task_is_a_score_and_a_new_models_slip_is_not(data):
    scores = data.scores().assign(hard=np.r_[60, np.linspace(1.5, 3, 39)], elo=np.linspace(1000, 1300, 40))
    assert data.told(lambda: predict_scores(scores, {"t0": 50}, model="draft"))[1] == ""
    with pytest.warns(InputWarning) as said:
        predict_scores(scores, {"t0": 50, "elo": 12_000}, model="draft")
    assert "12000 on task 'elo', far from" in str(said[0].message)
