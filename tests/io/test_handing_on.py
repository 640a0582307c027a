"""`mf complete` writes a file to hand to a colleague, and says what it did."""

import datetime as dt
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from mf_core.files import limits


@pytest.fixture
def complete(mf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = mf("complete", *arguments, "--model", "draft")
        assert result.exit_code == status, result.stderr
        return result

    return run


@pytest.fixture
def trial(tmp_path):
    rng = np.random.default_rng(0)
    size = rng.normal(size=60)
    table = pd.DataFrame({"kg": (70 + 9 * size).round(1), "ill": (size + rng.normal(size=60) > 0) * 1.0})
    table = table.assign(dose=rng.lognormal(-4, 1, 60).round(3).clip(0.001), site=rng.choice(["a", "b"], 60))
    table = table.mask(rng.random(table.shape) < 0.15)
    table.to_csv(tmp_path / "in.csv", index=False)
    return table


def read(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_fills_have_their_columns_precision_and_are_counted(complete, trial):
    result = complete("in.csv")
    lines = result.stdout.splitlines()[1:]
    assert all(re.fullmatch(r"\d+\.\d,[01]\.0,0\.\d{1,3},[ab]", line) for line in lines)
    gaps = trial.isna().sum()
    assert [re.split(r"  +", line) for line in result.stderr.splitlines()[-6:]] == [
        ["Column", "Treated as", "Filled", "Left"],
        ["kg", "numbers to 1 decimal", str(gaps.kg), "0"],
        ["ill", "2 values, 0 to 1", str(gaps.ill), "0"],
        ["dose", "numbers to 3 decimals", str(gaps.dose), "0"],
        ["site", "2 labels", str(gaps.site), "0"],
        [f"Filled {gaps.sum()} cells."],
    ]


def test_each_draw_gets_a_file(complete, trial, tmp_path):
    complete("in.csv", "-o", "out.csv.gz", "--draws", 2)
    first, second = (pd.read_csv(f"out_{number}.csv.gz") for number in (1, 2))
    assert first.notna().all().all()
    assert_frame_equal(second.mask(trial.isna()), trial)
    assert not first.equals(second)
    fewer = complete("in.csv", "-o", "out.csv.gz", "--draws", 1, "--seed", 1, status=2)
    assert "out_2.csv.gz is from an earlier run" in fewer.stderr
    assert_frame_equal(pd.read_csv("out_1.csv.gz"), first)
    (tmp_path / "in.csv").rename("in_1.csv")
    assert "is the input" in complete("in_1.csv", "-o", "in.csv", "--draws", 2, "--overwrite", status=2).stderr


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_intervals_indicators_and_only(complete, trial, monkeypatch, stream):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 100)
    trial.to_csv("in.csv", index=False, sep=";", decimal=",")
    result = complete("in.csv", "--only", "kg,site", "--interval", 0.8, "--indicators", stream)
    filled = pd.read_csv(io.StringIO(result.stdout), sep=";", decimal=",")
    assert filled.columns[4:].tolist() == ["kg_low", "kg_high", "kg_filled", "site_filled"]
    assert_frame_equal(filled[["ill", "dose"]], trial[["ill", "dose"]])
    inside = (filled.kg_low < filled.kg) & (filled.kg < filled.kg_high)
    assert filled.kg_filled.tolist() == inside.tolist() == trial.kg.isna().tolist()
    assert f"Filled {trial[['kg', 'site']].isna().sum().sum()} cells, and left" in result.stderr


@pytest.mark.parametrize("name", ["coded.csv", "coded.parquet"])
def test_a_missing_code_may_belong_to_one_column(complete, name):
    table = pd.DataFrame({"age": [30.0, 99, 32, 33, 34, 35], "kg": [95, 96, 97, 98, 99, 100]})
    (table.to_csv if name.endswith("csv") else table.to_parquet)(name, index=False)
    filled = read(complete(name, "--missing-in", "age=99"))
    assert (filled.age[1], filled.kg[4]) == (pytest.approx(31, abs=1), 99)


def test_where_derived_and_a_column_as_a_bound(complete, trial):
    trial.assign(lb=(trial.kg * 2.2).round(), dose=trial.dose.where(trial.ill == 1), most=70).to_csv(
        "in.csv", index=False
    )
    rules = "--set", "where=dose:ill == 1", "--set", "derived=lb:kg * 2.2", "--set", "bounds=kg::most"
    filled = read(complete("in.csv", *rules))
    assert filled.dose.notna().equals(filled.ill == 1)
    assert filled.lb.equals((filled.kg * 2.2).round())
    assert 55 < filled.kg[trial.kg.isna()].max() < 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--draws", 2], "name them with -o"),
        (["--draws", 2, "--interval", 0.9], "once for each"),
        (["--only", "kgs"], "--only names 'kgs'"),
        (["--missing-in", "kgs=9"], "--missing-in names 'kgs'"),
        (["--missing-in", "9"], "COLUMN=FIELD"),
        (["--set", "where=ill == 1"], "COLUMN:EXPRESSION"),
    ],
)
def test_mistakes_are_named(complete, trial, arguments, message):
    assert message in complete("in.csv", *arguments, status=2).stderr


