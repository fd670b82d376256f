"""Reads a pipeline file: its steps, defaults, loops and references."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Selection
from coalfit.options import Parser, boolean, integer, option_fields
from coalfit.registry import STEP_KEYS
from coalfit.workflows.pipeline.commands import COMMANDS, known_options, runnable
from coalfit.workflows.pipeline.document import Block, read_document
from coalfit.workflows.pipeline.steps import Pipeline, Reference, Step, substitute

MAX_STEPS = 1000
MAX_ROUNDS = 100
SECTIONS = ("description", "output", "seed", "defaults", "steps")
_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,59}"
_REFERENCE = re.compile(rf"\$({_NAME})(?:/(.+)|\.([\w-]+)(?:\.(.+))?)?")
_NOT_DEFAULTS = {
    **dict.fromkeys(
        [*option_fields(Selection), "data"],
        "Select data in a step with run: read, and give others data: $that_step.",
    ),
    **dict.fromkeys(["seed", "output"], "Put it at the top of the file."),
}


def read_pipeline(path: str) -> Pipeline:
    text, root = read_document(path)
    if not isinstance(root, Block) or "steps" not in root:
        raise CoalfitError(f"{path} is not a pipeline, which has a section named steps.")
    _refuse_other_keys(root, SECTIONS, "section")
    defaults = _options(_block(root, "defaults"))
    for key in (key for key in defaults if key in _NOT_DEFAULTS):
        raise CoalfitError(f"{defaults.places[key]}: {key} is no default. {_NOT_DEFAULTS[key]}")
    reader = _Reader(defaults)
    reader.read(root)
    usable = {key for step in reader.steps for key in known_options(step)}
    for key in (key for key in defaults if key not in usable):
        raise CoalfitError(
            f'{defaults.places[key]}: no step has an option "{key}". {suggestion(key, usable)}'
        )
    return Pipeline(
        source=path,
        text=text,
        description=_parsed(root, "description", os.fspath),
        output=_parsed(root, "output", _expanded) or f"{Path(path).stem}-results",
        seed=_parsed(root, "seed", integer(0)),
        steps=reader.steps,
    )


@attrs.define
class _Reader:
    defaults: Block
    steps: list[Step] = attrs.field(factory=list)
    latest: dict[str, str] = attrs.field(factory=dict)
    """For each name so far, the step that it now means: in a loop, that of the latest round."""
    names: dict[str, str | None] = attrs.field(factory=dict)
    """Every step's name in the file, with its loop's."""

    def read(self, root: Block) -> None:
        entries = _steps_of(root)
        for name, entry in entries.items():
            if "steps" in entry:
                for inner in (body := _steps_of(entry)):
                    self.declare(inner, body.places[inner], name)
            else:
                self.declare(name, entries.places[name], None)
        for name, entry in entries.items():
            if "steps" in entry:
                self.loop(entry, entries.places[name])
            else:
                self.step(name, entry, entries.places[name], None)

    def declare(self, name: str, place: str, loop: str | None) -> None:
        if not re.fullmatch(_NAME, name) or name.lower() == "figures":
            raise CoalfitError(
                f'{place}: "{name}" cannot name a step\'s folder. Start with a letter, use up to '
                '60 letters, digits, - and _, and avoid "figures".'
            )
        if name.lower() in map(str.lower, self.names):
            raise CoalfitError(f'{place}: another step is named "{name}". Rename one.')
        if len(self.names) == MAX_STEPS:
            raise _too_many(place)
        self.names[name] = loop

    def loop(self, entry: Block, place: str) -> None:
        _refuse_other_keys(entry, ("rounds", "steps"), "key of a loop")
        rounds, body = _parsed(entry, "rounds", integer(1, MAX_ROUNDS)), _steps_of(entry)
        if rounds is None:
            raise CoalfitError(f"{place}: say how often these steps repeat, as in rounds: 4.")
        for number in range(1, rounds + 1):
            for name, own in body.items():
                if "steps" in own:
                    raise CoalfitError(f"{body.places[name]}: a loop cannot hold another.")
                self.step(name, own, body.places[name], (number, rounds))

    def step(self, name: str, entry: Block, place: str, turn: tuple[int, int] | None) -> None:
        """`turn` is the round, and the number of rounds."""
        if len(self.steps) == MAX_STEPS:
            raise _too_many(place)
        given = _options(entry)
        for key, number in (("last_round", turn and turn[1]), ("first_round", 1)):
            if key in given and not turn:
                raise CoalfitError(f"{given.places[key]}: {key} is for a step within a loop.")
            changes = _options(_block(given, key))
            if turn and turn[0] == number:
                given.update(changes)
                given.places.update(changes.places)
        command, plugin = _command(given, name, place)
        step = Step(
            name=f"{name}.{turn[0]}" if turn else name,
            command=command,
            plugin=plugin,
            options={},
            place=place,
            places=self.defaults.places | given.places,
            compared=command in COMMANDS
            and _parsed(given, "compare", boolean) is not False
            and (not turn or turn[0] == turn[1]),
        )
        with step.blamed("run"):
            known = known_options(step)
        for key in (key for key in given if key not in known and key not in STEP_KEYS):
            with step.blamed(key):
                raise CoalfitError(f'{step.title} has no option "{key}". {_advice(key, known)}')
        options = {}
        for key, value in {**self.defaults, **given}.items():
            if key in known or key == "data":
                with step.blamed(key):
                    options[key] = substitute(value, lambda text: self.leaf(text, name))
        self.steps.append(attrs.evolve(step, options=options))
        self.latest[name] = step.name

    def leaf(self, text: str | None, user: str) -> Any:
        named = re.search(rf"=\s*(\$({_NAME})[./][^\s,]*)", text or "")
        if named and named[2] in self.names:
            raise CoalfitError(f"a step's output must stand alone, as in {{NAME: {named[1]}}}.")
        if text is None or not text.startswith("$") or "=" in text:
            return text and _expanded(text)
        match = _REFERENCE.fullmatch(text)
        if not match:
            raise CoalfitError(
                f"write {text} as $step, $step.output or $step/file. A file whose name starts "
                "with $ needs ./ before it."
            )
        name, file, output, parameter = match.groups()
        if name not in self.names:
            raise CoalfitError(f'there is no step "{name}". {suggestion(name, self.names)}')
        if name not in self.latest:
            looped = self.names[name] is not None and self.names[name] == self.names[user]
            raise CoalfitError(
                f"{text} does not exist yet in the first round. Give that round's value under "
                "first_round."
                if looped
                else f'{text} does not exist yet. Put "{name}" before the steps that use it.'
            )
        if file and (Path(file).is_absolute() or ".." in Path(file).parts):
            raise CoalfitError(f"{text} must name a file within the step's folder.")
        output = output and output.replace("-", "_")
        return Reference(text, self.latest[name], output, parameter, file)


def _command(given: Block, name: str, place: str) -> tuple[str, str | None]:
    choices = ", ".join(name + " NAME" * bool(own.plugin_kind) for name, own in runnable().items())
    if not isinstance(given.get("run"), str):
        raise CoalfitError(f'{place}: say what "{name}" does, with run: {choices}.')
    command, _, plugin = " ".join(given["run"].split()).removeprefix("coalfit ").partition(" ")
    kind = runnable().get(command.lower())
    if kind is None or bool(plugin) != bool(kind.plugin_kind) or " " in plugin:
        raise CoalfitError(
            f'{given.places["run"]}: cannot run "{given["run"]}". Write one of {choices}, '
            "and give data and options as keys of their own."
        )
    return command.lower(), plugin or None


def _advice(key: str, known: Mapping[str, object]) -> str:
    if "=" in key or key.count(")") > key.count("("):
        return "Inside { } or [ ], put quotes around a value that holds a comma."
    if key in ("force", "quiet"):
        return f"Give --{key} to coalfit run."
    return suggestion(key, [*known, "data"])


def _steps_of(parent: Block) -> Block:
    steps = _block(parent, "steps")
    if not steps:
        raise CoalfitError(f"{parent.places['steps']}: there are no steps. Add one.")
    for name in steps:
        steps[name] = _block(steps, name)
    return steps


def _block(parent: Block, key: str) -> Block:
    if parent.get(key) is None:
        return Block()
    if not isinstance(parent[key], Block):
        raise CoalfitError(
            f"{parent.places[key]}: {key} must hold indented lines of name: value, with no - "
            "before them."
        )
    return parent[key]


def _options(block: Block) -> Block:
    """With keys as in Python, however they were spelt."""
    options = Block()
    for written, value in block.items():
        key = written.lstrip("-").replace("-", "_").lower()
        if key in options:
            raise CoalfitError(f'{block.places[written]}: "{key}" is given twice. Keep one.')
        options[key], options.places[key] = value, block.places[written]
    return options


def _parsed(block: Block, key: str, parse: Parser) -> Any:
    try:
        return None if block.get(key) is None else parse(block[key])
    except ValueError as error:
        raise CoalfitError(f"{block.places[key]}: {key}: {error}") from None
    except TypeError:
        raise CoalfitError(f"{block.places[key]}: {key} takes one value.") from None


def _expanded(text: str) -> str:
    return str(Path(text).expanduser()) if os.fspath(text).startswith("~/") else text


def _refuse_other_keys(block: Block, known: Sequence[str], what: str) -> None:
    for key in (key for key in block if key not in known):
        raise CoalfitError(f'{block.places[key]}: unknown {what} "{key}". {suggestion(key, known)}')


def _too_many(place: str) -> CoalfitError:
    return CoalfitError(f"{place}: a pipeline may have {MAX_STEPS:,} steps, counting each round.")
