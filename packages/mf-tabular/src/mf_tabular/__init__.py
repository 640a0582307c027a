"""MatrixFormer for tables: a scikit-learn imputer."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._imputer import MatrixFormerImputer

__all__ = ["MatrixFormerImputer"]

__getattr__, __dir__ = lazy_names(__name__, MatrixFormerImputer="_imputer")
