"""An item-response model with several traits: the log-odds of a right answer are linear in a model's traits.

The first trait is ability, with a difficulty and a slope for each question as in the two-parameter model. The
others hold what kindred models have in common, so that ten questions of one sort do not count as ten of any.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from mf_core.base import Floats, spans

FURTHER_TRAITS = 16
EASE_PRIOR, SLOPE_PRIOR, FURTHER_PRIOR = 2.5, 0.5, 0.3  # deviations among questions, in log-odds
ABILITY_PRIOR = 1.5  # a new model's deviation, where the board's is 1
TRUST = 0.75  # the weight of a new model's answer: the questions were fitted, and then chosen for fitting well
# The share of each question's error of fit that moves all of a model's unasked questions together. It was chosen for
# the coverage on boards of 5 to 90 agents (benchmarks/questions.py).
SHARED_MISFIT = 0.4
SWEEPS = 6
STEPS = 12  # steps of Newton's method for a new model's traits
LONGEST_STEP = 1.5
BLOCK = 256  # questions at a time, so that the work stays in the cache


@dataclass(frozen=True)
class ItemResponse:
    ease: Floats  # (questions,)
    loadings: Floats  # (questions, traits)
    traits: Floats  # (models, traits): those of the leaderboard
    ease_errors: Floats  # (questions,): the standard error of each ease, which is large where few models answered

    def chances(self, traits: Floats, questions: slice = slice(None), misfit: Floats | float = 0.0) -> Floats:
        """Return the chances of right answers (…, questions), given traits (…, traits).

        `misfit` (…, 1) is a standard normal draw of the error that the fits of all questions share.
        """
        ease = self.ease[questions] + misfit * SHARED_MISFIT * self.ease_errors[questions]
        return expit(traits @ self.loadings[questions].T + ease)

    def posterior(self, answers: Floats) -> tuple[Floats, Floats]:
        """Return the mean and covariance of one model's traits, by Laplace's approximation."""
        seen = ~np.isnan(answers)
        precision = np.r_[ABILITY_PRIOR**-2, np.ones(self.loadings.shape[1] - 1)]
        loadings, mean = self.loadings[seen], np.zeros(len(precision))
        for _ in range(STEPS):
            chances = expit(loadings @ mean + self.ease[seen])
            curvature = TRUST * (loadings.T * (chances * (1 - chances))) @ loadings + np.diag(precision)
            mean = mean + _step(curvature, TRUST * (answers[seen] - chances) @ loadings - precision * mean)
        return mean, np.linalg.inv(curvature)


def fit_item_response(answers: Floats) -> ItemResponse:
    """Fit by Newton steps on the questions and on ability in turn. The further traits are principal components."""
    blocks = [np.ascontiguousarray(answers[:, span]) for span in spans(answers.shape[1], BLOCK)]
    traits = _first_traits(answers)
    precision = np.r_[EASE_PRIOR, SLOPE_PRIOR, np.full(traits.shape[1] - 1, FURTHER_PRIOR)] ** -2
    typical = np.eye(len(precision))[1]
    terms = [np.tile(typical, (block.shape[1], 1)) for block in blocks]  # each question's ease, then its loadings
    for sweep in range(SWEEPS):
        features = np.c_[np.ones(len(traits)), traits]
        squares = (features[:, :, None] * features[:, None]).reshape(len(features), -1)
        pull, information = -traits[:, 0], np.ones(len(traits))
        ease_information = []
        for block, own in zip(blocks, terms, strict=True):
            chances = expit(features @ own.T)
            surprise = np.nan_to_num(block - chances)
            variance = chances * (1 - chances) * ~np.isnan(block)
            pull += surprise @ own[:, 1]
            information += variance @ own[:, 1] ** 2
            ease_information.append(variance.sum(0) + precision[0])
            curvature = (variance.T @ squares).reshape(len(own), len(precision), -1) + np.diag(precision)
            own += _step(curvature, surprise.T @ features - (own - typical) * precision)
        typical[:2] = np.concatenate(terms)[:, :2].mean(0)
        if 1 < sweep < SWEEPS - 1:
            traits[:, 0] = _standard(traits[:, 0] + (pull / information).clip(-LONGEST_STEP, LONGEST_STEP))
    fitted = np.concatenate(terms)
    return ItemResponse(fitted[:, 0].copy(), fitted[:, 1:].copy(), traits, np.concatenate(ease_information) ** -0.5)


def _first_traits(answers: Floats) -> Floats:
    seen = ~np.isnan(answers)
    centred = np.nan_to_num(answers - np.nansum(answers, 0) / seen.sum(0).clip(1))
    accuracy = np.nanmean(answers) + centred.sum(1) / (seen.sum(1) + 1)  # as if all had met the same questions
    ability = _standard(logit(accuracy.clip(0.01, 0.99)))
    centred -= seen * np.outer(ability, ability @ centred / (ability**2 @ seen + 1e-9))
    strengths, directions = np.linalg.eigh(centred @ centred.T)
    further = np.flatnonzero(strengths > 1e-6)[::-1][: min(FURTHER_TRAITS, len(answers) // 2)]
    # Fixes the signs, so that the models' order does not matter.
    directions = directions[:, further] * np.where((directions[:, further] ** 3).sum(0) < 0, -1, 1)
    return np.c_[ability, directions * np.sqrt(len(answers))]


def _step(curvature: Floats, gradient: Floats) -> Floats:
    step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
    return step / np.maximum(1, np.abs(step).max(-1, keepdims=True) / LONGEST_STEP)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / max(values.std(), 1e-9)
