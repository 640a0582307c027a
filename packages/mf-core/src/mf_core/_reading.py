"""What a user may tell the file reader; `None` leaves a choice to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None
    header: bool | None = None
