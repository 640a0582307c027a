"""A saved recommender: its settings, ids, feedback and fit in a safetensors file, which holds no pickle."""

import os
import pickle
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import torch

from mf_core import InputError
from mf_core.base import atomic_path, isolated, read_tensors, write_tensors
from mf_core.engine import SavedFit, findable

from ._feedback.feedback import Feedback
from ._feedback.ids import Ids, as_index
from ._feedback.times import LONG_AGO, UNDATED, just_after

KIND, VERSION, SUFFIX = "matrixformer-recommender", 4, ".safetensors"
SETTINGS = ("model", "name", "rank_by", "seed")  # the device belongs to the machine, and is not kept
ADDED = "added "  # begins the names of the tensors that hold what came after the fit


@dataclass(frozen=True)
class Saved:
    settings: dict[str, Any]
    users: list[Any]  # in the order of Cornac's indices
    items: list[Any]
    feedback: Feedback  # what was fitted on; before version 3, always ratings with no times
    added: Feedback  # and what came after
    fit: SavedFit | None  # version 1 has none
    columns: dict[str, str]  # the name of each role's column at the fit; none before version 4


@isolated
def write(folder: Path, saved: Saved, metadata: dict[str, Any], train_set: Any = None) -> Path:
    """Write a new file in `folder`, and return its path. A `train_set` is pickled beside it for Cornac's server."""
    model = saved.settings["model"]
    if not isinstance(model, str | os.PathLike):
        raise InputError("a recommender made from a loaded model cannot be saved; give model= its name or path")
    settings = saved.settings | {"model": findable(model)}
    header: dict[str, Any] = {"settings": settings, "metadata": metadata, "implicit": saved.feedback.implicit}
    header |= {"users": _plain(saved.users), "items": _plain(saved.items), "columns": saved.columns}
    header["time_kind"] = saved.added.time_kind
    tensors = _tensors(saved, saved.feedback.rows, "") | _tensors(saved, saved.added.rows, ADDED)
    if saved.fit:
        header |= {
            "checksum": saved.fit.checksum,
            "solved": {key: len(parts) for key, parts in saved.fit.arrays.items()},
        }
        tensors |= {f"{key}/{n}": _tensor(a) for key, parts in saved.fit.arrays.items() for n, a in enumerate(parts)}
    path = folder / f"{datetime.now(UTC):%Y-%m-%d_%H-%M-%S-%f}{SUFFIX}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as both:  # the dataset appears only if the model is written too
            if train_set is not None:
                both.enter_context(atomic_path(Path(f"{path}.trainset"))).write_bytes(pickle.dumps(train_set))
            write_tensors(path, KIND, VERSION, header, tensors)
    except OSError as error:
        raise InputError(f"cannot save in {folder}: {error.strerror}") from error
    return path


def _tensors(saved: Saved, rows: pd.DataFrame, prefix: str) -> dict[str, torch.Tensor]:
    arrays = {
        "users": Ids("user", as_index(saved.users)).positions(rows["user"]),
        "items": Ids("item", as_index(saved.items)).positions(rows["item"]),
        "ratings": rows["rating"].to_numpy(float),
        "times": rows["time"].to_numpy(float),
    }
    return {prefix + name: _tensor(array) for name, array in arrays.items()}


def _tensor(array: np.ndarray) -> torch.Tensor:
    """Copy an array into a contiguous tensor. An empty array has a stride of zero, which torch cannot save."""
    return torch.tensor(array).clone(memory_format=torch.contiguous_format)


def _feedback(header: dict[str, Any], tensors: dict[str, torch.Tensor], prefix: str) -> Feedback:
    users, items = (as_index(header[key])[tensors[prefix + key].numpy()] for key in ("users", "items"))
    times = tensors[prefix + "times"].numpy() if "implicit" in header else UNDATED
    rows = pd.DataFrame({"user": users, "item": items, "rating": tensors[prefix + "ratings"].numpy(), "time": times})
    return Feedback(rows, header.get("implicit", False), header.get("time_kind"))


def _from_ranks(fitted: Feedback, added: Feedback) -> tuple[Feedback, Feedback]:
    """Convert the ranks of version 3. They keep their order, and come before any time that is added from now on."""
    times = LONG_AGO + fitted.rows["time"].to_numpy() if fitted.timed else np.full(len(fitted.rows), UNDATED)
    later = just_after(added.rows["time"].to_numpy(float), times.max()) if fitted.timed else UNDATED
    return fitted.subset(fitted.rows.assign(time=times)), added.subset(added.rows.assign(time=later))


def locate(path: Path) -> Path:
    """Return the file at `path`, or the latest one in that folder or just beneath it."""
    if path.is_dir():
        files = list(path.glob(f"[!.]*{SUFFIX}")) or list(path.glob(f"*/[!.]*{SUFFIX}"))
        if not files:
            raise InputError(f"{path} holds no saved recommender (a {SUFFIX} file)")
        return max(files, key=lambda file: file.name)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path


@isolated
def read(path: Path) -> Saved:
    header, tensors = read_tensors(path, KIND, VERSION)
    try:
        header |= {key: list(map(_typed, header[key])) for key in ("users", "items")}
        feedback = _feedback(header, tensors, "")
        added = _feedback(header, tensors, ADDED) if "implicit" in header else Feedback(feedback.rows[:0], False)
        if "time_kind" not in header:
            feedback, added = _from_ranks(feedback, added)
        counts = header.get("solved", {})
        arrays = {key: tuple(tensors[f"{key}/{n}"].numpy() for n in range(counts[key])) for key in counts}
        fit = SavedFit(header["checksum"], arrays) if "checksum" in header else None
        settings = {key: header["settings"][key] for key in SETTINGS} | {"columns": header["settings"].get("columns")}
        return Saved(settings, header["users"], header["items"], feedback, added, fit, header.get("columns", {}))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: its ids and ratings cannot be read") from error


def _plain(ids: list[Any]) -> list[Any]:
    """Return the ids as JSON can hold them."""
    plain = [label.item() if isinstance(label, np.number | np.str_) else label for label in ids]
    for label in plain:
        if not isinstance(label, str | int | float | UUID):
            raise InputError(
                f"only text, numbers and UUIDs can be saved as ids, not {label!r}; convert the ids to text"
            )
    return [{"uuid": str(label)} if isinstance(label, UUID) else label for label in plain]


def _typed(label: Any) -> Any:
    return UUID(label["uuid"]) if isinstance(label, dict) else label
