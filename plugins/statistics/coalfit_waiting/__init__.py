"""Distances between genealogy changes, and their law in a species tree: the MS-SMC'."""

import importlib
from typing import Any

from coalfit.hookspecs import hookimpl
from coalfit_waiting.species_format import NewickSpeciesTree
from coalfit_waiting.statistic import WaitingDistances

# Names resolve on first use, so that listing the plugins loads nothing heavy.
_HOMES = {
    "Embedding": "coalfit_waiting.genealogy",
    "GenealogySequence": "coalfit_waiting.sequence",
    "SpeciesTree": "coalfit_waiting.species_tree",
    "embed": "coalfit_waiting.genealogy",
    "expected_distances": "coalfit_waiting.expectations",
    "read_genealogies": "coalfit_waiting.reading",
}

__all__ = ["WaitingDistances"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coalfit_waiting' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


@hookimpl
def coalfit_statistics() -> list[type]:
    return [WaitingDistances]


@hookimpl
def coalfit_formats() -> list[type]:
    return [NewickSpeciesTree]
