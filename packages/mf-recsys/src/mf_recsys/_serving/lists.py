"""Lists and similar items, as frames of the caller's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mf_core import InputError
from mf_core.base import Floats, Indices, Mask, as_matrix, track, warn

from .._clicks.products import blocks
from .._feedback.feedback import set_aside
from .._feedback.histories import Histories
from .._feedback.ids import as_index
from .._feedback.log import FeedbackGrid, Log
from .._ratings import UserBatch
from .predictor import FittedFeedback
from .ranking import RANKINGS, Lists, by_rating, by_score


def check_ranking(rank_by: str) -> str:
    if rank_by not in RANKINGS:
        raise InputError(f"rank_by must be {' or '.join(map(repr, RANKINGS))}, got {rank_by!r}")
    return rank_by


@dataclass(frozen=True)
class Lister:
    predictor: FittedFeedback
    rank_by: str

    def top(self, audience: UserBatch, allowed: Mask, k: int) -> Lists:
        predictor = self.predictor
        if check_ranking(self.rank_by) == "rating":
            return by_rating(predictor.rating_model(), audience, None, allowed, k)
        met: Any = predictor.ranker.scores(audience.histories)
        return (
            by_rating(predictor.ratings, audience, met, allowed, k) if predictor.ratings else by_score(met, allowed, k)
        )

    def for_users(self, users: Any, k: int, remove_seen: bool, items: Any = None, exclude: Any = None) -> pd.DataFrame:
        """Return the lists of these users or, given None, of those who have candidates of their own, or else of all."""
        table, k = self.predictor.table, self._length(k)
        if users is None:
            users = list(items) if isinstance(items, Mapping) else table.users.index
        rows, unknown = table.users.find(labels := as_list(users))
        if unknown:
            warn(f"{table.users.describe(unknown)}, and so gets the list for a typical new user; see recommend_new")
        choices, frames = Choices(table, labels, items, exclude), []
        for block in track(blocks(len(rows), len(table.items)), "lists"):
            audience = self.predictor.audience(rows[block])
            allowed = choices.allowed(block)
            if remove_seen:
                allowed[audience.histories.rows, audience.histories.columns] = False
            frame = self._frame(self.top(audience, allowed, k), k)
            frames.append(frame.assign(user=labels[block][frame["user"].to_numpy()]))
        return pd.concat(frames, ignore_index=True).infer_objects()

    def for_newcomer(
        self, history: Any, k: int, remove_seen: bool, items: Any, exclude: Any, in_order: bool = False
    ) -> pd.DataFrame:
        """Return the list for someone with this history. With `in_order`, a dict runs from first to last too."""
        if isinstance(items, Mapping) or isinstance(exclude, Mapping):
            raise InputError("someone new has no id; give items= and exclude= as lists")
        histories, named = self._newcomer(history, in_order)
        allowed = Choices(self.predictor.table, as_list([None]), items, exclude).allowed(slice(None))
        allowed[0, named] &= not remove_seen
        lists = self.top(UserBatch(histories, np.array([-1])), allowed, k := self._length(k))
        return self._frame(lists, k).drop(columns="user").infer_objects()

    def similar(self, item: Any, k: int, exclude: Any = None) -> pd.DataFrame:
        known, k = self.predictor.table.items, self._length(k)
        (column,), unknown = known.find([item])
        if unknown:
            raise InputError(f"{known.describe(unknown)}, so nothing is known to be like it")
        if isinstance(exclude, Mapping):
            raise InputError("similar items are for no user; give exclude= as a list")
        others = Choices(self.predictor.table, as_list([None]), None, exclude).allowed(slice(None))
        others[0, column] = False
        lists = by_score(self.predictor.ranker.similarities(column)[None], others, k)
        return self._frame(lists, k).drop(columns="user").infer_objects()

    def _newcomer(self, history: Any, in_order: bool) -> tuple[Histories, np.ndarray]:
        """Return a new user's history, and the columns of all the items that it names."""
        predictor, known = self.predictor, self.predictor.table.items
        if predictor.implicit and isinstance(history, pd.Series) and self._is_session(history):
            history = history.tolist()
        if isinstance(history, Mapping | pd.Series):
            given = dict(history.items())
            items, times = as_list(list(given)), np.arange(len(given), dtype=float) * in_order
            values: Floats = (
                as_matrix(pd.Series(given, dtype=object).to_frame("rating"))[:, 0] if given else np.empty(0)
            )
        elif predictor.implicit and isinstance(history, list | tuple | np.ndarray | pd.Index):
            items = as_list(history)
            times, values = np.arange(len(items), dtype=float), np.ones(len(items))
        else:
            wanted = (
                "a list of items, or a dict of their counts" if predictor.implicit else "a dict from items to ratings"
            )
            raise InputError(f"expected {wanted}, got {type(history).__name__}")
        columns, unknown = known.find(items)
        if unknown:
            warn(f"{known.describe(unknown)} from others, so it is ignored")
        if not predictor.implicit:
            rows = pd.DataFrame({"user": "new", "item": items, "rating": values})
            values = np.where(set_aside(rows, predictor.earlier), np.nan, values)
            predictor.check_range(values)
        elif (values < 0).any():
            raise InputError("a count cannot be negative; 0 means no event")
        used = (columns < len(known)) & (values > 0 if predictor.implicit else ~np.isnan(values))
        cells = np.zeros(used.sum(), np.int64), columns[used], values[used], times[used]
        log = Log.of(*cells, (1, len(known) + 1), predictor.implicit).rewound(np.inf)  # it has all just happened
        return log.histories, columns[used | (not predictor.implicit)]

    def _is_session(self, history: pd.Series) -> bool:
        """Tell whether a series holds items, and not the counts of the items in its index."""
        index, known = history.index, self.predictor.table.items
        if not pd.api.types.is_numeric_dtype(history.infer_objects()):
            return True
        if history.name == "count" or index.name is not None or index.dtype.kind not in "iu":
            return False
        if index.equals(pd.RangeIndex(len(index))):
            return True
        if (known.positions(history) < len(known)).any():
            raise InputError("this series could hold items, or their counts; give its .tolist() or its .to_dict()")
        return False

    def _length(self, k: int) -> int:
        if not isinstance(k, int | np.integer) or (k < 1 and k != -1):
            raise InputError(f"k must be a positive integer, or -1 for every item; got {k!r}")
        return len(self.predictor.table.items) if k == -1 else int(k)

    def _frame(self, lists: Lists, k: int) -> pd.DataFrame:
        """Return the lists as a frame, whose column `user` holds their row numbers."""
        cells = member, slot = np.isfinite(lists.scores[:, :k]).nonzero()
        frame = {"user": member, "rank": slot + 1, "item": self.predictor.table.items.index[lists.columns[cells]]}
        if lists.ratings is not None:
            frame["rating"] = self.predictor.rating_model().clip(lists.ratings[cells])
        return pd.DataFrame(frame | {"score": lists.scores[cells]})


class Choices:
    """The items that the users with these `labels` may be shown."""

    def __init__(self, table: FeedbackGrid, labels: pd.Index, items: Any, exclude: Any) -> None:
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
