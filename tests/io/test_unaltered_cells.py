"""A file changes only where it was filled, and is not overwritten if that cannot be promised."""

import datetime as dt
import re
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given, settings, strategies as st
from openpyxl.chart import BarChart, Reference

from mf_core import InputError
from mf_core.files import limits, read_table, write_table, writing

SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def complete(mf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments, to=None, status=0):
        result = mf("complete", name, "-o", to or name, "--overwrite", "--as", "table", "--model", "draft", *arguments)
        assert result.exit_code == status, result.stderr
        return result.stderr

    return run


@pytest.fixture
def table():
    """y is 2x, and is missing where x is 3."""
    x = np.arange(12.0)
    return pd.DataFrame({"x": x, "y": np.where(x == 3, np.nan, 2 * x)})


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, **edits):
    found = parts(path)
    for name, edit in edits.items():
        name = SHEET if name == "sheet" else f"xl/{name}.xml"
        found[name] = edit(found[name].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in found.items():
            archive.writestr(name, content)


def fill_in_place(path):
    sheet = read_table(path)
    write_table(sheet.frame.ffill(), path, sheet)


CELLS = st.lists(
    st.tuples(
        st.none() | st.floats(-1e200, 1e200),
        st.none() | st.floats(0, 1e9),  # of a date's or a duration's format
        st.text('ab ,;"é<&', max_size=5).map("x{}x".format),
    ),
    max_size=8,
).map(lambda rows: pd.DataFrame([(0.5, 1.25, "text"), (1.5, 2.5, "more"), *rows], columns=["n", "at", "s"]))


@pytest.mark.parametrize(
    ("suffix", "form"), [("sav", "TIME8"), ("sav", "DATETIME20"), ("zsav", "DATE11"), ("dta", "%tc"), ("dta", "%td")]
)
@given(cells=CELLS)
def test_raw_values_survive_in_stata_and_spss(tmp_path, suffix, form, cells):
    write, read = (getattr(pyreadstat, f"{verb}_{suffix[-3:]}") for verb in ("write", "read"))
    write(cells, path := tmp_path / f"in.{suffix}", variable_format={"at": form})
    fill_in_place(path)
    after = read(path, disable_datetime_conversion=True)[0]
    assert after.notna().all(axis=None)
    assert after.mask(cells.isna()).astype(object).equals(cells.astype(object))


@given(cells=CELLS)
def test_a_workbook_changes_only_in_its_filled_cells(tmp_path, cells):
    write_table(cells, path := tmp_path / "in.xlsx")
    before = parts(path)
    fill_in_place(path)
    after = parts(path)
    filled = "|".join(f"{'ABC'[column]}{row + 2}" for row, column in np.argwhere(cells.isna()))
    after[SHEET], count = re.subn(f'<c r="({filled})".*?</c>'.encode(), b"", after[SHEET])
    assert count == cells.isna().sum().sum()
    assert after | {"xl/styles.xml": b""} == before | {"xl/styles.xml": b""}


@given(cells=CELLS)
def test_parquet_survives(tmp_path, cells):
    cells.to_parquet(path := tmp_path / "in.parquet")
    fill_in_place(path)
    pd.testing.assert_frame_equal(pd.read_parquet(path), cells.ffill(), check_exact=True)


@settings(max_examples=40)
@given(
    cells=CELLS, separator=st.sampled_from(",;\t|"), newline=st.sampled_from(["\n", "\r\n"]), quoting=st.integers(0, 2)
)
def test_overwritten_text_changes_only_in_its_filled_fields(tmp_path, cells, separator, newline, quoting):
    def typed(frame, gap):
        text = frame.to_csv(index=False, sep=separator, lineterminator=newline, quoting=quoting, na_rep=gap)
        return f"Study 12{newline * 2}{text}{newline}Source: lab B".replace('"GAP"', "GAP")

    (path := tmp_path / "in.csv").write_bytes(typed(cells, "").encode())
    fill_in_place(path)
    pattern = re.escape(typed(cells, "GAP")).replace("GAP", r"-?[\d.e+-]+")
    assert re.fullmatch(pattern, path.read_bytes().decode())


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_overwriting_text_keeps_what_is_around_the_table(complete, monkeypatch, stream):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 8)
    rows = [f'"{x}",{2 * x}' for x in range(12)]
    lines = ["Study 12", "", '"x","y"', "(cm),(kg)", *rows[:3], '"3"', "", *rows[4:], "Total,126", ""]
    Path("in.csv").write_text("\n".join(lines))
    complete("in.csv", stream, "--only", "y", "--indicators")
    after = Path("in.csv").read_text().split("\n")
    assert after[:9] == ["Study 12", "", '"x","y",y_filled', "(cm),(kg)", *(f"{r},0" for r in rows[:3]), '"3",6,1', ""]
    assert after[-3:] == ['"11",22,0', "Total,126", ""]


