"""Text files as people save them: the right values, or a message that names the flag."""

import gzip

import pandas as pd
import pytest

from mf_core import InputError
from mf_core.files import ReadOptions, limits, read_table

PLAIN = "name,size,count\nZoë,1.5,1200\nBob,,3\nAl,-2345.25,\n"
EXPECTED = {"name": ["Zoë", "Bob", "Al"], "size": [1.5, None, -2345.25], "count": [1200, 3, None]}
SEMICOLONS = PLAIN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return run


def values(sheet):
    return {label: [None if pd.isna(v) else v for v in column] for label, column in sheet.frame.items()}


FORMS = {
    "plain": (PLAIN, "3 rows by 3 columns"),
    "semicolons": (SEMICOLONS, "semicolons"),
    "tabs": (PLAIN.replace(",", "\t"), "tabs"),
    "bars": (PLAIN.replace(",", "|"), "'|'"),
    "double colons": (PLAIN.replace(",", "::"), "'::'"),
    "aligned": ("name  size      count\nZoë   1.5       1200\nBob   NA        3\nAl    -2345.25  NA\n", "spaces"),
    "separator hint": ("sep=;\n" + SEMICOLONS, "semicolons"),
    "decimal commas": (SEMICOLONS.replace(".", ","), "commas as decimal"),
    "thousands points": ("name;size;count\nZoë;1,5;1.200\nBob;;3\nAl;-2.345,25;\n", "commas as decimal"),
    "thousands commas": ('name,size,count\nZoë,1.5,"1,200"\nBob,,3\nAl,"(2,345.25)",\n', "thousands mark"),
    "typography": ("name,size,count\nZoe\u0308,\uff11.\uff15,1\u00a0200\nBob,,3\nAl,−2345.25,\n", ""),
    "padding": ('name , size, count\n"Zoë", "1.5", 1200 \nBob , , 3\nAl, 2345.25-,\n', ""),
    "markers": ("name,size,count\nZoë,1.5,1200\nBob,?,3\nAl,-2345.25,None\n", "'?', 'None' as missing"),
    "byte-order mark": (PLAIN.encode("utf-8-sig"), ""),
    "utf-16": (PLAIN.encode("utf-16"), "utf-16"),
    "utf-16 unmarked": (PLAIN.encode("utf-16-le"), "utf-16-le"),
    "windows": (PLAIN.replace("\n", "\r\n").encode("cp1252"), "cp1252"),
    "old mac": (PLAIN.replace("\n", "\r"), ""),
    "gzip": (gzip.compress(PLAIN.encode()), ""),
    "title": ("Survey, spring\n\n" + PLAIN, "2 rows above"),
    "padded details": ("Report,,\nExported,2024-01-31,\n,,\n" + PLAIN, "3 rows above"),
    "group names": (",measures,measures\n" + PLAIN, "1 row above"),
    "units": (PLAIN.replace("count\n", "count\n,cm,pieces\n"), "row 2 as units"),
    "blank rows": (PLAIN.replace("Bob", ",,\n  \nBob") + ",,\n\n", "2 blank rows"),
    "total and source": (PLAIN + "Total,-2343.75,1203\n\nSource: us\n", "'Total', 'Source: us' below"),
    "margins": ("".join(f",{line},\n" for line in PLAIN.splitlines()), "2 empty unnamed columns"),
    "short row": (PLAIN.removesuffix(",\n"), "1 short row"),
}


