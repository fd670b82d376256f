"""Tree sequences."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

from coalfit.data.design import Design
from coalfit.flags import Selection

if TYPE_CHECKING:
    import tskit

CLOCKS = {"mutation_rate": "mutations per base", "recombination_rate": "crossovers per base"}
"""Time units besides generations, each under the rate that converts it."""


@attrs.frozen(eq=False)
class Region:
    """The genealogies of one stretch of genome: the true ones, or several posterior samples."""

    name: str
    samples: tuple[tskit.TreeSequence, ...]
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
