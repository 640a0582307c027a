"""Fitting the mix: the likelihood of held-out events among each user's likeliest items, with a Gaussian prior."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from mf_core.base import Floats

from .._feedback.histories import Histories
from .features import TRENDS, Catalogue, length_feature, pair_features
from .mix import Mix, log_rate
from .products import best_columns, blocks
from .signals import TIMELESS, Signals

# The constants were chosen on two shops' logs cut by the calendar, and on five sets of clicks cut at random.
SHORTLIST = 300  # the new items among which each user's held-out events are predicted
STEPS = 30  # of L-BFGS; more do not improve the lists
HORIZON = 20  # a held-out event counts half if this many of the user's others came before it
USUAL_WEIGHT, LESSER_WEIGHT = 0.25, 0.1  # a priori: of the signals that read no times, and of the others
USUAL_TREND = 0.3  # a priori, the power of each of an item's trends
VISITORS_TRENDS = 0.5, 0.5, 0.0  # and their powers for a visitor, who then gets the recently popular items
USUAL_LOYALTY = 3.0  # where no repeat is held out, as without times, their rate is this power of a pair's strength
USUAL_POWER = 2.0  # a priori, the power to which the rates are raised
Prior = tuple[Tensor, float]  # a parameter's mean, and its precision in held-out events


@dataclass(frozen=True)
class Examples:
    """The held-out users' shortlists of new items, and their own items. A hit holds its weight, and a miss zero."""

    columns: Tensor  # (users, shortlist)
    signals: Tensor  # (users, shortlist, signals)
    hits: Tensor  # (users, shortlist)
    allowed: Tensor  # (users, shortlist): false for padding
    own_signals: Tensor  # (pairs, signals)
    own_hits: Tensor  # (pairs,)


@torch.inference_mode(False)
def fit_mix(signals: Signals, catalogue: Catalogue, given: Histories, hidden: Histories, demand: Floats) -> Mix:
    """Return the mix that best predicts users' `hidden` events from their `given` ones.

    `demand` counts each item's hidden events, by anyone. The signals and the catalogue must not know those events.
    """
    every = np.arange(given.shape[0])
    parts = [
        _examples(signals, catalogue, given.take(every[rows]), hidden.take(every[rows]))
        for rows in blocks(*given.shape)
    ]
    examples = Examples(*(torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True)))
    return _Likelihood(examples, catalogue, given, demand).best_mix()


def _examples(signals: Signals, catalogue: Catalogue, given: Histories, hidden: Histories) -> list[np.ndarray]:
    every = [signal() for signal in signals.each(given)] + [np.broadcast_to(catalogue.popularity, given.shape)]
    total = np.zeros(given.shape, np.float32)
    for scores, weight in zip(every, [1] * (len(every) - 1) + [LESSER_WEIGHT / USUAL_WEIGHT], strict=True):
        total += scores * (weight / np.sqrt(np.einsum("ui,ui->u", scores, scores) + 1e-12))[:, None]
    total *= np.exp(USUAL_TREND * catalogue.features[:, TRENDS].sum(1))
    own = given.rows, given.columns
    total[own] = total[:, catalogue.popularity == 0] = -np.inf
    columns = best_columns(total, SHORTLIST)
    listed = np.arange(len(columns))[:, None], columns
    allowed = np.isfinite(total[listed])
    hits = hidden.matrix(1 / (1 + hidden.earlier / HORIZON)).toarray()
    listed_signals = np.stack([scores[listed] * allowed for scores in every], -1)
    own_signals = np.stack([scores[own] for scores in every], -1)
    return [columns, listed_signals, hits[listed] * allowed, allowed, own_signals, hits[own]]


