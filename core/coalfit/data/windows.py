"""Cuts a stream of blocks into loci."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from coalfit.data import intervals
from coalfit.data.bed import contig_key, read_loci
from coalfit.data.variants import Block
from coalfit.flags import DEFAULT_LOCUS_LENGTH, Selection

NO_HOLES = np.zeros((0, 3), dtype=np.int64)


class Windows(NamedTuple):
    """Some consecutive loci, with the genotypes of their sites."""

    lengths: np.ndarray
    """Callable bases."""
    spans: np.ndarray
    locus: np.ndarray
    """The locus of each site, counted from 0 within this batch."""
    positions: np.ndarray
    """Callable bases from the start of its locus."""
    genotypes: np.ndarray
    phased: np.ndarray
    holes: np.ndarray
    """[hole, 3]: its locus, its offset within that locus's span, and its length."""
    repeats: np.ndarray
    """How many bases each site stands for."""

    def shifted(self, loci: int) -> Windows:
        """As they are numbered after that many other loci."""
        return self._replace(locus=self.locus + loci, holes=self.holes + np.array([loci, 0, 0]))

    def collapsed(self) -> Windows:
        """With one site for each run of invariant ones that lack the same calls."""
        genotypes, begins = self.genotypes, np.ones(len(self.locus), dtype=bool)
        begins[1:] = (genotypes[1:] != genotypes[:-1]).any(axis=1)
        begins[1:] |= (self.locus[1:] != self.locus[:-1]) | (genotypes[1:].max(axis=1) > 0)
        sites = ("locus", "positions", "genotypes", "phased")
        kept: dict[str, np.ndarray] = {name: getattr(self, name)[begins] for name in sites}
        return self._replace(**kept, repeats=np.bincount(np.cumsum(begins) - 1))


def cut_windows(
    blocks: Iterable[Block], selection: Selection, tally: Counter[str], breaks: int | None = None
) -> Iterator[Windows]:
    """The loci of a BED, or else the earliest ones that have the length and keep the gap.

    With `breaks`, each stretch of callable bases is a locus, up to a hole longer than that.
    """
    if breaks is not None:
        yield from _whole_stretches(blocks, breaks)
        return
    listed = None
    if isinstance(selection.loci, str):
        listed = read_loci(selection.loci, selection.locus_length)
        tally["listed loci with no callable base"] = sum(map(len, listed.values()))
    for contig, stretches in itertools.groupby(blocks, lambda block: block.contig):
        cursor, pending = 0, None
        for block in stretches:
            if pending is not None:
                block = _join(pending, block)
            if listed is None:
                bounds, cursor = _spaced_bounds(block.callable, cursor, selection, tally)
            else:
                rows = listed.get(contig_key(contig), intervals.interval(0, 0))
                first = np.searchsorted(rows[:, 0], cursor)
                last = np.searchsorted(rows[:, 1], block.stop, side="right")
                bounds = rows[first:last]
                cursor = int(rows[last, 0]) if last < len(rows) else intervals.OPEN_END
            windows = _gather(block, bounds)
            if listed is not None:
                tally["listed loci with no callable base"] -= len(windows.lengths)
            tally["sites between loci"] += len(block.positions) - len(windows.locus)
            pending = _from(block, cursor)
            tally["sites between loci"] -= len(pending.positions)
            if len(windows.lengths):
                yield windows
        assert pending is not None
        tally["sites between loci"] += len(pending.positions)
        if listed is not None:  # The next locus may reach past the contig's end.
            windows = _gather(pending, rows[last : last + 1])
            tally["listed loci with no callable base"] -= len(windows.lengths)
            tally["sites between loci"] -= len(windows.locus)
            if len(windows.lengths):
                yield windows


def _whole_stretches(blocks: Iterable[Block], breaks: int) -> Iterator[Windows]:
    for _, own in itertools.groupby(blocks, lambda block: block.contig):
        block = functools.reduce(_join, own)
        if len(rows := block.callable):
            ends = (rows[1:, 0] - rows[:-1, 1] > breaks).nonzero()[0].tolist()
            first, last = rows[[0, *(end + 1 for end in ends)], 0], rows[[*ends, -1], 1]
            yield _gather(block, np.array([first, last]).T)


def _spaced_bounds(
    callable: np.ndarray, cursor: int, selection: Selection, tally: Counter[str]
) -> tuple[np.ndarray, int]:
    """Loci that start at `cursor` or later, and where the search must resume."""
    length = selection.locus_length or DEFAULT_LOCUS_LENGTH
    max_span = selection.max_locus_span or 2 * length
    starts, ends = callable.T.tolist()
    through = list(itertools.accumulate(e - s for s, e in zip(starts, ends, strict=True)))
    bounds = []
    while (first := bisect.bisect_right(ends, cursor)) < len(ends):
        cursor = max(cursor, starts[first])
        target = through[first] - (ends[first] - cursor) + length
        last = bisect.bisect_left(through, target)
        if last == len(ends):
            break
        end = ends[last] - (through[last] - target)
        if end - cursor > max_span:
            tally["starts of loci passed over for spanning too many uncallable bases"] += 1
            cursor = ends[first]
        else:
            bounds.append((cursor, end))
            cursor = end + selection.locus_gap
    return np.array(bounds, dtype=np.int64).reshape(-1, 2), cursor


def _gather(block: Block, bounds: np.ndarray) -> Windows:
    before = intervals.length_before(block.callable, bounds)
    some = before[:, 1] > before[:, 0]
    bounds, before = bounds[some], before[some]
    inside = intervals.contains(bounds, block.positions)
    positions = block.positions[inside]
    locus = np.searchsorted(bounds[:, 1], positions, side="right")
    lengths, spans = before[:, 1] - before[:, 0], bounds[:, 1] - bounds[:, 0]
    return Windows(
        lengths=lengths,
        spans=spans,
        locus=locus,
        positions=intervals.length_before(block.callable, positions) - before[locus, 0],
        genotypes=block.genotypes[inside],
        phased=block.phased[inside],
        holes=_holes(bounds, block.callable) if (lengths < spans).any() else NO_HOLES,
        repeats=np.ones(len(locus), dtype=np.int64),
    )


def _holes(bounds: np.ndarray, callable: np.ndarray) -> np.ndarray:
    holes = intervals.intersect(bounds, intervals.complement(callable))
    owner = np.searchsorted(bounds[:, 1], holes[:, 0], side="right")
    return np.column_stack([owner, holes[:, 0] - bounds[owner, 0], holes[:, 1] - holes[:, 0]])


def _from(block: Block, position: int) -> Block:
    first = np.searchsorted(block.positions, position)
    return block._replace(
        positions=block.positions[first:],
        genotypes=block.genotypes[first:],
        phased=block.phased[first:],
        callable=block.callable[block.callable[:, 1] > position],
    )


def _join(earlier: Block, later: Block) -> Block:
    return later._replace(
        positions=np.concatenate([earlier.positions, later.positions]),
        genotypes=np.concatenate([earlier.genotypes, later.genotypes]),
        phased=np.concatenate([earlier.phased, later.phased]),
        callable=intervals.union(earlier.callable, later.callable),
    )
