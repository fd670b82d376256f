"""Finds plugins and builds them by kind and name."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import attrs
import pluggy

from coalfit.data import LEVELS
from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import SHARED
from coalfit.hookspecs import API_VERSION, Hooks
from coalfit.options import Flag, flag_name, option_fields, refuse_unknown
from coalfit.protocols import Command

KINDS = ("format", "simulator", "statistic", "method", "command")
MEMBERS = {
    "format": ("claims", "read"),
    "simulator": ("produces", "check", "simulate"),
    "statistic": ("accepts", "bind", "compute"),
    "method": ("outputs", "infer"),
}
"""What each kind's protocol requires, besides a name."""
STEP_KEYS = ("run", "data", "compare", "first_round", "last_round")
"""What a pipeline's step holds besides its command's options."""
_RESERVED = ("help", "argument", "name", "method", *STEP_KEYS)


class Registry:
    """Plugins by kind and name. One that cannot be used is listed in `problems` and left out."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint]) -> None:
        self.plugins: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        self.origins: dict[tuple[str, str], str] = {}
        """For each kind and name, its distribution and that one's version."""
        self.problems: list[str] = []
        describe = functools.cache(lambda dist: f"{dist.name} {dist.version}" if dist else "")
        # Those that came with coalfit keep their names, so installing another changes no result.
        for point in sorted(
            entry_points, key=lambda own: (not describe(own.dist).startswith("coalfit "), own.value)
        ):
            origin = describe(point.dist) or point.value
            try:
                offered = _offered_by(point.load())
            except (Exception, SystemExit) as error:
                reason = error if isinstance(error, CoalfitError) else repr(error)
                self.problems.append(
                    f"The plugin package {point.value} ({origin}) is unusable: {reason}"
                )
                continue
            for kind, plugin in offered:
                try:
                    self.add(kind, plugin, origin)
                except CoalfitError as error:
                    self.problems.append(
                        f"A {kind} of {point.value} ({origin}) is left out: {error}"
                    )

    def add(self, kind: str, plugin: Any, origin: str) -> None:
        """Register a plugin, unless it is malformed or its name is taken."""
        require_well_formed(kind, plugin)
        if plugin.name in self.plugins[kind]:
            raise CoalfitError(
                f'{self.origins[kind, plugin.name]} already has a {kind} named "{plugin.name}". '
                "Rename one, or uninstall it."
            )
        self.plugins[kind][plugin.name], self.origins[kind, plugin.name] = plugin, origin

    def reject(self, kind: str, name: str, reason: str) -> None:
        """Leave out a plugin that has proved unusable."""
        del self.plugins[kind][name]
        origin = self.origins.pop((kind, name))
        self.problems.append(f'The {kind} "{name}" of {origin} is left out: {reason}')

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


def _offered_by(package: object) -> list[tuple[str, Any]]:
    if (version := getattr(package, "COALFIT_API", 1)) != API_VERSION:
        raise CoalfitError(
            f"it was written for version {version!r} of the plugin API, and this coalfit has "
            f"version {API_VERSION}. Upgrade whichever is older."
        )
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
    if not offered:
        raise CoalfitError("it offers nothing. Mark a hook, such as coalfit_methods, @hookimpl.")
    return offered


def require_well_formed(kind: str, plugin: Any) -> None:
    """Refuse a plugin that would break commands which do not even use it."""
    if kind == "command" and not isinstance(plugin, Command):
        raise CoalfitError(f"{plugin!r} is not a coalfit.protocols.Command.")
    for cls in plugin.options if kind == "command" else [plugin]:
        if not (isinstance(cls, type) and attrs.has(cls)):
            raise CoalfitError(f"{cls!r} is not an attrs class.")
    word, name = "[a-z][a-z0-9_-]*", getattr(plugin, "name", None)
    pattern = f"{word}( {word})?" if kind == "command" else word
    if not (isinstance(name, str) and re.fullmatch(pattern, name)):
        raise CoalfitError(f"{plugin!r} needs a name of lower-case letters, digits and hyphens.")
    if kind == "command":
        return
    if missing := [member for member in MEMBERS[kind] if not hasattr(plugin, member)]:
        raise CoalfitError(f"{plugin.__name__} lacks {listing(missing)}.")
    for levels in (getattr(plugin, member, ()) for member in ("produces", "accepts")):
        if not (isinstance(levels, tuple) and all(level in LEVELS for level in levels)):
            raise CoalfitError(f"{plugin.__name__} must list its levels of data as a tuple.")
    for field in attrs.fields(plugin):
        if field.init and field.default is attrs.NOTHING:
            raise CoalfitError(f"{plugin.__name__} gives {field.name} no default.")
    for key, field in option_fields(plugin).items():
        shared = key in _RESERVED or any(key in option_fields(group) for group in SHARED)
        if shared or field.metadata[Flag].short in ("-h", "-o"):
            raise CoalfitError(f"{plugin.__name__} redefines the shared flag {flag_name(key)}.")


@functools.cache
def installed() -> Registry:
    """The registry of the installed packages."""
    return Registry(metadata.entry_points(group="coalfit"))
