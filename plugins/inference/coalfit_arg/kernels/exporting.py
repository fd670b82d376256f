"""An ARG as tskit's tables hold it: nodes that persist, edges, and mutations on them.

Each node gets a time of its own within its cell of the grid, so that no branch has zero length.
"""

import math
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, Records, kernel, routine
from coalfit_arg.kernels.layout import NONE, Arg, Evidence, Grid
from coalfit_arg.kernels.mutations import prune_alleles, root_chance
from coalfit_arg.kernels.trees import graft, list_downward, prune, recombine, root_of, sibling_of


class Export(NamedTuple):
    """Arrays that are long enough for any ARG of the chunk, and how much of them is filled."""

    times: np.ndarray
    populations: np.ndarray
    """These two are by node. The first tree's keep their numbers, and each event adds one."""
    edges: np.ndarray
    """int64 [edge, 4]: left, right, parent and child."""
    ancestral: np.ndarray
    """By site: the root's allele."""


@routine
def _time_between(low: float, high: float, offset: float, rng: np.random.Generator) -> float:
    """Even in the log of time, like the grid, and clear of both ends."""
    share = 0.001 + 0.998 * rng.random()
    return low + (low + offset) * math.expm1(share * math.log((high + offset) / (low + offset)))


@routine
def _time_first_tree(
    tree: Records, cells: np.ndarray, times: np.ndarray, rng: np.random.Generator
) -> None:
    for node in range(len(tree)):
        low, high = cells[0, tree[node].time], cells[1, tree[node].time]
        times[node] = low if low == high else _time_between(low, high, high - low, rng)
    settled = False
    while not settled:  # Nodes of one cell trade times until each is older than its children.
        settled = True
        for node in range(len(tree)):
            parent = tree[node].parent
            if parent != NONE and times[node] > times[parent]:
                times[node], times[parent], settled = times[parent], times[node], False


@routine
def _draw_alleles(
    tree: Records,
    order: np.ndarray,
    messages: Records,
    alleles: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Each node's allele, from the root down, once they are pruned."""
    for node in order[: len(tree)]:
        own, parent = messages[node], tree[node].parent
        zero, one = own.above_0, own.above_1
        if parent != NONE:
            zero, one = (own.mutations, 1.0) if alleles[parent] else (1.0, own.mutations)
        zero, one = zero * own.below_0, one * own.below_1
        if zero + one == 0:  # So many mutations are needed that their chance is no float.
            zero, one = own.below_0 + 1e-300, own.below_1
        alleles[node] = rng.random() * (zero + one) >= zero


@routine
def _end_edge(
    export: Export,
    count: Int,
    tree: Records,
    numbers: np.ndarray,
    since: np.ndarray,
    node: Int,
    position: Int,
) -> int:
    if tree[node].parent != NONE and since[node] < position:
        export.edges[count] = since[node], position, numbers[tree[node].parent], numbers[node]
        count += 1
    since[node] = position
    return count


@kernel
def export_arg(
    arg: Arg,
    evidence: Evidence,
    grid: Grid,
    cells: np.ndarray,
    kept: tuple[int, int],
    messages: Records,
    export: Export,
    rng: np.random.Generator,
) -> tuple[int, int, np.ndarray]:
    """Fill in the `kept` range of positions. `cells` holds the grid's lows and highs.

    Gives the numbers of nodes and of edges, and a row for each mutation: its site, node, time and
    new allele. Mutations are drawn from their posterior, which imputes missing calls.
    """
    tree, events, times = arg.first.copy(), arg.events[: arg.count[0]], export.times
    index, site = 0, np.searchsorted(evidence.sites.position, kept[0])
    while index < len(events) and events[index].position <= kept[0]:
        recombine(tree, events[index])
        index += 1
    nodes, edges, mutations = len(tree), 0, [(0.0, 0.0, 0.0, 0.0)]
    numbers, since = np.arange(nodes), np.full(nodes, kept[0])
    order, alleles = np.empty(nodes + 2, np.int32), np.empty(nodes, np.int8)
    _time_first_tree(tree, cells, times, rng)
    export.populations[:nodes] = tree.population
    position = kept[0]
    while position < kept[1]:
        position = min(events[index].position, kept[1]) if index < len(events) else kept[1]
        while site < len(evidence.sites) and evidence.sites[site].position < position:
            if evidence.sites[site].varies:
                root = root_of(tree, 0)
                list_downward(tree, root, order, 0)
                prune_alleles(tree, order, len(tree), messages, grid, evidence, site)
                root_chance(messages, root, evidence, site)
                _draw_alleles(tree, order, messages, alleles, rng)
                export.ancestral[site] = alleles[root]
                for node in order[1 : len(tree)]:
                    if alleles[node] != alleles[tree[node].parent]:
                        low, high = times[numbers[node]], times[numbers[tree[node].parent]]
                        time = low + (high - low) * (0.001 + 0.998 * rng.random())
                        mutations.append(
                            (site * 1.0, numbers[node] * 1.0, time, alleles[node] * 1.0)
                        )
            site += 1
        if position < kept[1]:
            cut, target, point = events[index].cut, events[index].target, events[index].time
            moved = tree[cut].parent
            for node in (cut + 0, target + 0, moved + 0, sibling_of(tree, cut)):
                edges = _end_edge(export, edges, tree, numbers, since, node, position)
            prune(tree, cut)
            graft(tree, cut, target, point)
            # The cut branch starts in an earlier cell, so only the target's ends bound the time.
            low, high = max(cells[0, point], times[numbers[target]]), cells[1, point]
            if tree[moved].parent != NONE:
                high = min(high, times[numbers[tree[moved].parent]])
            times[nodes] = _time_between(low, high, cells[1, point] - cells[0, point], rng)
            numbers[moved], export.populations[nodes] = nodes, tree[moved].population
            nodes, index = nodes + 1, index + 1
    for node in range(len(tree)):
        edges = _end_edge(export, edges, tree, numbers, since, node, kept[1])
    return nodes, edges, np.array(mutations)[1:]
