"""Finding plugins, and gathering what they offer. A broken one is set aside and stops no other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import click
import pluggy

from ..base import InputError
from ..plugins import PROJECT, Adapter, Baseline, Design, Metric, _Hooks

if TYPE_CHECKING:
    import pandas as pd

KINDS: dict[str, type] = {
    "adapters": Adapter,
    "designs": Design,
    "metrics": Metric,
    "baselines": Baseline,
    "commands": click.Command,
}


class Registry:
    def __init__(self, extra: Mapping[str, object] | None = None, installed: bool = True) -> None:
        """Holds the installed plugins, unless told not to, and any `extra` ones by name."""
        self.broken: dict[str, str] = {}
        self._managers: dict[str, pluggy.PluginManager] = {}
        for entry in sorted(entry_points(group=PROJECT) if installed else [], key=lambda entry: entry.name):
            try:
                self._register(entry.name, entry.load())
            except Exception as error:
                self._set_aside(entry.name, error)
        for name, plugin in (extra or {}).items():
            try:
                self._register(name, plugin)
            except pluggy.PluginValidationError as error:
                self._set_aside(name, error)

    @property
    def names(self) -> list[str]:
        return list(self._managers)

    def offered_by(self, name: str, kind: str) -> list[Any]:
        if name in self.broken:
            return []
        try:
            items = [item for result in getattr(self._managers[name].hook, f"mf_{kind}")() for item in result]
            if not all(isinstance(item, KINDS[kind]) for item in items):
                raise TypeError(f"mf_{kind} must return {KINDS[kind].__name__} objects")
        except Exception as error:
            self._set_aside(name, error)
            return []
        return items

    def gather(self, kind: str, domain: str | None = None) -> list[Any]:
        items = [item for name in self.names for item in self.offered_by(name, kind)]
        return [item for item in items if domain is None or item.domain == domain]

    def adapter_for(
        self, frame: pd.DataFrame, domain: str | None = None, options: Iterable[str] = (), methods: Iterable[str] = ()
    ) -> Adapter | None:
        """The named domain's adapter, or else the one most confident of the frame, if any is.

        One that has the user's `options`, and the designs and baselines named in `methods`, comes first.
        """
        adapters: list[Adapter] = self.gather("adapters")
        if domain is not None:
            by_domain = {adapter.domain: adapter for adapter in adapters}
            if domain not in by_domain:
                raise InputError(
                    f"no plugin reads {domain!r}; the installed kinds are: {', '.join(by_domain) or 'none'}"
                )
            return by_domain[domain]
        claims = [(adapter, confidence) for adapter in adapters if (confidence := self._confidence(adapter, frame))]
        claims.sort(key=lambda claim: (not self._offers(claim[0], options, methods), -claim[1]))
        return claims[0][0] if claims else None

    def _offers(self, adapter: Adapter, options: Iterable[str], methods: Iterable[str]) -> bool:
        known = (item.name for kind in ("designs", "baselines") for item in self.gather(kind, adapter.domain))
        return set(options) <= set(adapter.options) and (not methods or set(methods) <= set(known))

    def _confidence(self, adapter: Adapter, frame: pd.DataFrame) -> float:
        try:
            return float(adapter.recognise(frame))
        except Exception as error:
            self._set_aside(adapter.domain, error)
            return 0.0

    def _register(self, name: str, plugin: object) -> None:
        # One manager a plugin, because pluggy abandons a hook call at the first exception.
        manager = pluggy.PluginManager(PROJECT)
        manager.add_hookspecs(_Hooks)
        manager.register(plugin, name)
        manager.check_pending()
        self._managers[name] = manager

    def _set_aside(self, name: str, error: Exception) -> None:
        self.broken[name] = f"{type(error).__name__}: {' '.join(str(error).split())}"
        self._managers.pop(name, None)
