"""Cuts contigs into overlapping chunks, which are threaded apart and joined where they are kept.

Genetic lengths here are scaled: 4N times Morgans, which is 400 for a megabase of a human genome.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coalfit.data.rate_maps import RateMap
from coalfit.errors import CoalfitError
from coalfit_arg.kernels.layout import SITE, Evidence
from coalfit_arg.observation import Contig
from coalfit_arg.rates import knots_between, rates_at

LONGEST = 500.0
MARGIN = 25.0
"""What a chunk reads beyond each side of its kept part."""
LONGEST_GAP = 100.0
"""An uncallable stretch that is longer gets no trees."""
_HAPLOTYPES_AT_FULL_LENGTH = 100
"""With more, chunks are shorter, which keeps the forward table's size."""


class Chunk(NamedTuple):
    contig: Contig
    recombination: RateMap
    mutation: RateMap
    start: int
    stop: int
    kept: tuple[int, int]
    """On the contig, like `start` and `stop`."""

    @property
    def kept_within(self) -> tuple[int, int]:
        return self.kept[0] - self.start, self.kept[1] - self.start

    @property
    def sites(self) -> slice:
        return slice(*np.searchsorted(self.contig.positions, [self.start, self.stop]))

    def evidence(self, leaf_individuals: np.ndarray) -> Evidence:
        contig, rows = self.contig, self.sites
        sites = np.zeros(rows.stop - rows.start, SITE)
        sites["position"] = contig.positions[rows] - self.start
        sites["rate"] = rates_at(self.mutation, contig.positions[rows])
        for name in ("copies", "ancestral", "varies"):
            sites[name] = getattr(contig, name)[rows]
        if len(barren := contig.positions[rows][sites["varies"] & (sites["rate"] == 0)]):
            raise CoalfitError(
                f"{contig.name}:{barren[0] + 1} varies, but its mutation rate is 0. Give it a "
                "rate, or leave it out with --exclude."
            )
        unphased, leaves = contig.unphased[rows].copy(), np.arange(len(leaf_individuals))
        sides = [
            np.searchsorted(leaf_individuals, leaf_individuals, side) for side in ("left", "right")
        ]
        partners = np.where(unphased.any(axis=0), sides, [leaves, leaves + 1]).T.copy()
        knots = knots_between(
            self.start, self.stop, contig.callable, self.recombination, self.mutation
        )
        return Evidence(sites, contig.alleles[rows].copy(), unphased, partners, knots)


def cut_chunks(
    contig: Contig, recombination: RateMap, mutation: RateMap, size: float
) -> Iterator[Chunk]:
    """`size` is the diploid size that scales genetic lengths."""
    edges = recombination.edges
    through = 4 * size * recombination.morgans(edges)
    scaled = np.interp(contig.callable, edges, through)
    longest = LONGEST * min(1, _HAPLOTYPES_AT_FULL_LENGTH / contig.alleles.shape[1])
    regions = np.searchsorted(contig.region_starts, contig.callable[:, 0], side="right")
    breaks = (
        np.flatnonzero((scaled[1:, 0] - scaled[:-1, 1] > LONGEST_GAP) | (np.diff(regions) > 0)) + 1
    )
    for first, last in itertools.pairwise([0, *breaks, len(scaled)]):
        start, stop = contig.callable[first, 0], contig.callable[last - 1, 1]
        low, high = scaled[first, 0], scaled[last - 1, 1]
        joins = np.linspace(low, high, max(math.ceil((high - low) / longest), 1) + 1)[1:-1]
        cuts, lefts, rights = (
            np.interp(joins + shift, through, edges).clip(start, stop).astype(int).tolist()
            for shift in (0, -MARGIN, MARGIN)
        )
        kept = itertools.pairwise([int(start), *cuts, int(stop)])
        for left, right, own in zip([int(start), *lefts], [*rights, int(stop)], kept, strict=True):
            if own[0] < own[1]:
                yield Chunk(contig, recombination, mutation, left, right, own)
