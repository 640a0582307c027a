"""From the authors' configuration and tensor names to ours."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...base import InputError
from ...network.axial import Network
from ...network.checkpoint import build_network
from ...network.config import NetworkConfig

_SIZES = {
    "width": "embedding_size",
    "blocks": "num_layers",
    "heads": "num_attention_heads",
    "hidden": "mlp_hidden_size",
    "border": "num_cls",
    "bins": "num_outputs",
}
_SETTINGS = {"rotary_base": "rope_base", "rotary_share": "rope_fraction", "norm_epsilon": "rms_norm_eps"}
_ATTENTIONS = {
    "along_rows": ("self_attention_between_features", "norm1", "feature_residual_scale"),
    "down_columns": ("self_attention_between_datapoints", "norm2", "datapoint_residual_scale"),
}


def read_network(weights: Path, config: Path, borders: Path) -> Network:
    architecture, archive = _read_config(config), _load(weights)
    theirs = archive.get("model") if isinstance(archive, dict) else None
    if not isinstance(theirs, dict) or not all(isinstance(tensor, Tensor) for tensor in theirs.values()):
        raise InputError(f"{weights} has no tensors under 'model'")
    names = _names(min(architecture.blocks, len(theirs)))
    if odd := sorted(map(str, set(theirs) ^ {name for parts in names.values() for name in parts})):
        raise InputError(f"{weights} does not match {config}: tensor {odd[0]} is missing or unexpected")
    try:
        tensors = {ours: torch.cat([theirs[name] for name in parts]) for ours, parts in names.items()}
    except RuntimeError as error:
        raise InputError(f"{weights} does not match {config}: some tensors have the wrong shape") from error
    tensors["mask_token"] = tensors["mask_token"].flatten()
    network = build_network(architecture, tensors | {"borders": _read_borders(borders, architecture.bins)}, weights)
    for (
        block
    ) in network.blocks:  # the authors' default mode rounds the rotary angles, by over a radian in a long column
        block.along_rows.angle_precision = block.down_columns.angle_precision = torch.bfloat16
    return network


def _names(blocks: int) -> dict[str, list[str]]:
    """Each of our tensors, and those of theirs that are stacked to make it."""
    linear = {f"value.{n}": [f"feature_encoder.observed_linear_layer.{n}"] for n in (0, 2)}
    linear |= {f"decoder.{n}": [f"decoder.layers.{n}"] for n in (0, 2, 4)}
    single = {
        "mask_token": "feature_encoder.mask_token",
        "missingness": "feature_encoder.missingness_embedding.weight",
        "row_cls": "feature_encoder.row_cls_embedding.weight",
        "column_cls": "feature_encoder.col_cls_embedding.weight",
    }
    for number in range(blocks):
        ours, theirs = f"blocks.{number}", f"transformer_blocks.{number}"
        for axis, (attention, norm, gain) in _ATTENTIONS.items():
            linear[f"{ours}.{axis}.qkv"] = [f"{theirs}.{attention}.{part}_proj" for part in "qkv"]
            linear[f"{ours}.{axis}.out"] = [f"{theirs}.{attention}.out_proj"]
            single[f"{ours}.{axis}.norm.weight"] = f"{theirs}.{norm}.weight"
            single[f"{ours}.{axis}.gain"] = f"{theirs}.{gain}"
            # As stored: training in BF16 may have rounded them, and the weights learned with what it left.
            single[f"{ours}.{axis}.frequencies"] = f"{theirs}.{attention}.rope.inv_freq"
        linear[f"{ours}.feed_forward.up"] = [f"{theirs}.ff_gate", f"{theirs}.ff_value"]
        linear[f"{ours}.feed_forward.down"] = [f"{theirs}.ff_out"]
        single[f"{ours}.feed_forward.norm.weight"] = f"{theirs}.norm3.weight"
        single[f"{ours}.feed_forward.gain"] = f"{theirs}.ffn_residual_scale"
    return {ours: [theirs] for ours, theirs in single.items()} | {
        f"{ours}.{kind}": [f"{part}.{kind}" for part in parts]
        for ours, parts in linear.items()
        for kind in ("weight", "bias")
    }


def _read_config(path: Path) -> NetworkConfig:
    try:
        model = json.loads(path.read_bytes())["model"]
        settings: dict[str, Any] = {ours: model[theirs] for ours, theirs in _SIZES.items()}
        settings |= {ours: float(model[theirs]) for ours, theirs in _SETTINGS.items() if theirs in model}
        config = NetworkConfig(**settings)
    except KeyError as error:
        raise InputError(f"{path} lacks the setting {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a MatrixFormer configuration: {error}") from error
    if model.get("use_rope", True) is not True or model.get("use_absolute_positional_embeddings"):
        raise InputError(f"{path} asks for positions other than rotary ones, which this network does not have")
    return config


def _read_borders(path: Path, bins: int) -> Tensor:
    borders = _load(path)
    if not isinstance(borders, Tensor) or borders.shape != (bins + 1,) or not (borders.diff() > 0).all():
        raise InputError(f"{path} does not hold the {bins + 1} increasing borders of this network's bins")
    return borders


def _load(path: Path) -> Any:
    """Tensors and plain containers only: nothing in the file is run."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged archive can raise almost anything
        raise InputError(f"{path} is damaged, or holds something other than tensors") from error
