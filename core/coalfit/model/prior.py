"""Parameters and constraints.

Each free parameter is a function of its own quantile and of earlier parameters. So the prior is
the uniform distribution on the part of the unit cube where the constraints hold, and methods can
sample, learn and search in that cube.
"""

from __future__ import annotations

import ast
import keyword
from collections import Counter
from collections.abc import Collection

import attrs
import numpy as np

from coalfit.errors import CoalfitError, suggestion
from coalfit.model.distributions import FAMILIES
from coalfit.model.expressions import CONSTANTS, FUNCTIONS, Expression, parse_syntax, translate

MAX_PARAMETERS = 1000


@attrs.frozen
class Parameter:
    """Free, with a `family` and its arguments; or derived from its one argument."""

    name: str
    text: str
    place: str
    family: str | None
    arguments: tuple[Expression, ...]
    open_above: bool = False
    """Whether a search may pass its upper bound, which then limits only starts and priors."""

    @property
    def is_constant(self) -> bool:
        return not self.family and not self.arguments[0].names

    @classmethod
    def parse(cls, name: object, text: object, known: Collection[str], place: str) -> Parameter:
        """Read a distribution or an expression."""
        node = parse_syntax(text, place)
        plain = isinstance(name, str) and name.isidentifier() and name.isascii()
        if not plain or keyword.iskeyword(str(name)) or name in CONSTANTS:
            raise CoalfitError(
                f'{place}: "{name}" cannot name a parameter. Use letters, digits and _, start '
                "with a letter, and avoid Python's keywords."
            )
        family, operands = None, [node]
        match node:
            case ast.Call(ast.Name(id=called), arguments, named) if called.lower() in FAMILIES:
                family, operands = called.lower(), arguments
                expected = FAMILIES[family].arguments
                if named or len(operands) != len(expected):
                    raise CoalfitError(
                        f"{place}: write {family}({', '.join(expected)}), in that order and with "
                        "no commas inside a number."
                    )
            case ast.Call(ast.Name(id=called), [_, *_]) if called not in FUNCTIONS:
                advice = suggestion(called, [*FAMILIES, *FUNCTIONS])
                raise CoalfitError(f'{place}: "{called}" is no distribution or function. {advice}')
        parsed = tuple(translate(operand, known, place) for operand in operands)
        return cls(str(name), str(text), place, family, parsed)


@attrs.frozen
class Constraint:
    """A comparison that every draw must satisfy."""

    text: str
    place: str
    test: Expression

    @classmethod
    def parse(cls, text: object, known: Collection[str], place: str) -> Constraint:
        node = parse_syntax(text, place)
        if not isinstance(node, ast.Compare | ast.BoolOp):
            raise CoalfitError(f"{place}: a constraint is a comparison, such as T1 < T2.")
        return cls(str(text), place, translate(node, known, place))


@attrs.frozen
class Prior:
    """Parameters in the order of their definition, and the constraints on them."""

    parameters: tuple[Parameter, ...] = ()
    constraints: tuple[Constraint, ...] = ()

    @classmethod
    def parse(
        cls, parameters: list[tuple[object, object, str]], constraints: list[tuple[object, str]]
    ) -> Prior:
        """Read (name, definition, place) and (comparison, place) entries."""
        if len(parameters) > MAX_PARAMETERS:
            place = parameters[MAX_PARAMETERS][2]
            raise CoalfitError(f"{place}: a model may have {MAX_PARAMETERS:,} parameters at most.")
        known: dict[str, Parameter] = {}
        for name, text, place in parameters:
            known[str(name)] = Parameter.parse(name, text, known, place)
        tests = (Constraint.parse(text, known, place) for text, place in constraints)
        return cls(tuple(known.values()), tuple(tests))

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.family]

    @property
    def constants(self) -> dict[str, float]:
        """The values of the parameters that depend on no free one."""
        known: dict[str, float] = {}
        for parameter in self.parameters:
            if not parameter.family and parameter.arguments[0].names <= known.keys():
                known[parameter.name] = float(parameter.arguments[0].evaluate(known))
        return known

    def movable_bounds(self, parameter: Parameter) -> dict[str, float]:
        """Its "lower" and "upper" bound, where that is a choice: not 0, and not a free value."""
        if parameter.family not in ("uniform", "loguniform"):
            return {}
        known, sides = self.constants, zip(("lower", "upper"), parameter.arguments, strict=True)
        bounds = {side: float(a.evaluate(known)) for side, a in sides if a.names <= known.keys()}
        return {side: bound for side, bound in bounds.items() if bound != 0}

    def transform(
        self, quantiles: np.ndarray, rejections: Counter[str] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """All parameters' values for each row of quantiles, and whether the row is valid.

        `rejections` counts the first reason for which each other row is not.
        """
        values = np.empty((len(quantiles), len(self.parameters)))
        named: dict[str, np.ndarray] = {}
        valid = np.ones(len(quantiles), dtype=bool)

        def require(holds: np.ndarray, reason: str) -> None:
            if rejections is not None and (broken := int((valid & ~holds).sum())):
                rejections[reason] += broken
            np.logical_and(valid, holds, out=valid)

        columns = iter(quantiles.T)
        with np.errstate(all="ignore"):
            for value, parameter in zip(values.T, self.parameters, strict=True):
                arguments = [np.asarray(a.evaluate(named)) for a in parameter.arguments]
                definition = f"{parameter.place}: {parameter.text}"
                if parameter.family:
                    family = FAMILIES[parameter.family]
                    require(family.accepts(*arguments), f"{definition} needs {family.requirement}")
                    value[:] = family.quantile(next(columns), *arguments)
                else:
                    value[:] = arguments[0]
                require(np.isfinite(value), f"{definition} is not a finite number")
                named[parameter.name] = value
            for constraint in self.constraints:
                holds = np.asarray(constraint.test.evaluate(named), dtype=bool)
                require(holds, f"{constraint.place}: {constraint.text} does not hold")
        return values, valid
