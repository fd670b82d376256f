"""Models written in Python, for histories whose shape varies. This is the only user code run."""

from __future__ import annotations

import inspect
import runpy
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs
import demes

from coalfit.errors import CoalfitError, suggestion
from coalfit.model.model import InvalidHistory, Model
from coalfit.model.prior import Prior


def define_model(
    parameters: Mapping[str, object], constraints: Sequence[str] = ()
) -> Callable[[Callable[..., demes.Graph]], Model]:
    """Make a model of a function that takes parameters by name and returns a `demes.Graph`.

    Parameters and constraints are written as in a model file. The function gets those that it
    names, and a draw for which it raises ValueError is redrawn.
    """

    def decorate(function: Callable[..., demes.Graph]) -> Model:
        code = function.__code__
        place = f"{code.co_filename} line {code.co_firstlineno}"
        prior = Prior.parse(
            [(name, text, f"{place}, {name}") for name, text in parameters.items()],
            [(text, place) for text in constraints],
        )
        wanted = inspect.signature(function).parameters
        takes_all = any(argument.kind is argument.VAR_KEYWORD for argument in wanted.values())
        types = {
            p.name: int if p.family == "integer" else float
            for p in prior.parameters
            if takes_all or p.name in wanted
        }
        return Model(
            name=function.__name__,
            source=f"{code.co_filename}:{function.__name__}",
            definition=repr((function.__name__, code.co_code, code.co_consts, code.co_names)),
            build=_Builder(function, types),
            prior=prior,
        )

    return decorate


@attrs.frozen
class _Builder:
    function: Callable[..., demes.Graph]
    types: Mapping[str, type]

    def __call__(self, values: Mapping[str, float]) -> demes.Graph:
        path = self.function.__code__.co_filename
        try:
            graph = self.function(**{name: kind(values[name]) for name, kind in self.types.items()})
        except ValueError as error:
            raise InvalidHistory(_explain(error, path)) from error
        except Exception as error:
            raise CoalfitError(_explain(error, path)) from error
        if not isinstance(graph, demes.Graph):
            raise CoalfitError(
                f"{path}: {self.function.__name__} must return a demes.Graph, as "
                "demes.Builder's resolve() does."
            )
        return graph


def read_python_model(path: str, name: str) -> Model:
    """Run the file, and return the model that it defines under this name."""
    definition = Path(path).read_bytes().hex() + name
    try:
        namespace = runpy.run_path(path)
    except CoalfitError:
        raise
    except Exception as error:
        raise CoalfitError(_explain(error, path)) from error
    models = {key: value for key, value in namespace.items() if isinstance(value, Model)}
    if name not in models:
        raise CoalfitError(
            f'{path} defines no model "{name}". Write {path}:NAME, for a function decorated with '
            f"@coalfit.define_model. {suggestion(name, models)}"
        )
    return attrs.evolve(models[name], name=name, definition=definition)


def _explain(error: Exception, path: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    place = f"{path} line {lines[-1]}" if lines else path
    cause = f": {error.__cause__}" if error.__cause__ else ""
    return f"{place}: {type(error).__name__}: {error}{cause}"
