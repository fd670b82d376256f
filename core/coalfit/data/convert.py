"""Brings data down to the level that a statistic or a file needs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from coalfit.data import LEVELS, Data, Genealogies, Loci, Summary, Variants
from coalfit.errors import CoalfitError


def level_name(level: type) -> str:
    return level.__name__.lower()


def reachable(level: type, wanted: Iterable[type]) -> list[type]:
    """Those of the `wanted` levels that data at `level` convert to, the poorest first."""
    below = LEVELS[LEVELS.index(level) : -1] or (Summary,)
    return [candidate for candidate in reversed(below) if candidate in wanted]


def convert(data: Data, wanted: tuple[type, ...]) -> Any:
    """The data unchanged if their level is wanted, else at the richest such level below."""
    if isinstance(data, wanted):
        return data
    options = reachable(type(data), wanted)
    if not options:
        raise CoalfitError(
            f"This needs {' or '.join(map(level_name, wanted))}, which cannot be made from "
            f"{level_name(type(data))}. Start from richer data, such as a VCF or a tree sequence."
        )
    if isinstance(data, Genealogies):
        from coalfit.data.from_trees import TreeSource, simulated_loci

        if data.design is not None and Loci in options:
            return simulated_loci(data, data.design)
        return convert(Variants.select(TreeSource(data), data.selection), wanted)
    from coalfit.data.picking import pick_loci

    assert isinstance(data, Variants)
    return pick_loci(data)
