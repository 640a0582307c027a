"""The paper's episodes (section 2.1 and appendix A.3): a matrix, a mask, sparse support and normalisation."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from mf_core.base import Floats, Mask
from mf_core.experts.paper import WINDOW_COLUMNS, WINDOW_ROWS

from .._objective import PaperBatch
from .._priors import matrices, missingness
from .._priors.matrices import SpectralFamily
from .._ratings.prior import draw_ratings

MCAR_RATE = 0.4
SPARSE_CHANCE = 0.75
MAIN_SIZE_CHANCE = 0.2  # during size extension
NOISE = 1e-3
HELD_OUT_RATINGS = 0.2
BASE_MATRICES = 8  # of one shape in a batch
TARGET_LIMIT = 30.0  # the outermost borders of the bins
LEAST_DEVIATION = 1e-8  # below this a column is constant

Families = dict[str, SpectralFamily | None]  # None is the latent-factor family
FAMILIES: Families = {
    "low rank": matrices.LOW_RANK,
    "slow tail": matrices.SLOW_TAIL,
    "steep tail": matrices.STEEP_TAIL,
    "latent factor": None,
}
# The second teacher's. The paper only names it; here the three spectral families merge into one that spans them.
CONTINUOUS: Families = {name: family and SpectralFamily(160, (0.0, 2.5)) for name, family in FAMILIES.items()}


@dataclass(frozen=True)
class Size:
    rows: tuple[int, int]
    columns: tuple[int, int]

    def draw(self, rng: Generator) -> tuple[int, int]:
        return int(rng.integers(*self.rows, endpoint=True)), int(rng.integers(*self.columns, endpoint=True))


@dataclass(frozen=True)
class PaperEpisode:
    clean: Floats  # the target, T
    noisy: Floats  # the input, A
    hidden: Mask
    scored: Mask
    sparse: bool = False

    def standardised(self) -> tuple[Floats, Floats, Mask]:
        """The network's input, the target and the scored cells, under one affine map for each column.

        A column that looks constant is not scored, since inference fills it with its constant.
        """
        counts = (~self.hidden).sum(0)
        means = np.where(self.hidden, 0, self.noisy).sum(0) / counts.clip(1)
        squares = (np.where(self.hidden, 0, self.noisy - means) ** 2).sum(0)
        if self.sparse:
            pooled = squares.sum() / max(1, (counts - 1).clip(0).sum())
            deviations = np.sqrt((squares + pooled) / (counts + 1))
        else:
            deviations = np.sqrt(squares / counts.clip(1))
        varied = deviations > LEAST_DEVIATION
        noisy, clean = ((part - means) / np.where(varied, deviations, 1) for part in (self.noisy, self.clean))
        return np.where(self.hidden, np.nan, noisy), clean.clip(-TARGET_LIMIT, TARGET_LIMIT), self.scored & varied


def episode(
    rng: Generator, shape: tuple[int, int], family: SpectralFamily | None, mixed: bool, sparse_chance: float
) -> PaperEpisode:
    if family is None:
        clean = noisy = matrices.latent_factor(rng, *shape)
    else:
        clean = matrices.spectral(rng, *shape, family)
        noisy = clean + rng.uniform(0, NOISE) * rng.standard_normal(shape)  # equation 8
    if mixed:
        hidden = missingness.choose_mechanism(rng, missingness.MIXED)(rng, noisy, missingness.mixed_rate(rng))
    else:
        hidden = missingness.mcar(rng, noisy, MCAR_RATE)
    if rng.random() >= sparse_chance:
        return PaperEpisode(clean, noisy, hidden, hidden)
    if rng.random() < 0.5:
        hidden, scored = missingness.thin_rows(rng, hidden)
    else:
        hidden, scored = (part.T for part in missingness.thin_rows(rng, hidden.T))
    return PaperEpisode(clean, noisy, hidden, scored, sparse=True)


def gather(draw: Callable[[], PaperEpisode], count: int = 1) -> PaperBatch:
    """A batch of episodes of one shape, each with something to score."""
    episodes: list[tuple[Floats, Floats, Mask]] = []
    while len(episodes) < count:
        if (drawn := draw().standardised())[2].any():
            episodes.append(drawn)
    values, targets, scored = (torch.from_numpy(np.stack(part)) for part in zip(*episodes, strict=True))
    return PaperBatch(targets[scored].float(), scored.nonzero()[:, 0], values.float(), scored)


def base(rng: Generator, size: Size) -> PaperBatch:
    return gather(partial(episode, rng, size.draw(rng), None, mixed=False, sparse_chance=0.0), BASE_MATRICES)


def ratings(rng: Generator, family: str) -> PaperBatch:
    """For the rating expert, whose prior the paper does not give: one window of users by items."""

    def draw() -> PaperEpisode:
        drawn = draw_ratings(rng, family)
        values = np.zeros(drawn.shape)
        rated = np.zeros(drawn.shape, bool)
        values[drawn.users, drawn.items], rated[drawn.users, drawn.items] = drawn.values, True
        values, rated = values[:WINDOW_ROWS, :WINDOW_COLUMNS], rated[:WINDOW_ROWS, :WINDOW_COLUMNS]
        held_out = rated & missingness.mcar(rng, values, HELD_OUT_RATINGS)
        return PaperEpisode(values, values, ~rated | held_out, held_out)

    return gather(draw)


@dataclass(frozen=True, eq=False)
class Mixture:
    """The main phase's prior: each family under fixed-rate MCAR and under the mixed mechanism."""

    spectral: Size = Size((80, 320), (35, 100))
    latent: Size = Size((10, 50), (5, 50))
    families: Families = field(default_factory=FAMILIES.copy)

    @property
    def components(self) -> list[str]:
        return [f"{family}/{masking}" for family in self.families for masking in ("mcar", "mixed")]

    def component(self, rng: Generator, label: str) -> PaperBatch:
        name, masking = label.split("/")
        family = self.families[name]
        shape = (self.spectral if family else self.latent).draw(rng)
        return gather(partial(episode, rng, shape, family, masking == "mixed", SPARSE_CHANCE))

    def draw(self, rng: Generator) -> PaperBatch:
        return self.component(rng, rng.choice(self.components))

    def draw_spectral(self, rng: Generator) -> PaperBatch:
        return replace(self, families={name: family for name, family in self.families.items() if family}).draw(rng)

    def extended(self, rng: Generator, size: Size) -> PaperBatch:
        """Latent-factor matrices stay small, as rehearsal."""
        return (self if rng.random() < MAIN_SIZE_CHANCE else replace(self, spectral=size)).draw(rng)
