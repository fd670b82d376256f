"""Takes a thread out of an ARG, and lists the steps at which a new one may change.

The thread follows one branch along the chunk. Where another lineage joins that branch, it stays on
the lower part with the chance `stay_below`, and otherwise takes the upper. What remains is a forest
of the main tree and the subtree that hung from the thread.
"""

import math
from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, Records, inline
from coalfit_arg.kernels.layout import NONE, Arg, Work
from coalfit_arg.kernels.maps import distances_to, position_after
from coalfit_arg.kernels.trees import copy_tree, graft, prune, recombine, root_of, sibling_of


@inline
def draw_chances(knots: Records, density: float, work: Work, rng: np.random.Generator) -> None:
    """The positions that a Poisson process hits, of this density per Morgan, and then the end."""
    count, knot, morgans = 0, 0, rng.standard_exponential() / density
    last, end = knots[len(knots) - 1], knots[len(knots) - 1].position
    while morgans < last.morgans and count < len(work.chances) - 1:
        knot, position = position_after(knots, knot, morgans)
        work.chances[count] = position
        count += position < end and (count == 0 or position > work.chances[count - 1])
        morgans += rng.standard_exponential() / density
    work.chances[count] = end + 1


@inline
def _place(step: Any, position: Int, knots: Records, cursor: Any, density: float) -> None:
    """A step that has a `density` is a chance, and makes up for how rarely one falls there."""
    cursor.knot, step.morgans, step.exposure = distances_to(knots, cursor.knot, position)
    knot = knots[cursor.knot]
    step.position, step.weight, step.by_sibling = position, 0.0, False
    if density:
        step.weight = knot.recombination_rate / -math.expm1(-density * knot.recombination_rate)


@inline
def open_forest(work: Work, top: Int) -> tuple[int, int]:
    """Make the forest from the old tree, and give the state that the thread had."""
    cursor, forest = work.cursor[0], work.forest
    copy_tree(work.old, forest)
    for node in range(len(forest)):
        work.to_forest[node] = node
    cursor.top, cursor.hook = top, forest[top].parent
    host = prune(forest, top)
    forest[top].parent = NONE
    cursor.root = root_of(forest, host)
    return host, forest[cursor.hook].time + 0


@inline
def _project(work: Work, event: Any, top: Int, step: Any, stays_below: bool) -> int:
    """Apply an event to the old tree, and write it as the forest sees it. Gives the new top."""
    old, to_forest = work.old, work.to_forest
    hook, moved = old[top].parent, old[event.cut].parent
    step.cut = to_forest[sibling_of(old, top) if event.cut == hook else event.cut]
    sibling = prune(old, event.cut)
    top = sibling if moved == top else top
    joins_thread = event.target == top and stays_below
    on_host = joins_thread or event.target == old[top].parent
    step.target = to_forest[sibling_of(old, top) if on_host else event.target]
    step.time = old[old[top].parent].time if joins_thread else event.time
    graft(old, event.cut, event.target, event.time)
    top = moved if event.target == top and not joins_thread else top
    to_forest[hook], to_forest[old[top].parent] = to_forest[old[top].parent], to_forest[hook]
    return top


@inline
def list_run(
    arg: Arg,
    knots: Records,
    work: Work,
    density: float,
    stay_below: float,
    rng: np.random.Generator,
) -> tuple[int, int, int]:
    """List the steps up to the chunk's end, or to where the main tree moves into the subtree.

    Gives their number, past which one more marks the end, and the old thread's state there.
    """
    cursor, old, steps = work.cursor[0], work.old, work.steps
    top, count, position, ended = cursor.top, 0, 0, False
    while not ended:
        ended = cursor.event == arg.used[0]
        event = arg.events[cursor.event]
        position = knots[len(knots) - 1].position if ended else event.position
        while work.chances[cursor.chance] <= position:
            if work.chances[cursor.chance] < position:
                _place(steps[count], work.chances[cursor.chance], knots, cursor, density)
                count += 1
            cursor.chance += 1
        host = sibling_of(old, top)
        on_thread = event.cut == top or (event.cut == host and event.target == top)
        ended |= not on_thread and event.cut == host and old[old[top].parent].parent == NONE
        _place(steps[count], position, knots, cursor, density * on_thread)
        if not ended:
            if on_thread:
                recombine(old, event)
            else:
                top = _project(work, event, top, steps[count], rng.random() < stay_below)
            count += 1
            cursor.event += 1
    return count, work.to_forest[sibling_of(old, top)] + 0, old[old[top].parent].time + 0
