"""What a method returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coalfit.model import Draw
    from coalfit.run.outputs import Content

LEAST_REPLICATES = 39
"""Fewer bootstrap replicates do not reach the ends of a 95% interval."""


@attrs.frozen
class Estimate:
    """A parameter's value, with a 95% interval."""

    estimate: float
    low: float
    high: float


def readable(value: object) -> str:
    """A cell as people read it: three or more significant digits, and separated thousands."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


class Link(str):
    """A cell of text that leads, in a report, to a file beside it."""

    path: str

    def __new__(cls, text: str, path: str) -> Link:
        link = super().__new__(cls, text)
        link.path = path
        return link


@attrs.frozen
class Grid:
    """A small table, for the terminal, the report or a TSV file."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold no text."""
        columns = range(len(self.header))
        return [not any(isinstance(row[c], str) for row in self.rows) for c in columns]

    def __str__(self) -> str:
        lines = [list(map(readable, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = [str.rjust if numeric else str.ljust for numeric in self.numeric]
        padded = (map(lambda f, cell, w: f(cell, w), aligns, line, widths) for line in lines)
        return "\n".join("  ".join(line).rstrip() for line in padded)


@attrs.frozen
class Plot:
    """A figure, drawn only if a report is written. `name` becomes that of its SVG file."""

    name: str
    caption: str
    draw: Callable[[Figure], None]


@attrs.frozen
class Section:
    """A heading of the report, with its paragraphs, tables and plots in order."""

    title: str
    parts: Sequence[str | Grid | Plot]


@attrs.define(kw_only=True)
class Result:
    """An answer. The framework adds its warnings and provenance, and writes its files."""

    method: str
    headline: str
    best_model: str | None = None
    models: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    """For each model, figures such as its `probability`."""
    parameters: Mapping[str, Estimate] = attrs.field(factory=dict)
    """Those of the best model."""
    history: Draw | None = None
    """The fitted history, for `model.yaml`. The report draws it if there is a `best_model`."""
    details: Mapping[str, Any] = attrs.field(factory=dict)
    """Further keys of `result.json`."""
    overview: Sequence[Grid] = ()
    """What the terminal shows, and the report first."""
    sections: Sequence[Section] = ()
    files: Mapping[str, Grid | Content] = attrs.field(factory=dict)
    """Further files by name, as a table for TSV, as text, or as a function that writes them."""
    warnings: Sequence[str] = ()
    provenance: Mapping[str, Any] = attrs.field(factory=dict)

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n\n".join([*warnings, self.headline, *map(str, self.overview)])
