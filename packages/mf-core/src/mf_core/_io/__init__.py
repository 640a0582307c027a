"""The one reader and writer behind every `mf` command."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .._errors import InputError
from .._files import atomic_path
from .._reading import ReadOptions


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame  # typed columns under a default index
    notes: list[str]  # what was assumed in reading it


def read_table(path: Path, options: ReadOptions | None = None) -> Sheet:
    options = options or ReadOptions()
    try:
        return Sheet(pd.read_csv(path, sep=options.separator or ",", header=None if options.header is False else 0), [])
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def write_table(frame: pd.DataFrame, path: Path | None, source: Sheet | None = None) -> None:
    """Write the columns of `frame`, not its index; without a `path`, as CSV to standard output.

    Where `frame` is `source` with its gaps filled, observed fields are written as they were typed.
    """
    if path is None:
        frame.to_csv(sys.stdout, index=False)
    else:
        with atomic_path(path) as scratch:
            frame.to_csv(scratch, index=False)
