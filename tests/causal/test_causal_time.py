"""Single series with few controls, and inference over time."""

from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

from mf_causal import estimate_att
from mf_causal._estimator.dynamics import KERNELS, _root, variograms
from mf_core import InputError

estimate = partial(estimate_att, model="draft")


def first_unit(outcomes, start):
    return np.outer(np.arange(len(outcomes)) == 0, np.arange(outcomes.shape[1]) >= start)


@pytest.mark.parametrize("slope", [-1, 0.001, 0.5, 3])
def test_one_control_gets_the_slope_of_least_squares(slope):
    rng = np.random.default_rng(1)
    control = rng.normal(0.2, 1, 60).cumsum()
    outcomes = np.array([slope * (control + rng.normal(0, 0.3, 60)) - 5, control])
    line = np.polyval(np.polyfit(control[:45], outcomes[0, :45], 1), control[45:])
    result = estimate(outcomes, first_unit(outcomes, 45))
    assert result.inference == "time"
    assert result.counterfactual[0, 45:] == pytest.approx(line, abs=0.3 * abs(slope))
    assert result.ci[0] < 0 < result.ci[1] < abs(slope)


def test_the_one_control_that_matters_is_found_among_three():
    rng = np.random.default_rng(0)
    controls = rng.normal(size=(3, 80)).cumsum(1)
    outcomes = np.r_[[2 * controls[0] + rng.normal(0, 0.3, 80)], controls]
    result = estimate(outcomes, first_unit(outcomes, 60))
    assert result.counterfactual[0, 60:] == pytest.approx(2 * controls[0, 60:], abs=0.5)
    assert result.control_weights().index[0] == 1


def test_a_history_of_mere_noise_does_not_flatten_the_slope():
    """Least squares would give a slope near zero, and take the common rise for an effect."""
    outcomes = np.random.default_rng(0).normal(size=(4, 60)) + 20 * (np.arange(60) >= 50)
    result = estimate(outcomes, first_unit(outcomes, 50))
    assert abs(result.att) < 2
    assert result.ci[0] < 0 < result.ci[1]


@pytest.mark.parametrize("memory", [0, 0.8, 1])
def test_intervals_cover_however_long_the_errors_persist(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(20, 3, 36)))
    results = [estimate(outcomes, first_unit(outcomes, 30)) for outcomes in draws]
    assert np.mean([result.ci[0] < 0 < result.ci[1] for result in results]) >= 0.85
    assert 0.7 < np.mean([result.se for result in results]) / np.std([result.att for result in results]) < 1.7


def test_it_can_be_named_for_staggered_units_with_gaps(make):
    outcomes, treated = make(14, 30, starts=(24, 24, 27))
    outcomes[0, 5] = outcomes[6, 25] = np.nan
    result = estimate(outcomes + 3 * treated, treated, inference="time")
    assert 2 < result.ci[0] < 3 < result.ci[1] < 4
    assert result.att == estimate(outcomes + 3 * treated, treated, inference=None).att
    np.testing.assert_allclose(np.diag(result.event_covariance()) ** 0.5, result.by_event_time()["se"])
    with pytest.raises(InputError, match="at least 6 untreated periods of each treated unit, and one has 5"):
        estimate(*make(starts=(5,)), inference="time")


def test_both_estimators_read_a_kernel_alike():
    for kernel, variogram in zip(KERNELS, variograms(7), strict=False):
        np.testing.assert_allclose((_root(7, *kernel).cumsum(0) ** 2).sum(1), variogram[1:])
