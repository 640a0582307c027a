"""The recipes that `mf train` knows by name."""

from collections.abc import Callable

from .._recipe import Recipe
from .compact import compact
from .recsys import recsys

RECIPES: dict[str, Callable[[], Recipe]] = {"compact": compact, "recsys": recsys}
