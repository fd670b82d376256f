"""`coalfit plugins`."""

import inspect

from coalfit.registry import KINDS, installed
from coalfit.report import Grid


def summary_line(plugin: object) -> str:
    """The first line of a plugin's docstring."""
    return (inspect.getdoc(plugin) or "").partition("\n")[0]


def plugins() -> Grid:
    """The installed plugins, and any package that could not be loaded."""
    registry = installed()
    rows = [
        [kind, name, plugin.help if kind == "command" else summary_line(plugin)]
        for kind in KINDS
        for name, plugin in registry.plugins[kind].items()
    ]
    rows += [["broken", "", problem] for problem in registry.problems]
    return Grid(["Kind", "Name", "Description"], rows)
