"""The plugin under test, and the ways in which checks make their demands."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import cloudpickle

from coalfit.options import take

T = TypeVar("T")


@attrs.frozen(eq=False)
class Subject:
    cls: Any
    kind: str
    _example: Any
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return getattr(self.cls, "name", self.cls.__name__)

    @property
    def plugin(self) -> Any:
        return take(self.cls, self.options)

    @functools.cached_property
    def example(self) -> Any:
        return self._example() if callable(self._example) else self._example


def require(condition: object, reason: str) -> None:
    """Unlike `assert`, it holds under `python -O`."""
    if not condition:
        raise AssertionError(reason)


def shipped(value: T) -> T:
    """What a worker gets."""
    try:
        return pickle.loads(cloudpickle.dumps(value))
    except Exception as error:
        raise AssertionError(f"A worker cannot be sent {type(value).__name__}: {error}") from error
