"""The network's settings: its architecture, with two presets, and how it spends memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..base import InputError


@dataclass(frozen=True)
class NetworkConfig:
    """A network's architecture. With `features` above zero it reads drafts; at zero it is the paper's.

    Rotary positions turn a `rotary_share` of each head, at frequencies set by `rotary_base`.
    `norm_epsilon` keeps the normalisation from dividing by zero.
    """

    width: int  #: of a cell's token
    blocks: int  #: each attends along the rows and then down the columns
    heads: int  #: of attention
    hidden: int  #: of the feed-forward layers and the decoder
    border: int  #: CLS tokens on each axis
    bins: int
    features: int = 0  #: per cell, besides its value
    drafts: int = 0  #: candidate means that the location is mixed from
    rotary_base: float = 1e4
    rotary_share: float = 0.5
    norm_epsilon: float = 1e-6
    key_rows: int = 95  #: context rows that a drafted network attends to, so that its cost is linear in the rows
    gaps_only: bool = False  #: in other rows only the cells asked for pass the blocks, and read the rest as embedded

    def __post_init__(self) -> None:
        for name in ("width", "blocks", "heads", "hidden", "border", "bins", "key_rows"):
            if not isinstance(size := getattr(self, name), int) or size < 1:
                raise InputError(f"a network's {name} must be a positive integer, got {size!r}")
        if self.width % self.heads:
            raise InputError(f"{self.heads} heads do not divide a width of {self.width}")

    @classmethod
    def paper(cls) -> "NetworkConfig":
        """Return the architecture in the paper's table 4."""
        return cls(width=768, blocks=8, heads=16, hidden=1536, border=12, bins=5000)

    @classmethod
    def compact(cls) -> "NetworkConfig":
        """Return the architecture of the general expert that ships with the package."""
        sizes = {"width": 64, "blocks": 3, "heads": 4, "hidden": 128, "border": 1, "bins": 64}
        return cls(**sizes, features=132, drafts=17, rotary_base=1e2, key_rows=47, gaps_only=True)

    @property
    def drafted(self) -> bool:
        """Whether the network reads drafts."""
        return self.features > 0


@dataclass(frozen=True)
class Execution:
    tokens: int = 1 << 15  # in a micro-batch, which still holds at least one whole sequence
    cells: int = 1 << 11  # decoded at a time
    recompute: bool = False  # activation checkpointing
    autocast: bool = False  # compute in BF16

    def precision(self, device: torch.device) -> AbstractContextManager[Any]:
        return torch.autocast(device.type, torch.bfloat16) if self.autocast else nullcontext()

    def call(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """If recomputing, only the arguments are kept for the backward pass."""
        if self.recompute and torch.is_grad_enabled():
            return checkpoint(function, *arguments, use_reentrant=False, preserve_rng_state=False)
        return function(*arguments)

    def over_sequences(self, function: Callable[[Tensor], Tensor], grid: Tensor) -> Tensor:
        """Apply `function` to the sequences of `grid` (batch, sequences, length, width), a few at a time."""
        pieces = grid.flatten(0, 1).split(max(1, self.tokens // grid.shape[2]))
        if len(pieces) == 1:
            return function(pieces[0]).unflatten(0, grid.shape[:2])
        return torch.cat([self.call(function, piece) for piece in pieces]).unflatten(0, grid.shape[:2])
