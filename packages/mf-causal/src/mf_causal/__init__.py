"""Treatment effects from panel data, by completing the untreated outcomes."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._effect import Effect, compare, estimate_att
    from ._long import from_long
    from ._study import placebo_study

__all__ = ["Effect", "compare", "estimate_att", "from_long", "placebo_study"]

__getattr__, __dir__ = lazy_names(
    __name__, Effect="_effect", compare="_effect", estimate_att="_effect", from_long="_long", placebo_study="_study"
)
