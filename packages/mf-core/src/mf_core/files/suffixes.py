"""The form of table that a file's name asks for."""

import mimetypes
from pathlib import Path

from ..base import InputError
from .text import COMPRESSIONS

LABELLED = (".dta", ".sav", ".zsav")
WHOLE_ONLY = (".xlsx", ".npy", *LABELLED)
PARQUET = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".tab", ".txt")

# Any other name gets text, unless it promises a form that a program would then fail to open.
_FOREIGN = (
    ".por .sas7bdat .xpt .rds .rda .rdata .mat .jmp .arff .dbf .fst .qs "
    ".xlsm .xlsb .xltx .ods .numbers .docx .pptx .odt .md .tex .yaml .yml .toml .jsonl .ndjson .geojson .ipynb "
    ".npz .pkl .pickle .joblib .pt .pth .safetensors .mtx .zarr .hdf5 .h5ad .feather .arrow .ipc .orc .avro .parq "
    ".db .sqlite .sqlite3 .duckdb .sql .mdb .accdb .shp .gpkg .msgpack .zst .lz4 .br .7z .rar .tgz .webp"
)


def table_form(path: Path | None) -> str:
    """The suffix beneath any compression's; one that cannot be written is refused."""
    if path is None:
        return ""
    packed = path.suffix.lower() in COMPRESSIONS
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    known = mimetypes.MimeTypes().types_map[True].get(suffix, "text/plain")  # Python's own list, not the system's
    foreign = suffix not in (*TEXT, *WHOLE_ONLY, *PARQUET) and (suffix in _FOREIGN.split() or known != "text/plain")
    if foreign or (packed and suffix in (*WHOLE_ONLY, *PARQUET)):
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv, .parquet, .xlsx, .dta, .sav or .npy")
    return suffix
