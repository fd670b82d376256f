"""Tree sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data.design import Design
from coalfit.flags import Selection

if TYPE_CHECKING:
    import tskit

CLOCKS = {"mutation_rate": "mutations per base", "recombination_rate": "crossovers per base"}
"""Time units besides generations, each under the rate that converts it."""


def own_metadata(ts: tskit.TreeSequence) -> dict[str, Any]:
    """What coalfit recorded in a tree sequence: its `breaks`, `contig`, `sample` and `callable`."""
    own = ts.metadata.get("coalfit") if isinstance(ts.metadata, dict) else None
    return own if isinstance(own, dict) else {}


@attrs.frozen(eq=False)
class Region:
    """The genealogies of one stretch of genome: the true ones, or several posterior samples."""

    name: str
    samples: Sequence[tskit.TreeSequence]
    """They cover the same positions. Large ones may be read from disk at each use."""
    breaks: tuple[int, ...] = ()
    """The positions at which a new, unlinked locus starts."""


@attrs.frozen(eq=False)
class Genealogies:
    """Regions add up; the samples of a region average.

    Simulated genealogies carry their design: each region is then a locus, whose sample nodes
    follow the order of the design's samples.
    """

    regions: tuple[Region, ...]
    design: Design | None = None
    selection: Selection = attrs.field(factory=Selection)
