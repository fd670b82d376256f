"""A few individuals' genotypes, held whole, with all contigs end to end on one axis."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.data import Variants, intervals
from coalfit.data.masking import callable_blocks, refuse_picked_loci, require_located_bases
from coalfit.errors import CoalfitError

MAX_CALLS = 4_000_000_000
LEAST_SITES_TO_AN_END = 40
"""In a typical contig that ends at its last site."""


@attrs.frozen(kw_only=True, eq=False)
class Genome:
    name: str
    contigs: Sequence[str]
    offsets: np.ndarray
    """Where each contig starts on the axis."""
    callable: np.ndarray
    positions: np.ndarray
    genotypes: np.ndarray
    """int8 [haplotype, site]"""
    phased: np.ndarray
    """[individual, site]"""
    ploidies: Mapping[str, int]
    populations: Mapping[str, Sequence[str]]
    lists_all_gaps: bool = False
    """Whether every base with a missing call is among the sites."""
    block: int | None = None
    """Where set, the data say only whether each block of this many bases has any difference."""
    tally: Mapping[str, int] = attrs.field(factory=dict)

    @classmethod
    def read(cls, variants: Variants) -> Genome:
        refuse_picked_loci(variants)
        tally: Counter[str] = Counter()
        contigs, offsets, parts, calls, end = [], [], [], 0, 0
        for contig, blocks in itertools.groupby(
            callable_blocks(variants, tally), lambda block: block.contig
        ):
            contigs.append(contig)
            offsets.append(offset := end + 1)  # The gap keeps contigs' intervals from merging.
            end = offset
            for block in blocks:
                if len(block.callable):
                    end = offset + int(block.callable[-1, 1])
                    own = block.callable + offset, block.positions + offset
                    parts.append((*own, block.genotypes, block.phased))
                    calls += block.genotypes.size
                if calls > MAX_CALLS:
                    raise CoalfitError(
                        f"{variants.source.name} has over {MAX_CALLS:,} calls for these samples. "
                        "Take fewer with --haplotypes or --max-pairs."
                    )
        require_located_bases(variants, tally)
        callable, positions, genotypes, phased = map(np.concatenate, zip(*parts, strict=True))
        _refuse_biased_fragments(variants.source.name, np.array(offsets), callable, positions)
        gaps = genotypes[(genotypes < 0).any(axis=1)]
        varying = ((gaps == 0).any(axis=1) & (gaps == 1).any(axis=1)).sum()
        return cls(
            name=variants.source.name,
            contigs=contigs,
            offsets=np.array(offsets),
            callable=intervals.union(callable),
            positions=positions,
            genotypes=np.ascontiguousarray(genotypes.T),
            phased=np.ascontiguousarray(phased.T),
            ploidies={name: variants.source.ploidies[name] for name in variants.individuals},
            populations=variants.populations,
            lists_all_gaps=variants.source.states_callable and varying < len(gaps) / 2,
            tally=+tally,
        )

    @functools.cached_property
    def allele_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """At each site, the copies of allele 1 and the haplotypes that are called."""
        zeros, ones = (
            sum((row == allele).astype(np.int32) for row in self.genotypes) for allele in (0, 1)
        )
        return np.asarray(ones), np.asarray(zeros + ones)

    def haplotypes_of(self, individual: str) -> range:
        before = itertools.takewhile(lambda name: name != individual, self.ploidies)
        first = sum(self.ploidies[name] for name in before)
        return range(first, first + self.ploidies[individual])

    def contig_at(self, places: np.ndarray) -> np.ndarray:
        """The index of the contig that holds each of these places on the axis."""
        return np.searchsorted(self.offsets, places, side="right") - 1

    def describe(self, start: int, stop: int) -> str:
        """A stretch of the axis, as --region takes it."""
        index = int(self.contig_at(np.array(start)))
        offset = self.offsets[index]
        return f"{self.contigs[index]}:{start - offset + 1}-{stop - offset}"


def _refuse_biased_fragments(
    name: str, offsets: np.ndarray, callable: np.ndarray, positions: np.ndarray
) -> None:
    """Short contigs that lack their invariant parts lack the recent coalescences."""
    ends = np.r_[offsets[1:], intervals.OPEN_END]
    last = callable[np.searchsorted(callable[:, 0], ends) - 1, 1]
    sites = np.diff(np.searchsorted(positions, np.r_[offsets, intervals.OPEN_END]))
    bases = np.diff(intervals.length_before(callable, np.r_[offsets, intervals.OPEN_END]))
    cut_short = (np.r_[positions, -1][np.searchsorted(positions, last - 1)] == last - 1) & (
        sites < LEAST_SITES_TO_AN_END
    )
    if bases[cut_short].sum() > bases.sum() / 4:
        raise CoalfitError(
            f"Many contigs of {name} have under {LEAST_SITES_TO_AN_END} sites and end at the last "
            "one. Their missing ends would pass for recent growth. Give a VCF with --callable, or "
            "only the long contigs."
        )
