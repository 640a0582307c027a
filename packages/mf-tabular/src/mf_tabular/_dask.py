"""`transform` on a Dask DataFrame."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

import pandas as pd

from mf_core import InputError

from ._containers import is_from


def lazy_on_dask(transform: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Make `transform` lazy on Dask. This wraps scikit-learn's `set_output`, which would pull the frame into memory."""

    @wraps(transform)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_from(X, "dask.dataframe"):
            return transform(self, X)
        if self.time is not None or self.by is not None:
            raise InputError("rows in time read one another, so they cannot be filled in partitions; call compute()")
        from dask.delayed import delayed

        # One key in the graph, so a worker rebuilds the context once and not for each partition.
        # A copy, so that a later refit does not change a result that is still to be computed.
        shared = delayed(copy.copy(self), traverse=False)
        meta = self._transform(X._meta)  # noqa: SLF001
        # Dask calls a Parquet column of booleans bool, and a sample of it with gaps is object. Filled, it is bool.
        flags = {name: bool for name, dtype in X.dtypes.items() if dtype == bool and name not in self.passed_through_}  # noqa: E721
        return X.map_partitions(_transform_partition, shared, meta=meta).astype(flags)

    return wrapper


def _transform_partition(partition: pd.DataFrame, imputer: Any) -> pd.DataFrame:
    return imputer._transform(partition)  # noqa: SLF001