def test_a_copy_that_alters_a_cell_replaces_nothing(tmp_path, table, monkeypatch):
    table.to_parquet(path := tmp_path / "in.parquet")
    before = path.read_bytes()
    monkeypatch.setattr(writing, "as_arrow", lambda frame, _: pa.Table.from_pandas(frame.replace(22.0, 23.0)))
    with pytest.raises(InputError, match=r"22\.0 in row 12, column 2 .* would have become 23\.0"):
        fill_in_place(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_file_is_not_overwritten_in_another_format(complete, table):
    pq.write_table(pa.Table.from_pandas(table), "in.data")
    assert "its format" in complete("in.data", status=2)


def test_draws_appear_together_or_not_at_all(complete, table, tmp_path, monkeypatch):
    table.to_csv("in.csv", index=False)
    texts, calls = writing._texts, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise OSError("the disk is full")
        return texts(*arguments)

    monkeypatch.setattr(writing, "_texts", failing)
    complete("in.csv", "--draws", 3, to="out.csv", status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_charts_and_formula_results_stay_and_are_recalculated(complete, table):
    table.assign(z=[f"=A{row}*3" for row in range(2, 14)]).to_excel("in.xlsx", index=False, engine="openpyxl")
    book = openpyxl.load_workbook("in.xlsx")
    book.active.add_chart(chart := BarChart(), "F2")
    chart.add_data(Reference(book.active, 2, 2, 2, 13))
    book.save("in.xlsx")
    rewrite(
        "in.xlsx",
        sheet=lambda xml: re.sub(r"(A(\d+)\*3</f>)<v ?/?>(</v>)?", lambda m: f"{m[1]}<v>{3 * int(m[2]) - 6}</v>", xml),
        workbook=lambda xml: xml.replace(' fullCalcOnLoad="1"', ""),
    )
    before = parts("in.xlsx")
    assert "12 formulas date from before the fills" in complete("in.xlsx")
    after = parts("in.xlsx")
    assert {name for name in before if before[name] != after[name]} == {SHEET, "xl/styles.xml", "xl/workbook.xml"}
    assert after["xl/workbook.xml"].replace(b' fullCalcOnLoad="1"', b"") == before["xl/workbook.xml"]
    assert pd.read_excel("in.xlsx").to_numpy().tolist() == [[x, 2 * x, 3 * x] for x in range(12)]


def prefixed(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


@pytest.mark.parametrize(
    "edits",
    [
        {"sheet": prefixed, "styles": prefixed},
        {"sheet": lambda xml: re.sub(r' r="\w+"', "", xml)},
        {"sheet": lambda xml: xml.replace('t="n"><v>0</v>', 't="inlineStr"><is><t>0</t></is>')},
    ],
    ids=["a namespace prefix", "no places", "a number held as text"],
)
def test_other_writers_workbooks_are_filled(complete, table, edits):
    table.to_excel("in.xlsx", index=False, engine="openpyxl")
    rewrite("in.xlsx", **edits)
    complete("in.xlsx")
    cell = openpyxl.load_workbook("in.xlsx").active["B5"]
    assert (cell.value, cell.fill.fill_type) == (6, "solid")


def test_notes_and_formulas_are_not_filled(complete, table):
    table.to_excel("in.xlsx", index=False, engine="openpyxl")
    book = openpyxl.load_workbook("in.xlsx")
    for name, value in {"C2": "checked twice", "E3": "mean", "F3": 11.5, "F4": 2.5, "B9": "=NA()"}.items():
        book.active[name] = value
    book.save("in.xlsx")
    rewrite("in.xlsx", sheet=lambda xml: re.sub(r"><f>NA\(\)</f><v ?/?>(</v>)?", ' t="e"><f>NA()</f><v>#N/A</v>', xml))
    assert "did not fill 'B9'" in complete("in.xlsx")
    sheet = openpyxl.load_workbook("in.xlsx").active
    assert [cell.coordinate for row in sheet["C:F"] for cell in row if cell.value] == ["C2", "E3", "F3", "F4"]
    assert (sheet["B5"].value, sheet["B9"].value) == (6, "=NA()")


def test_what_spss_would_lose_is_named(complete, table):
    table = table.assign(town="Ulm" + " " * 17)
    labels = {"x": {0: "none", 1: "a label of some length"}}
    pyreadstat.write_sav(table, "in.sav", column_labels={"y": "Twice"}, variable_value_labels=labels, note="A note")
    plain = Path("in.sav").read_bytes()
    assert "keep" not in complete("in.sav", to="out.sav")
    assert pyreadstat.read_sav("out.sav")[1].original_variable_types["town"] == "A20"
    end = plain.index(struct.pack("<2i", 999, 0))
    sets = struct.pack("<4i", 7, 5, 1, 7) + b"Set= x\n"
    Path("in.sav").write_bytes(given := plain[:76] + struct.pack("<i", 1) + plain[80:end] + sets + plain[end:])
    assert "its weight variable, variable sets cannot be kept" in complete("in.sav", status=2)
    assert Path("in.sav").read_bytes() == given


def test_what_stata_would_lose_is_named(complete, table):
    table.assign(odd=(table.x % 2).astype("int8")).to_stata("in.dta", version=118, value_labels={"odd": {1: "yes"}})
    assert "names of value labels" in complete("in.dta", status=2)
    pyreadstat.write_sav(table, "in.sav", column_labels={"y": "How content were you, " * 10})
    assert "variable labels" in complete("in.sav", to="out.dta")


def test_a_dates_missing_code_is_filled_with_a_date(complete, table):
    days = pd.Series([*(21915.0 + day for day in range(5)), "a", *(21915.0 + day for day in range(6, 12))])
    pyreadstat.write_dta(
        table.assign(day=days), "in.dta", variable_format={"day": "%td"}, missing_user_values={"day": ["a"]}
    )
    complete("in.dta")
    assert pyreadstat.read_dta("in.dta")[0].day.tolist() == [dt.date(2020, 1, day) for day in range(1, 13)]


@pytest.mark.parametrize("name", ["in.sav", "in.csv"])
def test_a_fill_is_no_missing_code(complete, table, name):
    table = table.fillna(6)
    pyreadstat.write_sav(table, "in.sav", missing_ranges={"y": [6]})
    table.to_csv("in.csv", index=False)
    complete(name, *["--missing-in", "y=6"] * (name == "in.csv"))
    assert read_table(Path(name)).frame.y[3] in (4, 8)


@pytest.mark.parametrize(("gap", "countries"), [("", 2), ("NA", 1)])
def test_na_is_a_label_if_the_file_spells_gaps_otherwise(tmp_path, table, gap, countries):
    table.assign(country=["NA", "ZA"] * 6).to_csv(path := tmp_path / "in.csv", index=False, na_rep=gap)
    assert read_table(path).frame.country.nunique() == countries
