"""Options as attrs fields, from which flags, Python arguments and validation all derive."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs

from coalfit.errors import CoalfitError, suggestion

T = TypeVar("T")
Parser = Callable[[Any], Any]
BOOLEAN_WORDS = ("true", "false", "yes", "no")


@attrs.frozen
class Flag:
    """How an option appears on the command line."""

    help: str
    parse: Parser
    metavar: str
    repeat: bool
    short: str | None


def flag_name(field_name: str) -> str:
    """The command-line spelling of an option."""
    return "--" + field_name.replace("_", "-")


def option(
    default: Any,
    help: str,
    parse: Parser = os.fspath,
    *,
    metavar: str = "TEXT",
    repeat: bool = False,
    short: str | None = None,
) -> Any:
    """Declare an option of a frozen attrs class.

    `parse` takes text or a Python value and raises ValueError with the reason for refusing it.
    A `repeat` option holds a tuple, and takes one value or a list of them.
    """

    def parse_one(value: Any, name: str) -> Any:
        try:
            return parse(value)
        except (ValueError, TypeError) as error:
            raise CoalfitError(f"{flag_name(name)} {value}: {error}") from None

    def convert(value: Any, field: attrs.Attribute) -> Any:
        if not repeat:
            return None if value is None is default else parse_one(value, field.name)
        values = value if type(value) in (list, tuple) else [value]
        return tuple(parse_one(one, field.name) for one in values if one is not None)

    return attrs.field(
        default=default,
        converter=attrs.Converter(convert, takes_field=True),
        metadata={Flag: Flag(help, parse, metavar, repeat, short)},
    )


def integer(minimum: int, maximum: float = math.inf) -> Parser:
    """A parser of whole numbers in a range. It takes `5e4` and `50,000` too."""

    def parse(value: Any) -> int:
        if re.fullmatch(r"\d{1,3}(,\d{3})+", str(value)) and "000" in str(value):
            value = value.replace(",", "")
        try:
            parsed = int(value) if str(value).isdigit() else float(value)
        except ValueError:
            parsed = math.nan
        if not (minimum <= parsed <= maximum and parsed % 1 == 0):
            limit = "or more" if math.isinf(maximum) else f"to {maximum:,}"
            raise ValueError(f"give one whole number, {minimum:,} {limit}.")
        return int(parsed)

    return parse


def number(minimum: float, maximum: float = math.inf) -> Parser:
    """A parser of finite numbers in a range."""

    def parse(value: Any) -> float:
        with contextlib.suppress(ValueError):
            if minimum <= float(value) <= maximum and math.isfinite(float(value)):
                return float(value)
        limit = "or more" if math.isinf(maximum) else f"to {maximum:g}"
        raise ValueError(f"give one number, {minimum:g} {limit}.")

    return parse


def choice(*allowed: str) -> Parser:
    """A parser of one word among several."""

    def parse(value: Any) -> str:
        if str(value).lower() not in allowed:
            raise ValueError(f"choose from {', '.join(allowed)}.")
        return str(value).lower()

    return parse


def boolean(value: Any) -> bool:
    """Parse a switch."""
    return choice(*BOOLEAN_WORDS)(value) in ("true", "yes")


def is_switch(field: attrs.Attribute) -> bool:
    """Whether an option's flag stands alone, with no value."""
    return field.default is False


def help_text(field: attrs.Attribute) -> str:
    """An option's help, with its default."""
    flag: Flag = field.metadata[Flag]
    shown = not is_switch(field) and field.default not in (None, ())
    default = f" Default: {str(field.default).lower()}." if shown else ""
    return flag.help + " May be repeated." * flag.repeat + default


def repeatable(cls: type, name: str) -> type:
    """A class with the options of `cls`, each of which may be given several times."""
    flags = {key: field.metadata[Flag] for key, field in option_fields(cls).items()}
    fields = {
        key: option((), flag.help, flag.parse, metavar=flag.metavar, repeat=True)
        for key, flag in flags.items()
    }
    return attrs.make_class(name, fields, frozen=True, kw_only=True)


def option_fields(cls: type) -> dict[str, attrs.Attribute]:
    """The fields of `cls` that users may set."""
    return {field.name: field for field in attrs.fields(cls) if Flag in field.metadata}


def settings_of(instance: Any) -> dict[str, Any]:
    """The values of an instance's options."""
    return {name: getattr(instance, name) for name in option_fields(type(instance))}


def take(cls: type[T], options: Mapping[str, Any]) -> T:
    """Build `cls` from those of `options` that it declares."""
    return cls(**{name: options[name] for name in option_fields(cls) if name in options})


def refuse_unknown(options: Mapping[str, Any], owner: str, *classes: type) -> None:
    """Raise unless each option is declared by one of `classes`."""
    known = [name for cls in classes for name in option_fields(cls)]
    for name in options:
        if name not in known:
            raise CoalfitError(f'{owner} has no option "{name}". {suggestion(name, known)}')
