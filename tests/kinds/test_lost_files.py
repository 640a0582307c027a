"""No failure of a write costs the user a file, and no output is other than its name says."""

import gc
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mf_core
from mf_core import InputError
from mf_recsys import MatrixFormerRecommender

posix = pytest.mark.skipif(os.name != "posix", reason="limits and signals")
MAIN = "from importlib.metadata import entry_points; entry_points(group='console_scripts')['mf'].load()()"


@pytest.fixture
def table(data, tmp_path):
    pd.DataFrame(data.table()[1]).add_prefix("c").to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def att(data, tmp_path):
    frame = pd.DataFrame(data.panel()[0], columns=range(2000, 2020)).add_prefix("東京", axis=0)
    frame.to_csv(tmp_path / "panel.csv")
    return "att", tmp_path / "panel.csv", "--start", "東京0=2015", "--model", "draft", "--inference", "none"


@contextmanager
def full_disk():
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        gc.collect()  # openpyxl closes its scratch file only then, which must not meet the next test's full disk


@posix
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".csv.xz", ".parquet", ".npy", ".xlsx", ".json", ".png", ".jpg"])
def test_a_full_disk_keeps_the_old_file(mf, table, att, tmp_path, suffix):
    flag = {".json": "--json", ".png": "--plot", ".jpg": "--plot"}.get(suffix)
    command = (*att, flag) if flag else ("complete", table, "--model", "draft", "-o")
    output = tmp_path / f"out{suffix}"
    assert mf(*command, output).exit_code == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with full_disk():
        result = mf(*command, output)
    assert (result.exit_code, output.name in result.stderr.splitlines()[-1]) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@posix
def test_a_full_disk_leaves_no_half_saved_recommender(data, tmp_path):
    model = MatrixFormerRecommender("draft").fit(data.ratings())
    with full_disk(), pytest.raises(InputError, match="cannot save"):
        model.save(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy", ".xlsx"])
def test_the_input_is_closed_before_it_is_replaced(mf, table, monkeypatch, suffix):
    mf("complete", table, "-o", file := table.with_name(f"own{suffix}"), "--model", "draft")
    held, replace = [], Path.replace

    def watched(scratch, target):
        opened = [str(link.resolve()) for link in Path("/proc/self/fd").iterdir()]
        held.append(str(target) in opened or str(target) in Path("/proc/self/maps").read_text())
        return replace(scratch, target)

    monkeypatch.setattr(Path, "replace", watched)
    for flags in ([], ["--stream"] if suffix in (".csv", ".parquet") else []):
        mf("complete", file, "-o", file, "--overwrite", "--model", "draft", *flags)
    assert held == [False, False]


@pytest.mark.parametrize("name", ["a.por", "a.XPT", "a.rds", "a.html", "a.png", "a.csv.zst", "a.dta.gz", "a.xlsx.gz"])
def test_a_name_that_promises_another_form_is_refused_before_the_work(mf, table, att, name):
    for command in (("complete", table), att, ("recommend", table), ("predict", table, table)):
        result = mf(*command, "-o", table.with_name(name))
        assert (result.exit_code, result.stderr.count("\n"), "end its name in" in result.stderr) == (2, 1, True)
    assert mf(*att, "--json", table.with_name(name)).exit_code == 2
    assert not table.with_name(name).exists()


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "a.filled", "a"])
def test_any_other_name_gets_text(mf, table, name):
    mf("complete", table, "-o", table.with_name(name), "--model", "draft")
    assert pd.read_csv(table.with_name(name)).notna().all().all()


def test_the_output_is_never_the_model(mf, table, att, tmp_path):
    model = shutil.copy(next(Path(mf_core.__file__).parent.rglob("impute.safetensors")), tmp_path / "weights")
    for command in (("complete", table, "--overwrite"), att, ("recommend", table), ("predict", table, table)):
        assert "is the input file" in mf(*command, "--model", model, "-o", model).stderr
    assert mf_core.load_model(model)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "-2+3+cmd|'x'!A0"])
def test_text_that_a_spreadsheet_would_run_is_pointed_out(mf, table, text):
    pd.read_csv(table).assign(note=[text, "ok"] * 30).to_csv(table, index=False)
    assert "as a formula" in mf("complete", table, "--model", "draft").stderr
    assert "formula" not in mf("complete", table, "--model", "draft", "-o", table.with_suffix(".xlsx")).stderr


def test_signs_and_dashes_are_no_formulas(mf, table):
    pd.read_csv(table).assign(note=["-5", "+", "--", "ok"] * 15).to_csv(table, index=False)
    assert "formula" not in mf("complete", table, "--model", "draft").stderr


@posix
def test_sigterm_leaves_the_old_output_and_no_scratch_file(table, tmp_path):
    (output := tmp_path / "out.csv").write_text("old")
    code = f"import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); {MAIN}"
    done = subprocess.run([sys.executable, "-c", code, "complete", table, "-o", output], capture_output=True)
    assert (done.returncode, output.read_text()) == (-signal.SIGTERM, "old")
    assert set(tmp_path.iterdir()) == {table, output}


def test_printing_survives_an_old_console_and_a_python_without_lzma(att):
    code = f"import sys; sys.modules['_lzma'] = sys.modules['lzma'] = None; {MAIN}"
    narrow = os.environ | {"PYTHONIOENCODING": "cp437"}
    done = subprocess.run([sys.executable, "-c", code, *att], capture_output=True, env=narrow, check=True)
    assert rb"unit '\u6771\u4eac0' from 2015" in done.stdout


def test_evaluate_with_nothing_to_hide_says_so(mf, tmp_path):
    np.save(tmp_path / "tiny.npy", np.array([[1.0, 2], [3, 4]]))
    assert "too few known cells" in mf("evaluate", tmp_path / "tiny.npy", "--model", "draft").stderr
