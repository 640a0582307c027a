"""The sizes past which a file is streamed or refused. docs/files.md states them."""

from ..base import InputError

CELLS = 100_000_000  # of a table that is read whole
BYTES = 1 << 30  # of a text that is read whole
COLUMNS = 100_000
LINE = 1 << 24  # characters
ENCODING_BYTES = 1 << 26  # of a text, from which its encoding is told
WORKBOOK_BYTES = 1 << 28  # once unzipped
SHEET_ROWS, SHEET_COLUMNS, SHEET_TEXT = 1_048_576, 16_384, 32_767  # Excel's own

LARGE_CELLS, LARGE_BYTES = 5_000_000, 1 << 26  # `mf complete` streams a larger file
CHUNK_CELLS = 500_000
SAMPLE_ROWS, SAMPLE_CELLS = 200_000, 2_000_000


def check_columns(columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {COLUMNS:,}")


def check_whole(cells: int, size: int) -> None:
    """Refuse to hold more than the limits in memory."""
    if cells > CELLS or size > BYTES:
        limit = f"{CELLS:,} cells" if cells > CELLS else f"{BYTES >> 20:,} MiB of text"
        raise InputError(
            f"it is past the limit of {limit} for a file that is read whole; split it "
            "(only `mf complete` streams a larger file, and only a plain table)"
        )


def chunk_rows(columns: int) -> int:
    return max(1, CHUNK_CELLS // max(1, columns))
