"""The density of a sequence of genealogies, which under the SMC' is a Markov jump process.

A locus opens with a genealogy from the multispecies coalescent. A genealogy G then lasts x bases
with probability exp(−r·Λ·x), where Λ is its tree-change length, and turns into one with a new
coalescence at time τ with density

    r · c(τ) · Σ_b ∫ exp(−∫_t^τ k(s)·c(s) ds) dt.

The sum is over the one or two branches b whose cut could have made it, t runs over b up to τ, and
k counts G's lineages in the segment, where each pair coalesces at the rate c.
"""

import math
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit_waiting.kernels.changes import tree_change_length
from coalfit_waiting.kernels.embedding import Intervals, Species, decay, embed
from coalfit_waiting.kernels.local_trees import Trees
from coalfit_waiting.kernels.moves import Moves


class Path(NamedTuple):
    """Stretches of one genealogy each. Each holds all that its term needs."""

    tree: np.ndarray
    length: np.ndarray
    opens: np.ndarray
    """Whether it is the first of its locus."""
    moves: Moves
    """What ends it."""


def log_densities(trees: Trees, path: Path, species: Species, rate: float) -> np.ndarray:
    """The term of each stretch at this recombination rate; −inf if its tree does not fit."""
    terms = np.empty(len(path.tree))
    _log_densities(trees, path, species, rate, Intervals.room_for(trees, species), terms)
    return terms


@kernel
def _log_densities(
    trees: Trees, path: Path, species: Species, rate: float, table: Intervals, terms: np.ndarray
) -> None:
    size, change_rate = 0, 0.0
    for index, tree in enumerate(path.tree):
        if not index or tree != path.tree[index - 1]:
            size = embed(trees, tree, species, table)
            change_rate = rate * tree_change_length(trees, tree, table) if size else 0.0
        if not size:
            terms[index] = -math.inf
            continue
        term = -change_rate * path.length[index]
        if path.opens[index]:
            term += _log_coalescent_density(table, size, species)
        if path.moves.changes[index] == 1:
            term += _log_move_density(trees, tree, path.moves, index, table, species, rate)
        elif path.moves.changes[index]:
            # Several changes fell between the same two bases, and only their number is known.
            term += path.moves.changes[index] * math.log(change_rate)
        terms[index] = term


@inline
def _log_coalescent_density(table: Intervals, size: Int, species: Species) -> float:
    total = 0.0
    for index in range(size - 1):
        pairs = table.lineages[index] * (table.lineages[index] - 1) / 2
        width = table.stop[index] - table.start[index]
        total -= pairs * species.rate[table.segment[index]] * width
    for node in range(len(table.first) // 2 + 1, len(table.first)):
        total += math.log(species.rate[table.segment[table.first[node]]])
    return total


@inline
def _log_move_density(
    trees: Trees,
    tree: Int,
    moves: Moves,
    move: Int,
    table: Intervals,
    species: Species,
    rate: float,
) -> float:
    undone, time = moves.undone[move], moves.time[move]
    top = index = table.first[trees.times.shape[1] + 1 + undone]
    loose = 0.0
    for side in range(2):
        if moves.sides[move, side]:
            bottom = table.first[trees.children[tree, undone, side]]
            own, index = _cut_below(table, species, bottom, top, time)
            loose += own
    # Above the branch, the hazard stays a logarithm, as its exponential may underflow.
    hazard, above = 0.0, index == top
    while above:
        width = min(table.stop[index], time) - table.start[index]
        hazard += table.lineages[index] * species.rate[table.segment[index]] * width
        above = table.stop[index] <= time
        index = table.successor[index] if above else index
    return math.log(rate * loose * species.rate[table.segment[index]]) - hazard


@inline
def _cut_below(
    table: Intervals, species: Species, index: Int, top: Int, time: float
) -> tuple[float, Int]:
    """The mass cut from a branch that is loose at `time` or else at its top, and the interval."""
    loose = 0.0
    while index != top and table.stop[index] <= time:
        loose = loose * table.passing[index] + table.cut_passing[index]
        index = table.successor[index]
    if index != top:
        width = time - table.start[index]
        passing, mean, _ = decay(table.lineages[index] * species.rate[table.segment[index]] * width)
        loose = loose * passing + mean * width
    return loose, index
