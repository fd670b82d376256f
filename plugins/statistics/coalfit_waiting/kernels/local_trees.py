"""Reads the genealogies of chosen tips off a tree sequence, and how each differs from the last.

Genealogies are compared by their clades and times, never by their nodes' numbers, through 64-bit
hashes. A clade's hash is the sum of its tips'.
"""

from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel

NOTHING, RECOMBINATION, TREE, TOPOLOGY = range(4)
"""What happens at a position. Each includes those before it."""
ABSENT, UNFINISHED = -1, -2
"""In place of a genealogy: a tip has no ancestor there, or the tips have several roots."""


class Trees(NamedTuple):
    """Nodes 0 to n − 1 are the tips, and node n + j is coalescence j, from the youngest."""

    times: np.ndarray
    """[tree, coalescence], in generations."""
    children: np.ndarray
    """uint16 [tree, coalescence, 2]. A polytomy is a series of coalescences at one time."""
    polytomous: np.ndarray
    """bool [tree]."""

    @classmethod
    def empty(cls, count: int, tips: int) -> "Trees":
        shape = count, tips - 1
        return cls(np.empty(shape), np.empty((*shape, 2), np.uint16), np.empty(count, bool))

    def part(self, start: int, stop: int | None = None) -> "Trees":
        return Trees(*(column[start:stop] for column in self))


class Edges(NamedTuple):
    """The columns of a tree sequence, under tskit's names."""

    left: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    child: np.ndarray
    insertion_order: np.ndarray
    removal_order: np.ndarray
    node_time: np.ndarray
    breakpoints: np.ndarray


class _Nodes(NamedTuple):
    """The tree sequence's nodes in the current tree."""

    parent: np.ndarray
    visit: np.ndarray
    """The last tree in which it had a tip below it."""
    degree: np.ndarray
    listed: np.ndarray
    """Whether it is among the `forks`."""
    forks: np.ndarray
    """The nodes at which the tips' lineages meet, from the youngest."""
    last_child: np.ndarray
    """In the numbers of `Trees`, as the next two are. It heads a list linked by `sibling`."""
    sibling: np.ndarray
    clade: np.ndarray


