"""fastsimcoal2's arithmetic, whose names may hold $ or @, as coalfit's expressions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError, suggestion
from coalfit.model.expressions import FUNCTIONS, MAX_LENGTH, Expression, parse_expression

MAX_BYTES = 2_000_000
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WORD = re.compile(rf"{NUMBER}(?![\w$@])|[\w$@.]+")
_EXTREME = re.compile(r"%(min|max)%", re.IGNORECASE)


class Line(NamedTuple):
    """One that holds more than a comment."""

    place: str
    text: str

    @property
    def words(self) -> list[str]:
        return self.text.split()


def lines_of(path: str) -> Iterator[Line]:
    if Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
        raise CoalfitError(f"{path} is too large for a model: the limit is {MAX_BYTES:,} bytes.")
    for number, line in enumerate(read_lines(path, errors="replace"), start=1):
        if text := line.partition("//")[0].strip():
            yield Line(f"{path} line {number}", text)


def parse_formula(text: str, known: Collection[str], place: str) -> Expression:
    """Read it with the usual precedence. `%min%` and `%max%` bind loosest, but for `a ? b : c`."""
    if len(text) > MAX_LENGTH:
        raise CoalfitError(f"{place}: a formula may have {MAX_LENGTH:,} characters at most.")
    stand_ins: dict[str, str] = {}

    def replace(word: re.Match[str]) -> str:
        if word[0] in known:
            return stand_ins.setdefault(word[0], f"name{len(stand_ins)}")
        if re.fullmatch(NUMBER, word[0]):
            return repr(float(word[0]))
        if word[0].lower() in (*FUNCTIONS, "pow10"):
            return word[0].lower()
        advice = suggestion(word[0], known) if known else "A .par file holds numbers only."
        raise CoalfitError(f'{place}: "{word[0]}" is not a parameter defined before it. {advice}')

    python = _in_python(WORD.sub(replace, text))
    try:
        parsed = parse_expression(python, stand_ins.values(), place)
    except CoalfitError:
        raise CoalfitError(
            f'{place}: cannot read "{text}". Use numbers and parameters with + - * /, log(), '
            "log10(), exp(), abs(), pow10(), %min%, %max%, or a > b ? c : d."
        ) from None
    return _renamed(parsed, {stand_in: name for name, stand_in in stand_ins.items()})


def _in_python(text: str) -> str:
    if choice := re.fullmatch(r"([^?]+)\?([^?:]+):(.+)", text):
        test, first, second = map(_in_python, choice.groups())
        return f"({first}) if ({test}) else ({second})"
    result, *rest = _EXTREME.split(text.replace("pow10(", "10.0 ** ("))
    for function, operand in zip(rest[::2], rest[1::2], strict=True):
        result = f"{function.lower()}({result}, {operand})"
    return result


def _renamed(expression: Expression, names: dict[str, str]) -> Expression:
    head = names[expression.head] if isinstance(expression.head, str) else expression.head
    return Expression(head, tuple(_renamed(argument, names) for argument in expression.arguments))
