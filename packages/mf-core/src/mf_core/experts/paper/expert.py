"""An expert whose network sees values alone, run as in the paper: standardised columns and dense windows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from ...base import (
    Bars,
    Distribution,
    Expert,
    Fitted,
    Floats,
    Grid,
    Indices,
    InputError,
    Mask,
    Piece,
    Piecewise,
    Run,
    Spec,
    Triples,
    Where,
    mean_and_deviation,
    mixture,
    standardise,
    track,
)
from ...network.axial import Cells, Network, placed

WINDOW_ROWS, WINDOW_COLUMNS = 2000, 1000
MOST_CELLS = 4_000_000  # the final token of each is kept, which is 3 KB in the paper's network
KEPT_LOGITS = 1 << 26  # beyond this many, cells are decoded anew for each question
FURTHEST = 1e4  # standard units; only a new row can lie so far out, and further would overflow

Window = tuple[range, range, Tensor]  # its rows, its columns, and their final tokens
Units = Callable[[Floats], tuple[Floats, Floats]]  # the offset and scale of each cell of some rows
PASSES, OFFSET_PRIOR, SCALE_PRIOR = 30, 3.0, 20.0  # the priors count pseudo-ratings


@dataclass(frozen=True)
class PaperExpert(Expert):
    network: Network
    two_way: bool = False  # it reads ratings less their users' and items' offsets, as the recommender expert does

    def refusal(self, grid: Grid) -> str | None:
        return Expert.refusal(self, grid) or _too_large(grid.values)

    def parameters(self) -> Mapping[str, Tensor]:
        return self.network.state_dict()

    def covers(self, grid: Grid) -> Mask:
        """Constant and empty columns stay in a dense grid, as the authors keep them: they set the others' positions."""
        return np.asarray(grid.observed.any(0)) if grid.sparse else np.ones(grid.shape[1], bool)

    def answers(self, grid: Grid) -> Mask:
        return np.ones(grid.shape[1], bool) if grid.sparse else grid.varied

    def fit(self, grid: Grid, run: Run) -> Fitted:
        network = placed(self.network, run.device)
        if network is not self.network:
            autocast = run.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
            network.execution = replace(network.execution, autocast=autocast)
        return FittedPaper(
            grid, network, run.seed, RatingUnits(grid, self.two_way) if grid.sparse else _by_column(grid)
        )


