"""Attention within the lines of a sparse grid, which are its rows or its columns.

Lines of like length are padded into one bucket, so time and memory are linear in the cells.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..base import Indices, Mask
from .attention import attend

BUCKET_SLOTS = 1 << 15  # padded tokens in one call to the kernel


@dataclass(frozen=True)
class Lines:
    """Line `n` holds the tokens `order[start[n] : start[n] + count[n]]`."""

    order: Indices
    start: Indices
    count: Indices

    def padded(self, lines: Indices) -> tuple[Indices, Mask]:
        """The tokens of these lines (lines, longest), and which of them are not padding."""
        places = np.arange(self.count[lines].max())
        real = places < self.count[lines, None]
        return self.order[self.start[lines, None] + places * real], real


def group_lines(line: Indices, lines: int, cap: int | None = None) -> Lines:
    """Group tokens by their `line`. A line keeps its first `cap` tokens."""
    count = np.bincount(line, minlength=lines)
    return Lines(np.argsort(line, kind="stable"), count.cumsum() - count, count if cap is None else count.clip(max=cap))


class Buckets:
    """Lets each query attend to the keys of its own line, which must have at least one."""

    def __init__(self, keys: Lines, line: Indices) -> None:
        asked, member = np.unique(line, return_inverse=True)
        queries = group_lines(member, len(asked))
        sizes = np.ceil(np.log2(np.stack([queries.count, keys.count[asked]]).clip(min=4))).astype(np.int64)
        kinds = 64 * sizes[0] + sizes[1]
        self.queries: list[Tensor] = []
        self.keys: list[Tensor] = []
        self.visible: list[Tensor] = []
        place = np.empty(len(line), np.int64)
        filled = 0
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            step = max(1, BUCKET_SLOTS >> max(divmod(int(kind), 64)))
            for bucket in np.split(members, range(step, len(members), step)):
                (query, real) = queries.padded(bucket)
                (key, visible) = keys.padded(asked[bucket])
                place[query[real]] = filled + np.flatnonzero(real)
                filled += real.size
                self.queries.append(torch.from_numpy(query))
                self.keys.append(torch.from_numpy(key))
                self.visible.append(torch.from_numpy(visible))
        self.place = torch.from_numpy(place)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Tensors are (tokens, heads, size)."""
        if not len(query):
            return query
        parts = _gather(query, self.queries), _gather(key, self.keys), _gather(value, self.keys)
        outputs = [
            attend(asking, offered, held, visible.to(query.device)).flatten(0, 1)
            for asking, offered, held, visible in zip(*parts, self.visible, strict=True)
        ]
        return torch.cat(outputs).index_select(0, self.place.to(query.device))


def _gather(tokens: Tensor, indices: list[Tensor]) -> Iterable[Tensor]:
    flat = [index.flatten().to(tokens.device) for index in indices]
    parts: Iterable[Tensor] = (tokens.index_select(0, index) for index in flat)
    if tokens.requires_grad:  # the gradient of each gather is as large as `tokens`, so make only one
        parts = tokens.index_select(0, torch.cat(flat)).split([len(index) for index in flat])
    return (part.unflatten(0, index.shape) for part, index in zip(parts, indices, strict=True))