@pytest.mark.parametrize(("content", "note"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_table_and_says_what_was_assumed(read, content, note):
    sheet = read(content)
    assert values(sheet) == EXPECTED
    assert [str(sheet.frame[name].dtype) for name in ("size", "count")] == ["float64", "Int64"]
    assert note in "\n".join(sheet.notes)


@pytest.mark.parametrize(
    ("fields", "dtype", "expected"),
    [
        (["007", "12", "NA"], "text", ["007", "12", None]),
        (["12345678901234567890", "1"], "text", ["12345678901234567890", "1"]),
        (["9007199254740993", ""], "Int64", [2**53 + 1, None]),
        (["22.0", "3"], "float64", [22, 3]),
        (["0.30000000000000004", "1e-3", ".5", "+2"], "float64", [0.1 + 0.2, 0.001, 0.5, 2]),
        (["1", "-inf"], "float64", [1, float("-inf")]),
        (["45%", "7.5%"], "float64", [45, 7.5]),
        (["$1'200", "-$3"], "Int64", [1200, -3]),
        (["$1", "€1"], "text", ["$1", "€1"]),
        (["10²", "3"], "text", ["10²", "3"]),
        (["TRUE", "false", "#N/A"], "boolean", [True, False, None]),
        (["None", "Brick", "Na", "-"], "text", ["None", "Brick", "Na", None]),
        (["+", "-"], "text", ["+", "-"]),
        (["", "NA"], "float64", [None, None]),
        (["2024-01-31", "2024-02-01 12:30"], "date", ["2024-01-31", "2024-02-01 12:30"]),
        (["2024-01-31T01:00+01:00", "2024-07-01T00:00Z"], "date", ["2024-01-31T00:00Z", "2024-07-01T00:00Z"]),
        (["01/02/2024", "13/02/2024"], "date", ["2024-02-01", "2024-02-13"]),
        (["1/2/2024", "1/13/2024"], "date", ["2024-01-02", "2024-01-13"]),
        (["01/01/2023", "01/01/2024"], "date", ["2023-01-01", "2024-01-01"]),
        (["2 Jan 2024", "3 Feb 2024"], "date", ["2024-01-02", "2024-02-03"]),
        (["2024-01-31", "2024-02-31"], "text", ["2024-01-31", "2024-02-31"]),
        (["1.2.10", "1.3.0"], "text", ["1.2.10", "1.3.0"]),
    ],
)
@pytest.mark.parametrize("among", [0, 1200], ids=["few", "many"])
def test_a_column_takes_the_type_that_all_its_fields_have(read, fields, dtype, expected, among):
    padding = [" " * (i % 40) + fields[0] + " " * (i // 40) for i in range(among)]  # distinct, but the same value
    sheet = read("n,x\n" + "".join(f"{i},{field}\n" for i, field in enumerate(fields + padding)))
    kind = str(sheet.frame["x"].dtype)
    assert {"str": "text", "object": "text"}.get(kind, "date" if kind.startswith("date") else kind) == dtype
    assert values(sheet)["x"][: len(fields)] == [pd.Timestamp(v) if dtype == "date" else v for v in expected]


@pytest.mark.parametrize(
    ("content", "labels", "rows"),
    [
        ("196\t242\t3\t881250949\n186\t302\t3\t891717742\n", [0, 1, 2, 3], 2),
        ("1::1193::5::978300760\n1::661::3::978302109\n", [0, 1, 2, 3], 2),
        ("1 2 3\n4 5 6\n7 NA 9\n", [0, 1, 2], 3),
        ("ann,Heat,4\nbob,Up,3\nann,Up,2\n", [0, 1, 2], 3),
        ("1,,\n2,3,4\n5,6,7\n", [0, 1, 2], 3),
        ("1,5;2,5\n3,5;4,25\n", [0, 1], 2),
        ("Readings\n\n1.5,2\n3.5,4\n", [0, 1], 2),
        ("red,big\nblue,big\nred,small\n", [0, 1], 3),
        ("colour,size\nblue,big\nred,small\n", ["colour", "size"], 2),
        ("state,1970,1971\nOhio,1.5,2\nUtah,3,4\n", ["state", "1970", "1971"], 2),
        ("state;1970;1971\nOhio;1,5;2\nUtah;3;4\n", ["state", "1970", "1971"], 2),
        ("unit,2024-01-01,2024-02-01\na,1,2\nb,3,4\n", ["unit", "2024-01-01", "2024-02-01"], 2),
        ("id,12,57\n1,4,\n2,3,5\n", ["id", "12", "57"], 2),
        ("0,1,2\n0.5,1.25,7\n3,4,\n", ["0", "1", "2"], 2),
        (",a,a\nx,1,2\ny,3,4\n", ["Unnamed: 0", "a", "a.1"], 2),
        ("a,b\nx,1,2\ny,3,4\n", ["Unnamed: 0", "a", "b"], 2),
        ("city\nNew York\nSan Jose\n", ["city"], 2),
        ("x\n1\n\n3\n", ["x"], 3),
        ("id,tags\n1,a|b\n2,c|d\n", ["id", "tags"], 2),
        ("kind,n\nTotal,3\nPart,1\nTotal,5\n", ["kind", "n"], 3),
        ("a,b,c\nx,1,2\ny,3,4\nz,,\n", ["a", "b", "c"], 3),
        ('n\ttitle\n1\t"Up" again\n2\t"two\nlines"\n', ["n", "title"], 2),
    ],
)
def test_the_header_and_the_rows_are_found(read, content, labels, rows):
    sheet = read(content)
    assert (list(sheet.frame.columns), len(sheet.frame), sheet.header) == (labels, rows, labels[0] != 0)


@pytest.mark.parametrize(
    ("content", "flag", "option", "expected"),
    [
        ("n;x\n1;1.234\n2;5\n", "--decimal", {"decimal": ","}, [1234, 5]),
        ("n\tx\n1\t1,234\n2\t5\n", "--decimal", {"decimal": ","}, [1.234, 5]),
        ("v;x\n1.10;1,5\n1.2;5\n", "--decimal", {"decimal": ","}, [1.5, 5]),
        ("x\n1,5\n2,5\n", "--separator", {"separator": ";"}, [1.5, 2.5]),
        ("n,x\n1,01/02/2024\n", "--day-first", {"day_first": True}, [pd.Timestamp("2024-02-01")]),
        ("n,x\n1,01/02/2024\n", "--month-first", {"day_first": False}, [pd.Timestamp("2024-01-02")]),
        ("1,2,x\n4,5,6\n7,8,9\n", "--header", {"header": True}, [6, 9]),
        ("n,x\n1,Москва\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, ["Москва"]),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(read, content, flag, option, expected):
    with pytest.raises(InputError, match=rf"table\.csv: .*{flag}"):
        read(content)
    assert values(read(content, **option))["x"] == expected


@pytest.mark.parametrize(
    ("content", "option", "expected"),
    [
        ("n,x\n1,-999\n2,5\n", {"missing": ("-999",)}, [None, 5]),
        ("n,x\n1,NA\n2,ZA\n", {"not_missing": ("NA",)}, ["NA", "ZA"]),
        ("n,x\n1,2\n,\n3,4\n", {"keep_blank_rows": True}, [2, None, 4]),
        ("a,b\nc,d\nn,x\n1,2\n", {"skip_rows": 2}, [2]),
        ("n,x\na,1\nb,2\nTotal,3\n", {"skip_footer": 0}, [1, 2, 3]),
        ("n,x\na,1\nb,2\nMean,1.5\n", {"skip_footer": 1}, [1, 2]),
        ("n,x\n1,(cm)\n2,3\n4,5\n", {"skip_rows": 0, "header": True}, ["(cm)", "3", "5"]),
    ],
)
def test_an_option_overrides_an_assumption(read, content, option, expected):
    assert values(read(content, **option))["x"] == expected


def test_a_stray_field_and_nearly_equal_labels_are_named(read):
    notes = "\n".join(read("x,y\n1.5,Male\n2,male\n~5,Female\n").notes)
    assert "'x' is text because of '~5'" in notes
    assert "'Male', 'male' in column 'y'" in notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no table"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 fields"),
        ('a,b\n1,2\n3,"four\n5,6\n', "row 3 has a quote"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (bytes(range(256)), "not text"),
        (b"\xd0\xcf\x11\xe0 and so on", r"\.xls"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-12], "cannot be read"),
    ],
)
def test_a_file_that_is_no_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_accent_far_down_the_file_decides_its_encoding(read):
    sheet = read(("n,x\n" + f"1,{'a' * 1000}\n" * 1100 + "2,é\n").encode("cp1252"))
    assert values(sheet)["x"][-1] == "é"


@pytest.mark.parametrize(("limit", "value"), [("CELLS", 8), ("BYTES", 20), ("COLUMNS", 2), ("LINE", 10)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, value, pack):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(pack(PLAIN.encode()))
