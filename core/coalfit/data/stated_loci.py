"""Loci of which only the number and the length are known, as in a VCF of RAD data."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from coalfit.data import Block, Loci, Variants
from coalfit.data.invariant_loci import expected_if_lacking
from coalfit.data.lengths import stated_loci
from coalfit.data.windows import NO_HOLES, Windows
from coalfit.errors import CoalfitError

_MOST_OVERLONG = 0.1


class Groups:
    """Takes sites for one locus until the next is over two lengths away, and checks the claim."""

    def __init__(self, variants: Variants) -> None:
        stated = stated_loci(variants)
        assert stated is not None
        (self.loci, self.length), self.name = stated, variants.source.name
        self.found = self.several = self.overlong = 0
        self.by_sites, self.trusted = Counter[int](), variants.selection.assume_complete

    def windows(self, blocks: Iterable[Block]) -> Iterator[Windows]:
        """The loci that have a site, a contig at a time."""
        for _, own in itertools.groupby(blocks, lambda block: block.contig):
            parts = [(block.positions, block.genotypes, block.phased) for block in own]
            positions, genotypes, phased = map(np.concatenate, zip(*parts, strict=True))
            if len(positions):
                locus, offsets = self.add(positions)
                lengths, within = np.full(locus[-1] + 1, self.length), offsets % self.length
                ones = np.ones(len(locus), dtype=np.int64)
                yield Windows(lengths, lengths, locus, within, genotypes, phased, NO_HOLES, ones)
        self.check()

    def checked(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks as they are, for a caller that needs only the total length."""
        yield from self.watched(blocks)
        self.check()

    def watched(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for _, own in itertools.groupby(blocks, lambda block: block.contig):
            parts = []
            for block in own:
                parts.append(block.positions)
                yield block
            if len(positions := np.concatenate(parts)):
                self.add(positions)

    def add(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one contig's sites: their loci, and their distances from those loci's first."""
        begins = np.ones(len(positions), dtype=bool)
        begins[1:] = positions[1:] - positions[:-1] > 2 * self.length
        locus = begins.cumsum() - 1
        offsets = positions - positions[begins][locus]
        spans = np.maximum.reduceat(offsets, begins.nonzero()[0]).tolist()
        self.by_sites.update(np.bincount(locus).tolist())
        self.found += len(spans)
        self.several += sum(span > 0 for span in spans)
        self.overlong += sum(span > 1.5 * self.length for span in spans)
        return locus, offsets

    def check(self) -> None:
        claim = (
            f"With no mask, --loci {self.loci:,} --locus-length {self.length:,} must describe all "
            "that was sequenced, but"
        )
        if self.overlong > _MOST_OVERLONG * self.several:
            raise CoalfitError(
                f"{claim} the sites of {self.name} do not fall into separate loci that short. For "
                "genomes, give --callable or --assume-callable. For RAD data, give the loci's mean "
                "length, and count two that flank one cut site as one of twice the length."
            )
        if self.found > self.loci:
            raise CoalfitError(
                f"{claim} {self.name} has variable sites in {self.found:,} loci. Count all the "
                "loci, with the invariant ones that the VCF omits."
            )
        self.by_sites[0] = self.loci - self.found
        if not self.trusted and (least := expected_if_lacking(self.by_sites)):
            raise CoalfitError(
                f"{claim} {self.found:,} loci of {self.name} vary, and their numbers of sites "
                f"imply {least:,} or more that do not. Add the invariant loci, from the "
                "assembler's log, or every size comes out too large."
            )


def with_invariant_loci(loci: Loci, total: int) -> Loci:
    """That many loci of one length, with the added ones at random among the others."""
    found = loci.design.loci
    sites = np.zeros(max(total, found), dtype=np.int64)
    places = np.sort(np.random.default_rng(0).choice(len(sites), found, replace=False))
    sites[places] = np.diff(loci.offsets)
    return attrs.evolve(
        loci,
        design=attrs.evolve(loci.design, lengths=loci.design.lengths[:1] * len(sites)),
        offsets=np.r_[0, np.cumsum(sites)],
        tally={**loci.tally, "loci kept": len(sites), "loci with no record": len(sites) - found},
        differs=None,
    )
