"""Leaderboards: models of differing ability on families of tasks, reported selectively."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from mf_core.base import Floats, Indices, Mask

from .._priors.draws import log_integer, log_uniform, population

MARGIN = 0.1  # mf-llmeval's logit has its poles this far outside 0 and 1


def leaderboard(rng: Generator, models: int, tasks: int) -> tuple[Floats, Mask]:
    """Scores, and which of them nobody reported."""
    return _board(rng, _skills(rng, models), tasks)


def frontier(rng: Generator, models: int, tasks: int) -> tuple[Floats, Mask]:
    """Models in order of release: ability grows with time, so the last are often stronger than any before."""
    traits = _skills(rng, models)
    release = traits[:, 0] + rng.uniform(0, 0.7) * rng.standard_normal(models)
    traits = traits[release.argsort()]
    traits[models - models // 4 :] += rng.uniform(0, 0.6) * np.r_[1, rng.standard_normal(traits.shape[1] - 1)]
    scores, unreported = _board(rng, traits, tasks)
    return _straightened(scores), unreported


def wide_board(rng: Generator, models: int, tasks: int) -> tuple[Floats, Mask]:
    """Subtasks of a few questions each, or single questions that are right or wrong."""
    scores, unreported = leaderboard(rng, models, tasks)
    questions = 1 if rng.random() < 0.3 else log_integer(rng, 10, 1000)
    shares = rng.binomial(questions, np.where(_fractions(scores), scores, expit(scores))) / questions
    return _straightened(shares), unreported


def _fractions(scores: Floats) -> Mask:
    return np.asarray(((scores >= 0) & (scores <= 1)).all(0))


def _straightened(scores: Floats) -> Floats:
    """With the tasks that are fractions in logits, as mf-llmeval hands them over."""
    return np.where(_fractions(scores), logit((scores.clip(0, 1) + MARGIN) / (1 + 2 * MARGIN)), scores)


def _skills(rng: Generator, models: int) -> Floats:
    """The first is general ability."""
    return population(rng, models, log_integer(rng, 2, 10))


def _board(rng: Generator, traits: Floats, tasks: int) -> tuple[Floats, Mask]:
    (models, skills), families = traits.shape, log_integer(rng, 1, 8)
    family = rng.integers(families, size=tasks)
    ability = traits[:, :1]
    needs = rng.standard_normal((skills - 1, families))[:, family]
    needs += rng.uniform(0.2, 1) * rng.standard_normal(needs.shape)
    logits = ability * np.exp(0.4 * rng.standard_normal(tasks)) * rng.uniform(0.4, 1.4)
    logits += traits[:, 1:] @ needs * log_uniform(rng, 0.06, 0.45)
    erratic = np.exp(0.4 * rng.standard_normal(tasks) + rng.uniform(0.2, 0.7) * rng.standard_normal((models, 1)))
    logits += rng.standard_t(5, logits.shape) * log_uniform(rng, 0.05, 0.5) * erratic
    chance = rng.choice([0, 0.25, 0.5], tasks, p=[0.7, 0.2, 0.1])
    scores = chance + (1 - chance) * expit(logits + rng.standard_normal(tasks) * rng.uniform(0.3, 1.5))
    return np.where(rng.random(tasks) < 0.06, logits, scores), _unreported(rng, ability, family)


def _unreported(rng: Generator, ability: Floats, family: Indices) -> Mask:
    shape = (len(ability), len(family))
    kind = rng.random()
    if kind < 0.2:
        return rng.random(shape) < rng.uniform(0, 0.2)
    if kind < 0.55:  # whole suites are run, or not
        suites = family.max() + 1
        skipped = rng.random((len(ability), suites)) < expit(
            rng.uniform(-1.5, 1.1) + ability * rng.standard_normal(suites)
        )
        return np.asarray(skipped[:, family] | (rng.random(shape) < rng.uniform(0, 0.2)))
    # Tasks differ in popularity, and each suits models of a certain strength.
    drive = rng.uniform(-1.2, 1.8) + 1.2 * rng.standard_normal(len(family)) + 0.7 * rng.standard_normal(ability.shape)
    return np.asarray(
        rng.random(shape) < expit(drive + ability * rng.standard_normal(len(family)) * rng.uniform(0, 1.5))
    )
