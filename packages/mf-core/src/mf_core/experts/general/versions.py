"""The versions of the general expert's inputs. Weights are tied to one, so any change to the drafts needs another."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    """How much work the drafts do on a long context, and which features the network reads."""

    name: str
    sample_rows: int = sys.maxsize  # in one kernel regression, and in the density draft's early steps
    long_rows: int = sys.maxsize  # past this many rows, the Gaussian and low-rank drafts take fewer steps
    shapes: bool = False  # whether the features describe each column's distribution, which shows how gaps arose

    def steps(self, rows: int, usual: int, divisor: int = 2) -> int:
        """Return how many steps a draft takes on a context of this many rows."""
        return usual if rows <= self.long_rows else -(-usual // divisor)


# On tables of 1,000 rows, each saving raised the error by at most 0.2% before the network was trained with it.
# The density and neighbour drafts still predict from every row: keeping 256 cost 0.6% to 1.7% on real tables.
CURRENT = Version("dense-3", sample_rows=200, long_rows=512, shapes=True)
VERSIONS = CURRENT, Version("dense-2")
