"""A source that gives one haplotype for each of some individuals."""

from __future__ import annotations

import functools
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from coalfit.data.variants import MISSING, Block, HoldsLoci, VariantSource

_SITES_WITHIN_A_TRACT = 25
"""Heterozygous calls this few variable sites apart belong to one tract."""


@attrs.frozen(eq=False)
class OneHaplotype:
    """The first haplotype where the phase is known, and elsewhere an allele at random."""

    whole: VariantSource
    reduced: frozenset[str]
    inbreeding: Mapping[str, float]
    """F, in the populations that were found to be inbred."""
    hides_tracts: bool
    """Whether unphased heterozygous tracts go missing. Alleles at random would make a mosaic."""

    @staticmethod
    def of(
        whole: VariantSource, reduced: frozenset[str], inbreeding: Mapping[str, float], hide: bool
    ) -> OneHaplotype:
        cls = _OneHaplotypeOfLoci if isinstance(whole, HoldsLoci) else OneHaplotype
        return cls(whole, reduced, inbreeding, hide)

    @property
    def name(self) -> str:
        return self.whole.name

    @functools.cached_property
    def ploidies(self) -> Mapping[str, int]:
        return {**self.whole.ploidies, **dict.fromkeys(self.reduced, 1)}

    @property
    def populations(self) -> Mapping[str, str]:
        return self.whole.populations

    @property
    def ages(self) -> Mapping[str, float]:
        return self.whole.ages

    @property
    def contig_lengths(self) -> Mapping[str, int]:
        return self.whole.contig_lengths

    @property
    def states_callable(self) -> bool:
        return self.whole.states_callable

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        ploidy = np.array([self.whole.ploidies[name] for name in individuals])
        reduced = np.array([name in self.reduced for name in individuals])
        first, copies = np.cumsum(ploidy) - ploidy, np.where(reduced, 1, ploidy)
        starts = np.cumsum(copies) - copies
        columns = np.arange(copies.sum()) + np.repeat(first - starts, copies)
        keys = np.array([zlib.crc32(name.encode()) for name in individuals], dtype=np.uint64)
        for block in self.whole.blocks(individuals, tally, ancestral):
            whole, genotypes = block.genotypes, block.genotypes[:, columns]
            mixed = np.minimum.reduceat(whole, first, 1) != np.maximum.reduceat(whole, first, 1)
            unknown = mixed & reduced & ~block.phased
            sites, owners = np.nonzero(unknown)
            places = block.positions[sites] + zlib.crc32(block.contig.encode())
            drawn = _scrambled(places, keys[owners]) % ploidy[owners]
            genotypes[sites, starts[owners]] = whole[sites, first[owners] + drawn]
            if self.hides_tracts and len(sites):
                rank = np.cumsum((whole == 0).any(axis=1) & (whole == 1).any(axis=1))
                sites, owners = np.nonzero(_in_tracts(unknown, rank))
                genotypes[sites, starts[owners]] = MISSING
            yield block._replace(genotypes=genotypes, phased=block.phased | reduced)


@attrs.frozen(eq=False)
class _OneHaplotypeOfLoci(OneHaplotype):
    @property
    def loci(self) -> int:
        assert isinstance(self.whole, HoldsLoci)
        return self.whole.loci


def _scrambled(places: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """SplitMix64's mixer, so that each call gets the same draw in every pass and on any worker."""
    x = places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + keys
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return (x >> np.uint64(33)).astype(np.int64)


def _in_tracts(heterozygous: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """[site, individual]: whether it lies from one such call to a near one."""
    far = len(rank) + _SITES_WITHIN_A_TRACT + 1
    before = np.maximum.accumulate(np.where(heterozygous, rank[:, None], -far))
    after = np.minimum.accumulate(np.where(heterozygous, rank[:, None], far)[::-1])[::-1]
    linked = after[1:] - before[:-1] <= _SITES_WITHIN_A_TRACT  # Each site, with the next.
    return np.pad(linked, ((1, 0), (0, 0))) | np.pad(linked, ((0, 1), (0, 0)))
