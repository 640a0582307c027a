"""What was observed comes back as it was typed, and nothing is lost to a failed write."""

import gzip
import os

import pandas as pd
import pytest
from hypothesis import given, strategies as st

from mf_core import InputError, InputWarning
from mf_core.base import atomic_path
from mf_core.files import limits, read_table, write_table


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        ("id,x ,n\n007,1.50,+3\n012,NA, 4 \n9,2e1,\n", "id,x ,n\n007,1.50,+3\n012,1.5, 4 \n9,2e1,4\n", "utf-8"),
        ("né;x\r\né;1.234,50\r\n?;-\r\n", "né;x\r\né;1.234,50\r\né;1234,5\r\n", "cp1252"),
        (
            "a,b,c\n31/01/2024,TRUE,5%\n,,6%\n1/2/2024,,\n",
            "a,b,c\n31/01/2024,TRUE,5%\n31/01/2024,TRUE,6%\n1/2/2024,TRUE,6%\n",
            "utf-8-sig",
        ),
        ("1,?,7\n2,5,?\n4,6,1\n", "1,?,7\n2,5,7\n4,6,1\n", "utf-8"),
        (',a,a\n"x, ""y""",1,2\nz,,3\n', ',a,a\n"x, ""y""",1,2\nz,1,3\n', "utf-16"),
        ('a,b\n"x\ry",1\nz,\n', 'a,b\n"x\ry",1\nz,1\n', "utf-8"),
    ],
)
def test_only_the_filled_fields_change(tmp_path, before, after, encoding):
    (tmp_path / "in.csv").write_bytes(before.encode(encoding))
    sheet = read_table(tmp_path / "in.csv")
    write_table(sheet.frame.ffill(), tmp_path / "out.csv", sheet)
    assert (tmp_path / "out.csv").read_bytes() == after.encode(encoding)


def test_added_rows_and_changed_values_are_written(tmp_path, capsys):
    (tmp_path / "in.dat").write_text("7::1.50\n8::-999\n")
    sheet = read_table(tmp_path / "in.dat")
    write_table(pd.DataFrame({0: [7, 8, 9], 1: [1.5, 2.0, 3.0]}), None, sheet)
    assert capsys.readouterr().out == "7::1.50\n8::2.0\n9::3.0\n"


def test_the_name_chooses_the_form(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,x\n")
    sheet = read_table(tmp_path / "in.csv")
    write_table(sheet.frame, tmp_path / "out.TSV.gz", sheet)
    assert gzip.decompress((tmp_path / "out.TSV.gz").read_bytes()) == b"a\tb\n1\tx\n"


ROW = st.tuples(
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.none() | st.integers(-(10**17), 10**17),
    st.none() | st.booleans(),
    st.none() | st.dates(pd.Timestamp("1800-01-01").date(), pd.Timestamp("2200-01-01").date()),
    st.text('ab ,;"\n\té', max_size=6).map("x{}x".format),
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
@given(rows=st.lists(ROW, max_size=6))
def test_a_table_survives_each_form(tmp_path, suffix, rows):
    columns = zip((0.5, 1, True, pd.Timestamp("2024-01-31").date(), "text"), *rows, strict=True)
    dtypes = {"x": "float64", "n": "Int64", "ok": "boolean", "day": "datetime64[us]", "note": str}
    frame = pd.DataFrame({k: pd.Series(v, dtype=dtypes[k]) for k, v in zip(dtypes, columns, strict=True)})
    write_table(frame, tmp_path / f"table{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"table{suffix}").frame, frame, check_exact=True)


@pytest.mark.parametrize(
    ("name", "message"), [("a.npy", "'b' is not numbers"), ("a.json", r"\.csv"), ("a.xlsx", "worksheet holds")]
)
def test_a_form_that_cannot_hold_the_table_is_refused(tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(limits, "SHEET_ROWS", 2)
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("verbatim", "text"), [(False, "'=a\n'=1+1\n"), (True, "=a\n=1+1\n")])
def test_text_becomes_no_formula_that_it_was_not(tmp_path, verbatim, text):
    with pytest.warns(InputWarning, match=r"\.xlsx"):
        write_table(pd.DataFrame({"=a": ["=1+1"]}), tmp_path / "out.csv", verbatim=verbatim)
    assert (tmp_path / "out.csv").read_text() == text


@pytest.mark.skipif(os.name != "posix", reason="links, modes and pipes")
def test_a_link_a_mode_and_a_pipe_survive_a_write(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_path(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)
    os.mkfifo(pipe)
    with atomic_path(pipe) as scratch:
        assert scratch == pipe
    with pytest.raises(InputError, match="not a regular file"):
        read_table(pipe)
