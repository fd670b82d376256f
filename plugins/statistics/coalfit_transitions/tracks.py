"""Pairs of sequences, as the steps that the HMM reads.

A step is either called or missing, whole. Called bases are gathered into steps in order, and a
missing step is put between them whenever as many bases have gone by uncalled. So no base is lost or
gained, and none moves further than one step.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from coalfit.data import intervals
from coalfit_transitions.pairing import Differences
from coalfit_transitions.sweep import LANES, MOST_DIFFERENCES, Batch

SEGMENT = 64
"""Steps. A contig starts at the start of a segment."""
BLOCK = 16
"""Segments. Scores and counts are kept block by block."""
_BLOCKS_PER_LANE = 32
_LONGEST_GAP = 2000
"""Steps. Past a longer gap the chain starts anew, so that gaps cost no time."""
_SEGMENTS_AT_ONCE = 4096


@attrs.frozen(eq=False)
class Layout:
    """Where each segment lies on a genome's axis. It is the same for all pairs."""

    step: int
    start: np.ndarray
    piece: np.ndarray
    """[segment, 2]: the unbroken stretch that it belongs to."""

    @classmethod
    def of(
        cls, callable: np.ndarray, offsets: np.ndarray, step: int, in_order: bool = False
    ) -> Layout:
        """`in_order` keeps every piece in its place, to match the blocks of other statistics."""
        contig = np.searchsorted(offsets, callable[:, 0], side="right")
        breaks = (np.diff(contig) > 0) | (callable[1:, 0] - callable[:-1, 1] > _LONGEST_GAP * step)
        pieces = np.column_stack(
            [callable[np.r_[True, breaks], 0], callable[np.r_[breaks, True], 1]]
        )
        # Short pieces are shuffled, so that their order in a file makes no region unlike the rest.
        short = np.flatnonzero(pieces[:, 1] - pieces[:, 0] < BLOCK * SEGMENT * step)
        if not in_order:
            pieces[short] = pieces[np.random.default_rng(0).permutation(short)]
        counts = -((pieces[:, 0] - pieces[:, 1]) // (SEGMENT * step))
        piece = np.repeat(pieces, counts, axis=0)
        within = np.arange(len(piece)) - np.repeat(np.cumsum(counts) - counts, counts)
        return cls(step, piece[:, 0] + within * SEGMENT * step, piece)

    @property
    def fresh(self) -> np.ndarray:
        return self.start == self.piece[:, 0]

    def symbols(self, differences: Differences) -> np.ndarray:
        """[segment, step]"""
        callable, positions, visible = differences
        ranks = intervals.length_before(callable, positions)
        symbols = np.zeros((len(self.start), SEGMENT), np.uint8)
        for first in range(0, len(symbols), _SEGMENTS_AT_ONCE):
            rows = slice(first, first + _SEGMENTS_AT_ONCE)
            origin, end = self.piece[rows].T[:, :, None]
            edges = np.minimum(self.start[rows, None] + self.step * np.arange(SEGMENT + 1), end)
            passed = intervals.length_before(callable, origin)
            # Where differences are hidden, a step takes that many more bases to show its share.
            bases = self.step / visible
            filled = np.floor((intervals.length_before(callable, edges) - passed) / bases)
            counts = np.diff(np.searchsorted(ranks, passed + np.ceil(filled * bases).astype(int)))
            symbols[rows] = (np.diff(filled) > 0) + 2 * np.minimum(counts, MOST_DIFFERENCES)
        return symbols


@attrs.frozen(eq=False)
class Tracks:
    """Several pairs' steps, along the same segments."""

    symbols: np.ndarray
    """uint8 [pair, segment, step]"""
    fresh: np.ndarray
    """[segment]: whether it is unlinked to the one before."""

    @classmethod
    def of(cls, layout: Layout, pairs: Iterable[Differences]) -> Tracks:
        return cls(np.stack([layout.symbols(pair) for pair in pairs]), layout.fresh)

    @property
    def blocks(self) -> int:
        """The blocks of one pair."""
        return -(-len(self.fresh) // BLOCK)

    def take(self, segments: np.ndarray) -> Tracks:
        """These segments in this order. Those that are no longer neighbours are unlinked."""
        moved = np.diff(segments, prepend=-2) != 1
        return Tracks(self.symbols[:, segments], self.fresh[segments] | moved)

    def batches(self) -> Iterator[Batch]:
        """All pairs end to end, each padded to whole blocks, and cut into lanes of equal length.

        A lane starts unlinked, which loses nothing that matters: it spans thousands of genealogies.
        """
        pairs, segments = self.symbols.shape[:2]
        blocks = pairs * self.blocks
        count = -(-blocks // (LANES * _BLOCKS_PER_LANE))
        length = -(-blocks // (count * LANES)) * BLOCK
        for batch in range(count):
            flat = np.arange(batch * LANES * length, (batch + 1) * LANES * length)
            pair, segment = np.divmod(flat.reshape(LANES, length).T, self.blocks * BLOCK)
            padding = (pair >= pairs) | (segment >= segments)
            pair[padding] = segment[padding] = 0
            symbols = self.symbols[pair, segment]
            symbols[padding] = 0
            fresh = self.fresh[segment]
            fresh[0] = True
            yield Batch(
                np.ascontiguousarray(symbols.transpose(0, 2, 1)), fresh.astype(np.float32, "C")
            )
