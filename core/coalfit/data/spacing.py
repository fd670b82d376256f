"""What the distances between sites show: short separate loci, and sites that were thinned."""

from __future__ import annotations

import functools

import attrs
import numpy as np

from coalfit.data import Block, intervals

LOCUS_BREAK = 1000
"""Sites or callable bases further apart than this belong to different short loci."""
SHORT_LOCUS, MANY_LOCI = 600, 100
CLOSE = 30
_REACH = np.array([[1], [CLOSE + 1]])
_MOST_SITES = 20_000
_LEAST_EXPECTED_CLOSE = 12


@attrs.define(slots=False)
class Spacing:
    """Follows the first 20,000 or so sites, and all the callable bases."""

    bases: int = 0
    stretches: int = 0
    """Of callable bases, parted by `LOCUS_BREAK` or by a contig's end."""
    contigs: int = 0
    sites: int = 0
    _contig: str | None = None
    _end: int = 0
    _bases_followed: int = 0
    _close_bases: int = 0
    _rows: list[np.ndarray] = attrs.field(factory=list)

    def add(self, block: Block, with_sites: bool = True) -> None:
        rows, positions = block.callable, block.positions
        if not len(rows):
            return
        begins = block.contig != self._contig
        self.contigs += begins
        self.stretches += bool(begins or rows[0, 0] - self._end > LOCUS_BREAK)
        if len(rows) > 1:
            self.stretches += int((rows[1:, 0] - rows[:-1, 1] > LOCUS_BREAK).sum())
        self._contig, self._end = block.contig, int(rows[-1, 1])
        length = intervals.total_length(rows)
        if with_sites and self.sites < _MOST_SITES:
            if len(positions):
                here, ahead = intervals.length_before(rows, positions + _REACH)
                self._close_bases += int((ahead - here).sum())
                contig = np.full(len(here), self.contigs)
                self._rows.append(np.array([contig, positions, here + self.bases]))
            self._bases_followed += length
        self.bases, self.sites = self.bases + length, self.sites + with_sites * len(positions)

    @functools.cached_property
    def _gaps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each site to the next: whether on one contig, the bases, and the callable ones."""
        rows = np.concatenate([np.zeros((3, 0), dtype=np.int64), *self._rows], axis=1)
        contig, bases, callable = np.diff(rows)
        return contig == 0, bases, callable

    @property
    def short_loci(self) -> bool:
        """Whether the callable bases lie in many short stretches."""
        return self.stretches >= MANY_LOCI and self.bases < SHORT_LOCUS * self.stretches

    @property
    def close_pairs(self) -> int:
        linked, bases, _ = self._gaps
        return int((linked & (bases <= CLOSE)).sum())

    @property
    def one_to_a_contig(self) -> bool:
        return self.sites >= MANY_LOCI and not self._gaps[0].any()

    def expected_close_pairs(self, unlocated_length: int | None) -> float:
        """If sites fell at random. Shared genealogies and unequal rates only add to it."""
        followed = len(self._gaps[0])
        if unlocated_length:  # Some of the bases after a site will lie beyond its locus.
            rate = self.sites / unlocated_length * CLOSE / 2
        else:
            rate = self._close_bases / max(self._bases_followed, 1)
        return -followed * np.expm1(-rate)

    def thinned(self, unlocated_length: int | None) -> bool:
        expected = self.expected_close_pairs(unlocated_length)
        return expected >= _LEAST_EXPECTED_CLOSE and self.close_pairs <= expected / 10

    @property
    def clustered(self) -> bool:
        """Whether sites come in tight groups, with nearly all the callable bases between those.

        In a genome, runs of homozygosity part groups that are long, and sparse sites are more
        often 400 to 1,000 bases apart than 20 to 200.
        """
        linked, _, gaps = self._gaps
        breaks = ~linked | (gaps > LOCUS_BREAK)
        group = np.cumsum(breaks)
        spans = np.bincount(group, np.where(breaks, 0, gaps))
        near, middling = (
            (linked & (gaps > low) & (gaps <= high)).sum() for low, high in ((20, 200), (400, 1000))
        )
        return bool(
            breaks.sum() >= MANY_LOCI
            and (spans[group] <= LOCUS_BREAK).mean() >= 0.7
            and near >= max(20, 3 * middling)
            and gaps[gaps > 5 * LOCUS_BREAK].sum() >= 0.8 * gaps.sum()
        )
