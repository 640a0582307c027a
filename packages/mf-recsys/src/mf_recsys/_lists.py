"""Lists and similar items, as frames of the caller's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Mask, as_matrix, track, warn

from ._choices import Choices, as_list
from ._clicks.products import blocks
from ._histories import Histories
from ._predictor import Predictor
from ._ranking import RANKINGS, Lists, by_rating, by_score
from ._ratings import Audience


def check_ranking(rank_by: str) -> str:
    if rank_by not in RANKINGS:
        raise InputError(f"rank_by must be {' or '.join(map(repr, RANKINGS))}, got {rank_by!r}")
    return rank_by


@dataclass(frozen=True)
class Lister:
    predictor: Predictor
    rank_by: str

    def top(self, audience: Audience, allowed: Mask, k: int) -> Lists:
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
            warn(f"{table.users.describe(unknown)}, and so gets the list for a typical new user")
        choices, frames = Choices(table, labels, items, exclude), []
        for block in track(blocks(len(rows), len(table.items)), "lists"):
            audience, allowed = self.predictor.audience(rows[block]), choices.allowed(block)
            if remove_seen:
                allowed[audience.histories.rows, audience.histories.columns] = False
            frame = self._frame(self.top(audience, allowed, k), k)
            frames.append(frame.assign(user=labels[block][frame["user"].to_numpy()]))
        return pd.concat(frames, ignore_index=True).infer_objects()

    def for_newcomer(self, history: Any, k: int, items: Any = None, exclude: Any = None) -> pd.DataFrame:
        if isinstance(items, Mapping) or isinstance(exclude, Mapping):
            raise InputError("someone new has no id; give items= and exclude= as lists")
        histories, named = self._newcomer(history)
        allowed = Choices(self.predictor.table, as_list([None]), items, exclude).allowed(slice(None))
        allowed[0, named] = False
        lists = self.top(Audience(histories, np.array([-1])), allowed, k := self._length(k))
        return self._frame(lists, k).drop(columns="user").infer_objects()

    def similar(self, item: Any, k: int) -> pd.DataFrame:
        known, k = self.predictor.table.items, self._length(k)
        (column,), unknown = known.find([item])
        if unknown:
            raise InputError(f"{known.describe(unknown)}, so nothing is known to be like it")
        others = ~np.isin(np.arange(len(known) + 1), [column, len(known)])
        lists = by_score(self.predictor.ranker.similarities(column)[None], others[None], k)
        return self._frame(lists, k).drop(columns="user").infer_objects()

    def _newcomer(self, history: Any) -> tuple[Histories, np.ndarray]:
        """Return a new user's history, and the columns of all the items that it names."""
        predictor, known = self.predictor, self.predictor.table.items
        if isinstance(history, Mapping | pd.Series):
            given = dict(history.items())
            items, times = as_list(list(given)), np.zeros(len(given), np.int64)
            values: Floats = (
                as_matrix(pd.Series(given, dtype=object).to_frame("rating"))[:, 0] if given else np.empty(0)
            )
        elif predictor.implicit and isinstance(history, list | tuple | np.ndarray):
            items = as_list(history)
            times, values = np.arange(len(items)), np.ones(len(items))
        else:
            wanted = (
                "a list of items, or a dict of their counts" if predictor.implicit else "a dict from items to ratings"
            )
            raise InputError(f"expected {wanted}, got {type(history).__name__}")
        columns, unknown = known.find(items)
        if unknown:
            warn(f"{known.describe(unknown)} from others, so it is ignored")
        if not predictor.implicit:
            predictor.check_range(values)
        elif (values < 0).any():
            raise InputError("a count cannot be negative; 0 means no event")
        used = (columns < len(known)) & (values > 0 if predictor.implicit else ~np.isnan(values))
        cells = np.zeros(used.sum(), np.int64), columns[used], values[used], times[used]
        return Histories.of(*cells, (1, len(known) + 1), predictor.implicit), columns[used | (not predictor.implicit)]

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
