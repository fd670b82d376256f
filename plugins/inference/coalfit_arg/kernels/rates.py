"""The SMC' rates of the trees that a forest and the thread can make, for all states at once.

A state is the branch b and the point k at which the thread joins the main tree. A recombination
cuts a branch, whose lineage floats up through the old tree and joins a branch at some point s. Per
Morgan, its rate is

    weight[s] · tie · Σ_j gain[j] · Π_{j < i ≤ s} decay[i],

over the steps j ≤ s of the cut branch. With n lineages in the deme, a step's `decay` is
exp(−n · hazard), and its `gain` integrates the same survival from each time of cutting to the
step's end. `tie` is ½ at either end of the target branch, and otherwise 1: the trapezoid rule.
The sum is called the `floating` mass. Below k there is one lineage more, hence `threaded_decay`.
"""

from typing import Any

from coalfit.toolkit.jit import Int, Records, inline
from coalfit.toolkit.lanes import Lanes, load, store, where
from coalfit_arg.kernels.layout import NONE, Grid, Work
from coalfit_arg.kernels.profiles import (
    at,
    carry_down,
    carry_up,
    following,
    previous,
    sum_down,
    sum_up,
    survival,
)
from coalfit_arg.kernels.trees import end_of, list_downward


@inline
def zeros(grid: Grid) -> Lanes:
    return load(grid.points[len(grid.points) - 1].above)


@inline
def steps_between(grid: Grid, start: Int, end: Int) -> Lanes:
    return load(grid.points[start].above) - load(grid.points[end].above)


@inline
def from_point(grid: Grid, start: Int) -> Lanes:
    return load(grid.points[start].above) + load(grid.points[start].only)


@inline
def ties(grid: Grid, start: Int, end: Int) -> Lanes:
    """1 at the points within a branch, and ½ at its ends."""
    ends = load(grid.points[start].only) - load(grid.points[end].only) * (start < end)
    return steps_between(grid, start, end) + ends * 0.5


@inline
def meeting_weight(grid: Grid, population: Int, other: Int) -> Lanes:
    """The weight of a node at each point, or 0 where the two are in different demes."""
    return load(grid.populations[population].weight) * load(grid.pairs[population, other].together)


@inline
def floating_to(grid: Grid, floating: Lanes, decay: Lanes, point: Int) -> Lanes:
    """The mass that floats to one point, by the point at which the cut branch ends."""
    own = grid.points[point]
    return floating * carry_down(load(own.only), decay) + load(own.above) * at(floating, point)


@inline
def passage(grid: Grid, population: Int, lineages: Lanes) -> tuple[Lanes, Lanes]:
    """The decay and the gain of each step."""
    hazard = lineages * load(grid.populations[population].hazard)
    decay = survival(hazard)
    series = (hazard * (1 / 6) - 0.5) * hazard + 1
    mean = where(hazard - 0.05, (decay * -1 + 1) / (hazard + 1e-30), series)
    return decay, mean * load(grid.axis[0].durations)


@inline
def count_branches(grid: Grid, work: Work, tree: Records, nodes: Int) -> None:
    """Those of each population in each step, among the first `nodes` of `work.order`."""
    for population in range(len(work.populations)):
        store(work.populations[population].branches, zeros(grid))
    for index in range(nodes):
        node = tree[work.order[index]]
        if node.parent != NONE:
            counts = work.populations[node.population].branches
            store(counts, load(counts) + steps_between(grid, node.time, tree[node.parent].time))


@inline
def count_lineages(grid: Grid, work: Work, population: Int, root: Any) -> Lanes:
    """Those in a population's deme: the branches that were counted, and the root's."""
    lineages = load(grid.points[root.time].above)
    lineages *= load(grid.pairs[population, root.population].together)
    for other in range(len(work.populations)):
        together = load(grid.pairs[population, other].together)
        lineages += load(work.populations[other].branches) * together
    return lineages


@inline
def _survey(grid: Grid, work: Work) -> None:
    """List the forest's nodes and the thread's hosts, and count the branches."""
    cursor, forest = work.cursor[0], work.forest
    cursor.main = list_downward(forest, cursor.root, work.order, 0)
    cursor.nodes = list_downward(forest, cursor.top, work.order, cursor.main)
    count_branches(grid, work, forest, cursor.nodes)
    work.hosts[0] = cursor.root
    hosts, lowest = 1, forest[cursor.top].time
    for index in range(1, cursor.main):
        work.hosts[hosts] = work.order[index]
        hosts += forest[forest[work.order[index]].parent].time >= lowest
    cursor.hosts = hosts


