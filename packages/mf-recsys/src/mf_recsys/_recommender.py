"""The Cornac recommender."""

import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, counted
from mf_core.engine import ModelSpec, SavedFit
from mf_core.plugins import Settings

from . import _storage
from ._clicks.products import blocks
from ._cornac import MEASURE_DOT, ANNMixin, Dataset, Recommender
from ._feedback.sources import Source, read_source
from ._serving.lists import Lister, check_ranking
from ._serving.predictor import FittedFeedback


class MatrixFormerRecommender(Recommender, ANNMixin):
    """Predicts ratings, and ranks items from ratings or from events such as clicks. There is nothing to tune.

    `model`, `device` and `seed` are as for `mf_core.complete`. `name` and `verbose` are Cornac's.
    With `implicit`, values are counts and 0 is no event. That is assumed of a frame with no column of values.
    On ratings, `rank_by="appeal"` orders lists by how likely the user is to interact with an item and to like it;
    `"rating"` orders them by predicted rating alone.

    `score`, `rate`, `rank` and the vectors use Cornac's indices. Every other method takes the caller's own ids.
    """

    def __init__(
        self,
        model: ModelSpec = "compact",
        *,
        rank_by: str = "appeal",
        device: str = "auto",
        seed: int = 0,
        name: str = "MatrixFormer",
        implicit: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(name=name, verbose=verbose)
        self.model, self.rank_by, self.device, self.seed, self.implicit = model, rank_by, device, seed, implicit
        self._predictor: FittedFeedback | None = None

    def fit(self, train_set: Any, val_set: Dataset | None = None) -> Self:
        """Fit on `train_set`, and return the recommender.

        It takes a pandas or Polars frame, a SciPy sparse matrix or a Cornac dataset. `val_set` is not used.
        """
        self._fit(read_source(train_set, self.implicit))
        if isinstance(train_set, Dataset):
            self.train_set, self.val_set = train_set, val_set
        return self

    def partial_fit(self, new_rows: Any) -> Self:
        """Take in `new_rows` of later ratings or events without fitting again, and return the recommender."""
        if self._predictor is None:
            return self.fit(new_rows)
        return self._add(read_source(new_rows, self._predictor.implicit))

    def _fit(self, source: Source, saved: SavedFit | None = None) -> Self:
        if check_ranking(self.rank_by) == "rating" and source.feedback.implicit:
            raise InputError("rank_by='rating' needs ratings, and these are events")
        self._predictor = FittedFeedback(source.feedback, Settings(self.model, self.device, self.seed), saved)
        self._index(source.users, source.items)
        self._tell("is fitted")
        return self

    def _add(self, source: Source) -> Self:
        self._fitted().add(source.feedback)
        self._index(
            [*dict.fromkeys([*self.user_ids, *source.users])], [*dict.fromkeys([*self.item_ids, *source.items])]
        )
        self._tell("is updated")
        return self

    def _index(self, users: list[Any], items: list[Any]) -> None:
        """Set what Cornac reads of a fitted model."""
        table, ratings = self._fitted().table, self._fitted().ratings
        Recommender.__init__(self, self.name, self.trainable, self.verbose)  # forgets the ids that it caches
        self.__dict__.pop("train_set", None)
        self.val_set = None
        self.uid_map, self.iid_map = ({label: index for index, label in enumerate(ids)} for ids in (users, items))
        self.num_users = len(users)
        self.num_items = len(items)
        self.is_fitted = True
        values = ratings.levels if ratings else table.histories.values
        self.min_rating, self.max_rating = values.min(), values.max()
        self.global_mean = ratings.units[0] if ratings else values.mean()
        # From Cornac's indices to the grid's lines; the last entry serves every unknown index.
        self._rows = np.append(table.users.positions(users), len(table.users))
        self._columns = np.append(table.items.positions(items), len(table.items))
        self._prepared: dict[tuple[int, int], np.float64] = {}

    @cached_property
    def train_set(self) -> Dataset:
        """All the feedback that the model holds, as the dataset that Cornac's server and search expect."""
        if self._predictor is None:
            raise AttributeError("the recommender is not fitted, so it has no train_set")
        histories = self._predictor.table.histories
        users, items = (np.argsort(lines) for lines in (self._rows, self._columns))
        triples = users[histories.rows], items[histories.columns], histories.values.copy()
        return Dataset(self.num_users, self.num_items, OrderedDict(self.uid_map), OrderedDict(self.iid_map), triples)

    @property
    def weights(self) -> dict[str, float]:
        """Each expert's weight in the blend that predicts ratings. A model of events has none."""
        ratings = self._fitted().ratings
        return dict(ratings.blend.weights) if ratings else {}

    def predict(self, users: Any, items: Any) -> Floats:
        """Return the predicted rating of each pair of `users` and `items`, within the fitted range.

        After a fit on events, it returns the scores that order a user's list. One id on either side goes with every id
        on the other.
        """
        predictor = self._fitted()
        scores = predictor.scores(*predictor.positions(users, items))
        return predictor.ratings.clip(scores) if predictor.ratings else scores

    def predict_interval(self, users: Any, items: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return the two ends of the interval that holds the rating of each pair with probability `level`."""
        predictor = self._fitted()
        return predictor.interval(predictor.forecast(*predictor.positions(users, items)), level)

    def predict_proba(self, users: Any, items: Any) -> pd.DataFrame:
        """Return a frame with a row for each pair of `users` and `items`, and the probability of each rating."""
        predictor = self._fitted()
        return predictor.probabilities(predictor.forecast(*predictor.positions(users, items)))

    def recommend(
        self,
        user_id: Any,
        k: int = 10,
        remove_seen: bool = True,
        train_set: Any = None,
        *,
        items: Any = None,
        exclude: Any = None,
    ) -> list[Any]:
        """Return the best `k` items for the user `user_id`, best first.

        `items` lists the candidates, and `exclude` the items to leave out. `remove_seen` leaves out the user's own
        items; the model knows those, so `train_set` is not used. The id may also be written as text, which is how
        Cornac's server passes it.
        """
        if isinstance(user_id, str) and user_id not in (known := self._fitted().table.users).index:
            user_id = known.by_text.get(user_id, user_id)
        return self._lister().for_users([user_id], k, remove_seen, items, exclude)["item"].tolist()

    def recommend_all(
        self,
        k: int = 10,
        remove_seen: bool = True,
        *,
        users: Iterable[Any] | None = None,
        items: Any = None,
        exclude: Any = None,
    ) -> pd.DataFrame:
        """Return the lists of `users`, or of all users, as a frame of user, rank, item, rating and score.

        A model of events gives no rating. `k` and `remove_seen` are as for `recommend`. `items` and `exclude` are each
        a list for everyone, or a dict from users to their own lists.
        """
        return self._lister().for_users(users, k, remove_seen, items, exclude)

    def recommend_new(
        self, ratings: Mapping[Any, float] | list[Any], k: int = 10, *, items: Any = None, exclude: Any = None
    ) -> list[Any]:
        """Return the best `k` items for someone who was not fitted on. The model does not change.

        `ratings` holds their ratings or counts by item or, after a fit on events, their items from first to last.
        `items` and `exclude` are as for `recommend`.
        """
        return self._lister().for_newcomer(ratings, k, items, exclude)["item"].tolist()

    def similar_items(self, item: Any, k: int = 10) -> pd.DataFrame:
        """Return the `k` items whose users are most like those of `item`, as a frame of rank, item and score."""
        return self._lister().similar(item, k)

    def transform(self, test_set: Dataset) -> None:
        """Predict a test set's pairs at once, because Cornac then asks for them one by one."""
        users, items = test_set.uir_tuple[:2]
        self._prepared = dict(
            zip(zip(users.tolist(), items.tolist(), strict=True), self._scores(users, items), strict=True)
        )

    def score(self, user_idx: int, item_idx: int | None = None) -> Any:
        """Return a user's unclipped rating, or score of an event, for the item `item_idx` or else for every item."""
        self._fitted()
        if item_idx is None:
            return self._scores(user_idx, np.arange(self.num_items))
        prepared = self._prepared.get((user_idx, item_idx))
        return self._scores(user_idx, item_idx)[0] if prepared is None else prepared

    def rank(self, user_idx: int, item_indices: Any = None, k: int = -1, **kwargs: Any) -> tuple[Indices, Floats]:
        """Return the `item_indices` best first, and their scores in the order given. `k` is how many matter."""
        predictor = self._fitted()
        indices = np.arange(self.num_items) if item_indices is None else np.asarray(item_indices, np.int64)
        audience = predictor.audience(_lines(self._rows, user_idx))
        columns = _lines(self._columns, indices)
        allowed = np.bincount(columns, minlength=len(predictor.table.items) + 1)[None] > 0
        scores = self._lister().top(audience, allowed, max(k, 1)).every_score()[columns]
        return indices[np.argsort(-scores, kind="stable")], scores

    def get_vector_measure(self) -> str:
        """Return Cornac's name for the dot product, by which users' and items' vectors are compared."""
        return MEASURE_DOT

    def get_user_vectors(self) -> np.ndarray:
        """Return a vector for each of Cornac's user indices. Products with the items' vectors approximate the lists."""
        predictor, rows = self._fitted(), self._rows[:-1]
        audiences = (predictor.audience(rows[block]) for block in blocks(len(rows), 256))
        if self.rank_by == "rating":
            return np.vstack([predictor.rating_model().user_vectors(each) for each in audiences], dtype=np.float32)
        return np.vstack([predictor.ranker.user_vectors(each.histories) for each in audiences])

    def get_item_vectors(self) -> np.ndarray:
        """Return a vector for each of Cornac's item indices."""
        predictor = self._fitted()
        vectors = predictor.rating_model().item_vectors if self.rank_by == "rating" else predictor.ranker.item_vectors
        return vectors[self._columns[:-1]].astype(np.float32)

    def save(
        self, save_dir: str | os.PathLike[str] | None = None, save_trainset: bool = False, metadata: Any = None
    ) -> str | None:
        """Write the settings, ids, feedback and fit to a new file in `save_dir/name`, and return its path.

        `save_trainset` adds the pickled dataset that Cornac's server looks for beside it. `load` never reads that.
        """
        if save_dir is None:
            return None
        predictor = self._fitted()
        settings = {key: getattr(self, key) for key in _storage.SETTINGS} | {"seed": int(self.seed)}
        fit = predictor.saved(self.rank_by)
        saved = _storage.Saved(settings, self.user_ids, self.item_ids, predictor.feedback, predictor.added, fit)
        path = _storage.write(
            Path(save_dir) / self.name, saved, metadata or {}, self.train_set if save_trainset else None
        )
        if self.verbose:
            print(f"{self.name} model is saved to {path}")
        return str(path)

    @classmethod
    def load(cls, model_path: str | os.PathLike[str], trainable: bool = False) -> Self:
        """Return the recommender saved at `model_path`, or the latest in that folder. `trainable` is Cornac's flag."""
        saved = _storage.read(path := _storage.locate(Path(model_path)))
        model = cls(**saved.settings, implicit=saved.feedback.implicit)
        cls._fit(model, Source(saved.feedback, saved.users, saved.items), saved.fit)
        cls._add(model, Source(saved.added, [], []))
        model.trainable, model.load_from = trainable, str(path)
        return model

    def _scores(self, users: Any, items: Any) -> Floats:
        return self._fitted().scores(*np.broadcast_arrays(_lines(self._rows, users), _lines(self._columns, items)))

    def _fitted(self) -> FittedFeedback:
        if self._predictor is None:
            raise InputError("the recommender is not fitted; call fit first")
        return self._predictor

    def _lister(self) -> Lister:
        return Lister(self._fitted(), self.rank_by)

    def _tell(self, what: str) -> None:
        if self.verbose:
            predictor = self._fitted()
            pairs = f"{counted(len(predictor.table.histories), 'pair')} with {predictor.feedback.noun}"
            print(f"{self.name} {what}: {counted(self.num_users, 'user')}, {counted(self.num_items, 'item')}, {pairs}")


def _lines(lines: Indices, indices: Any) -> Indices:
    return lines[np.atleast_1d(indices).clip(-1, len(lines) - 1)]
