"""Finds plugins and builds them by kind and name."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import pluggy

from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import SHARED
from coalfit.hookspecs import Hooks
from coalfit.options import flag_name, option_fields, refuse_unknown

KINDS = ("format", "simulator", "statistic", "method", "command")


class Registry:
    """Plugins by kind and name. One that fails to load is listed in `problems` and left out."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint]) -> None:
        self.plugins: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        self.problems: list[str] = []
        for entry_point in sorted(entry_points, key=lambda point: point.value):
            try:
                self._add(entry_point.load())
            except Exception as error:
                self.problems.append(f"The plugin package {entry_point.value} is unusable: {error}")

    def _add(self, package: object) -> None:
        # A manager for each package lets a failure be traced to the package that caused it.
        manager = pluggy.PluginManager("coalfit")
        manager.add_hookspecs(Hooks)
        manager.register(package)
        manager.check_pending()
        offered = [
            (kind, plugin)
            for kind in KINDS
            for plugins in getattr(manager.hook, f"coalfit_{kind}s")()
            for plugin in plugins
        ]
        for kind, plugin in offered:
            if plugin.name in self.plugins[kind]:
                raise ValueError(f'another package has a {kind} named "{plugin.name}".')
            if kind != "command":
                _refuse_shared_flags(plugin)
        for kind, plugin in offered:
            self.plugins[kind][plugin.name] = plugin

    def find(self, kind: str, name: str) -> Any:
        """The class of a plugin."""
        known = self.plugins[kind]
        if name.lower() not in known:
            advice = " ".join([suggestion(name, known), *self.problems])
            raise CoalfitError(f'There is no {kind} named "{name}". {advice}')
        return known[name.lower()]

    def create(self, kind: str, spec: str, options: Mapping[str, Any] | None = None) -> Any:
        """Build a plugin from `NAME` or `NAME:key=value,...`, and any further options."""
        name, _, text = spec.partition(":")
        cls = self.find(kind, name.strip())
        settings = dict(options or {})
        for item in filter(None, re.split(r",(?=\s*[\w-]+\s*=)", text)):
            key, equals, value = item.partition("=")
            if not equals:
                raise CoalfitError(f'"{spec}": write options as {name}:key=value,key=value.')
            settings[key.strip().replace("-", "_")] = value.strip()
        refuse_unknown(settings, f"The {kind} {cls.name}", cls)
        return cls(**settings)


def _refuse_shared_flags(plugin: type) -> None:
    for name in option_fields(plugin):
        if any(name in option_fields(group) for group in SHARED):
            raise ValueError(f"{plugin.__name__} redefines the shared flag {flag_name(name)}.")


@functools.cache
def installed() -> Registry:
    """The registry of the installed packages."""
    return Registry(metadata.entry_points(group="coalfit"))
