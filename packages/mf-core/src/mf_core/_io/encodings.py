"""Opening a text file, compressed or not, and telling its encoding."""

import bz2
import codecs
import gzip
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from .._errors import InputError

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SIGNATURES = {rb"\x1f\x8b": ".gz", rb"BZh\d1AY": ".bz2", rb"\xfd7zXZ": ".xz"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BLOCK, _SEARCHED = 1 << 20, 1 << 28
REMEDY = "name its encoding with --encoding (such as cp1250, cp1251, cp932, gbk or cp949)"


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        suffix = _compression(file)
    return COMPRESSIONS[suffix](path, "rb") if suffix else path.open("rb")


def text_size(path: Path) -> int:
    """The bytes of text; for a compressed file, an estimate from how much its start expands."""
    size = path.stat().st_size
    with path.open("rb") as packed:
        if not (suffix := _compression(packed)):
            return size
        with COMPRESSIONS[suffix](packed, "rb") as file:
            return len(file.read(16 * _BLOCK)) * size // max(1, packed.tell())


def find_encoding(path: Path, given: str | None, notes: list[str]) -> str:
    """Without a byte-order mark, the first text that is not ASCII decides between UTF-8 and Windows-1252."""
    with open_bytes(path) as file:
        block = file.read(_BLOCK)
        marked = next((name for mark, name in _MARKS.items() if block.startswith(mark)), None)
        if given:
            return "utf-8-sig" if marked == "utf-8-sig" and _checked(given) == "utf-8" else _checked(given)
        if not (encoding := marked or _wide(block[:4096])):
            while block and block.isascii() and file.tell() < _SEARCHED:
                block = file.read(_BLOCK)
            encoding = _narrow(block)
    if not encoding.startswith("utf-8"):
        notes.append(f"read it as {encoding} (--encoding)")
    return encoding


def _compression(file: IO[bytes]) -> str | None:
    start = file.read(8)
    file.seek(0)
    return next((suffix for signature, suffix in _SIGNATURES.items() if re.match(signature, start)), None)


def _checked(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {name!r}; {REMEDY}") from None
    return codecs.lookup(name).name


def _wide(start: bytes) -> str | None:
    """UTF-16 shows by the zero byte in each ASCII character."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50 or even + odd > len(start) / 2:
        raise InputError("it is not text, Parquet, .xlsx or .npy; save the table in one of these forms")
    return None


def _narrow(block: bytes) -> str:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(block, final=len(block) < _BLOCK)
    except UnicodeDecodeError:
        # Western accents stand among ASCII letters; other scripts come in runs.
        runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", block)]
        if sum(run for run in runs if run > 2) > sum(runs) / 3:
            raise InputError(f"it is neither UTF-8 nor Western European text; {REMEDY}") from None
        return "cp1252"
    return "utf-8"
