"""Finds the branch that was cut, and where it joined again, between neighbouring genealogies."""

import math
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit_waiting.kernels.local_trees import Trees, node_hash, scramble


class Moves(NamedTuple):
    """How each of some trees turns into the one in the next row."""

    changes: np.ndarray
    """How many recombinations it takes at least. The other columns hold only where it is 1."""
    undone: np.ndarray
    """The coalescence that vanishes."""
    sides: np.ndarray
    """bool [move, 2]: which of its children may have been cut. Both may, if only its time moves."""
    time: np.ndarray
    """That of the new coalescence."""


def find_moves(trees: Trees, rows: np.ndarray, changing: np.ndarray) -> Moves:
    """There is no move from a row that is not `changing`."""
    size, nodes = len(rows), 2 * trees.times.shape[1] + 1
    moves = Moves(
        np.zeros(size, np.int32),
        np.zeros(size, np.uint16),
        np.zeros((size, 2), bool),
        np.zeros(size),
    )
    with np.errstate(over="ignore"):  # Hashes wrap around.
        _find_moves(trees, rows, changing, np.zeros((2, nodes), np.uint64), moves)
    return moves


@kernel
def _find_moves(
    trees: Trees, rows: np.ndarray, changing: np.ndarray, clades: np.ndarray, moves: Moves
) -> None:
    tips = trees.times.shape[1] + 1
    for tip in range(tips):
        clades[0, tip] = clades[1, tip] = scramble(tip)
    for move, tree in enumerate(rows):
        if not changing[move]:
            continue
        differing, lost, gained = _compare_times(trees, tree)
        moves.changes[move] = max(differing, 2)
        if differing > 1:
            continue
        for step in range(2):
            for index in range(tips - 1):
                pair = trees.children[tree + step, index]
                clades[step, tips + index] = clades[step, pair[0]] + clades[step, pair[1]]
        # On a grid of times, several nodes may share one, or the new node may take the old one's.
        for old in range(tips - 1):
            if differing and trees.times[tree, old] != lost:
                continue
            time = gained if differing else trees.times[tree, old]
            for new in range(tips - 1):
                if moves.changes[move] > 1 and trees.times[tree + 1, new] == time:
                    for side in range(2):
                        if _explains(trees, tree, clades, old, side, new):
                            moves.changes[move], moves.sides[move, side] = 1, True
                            moves.undone[move], moves.time[move] = old, time


@inline
def _compare_times(trees: Trees, tree: Int) -> tuple[Int, float, float]:
    """How many of a tree's times the next one lacks, one of them, and one that it has instead."""
    size = trees.times.shape[1]
    old = new = differing = 0
    lost = gained = math.nan
    while old < size or new < size:
        before = trees.times[tree, old] if old < size else math.inf
        after = trees.times[tree + 1, new] if new < size else math.inf
        if before < after:
            lost, differing = before, differing + 1
        elif after < before:
            gained = after
        old, new = old + (before <= after), new + (after <= before)
    return differing, lost, gained


@inline
def _explains(trees: Trees, tree: Int, clades: np.ndarray, old: Int, side: Int, new: Int) -> bool:
    """Whether the trees are one, once this child of `old` is cut from it and from `new`."""
    moved, pair = clades[0, trees.children[tree, old, side]], trees.children[tree + 1, new]
    if moved != clades[1, pair[0]] and moved != clades[1, pair[1]]:
        return False
    before = _hash_once_cut(trees, tree, clades[0], old, moved)
    return before == _hash_once_cut(trees, tree + 1, clades[1], new, moved)


@inline
def _hash_once_cut(trees: Trees, tree: Int, clades: np.ndarray, undone: Int, moved: Int) -> Int:
    tips, total = trees.times.shape[1] + 1, np.uint64(0)
    ancestor = tips + undone
    for index in range(tips - 1):
        clade = clades[tips + index]
        if trees.children[tree, index, 0] == ancestor or trees.children[tree, index, 1] == ancestor:
            ancestor, clade = tips + index, clade - moved
        if index != undone:
            total += node_hash(clade, trees.times[tree, index])
    return total
