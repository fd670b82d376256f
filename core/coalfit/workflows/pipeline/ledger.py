"""Which steps a pipeline's folder holds, and what each was made from."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError
from coalfit.flags import Assignments, Execution, Models
from coalfit.options import Flag, option_fields, settings_of, take
from coalfit.registry import installed
from coalfit.run.checksums import JOB_FILE, checksums, of_file, of_value, source_checksums
from coalfit.run.jobs import describe, own_files, read_record, refuse_edited
from coalfit.run.outputs import write_text
from coalfit.workflows.inputs import format_of
from coalfit.workflows.pipeline.arguments import Call
from coalfit.workflows.pipeline.commands import kind_of, known_options, option_classes
from coalfit.workflows.pipeline.steps import as_list, substitute

LEDGER_FILE = "steps.json"


@attrs.define
class Entry:
    key: str | None = None
    """Of all that decided the result in the step's folder."""
    job: str | None = None
    """The checksum of that result's `job.json`, which shows that no other command replaced it."""
    seconds: float = 0.0


@attrs.define
class Ledger:
    folder: Path
    pipeline: str
    seed: int | None = None
    entries: dict[str, Entry] = attrs.field(factory=dict)

    @classmethod
    def open(cls, folder: Path, pipeline: str, force: bool) -> Ledger:
        path = folder / LEDGER_FILE
        if not path.exists():
            return cls(folder, pipeline)
        try:
            stored = json.loads(path.read_bytes())
            check_version(stored["format"], "pipeline", path)
            entries = {name: Entry(**own) for name, own in stored["steps"].items()}
            owner, seed = stored["pipeline"], int(stored["seed"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise CoalfitError(f"{path} is not coalfit's. Choose another folder with -o.") from None
        if owner != pipeline and not force:
            raise CoalfitError(
                f"{folder} holds the results of {owner}. Choose another folder with -o, or pass "
                "--force to take it over."
            )
        return cls(folder, pipeline, seed, entries)

    def save(self) -> None:
        document = {
            "format": format_tag("pipeline"),
            "pipeline": self.pipeline,
            "seed": self.seed,
            "steps": {name: attrs.asdict(entry) for name, entry in self.entries.items()},
        }
        write_text(self.folder / LEDGER_FILE, json.dumps(document, indent=1))

    def refuse_others_work(self, name: str) -> None:
        """A step replaces its own earlier result or unfinished work unasked, but nothing else."""
        folder, entry = self.folder / name, self.entries.get(name)
        if not (record := read_record(folder)):
            return
        if entry is None or (record.checksums and entry.job != of_file(folder / JOB_FILE)):
            raise CoalfitError(
                f"{folder} holds the output of a different command. Move it, or pass --force to "
                "replace it."
            )
        refuse_edited(folder)

    def holds(self, name: str, key: str) -> bool:
        """Whether the step's folder has the whole result for this key."""
        folder, entry = self.folder / name, self.entries.get(name, Entry())
        record = read_record(folder)
        if entry.key != key or record is None or entry.job != of_file(folder / JOB_FILE):
            return False
        return {file: of_file(path) for file, path in own_files(folder).items()} == record.checksums

    def start(self, name: str) -> None:
        self.entries.setdefault(name, Entry())
        self.save()

    def finish(self, name: str, key: str, seconds: float) -> None:
        self.entries[name] = Entry(key, of_file(self.folder / name / JOB_FILE), round(seconds, 2))
        self.save()


def key_of(call: Call, seed: int) -> str:
    """A digest of all that decides a step's result. Files and models count by their content."""
    step = call.step
    settings: dict[str, Any] = {}
    for cls in option_classes(step):
        if cls not in (Execution, Models, Assignments):
            settings |= settings_of(take(cls, call.options))
    settings |= {"plugins": list(_plugins(call))}
    settings |= {"package": installed().origins.get(("command", step.command))}
    if code := list(_others_code(call)):
        settings |= {"code": code}
    folders = [
        path
        for key, field in known_options(step).items()
        if field.metadata[Flag].metavar == "DIR"
        for path in as_list(call.options.get(key))
    ]
    leaves: list[Any] = []
    substitute(describe(**settings), leaves.append)
    return of_value(
        describe(
            command=step.command,
            settings=settings,
            seed=None if step.command == "stat" else seed,
            models=[[m.name, m.fingerprint, m.rates, m.design, m.notes] for m in call.models],
            data=call.data,
            inputs=checksums(leaf for leaf in leaves if isinstance(leaf, str))
            | source_checksums([*call.data, *folders]),
        )
    )


def _named(call: Call) -> list[tuple[str, str]]:
    """The kind and the spec of each plugin that a step names."""
    named = [("statistic", spec) for spec in as_list(call.options.get("stat"))]
    named += [("simulator", spec) for spec in as_list(call.options.get("simulator"))]
    if kind := kind_of(call.step).plugin_kind:
        named.append((kind, call.step.plugin))
    return named


def _others_code(call: Call) -> Iterator[list[Any]]:
    """The version and the source of each third party's plugin that a step uses.

    An author edits a plugin without raising its version.
    """
    used = [(kind, spec.partition(":")[0].strip().lower()) for kind, spec in _named(call)]
    used += [("format", own.name) for own in map(format_of, call.data[:1]) if own]
    for kind, name in [*used, ("command", call.step.command)]:
        origin = installed().origins.get((kind, name))
        if origin is None or origin.startswith("coalfit "):
            continue
        plugin = installed().find(kind, name)
        module = sys.modules.get(getattr(plugin, "function", plugin).__module__)
        if module and (file := getattr(module, "__file__", None)):
            files = sorted(Path(file).parent.rglob("*.py")) if module.__package__ else [file]
            yield [origin, *map(of_file, files)]


def _plugins(call: Call) -> Iterator[list[Any]]:
    """The package, with its version, and the settings of each plugin that a step names."""
    for kind, spec in _named(call):
        cls = installed().find(kind, spec.partition(":")[0])
        own = {key: value for key, value in call.options.items() if key in option_fields(cls)}
        plugin = installed().create(kind, spec, own if spec is call.step.plugin else {})
        yield [plugin.name, installed().origins[kind, plugin.name], settings_of(plugin)]
