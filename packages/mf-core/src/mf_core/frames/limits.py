"""Reading censored cells, which say only on which side of a limit a number lies: `<0.5` or `>200`."""

import numpy as np
import pandas as pd

from ..base import Floats, Mask

SIGN = r"^\s*([<>≤≥])=?\s*"


def read_limits(cells: pd.Series) -> tuple[Floats, Floats]:
    """Return the limit that each cell lies above, and the one that it lies below, with NaN where it names none."""
    above, below = np.full((2, len(cells)), np.nan)
    if cells.dtype.kind in "OU":
        texts = cells.astype(object).where(cells.notna(), "").astype(str)
        at = np.flatnonzero(texts.str.lstrip().str.startswith(("<", ">", "≤", "≥")))
        parts = texts.iloc[at].str.extract(SIGN + "(.*)")
        limits = pd.to_numeric(parts[1], errors="coerce").to_numpy(float, na_value=np.nan)
        less = parts[0].isin(["<", "≤"]).to_numpy()
        above[at], below[at] = np.where(less, np.nan, limits), np.where(less, limits, np.nan)
    return above, below


def is_censored(cells: pd.Series) -> Mask:
    """Mark the cells that name a limit in place of a number."""
    return np.isfinite(np.fmax(*read_limits(cells)))
