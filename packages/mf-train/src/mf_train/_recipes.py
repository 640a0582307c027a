"""The recipes that `mf train` knows by name."""

from collections.abc import Callable

from mf_core import InputError

from ._general.recipe import compact
from ._paper.recipe import debug, paper, paper_recsys
from ._ratings.recipe import recsys
from ._recipe import Recipe
from ._series.recipe import series

RECIPES: dict[str, Callable[[], Recipe | list[Recipe]]] = {
    "compact": compact,
    "recsys": recsys,
    "series": series,
    "paper": paper,
    "paper-recsys": paper_recsys,
    "debug": debug,
}


def recipes(name: str) -> list[Recipe]:
    """Return the phases of the named recipe, in order. Most have only one."""
    if name not in RECIPES:
        raise InputError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    phases = RECIPES[name]()
    return [phases] if isinstance(phases, Recipe) else phases
