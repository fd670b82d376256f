"""Turns the raw calls of many records into a block, with array operations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data import Block, intervals
from coalfit.data.variants import MISSING

PADDING = -2
"""What cyvcf2 puts after the last allele of a call that has fewer than others."""


class Batch(NamedTuple):
    """Sites of one contig as read: positions, with the bytes of cyvcf2's int16 calls."""

    contig: str
    positions: list[int]
    calls: list[bytes]
    runs: dict[int, int]
    """For a row that stands for several invariant bases, where they end."""
    ancestral: list[int]
    """Each row's ancestral allele or MISSING, if they are wanted."""


@attrs.frozen
class Layout:
    """The wanted individuals among a file's samples."""

    samples: int
    columns: np.ndarray
    ploidy: np.ndarray

    def unpack(self, calls: Sequence[bytes], tally: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
        """Alleles [site, haplotype] and phase [site, individual]."""
        widths = np.fromiter(map(len, calls), np.int64, len(calls)) // (2 * self.samples) - 1
        widest = max(widths.max(initial=0), self.ploidy.max())
        alleles = np.full((len(calls), len(self.columns), widest), PADDING, dtype=np.int8)
        phased = np.empty(alleles.shape[:2], dtype=bool)
        for width in np.unique(widths):
            rows = np.flatnonzero(widths == width)
            joined = b"".join(
                calls if len(rows) == len(calls) else [calls[row] for row in rows.tolist()]
            )
            raw = np.frombuffer(joined, np.int16).reshape(len(rows), self.samples, width + 1)
            raw = raw.take(self.columns, axis=1)
            alleles[rows, :, :width], phased[rows] = np.minimum(raw[:, :, :-1], 2), raw[:, :, -1]
        expected = np.arange(widest) < self.ploidy[:, None]
        misfits = (alleles == PADDING) == expected
        if misfits.any():
            odd = misfits.any(axis=2)
            called = (alleles[odd] >= 0).any(axis=1)
            tally["calls of an unexpected ploidy, taken as missing"] += int(called.sum())
            alleles[odd] = MISSING
        flat = alleles.reshape(len(calls), expected.size)
        return flat if expected.all() else flat[:, expected.ravel()], phased


Stretch = tuple[Batch, int, bool]
"""A batch, the position up to which it covers, and whether its contig ends there."""
Calls = tuple[np.ndarray, np.ndarray]


def unpacked(
    stretches: Iterable[Stretch], rows: int, layout: Layout, tally: Counter[str]
) -> Iterator[tuple[Stretch, Calls]]:
    """Each with its calls. Those of short contigs are unpacked together, about `rows` at once."""

    def flush() -> Iterator[tuple[Stretch, Calls]]:
        genotypes, phased = layout.unpack([call for own in pool for call in own[0].calls], tally)
        start = 0
        for stretch in pool:
            own = slice(start, start := start + len(stretch[0].calls))
            yield stretch, (genotypes[own], phased[own])

    pool: list[Stretch] = []
    waiting = 0
    for stretch in stretches:
        pool.append(stretch)
        if (waiting := waiting + len(stretch[0].calls) + 1) >= rows:
            yield from flush()
            pool, waiting = [], 0
    yield from flush()


def make_block(
    batch: Batch, extent: tuple[int, int], calls: Calls, all_sites: bool, tally: Counter[str]
) -> Block:
    """The block of a batch that covers `extent`."""
    genotypes, phased = calls
    positions = np.array(batch.positions, dtype=np.int64)
    keep = _one_row_per_position(positions, genotypes, tally)
    callable = intervals.interval(*extent)
    if all_sites:
        missing = genotypes == MISSING
        ends = positions + 1
        ends[list(batch.runs)] = list(batch.runs.values())
        # A run cannot be split by individual, so it needs every call.
        uncalled = np.where(ends - positions > 1, missing.any(axis=1), missing.all(axis=1))
        tally["records with no usable call"] += int(uncalled[keep].sum())
        keep = keep[~uncalled[keep]]
        callable = intervals.union(np.column_stack([positions[keep], ends[keep]]))
        keep = keep[genotypes[keep].any(axis=1)]
    block = Block(batch.contig, *extent, positions[keep], genotypes[keep], phased[keep], callable)
    if len(batch.ancestral) < len(positions):
        return block
    return block._replace(ancestral=np.array(batch.ancestral, np.int8)[keep])


def _one_row_per_position(
    positions: np.ndarray, genotypes: np.ndarray, tally: Counter[str]
) -> np.ndarray:
    """Rows in order of position. Rows that disagree about a position's variant are all dropped."""
    if (positions[1:] > positions[:-1]).all():
        return np.arange(len(positions))
    order = np.argsort(positions, kind="stable")
    _, first, counts = np.unique(positions[order], return_index=True, return_counts=True)
    keep = order[first]
    for group in np.flatnonzero(counts > 1):
        rows = order[first[group] : first[group] + counts[group]]
        carrying = rows[(genotypes[rows] == 1).any(axis=1)]
        if len(np.unique(genotypes[carrying], axis=0)) > 1:
            tally["sites with more than two alleles"] += 1
            keep[group] = -1
        else:
            # An indel's calls do not vouch for a SNP record that has none.
            least_called = rows[(genotypes[rows] == MISSING).sum(axis=1).argmax()]
            keep[group] = carrying[0] if len(carrying) else least_called
        tally["records that repeat a position"] += len(rows) - 1
    return keep[keep >= 0]
