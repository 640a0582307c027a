"""What a fit solved for, and safetensors files with a kind, a format version, a JSON header and a checksum."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .atomic import atomic_path
from .messages import InputError

Arrays = tuple[NDArray[Any], ...]


def write_tensors(path: Path, kind: str, version: int, header: dict[str, Any], tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(header)
    metadata = {"kind": kind, "version": str(version), "header": text, "crc32": _crc(text), "sha256": checksum(plain)}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(plain, metadata))  # save_file would leave it unreadable to other users


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and tensors of a file of this `kind`, whose format is at most `version`."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or is not a safetensors file: {error}") from error
    if metadata.get("kind") != kind:
        raise InputError(f"{path} is not a {kind} file")
    try:
        stored = int(metadata["version"])
        header = json.loads(metadata["header"])
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged: its header cannot be read") from error
    if stored > version:
        raise InputError(f"{path} has format version {stored} and this release reads up to {version}; upgrade it")
    crc = _crc(metadata["header"])
    if metadata.get("sha256") != checksum(tensors) or metadata.get("crc32", crc) != crc:
        raise InputError(f"{path} is damaged: its contents do not match their checksum")
    return header, tensors


def checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _crc(text: str) -> str:
    return str(zlib.crc32(text.encode()))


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
