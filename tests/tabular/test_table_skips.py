"""Questions that some rows skip, and how often a warning comes."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from mf_core import InputWarning
from mf_core.files import limits


@pytest.fixture
def survey():
    """Only smokers are asked about packs, and the first ten rows lack an answer anyway."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(50, 10, 120).round(), "smokes": (np.arange(120) % 3 == 0) * 1.0})
    return table.assign(packs=(table.age / 20).where((table.smokes == 1) & (table.index >= 10)))


def messages(job):
    with pytest.warns(InputWarning) as said:
        job()
    return [str(warning.message) for warning in said]


def test_a_skipped_question_stays_a_gap_in_every_answer(imputer, survey):
    survey.loc[:5, "smokes"] = np.nan
    with pytest.warns(
        InputWarning, match="left as gaps.* 'packs' in all 76 rows where 'smokes' is 0. fill_skipped=True"
    ):
        fitted = pickle.loads(pickle.dumps(imputer().fit(survey)))
    filled = fitted.transform(survey)
    for answer in (filled, *fitted.sample(survey, 2)):
        assert answer.packs.notna().tolist() == (answer.smokes == 1).tolist()
    for end in fitted.predict_interval(survey):
        assert end.packs.notna().equals(filled.packs.notna())
    new = pd.DataFrame({"age": 40, "smokes": [0, 0, 1], "packs": [3, np.nan, np.nan]})
    assert fitted.transform(new).packs.tolist() == pytest.approx([3, np.nan, 2], nan_ok=True, abs=0.2)


def test_the_user_settles_it_without_a_warning(imputer, survey):
    assert imputer(fill_skipped=True).fit_transform(survey).notna().all(axis=None)
    left = imputer(fill_skipped=False).fit_transform(survey, survey.age)
    assert left.packs.notna().tolist() == (survey.smokes == 1).tolist()
    assert_frame_equal(left, imputer(where={"packs": "smokes == 1"}).fit_transform(survey))


def test_a_model_gets_no_gaps(imputer, survey):
    for arguments in ((survey, survey.age), (survey.to_numpy(),)):
        with pytest.warns(InputWarning, match="filled, though .* fill_skipped=False"):
            assert not np.isnan(np.asarray(imputer().fit_transform(*arguments))).any()


@pytest.mark.parametrize(("others", "left"), [(39, 40), (41, 0)])
def test_a_skip_must_hold_most_of_the_gaps(imputer, others, left):
    table = pd.DataFrame({"site": np.repeat(["a", "b"], [40, 160]), "x": np.arange(200.0)})
    table.loc[: 39 + others, "x"] = np.nan
    with pytest.warns(InputWarning, match="skipped on purpose"):
        assert imputer().fit_transform(table).x.isna().sum() == left


def test_a_month_that_a_series_lacks_is_an_outage(imputer):
    days = pd.date_range("2023-01-01", periods=200)
    table = pd.DataFrame({"day": days, "month": days.month, "x": np.random.default_rng(0).normal(size=200).cumsum()})
    assert imputer(time="day").fit_transform(table.assign(x=table.x.mask(days.month == 3))).x.notna().all()
    table["open"] = days.day_of_week < 5
    with pytest.warns(InputWarning, match="left as gaps"):
        assert imputer(time="day").fit_transform(table.assign(x=table.x.where(table.open))).x.notna().equals(table.open)


def test_a_file_keeps_its_skips_and_its_empty_column(mf, survey, tmp_path):
    survey.assign(notes=None).to_csv(path := tmp_path / "in.csv", index=False)
    for flags, gaps in (([], 80), (["--set", "fill_skipped=yes"], 0)):
        result = mf("complete", path, "--model", "draft", *flags)
        assert pd.read_csv(io.StringIO(result.stdout)).isna().sum().tolist() == [0, 0, gaps, 120]
        assert ("--set fill_skipped=yes" in result.stderr) == ("skipped by some rows" in result.stderr) == bool(gaps)


def test_dask_keeps_the_gaps_of_a_skipped_flag(imputer, survey, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    flag = pa.array(survey.age > 50, mask=survey.smokes.to_numpy() == 0)
    pq.write_table(pa.table({"age": survey.age, "smokes": survey.smokes, "daily": flag}), tmp_path / "in.parquet")
    frame = dd.read_parquet(tmp_path / "in.parquet")
    fitted = imputer(fill_skipped=False).fit(frame.compute(scheduler="synchronous"))
    assert fitted.transform(frame).compute(scheduler="synchronous").daily.isna().sum() == 80


def test_many_columns_and_draws_give_one_warning_of_a_kind(imputer):
    amounts = [f"{n % 20}.5" for n in range(60)]
    table = pd.DataFrame({"t": range(60), "x": np.arange(60.0) % 7, "y": np.arange(60.0) % 5})
    (said,) = messages(lambda: imputer().fit(table.assign(a=amounts, b=amounts).drop(columns="t")))
    assert "'a', 'b' is filled as labels" in said
    (said,) = messages(lambda: imputer(where={"x": "t > 9", "y": "t > 19"}, time="t").fit(table))
    assert all(words in said for words in ("'x' is observed in 10 rows", "'y' is observed in 20 rows"))
    table.loc[0, "x"] = np.nan
    assert len(messages(lambda: imputer(time="t", past_only=True).fit(table).sample(table, 3))) == 1


def test_a_stream_warns_once_and_marks_each_wild_column(mf, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 150)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(2), columns=list("abc"))
    table.loc[5, "a"], table.loc[190, "b"], table.loc[7, "c"] = -999, 9999, np.nan
    table.to_csv(path := tmp_path / "in.csv", index=False)
    said = mf("complete", path, "--stream", "--model", "draft").stderr
    assert (said.count("Warning"), said.count("with wild values")) == (1, 2)
