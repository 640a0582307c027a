"""The rating expert: a draft that is linear in the observed cells, and a network on their tokens alone."""

from .expert import RatingExpert
from .features import VERSION

__all__ = ["VERSION", "RatingExpert"]
