"""The commands that a step may run: their options, and what later steps may take from them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from coalfit.data import Genealogies, Summary, Variants
from coalfit.errors import CoalfitError
from coalfit.flags import Execution, Models, Output, Selection
from coalfit.options import option_fields
from coalfit.registry import installed
from coalfit.workflows import infer, simulate, stat, table
from coalfit.workflows.inputs import writer_of
from coalfit.workflows.pipeline.steps import Step


class Kind(NamedTuple):
    options: tuple[type, ...]
    takes_data: bool
    plugin_kind: str | None = None
    file: str | None = None
    """The default name of what it writes, if that is one file."""
    takes_one_model: bool = False


COMMANDS = {
    "read": Kind((Selection,), True),
    "simulate": Kind(
        (*simulate.OPTIONS, Models), False, file="simulated.trees", takes_one_model=True
    ),
    "table": Kind((*table.OPTIONS, Models), False, file="table.h5", takes_one_model=True),
    "stat": Kind(stat.OPTIONS, True, "statistic", "summary.json"),
    "infer": Kind(infer.OPTIONS, True, "method"),
}
ANY_DATA = object
"""The type of a `read` step's output, whose level shows when its files are opened."""


@functools.cache
def runnable() -> dict[str, Kind]:
    """With those of plugins' commands that write a result's folder."""
    added = {
        name: Kind(
            (*command.options, *[Models] * (command.argument == "MODEL")),
            takes_data=command.argument == "DATA...",
            takes_one_model=command.argument == "MODEL",
        )
        for name, command in installed().plugins["command"].items()
        if {Output, Execution} <= set(command.options)
        and command.argument in (None, "DATA...", "MODEL")
        and " " not in name
    }
    return COMMANDS | {name: kind for name, kind in added.items() if name not in COMMANDS}


def kind_of(step: Step) -> Kind:
    return runnable()[step.command]


def plugin_class(step: Step) -> Any:
    """That of its statistic or method, if it has one."""
    kind = kind_of(step).plugin_kind
    return installed().find(kind, step.plugin.partition(":")[0]) if kind and step.plugin else None


def option_classes(step: Step) -> list[type]:
    return list(filter(None, [plugin_class(step), *kind_of(step).options]))


def known_options(step: Step) -> dict[str, attrs.Attribute]:
    fields = {name: own for cls in option_classes(step) for name, own in option_fields(cls).items()}
    pipelines_own = ["force", "quiet"] + ["output"] * (kind_of(step).file is None)
    return {name: field for name, field in fields.items() if name not in pipelines_own}


def file_of(step: Step) -> str:
    """The name, within its folder, of what a step that writes one file writes."""
    name = step.options.get("output") or kind_of(step).file
    reserved = ("result.json", "job.json", "model.yaml")
    if not isinstance(name, str) or Path(name).name != name or name[0] == "." or name in reserved:
        raise CoalfitError(
            f"output {name}: give a plain name for the file, such as "
            f"{kind_of(step).file}. It goes in the step's folder."
        )
    return name


def outputs_of(step: Step) -> Mapping[str, type]:
    """The name and type of each thing that a later step may take."""
    if step.command == "infer":
        return plugin_class(step).outputs
    if step.command == "simulate":
        endings = ".vcf.gz, .vcf, .bcf or .trees"
        writer = writer_of(Path(file_of(step)), (Genealogies, Variants), endings)
        return {"data": writer.writes, "history": object, "parameters": dict}
    fixed: dict[str, Mapping[str, type]] = {
        "read": {"data": ANY_DATA},
        "stat": {"data": Summary},
        "table": {"table": Path},
    }
    return fixed.get(step.command, {})
