"""Writing Stata and SPSS files, and finding what a copy of one would lose."""

import re
import struct
import tempfile
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyreadstat
from pandas.api.types import infer_dtype

from ..base import InputError, listing
from .formats import FieldFormat
from .labelled import ERRORS, Codebook, read_raw
from .restoring import changed
from .sheet import Sheet

STATA_VERSION = 14  # the oldest that holds Unicode
STATA_LABEL = 80  # characters

# Fields of pyreadstat's metadata: those that both programs have, and those that a copy for the same program can keep.
_SHARED = {
    "file_label": "file label",
    "column_labels": "variable labels",
    "variable_value_labels": "value labels",
    "notes": "notes",
    "missing_ranges": "missing codes",
    "missing_user_values": "missing codes",
    "mr_sets": "multiple response sets",
}
_STATA = {"variable_to_label": "names of value labels", "original_variable_types": "display formats"}
_SPSS = {
    "original_variable_types": "display formats",
    "variable_measure": "measurement levels",
    "variable_alignment": "alignment",
}
# SPSS's extension records that pyreadstat shows, or that describe only the machine and the window.
_KNOWN_RECORDS = {3, 4, 7, 10, 11, 12, 13, 14, 16, 19, 20, 21, 22, 24}
_RECORD_NAMES = {5: "variable sets", 6: "time series settings", 17: "file attributes", 18: "variable attributes"}


def check_names(frame: pd.DataFrame, suffix: str) -> None:
    """Refuse a column's name that the program does not allow. A trial tells, since each has rules of its own."""
    with tempfile.TemporaryDirectory() as folder:

        def refusal(names: list[str]) -> str | None:
            write = pyreadstat.write_dta if suffix == ".dta" else pyreadstat.write_sav
            try:
                write(pd.DataFrame(0.0, [0], names), Path(folder) / "trial")
            except ERRORS as error:
                return str(error)
            return None

        names = list(map(str, frame.columns))
        if reason := refusal(names):
            program = "Stata" if suffix == ".dta" else "SPSS"
            wrong = listing(name for name in names if refusal([name])) or f"these names ({reason})"
            raise InputError(f"{program} does not allow a column named {wrong}; rename it, or write CSV")


def write_labelled(frame: pd.DataFrame, source: Sheet | None, suffix: str, path: Path) -> None:
    stata = suffix == ".dta"
    table = {str(label): _storable(values) for label, values in frame.items()}
    arguments: dict[str, Any] = {"version": STATA_VERSION} if stata else {"compress": suffix == ".zsav"}
    if source and isinstance(book := source.origin, Codebook) and source.is_start_of(frame):
        meta = book.meta
        longest = STATA_LABEL if stata and not book.stata else None
        arguments["file_label"] = (meta.file_label or "")[:longest]
        arguments["column_labels"] = {
            name: text[:longest] for name, text in meta.column_names_to_labels.items() if text
        }
        if book.stata == stata:
            alike = {label: like for label, like in source.alike.items() if label in table}
            table |= {str(label): _restored(frame[label], source.frame[label], book) for label in source.frame}
            table |= {str(label): _raw(frame[label], like, book) for label, like in alike.items()}
            formats = meta.original_variable_types
            arguments["variable_format"] = formats | {label: formats[like] for label, like in alike.items()}
            kept = (
                ["missing_user_values"] if stata else ["missing_ranges", "variable_measure", "variable_display_width"]
            )
            arguments |= {name: getattr(meta, name) for name in [*kept, "variable_value_labels"]}
        else:  # Stata labels only whole numbers, and SPSS has no codes such as .a
            arguments["variable_value_labels"] = {
                name: {int(code): text for code, text in labels.items() if not isinstance(code, str) and not code % 1}
                for name, labels in meta.variable_value_labels.items()
                if table[name].dtype.kind == "f"
            }
        if meta.notes and not stata and not book.stata:
            arguments["note"] = meta.notes
    try:
        (pyreadstat.write_dta if stata else pyreadstat.write_sav)(pd.DataFrame(table), path, **arguments)
    except ERRORS as error:
        raise InputError(f"cannot write it for {'Stata' if stata else 'SPSS'}: {error}") from error


