"""The versions of the general expert's inputs. Weights are tied to one, so any change to the drafts needs another."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    """How much work the drafts do on a long context, and which features the network reads."""

    name: str
    kernel_keys: int = sys.maxsize  # more rows than this are dealt among several kernel regressions
    low_rank_rows: int = sys.maxsize  # past this many rows, the low-rank draft makes half as many sweeps
    shapes: bool = False  # whether the features describe each column's distribution, which shows how gaps arose


# On synthetic tables of 1,000 rows, each limit raised the error by under 0.2% before the network was trained with it.
# The density draft is not thinned: on real tables, keeping 256 of its bumps raised the error by 1.7%.
CURRENT = Version("dense-3", kernel_keys=384, low_rank_rows=512, shapes=True)
VERSIONS = CURRENT, Version("dense-2")