class _Likelihood:
    """A softmax over each user's shortlist and, if any held-out event is a repeat, over their own items too."""

    def __init__(self, examples: Examples, catalogue: Catalogue, given: Histories, demand: Floats) -> None:
        self.examples = examples
        self.rows, self.columns = torch.tensor(given.rows), torch.tensor(given.columns)
        self.items, self.popularity = torch.from_numpy(catalogue.features), torch.from_numpy(catalogue.popularity)
        self.lengths = torch.from_numpy(length_feature(given))
        self.pairs = torch.from_numpy(pair_features(given, catalogue))
        self.demand = torch.tensor(demand, dtype=torch.float32) * (self.popularity > 0)
        sizes = examples.signals.abs().sum((0, 1)) / examples.allowed.sum().clamp(min=1)
        self.units = torch.where(sizes > 1e-9, sizes, 1)
        # A user counts by the root of their hits, and all together by their effective number of events.
        hits = examples.hits.sum(1).index_add(0, self.rows, examples.own_hits)
        shares = torch.where(hits > 0, hits.rsqrt(), 0)
        self.shares = shares * (hits @ shares) / (hits @ shares**2 + 1e-9)
        self.events = hits * self.shares

    def priors(self) -> dict[str, Prior]:
        signals, features = len(self.units), self.items.shape[1]
        weights = torch.where(torch.arange(signals) < TIMELESS, USUAL_WEIGHT, LESSER_WEIGHT)
        shared = torch.zeros(features, 1)
        shared[TRENDS] = USUAL_TREND
        loyalty = 1 if self.examples.own_hits.any() else USUAL_LOYALTY
        return {
            "weights": (weights.log()[None], 2),
            "shared": (shared, 3),  # what an item's features do to every signal
            "separate": (torch.zeros(features, signals), 20),  # and to each one besides
            "by_length": (torch.zeros(signals), 20),
            "constant": (torch.zeros(1), 0.1),  # of a repeat
            "by_pair": (loyalty * torch.eye(1 + self.pairs.shape[1])[1], 2),
            "by_trend": (torch.tensor(VISITORS_TRENDS), 20),
            "power": (torch.tensor([USUAL_POWER]).log(), 5),
        }

    def mix(self, found: dict[str, Tensor]) -> Mix:
        by_item = torch.cat([found["weights"], found["shared"] + found["separate"]])
        by_pair = torch.cat([found["constant"], found["by_pair"]])
        return Mix(self.units, by_item, found["by_length"], by_pair, found["by_trend"])

    def loss(self, mix: Mix, power: Tensor) -> Tensor:
        examples = self.examples
        items, users = mix.item_weights(self.items), mix.user_weights(self.lengths)
        weights = items.index_select(0, examples.columns.ravel()).view_as(examples.signals)
        logits = power * log_rate(torch.einsum("uis,us->ui", weights * examples.signals, users))
        totals = (logits.exp() * examples.allowed).sum(1)
        gain = (logits * examples.hits).sum(1)
        if examples.own_hits.any():
            mixed = (items.index_select(0, self.columns) * users.index_select(0, self.rows) * examples.own_signals).sum(
                1
            )
            logits = power * mix.log_repeat_rate(mixed, self.pairs)
            totals = totals.index_add(0, self.rows, logits.clamp(max=60).exp())
            gain = gain.index_add(0, self.rows, logits * examples.own_hits)
        demand = mix.demand(self.popularity, self.items)
        visitors = self.demand @ torch.log(demand / demand.sum() + 1e-20)
        return self.events @ torch.log(totals + 1e-20) - self.shares @ gain - visitors

    def best_mix(self) -> Mix:
        """Return the posterior mode. The search moves in about posterior deviations from the prior's mean."""
        priors = self.priors()
        means = torch.cat([mean.ravel() for mean, _ in priors.values()])
        precisions = torch.cat([torch.full((mean.numel(),), float(precision)) for mean, precision in priors.values()])
        deviations = (precisions + 0.01 * self.events.sum()).rsqrt()

        def parameters(steps: Tensor) -> dict[str, Tensor]:
            parts = (means + steps * deviations).split([mean.numel() for mean, _ in priors.values()])
            return {name: part.view_as(priors[name][0]) for name, part in zip(priors, parts, strict=True)}

        @torch.enable_grad()
        def objective(position: Floats) -> tuple[float, Floats]:
            steps = torch.tensor(position, dtype=torch.float32, requires_grad=True)
            found = parameters(steps)
            loss = self.loss(self.mix(found), found["power"].exp()) + precisions @ (steps * deviations) ** 2 / 2
            return loss.item(), torch.autograd.grad(loss, steps)[0].double().numpy()

        options = {"maxiter": STEPS, "ftol": 1e-6}
        best = minimize(objective, np.zeros(len(means)), jac=True, method="L-BFGS-B", options=options).x
        return self.mix(parameters(torch.tensor(best, dtype=torch.float32)))
