"""Segments identical by descent: stretches over which a pair keeps one most recent ancestor.

tskit's `ibd_segments` follows paths, and so ends a segment wherever a third lineage joins or leaves
the pair's. That is not what is asked for here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalfit.errors import CoalfitError
from coalfit.toolkit.jit import inline, kernel, routine
from coalfit_landscape.layout import Draw

MOST_SEGMENTS = 20_000_000
"""In all the samples of a region."""
MOST_STEPS = 5e11
"""Pairs times trees times samples."""


class Segments(NamedTuple):
    pair: np.ndarray
    """The first tip times the number of tips, plus the second."""
    left: np.ndarray
    right: np.ndarray
    time: np.ndarray


class _Sweep(NamedTuple):
    """Edges in tskit's order, and the positions at which the tree or the mask changes."""

    left: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    child: np.ndarray
    insertion: np.ndarray
    positions: np.ndarray
    counted: np.ndarray
    """Whether the stretch that starts at each position is data. The last is not."""


def segments(draw: Draw, min_length: int) -> Segments:
    ts, samples = draw.ts, len(draw.stretch.region.samples)
    if ts.num_samples**2 / 2 * ts.num_trees * samples > MOST_STEPS:
        raise CoalfitError(
            f"{ts.num_samples:,} haplotypes in {samples:,} × {ts.num_trees:,} trees are too many "
            "to search for IBD. Choose fewer --haplotypes, or a --region."
        )
    positions = np.union1d(draw.breakpoints, np.minimum(draw.stretch.kept, ts.sequence_length))
    columns = ts.edges_left, ts.edges_right, ts.edges_parent, ts.edges_child
    counted = np.r_[draw.counts(positions[:-1]), False]
    sweep = _Sweep(*columns, ts.indexes_edge_insertion_order, positions, counted)
    found = np.empty((MOST_SEGMENTS // samples, 4))
    count = _find(sweep, ts.num_samples, ts.num_nodes, min_length, found)
    if count > len(found):
        raise CoalfitError(
            f"More than {MOST_SEGMENTS:,} segments are identical by descent. Raise "
            "--min-ibd-length."
        )
    pair, left, right, node = found[:count].T.copy()
    return Segments(pair.astype(np.int64), left, right, ts.nodes_time[node.astype(int)])


@kernel
def _find(sweep: _Sweep, tips: int, nodes: int, min_length: int, found: np.ndarray) -> int:
    """Fill rows of pair, left, right and ancestor as far as they fit, and count them all."""
    ancestor, since = np.full(tips * tips, -1, np.int32), np.zeros(tips * tips)
    first, last, following = np.arange(nodes), np.arange(nodes), np.empty(tips, np.int64)
    active = np.empty(2 * tips, np.int64)
    size = inserted = count = 0
    for step, position in enumerate(sweep.positions):
        size, inserted = _advance(sweep, position, active, size, inserted)
        if not sweep.counted[step]:
            if step and sweep.counted[step - 1]:
                for pair in range(tips * tips):
                    if ancestor[pair] >= 0 and position - since[pair] >= min_length:
                        count = _note(found, count, pair, since[pair], position, ancestor[pair])
                ancestor[:] = -1
            continue
        # Each node gathers its tips in a linked list. Those of two children meet in their parent.
        following[:] = -1
        for edge in active[:size]:
            first[sweep.parent[edge]] = -1
        for edge in active[:size]:
            upper, lower = sweep.parent[edge], sweep.child[edge]
            one = first[upper]
            while one >= 0:
                other = first[lower]
                while other >= 0:
                    pair = min(one, other) * tips + max(one, other)
                    if ancestor[pair] != upper:
                        if ancestor[pair] >= 0 and position - since[pair] >= min_length:
                            count = _note(found, count, pair, since[pair], position, ancestor[pair])
                        ancestor[pair], since[pair] = upper, position
                    other = following[other]
                one = following[one]
            if first[upper] < 0:
                first[upper] = first[lower]
            else:
                following[last[upper]] = first[lower]
            last[upper] = last[lower]
    return count


@routine
def _advance(
    sweep: _Sweep, position: float, active: np.ndarray, size: int, inserted: int
) -> tuple[int, int]:
    """Make `active[:size]` the edges at this position, in order, so that children come first."""
    kept = 0
    for index in range(size):
        if sweep.right[active[index]] > position:
            active[kept] = active[index]
            kept += 1
    while inserted < len(sweep.left) and sweep.left[sweep.insertion[inserted]] <= position:
        edge, place = sweep.insertion[inserted], kept
        while place and active[place - 1] > edge:
            active[place] = active[place - 1]
            place -= 1
        active[place] = edge
        kept, inserted = kept + 1, inserted + 1
    return kept, inserted


@inline
def _note(found: np.ndarray, count: int, pair: int, left: float, right: float, node: int) -> int:
    if count < len(found):
        found[count, 0], found[count, 1], found[count, 2], found[count, 3] = pair, left, right, node
    return count + 1


def shared_pairs(draw: Draw, own: Segments) -> np.ndarray:
    """[window]: the share of all pairs that lie in a segment."""
    edges, running = draw.pieces.edges, 0.0
    for sign, ends in ((1, np.sort(own.left)), (-1, np.sort(own.right))):
        passed = np.searchsorted(ends, edges)
        running = running + sign * (passed * edges - np.r_[0, np.cumsum(ends)][passed])
    return draw.mean(np.diff(running)) / (draw.ts.num_samples * (draw.ts.num_samples - 1) / 2)


def consensus(samples: Sequence[Segments]) -> tuple[Segments, np.ndarray]:
    """The stretches over which a pair is in a segment in at least half the samples.

    Each has its mean time, and comes with the mean share of the samples that support it.
    """
    pair, left, right, time = map(np.concatenate, zip(*samples, strict=True))
    pairs, positions, steps = np.r_[pair, pair], np.r_[left, right], np.repeat([1, -1], len(pair))
    # Ends come before starts, so that segments which only touch stay apart.
    order = np.lexsort((steps, positions, pairs))
    pairs, positions, depth = pairs[order], positions[order], np.cumsum(steps[order])
    widths, times = np.diff(positions, append=0), np.cumsum(np.r_[time, -time][order])
    inside = 2 * depth >= len(samples)
    turns = np.flatnonzero(np.diff(inside, prepend=False)).reshape(-1, 2)
    begin, end = turns[positions[turns[:, 0]] < positions[turns[:, 1]]].T
    area, dated = (np.r_[0, np.cumsum(own * widths * inside)] for own in (depth, times))
    support = area[end] - area[begin]
    found = Segments(
        pairs[begin], positions[begin], positions[end], (dated[end] - dated[begin]) / support
    )
    return found, support / (found.right - found.left) / len(samples)
