"""Allele counts by locus."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs

from coalfit.data.design import Design

if TYPE_CHECKING:
    import numpy as np


@attrs.frozen(eq=False)
class Loci:
    """The variable sites of independent loci. Locus i owns sites `offsets[i]:offsets[i + 1]`."""

    design: Design
    offsets: np.ndarray
    """int64, one more than there are loci."""
    positions: np.ndarray
    """uint32: the callable bases of its locus that lie before each site. They are not sorted."""
    counts: np.ndarray
    """uint16 [population, site]: copies of one allele, the derived one if `polarised`."""
    polarised: bool = True
    tally: Mapping[str, int] = attrs.field(factory=dict)
    """For observed data, how much was kept and why the rest was dropped."""
    differs: np.ndarray | None = None
    """bool [pair, site], for the first few diploids of each population, or pairs of haploids."""
    holes: np.ndarray | None = None
    """For observed data, the rows that `Design.holes` would have."""

    def with_holes(self) -> Loci:
        """These loci, with their holes in their design."""
        if self.holes is None:
            return self
        holes = tuple(map(tuple, self.holes.tolist()))
        return attrs.evolve(self, design=attrs.evolve(self.design, holes=holes))
