"""Cells in which a unit recorded next to nothing."""

from functools import partial

import numpy as np
import pytest

from mf_causal import estimate_att
from mf_core import InputWarning

estimate = partial(estimate_att, model="draft", inference=None)


@pytest.mark.parametrize(
    ("cells", "left", "named"),
    [
        (np.s_[5:8, 34:36], 0.03, r"6 cells of 3 units \(5, 6, 7\), in 2 periods \(34, 35\)"),
        (np.s_[5:15, 34], 0, "10 cells of 10 units"),
        (np.s_[0, 30:], 0, "10 cells of 1 unit"),
        (np.s_[2, 28:30], 0.1, "2 cells of 1 unit"),
    ],
    ids=["three controls", "ten controls", "a closure", "before treatment"],
)
def test_an_outage_is_named_and_counts_as_a_gap(markets, cells, left, named):
    sales, treated = markets([2, 3])
    clean, gaps = estimate(sales, treated), sales.copy()
    sales[cells] *= left
    gaps[cells] = np.nan
    with pytest.warns(InputWarning, match=f"set aside as outages.*{named}"):
        result = estimate(sales, treated)
    assert result.att == estimate(gaps, treated).att
    assert result.lift == pytest.approx(clean.lift, abs=0.005)
    np.testing.assert_array_equal(result.counterfactual[cells], sales[cells])


@pytest.mark.filterwarnings("ignore:the outcome is far")
@pytest.mark.parametrize("kind", ["spells without work", "closed on Sundays", "small counts"])
def test_zeros_that_the_treated_cells_share_are_outcomes(markets, kind):
    sales, treated = markets([2, 3], typical=4 if kind == "small counts" else 400)
    if kind == "spells without work":
        sales *= np.random.default_rng(0).random(sales.shape) > 0.05
    elif kind == "closed on Sundays":
        sales[2:4, ::7] = 0
    assert (sales[~treated] == 0).any()
    assert not any("outages" in note for note in estimate(sales, treated).notes)


@pytest.mark.filterwarnings("ignore:the outcome is far")
def test_an_outage_under_treatment_is_named_and_kept(markets):
    sales, treated = markets([2, 3])
    sales[3, 35] = 0
    with pytest.warns(InputWarning, match="near zero beside its usual size: 0 for unit 3 in period 35"):
        result = estimate(sales, treated)
    assert result.effects[3, 35] == -result.counterfactual[3, 35]
