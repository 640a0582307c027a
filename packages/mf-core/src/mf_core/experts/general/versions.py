"""The versions of the general expert's inputs. Weights are tied to one, so any change to the drafts needs another."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    """How much work the drafts do on a long context, and which features the network reads."""

    name: str
    kernel_keys: int = sys.maxsize  # more rows than this are dealt among several kernel regressions
    long_rows: int = sys.maxsize  # past this many rows, the Gaussian and low-rank drafts take half as many steps
    shapes: bool = False  # whether the features describe each column's distribution, which shows how gaps arose

    def steps(self, rows: int, usual: int) -> int:
        """Return how many steps a draft takes on a context of this many rows."""
        return usual if rows <= self.long_rows else -(-usual // 2)


# On synthetic tables of 1,000 rows, each limit raised the error by under 0.2% before the network was trained with it.
# The density and neighbour drafts are not thinned: keeping 256 rows in either cost 0.6% to 1.7% on real tables.
CURRENT = Version("dense-3", kernel_keys=256, long_rows=512, shapes=True)
VERSIONS = CURRENT, Version("dense-2")
