"""The one call to a fused attention kernel, and rotary positions."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None) -> Tensor:
    """Tensors are (sequences, length, heads, size); `visible` (sequences, keys) selects the keys."""
    mask = None if visible is None else visible[:, None, None]
    query, key, value = (part.transpose(1, 2) for part in (query, key, value))
    return scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2)


def rotate(heads: Tensor, positions: Tensor, frequencies: Tensor) -> Tensor:
    """Turn interleaved pairs of the leading coordinates of `heads` (…, length, heads, size)."""
    angles = (positions[..., None].float() * frequencies.float())[..., None, :]
    cos, sin = angles.cos().to(heads.dtype), angles.sin().to(heads.dtype)
    span = 2 * len(frequencies)
    even, odd = heads[..., 0:span:2], heads[..., 1:span:2]
    turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)
    return torch.cat([turned, heads[..., span:]], -1)