class FittedPaper(Fitted):
    def __init__(self, grid: Grid, network: Network, seed: int, units: Units) -> None:
        self.grid = grid
        self.network = network
        self.seed = seed
        self.units = units

    def predict(self, rows: Grid | None, wanted: Where) -> Distribution:
        """The grid itself goes in the paper's windows. New rows are placed beneath it, and can see one another."""
        values = (rows or self.grid).values
        if refusal := _too_large(values):
            raise InputError(refusal)
        windows = self._beneath(values) if rows else self._own_windows
        offset, scale = (np.broadcast_to(part, values.shape)[wanted] for part in self.units(values))
        row, column = wanted

        def decoded(covering: list[Window], at: Indices) -> Distribution:
            """An equal mixture, so that overlapping windows average their means."""
            tokens = (hidden[(row[at] - r[0]) * len(c) + column[at] - c[0]] for r, c, hidden in covering)
            return mixture([(1 / len(covering), self._bars(t).rescaled(offset[at], scale[at])) for t in tokens])

        keep = len(row) * self.network.config.bins <= KEPT_LOGITS  # tokens are far smaller than their logits
        pieces: list[Piece] = []
        for down, along in product(_segments([w[0] for w in windows]), _segments([w[1] for w in windows])):
            covering = [w for w in windows if down.start in w[0] and along.start in w[1]]
            inside = np.flatnonzero(np.isin(row, down) & np.isin(column, along))
            for at in np.split(inside, range(0, len(inside), self.network.execution.cells))[1:]:
                pieces.append((at, decoded(covering, at) if keep else partial(decoded, covering, at)))
        return Piecewise(len(row), pieces)

    @torch.no_grad()
    def _bars(self, tokens: Tensor) -> Bars:
        return self.network.decode(tokens.to(self.network.borders.device))

    @cached_property
    def _own_windows(self) -> list[Window]:
        """Kept, because the blend asks for the observed cells and then the caller for the gaps."""
        return self._windows(self.grid.values[:0], self.grid.values, _full_spans(len(self.grid.values), WINDOW_ROWS))

    def _beneath(self, rows: Floats) -> list[Window]:
        """New rows take the room that the context leaves in a window, and at least a quarter of it."""
        context = self.grid.values
        room = min(len(rows), max(WINDOW_ROWS // 4, WINDOW_ROWS - len(context)))
        chosen = np.sort(np.random.default_rng(self.seed).permutation(len(context))[: WINDOW_ROWS - room])
        return self._windows(context[chosen], rows, _full_spans(len(rows), room))

    @torch.no_grad()
    def _windows(self, context: Floats, rows: Floats, row_spans: list[range]) -> list[Window]:
        standard = self._standardise(np.concatenate([context, rows]))
        windows = []
        for down, along in track(list(product(row_spans, _full_spans(rows.shape[1], WINDOW_COLUMNS))), "windows"):
            values = np.concatenate([standard[: len(context)], standard[len(context) :][down]])[:, along]
            hidden, _ = self.network.encode(
                Cells(torch.from_numpy(values).float()[None].to(self.network.borders.device))
            )
            windows.append((down, along, hidden[0, len(context) :].flatten(0, 1).cpu()))
        return windows

    def _standardise(self, rows: Floats) -> Floats:
        return standardise(rows, *self.units(rows)).clip(-FURTHEST, FURTHEST)


def _by_column(grid: Grid) -> Units:
    columns = (column[~np.isnan(column)] for column in grid.values.T)
    centre, signed = np.array([mean_and_deviation(cells) if len(cells) else (0, 1) for cells in columns], float).T
    return lambda rows: (centre, np.abs(signed))


def _full_spans(length: int, limit: int) -> list[range]:
    """Consecutive full-size spans; the last is moved back to end at the edge."""
    size = min(length, limit)
    return [range(start, start + size) for start in [*range(0, length - size, size), length - size]]


def _segments(covers: list[range]) -> list[range]:
    """An axis, cut wherever a span begins or ends."""
    return [range(*ends) for ends in pairwise(sorted({end for span in covers for end in (span.start, span.stop)}))]


def _too_large(values: Floats) -> str | None:
    if values.size <= MOST_CELLS:
        return None
    return (
        f"the paper's network takes at most {MOST_CELLS:,} cells, and this matrix is "
        f"{values.shape[0]:,} × {values.shape[1]:,}; use model='compact', or complete it in parts"
    )


PAPER = Spec("impute", None, PaperExpert)


class RatingUnits:
    """With `two_way`, the recommender expert's recipe: users' and items' offsets go, and each user is scaled."""

    def __init__(self, grid: Grid, two_way: bool) -> None:
        self.two_way = two_way
        ratings = grid.triples
        mean = ratings.values.mean()
        users, items = (np.zeros(size) for size in ratings.shape)
        for _ in range(PASSES if two_way else 0):
            users = ratings.row_means(ratings.values - mean - items[ratings.columns], strength=OFFSET_PRIOR)
            items = ratings.transposed.row_means(ratings.values - mean - users[ratings.rows], strength=OFFSET_PRIOR)
        self.items = mean + items
        self.unit = np.std(ratings.values - users[ratings.rows] - items[ratings.columns]) or 1.0

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each cell's offset and scale."""
        users, stretch = np.zeros(len(rows)), np.ones(len(rows))
        if self.two_way:
            left = Triples.of(rows - self.items)
            users = left.row_means(left.values, strength=OFFSET_PRIOR)
            variance = left.row_means(((left.values - users[left.rows]) / self.unit) ** 2, 1.0, SCALE_PRIOR)
            stretch = np.sqrt(variance).clip(0.5, 2)
        return users[:, None] + self.items, np.broadcast_to(self.unit * stretch[:, None], rows.shape)
