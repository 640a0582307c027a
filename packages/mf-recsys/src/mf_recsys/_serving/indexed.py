"""A fit as Cornac sees it, with an index for each user and each item."""

from collections import OrderedDict
from functools import cached_property
from typing import Any

import numpy as np

from mf_core.base import Floats, Indices

from .._cornac import Dataset
from .._feedback.ids import as_text
from .._feedback.sources import Source
from .predictor import FittedFeedback


class IndexedFit:
    """A fit, its `users` and `items` in the order of Cornac's indices, and the `columns` that it was read from."""

    def __init__(self, predictor: FittedFeedback, users: list[Any], items: list[Any], columns: dict[str, str]) -> None:
        self.predictor, self.users, self.items, self.columns = predictor, users, items, columns
        self.user_indices = {label: index for index, label in enumerate(users)}
        self.item_indices = {label: index for index, label in enumerate(items)}
        table = predictor.table
        # From Cornac's indices to the grid's lines; the last entry serves every unknown index.
        self._rows = np.append(table.users.positions(users), len(table.users))
        self._columns = np.append(table.items.positions(items), len(table.items))
        self._prepared: dict[tuple[int, int], np.float64] = {}

    def updated(self, source: Source) -> "IndexedFit":
        """Return a fit that has taken in more feedback. Known ids keep their indices."""
        users, items = [*dict.fromkeys(self.users + source.users)], [*dict.fromkeys(self.items + source.items)]
        return IndexedFit(self.predictor.updated(source.feedback), users, items, self.columns)

    def rows_of(self, users: Any) -> Indices:
        return _lines(self._rows, users)

    def columns_of(self, items: Any) -> Indices:
        return _lines(self._columns, items)

    def scores(self, users: Any, items: Any) -> Floats:
        return self.predictor.scores(*np.broadcast_arrays(self.rows_of(users), self.columns_of(items)))

    def prepare(self, users: Indices, items: Indices) -> None:
        """Score these pairs at once, so that `score` can look them up."""
        pairs = zip(users.tolist(), items.tolist(), strict=True)
        self._prepared = dict(zip(pairs, self.scores(users, items), strict=True))

    def score(self, user: int, item: int) -> Any:
        prepared = self._prepared.get((user, item))
        return self.scores(user, item)[0] if prepared is None else prepared

    def dataset(self) -> Dataset:
        histories = self.predictor.table.histories
        users, items = (np.argsort(lines) for lines in (self._rows, self._columns))
        triples = users[histories.rows], items[histories.columns], histories.values.copy()
        return Dataset(len(self.users), len(self.items), IdMap(self.user_indices), IdMap(self.item_indices), triples)


class IdMap(OrderedDict[Any, int]):
    """Cornac's map from ids to indices, which also finds an id by its text: its server and search pass only text."""

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {as_text(label): index for label, index in self.items()}

    def __missing__(self, label: Any) -> int:
        return self._by_text[label]

    def __contains__(self, label: Any) -> bool:
        return super().__contains__(label) or label in self._by_text

    def get(self, label: Any, default: Any = None) -> Any:
        return self[label] if label in self else default  # noqa: SIM401

    def setdefault(self, label: Any, default: Any = None) -> Any:
        if label not in self:
            self[label] = default
        return self[label]


def _lines(lines: Indices, indices: Any) -> Indices:
    return lines[np.atleast_1d(indices).clip(-1, len(lines) - 1)]