@inline
def _all_recombinations(grid: Grid, work: Work, population: Int) -> Lanes:
    """By the thread's point, the rate of all cuts of a population's branches, whatever they join.

    It would be their length if the sum over the points of joining were an integral.
    """
    cursor, own = work.cursor[0], work.populations[population]
    root, top = work.forest[cursor.root], work.forest[cursor.top]
    trunk, thread = load(grid.points[root.time].above), load(grid.points[top.time].above)
    lineages = count_lineages(grid, work, population, root)
    extra = thread * load(grid.pairs[population, top.population].together)
    decay, gain = passage(grid, population, lineages)
    threaded_decay, threaded_gain = passage(grid, population, lineages + extra)
    store(own.decay, decay)
    store(own.gain, gain)
    store(own.threaded_decay, threaded_decay)
    store(own.threaded_gain, threaded_gain)

    half, branches = load(grid.populations[population].weight) * 0.5, load(own.branches)
    joining = half * (lineages + following(lineages) + load(grid.axis[0].last))
    cut = branches + trunk * (root.population == population)
    cut += thread * (top.population == population)
    floating = carry_up(cut * threaded_gain, threaded_decay)
    later = carry_down(joining, decay)
    below = previous(sum_up(floating * (joining + half * (extra + following(extra)))))
    return below + floating * (later + half * extra) + following(sum_down(branches * gain * later))


@inline
def _idle_recombinations(grid: Grid, work: Work, population: Int) -> Lanes:
    """The same for the cuts that leave the tree as it was, less a term that each host stores.

    Such a lineage rejoins its own branch, or joins any of the three branches at its old parent.
    """
    cursor, forest, own = work.cursor[0], work.forest, work.populations[population]
    top, weight = forest[cursor.top], load(grid.populations[population].weight)
    decay, threaded_decay = load(own.decay), load(own.threaded_decay)
    threaded_gain = load(own.threaded_gain)
    meeting = meeting_weight(grid, population, top.population) * from_point(grid, top.time)
    beyond = len(grid.points) - 1
    # The thread and the root's branch end at k, whatever it is.
    ending_at_k = zeros(grid)
    if top.population == population:
        ending_at_k = carry_up(load(grid.points[top.time].above) * threaded_gain, threaded_decay)
        store(work.thread[0].floating, ending_at_k)
    joined_below, crossing, cut_above = zeros(grid), zeros(grid), zeros(grid)
    for index in range(cursor.hosts):
        number = work.hosts[index]
        if forest[number].population == population:
            branch, start = work.branches[number], forest[number].time
            end = end_of(forest, number, beyond)
            steps = steps_between(grid, start, end)
            floating = carry_up(steps * threaded_gain, threaded_decay) * steps
            store(branch.floating, floating)
            store(branch.joining, meeting * ties(grid, start, end))
            store(branch.rejoining, meeting * ties(grid, top.time, end))
            if index == 0:
                ending_at_k += floating
                store(branch.change_rate, zeros(grid))
            else:
                idle = weight * steps * (load(grid.points[end].only) * 0.5 + 1)
                later = carry_down(idle, decay)
                joined_below += floating * idle
                crossing += floating * (later - idle)
                cut_above += steps * later
                store(branch.change_rate, floating * (later - weight * 1.5))
    ending_at_k = ending_at_k * weight
    above = following(sum_down(cut_above * load(own.gain)))
    return sum_up(joined_below + ending_at_k) + crossing + ending_at_k * 0.5 + above


@inline
def tabulate(grid: Grid, work: Work) -> None:
    """Fill the tables for the present forest. Terms that all states share are left out.

    A state's rate of change is the thread's `change_rate` plus its branch's.
    """
    _survey(grid, work)
    rate = zeros(grid)
    for population in range(len(work.populations)):
        rate += _all_recombinations(grid, work, population)
        rate -= _idle_recombinations(grid, work, population)
    store(work.thread[0].change_rate, rate - at(rate, work.forest[work.cursor[0].top].time))
    length = zeros(grid)
    for node in (work.cursor[0].top, work.cursor[0].root):
        point = grid.points[work.forest[node].time]
        length += load(point.length) * load(point.above)
    store(work.thread[0].length, length)
