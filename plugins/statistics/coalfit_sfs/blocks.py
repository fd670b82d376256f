"""Cuts a genome into blocks that are long enough to be nearly independent."""

from typing import NamedTuple

import numpy as np

from coalfit.data import Design

TILE_BASES = 1000
LEAST_BLOCKS, MOST_BLOCKS = 20, 100
BLOCK_SPAN = 1_000_000
"""Blocks on a long contig aim to span this much, unless that leaves too few."""


class Tiles(NamedTuple):
    """The callable bases, in pieces that never span two contigs."""

    bases: np.ndarray
    contig_starts: np.ndarray
    """The first tile of each contig."""
    span: int
    """The bases from each contig's first callable one to its last, summed."""

    @classmethod
    def of_contigs(cls, lengths: np.ndarray, span: int) -> "Tiles":
        """The tiles of contigs with these numbers of callable bases."""
        counts = -(-lengths // TILE_BASES)
        ends, bases = np.cumsum(counts), np.full(counts.sum(), TILE_BASES, np.int16)
        bases[ends - 1] = lengths - (counts - 1) * TILE_BASES
        return cls(bases, ends - counts, span)

    @classmethod
    def of_loci(cls, design: Design) -> "Tiles":
        return cls.of_contigs(design.length_array, int(design.length_array.sum()))


def default_block_count(tiles: Tiles) -> int:
    independent = max(len(tiles.contig_starts), tiles.span // BLOCK_SPAN)
    return int(np.clip(independent, LEAST_BLOCKS, MOST_BLOCKS))


def cut_blocks(tiles: Tiles, count: int) -> np.ndarray:
    """The first tile of each of at most `count` blocks, of about equal callable length.

    A cut moves to the start of a contig if there is one within half a block.
    """
    if count <= 1:
        return np.zeros(1, np.int64)
    before = np.r_[0, np.cumsum(tiles.bases, dtype=np.int64)]
    step = before[-1] / count
    wanted, starts = step * np.arange(count), before[tiles.contig_starts]
    nearest = np.searchsorted((starts[:-1] + starts[1:]) / 2, wanted)
    snaps = np.abs(starts[nearest] - wanted) <= step / 2
    cuts = np.where(snaps, tiles.contig_starts[nearest], np.searchsorted(before, wanted))
    return np.unique(cuts[cuts < len(tiles.bases)])
