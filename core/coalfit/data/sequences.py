"""Loci as sequences, for statistics that follow individuals along them.

Simulations for such a statistic take the observed data's route. Each locus is simulated over its
whole span, with each pair of haplotypes counted apart, and then loses the bases of its own holes.
"""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.data import Design, Loci, intervals

MOST_PAIRS = 8
"""Of each population."""


def pair_count(haplotypes: int) -> int:
    """How many rows of `Loci.differs` a sample has."""
    return min(haplotypes // 2, MOST_PAIRS)


def pair_counts(design: Design) -> list[int]:
    return [pair_count(sample.haplotypes) for sample in design.samples]


def _spans(design: Design) -> np.ndarray:
    locus, _, length = np.array(design.holes, dtype=np.int64).reshape(-1, 3).T
    return design.length_array + np.bincount(locus, length, design.loci).astype(np.int64)


def callable_axis(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The callable intervals of the loci laid end to end, one base apart, and where each starts."""
    spans = _spans(design)
    starts = np.cumsum(spans + 1) - spans - 1
    locus, offset, length = np.array(design.holes, dtype=np.int64).reshape(-1, 3).T
    holes = np.column_stack([starts[locus] + offset, starts[locus] + offset + length])
    whole = np.column_stack([starts, starts + spans])
    return intervals.intersect(whole, intervals.complement(intervals.union(holes))), starts


@attrs.frozen(eq=False)
class Sequencing:
    """The way from a design to what is simulated for it, and back."""

    design: Design
    simulated: Design
    callable: np.ndarray
    starts: np.ndarray
    first_rows: np.ndarray
    """Of each population, among the simulated samples."""

    @classmethod
    def of(cls, design: Design) -> Sequencing:
        parts = [
            [
                attrs.evolve(sample, haplotypes=n)
                for n in [2] * pairs + [sample.haplotypes - 2 * pairs]
                if n
            ]
            for sample, pairs in zip(design.samples, pair_counts(design), strict=True)
        ]
        samples = [part for own in parts for part in own]
        simulated = Design(samples, _spans(design).tolist(), gaps=design.gaps)
        return cls(design, simulated, *callable_axis(design), np.cumsum([0, *map(len, parts[:-1])]))

    def observe(self, whole: Loci) -> Loci:
        """What would be seen of loci that were simulated for `simulated`."""
        origins = np.repeat(self.starts, np.diff(whole.offsets))
        kept = intervals.contains(self.callable, origins + whole.positions)
        origins, counts = origins[kept], whole.counts[:, kept]
        ranks = intervals.length_before(
            self.callable, np.array([origins, origins + whole.positions[kept]])
        )
        pairs = zip(self.first_rows, pair_counts(self.design), strict=True)
        return Loci(
            self.design,
            offsets=np.r_[0, np.cumsum(kept)][whole.offsets],
            positions=(ranks[1] - ranks[0]).astype(np.uint32),
            counts=np.add.reduceat(counts, self.first_rows, dtype=np.uint16),
            differs=counts[[first + pair for first, count in pairs for pair in range(count)]] == 1,
        )
