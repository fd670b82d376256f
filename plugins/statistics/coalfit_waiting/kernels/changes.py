"""The chances that a recombination changes a genealogy, or its topology, under the SMC'.

The lineage that is cut from a branch changes nothing if it joins that branch again. It leaves the
topology as it was if it joins that branch, its sibling or its parent. A change length is such a
chance integrated over the branches, in generations: times r, it is the rate of changes per base.

Every sum here has positive terms and decaying exponentials only, so none overflows or cancels.
"""

import math

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit_waiting.kernels.embedding import Intervals, Species, embed, weigh
from coalfit_waiting.kernels.local_trees import Trees


@inline
def _carry(
    table: Intervals, index: Int, top: Int, loose: float, cuts: float, harmless: float
) -> tuple[float, float]:
    """Follow a mass of loose lineages up to the interval `top`, adding `cuts` each generation.

    Returns the mass that is still loose, and that which joined any but the `harmless` lineages.
    """
    strayed = 0.0
    while index != top:
        joined = loose * table.caught[index] + cuts * table.cut_caught[index]
        strayed += joined * (table.lineages[index] - harmless)
        loose = loose * table.passing[index] + cuts * table.cut_passing[index]
        index = table.successor[index]
    return loose, strayed


@inline
def _tree_change(table: Intervals, index: Int, top: Int, loose: float, cuts: float) -> float:
    loose, strayed = _carry(table, index, top, loose, cuts, 1.0)
    return loose + strayed


@inline
def _topology_change(
    table: Intervals, index: Int, meeting: Int, top: Int, loose: float, cuts: float, above: float
) -> float:
    """`above` is the chance that a lineage which is loose at the top misses the parent too."""
    loose, alone = _carry(table, index, meeting, loose, cuts, 1.0)
    loose, beside_sibling = _carry(table, meeting, top, loose, cuts, 2.0)
    return alone + beside_sibling + loose * above


@inline
def _meeting(table: Intervals, one: Int, other: Int) -> Int:
    """The first interval above both of these."""
    while one != other:
        one, other = table.successor[min(one, other)], max(one, other)
    return one


@inline
def tree_change_length(trees: Trees, tree: Int, table: Intervals) -> float:
    tips, total = trees.times.shape[1] + 1, 0.0
    for index in range(tips - 1):
        for side in range(2):
            bottom = table.first[trees.children[tree, index, side]]
            total += _tree_change(table, bottom, table.first[tips + index], 0.0, 1.0)
    return total


@inline
def _topology_change_length(trees: Trees, tree: Int, table: Intervals, missed: np.ndarray) -> float:
    """`missed[node]` becomes the chance that a lineage, loose at the node, misses its branch."""
    tips, total = trees.times.shape[1] + 1, 0.0
    missed[2 * tips - 2] = 0.0
    for index in range(tips - 2, -1, -1):
        top, above = table.first[tips + index], missed[tips + index]
        one, other = trees.children[tree, index, 0], trees.children[tree, index, 1]
        meeting = _meeting(table, table.first[one], table.first[other])
        for child in (one, other):
            total += _topology_change(table, table.first[child], meeting, top, 0.0, 1.0, above)
            if child >= tips:
                missed[child] = _tree_change(table, table.first[child], top, 1.0, 0.0)
    return total


def change_lengths(trees: Trees, rows: np.ndarray, species: Species, topology: bool) -> np.ndarray:
    """For each of these trees; NaN for one that does not fit the species tree."""
    lengths, table = np.empty(len(rows)), Intervals.room_for(trees, species)
    _change_lengths(trees, rows, species, topology, table, np.empty(len(table.first)), lengths)
    return lengths


@kernel
def _change_lengths(
    trees: Trees,
    rows: np.ndarray,
    species: Species,
    topology: bool,
    table: Intervals,
    missed: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for index, tree in enumerate(rows):
        if index and tree == rows[index - 1]:
            lengths[index] = lengths[index - 1]
        elif not embed(trees, tree, species, table):
            lengths[index] = math.nan
        elif topology:
            lengths[index] = _topology_change_length(trees, tree, table, missed)
        else:
            lengths[index] = tree_change_length(trees, tree, table)


@kernel
def branch_changes(
    table: Intervals, species: Species, family: tuple[int, int, int, int], time: float
) -> tuple[float, float]:
    """The chances of a tree and of a topology change, for a cut at this time on one branch.

    If the time is NaN, they are integrated over the branch. `family` holds its node and that
    node's sibling, parent and grandparent, or −1. The table is altered.
    """
    node, sibling, parent, grandparent = family
    index, top = table.first[node], table.first[parent]
    above = 0.0 if grandparent < 0 else _tree_change(table, top, table.first[grandparent], 1.0, 0.0)
    loose, cuts = 0.0, 1.0
    if not math.isnan(time):
        loose, cuts = 1.0, 0.0
        while table.successor[index] != top and table.stop[index] <= time:
            index = table.successor[index]
        table.start[index] = time
        weigh(table, species, index)
    meeting = _meeting(table, index, table.first[sibling])
    topology = _topology_change(table, index, meeting, top, loose, cuts, above)
    return _tree_change(table, index, top, loose, cuts), topology
