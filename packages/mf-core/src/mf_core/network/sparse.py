"""The network on a sparse grid, where only the border, the observed and the queried cells have tokens.

In a drafted network a gap is never a key, so this gives what the dense path gives, until a line outgrows the cap.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..base import Bars, Indices
from .axial import Attention, Cells, Network
from .lines import Buckets, Lines, group_lines

KEY_CAP = 256  # a longer row or column offers only its first cells as keys
CHUNK_TOKENS = 1 << 15  # embedded or fed forward at a time, to bound memory


@dataclass(frozen=True)
class Axis:
    """What the rows, or the columns, offer to queries."""

    lines: Lines  # the border's lines come first
    keys: list[tuple[Tensor, Tensor]]  # each block's keys and values: (tokens, heads, size)


@dataclass(frozen=True)
class SparseMemory:
    along: Axis
    down: Axis


def remember(
    network: Network,
    cells: Cells,
    rows: Indices,
    columns: Indices,
    shape: tuple[int, int],
    context: SparseMemory | None = None,
) -> SparseMemory:
    """Encode a flat list of observed cells. Given a `context`, they lie in new rows, which read its columns."""
    border = network.config.border
    edge = np.arange(border)
    (height, width) = (border + size for size in shape)
    # Each part is its tokens, their rows and their columns. The border leads, so the cap never drops it.
    parts = [
        (network.row_cls.repeat(shape[0], 1), np.arange(border, height).repeat(border), np.tile(edge, shape[0])),
        (_embed(network, cells), rows + border, columns + border),
    ]
    if context is None:
        above = network.column_cls[:, None] + torch.nn.functional.pad(network.row_cls, (0, 0, 0, shape[1]))
        parts.insert(0, (above.flatten(0, 1), edge.repeat(width), np.tile(np.arange(width), border)))
    tokens = torch.cat([part[0] for part in parts])
    rows, columns = np.concatenate([part[1] for part in parts]), np.concatenate([part[2] for part in parts])
    along = Axis(group_lines(rows, height, border + KEY_CAP), [])
    down = Axis(group_lines(columns, width, border + KEY_CAP), []) if context is None else context.down
    in_rows, in_columns = Buckets(along.lines, rows), Buckets(down.lines, columns)
    for depth, block in enumerate(network.blocks):
        along.keys.append(_offer(block.along_rows, tokens))
        last = depth == network.config.blocks - 1
        tokens = _step(block.along_rows, tokens, in_rows, along.keys[depth])
        if context is None:
            down.keys.append(_offer(block.down_columns, tokens))
        if not last:  # nothing reads the final tokens of observed cells
            tokens = _step(block.down_columns, tokens, in_columns, down.keys[depth])
            tokens = torch.cat([block.feed_forward(chunk) for chunk in tokens.split(CHUNK_TOKENS)])
    return SparseMemory(along, down)


def query(network: Network, cells: Cells, rows: Indices, columns: Indices, memory: SparseMemory) -> Bars:
    """Bars for a flat list of gaps. Each reads its row and its column, and none reads another."""
    border = network.config.border
    tokens = _embed(network, cells)
    in_rows, in_columns = Buckets(memory.along.lines, rows + border), Buckets(memory.down.lines, columns + border)
    for block, along, down in zip(network.blocks, memory.along.keys, memory.down.keys, strict=True):
        tokens = _step(block.along_rows, tokens, in_rows, along)  # equation 2
        tokens = block.feed_forward(_step(block.down_columns, tokens, in_columns, down))  # equations 3 and 4
    return network.decode(tokens, cells)


def _embed(network: Network, cells: Cells) -> Tensor:
    chunks = torch.arange(len(cells.values), device=cells.values.device).split(CHUNK_TOKENS)
    return torch.cat([network.embed(cells.select(chunk)) for chunk in chunks])


def _project(layer: Attention, tokens: Tensor, parts: slice) -> list[Tensor]:
    chunks = [layer.project(layer.norm(chunk), parts) for chunk in tokens.split(CHUNK_TOKENS)]
    return [torch.cat(part) for part in zip(*chunks, strict=True)]


def _offer(layer: Attention, tokens: Tensor) -> tuple[Tensor, Tensor]:
    key, value = _project(layer, tokens, slice(1, 3))
    return key, value


def _step(layer: Attention, tokens: Tensor, buckets: Buckets, keys: tuple[Tensor, Tensor]) -> Tensor:
    step: Tensor = layer.out(buckets.attend(_project(layer, tokens, slice(1))[0], *keys).flatten(1))
    return tokens + layer.gain * step
