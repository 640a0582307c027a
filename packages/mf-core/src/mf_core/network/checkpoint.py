"""Checkpoints: safetensors files whose header holds the configuration and a format version."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..base import InputError, read_tensors, write_tensors
from .axial import Network
from .config import NetworkConfig

KIND, VERSION = "matrixformer-checkpoint", 1
SMALL = 256  # no size of a small network is greater
MODEL = "model.safetensors"  # its name in the folder of a run


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    features: str | None  # the version of the features that it was trained on; None for values alone
    lineage: list[dict[str, Any]]  # each run that shaped the weights, oldest first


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
        config = NetworkConfig(**header["config"])
        features = header["features"]
        lineage = list(header["lineage"])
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
