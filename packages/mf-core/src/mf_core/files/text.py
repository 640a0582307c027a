"""Bytes to text: a file's compression and its encoding."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO

import charset_normalizer

from ..base import InputError
from . import limits

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # a Python may be built without the last two
ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
REMEDY = "name its encoding with --encoding (such as cp1250, cp1251, cp932, gbk or cp949)"


@dataclass(frozen=True)
class TextFile:
    path: Path
    compression: str | None  # a key of `COMPRESSIONS`

    @contextmanager
    def open(self, mode: str = "rb") -> Iterator[IO[bytes]]:
        with self.path.open(mode) as stored, self._unpacked(stored, mode) as file:
            yield file

    def size(self) -> int:
        """The bytes of text; for a long compressed file, an estimate from how much its start expands."""
        with self.path.open("rb") as stored, self._unpacked(stored, "rb") as file:
            return len(file.read(1 << 24)) * self.path.stat().st_size // max(1, stored.tell())

    def encoding(self, given: str | None) -> str:
        with self.open() as file:
            data = file.read(len(codecs.BOM_UTF8) if given else limits.ENCODING_BYTES)
        if len(data) == limits.ENCODING_BYTES:  # cut at a line break, so that no character is split
            data = data[: (data.rfind(b"\n") + 1) // 2 * 2] or data
        name = _checked(given) if given else _likeliest(data)
        return "utf-8-sig" if name == "utf-8" and data.startswith(codecs.BOM_UTF8) else name

    @contextmanager
    def _unpacked(self, stored: IO[bytes], mode: str) -> Iterator[IO[bytes]]:
        if self.compression is None:
            yield stored
            return
        try:
            module = import_module(COMPRESSIONS[self.compression])
        except ImportError as error:
            raise InputError(f"this Python was built without support for {self.compression}; use .gz") from error
        try:
            with module.open(stored, mode) as file:
                yield file
        except getattr(module, "LZMAError", ()) as error:
            raise OSError(error) from error


def _likeliest(data: bytes) -> str:
    # The library expects prose. A table is full of symbols, so its ranking alone can prefer one long Chinese line.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    best = max(matches, key=lambda match: ("\n" in str(match), match.encoding == "utf_8"), default=None)
    if best is None:
        raise InputError(f"it is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet, .xlsx or .npy; {REMEDY}")
    return _checked(best.encoding)


def _checked(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {name!r}; {REMEDY}") from None
    return codecs.lookup(name).name
