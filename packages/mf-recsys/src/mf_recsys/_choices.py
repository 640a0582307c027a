"""Candidates and exclusions: some items for everyone, or each user's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mf_core import InputError
from mf_core.base import Indices, Mask, warn

from ._ids import as_index
from ._table import Table


class Choices:
    """The items that the users with these `labels` may be shown."""

    def __init__(self, table: Table, labels: pd.Index, items: Any, exclude: Any) -> None:
        self._table, self._labels = table, labels
        self._known = np.arange(len(table.items) + 1) < len(table.items)
        self._items = None if items is None else self._marks(items, candidates=True)
        self._exclude = None if exclude is None else self._marks(exclude, candidates=False)

    def allowed(self, block: slice) -> Mask:
        """Return the mask (users, items) of what a block of the users may be shown."""
        allowed = np.tile(self._known, (len(self._labels[block]), 1))
        for marks, wanted in ((self._items, True), (self._exclude, False)):
            if marks is not None:
                allowed &= (marks[block].toarray() if isinstance(marks, csr_array) else marks) == wanted
        return allowed

    def _marks(self, items: Any, candidates: bool) -> Mask | csr_array:
        if isinstance(items, pd.DataFrame):
            raise InputError("give a list of items, or a dict from each user to a list, and not a frame")
        if not isinstance(items, Mapping):
            return np.bincount(self._columns(items, candidates), minlength=len(self._known)) > 0
        self._table.users.find(list(items))  # refuses ids of the wrong type
        if candidates and (absent := [label for label in self._labels if label not in items]):
            raise InputError(f"items= has no candidates for user {absent[0]!r}; give each user a list, even if empty")
        lists = [as_list(items.get(label, ())) for label in self._labels]
        columns = self._columns([item for own in lists for item in own], candidates)
        starts = np.cumsum([0, *map(len, lists)])
        return csr_array((np.ones(len(columns), bool), columns, starts), (len(lists), len(self._known)))

    def _columns(self, items: Any, candidates: bool) -> Indices:
        columns, unknown = self._table.items.find(items)
        if unknown and candidates:
            warn(f"{self._table.items.describe(unknown)}, so it is not ranked")
        return columns


def as_list(ids: Any) -> pd.Index:
    return as_index(ids if pd.api.types.is_list_like(ids) else [ids])
