"""Arithmetic on parameters. Text is parsed and walked, and never run as Python."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import attrs
import numpy as np

from coalfit.errors import CoalfitError, suggestion

MAX_LENGTH = 2000
MAX_DEPTH = 100

CONSTANTS = {"inf": math.inf, "Infinity": math.inf}
FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "max": np.maximum,
    "min": np.minimum,
    "round": np.rint,
    "sqrt": np.sqrt,
}
OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


@attrs.frozen
class Expression:
    """A number, a parameter's name, or a function of further expressions."""

    head: float | str | Callable[..., Any]
    arguments: tuple[Expression, ...] = ()

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """The value, elementwise if `values` holds arrays."""
        if isinstance(self.head, str):
            return values[self.head]
        if isinstance(self.head, float):
            return self.head
        return self.head(*(argument.evaluate(values) for argument in self.arguments))

    @property
    def names(self) -> set[str]:
        """The parameters that it uses."""
        if isinstance(self.head, str):
            return {self.head}
        return set().union(*(argument.names for argument in self.arguments))


def parse_syntax(text: object, place: str) -> ast.expr:
    """The syntax tree of `text`. Errors start with `place`."""
    text = str(text).strip()
    if len(text) > MAX_LENGTH:
        raise CoalfitError(f"{place}: an expression may have {MAX_LENGTH:,} characters at most.")
    if text.count("(") != text.count(")"):
        raise CoalfitError(
            f'{place}: "{text}" has an unbalanced bracket. Inside {{}} or [], YAML splits text at '
            "each comma, so put the whole expression in quotes."
        )
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise CoalfitError(
            f'{place}: cannot read "{text}". Write a number or arithmetic such as 2 * N.'
        ) from None


def parse_expression(text: object, known: Collection[str], place: str) -> Expression:
    """Read arithmetic that may use the `known` names."""
    return translate(parse_syntax(text, place), known, place)


def translate(node: ast.expr, known: Collection[str], place: str, depth: int = 0) -> Expression:
    """Turn a syntax tree into an expression, refusing all that is not arithmetic."""
    if depth > MAX_DEPTH:
        raise CoalfitError(f"{place}: an expression may nest {MAX_DEPTH} deep at most.")

    def apply(function: Callable[..., Any], *operands: ast.expr) -> Expression:
        return Expression(function, tuple(translate(o, known, place, depth + 1) for o in operands))

    def chain(function: np.ufunc, operands: list[Expression]) -> Expression:
        return functools.reduce(lambda left, right: Expression(function, (left, right)), operands)

    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return Expression(float(str(number)))
        case ast.Name(id=name) if name in known or name in CONSTANTS:
            return Expression(CONSTANTS.get(name, name))
        case ast.Name(id=name):
            raise CoalfitError(
                f'{place}: "{name}" is not a parameter defined before this point. '
                + suggestion(name, known)
            )
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return apply(OPERATORS[type(op)], left, right)
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return apply(OPERATORS[type(op)], operand)
        case ast.BoolOp(op, operands):
            return chain(OPERATORS[type(op)], list(apply(np.all, *operands).arguments))
        case ast.Compare(left, ops, rest) if all(type(op) in OPERATORS for op in ops):
            pairs = zip(ops, [left, *rest], rest, strict=False)
            return chain(np.logical_and, [apply(OPERATORS[type(op)], a, b) for op, a, b in pairs])
        case ast.IfExp(test, if_true, if_false):
            return apply(np.where, test, if_true, if_false)
        case ast.Call(ast.Name(id=name), operands, []) if name in FUNCTIONS:
            function = FUNCTIONS[name]
            call = apply(function, *operands)
            if function.nin == 1 == len(operands):
                return call
            if function.nin == 2 <= len(operands):
                return chain(function, list(call.arguments))
            needed = "one argument" if function.nin == 1 else "two or more arguments"
            raise CoalfitError(f"{place}: {name} takes {needed}.")
        case ast.Call(ast.Name(id=name)):
            raise CoalfitError(
                f'{place}: "{name}" is not a function here. The functions are '
                f"{', '.join(FUNCTIONS)}. A distribution must be the whole definition of a name "
                "under parameters."
            )
    raise CoalfitError(
        f'{place}: cannot use "{ast.unparse(node)}". Use numbers, parameters and + - * / **, '
        "with no commas inside a number."
    )
