"""The prune-and-regraft moves that lead from one dated tree to another.

A tree maps each node's clade, a bit for each of its tips, to the node's time.
"""

from __future__ import annotations

from typing import NamedTuple

Tree = dict[int, float]


class Move(NamedTuple):
    """Clades are those of the tree before the move."""

    cut: int
    target: int
    time: float
    tree: Tree
    """What results."""
    renamed: dict[int, int]
    """The clades that change, the broken node's becoming the new node's."""


def next_move(tree: Tree, goal: Tree) -> Move:
    """One that mends the lowest difference: the only move needed, if one is enough.

    Below that difference the trees agree. If it is a node of the goal, its children are joined. If
    it is a node of the tree, one child moves up to the time of its parent in the goal.
    """
    lacking = min((time, 0, clade) for clade, time in goal.items() - tree.items())
    surplus = min((time, 1, clade) for clade, time in tree.items() - goal.items())
    _, is_surplus, clade = min(lacking, surplus)
    moves = []
    for cut in _children(tree if is_surplus else goal, clade):
        parent = _parent(goal, cut)
        moves.append(_regraft(tree, cut, parent ^ cut, goal[parent]))
    return min(moves, key=lambda move: len(move.tree.items() - goal.items()))


def _children(tree: Tree, clade: int) -> tuple[int, int]:
    larger = max(other for other in tree if other & clade == other != clade)
    return larger, clade ^ larger


def _parent(tree: Tree, clade: int) -> int:
    return min(other for other in tree if other & clade == clade != other)


def _regraft(tree: Tree, cut: int, towards: int, time: float) -> Move:
    """Join `cut`, at this time, to the lineage that leads from a tip of `towards`."""
    broken, tip = _parent(tree, cut), towards & -towards
    target = max(own for own, age in tree.items() if own & tip and age < time)
    joined = target & ~cut
    renamed = {broken: joined | cut}
    for clade in tree:
        if clade != broken and clade & cut != clade:
            rest = clade & ~cut
            changed = rest | cut if rest & joined == joined != rest else rest
            if changed != clade:
                renamed[clade] = changed
    result = {renamed.get(clade, clade): age for clade, age in tree.items()}
    result[joined | cut] = time
    return Move(cut, target, time, result, renamed)
