"""What a fit solved for, kept by name, so that a saved fit opens without solving again."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Arrays = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class Solutions:
    """A fit passes each costly step through `recall`. Handed the same `arrays` again, it skips those steps."""

    arrays: dict[str, Arrays] = field(default_factory=dict)
    prefix: str = ""

    def within(self, name: str, *inputs: NDArray[Any]) -> "Solutions":
        """Return the store for one part of a fit. What was solved for other `inputs` is not found in it."""
        checksums = (f"-{zlib.crc32(np.nan_to_num(part).astype(np.float32).tobytes()):x}" for part in inputs)
        return Solutions(self.arrays, f"{self.prefix}{name}{''.join(checksums)}/")

    def recall(self, name: str, solve: Callable[[], Iterable[Any]]) -> Arrays:
        """Return what `solve` gave, as copies in arrays. It may give arrays, tensors or numbers, and runs only once."""
        if (key := self.prefix + name) not in self.arrays:
            self.arrays[key] = tuple(map(np.asarray, solve()))
        return tuple(array.copy("K") for array in self.arrays[key])

    def tensors(self, name: str, solve: Callable[[], Iterable[Tensor]]) -> list[Tensor]:
        return [torch.from_numpy(np.asarray(array)) for array in self.recall(name, solve)]
