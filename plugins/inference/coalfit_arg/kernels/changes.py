"""The forward algorithm across a recombination that the forest keeps.

The forest says that its branch x leaves its parent p and sibling z, and joins y at the point s.
The whole tree's recombination was one of these, each with its own rate:

- the thread was not on x. It stays where it was, above or below the new node if it is on y;
- it was on x above the cut, and is left behind at p's old place;
- it was on x below the cut, and is carried along;
- it was at (y, s) itself, and x joined it lower down.
"""

from typing import Any

from coalfit.toolkit.jit import inline
from coalfit.toolkit.lanes import load, store
from coalfit_arg.kernels.layout import Grid, Work
from coalfit_arg.kernels.profiles import carry_down, carry_up, following, sum_down, total
from coalfit_arg.kernels.rates import (
    floating_to,
    from_point,
    meeting_weight,
    steps_between,
    tabulate,
    ties,
    zeros,
)
from coalfit_arg.kernels.trees import end_of, graft, prune


@inline
def _prune_forest(work: Work, step: Any) -> None:
    cursor, forest = work.cursor[0], work.forest
    step.spare = forest[step.cut].parent
    step.old_time, step.old_top, step.old_root = forest[step.spare].time, cursor.top, cursor.root
    step.sibling = prune(forest, step.cut)
    if step.spare == cursor.top:
        cursor.top = step.sibling
    if step.spare == cursor.root:
        cursor.root = step.sibling


@inline
def _graft_forest(work: Work, step: Any) -> None:
    cursor = work.cursor[0]
    graft(work.forest, step.cut, step.target, step.time)
    if step.target == cursor.top:
        cursor.top = step.spare
    if step.target == cursor.root:
        cursor.root = step.spare


@inline
def undo_change(work: Work, step: Any) -> None:
    prune(work.forest, step.cut)
    graft(work.forest, step.cut, step.sibling, step.old_time)
    work.cursor[0].top, work.cursor[0].root = step.old_top, step.old_root


@inline
def is_idle(step: Any) -> bool:
    """Whether the forest stays as it was, so that the thread must move."""
    return step.target == step.sibling and step.time == step.old_time


@inline
def _reweigh(grid: Grid, work: Work, step: Any, stay_below: float, log: Any) -> None:
    """Move the forward weights, while the forest is pruned. `log` gets what the traceback needs."""
    cursor, forest, branches = work.cursor[0], work.forest, work.branches
    cut, top, time = forest[step.cut], forest[cursor.top], step.time
    own, only = work.populations[cut.population], load(grid.points[time].only)
    steps, decay = steps_between(grid, cut.time, step.old_time), load(own.decay)
    threaded = carry_up(steps * load(own.threaded_gain), load(own.threaded_decay))
    cut_below = floating_to(grid, threaded, decay, time)
    cut_above = following(sum_down(steps * load(own.gain) * carry_down(only, decay)))
    cut_anywhere = cut_below + cut_above

    at_start = time == forest[step.target].time
    at_end = time == end_of(forest, step.target, len(grid.points) - 1)
    if_above = load(grid.points[time].above) * (1 - 0.5 * at_start) + only * 0.5
    if_below = (from_point(grid, 0) - from_point(grid, time)) * (1 - 0.5 * at_end) + only * 0.5
    onto_top, idle = step.target == cursor.top, is_idle(step)
    tie = if_above if onto_top else zeros(grid) + (1 - 0.5 * (at_start or at_end)) * (not idle)

    on_cut = load(branches[step.cut].forward)
    lower = load(branches[step.sibling].forward) * cut_anywhere
    upper = load(branches[step.spare].forward) * cut_anywhere
    left_behind = on_cut * cut_below * (not onto_top)  # Else the thread's own recombination did it.
    landed = load(grid.points[step.old_time].only) * total(left_behind)
    at_target = branches[step.target].forward[time]
    if step.target == step.sibling:
        at_target += branches[step.spare].forward[time]
        under, over = lower * (not idle) + upper + landed, lower + upper * (not idle) + landed
    else:
        under = over = load(branches[step.target].forward) * cut_anywhere
    joined = meeting_weight(grid, cut.population, top.population) * ties(grid, top.time, time)
    if step.spare == step.old_top:  # Joining at its old time would change nothing.
        joined -= joined * load(grid.points[step.old_time].only)
    joined *= threaded * (at_target * stay_below / grid.populations[cut.population].weight[time])
    carried = on_cut * cut_above * tie

    elsewhere = cut_anywhere * tie
    for index in range(cursor.hosts):
        weights = branches[work.hosts[index]].forward
        store(weights, load(weights) * elsewhere)
    store(branches[step.sibling].forward, (lower + upper + landed) * tie)
    store(branches[step.target].forward, under * if_below)
    store(branches[step.spare].forward, over * if_above)
    store(branches[step.cut].forward, carried + joined)
    store(log.lower, lower)
    store(log.upper, upper)
    store(log.left_behind, left_behind)
    store(log.carried, carried)
    store(log.joined, joined)


@inline
def pass_change(grid: Grid, work: Work, step: Any, stay_below: float, log: Any) -> None:
    """Change the forest, its tables and the forward weights."""
    cursor = work.cursor[0]
    main = cursor.main
    _prune_forest(work, step)
    _reweigh(grid, work, step, stay_below, log)
    _graft_forest(work, step)
    tabulate(grid, work)
    if cursor.main < main:  # Former hosts now hang from the thread.
        for index in range(cursor.main, cursor.nodes):
            store(work.branches[work.order[index]].forward, zeros(grid))
