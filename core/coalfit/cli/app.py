"""Builds the typer application from the commands' option classes."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import Any

import attrs
import typer

from coalfit.cli.commands import GROUPS, all_commands
from coalfit.errors import CoalfitError
from coalfit.options import BOOLEAN_WORDS, Flag, flag_name, help_text, is_switch, option_fields
from coalfit.protocols import Command
from coalfit.registry import installed

# Plain help spares the import of rich, which would double the time of --help.
_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "no_args_is_help": True,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The application. Only the command that `arguments` start with gets its flags declared."""
    app = typer.Typer(help="Which history made these genomes?", **_SETTINGS)
    app.callback()(_root)
    groups, commands = {"": app}, all_commands(installed())
    for command in commands:
        group, _, name = command.name.rpartition(" ")
        if any(other.name.startswith(f"{command.name} ") for other in commands):
            groups[name] = _group_that_runs(command)
            app.add_typer(groups[name], name=name)
            continue
        if group not in groups:
            groups[group] = typer.Typer(help=GROUPS.get(group), **_SETTINGS)
            app.add_typer(groups[group], name=group)
        words = command.name.split()
        callback = _callback(command, list(arguments[: len(words)]) == words)
        groups[group].command(name, help=command.help)(callback)
    return app


def _group_that_runs(command: Command) -> typer.Typer:
    """A command with no flags, which has others under it."""
    settings: dict[str, Any] = {**_SETTINGS, "no_args_is_help": False}
    group = typer.Typer(help=command.help, **settings)

    @group.callback(invoke_without_command=True)
    def alone(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            print(command.function())

    return group


def with_implied_true(arguments: Sequence[str]) -> list[str]:
    """The arguments, with `true` after each flag that takes true or false and got neither."""
    flags = {
        flag_name(name)
        for command in all_commands(installed())
        for cls in command.options
        for name, field in option_fields(cls).items()
        if field.metadata[Flag].metavar == "true|false"
    }
    return [
        f"{word}=true" if word in flags and following.lower() not in BOOLEAN_WORDS else word
        for word, following in itertools.pairwise([*arguments, ""])
    ]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"coalfit {metadata.version('coalfit')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_show_version, is_eager=True
    ),
) -> None:
    """Which history made these genomes?"""


def _callback(command: Command, with_flags: bool) -> Callable[..., None]:
    fields = {name: field for cls in command.options for name, field in option_fields(cls).items()}

    def call(**given: Any) -> None:
        positional = [given.pop("argument")] if command.argument else []
        options = {name: _single(fields[name], value) for name, value in given.items() if value}
        try:
            print(command.function(*positional, **options))
        except KeyboardInterrupt:
            typer.echo("Stopped. The same command resumes any work that was saved.", err=True)
            raise

    parameters = [_parameter(field) for field in fields.values()] if with_flags else []
    if command.argument and with_flags:
        kind = list[str] if command.argument.endswith("...") else str
        parameters.insert(0, _keyword("argument", kind, typer.Argument(metavar=command.argument)))
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _single(field: attrs.Attribute, value: Any) -> Any:
    """A flag's value. typer alone would let a second use silently replace the first."""
    if field.metadata[Flag].repeat or value is True:
        return value
    if len(set(value)) > 1:
        raise CoalfitError(
            f"{flag_name(field.name)} takes one value, but got {' and '.join(value)}."
        )
    return value[0]


def _parameter(field: attrs.Attribute) -> inspect.Parameter:
    """Values reach the twin as text, so that Python and the command line check them alike."""
    flag: Flag = field.metadata[Flag]
    names = filter(None, (flag_name(field.name), flag.short))
    if is_switch(field):
        return _keyword(field.name, bool, typer.Option(False, *names, help=help_text(field)))
    option = typer.Option(
        None, *names, help=help_text(field), metavar=flag.metavar, show_default=False
    )
    return _keyword(field.name, list[str] | None, option)


def _keyword(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
