"""Gibbs steps on an ARG: take a thread out, and draw a new one from its exact conditional law.

The chain is extended by two things that are drawn afresh for each step. One is the path of the
thread (`removal.py`), whose probability enters the forward weights. The other is a Poisson process
of positions: the new thread may recombine only at those and where the old one did. So a step costs
by its events and sites, and not by its bases.
"""

import math

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit.toolkit.lanes import load, store
from coalfit_arg.kernels import forward, rebuilding, removal, traceback
from coalfit_arg.kernels.changes import pass_change, undo_change
from coalfit_arg.kernels.layout import Arg, Evidence, Grid, Moves, Work
from coalfit_arg.kernels.maps import distances_to
from coalfit_arg.kernels.phasing import redraw_phase
from coalfit_arg.kernels.rates import tabulate, zeros
from coalfit_arg.kernels.trees import copy_tree, root_of

_SITES_AT_ONCE = 3
"""Sites favour long branches and the bases between them short ones. Were many sites weighed before
their bases, the likeliest states would underflow."""


@inline
def _run_forward(
    evidence: Evidence,
    grid: Grid,
    work: Work,
    count: Int,
    start: tuple[float, float],
    stay_below: float,
) -> None:
    """`start` gives the Morgans and the exposure before the run."""
    cursor, sites = work.cursor[0], evidence.sites
    (morgans, exposure), chances, changes = start, 0, 0
    for index in range(count + 1):
        step = work.steps[index]
        observed = 0
        while cursor.site < len(sites) and sites[cursor.site].position < step.position:
            if observed and observed % _SITES_AT_ONCE == 0:
                cursor.site_knot, here, exposed = distances_to(
                    evidence.knots, cursor.site_knot, sites[cursor.site].position
                )
                forward.advance(grid, work, here - morgans, exposed - exposure)
                morgans, exposure = here, exposed
            forward.observe(grid, evidence, work, cursor.site)
            cursor.site, observed = cursor.site + 1, observed + 1
        by_point = forward.advance(grid, work, step.morgans - morgans, step.exposure - exposure)
        morgans, exposure = step.morgans, step.exposure
        if index < count and step.weight:
            forward.offer_recombination(work, by_point, step.weight, work.at_chances[chances])
            chances += 1
        elif index < count:
            pass_change(grid, work, step, stay_below, work.at_changes[changes])
            changes += 1


@inline
def _run_backward(
    grid: Grid, work: Work, count: Int, branch: Int, point: Int, rng: np.random.Generator
) -> traceback.State:
    """From the last state to the first, leaving the forest as it was at the start."""
    chances, tabulated = 0, True
    for index in range(count):
        chances += work.steps[index].weight > 0
    changes = count - chances
    for index in range(count - 1, -1, -1):
        step = work.steps[index]
        step.branch, step.point = branch, point
        if step.weight:
            chances -= 1
            log = work.at_chances[chances]
            if traceback.recombines(step, log, rng):
                if not tabulated:
                    tabulate(grid, work)
                    tabulated = True
                branch, point = traceback.state_before_recombination(grid, work, step, log, rng)
        else:
            changes -= 1
            branch, point = traceback.state_before_change(work, step, work.at_changes[changes], rng)
            undo_change(work, step)
            tabulated = False
    return branch, point


@inline
def _any_branch(work: Work, rng: np.random.Generator) -> int:
    node = int(rng.random() * (len(work.old) - 1))
    return node + (node >= root_of(work.old, 0))


@inline
def _rethread(
    arg: Arg,
    fresh: Arg,
    evidence: Evidence,
    grid: Grid,
    work: Work,
    moves: Moves,
    leaf: Int,
    rng: np.random.Generator,
) -> bool:
    """Write into `fresh` the ARG with a new thread for a leaf, or for subtrees if it is negative.

    It fails only where every state's weight is too small for a float.
    """
    cursor, density = work.cursor[0], moves.chances_per_morgan
    stay_below = 1.0 if leaf >= 0 else moves.stay_below
    removal.draw_chances(evidence.knots, density, work, rng)
    copy_tree(arg.first, work.old)
    cursor.site = cursor.knot = cursor.site_knot = cursor.event = cursor.chance = 0
    start, first, last = (0.0, 0.0), True, False
    while not last:
        branch, point = removal.open_forest(work, leaf if leaf >= 0 else _any_branch(work, rng))
        tabulate(grid, work)
        cursor.scale = 1.0
        for node in range(len(work.forest)):
            store(work.branches[node].forward, zeros(grid))
        if first:
            forward.start_from_prior(grid, work)
        else:  # Between runs the tree stays as it was.
            work.branches[branch].forward[point] = 1
        count, branch, point = removal.list_run(arg, evidence.knots, work, density, stay_below, rng)
        last = cursor.event == arg.used[0]
        _run_forward(evidence, grid, work, count, start, stay_below)
        if not 0 < cursor.scale < math.inf or not (
            last or work.branches[branch].forward[point] > 0
        ):
            return False
        if last:
            for node in range(len(work.forest)):
                store(work.branches[node].draws, load(work.branches[node].forward))
            branch, point = traceback.draw_state(work, rng)
        branch, point = _run_backward(grid, work, count, branch, point, rng)
        if first:
            rebuilding.begin(fresh, work, branch, point)
        rebuilding.rebuild_run(fresh, work, count, branch, point)
        if not last:
            rebuilding.keep_event(fresh, work, arg.events[cursor.event])
            cursor.event += 1
        start, first = (work.steps[count].morgans, work.steps[count].exposure), False
    return True


@kernel
def rethread(
    arg: Arg,
    fresh: Arg,
    evidence: Evidence,
    grid: Grid,
    work: Work,
    moves: Moves,
    leaves: np.ndarray,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """A step for each of `leaves`, in which a negative number asks for subtrees.

    Gives the steps that the scratch space allowed, and how many of them failed.
    """
    cursor, haplotypes, failed = work.cursor[0], len(evidence.individuals), 0
    for done in range(len(leaves)):
        if arg.used[0] > len(work.at_changes):
            return done, failed
        own = leaves[done] if leaves[done] >= 0 else int(rng.random() * haplotypes)
        start, end = evidence.individuals[own, 0], evidence.individuals[own, 1]
        other = start + int(rng.random() * (end - start - 1))
        cursor.first_leaf, cursor.second_leaf = own, other + (own <= other < end - 1)
        if _rethread(arg, fresh, evidence, grid, work, moves, leaves[done], rng):
            copy_tree(fresh.first, arg.first)
            arg.used[0] = fresh.used[0]
            for index in range(fresh.used[0]):
                arg.events[index] = fresh.events[index]
            if cursor.first_leaf != cursor.second_leaf:
                redraw_phase(arg, evidence, grid, work, rng)
        else:
            failed += 1
    return len(leaves), failed
