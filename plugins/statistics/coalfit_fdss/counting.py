"""Counts each locus's sites by class."""

import numpy as np

from coalfit.data import Loci
from coalfit.toolkit.jit import inline, kernel

_ABSENT, _POLYMORPHIC, _FIXED = 0, 1, 2


def _increments() -> np.ndarray:
    """For the states of two populations, a one in the 16-bit field of the site's class."""
    table = np.zeros((3, 3), dtype=np.uint64)
    table[_POLYMORPHIC, :], table[:, _POLYMORPHIC] = 1, 1 << 16
    table[_POLYMORPHIC, _POLYMORPHIC] = 1 << 32
    table[_ABSENT, _FIXED] = table[_FIXED, _ABSENT] = 1 << 48
    return table.ravel()


_INCREMENTS = _increments()
_FIELD = 2**16 - 1


def sites_by_class(loci: Loci) -> np.ndarray:
    """[pair, class, locus]. One population has one pair and one class."""
    populations, count = len(loci.counts), len(loci.offsets) - 1
    shape = (populations * (populations - 1) // 2, 4) if populations > 1 else (1, 1)
    result = np.empty((*shape, count), dtype=np.int32)
    _count_classes(loci.counts, loci.design.haplotypes, loci.offsets, result)
    return result


def differences(loci: Loci) -> np.ndarray:
    """[comparison, locus]: segregating sites for each population, then for each pair the
    differences summed over all pairs of haplotypes that take one from each."""
    populations, count = len(loci.counts), len(loci.offsets) - 1
    result = np.empty((populations * (populations + 1) // 2, count), dtype=np.int32)
    _count_differences(loci.counts, loci.design.haplotypes, loci.offsets, result)
    return result


@inline
def _count_segregating(
    counts: np.ndarray, haplotypes: int, offsets: np.ndarray, running: np.ndarray, out: np.ndarray
) -> None:
    # Running totals, differenced at the offsets, spare a hard-to-predict loop for each locus.
    total = running[0] = 0
    for site in range(len(counts)):
        total += (counts[site] > 0) & (counts[site] < haplotypes)
        running[site + 1] = total
    _difference(running, offsets, out)


@inline
def _difference(running: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for locus in range(len(out)):
        sites = running[np.uint64(offsets[locus + 1])] - running[np.uint64(offsets[locus])]
        out[locus] = min(sites, 2**31 - 1)


@kernel
def _count_classes(
    counts: np.ndarray, haplotypes: np.ndarray, offsets: np.ndarray, result: np.ndarray
) -> None:
    populations, sites = len(counts), offsets[-1]
    if populations == 1:
        running = np.empty(sites + 1, np.int64)
        _count_segregating(counts[0], haplotypes[0], offsets, running, result[0, 0])
        return
    states, packed = np.empty((populations, sites), np.uint8), np.empty(sites + 1, np.uint64)
    for p in range(populations):
        for site in range(sites):
            states[p, site] = np.uint8(counts[p, site] > 0) + (counts[p, site] == haplotypes[p])
    longest = 0
    for locus in range(len(offsets) - 1):
        longest = max(longest, offsets[locus + 1] - offsets[locus])
    pair = 0
    for first in range(populations):
        for second in range(first + 1, populations):
            total = packed[0] = np.uint64(0)
            for site in range(sites):
                total += _INCREMENTS[np.uint8(3 * states[first, site] + states[second, site])]
                packed[site + 1] = total
            _unpack_classes(packed, offsets, longest, result[pair])
            pair += 1


@inline
def _unpack_classes(packed: np.ndarray, offsets: np.ndarray, longest: int, out: np.ndarray) -> None:
    """Difference the packed totals, over runs of sites too short to overflow a field."""
    for skipped in range(0, max(longest, 1), _FIELD):
        for locus in range(out.shape[1]):
            start = min(offsets[locus] + skipped, offsets[locus + 1])
            stop = min(start + _FIELD, offsets[locus + 1])
            fields = packed[np.uint64(stop)] - packed[np.uint64(start)]
            for kind in range(4):
                count = np.int32((fields >> np.uint64(16 * kind)) & np.uint64(_FIELD))
                out[kind, locus] = count + out[kind, locus] if skipped else count


@kernel
def _count_differences(
    counts: np.ndarray, haplotypes: np.ndarray, offsets: np.ndarray, result: np.ndarray
) -> None:
    running = np.empty(offsets[-1] + 1, np.int64)
    row = len(counts)
    for first in range(len(counts)):
        _count_segregating(counts[first], haplotypes[first], offsets, running, result[first])
        for second in range(first + 1, len(counts)):
            for site in range(offsets[-1]):
                a, b = np.int64(counts[first, site]), np.int64(counts[second, site])
                differing = a * (haplotypes[second] - b) + b * (haplotypes[first] - a)
                running[site + 1] = running[site] + differing
            _difference(running, offsets, result[row])
            row += 1