@pytest.fixture
def book():
    """The table is in B3:D16, with a blank row in it and gaps in B6, C12 and D13."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["A1"] = "Loans"
    sheet.append([])
    sheet.append([None, "rate", "day", "note"])
    for row in range(13):
        cells = [0.01 * row, dt.date(2024, 1, 1 + row), "=x"] if row != 5 else []
        for column, value in enumerate(cells, 2):
            sheet.cell(row + 4, column, value).data_type = ["n", "d", "s"][column - 2]
        sheet.cell(row + 4, 2).number_format = "0.0%"
    sheet["B6"] = sheet["C12"] = sheet["D13"] = None
    sheet.column_dimensions["B"].width = 33
    book.create_sheet("Codebook").append(["rate", "yearly"])
    return book


def marked(sheet):
    return [cell.coordinate for row in sheet for cell in row if cell.fill.fill_type]


def test_a_workbook_is_filled_in_place_and_marked(complete, book):
    book.save("loans.xlsx")
    complete("loans.xlsx", "-o", "loans.xlsx", "--overwrite", "--indicators")
    after = openpyxl.load_workbook("loans.xlsx")
    sheet = after.active
    assert marked(sheet) == ["B6", "C12", "D13"]
    assert (sheet["B6"].value, sheet["B6"].number_format) == (0.02, "0.0%")
    assert (sheet["C12"].value, sheet["C12"].number_format) == (dt.datetime(2024, 1, 9), sheet["C4"].number_format)
    assert (sheet["D13"].value, sheet["D13"].data_type) == ("=x", "s")
    assert [cell.value for cell in sheet["E"][2:10]] == ["rate_filled", 0, 0, 1, 0, 0, None, 0]
    assert (sheet["A1"].value, sheet.column_dimensions["B"].width, after["Codebook"]["B1"].value) == (
        "Loans",
        33,
        "yearly",
    )


def test_a_new_workbook_marks_its_fills(complete, trial):
    complete("in.csv", "-o", "out.xlsx")
    gaps = [f"{'ABCD'[column]}{row + 2}" for row, column in np.argwhere(trial.isna())]
    assert marked(openpyxl.load_workbook("out.xlsx").active) == gaps


@pytest.mark.parametrize("form", ["dta", "sav"])
def test_stata_and_spss_keep_labels_and_missing_codes(complete, form):
    code = "a" if form == "dta" else 99.0
    table = pd.DataFrame(
        {
            "region": pd.Series([code, np.nan, *[1.0, 9.0, 9.0] * 4, 5.0], dtype=object if form == "dta" else float),
            "pay": pd.Series([*map(float, range(13)), code, np.nan], dtype=object if form == "dta" else float),
            "day": [None, *(dt.date(2024, 1, day) for day in range(2, 16))],
            "town": ["", *["Köln"] * 14],
        }
    )
    labels = {"region": {1: "north", 5: "east", 9: "south", code: "refused"}}
    codes = {"missing_user_values" if form == "dta" else "missing_ranges": {"region": [code], "pay": [code]}}
    write, load = getattr(pyreadstat, f"write_{form}"), getattr(pyreadstat, f"read_{form}")
    write(table, f"in.{form}", "A survey", {"pay": "Monthly pay"}, variable_value_labels=labels, **codes)
    said = complete(f"in.{form}", "-o", f"out.{form}", "--only", "region,day,town", "--interval", 0.9).stderr
    assert "missing codes of 'region', 'pay'" in said
    filled, meta = load(f"out.{form}", user_missing=True)
    assert set(filled.region[:2]) <= {1, 9}  # labelled codes are not averaged
    assert filled.region[2:].tolist() == table.region[2:].tolist()
    assert (filled.pay[13], pd.isna(filled.pay[14]), filled.town[0]) == (code, True, "Köln")
    assert filled.day_low[0] <= filled.day[0] <= dt.date(2024, 1, 4)
    assert filled.day[1:].tolist() == filled.day_high[1:].tolist() == table.day[1:].tolist()
    assert (meta.variable_value_labels, meta.column_labels[1], meta.file_label) == (labels, "Monthly pay", "A survey")
    assert pd.isna(load(f"out.{form}")[0].pay[13])


def test_any_table_goes_to_stata_unless_a_name_cannot(complete, trial):
    complete("in.csv", "-o", "out.dta")
    assert_frame_equal(pd.read_stata("out.dta"), read(complete("in.csv")), check_dtype=False)
    trial.rename(columns={"kg": "kg.net"}).to_csv("in.csv", index=False)
    assert "Stata does not allow a column named 'kg.net'" in complete("in.csv", "-o", "out.dta", status=2).stderr


def test_a_damaged_stata_file_is_named(complete, trial, tmp_path):
    trial.fillna({"site": ""}).to_stata("in.dta", version=118)
    (tmp_path / "in.dta").write_bytes((tmp_path / "in.dta").read_bytes()[:900])
    assert "in.dta: it is damaged" in complete("in.dta", status=2).stderr
