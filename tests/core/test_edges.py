"""Awkward matrices get a sensible answer, and unusable ones a clear error."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mf_core import Context, InputError, InputWarning, complete

nan = np.nan
both_models = pytest.mark.parametrize("model", ["compact", "draft"])


def related(seed=0, rows=80, columns=5, rate=0.25):
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((rows, 1)) + 0.4 * rng.standard_normal((rows, columns))
    return truth, np.where(rng.random(truth.shape) < rate, nan, truth)


def rmse(filled, truth, cells):
    return np.sqrt(np.mean((filled - truth)[cells] ** 2))


@both_models
def test_related_columns_are_filled_nearly_as_well_as_by_their_true_law(model):
    truth, given = related(rows=200)
    gaps = np.isnan(given)
    best = np.nansum(given, 1, keepdims=True) / ((~gaps).sum(1, keepdims=True) + 0.4**2)
    result = complete(given, model=model)
    assert rmse(result.values, truth, gaps) < 1.08 * rmse(best, truth, gaps)
    low, high = result.interval(0.9)
    assert 0.84 < ((low <= truth) & (truth <= high))[gaps].mean() < 0.96


@both_models
@pytest.mark.parametrize("outlier", [1e6, -1e300, 60.0])
def test_one_wild_cell_does_not_spoil_its_column(model, outlier):
    truth, given = related()
    gaps = np.isnan(given) & (np.arange(5) == 0)
    clean = rmse(complete(given, model=model).values, truth, gaps)
    row = np.flatnonzero(~np.isnan(given[:, 0]))[0]
    given[row, 0] = outlier
    with pytest.warns(InputWarning, match=f"in row {row}, column 0"):
        filled = complete(given, model=model).values
    assert rmse(filled, truth, gaps) < 1.1 * clean
    assert filled[row, 0] == outlier


def test_on_pure_noise_the_error_is_within_four_percent_of_the_column_means():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(30):
        truth, gaps = rng.standard_normal((30, 10)), rng.random((30, 10)) < 0.3
        given = np.where(gaps, nan, truth)
        ratios.append(rmse(complete(given).values, truth, gaps) / rmse(np.nanmean(given, 0), truth, gaps))
    assert np.mean(ratios) < 1.04


def test_intervals_on_tiny_tables_keep_their_level():
    covered = []
    for seed in range(80):
        truth, given = related(seed, rows=8, columns=3)
        given[:2] = truth[:2]
        low, high = complete(given).interval(0.9)
        covered += list(((low <= truth) & (truth <= high))[np.isnan(given)])
    assert 0.84 < np.mean(covered) < 0.96


@both_models
def test_one_row(model):
    with pytest.warns(InputWarning, match="column 1"):
        result = complete([[1.0, nan, 3.0]], model=model)
    assert result.values[0] == pytest.approx([1, 2, 3])
    assert result.std[0, 1] > 0


@both_models
def test_one_column(model):
    column = np.r_[np.random.default_rng(0).normal(10, 2, 60), nan, nan][:, None]
    result = complete(column, model=model)
    assert result.values[-2:, 0] == pytest.approx([np.nanmean(column)] * 2, abs=0.5)
    assert result.std[-1, 0] == pytest.approx(2, rel=0.4)


@both_models
def test_a_constant_column_keeps_its_constant(model):
    _, given = related()
    result = complete(np.c_[given, np.where(np.arange(80) % 5, 0.1, nan)], model=model)
    for matrix in (result.values, *result.interval(0.9), result.sample(1)[0]):
        assert (matrix[:, -1] == 0.1).all()
    np.testing.assert_array_equal(result.values[:, :-1], complete(given, model=model).values)


@both_models
def test_an_empty_row_gets_the_columns_own_laws(model):
    _, given = related()
    result = complete(np.r_[given, np.full((1, 5), nan)], model=model)
    assert result.values[-1] == pytest.approx(np.nanmean(given, 0), abs=0.3)
    assert result.std[-1] == pytest.approx(np.nanstd(given, 0), rel=0.3)


@both_models
def test_an_empty_column_is_named_and_leaves_the_others_alone(model):
    frame = pd.DataFrame(related(rows=6, columns=2)[1], columns=["a", "b"])
    with pytest.warns(InputWarning, match="column 'c'"):
        filled = complete(frame.assign(c=nan), model=model).values
    assert filled["c"].isna().all()
    pd.testing.assert_frame_equal(filled[["a", "b"]], complete(frame, model=model).values)


@pytest.mark.parametrize("walks", [False, True])
def test_an_empty_period_follows_each_unit(walks):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(80, 40))
    truth = rng.normal(0, 100, (80, 1)) + (noise.cumsum(1) if walks else noise)
    empty = np.isin(range(40), [0, 9, 20, 21, 22])
    result = complete(np.where(empty, nan, truth), ordered=True, model="draft")
    assert result.values[:, 9] == pytest.approx(truth[:, [8, 10]].mean(1))
    assert result.values[:, 0] == pytest.approx(truth[:, 1])
    low, high = result.interval(0.9)
    assert ((low < truth) & (truth < high))[:, empty].mean() == pytest.approx(0.9, abs=0.05)
    assert np.isfinite(result.sample(2)).all()


def test_a_code_in_a_panel_spoils_no_fill():
    rng = np.random.default_rng(0)
    given = rng.normal(50, 5, (30, 1)) + rng.normal(size=(30, 20)).cumsum(1)
    given[3, 5] = nan
    coded = given.copy()
    coded[3, 6], given[3, 6] = -999, nan
    with pytest.warns(InputWarning, match="set aside: -999 in row 3, column 6"):
        filled = complete(coded, ordered=True, model="draft").values
    assert filled[3, 5:7] == pytest.approx([complete(given, ordered=True, model="draft").values[3, 5], -999])
    with pytest.warns(InputWarning, match="set aside: -999 in row 0, column 6"):
        new = Context(given[4:], ordered=True, model="draft").complete(coded[3:4]).values
    assert abs(new[0, 5] - given[3, 4]) < 4


@both_models
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30, 1e306])
def test_extreme_magnitudes(model, size, ordered):
    _, given = related(rows=30)
    plain, scaled = (complete(given * factor, model=model, ordered=ordered) for factor in (1, size))
    np.testing.assert_allclose(scaled.values / size, plain.values, atol=1e-3)
    np.testing.assert_allclose(scaled.std / size, plain.std, atol=1e-3)


@both_models
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "matrix",
    [
        [[1, nan], [nan, 2]],
        [[1, 2], [3, nan]],
        [[1], [2], [nan]],
        [[0, 0, 0], [0, nan, 0]],
        [[1, 1, 1], [2, 2, 2], [3, 3, nan], [nan, nan, nan]],
        [[1, 2, nan, nan], [2, 4, nan, nan], [nan, nan, 5, 1], [nan, nan, 6, 0]],
        [[1.7e308, 1], [-1.7e308, 2], [nan, 3]],
        [[5e-324, 1], [0, 2], [nan, 3]],
    ],
)
def test_degenerate_matrices_get_finite_answers(model, ordered, matrix):
    result = complete(matrix, model=model, ordered=ordered)
    assert np.isfinite([result.values, result.std, *result.interval(0.9), *result.sample(2)]).all()


@both_models
def test_a_mostly_constant_column_keeps_its_rare_values(model):
    rng = np.random.default_rng(0)
    rare = (np.arange(200) % 20 == 0) * 1.0
    given = np.c_[rare, 5 * rare + 0.1 * rng.standard_normal(200), rng.standard_normal(200)]
    given[:10, 0] = nan
    assert complete(given, model=model).values[:10, 0] == pytest.approx(rare[:10], abs=0.2)


@both_models
def test_indicator_columns_give_class_probabilities(model):
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=150)
    given = np.c_[np.eye(3)[label], 2 * np.eye(3)[label, :2] + 0.3 * rng.standard_normal((150, 2))]
    given[:30, :3] = nan
    shares = complete(given, model=model, groups=["class"] * 3 + ["x", "y"]).values[:30, :3]
    assert (shares.argmax(1) == label[:30]).all()
    assert shares.sum(1) == pytest.approx(np.ones(30), abs=0.15)


def test_a_frame_keeps_its_labels_and_every_kind_of_missing_counts():
    frame = pd.DataFrame(
        {"a": pd.array([1, None, 3, 4], "Int64"), "b": [2.0, 4.0, nan, 8.0], "c": [1, 0, 1, None]}, index=list("wxyz")
    ).astype({"c": object})
    frame.loc["z", "c"] = None
    result = complete(frame)
    for matrix in (result.values, result.std, result.quantile(0.3), *result.sample(2)):
        assert matrix.index.equals(frame.index)
        assert matrix.columns.equals(frame.columns)
        assert matrix.notna().all().all()
    assert result.log_prob(result.values).notna().equals(frame.isna())


def test_a_matrix_without_gaps_comes_back_as_a_copy():
    truth, _ = related()
    values = complete(truth).values
    assert np.array_equal(values, truth)
    assert not np.shares_memory(values, truth)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [np.inf, nan]], {}, "row 1, column 0 is infinite"),
        (pd.DataFrame({"x": [1, -np.inf]}, index=["a", "b"]), {}, "row 'b', column 'x' is infinite"),
        (pd.DataFrame({"x": [1, "two"]}), {}, "row 1, column 'x' holds 'two'"),
        (np.empty((0, 3)), {}, "empty"),
        ([[nan, nan]], {}, "every cell is missing"),
        ([1, nan], {}, "2-D"),
        (np.zeros((2, 2, 2)), {}, "2-D"),
        ([[1, 2], [3]], {}, "different lengths"),
        ([[1j, 2]], {}, "real numbers"),
        (sparse.eye(2), {}, "sparse"),
        ([[1, 2]], {"model": "compcat"}, "neither a checkpoint nor one of compact"),
        ([[1, 2]], {"device": "abacus"}, "device 'abacus'"),
        ([[1, 2]], {"seed": -1}, "seed"),
        ([[1, 2]], {"groups": [0]}, "1 entries for 2 columns"),
    ],
)
def test_unusable_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        complete(data, **options)


def test_misuse_of_a_result_or_a_context_is_named():
    frame = pd.DataFrame(related()[1])
    context = Context(frame, model="draft")
    with pytest.raises(InputError, match="4 columns, but the context has 5"):
        context.complete(np.zeros((1, 4)))
    with pytest.raises(InputError, match="in order"):
        context.complete(frame.iloc[:, ::-1])
    result = context.complete(frame)
    with pytest.raises(InputError, match="between 0 and 1"):
        result.interval(90)
    with pytest.raises(InputError, match="shape"):
        result.log_prob(np.zeros((2, 2)))


@both_models
@pytest.mark.parametrize("sign", [1, -1])
def test_the_gaps_of_a_row_are_drawn_jointly(model, sign):
    rng = np.random.default_rng(0)
    shared = np.exp(0.4 * rng.standard_normal(200))
    given = np.c_[shared, sign * shared, rng.standard_normal(200)] + 0.1 * rng.standard_normal((200, 3))
    given[:2, :2] = nan
    result = complete(given, model=model)
    draws = result.sample(2000)
    assert sign * np.corrcoef(draws[:, 0, 0], draws[:, 0, 1])[0, 1] > 0.8
    assert abs(np.corrcoef(draws[:, 0, 0], draws[:, 1, 0])[0, 1]) < 0.1
    assert (draws[:, 0, 1] < result.quantile(0.25)[0, 1]).mean() == pytest.approx(0.25, abs=0.03)