@inline
def scramble(value: Int) -> Int:
    """The finaliser of splitmix64."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def node_hash(clade: Int, time: float) -> Int:
    return scramble(clade ^ np.float64(time).view(np.uint64))


def read_trees(edges: Edges, tips: np.ndarray, trees: Trees) -> tuple[np.ndarray, np.ndarray]:
    """Fill `trees` with each genealogy that differs from the one before it.

    For each tree of the sequence, returns its row there and what happens at its left end.
    """
    count, total = len(edges.breakpoints) - 1, len(edges.node_time)
    nodes = _Nodes(
        parent=np.full(total, -1, np.int32),
        visit=np.full(total, -1, np.int32),
        degree=np.zeros(total, np.int32),
        listed=np.zeros(total, bool),
        forks=np.zeros(2 * len(tips), np.int32),
        last_child=np.full(total, -1, np.int32),
        sibling=np.zeros(2 * len(tips), np.int32),
        clade=np.zeros(2 * len(tips), np.uint64),
    )
    rows, changes = np.empty(count, np.int64), np.zeros(count, np.int8)
    with np.errstate(over="ignore"):  # Hashes wrap around.
        _read_trees(edges, tips, nodes, trees, rows, changes)
    return rows, changes


@kernel
def _read_trees(
    edges: Edges,
    tips: np.ndarray,
    nodes: _Nodes,
    trees: Trees,
    rows: np.ndarray,
    changes: np.ndarray,
) -> None:
    inserted = removed = forks = filled = 0
    last_paths = last_tree = last_topology = np.uint64(0)
    for tip in range(len(tips)):
        nodes.clade[tip] = scramble(tip)
    for index in range(len(rows)):
        position, total = edges.breakpoints[index], len(edges.left)
        while removed < total and edges.right[edges.removal_order[removed]] <= position:
            nodes.parent[edges.child[edges.removal_order[removed]]] = -1
            removed += 1
        while inserted < total and edges.left[edges.insertion_order[inserted]] <= position:
            edge = edges.insertion_order[inserted]
            nodes.parent[edges.child[edge]] = edges.parent[edge]
            inserted += 1
        forks, fault = _find_forks(tips, nodes, index, forks)
        forks = _sort_forks(nodes, edges.node_time, index, forks)
        if fault:
            rows[index], last_tree = fault, np.uint64(0)
            continue
        paths, tree, topology = _write_tree(tips, nodes, edges.node_time, forks, trees, filled)
        if tree != last_tree:
            changes[index] = TOPOLOGY if topology != last_topology else TREE
            filled += 1
        elif paths != last_paths:
            changes[index] = RECOMBINATION
        rows[index] = filled - 1
        last_paths, last_tree, last_topology = paths, tree, topology


@inline
def _find_forks(tips: np.ndarray, nodes: _Nodes, visit: Int, forks: Int) -> tuple[Int, Int]:
    """Add this tree's new forks to the list. Returns its length, and the tree's fault or 0."""
    roots = isolated = 0
    for tip in tips:
        node = nodes.parent[tip]
        isolated += node < 0
        while node >= 0 and nodes.visit[node] != visit:
            nodes.visit[node], nodes.degree[node] = visit, 1
            node = nodes.parent[node]
        if node < 0:
            roots += 1
            continue
        nodes.degree[node] += 1
        if not nodes.listed[node]:
            nodes.listed[node], nodes.forks[forks] = True, node
            forks += 1
    return forks, ABSENT if isolated else UNFINISHED if roots > 1 else 0


@inline
def _sort_forks(nodes: _Nodes, time: np.ndarray, visit: Int, forks: Int) -> Int:
    """Drop the last tree's own forks. The rest are nearly in order, which suits insertion."""
    kept = 0
    for index in range(forks):
        node = nodes.forks[index]
        if nodes.visit[node] != visit or nodes.degree[node] < 2:
            nodes.listed[node] = False
            continue
        place = kept
        while place > 0 and time[nodes.forks[place - 1]] > time[node]:
            nodes.forks[place] = nodes.forks[place - 1]
            place -= 1
        nodes.forks[place] = node
        kept += 1
    return kept


@inline
def _write_tree(
    tips: np.ndarray, nodes: _Nodes, time: np.ndarray, forks: Int, trees: Trees, row: Int
) -> tuple[Int, Int, Int]:
    """Returns hashes of the nodes below the root, of the timed clades, and of the clades."""
    paths = tree = topology = np.uint64(0)
    for tip in range(len(tips)):
        paths += _hang(nodes, tips[tip], tip)
    made = 0
    for index in range(forks):
        fork = nodes.forks[index]
        joined: Int = np.int64(nodes.last_child[fork])
        other = nodes.sibling[joined]
        nodes.last_child[fork] = -1
        while other >= 0:
            trees.times[row, made] = time[fork]
            trees.children[row, made, 0], trees.children[row, made, 1] = other, joined
            nodes.clade[len(tips) + made] = nodes.clade[joined] + nodes.clade[other]
            joined, other = len(tips) + made, nodes.sibling[other]
            made += 1
        tree += node_hash(nodes.clade[joined], time[fork])
        topology += scramble(nodes.clade[joined])
        if index < forks - 1:
            paths += _hang(nodes, fork, joined)
    trees.polytomous[row] = made > forks
    return paths, tree, topology


@inline
def _hang(nodes: _Nodes, node: Int, number: Int) -> Int:
    """List a node under the next fork above it. Returns a hash of the nodes on the way."""
    above, passed = nodes.parent[node], np.uint64(0)
    while nodes.degree[above] < 2:
        passed += scramble(above)
        above = nodes.parent[above]
    nodes.sibling[number], nodes.last_child[above] = nodes.last_child[above], number
    return passed
