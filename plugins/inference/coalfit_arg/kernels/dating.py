"""Takes an ARG from the grid back to continuous time, which the data hardly tell from it.

Each node gets a time of its own within its cell, so that no branch has zero length. A recombination
that moves a node within its cell is no event on the grid. Such ones are drawn from the prior, or
the trees would change about a tenth too rarely.
"""

import math

import numpy as np

from coalfit.toolkit.jit import Int, Records, routine
from coalfit.toolkit.lanes import load
from coalfit_arg.kernels.layout import NONE, Grid, Work
from coalfit_arg.kernels.profiles import at, carry_up
from coalfit_arg.kernels.rates import count_branches, count_lineages, passage, steps_between
from coalfit_arg.kernels.trees import list_downward, root_of


@routine
def time_between(low: float, high: float, offset: float, rng: np.random.Generator) -> float:
    """Even in the log of the time plus an offset, and clear of both ends."""
    share = 0.001 + 0.998 * rng.random()
    return low + (low + offset) * math.expm1(share * math.log((high + offset) / (low + offset)))


@routine
def time_in_cell(cells: np.ndarray, point: Int, rng: np.random.Generator) -> float:
    """`cells` holds the grid's lows and highs."""
    low, high = cells[0, point], cells[1, point]
    return low if low == high else time_between(low, high, high - low, rng)


@routine
def date_tree(tree: Records, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    times, settled = np.empty(len(tree)), False
    for node in range(len(tree)):
        times[node] = time_in_cell(cells, tree[node].time, rng)
    while not settled:  # Nodes of one cell trade times until each is older than its children.
        settled = True
        for node in range(len(tree)):
            parent = tree[node].parent
            if parent != NONE and times[node] > times[parent]:
                times[node], times[parent], settled = times[parent], times[node], False
    return times


@routine
def room_of(tree: Records, node: Int, times: np.ndarray) -> tuple[float, float]:
    """The times of its older child and of its parent."""
    own = tree[node]
    return max(times[own.left], times[own.right]), math.inf if own.parent == NONE else times[
        own.parent
    ]


@routine
def rates_within_cells(grid: Grid, work: Work, tree: Records, rates: np.ndarray) -> None:
    """Per Morgan, how often a child of each node is cut and rejoins in that node's cell.

    It also lists the tree's nodes in `work.order`.
    """
    root = root_of(tree, 0)
    count_branches(grid, work, tree, list_downward(tree, root, work.order, 0))
    rates[:] = 0
    for population in range(len(grid.populations)):
        decay, gain = passage(grid, population, count_lineages(grid, work, population, tree[root]))
        for number in range(len(tree)):
            node = tree[number]
            if node.parent != NONE and node.population == population:
                end = tree[node.parent].time
                floating = carry_up(steps_between(grid, node.time, end) * gain, decay)
                rates[node.parent] += at(floating * load(grid.populations[population].weight), end)
