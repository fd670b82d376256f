"""A pipeline as read from its file, with its loops unrolled."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from coalfit.errors import CoalfitError


@attrs.frozen
class Reference:
    """`$step`, `$step.output`, `$step.parameters.NAME` or `$step/file`."""

    text: str
    step: str
    output: str | None = None
    parameter: str | None = None
    file: str | None = None

    def __str__(self) -> str:
        return self.text


@attrs.frozen(kw_only=True, eq=False)
class Step:
    name: str
    """That of its folder too. In a loop, the round follows a dot."""
    command: str
    plugin: str | None
    """The statistic or method, as `NAME` or `NAME:key=value,...`."""
    options: Mapping[str, Any]
    """Text, references, and lists and mappings of them. None cancels an inherited value."""
    place: str
    places: Mapping[str, str]
    """The line of each option."""
    compared: bool = True
    """Whether the report sets it beside the others."""

    @property
    def title(self) -> str:
        return f"{self.command} {self.plugin or ''}".strip()

    @property
    def needs(self) -> list[str]:
        """The steps that it refers to."""
        return list(dict.fromkeys(own.step for own in references_in(self.options)))

    @contextlib.contextmanager
    def blamed(self, key: str | None = None) -> Iterator[None]:
        """Put the step, and the line of the option at fault, before any error raised inside."""
        try:
            yield
        except CoalfitError as error:
            label = f', step "{self.name}": '
            if label in str(error):
                raise
            if key is None and (flag := re.match(r"--([\w-]+)", str(error))):
                key = flag[1].replace("-", "_")
            place = self.places.get(key or "", self.place)
            raise CoalfitError(f"{place}{label}{error}") from None


@attrs.frozen(kw_only=True)
class Pipeline:
    source: str
    """The file, as the user named it."""
    text: str
    """As it was read, since the file may be edited while the steps run."""
    description: str | None
    output: str
    seed: int | None
    steps: Sequence[Step]


def substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A value with `replace` applied to all that is not a list or a mapping."""
    if isinstance(value, Mapping):
        return {key: substitute(own, replace) for key, own in value.items()}
    if isinstance(value, list):
        return [substitute(own, replace) for own in value]
    return replace(value)


def references_in(value: Any) -> list[Reference]:
    leaves: list[Any] = []
    substitute(value, leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, Reference)]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
