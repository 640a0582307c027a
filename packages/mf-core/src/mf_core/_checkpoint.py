"""Checkpoints: safetensors files whose header holds the configuration and a format version."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ._config import NetworkConfig
from ._errors import InputError
from ._files import atomic_path
from ._network import Network

KIND, VERSION = "matrixformer-checkpoint", 1
SMALL = 256  # no size of a small network is greater
MODEL = "model.safetensors"  # its name in the folder of a run


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    features: str | None  # the version of the features that it was trained on; None for values alone
    lineage: list[dict[str, Any]]  # each run that shaped the weights, oldest first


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
        stored, header = int(metadata["version"]), json.loads(metadata["header"])
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged: its header cannot be read") from error
    if stored > version:
        raise InputError(f"{path} has format version {stored} and this release reads up to {version}; upgrade it")
    crc = _crc(metadata["header"])
    if metadata.get("sha256") != checksum(tensors) or metadata.get("crc32", crc) != crc:
        raise InputError(f"{path} is damaged: its contents do not match their checksum")
    return header, tensors


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    header = {
        "config": asdict(checkpoint.network.config),
        "features": checkpoint.features,
        "lineage": checkpoint.lineage,
    }
    write_tensors(path, KIND, VERSION, header, checkpoint.network.state_dict())


def load_checkpoint(path: Path) -> Checkpoint:
    header, tensors = read_tensors(path, KIND, VERSION)
    try:
        config, features, lineage = NetworkConfig(**header["config"]), header["features"], list(header["lineage"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its configuration cannot be read") from error
    if config.drafted != (features is not None):
        raise InputError(f"{path} is damaged: its features do not match its configuration")
    return Checkpoint(build_network(config, tensors, path), features, lineage)


def build_network(config: NetworkConfig, tensors: Mapping[str, Tensor], source: Path) -> Network:
    """The caller's random state is left alone."""
    mismatch = InputError(f"{source} is damaged: its weights do not match its configuration")
    if config.blocks > len(tensors):
        raise mismatch
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{source} is damaged: some weights are not finite")
    try:
        # The meta device allocates nothing, but its first use takes longer than a small network's whole fit.
        small = max(config.width, config.hidden, config.bins, config.border, config.features, config.drafts) <= SMALL
        with torch.random.fork_rng(devices=[]), torch.device("cpu" if small else "meta"):
            network = Network(config)
        network.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (TypeError, ValueError, RuntimeError) as error:
        raise mismatch from error
    return network.eval()


def checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _crc(text: str) -> str:
    return str(zlib.crc32(text.encode()))
