"""The choice among the methods of inference. The default mixes them, so that no interval jumps at a number of units."""

from dataclasses import dataclass

import numpy as np

from mf_core import InputError

from .._estimator.counterfactual import Counterfactual
from .._panel.panel import Panel
from .backtest import Excess, backtest
from .jackknife import Jackknife
from .placebo import Placebo
from .time import Time
from .uncertainty import Contrast, Inference, Uncertainty, effective_count

METHODS: dict[str, type[Placebo | Jackknife | Time]] = {"placebo": Placebo, "jackknife": Jackknife, "time": Time}
# The jackknife takes over from placebos as the treated groups rise between these numbers, or between these shares of
# the controls' number. It counts in full only from the end of `ENOUGH_TREATED`.
MANY_TREATED, MANY_PER_CONTROL, ENOUGH_TREATED = (10, 30), (0.5, 1), (4, 8)


def check_method(panel: Panel, name: str | None) -> list[str]:
    """Refuse a named method that the panel does not allow, and return a note if the default finds none."""
    if name not in (None, "auto", *METHODS):
        raise InputError(f"inference must be 'auto', 'placebo', 'jackknife', 'time' or None, got {name!r}")
    refusals = {each: method.refusal(panel) for each, method in METHODS.items()} if name else {}
    valid = [each for each, refusal in refusals.items() if refusal is None]
    if name in refusals and name not in valid:
        remedy = f"use the {valid[0]} method" if valid else "ask for the estimate without inference"
        raise InputError(f"{refusals[name]}; {remedy}")
    return [f"there is no interval: {'; '.join(map(str, refusals.values()))}"] if name and not valid else []


@dataclass(frozen=True, eq=False)
class Mixture:
    """Methods with their shares. The standard error is the geometric mean of those that they give."""

    methods: dict[str, Inference]
    shares: dict[str, float]
    excess: Excess  # of the methods that compare units

    @property
    def name(self) -> str:
        """The name of the method with the largest share."""
        return max(self.shares, key=self.shares.__getitem__)

    @property
    def description(self) -> str:
        mixed = len(self.methods) > 1
        parts = [f"{self.shares[name]:.0%} " * mixed + each.description for name, each in self.methods.items()]
        if round(self.excess.factor, 2) > 1:
            parts.append(f"widened by {self.excess.factor - 1:.0%} for the treated units' earlier errors")
        return "; ".join(parts)

    def of(self, contrast: Contrast) -> Uncertainty | None:
        found = {name: known for name, method in self.methods.items() if (known := method.of(contrast))}
        found = {name: each if name == "time" else self.excess.widen(each) for name, each in found.items()}
        if len(found) < 2 or not all(each.se for each in found.values()):
            return max(found.values(), key=lambda each: each.se, default=None)
        parts, shares = [*found.values()], np.array([self.shares[name] for name in found])
        shares /= shares.sum()
        errors = np.array([each.se for each in parts])
        factors = np.exp(shares @ np.log(errors)) / errors
        leading = parts[shares.argmax()]
        keys, sources = [], []
        for name, each in found.items():
            keys.append(each.keys * len(METHODS) + [*METHODS].index(name))
            own = np.broadcast_to(each.sources, each.keys.shape)
            sources.append(np.where(own > 0, own * len(METHODS) + [*METHODS].index(name), 0))
        return Uncertainty(
            np.concatenate(keys),
            np.concatenate([each.pieces * by for each, by in zip(parts, factors * shares**0.5, strict=True)]),
            float(1 / (shares @ [1 / each.freedom for each in parts])),
            None if leading.placebos is None else leading.placebos * factors[shares.argmax()],
            np.concatenate(sources),
        )


def make_inference(fit: Counterfactual, name: str | None) -> Mixture | None:
    """Return the named method, or for "auto" the mixture of the valid ones. It is None if there is none."""
    valid = [each for each, method in METHODS.items() if name in (each, "auto") and not method.refusal(fit.panel)]
    if not valid:
        return None
    shares = {each: share for each, share in _shares(fit, valid).items() if share > 0}
    methods: dict[str, Inference] = {each: METHODS[each](fit) for each in shares}
    across = {each: method for each, method in methods.items() if each != "time"}
    excess = backtest(fit, Mixture(across, shares, Excess())) if across and name == "auto" else Excess()
    return Mixture(methods, shares, excess)


def _shares(fit: Counterfactual, valid: list[str]) -> dict[str, float]:
    panel = fit.panel
    shares = {each: 1.0 for each in valid if each != "time"}
    if len(shares) == 2:
        # A few large units among many small ones are as good as few.
        rows = panel.treated_units
        treated = round(
            effective_count(np.bincount(panel.groups[rows], (fit.weighting.sizes * panel.weights)[rows])), 9
        )
        per_control = treated / len(panel.control_groups)
        many = max(np.interp(treated, MANY_TREATED, (0, 1)), np.interp(per_control, MANY_PER_CONTROL, (0, 1)))
        shares["jackknife"] = float(many * np.interp(treated, ENOUGH_TREATED, (0, 1)))
        shares["placebo"] = 1 - shares["jackknife"]
    if "time" not in valid:
        return shares
    time = float(fit.weighting.regression_share[panel.cells].mean()) if shares else 1.0
    return {each: (1 - time) * share for each, share in shares.items()} | {"time": time}
