"""Tells whether the loci with no variable site were left out.

However loci differ in rate, length and genealogy, their numbers of sites are a mixture of Poisson
counts. Then those with none are expected to number at least f1² / 2f2, where f1 and f2 have one
site and two (Chao's bound).
"""

from collections import Counter

import numpy as np

from coalfit.data import Block

_LEAST_BASES, _LEAST_WITH_TWO, _LEAST_EXPECTED = 30, 30, 50


def expected_if_lacking(loci: Counter[int]) -> int:
    """From loci by their numbers of sites: that bound if far fewer are invariant, else 0."""
    if loci[2] < _LEAST_WITH_TWO:
        return 0
    least = loci[1] ** 2 // (2 * loci[2])
    return least if least >= max(_LEAST_EXPECTED, 3 * loci[0]) else 0


def sites_by_interval(block: Block) -> list[int]:
    """For a block of variable sites. Very short intervals cannot hold Poisson counts."""
    rows = block.callable[block.callable[:, 1] - block.callable[:, 0] >= _LEAST_BASES]
    ends = np.searchsorted(block.positions, rows)
    return (ends[:, 1] - ends[:, 0]).tolist()


def variable_sites(block: Block) -> int:
    genotypes = block.genotypes
    return int(((genotypes == 1).any(axis=1) & (genotypes == 0).any(axis=1)).sum())
