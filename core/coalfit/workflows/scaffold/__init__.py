"""`coalfit plugins new`."""

from __future__ import annotations

import re
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs

from coalfit.errors import CoalfitError
from coalfit.flags import Output
from coalfit.hookspecs import API_VERSION
from coalfit.options import choice, option, refuse_unknown, take
from coalfit.registry import MEMBERS, installed
from coalfit.run.outputs import write_text
from coalfit.workflows.inputs import format_of

_CORES_ENDINGS = ("json", "py", "yaml", "yml")
"""Of summaries and models, which need no format."""


@attrs.frozen(kw_only=True)
class ScaffoldOptions:
    """What to write."""

    kind: str | None = option(
        None, "The kind of plugin.", choice(*MEMBERS), metavar="|".join(MEMBERS)
    )


OPTIONS = (ScaffoldOptions, Output)


@attrs.frozen
class Scaffold:
    """A new package."""

    folder: Path
    files: list[str]

    def __str__(self) -> str:
        listed = "".join(f"\n  {name}" for name in self.files)
        return f"Wrote a package in {self.folder}. Its README says how to use it.{listed}"


def new_plugin(name: str, **options: Any) -> Scaffold:
    """Write a small working package, with its tests, in `output` or else `coalfit-NAME`."""
    import jinja2

    refuse_unknown(options, "new_plugin", *OPTIONS)
    kind, name = take(ScaffoldOptions, options).kind, name.lower().replace("_", "-")
    if kind is None:
        raise CoalfitError(f"Say what to write with --kind: {', '.join(MEMBERS)}.")
    name = name.removeprefix("coalfit-")
    if len(name) > 40 or not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise CoalfitError(
            f'"{name}" cannot name a plugin. Start with a letter, and use up to 40 letters, digits '
            "and hyphens."
        )
    module = f"coalfit_{name.replace('-', '_')}"
    modules = {point.module for point in metadata.entry_points(group="coalfit")}
    if name in installed().plugins[kind] or module in modules:
        raise CoalfitError(f'An installed plugin or its package is named "{name}". Choose another.')
    if kind == "format" and (name in _CORES_ENDINGS or format_of(f"any.{name}")):
        raise CoalfitError(f"coalfit already reads files that end in .{name}. Choose another name.")
    folder = Path(take(Output, options).output or f"coalfit-{name}")

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "templates"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    sources = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": f"{kind}.py",
        f"tests/test_{module}.py": f"test_{kind}.py",
    }
    if kind == "format":
        sources[f"tests/example.{name}"] = "example"
    for path in (folder / file for file in sources if (folder / file).exists()):
        raise CoalfitError(f"{path} already exists. Choose another folder with -o.")
    facts = {
        "name": name,
        "kind": kind,
        "module": module,
        "cls": name.title().replace("-", "") + kind.title(),
        "api": API_VERSION,
        "coalfit_version": metadata.version("coalfit"),
    }
    for file, template in sources.items():
        write_text(folder / file, templates.get_template(f"{template}.jinja").render(facts))
    return Scaffold(folder, list(sources))
