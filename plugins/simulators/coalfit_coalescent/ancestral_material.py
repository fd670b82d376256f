"""The stretches of a locus that a lineage carries, and the mutations that fall on them.

A lineage holds a sorted, linked list of segments (Hudson 1983). In place of a tree node, a segment
has the number of sampled haplotypes of each population that descend from it: the allele counts of
any mutation that it gets.
"""

from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, inline
from coalfit_coalescent.layout import Workspace
from coalfit_coalescent.random_numbers import below, exponential


@inline
def new_segment(work: Workspace) -> np.uint32:
    """The index of an unused segment.

    Past the end of the workspace this returns the spare segment 0, which ends every list, and the
    caller finds `state.segments` too large.
    """
    state = work.state[0]
    state.segments += 1
    return np.uint32(state.segments if state.segments < len(work.segments) else 0)


@inline
def _mutate(work: Workspace, first: Any, second: Any, right: Int, time: float) -> None:
    """Put mutations on two branches that end at `time`, from their shared left end to `right`.

    One Poisson process runs through all branches, so those with no mutation cost no draw.
    """
    state = work.state[0]
    bases = np.int64(right) - np.int64(first.left)
    rate = state.mutation_rate * bases
    on_second = rate * (time - second.birth)
    gap = state.mutation_gap - (rate * (time - first.birth) + on_second)
    while gap < 0 and state.sites < len(work.positions):
        site, hits_second = np.uint64(state.sites), gap + on_second >= 0
        work.positions[site] = first.left + below(state, bases)
        # Arithmetic picks the branch, since a jump here would be mispredicted half the time.
        mask = np.uint64(0) - np.uint64(hits_second)
        work.counts[0, site] = first.descendants ^ ((first.descendants ^ second.descendants) & mask)
        clade = np.uint32(first.clade ^ ((first.clade ^ second.clade) & mask))
        for word in range(work.further_descendants.shape[1]):
            work.counts[word + 1, site] = work.further_descendants[clade, word]
        state.sites += 1
        gap += exponential(state)
    state.mutation_gap = gap


@inline
def descend(work: Workspace, index: Int, first: Any, second: Any, time: float) -> None:
    """Make segment `index` the parent of two others. It may be the first of them."""
    parent, further = work.segments[index], work.further_descendants
    for word in range(further.shape[1]):
        further[index, word] = further[first.clade, word] + further[second.clade, word]
    parent.descendants = first.descendants + second.descendants
    parent.haplotypes = first.haplotypes + second.haplotypes
    parent.clade, parent.birth = index, time


@inline
def merge_unbroken(work: Workspace, lineage: Any, other: Any, time: float) -> None:
    """`merge` for a locus that has had no recombination, so that each lineage is one segment."""
    first, second = work.segments[lineage.head], work.segments[other.head]
    _mutate(work, first, second, first.right, time)
    descend(work, lineage.head, first, second, time)
    if first.haplotypes == work.state[0].haplotypes:
        lineage.head = 0


@inline
def _join_overlap(work: Workspace, first: Any, second: Any, time: float) -> np.uint32:
    """Coalesce two segments over their shared left part, and cut that part off both.

    Returns the parent segment, or 0 where the whole sample has found its common ancestor.
    """
    left, right = first.left, min(first.right, second.right)
    _mutate(work, first, second, right, time)
    first.left = second.left = right
    if first.haplotypes + second.haplotypes == work.state[0].haplotypes:
        return np.uint32(0)
    index = new_segment(work)
    descend(work, index, first, second, time)
    work.segments[index].left, work.segments[index].right = left, right
    return index


@inline
def _cut_left(work: Workspace, index: Int, position: Int) -> np.uint32:
    """Move the part of a segment before `position` to a new segment."""
    piece = new_segment(work)
    work.segments[piece] = work.segments[index]
    work.segments[piece].right = work.segments[index].left = position
    return piece


@inline
def merge(work: Workspace, lineage: Any, other: Any, time: float) -> None:
    """Make `lineage` the parent of itself and `other`. Its head is 0 if it has nothing left."""
    segments = work.segments
    x, y = lineage.head, other.head
    head = tail = np.uint32(0)
    while (x != 0 or y != 0) and work.state[0].segments < len(segments):
        if x == 0 or (y != 0 and segments[y].left < segments[x].left):
            x, y = y, x
        if y == 0 or segments[x].right <= segments[y].left:
            piece, x = x, segments[x].next
        elif segments[x].left < segments[y].left:
            piece = _cut_left(work, x, segments[y].left)
        else:
            piece = _join_overlap(work, segments[x], segments[y], time)
            if segments[x].left == segments[x].right:
                x = segments[x].next
            if segments[y].left == segments[y].right:
                y = segments[y].next
        if piece == 0:
            continue
        if tail == 0:
            head = tail = piece
        elif (
            segments[tail].clade == segments[piece].clade
            and segments[tail].right == segments[piece].left
        ):
            segments[tail].right = segments[piece].right
        else:
            segments[tail].next = piece
            tail = piece
    segments[tail].next = 0
    lineage.head, lineage.left, lineage.right = head, segments[head].left, segments[tail].right


@inline
def split(work: Workspace, lineage: Any, other: Any, position: Int) -> None:
    """Give `other` all that `lineage` carries from `position` on. Both parts must be non-empty."""
    segments = work.segments
    before, index = np.uint32(0), lineage.head
    while segments[index].right <= position:
        before, index = index, segments[index].next
    if segments[index].left < position:
        piece = _cut_left(work, index, position)
        if before == 0:
            lineage.head = piece
        else:
            segments[before].next = piece
        before = piece
    segments[before].next = 0
    other.head, other.left, other.right = index, segments[index].left, lineage.right
    lineage.right = segments[before].right
