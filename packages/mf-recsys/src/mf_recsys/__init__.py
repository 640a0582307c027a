"""MatrixFormer for ratings: a Cornac recommender."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._recommender import MatrixFormerRecommender

__all__ = ["MatrixFormerRecommender"]

__getattr__, __dir__ = lazy_names(__name__, MatrixFormerRecommender="_recommender")
