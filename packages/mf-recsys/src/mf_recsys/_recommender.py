"""The Cornac recommender."""

import os
import threading
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mf_core import InputError
from mf_core.base import Floats, Indices, counted, warn
from mf_core.engine import ModelSpec
from mf_core.plugins import Settings

from . import _storage
from ._clicks.products import blocks
from ._cornac import MEASURE_DOT, ANNMixin, Dataset, Recommender
from ._feedback.sources import read_source
from ._serving.indexed import IndexedFit
from ._serving.lists import Lister, check_ranking
from ._serving.predictor import FittedFeedback

MANY_REPEATS = 0.2  # the share of a log's events from which leaving out repeats is worth a warning
_UPDATING = threading.Lock()  # one update at a time; a lock of a model's own could not be pickled or copied


class MatrixFormerRecommender(Recommender, ANNMixin):
    """Predicts ratings, and ranks items from ratings or from events such as clicks. There is nothing to tune.

    `model`, `device` and `seed` are as for `mf_core.complete`. `name` and `verbose` are Cornac's.
    With `implicit`, values are counts and 0 is no event. That is assumed of a frame with no column of values, or with
    one of quantities or plays. `columns` names a frame's columns where their own names do not say enough: it is a dict
    with any of the keys "user", "item", "rating" or "count", and "time".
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
        columns: Mapping[str, Hashable] | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(name=name, verbose=verbose)
        self.model, self.rank_by, self.device, self.seed, self.implicit = model, rank_by, device, seed, implicit
        self.columns = columns
        self._told_of_repeats = False
        self._fit: IndexedFit | None = None  # replaced whole by an update, so each call reads it once

    def fit(self, train_set: Any, val_set: Dataset | None = None) -> Self:
        """Fit on `train_set`, and return the recommender.

        `train_set` is a pandas or Polars frame, a SciPy sparse matrix or a Cornac dataset. `val_set` is not used.
        """
        source = read_source(train_set, self.implicit, self.columns)
        if check_ranking(self.rank_by) == "rating" and source.feedback.implicit:
            raise InputError("rank_by='rating' needs ratings, and these are events")
        predictor = FittedFeedback(source.feedback, self._settings())
        self._adopt(IndexedFit(predictor, source.users, source.items, source.columns), "is fitted")
        if isinstance(train_set, Dataset):
            self.train_set, self.val_set = train_set, val_set
        return self

    def partial_fit(self, new_rows: Any) -> Self:
        """Take in `new_rows` of ratings or events, and return the recommender.

        Rows count from their own times, or as the newest if they have none. Once enough has been added, everything is
        fitted anew. Other threads are answered from the model as it was until the update is complete.
        """
        with _UPDATING:
            if (fit := self._fit) is None:
                return self.fit(new_rows)
            predictor = fit.predictor
            source = read_source(new_rows, predictor.implicit, None, fit.columns, predictor.earlier)
            self._adopt(fit.updated(source), "is updated")
        return self

    def _adopt(self, fit: IndexedFit, what: str) -> None:
        """Serve from this `fit`, and set what Cornac reads of a fitted model."""
        self._fit = fit
        self.__dict__.pop("train_set", None)
        self.val_set = None
        self.uid_map, self.iid_map = fit.user_indices, fit.item_indices
        self.num_users, self.num_items = len(fit.users), len(fit.items)
        histories, ratings = fit.predictor.table.histories, fit.predictor.ratings
        values = ratings.levels if ratings else histories.values
        self.min_rating, self.max_rating = values.min(), values.max()
        self.global_mean = ratings.units[0] if ratings else values.mean()
        self.is_fitted = True
        if self.verbose:
            pairs = f"{counted(len(histories), 'pair')} with {fit.predictor.feedback.noun}"
            print(f"{self.name} {what}: {counted(self.num_users, 'user')}, {counted(self.num_items, 'item')}, {pairs}")

    @cached_property
    def train_set(self) -> Dataset:
        """All the feedback that the model holds, as the dataset that Cornac's server and search expect."""
        if self._fit is None:
            raise AttributeError("the recommender is not fitted, so it has no train_set")
        return self._fit.dataset()

    @property
    def user_ids(self) -> list[Any]:
        """The users' ids, in the order of Cornac's indices."""
        return self._indexed().users

    @property
    def item_ids(self) -> list[Any]:
        """The items' ids, in the order of Cornac's indices."""
        return self._indexed().items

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
        """Return the two ends of the interval that holds each rating with probability `level`.

        `users` and `items` are as for `predict`.
        """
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
        remove_seen: bool | None = None,
        train_set: Any = None,
        *,
        items: Any = None,
        exclude: Any = None,
    ) -> list[Any]:
        """Return the ids of the best `k` items for the user `user_id`, best first. With `k=-1`, every item is ranked.

        `remove_seen` says whether to leave out the user's own items. By default they are left out, with one
        warning if the log has many repeats. The model knows those items, so `train_set` is not used.
        `items` lists the candidates, and `exclude` the items to leave out.
        The id may also be written as text, which is how Cornac's server passes it.
        """
        if isinstance(user_id, str) and user_id not in (known := self._fitted().table.users).index:
            user_id = known.by_text.get(user_id, user_id)
        return self._lister().for_users([user_id], k, self._removes_seen(remove_seen), items, exclude)["item"].tolist()

    def recommend_all(
        self,
        k: int = 10,
        remove_seen: bool | None = None,
        *,
        users: Iterable[Any] | None = None,
        items: Any = None,
        exclude: Any = None,
    ) -> pd.DataFrame:
        """Return the lists of `users`, or of all users, as a frame of user, rank, item, rating and score.

        A model of events gives no rating. `k` and `remove_seen` are as for `recommend`. `items` and `exclude` are each
        a list for everyone, or a dict from users to their own lists.
        """
        return self._lister().for_users(users, k, self._removes_seen(remove_seen), items, exclude)

    def recommend_new(
        self,
        ratings: Mapping[Any, float] | list[Any],
        k: int = 10,
        remove_seen: bool = True,
        *,
        items: Any = None,
        exclude: Any = None,
    ) -> list[Any]:
        """Return the best `k` items for someone who was not fitted on. The model does not change.

        `ratings` holds their ratings or counts by item or, after a fit on events, their items from first to last.
        `remove_seen`, `items` and `exclude` are as for `recommend`.
        """
        return self._lister().for_newcomer(ratings, k, remove_seen, items, exclude)["item"].tolist()

    def similar_items(self, item: Any, k: int = 10, *, exclude: Any = None) -> pd.DataFrame:
        """Return the `k` items whose users are most like those of `item`, as a frame of rank, item and score.

        `exclude` lists items to leave out.
        """
        return self._lister().similar(item, k, exclude)

    def transform(self, test_set: Dataset) -> None:
        """Predict all the pairs of `test_set` at once, because Cornac then asks for them one by one. Returns None."""
        self._indexed().prepare(*test_set.uir_tuple[:2])

    def score(self, user_idx: int, item_idx: int | None = None) -> Any:
        """Return the unclipped rating, or event score, of user `user_idx` for item `item_idx` or for every item."""
        fit = self._indexed()
        return fit.scores(user_idx, np.arange(len(fit.items))) if item_idx is None else fit.score(user_idx, item_idx)

    def rank(self, user_idx: int, item_indices: Any = None, k: int = -1, **kwargs: Any) -> tuple[Indices, Floats]:
        """Return the `item_indices` best first for the user `user_idx`, and their scores in the order given.

        Without `item_indices`, all items are ranked. `k` is how many matter, and Cornac's other `kwargs` are not used.
        """
        fit = self._indexed()
        indices = np.arange(len(fit.items)) if item_indices is None else np.asarray(item_indices, np.int64)
        audience, columns = fit.predictor.audience(fit.rows_of(user_idx)), fit.columns_of(indices)
        allowed = np.bincount(columns, minlength=len(fit.predictor.table.items) + 1)[None] > 0
        scores = Lister(fit.predictor, self.rank_by).top(audience, allowed, max(k, 1)).every_score()[columns]
        return indices[np.argsort(-scores, kind="stable")], scores

    def get_vector_measure(self) -> str:
        """Return Cornac's name for the dot product, by which users' and items' vectors are compared."""
        return MEASURE_DOT

    def get_user_vectors(self) -> np.ndarray:
        """Return a vector for each of Cornac's user indices. Products with the items' vectors approximate the lists."""
        fit = self._indexed()
        predictor, rows = fit.predictor, fit.rows_of(np.arange(len(fit.users)))
        audiences = (predictor.audience(rows[block]) for block in blocks(len(rows), 256))
        if self.rank_by == "rating":
            return np.vstack([predictor.rating_model().user_vectors(each) for each in audiences], dtype=np.float32)
        return np.vstack([predictor.ranker.user_vectors(each.histories) for each in audiences])

    def get_item_vectors(self) -> np.ndarray:
        """Return a vector for each of Cornac's item indices."""
        fit = self._indexed()
        predictor = fit.predictor
        vectors = predictor.rating_model().item_vectors if self.rank_by == "rating" else predictor.ranker.item_vectors
        return vectors[fit.columns_of(np.arange(len(fit.items)))].astype(np.float32)

    def save(
        self, save_dir: str | os.PathLike[str] | None = None, save_trainset: bool = False, metadata: Any = None
    ) -> str | None:
        """Write the settings, ids, feedback and fit to a new file in the folder `save_dir`, and return its path.

        The file goes in a subfolder with the model's name. Without `save_dir` nothing is written, as in Cornac.
        `save_trainset` adds the pickled dataset that Cornac's server looks for beside it; `load` never reads that.
        `metadata` is a dict to keep in the file's header, as JSON.
        """
        if save_dir is None:
            return None
        fit = self._indexed()
        predictor = fit.predictor
        columns = self.columns and {role: str(name) for role, name in self.columns.items()}
        settings = {key: getattr(self, key) for key in _storage.SETTINGS} | {"seed": int(self.seed), "columns": columns}
        solved = predictor.saved(self.rank_by)
        saved = _storage.Saved(settings, fit.users, fit.items, predictor.feedback, predictor.added, solved, fit.columns)
        path = _storage.write(
            Path(save_dir) / self.name, saved, metadata or {}, fit.dataset() if save_trainset else None
        )
        if self.verbose:
            print(f"{self.name} model is saved to {path}")
        return str(path)

    @classmethod
    def load(cls, model_path: str | os.PathLike[str], trainable: bool = False) -> Self:
        """Return the recommender saved at `model_path`, or the latest in that folder. `trainable` is Cornac's flag."""
        saved = _storage.read(path := _storage.locate(Path(model_path)))
        model = cls(**saved.settings, implicit=saved.feedback.implicit)
        predictor = FittedFeedback(saved.feedback, cls._settings(model), saved.fit).extended(saved.added)
        cls._adopt(model, IndexedFit(predictor, saved.users, saved.items, saved.columns), "is loaded")
        model.trainable, model.load_from = trainable, str(path)
        return model

    def _settings(self) -> Settings:
        return Settings(self.model, self.device, self.seed)

    def _indexed(self) -> IndexedFit:
        if self._fit is None:
            raise InputError("the recommender is not fitted; call fit first")
        return self._fit

    def _fitted(self) -> FittedFeedback:
        return self._indexed().predictor

    def _lister(self) -> Lister:
        return Lister(self._fitted(), self.rank_by)

    def _removes_seen(self, remove_seen: bool | None) -> bool:
        """Return what `remove_seen` means. The first time that its default hides many repeats, say so."""
        if remove_seen is not None:
            return remove_seen
        if not self._told_of_repeats and (share := self._fitted().table.histories.repeat_share) >= MANY_REPEATS:
            self._told_of_repeats = True
            warn(
                f"{share:.0%} of the events are repeats, and lists leave out what a user has already had; "
                "remove_seen=False or --keep-seen ranks those items too"
            )
        return True
