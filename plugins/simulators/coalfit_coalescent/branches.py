"""Adds each branch of a genealogy, and its derivative, to the cells that it lies above."""

from typing import Any, NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline
from coalfit.toolkit.lanes import load, store
from coalfit_coalescent import score
from coalfit_coalescent.ancestral_material import descend
from coalfit_coalescent.layout import COUNT_BITS, POPULATIONS_PER_WORD, Schedule, Workspace

WEIGHT_SHIFT = 32
"""For a joint spectrum, a segment's descendants hold its cell, and above this bit the count that
picks its weight."""


class Branches(NamedTuple):
    """Sums over genealogies. With no parameters, the axis of chunks is empty."""

    clock: np.ndarray
    """One CLOCK: the time that the score has reached, and the events of all genealogies."""
    score: score.Score
    births: np.ndarray
    """[clade, chunk, lane]: the score's integral where its branch began."""
    lengths: np.ndarray
    """[slot]"""
    derivatives: np.ndarray
    """[slot, chunk, lane]"""
    slots: np.ndarray
    """A joint spectrum's slot for each cell. It is empty for pairwise spectra."""
    pair_slots: np.ndarray
    """[i, j]: the first slot of a pair's counts. Those of population i alone start at [i, i]."""
    pair_width: int
    carriers: np.ndarray
    """[place, population or count]: room for the populations below one branch."""
    ascertained: int
    weights: np.ndarray


@inline
def is_scored(branches: Branches) -> bool:
    return len(branches.score.value) > 0


@inline
def reach(branches: Branches, schedule: Schedule, work: Workspace, e: Int, time: float) -> None:
    """Bring the score up to `time`, before an event or the end of epoch e changes anything."""
    if is_scored(branches):
        score.wait(branches.score, schedule, work, e, branches.clock[0].time, time)
        branches.clock[0].time = time


@inline
def begin(branches: Branches, clade: Int) -> None:
    for chunk in range(len(branches.score.value)):
        store(branches.births[clade, chunk], load(branches.score.integral[chunk]))


@inline
def join(branches: Branches, work: Workspace, lineage: Any, other: Any, time: float) -> None:
    """End two branches, and make `lineage` their parent. Its head is 0 if that is the root."""
    first, second = work.segments[lineage.head], work.segments[other.head]
    if len(branches.slots):
        _add_to_joint(branches, first, time)
        _add_to_joint(branches, second, time)
    else:
        _add_to_pairs(branches, work, first, time)
        _add_to_pairs(branches, work, second, time)
    descend(work, lineage.head, first, second, time)
    begin(branches, lineage.head)
    if first.haplotypes == work.state[0].haplotypes:
        lineage.head = 0


@inline
def _add(branches: Branches, slot: Int, segment: Any, time: float, weight: float) -> None:
    branches.lengths[slot] += (time - segment.birth) * weight
    for chunk in range(len(branches.score.value)):
        gain = load(branches.score.integral[chunk]) - load(branches.births[segment.clade, chunk])
        row = branches.derivatives[slot, chunk]
        store(row, load(row) + gain * weight)


@inline
def _add_to_joint(branches: Branches, segment: Any, time: float) -> None:
    weight = branches.weights[segment.descendants >> np.uint64(WEIGHT_SHIFT)]
    _add(branches, np.uint32(branches.slots[np.uint32(segment.descendants)]), segment, time, weight)


@inline
def _copies(work: Workspace, segment: Any, population: Int) -> np.uint16:
    word, place = divmod(population, POPULATIONS_PER_WORD)
    packed = work.further_descendants[segment.clade, word - 1] if word else segment.descendants
    return np.uint16(packed >> np.uint64(COUNT_BITS * place))


@inline
def _add_to_pairs(branches: Branches, work: Workspace, segment: Any, time: float) -> None:
    """Only pairs with descendants in both get the branch. The margins give the other cells."""
    carriers, found = branches.carriers, 0
    for population in range(len(carriers)):
        copies = _copies(work, segment, population)
        carriers[np.uint32(found), 0], carriers[np.uint32(found), 1] = population, copies
        found += int(copies > 0)
    weight = branches.weights[_copies(work, segment, branches.ascertained)]
    for i in range(found):
        first, row = carriers[i, 0], np.int64(carriers[i, 1])
        _add(branches, np.uint32(branches.pair_slots[first, first] + row), segment, time, weight)
        for j in range(i + 1, found):
            slot = branches.pair_slots[first, carriers[j, 0]] + row * branches.pair_width
            _add(branches, np.uint32(slot + carriers[j, 1]), segment, time, weight)
