"""The axial network of section 2.

A network that reads drafts departs from the paper's in four ways. Features join each cell's
embedding. Only observed cells and the border serve as keys, and down a column only those of the
context's rows. Positions exist only along ordered columns. The bars are laid out around a
predicted location and scale.

Such a network first encodes a few key rows, and other rows attend to those alone. With `gaps_only`, the
observed cells of the other rows are keys but never queries, so most of the grid skips most of the work.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, silu

from ..base import Bars, standard_borders, student_logits, true_first
from .attention import attend, choose_kernel, rotate
from .config import Execution, NetworkConfig

DECODED_STEP = 64  # cells are decoded in multiples of this


@dataclass(frozen=True)
class Cells:
    """A network's inputs; the leading shape is (batch, rows, columns), or any selection of cells."""

    values: Tensor  # NaN where missing
    features: Tensor | None = None  # (…, features)
    drafts: Tensor | None = None  # (…, drafts)
    spread: Tensor | None = None  # the unit of the predicted shift and scale

    def _parts(self) -> tuple[Tensor | None, ...]:
        return self.features, self.drafts, self.spread

    def select(self, index: Tensor | tuple[slice | Tensor, ...]) -> "Cells":
        return Cells(self.values[index], *(None if part is None else part[index] for part in self._parts()))

    def to(self, device: torch.device) -> "Cells":
        return Cells(self.values.to(device), *(None if part is None else part.to(device) for part in self._parts()))


@dataclass(frozen=True)
class Keys:
    """What one attention layer offers to its queries."""

    key: Tensor  # (sequences, length, heads, size)
    value: Tensor
    visible: Tensor | None  # (sequences, length)


Memory = list[Keys]  # each block's keys down the columns


class Packing:
    """Where scattered cells stand once those of each line, a row or a column, are packed into one padded sequence."""

    def __init__(self, line: Tensor, place: Tensor, lines: int) -> None:
        """`line` holds the line of each cell, and `place` how many of the cells come before it there."""
        self.shape = lines, int(place.max()) + 1 if len(place) else 1
        self.slots = line * self.shape[1] + place

    def pack(self, cells: Tensor) -> Tensor:
        padded = cells.new_zeros(self.shape[0] * self.shape[1], *cells.shape[1:])
        return padded.index_copy_(0, self.slots, cells).unflatten(0, self.shape)

    def unpack(self, sequences: Tensor) -> Tensor:
        return sequences.flatten(0, 1).index_select(0, self.slots)


