"""Turns a step's options into the arguments of its command, filling in earlier steps' outputs."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import LEVELS
from coalfit.data.versions import check_version
from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import Selection
from coalfit.options import Flag, option_fields
from coalfit.run.jobs import own_files
from coalfit.workflows.inputs import load_model, open_model, open_models
from coalfit.workflows.pipeline.commands import file_of, kind_of, known_options, outputs_of
from coalfit.workflows.pipeline.steps import Reference, Step, as_list, substitute

if TYPE_CHECKING:
    from coalfit.model import Model

MODEL_OUTPUTS = ("history", "best_model")


@attrs.frozen(eq=False)
class Call:
    """A step's arguments, with nothing left that refers to another step."""

    step: Step
    folder: Path
    data: list[str]
    options: dict[str, Any]
    """`model`, if there is one, holds open models."""
    models: Sequence[Model]
    """Those, with the step's rates and `set` values."""

    def result(self) -> dict[str, Any]:
        """The `result.json` of the finished step."""
        path = self.folder / "result.json"
        document = json.loads(path.read_bytes())
        check_version(document["format"], "result", path)
        return document


def output_name(reference: Reference, source: Step) -> str | None:
    """The output that a reference means, or None for a file. `$step` alone is its data or table."""
    outputs = outputs_of(source)
    if reference.file:
        if source.command == "read":
            raise CoalfitError(f"{reference}: a read step has no folder.")
        return None
    plain = [n for n, kind in outputs.items() if n in ("data", "table") or kind in LEVELS]
    name = reference.output or (plain[0] if len(plain) == 1 else None)
    if name not in outputs or (reference.parameter and name != "parameters"):
        step = source.name.partition(".")[0]
        offered = listing(f"${step}.{own}" for own in outputs) or "only its files, as $step/file"
        raise CoalfitError(f"{reference} is not an output of {source.title}. It gives {offered}.")
    return name


def with_selection(step: Step, steps: Mapping[str, Step]) -> Step:
    """A step that takes a `read` step's data, with that one's files and selection as its own."""
    data = as_list(step.options.get("data"))
    reads = [
        steps[own.step]
        for own in data
        if isinstance(own, Reference) and steps[own.step].command == "read"
    ]
    if not reads:
        return step
    if len(data) > 1:
        raise CoalfitError("a read step's data cannot be joined to others. List all files in it.")
    output_name(data[0], reads[0])
    read = with_selection(reads[0], steps)
    inherited = {k: v for k, v in read.options.items() if k in option_fields(Selection)}
    options = {**inherited, **step.options, "data": read.options.get("data")}
    if step.options.get("exclude"):
        options["exclude"] = as_list(inherited.get("exclude")) + as_list(step.options["exclude"])
    places = {**read.places, **step.places, "data": read.places.get("data", read.place)}
    return attrs.evolve(step, options=options, places=places)


def make_call(step: Step, folder: Path, earlier: Mapping[str, Call]) -> Call:
    """`step` has its selection already, and each step that it refers to is finished."""
    fields, options = known_options(step), {}
    for key, value in step.options.items():
        with step.blamed(key):
            if key == "data" or names_files(fields[key]) or key == "model":
                value = _globbed(value)
            if key == "model":
                value = [own for entry in as_list(value) for own in _models(entry, earlier)]
            else:
                value = substitute(value, lambda leaf: _resolved(leaf, earlier))
            if value is not None and value != []:
                options[key] = value
    data = as_list(options.pop("data", None))
    with step.blamed():
        if kind_of(step).takes_one_model:
            models = [open_model(model, options) for model in options.get("model", ())]
        else:
            models = open_models(options)
    return Call(step, folder, data, options, models)


def names_files(field: attrs.Attribute) -> bool:
    return field.metadata[Flag].metavar in ("FILE", "BED")


def _globbed(value: Any) -> Any:
    """With patterns such as `chr*.vcf.gz` expanded, as a shell would."""
    found = []
    for own in as_list(value):
        if isinstance(own, str) and re.search(r"[*?[]", own) and not Path(own).exists():
            matches = sorted(glob.glob(own))  # noqa: PTH207
            if not matches:
                raise CoalfitError(f"no file matches {own}. Paths start from the pipeline's file.")
            found += matches
        else:
            found.append(own)
    return found if isinstance(value, list) or len(found) > 1 else next(iter(found), None)


def _models(entry: Any, earlier: Mapping[str, Call]) -> list[Model]:
    if isinstance(entry, Mapping):
        return [
            attrs.evolve(model, name=name)
            for name, own in entry.items()
            for model in _models(own, earlier)
        ]
    if not isinstance(entry, Reference):
        return [load_model(entry)]
    source = earlier[entry.step]
    name = output_name(entry, source.step)
    if name == "best_model":
        return [_best_model(source, entry)]
    model = load_model(_resolved(entry, earlier))
    # Without its round, so that a history has one name throughout a loop.
    return [attrs.evolve(model, name=entry.step.partition(".")[0]) if name else model]


def _best_model(source: Call, reference: Reference) -> Model:
    best = source.result().get("best_model")
    for model in source.models:
        if model.name == best:
            return model
    raise CoalfitError(f'{reference}: "{source.step.name}" chose no model. Give it some.')


def _resolved(leaf: Any, earlier: Mapping[str, Call]) -> Any:
    if not isinstance(leaf, Reference):
        return leaf
    source = earlier[leaf.step]
    name = output_name(leaf, source.step)
    if name is None or name == "history":
        return _written(source, leaf.file or "model.yaml", leaf)
    if name == "parameters":
        return _estimates(source, leaf)
    kind = outputs_of(source.step)[name]
    if kind in (*LEVELS, Path):
        if source.step.command != "infer":
            return _written(source, file_of(source.step), leaf)
        return str(output_path(source.folder, name))
    if (value := source.result().get(name)) is None:
        raise CoalfitError(f'{leaf}: "{source.step.name}" gave no {name}.')
    return value


def output_path(folder: Path, name: str) -> Path:
    """A method's output is the file or subfolder of its name, or else its whole folder."""
    tops = (Path(file).parts[0] for file in own_files(folder))
    return folder / next((top for top in tops if top.partition(".")[0] == name), "")


def _written(source: Call, file: str, reference: Reference) -> str:
    if not (source.folder / file).exists():
        advice = suggestion(file, own_files(source.folder))
        raise CoalfitError(
            f'{reference}: "{source.step.name}" wrote no {file}. Name one of its files as '
            f"$step/file. {advice}"
        )
    return str(source.folder / file)


def _estimates(source: Call, reference: Reference) -> Any:
    """One estimate, or else those of the best model's free parameters."""
    result = source.result()
    estimates = {name: repr(own["estimate"]) for name, own in result.get("parameters", {}).items()}
    if reference.parameter:
        if reference.parameter not in estimates:
            advice = suggestion(reference.parameter, estimates)
            raise CoalfitError(f'{reference}: "{source.step.name}" has no such estimate. {advice}')
        return estimates[reference.parameter]
    if not result.get("best_model"):
        return estimates
    free = [parameter.name for parameter in _best_model(source, reference).prior.free]
    return {name: value for name, value in estimates.items() if name in free}
