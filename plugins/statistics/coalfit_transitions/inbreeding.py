"""The inbreeding coefficient of a population in a genome that is already in memory."""

from __future__ import annotations

import math

from coalfit.data.heterozygosity import Coefficient, Heterozygosity
from coalfit_transitions.genome import Genome

_MOST_SITES, _SITES_AT_ONCE = 200_000, 10_000


def measure_inbreeding(genome: Genome, population: str) -> Coefficient | None:
    """It takes two individuals or more, not all haploid."""
    members = genome.populations[population]
    rows = [row for name in members for row in genome.haplotypes_of(name)]
    if not 2 <= len(members) < len(rows):
        return None
    thinned = genome.genotypes[:, :: len(genome.positions) // _MOST_SITES + 1][rows]
    sums = Heterozygosity({population: members}, genome.ploidies)
    for start in range(0, thinned.shape[1], _SITES_AT_ONCE):
        sums.add(thinned[:, start : start + _SITES_AT_ONCE].T)
    found = sums.inbreeding().populations[population]
    return None if math.isnan(found.estimate) else found