class Attention(nn.Module):
    frequencies: Tensor
    angle_precision = torch.float32

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.RMSNorm(config.width, config.norm_epsilon)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)
        self.gain = nn.Parameter(torch.full((1,), 0.5))
        pairs = int(config.width // config.heads * config.rotary_share) // 2
        self.register_buffer("frequencies", config.rotary_base ** -(torch.arange(pairs) / pairs))

    def forward(
        self, tokens: Tensor, visible: Tensor | None, positions: Tensor | None, keys: Keys | None = None
    ) -> tuple[Tensor, Keys]:
        """One residual step on `tokens` (sequences, length, width).

        They attend to `keys` if given, and otherwise to their own first `visible.shape[1]`.
        """
        normed = self.norm(tokens)
        keys = keys or self.offer(normed, visible, positions)
        (query,) = self.project(normed, slice(1))
        step = self.out(attend(self._placed(query, positions), keys.key, keys.value, keys.visible).flatten(2))
        return tokens.addcmul(self.gain, step), keys

    def read(self, tokens: Tensor, packing: Packing, positions: Tensor | None, keys: Keys) -> Tensor:
        """The same for scattered `tokens` (cells, width), each of which attends to the `keys` of its line."""
        (query,) = self.project(self.norm(tokens), slice(1))
        found = attend(packing.pack(self._placed(query, positions)), keys.key, keys.value, keys.visible)
        return tokens.addcmul(self.gain, self.out(packing.unpack(found.flatten(2))))

    def offer(self, normed: Tensor, visible: Tensor | None, positions: Tensor | None) -> Keys:
        key, value = self.project(normed if visible is None else normed[:, : visible.shape[1]], slice(1, 3))
        return Keys(self._placed(key, positions), value, visible)

    def project(self, normed: Tensor, parts: slice) -> tuple[Tensor, ...]:
        """Some of the query, key and value, each (…, heads, size)."""
        weight, bias = (tensor.unflatten(0, (3, -1))[parts] for tensor in (self.qkv.weight, self.qkv.bias))
        projected = linear(normed, weight.flatten(0, 1), bias.flatten())
        return projected.unflatten(-1, (len(bias), self.heads, normed.shape[-1] // self.heads)).unbind(-3)

    def _placed(self, heads: Tensor, positions: Tensor | None) -> Tensor:
        return heads if positions is None else rotate(heads, positions, self.frequencies, self.angle_precision)


class FeedForward(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(config.width, config.norm_epsilon)
        self.up = nn.Linear(config.width, 2 * config.hidden)
        self.down = nn.Linear(config.hidden, config.width)
        self.gain = nn.Parameter(torch.full((1,), 0.5))

    def forward(self, tokens: Tensor) -> Tensor:
        gate, value = self.up(self.norm(tokens)).chunk(2, -1)
        step: Tensor = self.down(silu(gate) * value)
        return tokens.addcmul(self.gain, step)


@dataclass(frozen=True)
class _Axis:
    visible: Tensor | None
    positions: Tensor | None


class Block(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.along_rows = Attention(config)
        self.down_columns = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(
        self, grid: Tensor, along: _Axis, down: Tensor, keys: Keys | None, wanted: Tensor | None = None
    ) -> tuple[Tensor, Keys]:
        """`down` marks the keys down each column. Given `wanted`, other cells' tokens may be left unfinished."""
        batch, rows, columns, width = grid.shape
        grid, _ = self.along_rows(grid.flatten(0, 1), along.visible, along.positions)  # equation 2
        lines = grid.unflatten(0, (batch, rows)).transpose(1, 2).contiguous().flatten(0, 1)
        keys = keys or self.down_columns.offer(self.down_columns.norm(lines[:, : down.shape[1]]), down, None)
        if wanted is None:
            lines = self._finish(lines, keys)
        else:
            index = true_first(wanted.mT.flatten(0, 1))[..., None].expand(-1, -1, width)
            lines = lines.scatter(1, index, self._finish(lines.gather(1, index), keys))
        return lines.unflatten(0, (batch, columns)).transpose(1, 2), keys

    def _finish(self, lines: Tensor, keys: Keys) -> Tensor:
        finished: Tensor = self.feed_forward(self.down_columns(lines, None, None, keys)[0])  # equations 3 and 4
        return finished

    def in_pieces(self, grid: Tensor, along: Tensor, down: Tensor, execution: Execution) -> Tensor:
        """The same in micro-batches, where every cell is a key. `along` and `down` are positions."""
        grid = execution.over_sequences(lambda rows: self.along_rows(rows, None, along)[0], grid)
        return execution.over_sequences(
            lambda columns: self.feed_forward(self.down_columns(columns, None, down)[0]), grid.transpose(1, 2)
        ).transpose(1, 2)


class Network(nn.Module):
    """The network with the architecture `config`. It maps a grid of cells to a bar distribution for each of them."""

    borders: Tensor
    execution = Execution()

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width, hidden = config.width, config.hidden
        self.value = nn.Sequential(nn.Linear(1, width), nn.GELU(), nn.Linear(width, width))
        self.mask_token = nn.Parameter(0.02 * torch.randn(width))
        self.missingness = nn.Parameter(0.3 * torch.randn(2, width))
        self.row_cls = nn.Parameter(0.3 * torch.randn(config.border, width))
        self.column_cls = nn.Parameter(0.3 * torch.randn(config.border, width))
        self.blocks = cast(Sequence[Block], nn.ModuleList(Block(config) for _ in range(config.blocks)))
        head = nn.Linear(hidden, config.bins + (config.drafts + 2 if config.drafted else 0))
        self.decoder = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU(), head)
        self.register_buffer("borders", standard_borders(config.bins))
        if config.drafted:
            self.features = nn.Sequential(nn.Linear(config.features, hidden), nn.GELU(), nn.Linear(hidden, width))
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def forward(self, cells: Cells, wanted: Tensor, ordered: bool = False, context_rows: int | None = None) -> Bars:
        """Return the bar distributions of the `cells` where `wanted` (batch, rows, columns) is true.

        `ordered` and `context_rows` are as for `encode`.
        """
        hidden, _ = self.encode(cells, ordered, context_rows, wanted=wanted.to(cells.values.device))
        return self.decode(hidden[wanted], cells.select(wanted))

    def attention_kernel(self, device: torch.device | str) -> str:
        """Return which kernel the network uses on `device`: "xformers" or "sdpa"."""
        dtype = torch.bfloat16 if self.execution.autocast else self.mask_token.dtype
        return choose_kernel(torch.device(device), dtype, self.config.width // self.config.heads)

    def embed(self, cells: Cells) -> Tensor:
        """Return a token for each of the `cells` (equation 1)."""
        missing = cells.values.isnan()[..., None]
        observed = self.value(cells.values.nan_to_num()[..., None]) + self.missingness[0]
        tokens = torch.where(missing, self.mask_token + self.missingness[1], observed)
        return tokens + self.features(cells.features) if self.config.drafted else tokens

    def encode(
        self,
        cells: Cells,
        ordered: bool = False,
        context_rows: int | None = None,
        memory: Memory | None = None,
        wanted: Tensor | None = None,
    ) -> tuple[Tensor, Memory]:
        """Return the final token of each of the `cells`, and the keys that later rows may read.

        `ordered` says that the columns are periods.
        In a drafted network the first `context_rows` rows are the context and the rest are queries.
        Given `memory`, every row is a query against the context that left it. The paper's network leaves none.
        Given `wanted`, only the tokens of those cells are sure to be final.
        """
        with self.execution.precision(cells.values.device):
            return self._encode(cells, ordered, context_rows, memory, wanted)

    def _encode(
        self, cells: Cells, periods: bool, context_rows: int | None, memory: Memory | None, wanted: Tensor | None
    ) -> tuple[Tensor, Memory]:
        batch, rows, columns = cells.values.shape
        key_rows = min(self.config.key_rows, rows if context_rows is None else context_rows)
        if self.config.drafted and memory is None and key_rows < rows:
            first, rest = ((slice(None), part) for part in (slice(key_rows), slice(key_rows, None)))
            head, memory = self._encode(cells.select(first), periods, None, None, None)
            tail, _ = self._encode(cells.select(rest), periods, None, memory, None if wanted is None else wanted[rest])
            return torch.cat([head, tail], 1), memory
        border = self.config.border
        top = border if memory is None else 0
        grid = torch.cat([self.row_cls.expand(batch, rows, -1, -1), self.execution.call(self.embed, cells)], 2)
        if memory is None:
            above = self.column_cls[:, None] + pad(self.row_cls, (0, 0, 0, columns))
            grid = torch.cat([above.expand(batch, -1, -1, -1), grid], 1)

        def positions(length: int) -> Tensor:
            return torch.arange(-border, length, device=grid.device).clamp(min=0)

        if not self.config.drafted:
            for block in self.blocks:
                grid = self.execution.call(block.in_pieces, grid, positions(columns), positions(rows), self.execution)
            return grid[:, top:, border:], []

        visible = pad(~cells.values.isnan(), (border, 0, top, 0), value=True)
        along = _Axis(visible.flatten(0, 1), positions(columns) if periods else None)
        if memory is not None and self.config.gaps_only:
            asked = pad(torch.ones_like(cells.values, dtype=torch.bool) if wanted is None else wanted, (border, 0))
            return self._read(grid, along, memory, asked)[:, :, border:], memory
        down = visible.mT.flatten(0, 1)
        kept = []
        for depth, block in enumerate(self.blocks):
            only = pad(wanted, (border, 0, top, 0)) if wanted is not None and block is self.blocks[-1] else None
            grid, keys = block(grid, along, down, None if memory is None else memory[depth], only)
            kept.append(keys)
        return grid[:, top:, border:], kept

    def _read(self, grid: Tensor, along: _Axis, memory: Memory, asked: Tensor) -> Tensor:
        """Return the grid with only the `asked` cells passed through the blocks."""
        batch, rows, columns = asked.shape
        where = episode, row, column = asked.nonzero(as_tuple=True)
        in_rows = Packing(episode * rows + row, asked.cumsum(2)[where] - 1, batch * rows)
        in_columns = Packing(episode * columns + column, asked.cumsum(1)[where] - 1, batch * columns)
        positions = None if along.positions is None else along.positions[column]
        tokens = grid[where]
        for block, keys in zip(self.blocks, memory, strict=True):
            row_keys = block.along_rows.offer(block.along_rows.norm(grid.flatten(0, 1)), along.visible, along.positions)
            tokens = block.along_rows.read(tokens, in_rows, positions, row_keys)
            tokens = block.feed_forward(block.down_columns.read(tokens, in_columns, None, keys))
        return grid.index_put(where, tokens)

    def decode(self, hidden: Tensor, cells: Cells | None = None) -> Bars:
        """Return the bar distributions of a flat selection of final tokens, `hidden` (equation 5).

        Only a network that reads drafts needs their `cells`.
        """
        # oneDNN caches a kernel for each shape. Were every count new, that would fragment the heap by gigabytes.
        padded = pad(hidden, (0, 0, 0, -len(hidden) % DECODED_STEP))
        with self.execution.precision(hidden.device):
            outputs = self.decoder(padded)[: len(hidden)].float()
        if cells is None or cells.drafts is None or cells.spread is None:
            return Bars(outputs, self.borders, outputs.new_zeros(len(outputs)), outputs.new_ones(len(outputs)))
        logits, trust, shift, stretch = outputs.split([self.config.bins, self.config.drafts, 1, 1], -1)
        location = ((2 * trust).softmax(-1) * cells.drafts).sum(-1) + shift[:, 0] * cells.spread
        scale = cells.spread * stretch[:, 0].clamp(-6, 6).exp()
        return Bars(logits + student_logits(self.borders), self.borders, location, scale)


def placed(network: Network, device: torch.device) -> Network:
    """A copy, unless the network is on the device already: loaded ones are shared."""
    return network if network.borders.device == device else copy.deepcopy(network).to(device)
