"""What a referee asks for: cohorts, leads, joint tests, and what the estimate rests on."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import t as student, ttest_ind

from mf_causal import estimate_att
from mf_core import InputError

estimate = partial(estimate_att, model="draft")
MANY = (4, 5, 5, 6, 6, 7, 7, 8, 8)


def test_cohorts_average_their_own_cells(make):
    outcomes, treated = make(starts=(6, 8, 6))
    result = estimate(pd.DataFrame(outcomes, columns=range(2000, 2010)), treated)
    gaps = result.effects.to_numpy()
    assert result.by_cohort()["att"].to_dict() == pytest.approx(
        {2006: np.nanmean(gaps[[0, 2]]), 2008: np.nanmean(gaps[1])}
    )
    assert result.tidy().query("by == 'cohort'")["label"].tolist() == [2006, 2008]
    assert "By cohort          2006: " in result.summary()


STEPS = [0, 1, 3, 4, 6, 9]


@pytest.mark.parametrize(
    "periods",
    [
        [2000 + step for step in STEPS],
        [f"wave {step + 5}" for step in STEPS],
        pd.period_range("2020Q1", periods=10, freq="Q")[STEPS].astype(str),
        pd.date_range("2020-01-31", periods=10, freq="ME")[STEPS],
        pd.date_range("2020-02-27", periods=10)[STEPS].astype(str),
    ],
    ids=["years", "waves", "quarters", "months", "days"],
)
def test_elapsed_time_is_in_the_periods_own_units(make, periods):
    outcomes, treated = make(periods=6, starts=(3, 4))
    result = estimate(pd.DataFrame(outcomes, columns=periods), treated, inference=None)
    cells = result.by_event_time(leads=2, elapsed=True)["cells"]
    assert cells.to_dict() == {-3: 2, -2: 1, -1: 1, 0: 2, 2: 1, 3: 1, 5: 1}


def test_elapsed_time_needs_periods_that_tell_it(make):
    outcomes, treated = make()
    with pytest.raises(InputError, match="cannot tell the time between"):
        estimate(pd.DataFrame(outcomes, columns=list("abcdefghij")), treated).by_event_time(elapsed=True)


def test_leads_go_back_to_the_second_period(make):
    result = estimate(*make(starts=(5, 8)))
    assert result.by_event_time("all").loc[:-1, "cells"].to_dict() == {-7: 1, -6: 1, -5: 1, -4: 2, -3: 2, -2: 2, -1: 2}
    assert result.by_event_time(3).index[0] == -3
    with pytest.raises(InputError, match="leads must be"):
        result.by_event_time("most")


@pytest.mark.parametrize("count", [1, 3, 14], ids=["one", "placebo", "jackknife"])
def test_the_covariance_gives_back_the_standard_errors_and_the_bands_invert_the_test(make, count):
    outcomes, treated = make(26, starts=(7,) * count, seed=1)
    calm = estimate(outcomes, treated)
    covariance, pointwise = calm.event_covariance(leads=3), calm.by_event_time(3)
    np.testing.assert_allclose(np.diag(covariance) ** 0.5, pointwise["se"])
    assert covariance.loc[0:, 0:].mean(axis=None) ** 0.5 == pytest.approx(calm.se, rel=0.15)
    outcomes[:count, 5] += 5
    for result, trend in ((calm, False), (estimate(outcomes, treated), True)):
        bands = result.by_event_time(3, uniform=True).loc[:-1]
        assert (result.pretrend_p_value(3) <= 0.05) == (bands["low"] * bands["high"] > 0).any() == trend
    assert (calm.by_event_time(3, uniform=True)["high"] > pointwise["high"]).mean() > 0.8


def test_control_weights_find_the_units_that_the_treated_one_resembles():
    rng = np.random.default_rng(0)
    outcomes = np.outer(np.arange(20) < 5, rng.normal(0, 3, 16)) + rng.normal(0, 0.2, (20, 16))
    weights = estimate(outcomes, np.outer(np.arange(20) == 0, np.arange(16) >= 12)).control_weights()
    assert weights.sum() == pytest.approx(1)
    assert weights.loc[[1, 2, 3, 4]].tolist() == pytest.approx([0.25] * 4, abs=0.1)


@pytest.mark.filterwarnings("ignore:the outcome is far")
def test_leaving_one_out_is_a_refit_and_puts_the_culprit_first(make):
    outcomes, treated = make(8, starts=(7,))
    outcomes[5, 7:] += 20
    table = estimate(outcomes, treated).leave_one_out()
    assert table.index[0] == 5
    assert table.loc[5, "att"] == estimate(np.delete(outcomes, 5, 0), np.delete(treated, 5, 0)).att
    assert table.loc[0, "treated"]
    assert np.isnan(table.loc[0, "att"])


@settings(max_examples=8)
@given(
    st.integers(0, 999),
    st.sampled_from([(7,), (6, 8), MANY]),
    st.sampled_from([9, 22]),
    st.floats(0, 1.5),
    st.booleans(),
)
def test_the_interval_and_the_p_value_agree_or_a_note_says_why(make, seed, starts, controls, effect, logs):
    outcomes, treated = make(len(starts) + controls, starts=starts, seed=seed)
    result = estimate(outcomes + 100 + effect * treated, treated, scale="log" if logs else "level")
    agree = (result.ci[0] * result.ci[1] > 0) == (result.p_value < 0.05)
    assert agree != any("rank among" in note for note in result.notes)
    assert (result.ci[0] > 0) == (result.lift_ci[0] > 0)


def test_too_few_placebos_for_the_level_are_explained(make):
    outcomes, treated = make(9)
    assert "8 placebos and cannot fall to 0.05" in estimate(outcomes + 5 * treated, treated).summary()


@pytest.mark.parametrize("method", ["placebo", "jackknife"])
def test_the_seed_leaves_the_standard_error_alone(make, method):
    outcomes, treated = make(24, starts=MANY)
    first, second = (estimate_att(outcomes, treated, inference=method, seed=seed).se for seed in (0, 1))
    assert first == pytest.approx(second, rel=0.01)


def test_the_plot_shows_the_fit_before_treatment(make):
    outcomes, treated = make(noise=0.05)
    fit = estimate(outcomes, treated).plot("paths").axes[0].lines[2]
    assert fit.get_label() == "Fit before treatment"
    assert 0 < np.abs(fit.get_ydata() - outcomes[0, :7]).max() < 0.2


def test_subgroups_are_compared_by_welchs_test():
    rng = np.random.default_rng(0)
    treated, labels = np.outer(np.arange(300) < 100, np.arange(2) == 1), np.where(np.arange(300) % 2, "odd", "even")
    outcomes = rng.normal(size=treated.shape) + 0.6 * treated * (labels == "odd")[:, None]
    result = estimate(outcomes, treated)
    table, effects = result.by_group(labels), result.effects[:100, 1]
    assert table["att"].to_dict() == pytest.approx({"even": effects[::2].mean(), "odd": effects[1::2].mean()})
    expected = ttest_ind(effects[::2], effects[1::2], equal_var=False)
    assert student.isf(table["p_equal"] / 2, 49) == pytest.approx([abs(expected.statistic)] * 2, rel=0.03)
    assert result.by_group(dict(enumerate(labels[:100]))).equals(table)
    assert result.by_group(np.zeros(300))["p_equal"].isna().all()
    with pytest.raises(InputError, match="treated unit 0 has no label"):
        result.by_group([None, *labels[1:]])


def test_in_logs_subgroups_differ_by_their_lifts_and_not_their_sizes(markets):
    sales, treated = markets([0, 1, 14, 15])
    large = np.arange(30) < 2
    same, other = (
        estimate(sales * (1 + 0.2 * each), treated).by_group(large) for each in (treated, treated * large[:, None])
    )
    assert same.loc[True, "att"] > 3 * same.loc[False, "att"]
    assert other["p_equal"].iloc[0] < 0.001 < 0.05 < same["p_equal"].iloc[0]


def test_the_cumulative_plot_ends_at_the_total(make):
    result = estimate(*make(starts=(5, 8)))
    ax = result.plot("cumulative").axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.nansum(result.effects, 0).cumsum()[4:])
    band = ax.collections[0].get_paths()[0].vertices
    assert np.unique(band[band[:, 0] == 9, 1]) == pytest.approx(result.total_ci)


@pytest.mark.filterwarnings("ignore:left out of the effect")
def test_plots_say_which_units_cells_and_periods_they_lack(make):
    def notes(result):
        return [text.get_text() for kind in ("paths", "cumulative") for text in result.plot(kind).axes[0].texts]

    assert notes(estimate(*make(), inference=None)) == []
    outcomes, treated = make(16, 80, starts=(10, 10, 0))
    outcomes[np.flatnonzero(treated.sum(1) == 70)[0], 40] = np.nan
    assert notes(estimate(outcomes, treated, inference=None)) == [
        "2 of 3 treated units; 1 of their 160 cells left out",
        "Drawn at 60 of 70 periods; 139 of 220 treated cells",
    ]


def test_the_event_plot_leaves_out_times_that_few_units_reach(make):
    result = estimate(*make(16, 14, starts=(3, 11, 11, 11, 11)), inference=None)
    for window, times, notes in (
        (None, range(3), ["3 of 11 event times; few units reach the others"]),
        ((1, 8), range(1, 9), ["8 of 11 event times; the others are outside the window"]),
        ((0, 10), range(11), []),
    ):
        ax = result.plot("event", leads=False, window=window).axes[0]
        assert list(ax.lines[0].get_xdata()) == list(times)
        assert [text.get_text() for text in ax.texts] == notes
    for window, message in ((5, "window must be"), ((20, 30), "they run from 0 to 10")):
        with pytest.raises(InputError, match=message):
            result.plot("event", leads=False, window=window)
