"""coalfit: which history made these genomes?

Each command has a twin here, which takes the command's flags as keyword arguments.
"""

from __future__ import annotations

import importlib.util
from typing import Any

from coalfit.errors import CoalfitError

# Names resolve on first use, so that importing coalfit loads nothing heavy.
_HOMES = {
    "check_model": "coalfit.workflows.models",
    "convert": "coalfit.workflows.convert",
    "define_model": "coalfit.model.python_file",
    "draw_model": "coalfit.workflows.models",
    "infer": "coalfit.workflows.infer",
    "inspect": "coalfit.workflows.inspection",
    "load_data": "coalfit.workflows.inputs",
    "load_model": "coalfit.workflows.inputs",
    "load_table": "coalfit.tables.storage",
    "new_plugin": "coalfit.workflows.scaffold",
    "plugins": "coalfit.workflows.plugins",
    "run_pipeline": "coalfit.workflows.pipeline",
    "simulate": "coalfit.workflows.simulate",
    "stat": "coalfit.workflows.stat",
    "table": "coalfit.workflows.table",
    "validate": "coalfit.workflows.validation",
}

__all__ = ["CoalfitError"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if not name.startswith("_") and not importlib.util.find_spec(f"coalfit.{name}"):
        commands = importlib.import_module("coalfit.registry").installed().plugins["command"]
        if name in commands:
            return commands[name].function
    raise AttributeError(f"module 'coalfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
