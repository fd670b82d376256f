"""Finds long stretches with no record, which speak against taking every base as callable."""

import attrs
import numpy as np

from coalfit.data import Block, intervals

LEAST_LENGTH = 200_000
LEAST_SITES_LACKING = 500
LEAST_SHARE = 0.02


@attrs.define
class Deserts:
    """Follows the callable bases from each record to the next."""

    bases: int = 0
    sites: int = 0
    contig: str = ""
    since_last: int = 0
    lengths: list[int] = attrs.field(factory=list)

    def add(self, block: Block) -> None:
        length = intervals.total_length(block.callable)
        self.bases, self.sites = self.bases + length, self.sites + len(block.positions)
        if block.contig != self.contig:
            self.lengths += [self.since_last] * (self.since_last >= LEAST_LENGTH)
            self.contig, self.since_last = block.contig, 0
        if length + self.since_last < LEAST_LENGTH and block.start == 0:
            return  # Spares the work for each of many short contigs.
        places = intervals.length_before(block.callable, block.positions)
        gaps = np.diff(np.r_[-self.since_last, places, length])
        self.lengths += gaps[:-1][gaps[:-1] >= LEAST_LENGTH].tolist()
        self.since_last = int(gaps[-1])

    def suspect_bases(self) -> int:
        """The bases of those that lack hundreds of sites, if they are enough to matter."""
        lengths = [n for n in (*self.lengths, self.since_last) if n >= LEAST_LENGTH]
        density = self.sites / max(self.bases - sum(lengths), LEAST_LENGTH)
        suspect = sum(length for length in lengths if length * density >= LEAST_SITES_LACKING)
        return suspect if suspect >= LEAST_SHARE * self.bases else 0
