"""Flags that commands share, other than those for files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ..base import InputError
from ..plugins import Settings

if TYPE_CHECKING:
    import pandas as pd

    from ..plugins import Adapter

Command = Callable[..., None]


def model_options(command: Command) -> Command:
    """Adds --model, --device and --seed, and passes them as `settings`."""

    @click.option("--model", default="compact", show_default=True, help="A model's name, or a checkpoint's path.")
    @click.option("--device", default="auto", show_default=True, help="Where the network runs, such as cpu or cuda.")
    @click.option("--seed", default=0, show_default=True, type=click.IntRange(min=0))
    @wraps(command)
    def wrapper(*args: Any, model: str, device: str, seed: int, **kwargs: Any) -> None:
        command(*args, settings=Settings(model, device, seed), **kwargs)

    return wrapper


def domain_options(command: Command) -> Command:
    """Adds --as and --set, and passes them as `domain` and `options`."""

    @click.option("--as", "domain", metavar="KIND", help="The kind of data; `mf plugins` lists the adapters.")
    @click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="An option of that kind of data.")
    @wraps(command)
    def wrapper(*args: Any, pairs: tuple[str, ...], **kwargs: Any) -> None:
        command(*args, options=dict(name_value_pairs("--set", pairs, split=str.partition)), **kwargs)

    return wrapper


def name_value_pairs(
    flag: str, pairs: Iterable[str], form: str = "NAME=VALUE", split: Callable[[str, str], Any] = str.rpartition
) -> Iterator[tuple[str, str]]:
    """By default the name may hold an equals sign, as one taken from a user's file can."""
    for pair in pairs:
        name, equals, value = split(pair, "=")
        if not equals:
            raise InputError(f"{flag} takes {form}, got {pair!r}")
        yield name, value


def announce(adapter: Adapter, frame: pd.DataFrame, options: Mapping[str, str]) -> None:
    """Say how the file is being treated, and refuse options that the adapter does not have."""
    for name in options:
        if name not in adapter.options:
            known = "; ".join(f"{option} ({meaning})" for option, meaning in adapter.options.items()) or "none"
            raise InputError(f"{adapter.domain} has no option {name!r}; it has: {known}")
    roles = f": {adapter.describe(frame, options)}" if adapter.describe else ""
    click.echo(f"Treating it as {adapter.summary} (--as {adapter.domain}){roles}.", err=True)