def lost_from_codebook(source: Sheet, book: Codebook, suffix: str) -> list[str]:
    """Name what the file holds and a copy would not, by writing a copy and comparing the two."""
    stata = suffix == ".dta"
    with tempfile.TemporaryDirectory() as folder:
        write_labelled(source.frame, source, suffix, copy := Path(folder) / "trial")
        _, meta = read_raw(copy, stata, None)
    fields = _SHARED | ({} if stata != book.stata else _STATA if stata else _SPSS)
    lost = [name for field, name in fields.items() if getattr(book.meta, field) not in (getattr(meta, field), None)]
    with book.path.open("rb") as file:
        hidden = _stata_extras(file) if book.stata else _spss_extras(file)
        return list(dict.fromkeys([*lost, *hidden]))


def _restored(values: pd.Series, before: pd.Series, book: Codebook) -> pd.Series:
    """Return the file's raw cells with the changed ones put in, so that a gap that was not filled keeps its code."""
    given, new = book.raw[before.name], changed(values, before)
    cells = given.astype(object).mask(new, _raw(values, before.name, book))
    if book.meta.readstat_variable_types[before.name] == "string":
        if not book.stata and (width := re.fullmatch(r"A(\d+)", book.meta.original_variable_types[before.name])):
            cells.iloc[0] += " " * (int(width[1]) - len(cells.iloc[0].encode()))  # the longest cell sets the width
        return cells
    # Among integers with codes pyreadstat would write a gap as 0, and among NumPy's floats it would write text.
    merged = pd.Series([own if isinstance(own, str) else np.nan if pd.isna(own) else float(own) for own in cells])
    return merged.astype(object) if infer_dtype(merged) == "string" else merged


def _raw(values: pd.Series, like: Hashable, book: Codebook) -> pd.Series:
    calendar = book.calendar(like)
    return pd.Series(calendar.numbers(values)) if calendar and values.dtype.kind == "M" else _storable(values)


def _storable(values: pd.Series) -> pd.Series:
    values = values.reset_index(drop=True)
    exact = values.dtype.kind not in "iu" or not (values.abs() > 2**53).any()
    if values.dtype.kind in "biuf" and exact:
        return pd.Series(values.to_numpy(float, na_value=np.nan))
    if values.dtype.kind == "M":
        return values.dt.tz_localize(None)
    return pd.Series(["" if pd.isna(value) else FieldFormat().write(value) for value in values.tolist()], dtype=object)


def _stata_extras(file: IO[bytes]) -> Iterator[str]:
    """Name what pyreadstat does not show. Settings such as those of xtset and svyset are characteristics."""
    start = file.read(1024)
    if found := re.search(rb"<byteorder>(LSF|MSF).*?<map>(.{112})", start, re.DOTALL):
        offsets = struct.unpack(("<" if found[1] == b"LSF" else ">") + "14Q", found[2])
        if offsets[9] - offsets[8] > len("<characteristics></characteristics>"):
            yield "characteristics"


def _spss_extras(file: IO[bytes]) -> Iterator[str]:
    """Name what pyreadstat does not show, by walking the records of the file's dictionary."""
    header = file.read(176)
    order = "<" if header[64] else ">"

    def integers(count: int = 1) -> tuple[int, ...]:
        return struct.unpack(f"{order}{count}i", file.read(4 * count))

    if any(header[76:80]):
        yield "weight variable"
    while (kind := integers()[0]) != 999:
        if kind == 2:  # a variable
            _, labelled, codes, *_ = integers(7)
            file.read((integers()[0] + 3) // 4 * 4 if labelled else 0)
            file.read(8 * abs(codes))
        elif kind == 3:  # value labels
            for _ in range(integers()[0]):
                file.read(file.read(9)[8] // 8 * 8 + 7)
        elif kind in (4, 6):  # the variables that those label, or lines of notes
            file.read(integers()[0] * (4 if kind == 4 else 80))
        else:
            subtype, size, count = integers(3)
            content = re.sub(rb"[^:/]+:\$@Role\('0'\n\)/?", b"", file.read(size * count))  # the default role
            if content and subtype not in _KNOWN_RECORDS:
                yield _RECORD_NAMES.get(subtype, f"extension record {subtype}")
