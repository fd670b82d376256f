"""The forward algorithm over one run of the thread.

`Work.branches[b].forward[k]` is the weight of the state (b, k), and is 0 for all but the hosts.
Each step costs a few SIMD operations a branch, as the rates factor over time.
"""

from coalfit.toolkit.jit import Int, Records, inline
from coalfit.toolkit.lanes import Lanes, load, store
from coalfit_arg.kernels.layout import Evidence, Grid, Work
from coalfit_arg.kernels.mutations import (
    has_two_phases,
    prune_alleles,
    root_chance,
    spread_alleles,
    swap_phase,
)
from coalfit_arg.kernels.profiles import (
    carry_up,
    following,
    previous,
    sum_down,
    survival,
    total,
)
from coalfit_arg.kernels.rates import zeros
from coalfit_arg.kernels.trees import end_of

_LEAST_CHANCE = 1e-280


@inline
def start_from_prior(grid: Grid, work: Work) -> None:
    """The coalescent's weight of each state, where the chunk begins."""
    top = work.forest[work.cursor[0].top]
    decay = load(work.populations[top.population].decay)
    unjoined = carry_up(load(grid.points[top.time].only), decay)
    for index in range(work.cursor[0].hosts):
        branch = work.branches[work.hosts[index]]
        weights = load(branch.joining) * unjoined
        # A node at the thread's own start adds a branch of no length.
        store(branch.forward, weights - weights * load(grid.points[top.time].only) * 0.5)


@inline
def advance(grid: Grid, work: Work, morgans: float, exposure: float) -> Lanes:
    """Pass bases with no recombination and no mutation. Gives the weight at each point."""
    cursor, thread = work.cursor[0], work.thread[0]
    shared = load(thread.change_rate) * morgans + load(thread.length) * exposure
    by_point, scale = zeros(grid), cursor.scale
    for index in range(cursor.hosts):
        branch = work.branches[work.hosts[index]]
        passed = survival(shared + load(branch.change_rate) * morgans)
        weights = load(branch.forward) * scale * passed
        store(branch.forward, weights)
        by_point += weights
    cursor.scale = 1 / total(by_point)
    return by_point


@inline
def _from_other_points(weights: Lanes, floating: Lanes, decay: Lanes) -> Lanes:
    """The floating mass that reaches each point, from a cut branch that ended at another."""
    from_below = previous(carry_up(weights * floating, decay)) * decay
    return floating * following(sum_down(weights)) + from_below


@inline
def offer_recombination(work: Work, by_point: Lanes, weight: float, log: Records) -> None:
    """Let the thread be cut and join elsewhere, or let its host be cut and join it."""
    cursor, forest = work.cursor[0], work.forest
    floating = load(work.thread[0].floating)
    decay = load(work.populations[forest[cursor.top].population].decay)
    arriving = _from_other_points(by_point, floating, decay)
    for index in range(cursor.hosts):
        number = work.hosts[index]
        branch, own = work.branches[number], work.populations[forest[number].population]
        before = load(branch.forward)
        inflow = load(branch.joining) * (arriving + floating * (by_point - before))
        returning = _from_other_points(before, load(branch.floating), load(own.decay))
        inflow = (inflow + load(branch.rejoining) * returning) * weight
        store(log[number].before, before)
        store(log[number].inflow, inflow)
        store(branch.forward, before + inflow)


@inline
def _chance_by_state(
    grid: Grid, work: Work, messages: Records, branch: Int, rate: float, scale: float
) -> Lanes:
    forest, top = work.forest, work.cursor[0].top
    own, thread = messages[branch], messages[top]
    lower = load(grid.points[forest[branch].time].length) * rate
    upper = load(grid.points[end_of(forest, branch, len(grid.points) - 1)].length) * rate
    hanging = load(grid.points[forest[top].time].length) * rate
    norm = max(thread.below_0, thread.below_1)
    thread_0, thread_1 = thread.below_0 / norm, thread.below_1 / norm
    # The host's two ends both have allele 0 or 1, or the lower has 0 or 1 and the upper the other.
    above_0, above_1 = own.above_0 * scale * norm, own.above_1 * scale * norm
    both_0, both_1 = own.below_0 * above_0, own.below_1 * above_1
    rising, falling = own.below_0 * above_1, own.below_1 * above_0
    twice = lower * upper
    with_0 = twice * both_1 + both_0 + upper * rising + lower * falling
    with_1 = twice * both_0 + both_1 + lower * rising + upper * falling
    return with_0 * (hanging * thread_1 + thread_0) + with_1 * (hanging * thread_0 + thread_1)


@inline
def observe(grid: Grid, evidence: Evidence, work: Work, site: Int) -> None:
    """Weigh each state by the chance of a site's alleles, summed over the open phase."""
    cursor, forest, order = work.cursor[0], work.forest, work.order
    first, second = cursor.first_leaf, cursor.second_leaf
    phases, chance = 1 + has_two_phases(evidence, site, first, second), 0.0
    for phase in range(phases):
        messages = work.messages[phase]
        prune_alleles(forest, order, cursor.nodes, messages, grid, evidence, site)
        thread = max(messages[cursor.top].below_0, messages[cursor.top].below_1)
        chance += thread * root_chance(messages, cursor.root, evidence, site)
        spread_alleles(forest, order, cursor.main, messages)
        if phases == 2:
            swap_phase(evidence, site, first, second)
    if chance > _LEAST_CHANCE:  # Else it takes dozens of mutations, and says nothing of the tree.
        by_point, scale = zeros(grid), cursor.scale
        rate, copies = evidence.sites[site].rate, evidence.sites[site].copies
        for index in range(cursor.hosts):
            number = work.hosts[index]
            chances = zeros(grid)
            for phase in range(phases):
                messages = work.messages[phase]
                chances += _chance_by_state(grid, work, messages, number, rate, 1 / chance)
            if copies != 1:  # The chances are then close to 1, and this is their power.
                chances = survival((chances - 1) * -copies)
            weights = load(work.branches[number].forward) * scale * chances
            store(work.branches[number].forward, weights)
            by_point += weights
        cursor.scale = 1 / total(by_point)
