"""The recommender behind `mf recommend`, where ids come as text and from several files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd

from mf_core import InputError
from mf_core.base import about
from mf_core.cli import read
from mf_core.files import ReadOptions
from mf_core.plugins import Settings

from .._feedback.columns import named, still_present
from .._feedback.feedback import Earlier
from .._feedback.ids import as_index, as_text
from .._feedback.sources import Source, in_order_of_appearance
from .._recommender import MatrixFormerRecommender
from .._serving.lists import Lister
from . import layout


class Session:
    model: MatrixFormerRecommender

    def __init__(self, reading: ReadOptions, options: Mapping[str, str]) -> None:
        self.reading = reading
        self.options = options
        self.from_text = True  # every id was read from a text file

    def fit(self, file: Path, settings: Settings, rank_by: str, implicit: bool) -> None:
        source = self._source(file, implicit, {}, None)
        self.model = MatrixFormerRecommender(**vars(settings), rank_by=rank_by, implicit=source.feedback.implicit)
        with about(file):
            self.model.fit(source)

    def open(self, file: Path, rank_by: str | None, implicit: bool) -> None:
        self.model = MatrixFormerRecommender.load(file)
        self.from_text = False
        self.model.rank_by = rank_by or self.model.rank_by
        if implicit and not self.model.implicit:
            raise InputError(f"--implicit is for events, and {file} was fitted on ratings")

    def add(self, file: Path) -> None:
        fit = self.model._indexed()  # noqa: SLF001
        feedback = self._source(file, self.model.implicit, fit.columns, fit.predictor.earlier).feedback
        rows = feedback.rows.assign(**{role: self._ids(role, feedback.rows[role]) for role in ("user", "item")})
        with about(file):
            self.model.partial_fit(in_order_of_appearance(feedback.subset(rows), {}))

    def similar(self, item: str, k: int) -> pd.DataFrame:
        return _rounded(self.model.similar_items(self._typed("item", [item])[0], k))

    def lists(
        self,
        users: Iterable[str],
        newcomer: Mapping[str, float],
        k: int,
        remove_seen: bool | None,
        candidates: Path | None,
        exclude: Path | None,
    ) -> pd.DataFrame:
        items, excluded = (file and self._choice(file, shared=bool(newcomer)) for file in (candidates, exclude))
        if not newcomer:
            chosen = self._typed("user", users, "; for someone new, use --rated ITEM=RATING") or None
            return _rounded(self.model.recommend_all(k, remove_seen, users=chosen, items=items, exclude=excluded))
        given = dict(zip(self._typed("item", newcomer), newcomer.values(), strict=True))
        lister = Lister(self.model._fitted(), self.model.rank_by)  # noqa: SLF001
        return _rounded(lister.for_newcomer(given, k, remove_seen is not False, items, excluded, in_order=True))

    def _source(self, file: Path, implicit: bool, remembered: Mapping[str, str], earlier: Earlier | None) -> Source:
        """Read a file of feedback. The flags name its columns, or else the `remembered` names that it has."""
        sheet = read(file, self.reading)
        self.from_text &= sheet.dialect is not None
        known = {role.replace("count", "rating"): name for role, name in still_present(remembered, sheet.frame).items()}
        options = {**known, **self.options, "implicit": str(implicit)}
        with about(file):
            frame = sheet.with_ids(layout.id_columns(sheet.frame, options)).frame
            feedback = layout.load(frame, options, earlier)
            click.echo(f"Read {len(feedback.rows):,} {feedback.noun}: {layout.describe(frame, options)}.", err=True)
        return in_order_of_appearance(feedback, layout.roles(frame, options))

    def _choice(self, file: Path, shared: bool) -> list[Any] | dict[Any, list[Any]]:
        sheet = read(file, ReadOptions())
        frame = sheet.frame
        names = still_present(self.model._indexed().columns, frame) | still_present(self.options, frame)  # noqa: SLF001
        user, item = (names[role] if names.get(role) in frame else named(frame, role) for role in ("user", "item"))
        if item is None or (shared and user is not None):
            raise InputError(f"{file} needs a header that names a column 'item'{', and none of users' * shared}")
        frame = sheet.with_ids(name for name in (user, item) if name is not None).frame.dropna(subset=[item])
        items = self._ids("item", frame[item])
        if user is None:
            return items.tolist()
        lists: dict[Any, list[Any]] = {}
        for owner, label in zip(self._ids("user", frame[user]), items, strict=True):
            lists.setdefault(owner, []).append(label)
        return lists

    def _known(self, role: str) -> dict[str, Any]:
        return {as_text(label): label for label in (self.model.user_ids if role == "user" else self.model.item_ids)}

    def _ids(self, role: str, labels: Iterable[Any]) -> pd.Index:
        """Return the model's own ids for these labels, since another file may read the same id as another type."""
        known = self._known(role)
        return as_index([known.get(as_text(label), label) for label in labels])

    def _typed(self, role: str, names: Iterable[str], remedy: str = "") -> list[Any]:
        """Return the model's ids that were typed as these names."""
        known = self._known(role)
        noun = "events" if self.model.implicit else "ratings"
        for name in names:
            if name not in known:
                raise InputError(f"{role} {name!r} has no {noun}; the {role}s look like {next(iter(known))!r}{remedy}")
        return [known[name] for name in names]


def _rounded(lists: pd.DataFrame) -> pd.DataFrame:
    numbers = [name for name in ("rating", "score") if name in lists]
    return lists.assign(**{name: [float(f"{value:.4g}") for value in lists[name]] for name in numbers})
