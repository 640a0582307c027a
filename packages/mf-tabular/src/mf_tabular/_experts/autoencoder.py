"""One small network for the whole table, trained on its rows to restore cells that are hidden from it.

It finds the smooth relations that trees need many steps for, and its cost hardly grows with a label's levels.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, layer_norm, silu

from mf_core.base import Floats, Grid, Mask, Solutions, orthogonalised, track

from .learner import MOST_COLUMNS, MOST_LEVELS, Asked, Learner, RowModel, TrainingSet

# Its width grows with the columns of numbers, within bounds. On few of them, time is better spent on more steps.
UNITS, NARROWEST, WIDEST, BLOCKS = 7, 64, 128, 2
# Piecewise linear features: of each column of numbers, between its quantiles, and at most in a row.
RAMPS, MOST_RAMPS = 12, 1024
BATCH, EPOCHS, MOST_STEPS = 768, 20, 3000
HIDDEN, BARE_ROWS = 0.2, 0.06  # the share of a row's cells to hide; and of rows in which any share may be
# Labels that the trees leave to it are hidden more often, and earn it more steps.
OWN_HIDDEN, OWN_STEPS = 0.4, 1.5
RATE, OUTER_RATE, DECAY = 0.04, 4e-3, 0.05


class Autoencoder(Learner):
    def answers(self, grid: Grid) -> Mask:
        """Where the trees run, they answer for the numbers, with this network as one of their inputs."""
        return super().answers(grid) & (grid.indicators.is_label | (grid.shape[1] > MOST_COLUMNS))

    def promise(self, grid: Grid) -> float:
        return 0.6

    def learn(self, training: TrainingSet) -> RowModel:
        return Denoiser(training)


class Denoiser(RowModel):
    """The denoising autoencoder. Its outputs are the numbers' means, their log spreads, and each label's logits."""

    def __init__(self, training: TrainingSet) -> None:
        columns = training.rows.shape[1]
        self.numbers = [column for column in range(columns) if column not in training.labels]
        self.labels = list(training.labels)
        self.sizes = [len(self.numbers), len(self.numbers), *training.labels.values()]
        levels = torch.tensor(self.sizes[2:], dtype=torch.long)
        self.first_level = levels.cumsum(0) - levels
        ramps = int(np.clip(MOST_RAMPS // columns, 1, RAMPS))
        edges = [np.nanquantile(training.rows[:, column], np.linspace(0, 1, ramps + 1)) for column in self.numbers]
        self.edges = torch.tensor(np.reshape(edges, (-1, ramps + 1)), dtype=torch.float32)
        self.slopes = torch.where(self.edges.diff() > 1e-6, 1 / self.edges.diff(), 0)
        shared = Solutions(training.solved.arrays).within("restorer", training.rows)  # the trees read the same network
        self.weights = shared.tensors("weights", lambda: self._train(training))

    def __call__(self, rows: Floats, asked: Asked) -> dict[int, Floats]:
        table = torch.from_numpy(rows)
        weights = [weight.to(table.dtype) for weight in self.weights]
        state = torch.cat([self._states(weights, chunk) for chunk in table.split(1024)])
        heads, biases = weights[-2].split(self.sizes), weights[-1].split(self.sizes)
        outputs = {}
        for column, at in asked.items():
            if column in self.labels:
                head, bias = (parts[2 + self.labels.index(column)] for parts in (heads, biases))
                outputs[column] = (state[at] @ head.T + bias).numpy()
            else:
                place = self.numbers.index(column)
                head, bias = (torch.stack([parts[0][place], parts[1][place]]) for parts in (heads, biases))
                outputs[column] = (state[at] @ head.T + bias).numpy().clip([-np.inf, -8], [np.inf, 4])
        return outputs

    def _features(self, rows: Tensor) -> Tensor:
        """Encode a number as itself, a 1 and its ramps, and a label as its indicators. A gap is all zeros."""
        numbers, codes = rows[:, self.numbers, None], rows[:, self.labels]
        ramps = ((numbers - self.edges[:, :-1]) * self.slopes).clamp_(0, 1) - 0.5 * (self.slopes > 0)
        measured = torch.cat([numbers.clamp(-8, 8), numbers * 0 + 1, ramps], -1).nan_to_num_().flatten(1)
        indicators = rows.new_zeros(len(rows), sum(self.sizes[2:]))
        indicators.scatter_(1, self.first_level + codes.nan_to_num().long(), 1.5 * (~codes.isnan()).to(rows.dtype))
        return torch.cat([measured, indicators], 1)

    def _states(self, weights: list[Tensor], rows: Tensor) -> Tensor:
        layers = list(zip(weights[:-2:2], weights[1:-2:2], strict=True))
        state = torch.addmm(layers[0][1], self._features(rows), layers[0][0].T)
        for (up, up_bias), (down, down_bias) in zip(layers[1::2], layers[2::2], strict=True):
            inner = silu(torch.addmm(up_bias, layer_norm(state, state.shape[1:]), up.T))
            state = state + torch.addmm(down_bias, inner, down.T)
        return state

    def _loss(self, weights: list[Tensor], rows: Tensor, hidden: Tensor) -> Tensor:
        state = self._states(weights, rows.masked_fill(hidden, torch.nan))
        heads, biases = weights[-2].split(self.sizes), weights[-1].split(self.sizes)
        mean, log_spread = (torch.addmm(biases[part], state, heads[part].T) for part in (0, 1))
        error = mean - rows[:, self.numbers].nan_to_num()
        # Laplace's likelihood, softened so that a surprise cannot swamp the batch.
        surprise = (error.detach().abs() + 1e-3) * (-log_spread.clamp(-8, 4)).exp()
        loss = ((error**2 + 0.1 * (3 * surprise.log1p() + log_spread)) * hidden[:, self.numbers]).sum()
        for column, head, bias in zip(self.labels, heads[2:], biases[2:], strict=True):
            at = hidden[:, column].nonzero()[:, 0]
            logits = torch.addmm(bias, state[at], head.T)
            loss = loss + cross_entropy(logits, rows[at, column].long(), reduction="sum")
        return loss / len(rows)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _train(self, training: TrainingSet) -> list[Tensor]:
        """Train the weights. The inner matrices follow Muon (Jordan et al., 2024), which needs fewer steps
        than Adam.
        """
        generator = torch.Generator().manual_seed(training.seed % 2**63)
        table = torch.from_numpy(training.rows).float()
        width = int(np.clip(UNITS * len(self.numbers), NARROWEST, WIDEST))
        inputs = [self._features(table[:1]).shape[1], *[width] * (2 * BLOCKS)]
        matrices = [torch.randn(width, size, generator=generator) / (3 * size) ** 0.5 for size in inputs]
        weights = [part for matrix in matrices for part in (matrix, torch.zeros(width))]
        weights += [torch.zeros(sum(self.sizes), width), torch.zeros(sum(self.sizes))]
        first, second = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        for weight in weights:
            weight.requires_grad_()
        own = [column for column, levels in training.labels.items() if levels > MOST_LEVELS]
        usual = torch.full((table.shape[1],), HIDDEN)
        usual[own] += OWN_HIDDEN / max(1, len(own))
        steps = int(min(EPOCHS * len(table) / BATCH, MOST_STEPS) * (OWN_STEPS if own else 1))
        for step in track(range(steps), "steps of training"):
            rows = table[torch.randint(len(table), (BATCH,), generator=generator)]
            share = torch.rand(BATCH, 1, generator=generator) / BARE_ROWS
            hidden = torch.rand(rows.shape, generator=generator) < torch.where(share < 1, share, usual)
            slopes = torch.autograd.grad(self._loss(weights, rows, hidden & ~rows.isnan()), weights)
            pace = min(1, (step + 1) / 10, 1.3 * (1 - step / steps))
            with torch.no_grad():
                for weight, slope, mean, square in zip(weights, slopes, first, second, strict=True):
                    mean.lerp_(slope, 0.1)
                    if weight.ndim == 2 and weight is not weights[-2]:
                        update = orthogonalised(slope.lerp(mean, 0.9), steps=4)
                        weight.mul_(1 - RATE * DECAY * pace).sub_(update, alpha=RATE * pace)
                    else:
                        size = (square.lerp_(slope**2, 0.01) / (1 - 0.99 ** (step + 1))).sqrt_().add_(1e-8)
                        weight.addcdiv_(mean, size, value=-OUTER_RATE * pace)
        return [weight.detach() for weight in weights]
