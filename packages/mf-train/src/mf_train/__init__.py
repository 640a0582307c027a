"""Pre-training for MatrixFormer on synthetic matrices. Run it with `mf train`, or with `train`."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._phases import train
    from ._recipe import Recipe
    from ._recipes import recipes

__all__ = ["Recipe", "recipes", "train"]

__getattr__, __dir__ = lazy_names(__name__, Recipe="_recipe", recipes="_recipes", train="_phases")
