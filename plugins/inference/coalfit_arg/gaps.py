"""The invariant bases at which some calls are missing.

They hide mutations on some branches, which would shrink if the bases passed for complete. A few
sites stand for them all, each for so few bases that no tree can rise at one alone.
"""

from typing import NamedTuple

import numpy as np

from coalfit.data import intervals
from coalfit.data.variants import MISSING

_DIFFERENCES_IN_A_GAP = 0.15
_MOST_BASES_IN_A_GAP = 1000


class Gaps(NamedTuple):
    positions: np.ndarray
    missing: np.ndarray
    """bool [gap, haplotype]"""
    bases: np.ndarray


def differences(alleles: np.ndarray) -> float:
    """The mean number of these sites at which two haplotypes differ."""
    ones, called = (alleles == 1).sum(axis=1), (alleles != MISSING).sum(axis=1)
    return float((2 * ones * (called - ones) / np.maximum(called * (called - 1), 1)).sum())


def find_gaps(
    positions: np.ndarray, alleles: np.ndarray, callable: np.ndarray, states_callable: bool
) -> Gaps:
    """From a contig's listed sites, each of which has some call."""
    missing, bases = alleles == MISSING, intervals.total_length(callable)
    incomplete = missing.any(axis=1)
    if not incomplete.any():
        return Gaps(positions[:0], missing[:0], np.zeros(0))
    width = _DIFFERENCES_IN_A_GAP * bases / max(differences(alleles), 1e-9)
    width = int(np.clip(width, 1, _MOST_BASES_IN_A_GAP))
    invariant = incomplete & ~((alleles == 0).any(axis=1) & (alleles == 1).any(axis=1))
    if (
        states_callable and 2 * invariant.sum() > incomplete.sum()
    ):  # Then every such base is listed.
        positions, missing = positions[invariant], missing[invariant]
        keys = np.column_stack([positions // width, np.packbits(missing, axis=1)])
        _, first, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        return Gaps(positions[first], missing[first], counts)
    # Otherwise each base is taken to lack the calls that the nearest listed site does.
    starts = np.arange(0, bases, width)
    counts = np.diff(starts, append=bases)
    ranks, listed = starts + counts // 2, intervals.length_before(callable, positions)
    nearest = np.searchsorted((listed[1:] + listed[:-1]) / 2, ranks)
    through = np.cumsum(np.diff(callable))
    stretch, kept = np.searchsorted(through, ranks, side="right"), incomplete[nearest]
    places = callable[stretch, 1] - through[stretch] + ranks
    return Gaps(places[kept], missing[nearest[kept]], counts[kept])
