"""The one call to a fused attention kernel, and rotary positions."""

import logging
import os
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from ..base import InputError

VARIABLE = "MF_ATTENTION"
MOST_SEQUENCES = 1 << 15  # in one call; CUDA cannot launch a kernel over 65,536

_log = logging.getLogger("mf_core")


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None) -> Tensor:
    """Tensors are (sequences, length, heads, size); `visible` (sequences, keys) selects the keys."""
    kernel = _xformers if choose_kernel(query.device, query.dtype, query.shape[-1]) == "xformers" else _sdpa
    visible = None if visible is None else visible.contiguous()  # or the fused kernels refuse it
    if len(query) <= MOST_SEQUENCES:
        return kernel(query, key, value, visible)
    parts = [slice(start, start + MOST_SEQUENCES) for start in range(0, len(query), MOST_SEQUENCES)]
    return torch.cat([kernel(query[p], key[p], value[p], None if visible is None else visible[p]) for p in parts])


def choose_kernel(device: torch.device, dtype: torch.dtype, head_size: int) -> str:
    """`xformers` where it can run and `sdpa` elsewhere, unless the environment asks for one."""
    return explain_kernel(device, dtype, head_size)[0]


def explain_kernel(device: torch.device, dtype: torch.dtype, head_size: int) -> tuple[str, str]:
    """The kernel, and why."""
    return _choose(os.environ.get(VARIABLE) or "auto", device, dtype, head_size)


@cache
def _choose(wish: str, device: torch.device, dtype: torch.dtype, head_size: int) -> tuple[str, str]:
    if wish not in ("auto", "sdpa", "xformers"):
        raise InputError(f"{VARIABLE} must be auto, sdpa or xformers, got {wish!r}")
    obstacle = f"{VARIABLE}=sdpa" if wish == "sdpa" else _obstacle(device, dtype, head_size)
    if obstacle and wish == "xformers":
        raise InputError(f"{VARIABLE}=xformers, but {obstacle}; unset it to use PyTorch's kernel")
    choice = ("sdpa", obstacle) if obstacle else ("xformers", "a trial call succeeded")
    _log.info("Attention on %s uses %s: %s", device, *choice)
    return choice


def _obstacle(device: torch.device, dtype: torch.dtype, head_size: int) -> str | None:
    """Why xformers cannot run. Only a trial shows that its build suits this torch and this card."""
    if device.type != "cuda":
        return f"xformers has no kernel for {device.type}"
    try:
        heads = torch.zeros(1, 8, 1, head_size, device=device, dtype=dtype)
        for visible in (None, torch.ones(1, 8, device=device, dtype=torch.bool)):
            _xformers(heads, heads, heads, visible)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        return f"xformers cannot run ({cause}; install it with `pip install xformers==0.0.35`)"
    return None


def _sdpa(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    mask = None if visible is None else visible[:, None, None]
    query, key, value = (part.transpose(1, 2) for part in (query, key, value))  # SDPA wants heads first
    return scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2)


def _xformers(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    from xformers.ops import memory_efficient_attention

    bias = None
    if visible is not None:
        # It takes an additive bias, does not broadcast it, and needs its strides to be multiples of eight.
        keys = visible.shape[1]
        padded = pad(visible, (0, -keys % 8))
        bias = query.new_zeros(padded.shape).masked_fill(~padded, -torch.inf)[:, None, None, :keys]
        bias = bias.expand(-1, query.shape[2], query.shape[1], -1)
    return memory_efficient_attention(query, key, value, attn_bias=bias)


def rotate(heads: Tensor, positions: Tensor, frequencies: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
    """Turn interleaved pairs of the leading coordinates of `heads` (…, length, heads, size)."""
    angles = (positions[..., None].to(precision) * frequencies.to(precision)).float()[..., None, :]
    cos, sin = angles.cos().to(heads.dtype), angles.sin().to(heads.dtype)
    span = 2 * len(frequencies)
    even, odd = heads[..., 0:span:2], heads[..., 1:span:2]
    turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)
    return torch.cat([turned, heads[..., span:]], -1)
