"""MatrixFormer for tables: a scikit-learn imputer for mixed types, with multiple imputation."""

from typing import TYPE_CHECKING

from mf_core._lazy import lazy_names

if TYPE_CHECKING:
    from ._imputer import MatrixFormerImputer
    from ._metrics import dataset_bootstrap
    from ._plots import plot_filled, plot_missing
    from ._pool import Pooled, pool

__all__ = ["MatrixFormerImputer", "Pooled", "dataset_bootstrap", "plot_filled", "plot_missing", "pool"]

__getattr__, __dir__ = lazy_names(
    __name__,
    MatrixFormerImputer="_imputer",
    dataset_bootstrap="_metrics",
    plot_filled="_plots",
    plot_missing="_plots",
    Pooled="_pool",
    pool="_pool",
)
