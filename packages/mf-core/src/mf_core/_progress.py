"""Progress on standard error, shown only on a terminal and only once work has proved slow."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    yield from tqdm(items, description, total, leave=False, delay=2, disable=None)
