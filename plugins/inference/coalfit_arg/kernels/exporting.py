"""An ARG as tskit's tables hold it: dated nodes that persist, edges, and mutations on them."""

from typing import Any, NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, Records, kernel, routine
from coalfit_arg.kernels import dating
from coalfit_arg.kernels.layout import NONE, Arg, Evidence, Grid, Work
from coalfit_arg.kernels.maps import distances_to, position_after
from coalfit_arg.kernels.mutations import prune_alleles, root_chance
from coalfit_arg.kernels.trees import recombine, sibling_of


class _Sweep(NamedTuple):
    """The local tree, with each node's time, row in `nodes`, and the start of its edge."""

    tree: Records
    times: np.ndarray
    rows: np.ndarray
    since: np.ndarray
    nodes: Any
    edges: Any
    mutations: Any


@routine
def _end_edge(sweep: _Sweep, node: Int, position: Int) -> None:
    parent, since = sweep.tree[node].parent, sweep.since[node]
    if parent != NONE and since < position:
        sweep.edges.append((since, position, sweep.rows[parent], sweep.rows[node]))
    sweep.since[node] = position


@routine
def _renew(sweep: _Sweep, node: Int, time: float) -> None:
    sweep.times[node], sweep.rows[node] = time, len(sweep.nodes)
    sweep.nodes.append((time, sweep.tree[node].population * 1.0))


@routine
def _apply(sweep: _Sweep, event: Any, cells: np.ndarray, rng: np.random.Generator) -> None:
    moved = sweep.tree[event.cut].parent
    for node in (event.cut + 0, event.target + 0, moved + 0, sibling_of(sweep.tree, event.cut)):
        _end_edge(sweep, node, event.position)
    recombine(sweep.tree, event)
    # There is room, as the cut branch starts in an earlier cell.
    (low, high), cell = dating.room_of(sweep.tree, moved, sweep.times), cells[:, event.time]
    time = dating.time_between(max(low, cell[0]), min(high, cell[1]), cell[1] - cell[0], rng)
    _renew(sweep, moved, time)


@routine
def _nudge(
    sweep: _Sweep, rates: np.ndarray, position: Int, cells: np.ndarray, rng: np.random.Generator
) -> None:
    """Move a node within its cell, unless that would take it past another."""
    through = np.cumsum(rates)
    node = np.searchsorted(through, rng.random() * through[-1], side="right")
    own = sweep.tree[node]
    time, (low, high) = (
        dating.time_in_cell(cells, own.time, rng),
        dating.room_of(sweep.tree, node, sweep.times),
    )
    if low < time < high:
        for child in (own.left + 0, own.right + 0, node + 0):
            _end_edge(sweep, child, position)
        _renew(sweep, node, time)


@routine
def _mutate(
    sweep: _Sweep, grid: Grid, evidence: Evidence, work: Work, site: Int, rng: np.random.Generator
) -> int:
    """Draw each node's allele from the root down, and give the root's."""
    tree, messages, alleles = sweep.tree, work.messages[0], work.hosts
    prune_alleles(tree, work.order, len(tree), messages, grid, evidence, site)
    root_chance(messages, work.order[0], evidence, site)
    for node in work.order[: len(tree)]:
        own, parent = messages[node], tree[node].parent
        zero, one = own.above_0, own.above_1
        if parent != NONE:
            zero, one = (own.mutations, 1.0) if alleles[parent] else (1.0, own.mutations)
        zero, one = zero * own.below_0, one * own.below_1
        if zero + one == 0:  # So many mutations are needed that their chance is no float.
            zero, one = own.below_0 + 1e-300, own.below_1
        alleles[node] = rng.random() * (zero + one) >= zero
        if parent != NONE and alleles[node] != alleles[parent]:
            low, high = sweep.times[node], sweep.times[parent]
            time = low + (high - low) * (0.001 + 0.998 * rng.random())
            sweep.mutations.append((site * 1.0, sweep.rows[node] * 1.0, time, alleles[node] * 1.0))
    return alleles[work.order[0]]


@kernel
def export_arg(
    arg: Arg,
    evidence: Evidence,
    grid: Grid,
    cells: np.ndarray,
    kept: tuple[int, int],
    work: Work,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The tables of the `kept` range of positions. Mutations are drawn given the trees.

    A node is a time and a population, with the leaves first. An edge is a left, right, parent and
    child. A mutation is a site, node, time and allele. Last comes each site's ancestral allele.
    """
    tree, events, sites, knots = arg.first.copy(), arg.events, evidence.sites, evidence.knots
    (position, stop), index, site = kept, 0, np.searchsorted(sites.position, kept[0])
    while index < len(events) and events[index].position <= position:
        recombine(tree, events[index])
        index += 1
    times, rates, ancestral = (
        dating.date_tree(tree, cells, rng),
        np.empty(len(tree)),
        np.full(len(sites), -1),
    )
    nodes = [(times[node], tree[node].population * 1.0) for node in range(len(tree))]
    rows, since = np.arange(len(tree)), np.full(len(tree), position)
    sweep = _Sweep(tree, times, rows, since, nodes, [(0, 0, 0, 0)], [(0.0, 0.0, 0.0, 0.0)])
    knot = 0
    while position < stop:
        dating.rates_within_cells(grid, work, tree, rates)
        end = min(events[index].position, stop) if index < len(events) else stop
        knot, morgans, _ = distances_to(knots, knot, position)
        morgans += rng.standard_exponential() / rates.sum()
        position = end
        if morgans < distances_to(knots, knot, end)[1]:
            position = min(position_after(knots, knot, morgans)[1], end)
        while site < len(sites) and sites[site].position < position:
            if sites[site].varies:
                ancestral[site] = _mutate(sweep, grid, evidence, work, site, rng)
            site += 1
        if position < end:
            _nudge(sweep, rates, position, cells, rng)
        elif position < stop:
            _apply(sweep, events[index], cells, rng)
            index += 1
    for node in range(len(tree)):
        _end_edge(sweep, node, stop)
    return np.array(nodes), np.array(sweep.edges)[1:], np.array(sweep.mutations)[1:], ancestral
