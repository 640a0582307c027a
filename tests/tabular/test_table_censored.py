"""Bounds that truncate, and limits of detection."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from mf_core import InputError
from mf_core.files import limits
from mf_tabular._fill.tobit import CutNormal


def assay(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    age, noise = rng.normal(size=(2, rows))
    return pd.DataFrame({"age": age.round(2), "crp": np.exp(0.8 * age + 0.6 * noise).round(2).clip(0.01)})


def as_typed(cells, low=0.6, high=np.inf):
    return cells.astype(str).mask(cells < low, f"<{low}").mask(cells > high, f"> {high}")


@given(st.floats(-30, 30), st.floats(0.01, 5) | st.just(np.inf), st.floats(0.01, 0.99))
def test_a_cut_normal_is_scipys(low, width, level):
    ours, theirs = CutNormal(*np.array([0, 1, low, low + width])), stats.truncnorm(low, low + width)
    assert ours.moments()[0] == pytest.approx(theirs.mean(), abs=1e-6)
    assert ours.quantile(level) == pytest.approx(theirs.ppf(level), abs=1e-6)


def test_a_bound_truncates_fills_and_intervals(imputer):
    table = np.random.default_rng(0).normal(size=(7000, 1))
    fitted, gap = imputer(bounds={0: (-0.5, 3)}).fit(table), np.full((1, 1), np.nan)
    found = np.ravel([fitted.transform(gap), *fitted.predict_interval(gap)])
    exact = stats.truncnorm(-0.5, 3)
    assert found == pytest.approx([exact.mean(), *exact.interval(0.9)], abs=0.06)


def test_a_bound_on_which_cells_pile_up_does_not_raise_the_fills(imputer):
    rng = np.random.default_rng(0)
    need = rng.normal(size=200)
    table = pd.DataFrame({"need": need, "paid": np.where(np.arange(200) % 5, need.clip(0), np.nan)})
    pd.testing.assert_frame_equal(*(imputer(bounds=own).fit_transform(table) for own in ({"paid": (0, None)}, None)))


def test_the_fit_allows_for_the_cells_that_a_limit_hides(imputer):
    whole = assay(600)
    hidden = whole.crp < 0.8
    table = whole.assign(crp=whole.crp.mask(hidden))
    fitted = imputer(bounds={"crp": (0, 0.8)}).fit(table)
    edge = (np.log(0.8) - 0.8 * whole.age) / 0.6
    exact = np.exp(0.8 * whole.age + 0.18) * stats.norm.cdf(edge - 0.6) / stats.norm.cdf(edge)
    assert np.abs(fitted.transform(table).crp - exact)[hidden].mean() < 0.04
    low, high = (end.crp for end in fitted.predict_interval(table))
    assert 0.85 < whole.crp.between(low, high)[hidden].mean() < 0.98
    drawn = fitted.sample(table, 6)
    assert all(one.crp[hidden].between(0, 0.8, "neither").all() for one in drawn)
    assert np.mean([np.polyfit(one.age, np.log(one.crp), 1)[0] for one in drawn]) == pytest.approx(0.8, abs=0.07)


def test_text_a_column_of_limits_and_a_bound_say_the_same(imputer):
    whole = assay(120)
    hidden = whole.crp < 0.6
    table = whole.assign(crp=whole.crp.mask(hidden))
    expected = imputer(bounds={"crp": (0, 0.6)}).fit_transform(table)
    typed = whole.assign(crp=as_typed(whole.crp))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(imputer().fit(typed))).transform(typed), expected)
    for limit in (0.6, np.where(hidden, 0.6, np.nan)):
        filled = imputer(bounds={"crp": (0, "limit")}).fit_transform(table.assign(limit=limit))
        pd.testing.assert_frame_equal(filled, expected.assign(limit=limit))


def test_a_blank_cell_is_not_censored_and_a_censored_one_informs_its_row(imputer):
    whole = assay()
    table = whole.assign(crp=as_typed(whole.crp, 0.6, 3).mask(whole.index < 40), age=whole.age.mask(whole.index >= 240))
    fitted = imputer().fit(table)
    for filled in (fitted.transform(table), *fitted.sample(table, 1)):
        assert (filled.crp[40:][whole.crp > 3] > 3).all()
        assert filled.crp[:40].corr(whole.age[:40], "spearman") > 0.5
        assert filled.age[240:][whole.crp < 0.6].mean() < -0.5


def test_more_proteins_than_samples(imputer):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 40)) + 0.4 * rng.normal(size=(30, 40))
    least = np.quantile(logs, 0.3, axis=0)
    hidden = logs < least
    bounds = {index: (0, limit) for index, limit in enumerate(np.exp(least))}
    filled = imputer(bounds=bounds, keep_extremes=True).fit_transform(np.where(hidden, np.nan, np.exp(logs)))
    errors = [np.abs(guess - logs)[hidden].mean() for guess in (np.log(filled), least - np.log(2))]
    assert errors[0] < 0.85 * errors[1]  # half of the limit is the usual substitute


def test_a_censored_baseline_is_one_value_for_its_subject(imputer):
    table = assay(40).loc[np.arange(40).repeat(3)].reset_index(names="id")
    table = table.assign(crp=as_typed(table.crp), visit=table.index % 3, y=np.random.default_rng(0).normal(size=120))
    fitted = imputer(time="visit", by="id").fit(table)
    for filled in (fitted.transform(table), *fitted.sample(table, 1)):
        assert filled.groupby("id").crp.nunique().max() == 1


def test_a_question_that_was_not_asked_is_not_censored(imputer):
    whole = assay(100).assign(tested=np.arange(100) % 2)
    table = whole.assign(crp=whole.crp.where((whole.crp >= 0.6) & (whole.tested == 1)))
    filled = imputer(bounds={"crp": (0, 0.6)}, where={"crp": "tested == 1"}).fit_transform(table)
    assert filled.crp.notna().equals(whole.tested == 1)


def test_a_few_whole_numbers_with_a_sign_are_labels(imputer):
    table = pd.DataFrame({"children": ["0", "1", "2", ">2"] * 10 + [None]})
    assert imputer().fit_transform(table).children[:40].equals(table.children[:40])


def test_a_limit_outside_the_bounds_is_named(imputer):
    with pytest.raises(InputError, match="no value of column 'crp' lies within its limit"):
        imputer(bounds={"crp": (0.7, None)}).fit(assay(40).assign(crp=lambda table: as_typed(table.crp)))


@pytest.mark.parametrize("name", ["german.csv", "plain.xlsx", "plain.parquet"])
def test_a_files_censored_cells_need_no_flag(mf, tmp_path, name):
    whole = assay(60)
    typed = whole.assign(crp=as_typed(whole.crp, 0.6, 3))
    typed.to_csv(tmp_path / "plain.csv", index=False)
    path, out = tmp_path / name, tmp_path / f"out-{name}"
    if name == "german.csv":
        path.write_text((tmp_path / "plain.csv").read_text().replace(",", ";").replace(".", ","))
    else:
        getattr(typed, "to_excel" if path.suffix == ".xlsx" else "to_parquet")(path, index=False)
    result = mf("complete", path, "-o", out, "--model", "draft", "--indicators", "--interval", 0.9)
    read = {".xlsx": pd.read_excel, ".parquet": pd.read_parquet}.get(path.suffix)
    filled = (read(out) if read else pd.read_csv(out, sep=";", decimal=",")).astype(float)
    censored = ~whole.crp.between(0.6, 3)
    assert f"Filled {censored.sum()} cells" in result.stderr
    assert filled.crp_filled.eq(1).equals(censored)
    assert filled.crp[~censored].equals(whole.crp[~censored])
    assert filled.crp[whole.crp < 0.6].between(0, 0.6, "neither").all()
    assert (filled.crp_low[whole.crp > 3] > 3).all()


def test_a_stored_imputer_with_censored_cells_and_angles_opens():
    """Its crp is a tenth of x = 1…20 and censored under 0.5, and its wind is 350 + x, past 360 and round again."""
    fitted = pickle.loads((Path(__file__).parents[1] / "fixtures" / "imputer-4.pickle").read_bytes())
    filled = fitted.transform(pd.DataFrame({"x": [3.0, 12], "crp": ["<0.5", None], "wind": np.nan}))
    assert filled.crp.tolist() == pytest.approx([0.3, 1.2], abs=0.15)
    assert filled.wind.tolist() == pytest.approx([353, 2], abs=2)


def test_a_streamed_file_is_numbers_in_every_chunk(mf, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 40)
    whole = assay(60).sort_values("crp", ascending=False, ignore_index=True)
    whole.assign(crp=as_typed(whole.crp)).to_csv(tmp_path / "in.csv", index=False)
    mf("complete", tmp_path / "in.csv", "-o", tmp_path / "out.parquet", "--stream", "--model", "draft")
    filled = pd.read_parquet(tmp_path / "out.parquet").crp
    assert filled.where(filled >= 0.6).equals(whole.crp.where(whole.crp >= 0.6))
    assert filled.notna().all()
