"""What a plugin offers, and the hooks through which it offers them.

A plugin is a module named in the entry-point group `matrixformer`. Hooks only register things.
`mf --help` imports every plugin, so keep heavy imports inside the hooks and commands.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import click
    import pandas as pd
    from numpy.random import Generator

__all__ = ["Adapter", "Analysis", "Baseline", "Case", "Design", "Estimate", "Metric", "Settings", "hookimpl"]

PROJECT = "matrixformer"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@dataclass(frozen=True)
class Settings:
    """The arguments that every entry point takes."""

    model: Any = "compact"  #: what `mf_core.load_model` takes or returns
    device: str = "auto"  #: where the network runs
    seed: int = 0  #: of every random choice


@dataclass(frozen=True)
class Case:
    """One hold-out, in the domain's own types. A method reads `given`, and only a metric reads `truth`."""

    given: Any
    truth: Any


@dataclass(frozen=True)
class Estimate:
    """A method's answer to a case, with a 90% interval if it has one."""

    values: Any  #: the predictions
    low: Any = None  #: the lower ends of their intervals
    high: Any = None  #: the upper ends


@dataclass(frozen=True)
class Analysis:
    """What an adapter has learnt from a table. Each function takes rows with that table's columns and dtypes."""

    fill: Callable[[pd.DataFrame], pd.DataFrame]  #: the rows, gaps filled
    treatment: Mapping[Any, str] = field(default_factory=dict)  #: of each column, in a few words
    draws: Callable[[pd.DataFrame, int], Iterable[pd.DataFrame]] | None = None  #: that many imputations
    interval: Callable[[pd.DataFrame, float], tuple[pd.DataFrame, pd.DataFrame]] | None = None  #: of columns with one


@dataclass(frozen=True)
class Adapter:
    """One kind of data, as a file holds it. Options are the user's `--set NAME=VALUE` pairs.

    With `stream`, `mf complete` takes files larger than memory. It is called once, on a bounded sample of the
    rows, and returns a function that fills any chunk of rows with the sample's columns and dtypes.

    With `analyse`, `mf complete` calls that in place of both, and can give draws and intervals.
    A frame's `attrs["part"]` is true if it holds only some rows of a file that is to be streamed.
    A frame's `attrs["labelled"]` lists any columns of numbers that its file marks as the codes of labels.
    A frame's `attrs["beside"]` lists any columns that are notes beside the file's table; their fills are not written.
    """

    domain: str  #: the kind's name, as `--as` takes it
    summary: str  #: a few words for it, such as "a table"
    recognise: Callable[[pd.DataFrame], float]  #: from 0 to 1; the most confident adapter gets the file
    complete: Callable[[pd.DataFrame, Mapping[str, str], Settings], pd.DataFrame]  #: the frame, gaps filled
    load: Callable[[pd.DataFrame, Mapping[str, str]], Any]  #: the data that this domain's designs cut
    predict: Callable[[Any, Settings], Estimate]  #: MatrixFormer's answer to a case's `given`
    options: Mapping[str, str] = field(default_factory=dict)  #: each option's name and meaning
    stream: Callable[[pd.DataFrame, Mapping[str, str], Settings], Callable[[pd.DataFrame], pd.DataFrame]] | None = None
    describe: Callable[[pd.DataFrame, Mapping[str, str]], str] | None = None  #: which column it takes for which role
    analyse: Callable[[pd.DataFrame, Mapping[str, str], Settings], Analysis] | None = None
    #: the columns of ids, which `load` and `complete` then get as the file spells them, so that 1.10 is not 1.1
    ids: Callable[[pd.DataFrame, Mapping[str, str]], Iterable[Hashable]] | None = None


@dataclass(frozen=True)
class Design:
    """A way to hide known cells."""

    domain: str  #: that of its adapter
    name: str  #: as `--design` takes it
    cases: Callable[[Any, Generator], Iterable[Case]]  #: the hold-outs of what the adapter loaded
    default: bool = True  #: run when the user names no design


@dataclass(frozen=True)
class Metric:
    """A measure of an estimate. `score` returns None where it does not apply, and raises on a missing prediction."""

    domain: str  #: that of its adapter
    name: str  #: the heading of its column in `mf evaluate`
    score: Callable[[Case, Estimate], float | None]


@dataclass(frozen=True)
class Baseline:
    """What a user would run instead; `predict` takes a case's `given` and a seed."""

    domain: str  #: that of its adapter
    name: str  #: as `--baseline` takes it
    predict: Callable[[Any, int], Estimate]
    suits: Callable[[Any], bool] = lambda data: True  #: if not, as when it would be too slow, it runs only when named


class _Hooks:
    @_hookspec
    def mf_adapters(self) -> Iterable[Adapter]:
        raise NotImplementedError

    @_hookspec
    def mf_designs(self) -> Iterable[Design]:
        raise NotImplementedError

    @_hookspec
    def mf_metrics(self) -> Iterable[Metric]:
        raise NotImplementedError

    @_hookspec
    def mf_baselines(self) -> Iterable[Baseline]:
        raise NotImplementedError

    @_hookspec
    def mf_commands(self) -> Iterable[click.Command]:
        raise NotImplementedError
