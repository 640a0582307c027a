"""What a user may tell the file reader; `None` leaves a choice to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..base import InputError, listing


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None  # a space stands for any run of blanks
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    keep_blank_rows: bool = False
    missing: tuple[str, ...] = ()  # markers of a gap, beside the usual ones
    not_missing: tuple[str, ...] = ()  # usual markers that are values in this file
    day_first: bool | None = None
    sheet: str | None = None
    missing_in: tuple[tuple[str, str], ...] = ()  # a column's name, and a marker of a gap in that column alone

    def missing_by_column(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """All that the user says marks a gap in each of these columns."""
        if unknown := [name for name, _ in self.missing_in if name not in names]:
            raise InputError(f"--missing-in names {listing(unknown)}, but the columns are {listing(names, 12)}")
        return [(*self.missing, *(marker for own, marker in self.missing_in if own == name)) for name in names]
