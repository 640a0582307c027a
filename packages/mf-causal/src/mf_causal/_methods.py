"""Choosing a method of inference that is valid for the design."""

from mf_core import InputError

from ._jackknife import Jackknife
from ._panel import Panel
from ._placebo import Placebo

METHODS: dict[str, type[Placebo | Jackknife]] = {"placebo": Placebo, "jackknife": Jackknife}
MANY_TREATED = 30  # units or clusters; from this many, their own spread says more than the controls' does


def choose_method(panel: Panel, name: str | None) -> tuple[str | None, list[str]]:
    """Return the name of the method to use, and a note if the default finds none."""
    if name is None:
        return None, []
    if name not in ("auto", *METHODS):
        raise InputError(f"inference must be 'auto', 'placebo', 'jackknife' or None, got {name!r}")
    refusals = {each: method.refusal(panel) for each, method in METHODS.items()}
    valid = [each for each, refusal in refusals.items() if refusal is None]
    if name != "auto":
        if name not in valid:
            remedy = f"use the {valid[0]} method" if valid else "ask for the estimate without inference"
            raise InputError(f"{refusals[name]}; {remedy}")
        return name, []
    if not valid:
        return None, [f"there is no interval: {'; '.join(map(str, refusals.values()))}"]
    return valid[-1 if len(panel.treated_groups) >= MANY_TREATED else 0], []
