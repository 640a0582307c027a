"""Rows agree with their observed results, skipped questions tell what they should, and no option is idle."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import truncnorm

from mf_core import InputError, InputWarning


@pytest.fixture
def body():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kg": rng.normal(78, 12, 200).round(), "m": rng.normal(1.72, 0.08, 200).round(2)})
    return table.assign(bmi=(table.kg / table.m**2).round(1))


def survey(rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(50, 10, rows), "smokes": (rng.random(rows) < 0.4) * 1.0})
    return table.assign(packs=np.where(table.smokes, rng.integers(1, 4, rows), np.nan))


@pytest.mark.parametrize("skipped", [["smokes", "packs"], ["smokes"]])
def test_a_missing_gate_is_drawn_at_its_true_rate(imputer, skipped):
    """Where only the gate is lost, a missing follow-up does mean no; where both are, it means nothing."""
    table = survey()
    truth = table.smokes[:200].mean()
    table.loc[:199, skipped] = np.nan
    draws = imputer(where={"packs": "smokes == 1"}).fit(table).sample(table, 4)
    assert np.mean([drawn.smokes[:200].mean() for drawn in draws]) == pytest.approx(truth, abs=0.08)
    assert all(drawn.packs.notna().equals(drawn.smokes == 1) for drawn in draws)


def test_probabilities_follow_the_rules(imputer):
    table = survey().astype({"smokes": "boolean"})
    table.loc[:199, ["smokes", "packs"]] = None
    rows = table[:2].assign(packs=[2, np.nan])
    chances = imputer(where={"packs": "smokes"}).fit(table).predict_probabilities(rows)["smokes"][True]
    assert chances.tolist() == [1, pytest.approx(0.4, abs=0.1)]


def test_a_question_behind_one_not_asked_is_not_asked(imputer):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "works": rng.integers(0, 2, 200) * 1.0})
    table["sector"] = np.where(table.works, rng.choice(["public", "private"], 200), None)
    table["bonus"] = np.where(table.sector == "private", rng.uniform(1, 9, 200), np.nan)
    given = table.copy()
    given.loc[table.index[table.bonus.notna()][:9], ["works", "sector"]] = None
    fitted = imputer(where={"sector": "works == 1", "bonus": "sector != 'public'"}).fit(given)
    for filled in (fitted.transform(given), *fitted.sample(given, 1)):
        pd.testing.assert_frame_equal(filled, table)


def test_a_flag_truncates_its_input(imputer):
    z = np.random.default_rng(0).normal(size=(600, 2))
    table = pd.DataFrame({"x": z[:, 0], "y": np.where(np.arange(600) < 300, np.nan, z[:, 1]), "high": z[:, 1] > 0.5})
    (drawn,) = imputer(derived={"high": "y > 0.5"}).fit(table).sample(table, 1)
    assert (drawn.y > 0.5).equals(table.high)
    found = drawn.y[:300].groupby(table.high).mean().tolist()
    assert found == pytest.approx([truncnorm.mean(-9, 0.5), truncnorm.mean(0.5, 9)], abs=0.17)


def test_a_settled_cell_keeps_its_step_and_lies_in_its_interval(imputer, body):
    table = body.assign(kg=body.kg.mask(body.index < 40))
    fitted = imputer(derived={"bmi": "kg / m**2"}).fit(table)
    for filled in (fitted.transform(table), *fitted.predict_interval(table), *fitted.sample(table, 1)):
        assert filled.kg.equals(body.kg)


def test_a_rounded_result_narrows_and_does_not_pin(imputer):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"rate": rng.uniform(0.01, 0.05, 200), "n": rng.uniform(5, 60, 200)})
    table = whole.assign(cases=(whole.rate * whole.n).round(), n=whole.n.mask(whole.index < 60))
    low, high = imputer(derived={"cases": "rate * n"}).fit(table).predict_interval(table)
    assert whole.n.between(low.n, high.n)[:60].mean() > 0.8
    assert (high.n * whole.rate).round().equals(table.cases)


def test_a_settled_row_does_not_depend_on_the_others(imputer, body):
    table = body.mask(np.outer(body.index < 5, [True, True, False]))
    fitted = imputer(derived={"bmi": "kg / m**2"}).fit(table)
    assert fitted.transform(table[3:4]).equals(fitted.transform(table)[3:4])


def test_a_wild_cell_feeds_no_rule(imputer, body):
    table = body.assign(most=body.kg + 5)
    table.loc[0, ["kg", "bmi"]] = -999, np.nan
    table.loc[1, ["kg", "bmi"]] = np.nan, 999
    table.loc[2, ["kg", "bmi", "most"]] = np.nan, np.nan, -999
    with pytest.warns(InputWarning, match="not used in any fill"):
        filled = imputer(derived={"bmi": "kg / m**2"}, bounds={"kg": (None, "most")}).fit_transform(table)
    assert (filled.kg[0], filled.bmi[1], filled.most[2]) == (-999, 999, -999)
    assert [filled.bmi[0], filled.kg[1]] == pytest.approx([body.bmi[0], body.kg[1]], rel=0.1)
    assert 50 < filled.kg[2] < 110


def test_a_row_that_cannot_agree_is_named(imputer, body):
    table = body.assign(kg=body.kg.mask(body.index == 7))
    with pytest.warns(InputWarning, match=r"agree with the rules .* in 1 row \(7\)"):
        filled = imputer(derived={"bmi": "kg / m**2"}, bounds={"kg": (0, 40)}).fit_transform(table)
    assert filled.kg[7] == 40


def test_dates_are_settled_by_a_length_of_stay(imputer):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rng.integers(300, size=80), "D")
    whole = pd.DataFrame({"start": start, "days": rng.integers(1, 30, 80)})
    whole["end"] = whole.start + pd.to_timedelta(whole.days, "D")
    table = whole.assign(end=whole.end.mask(whole.index < 9))
    assert imputer(derived={"days": "(end - start).dt.days"}).fit_transform(table).equals(whole)


@settings(max_examples=4)
@given(seed=st.integers(0, 999), share=st.floats(0.05, 0.4), decimals=st.sampled_from([0, 2, 12]))
def test_fills_and_draws_satisfy_their_rules(imputer, seed, share, decimals):
    rng = np.random.default_rng(seed)
    whole = pd.DataFrame(rng.uniform(5, 30, (70, 3)).round(decimals), columns=["price", "count", "ship"])
    whole["net"] = whole.price * whole["count"]
    whole["gross"] = whole.net + whole.ship
    whole["large"] = (whole.gross > 300).astype("boolean")
    whole["gift"] = pd.Series(rng.choice(["pen", "mug"], 70)).where(whole.large)
    table = whole.mask(rng.random(whole.shape) < share)
    rules = {"net": "price * count", "gross": "net + ship", "large": "gross > 300"}
    fitted = imputer(derived=rules, where={"gift": "large"}, bounds={"ship": (5, 30)}).fit(table)
    for filled in (fitted.transform(table), *fitted.sample(table, 1)):
        assert filled.mask(table.isna()).equals(table)
        slack = max(0.51 / 10**decimals, 1e-5)
        np.testing.assert_allclose(filled.net, filled.price * filled["count"], atol=slack)
        np.testing.assert_allclose(filled.gross, filled.net + filled.ship, atol=slack)
        assert filled.large.tolist() == (filled.gross > 300).tolist() == filled.gift.notna().tolist()
        assert filled.ship.between(5, 30).all()


@pytest.mark.parametrize("options", [{}, {"time": "index"}])
def test_a_part_of_a_step_shifts_whole_numbers(imputer, options):
    scores = pd.array(np.random.default_rng(0).integers(1, 6, 400), "Int64")
    table = pd.DataFrame({"score": scores}).mask(np.arange(400)[:, None] % 2 == 0)
    fitted = imputer(**options).fit(table)
    moved = fitted.sample(table, 1, shift={"score": 0.4})[0].score - fitted.sample(table, 1)[0].score
    assert set(moved) == {0, 1}
    assert moved[::2].mean() == pytest.approx(0.4, abs=0.1)


def test_an_option_with_no_effect_is_refused(imputer, body):
    rule = {"derived": {"bmi": "kg / m**2"}}
    with pytest.raises(InputError, match="shift its inputs"):
        imputer(**rule).fit(body).sample(body, shift={"bmi": 1})
    with pytest.raises(InputError, match="bound its inputs"):
        imputer(**rule, bounds={"bmi": (10, 60)}).fit(body)
    with pytest.raises(InputError, match="passes through"):
        imputer(passthrough="m", where={"m": "kg > 70"}).fit(body)
