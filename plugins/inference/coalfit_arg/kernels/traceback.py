"""Stochastic traceback: each state is drawn given the next, and then the cut that links them."""

from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, Records, inline
from coalfit.toolkit.lanes import Lanes, load, store
from coalfit_arg.kernels.changes import is_idle
from coalfit_arg.kernels.layout import Grid, Work
from coalfit_arg.kernels.profiles import at, total
from coalfit_arg.kernels.rates import floating_to, zeros

State = tuple[int, int]
"""A branch and a point."""


@inline
def _draw_point(work: Work, weights: Lanes, rng: np.random.Generator) -> int:
    draws = work.thread[0].draws
    store(draws, weights)
    left, chosen = total(weights) * rng.random(), 0
    for point in range(len(draws)):
        if draws[point] > 0 and left >= 0:
            left, chosen = left - draws[point], point
    return chosen


@inline
def draw_state(work: Work, rng: np.random.Generator) -> State:
    """One by the hosts' `draws`."""
    left, chosen = 0.0, 0
    for index in range(work.cursor[0].hosts):
        left += total(load(work.branches[work.hosts[index]].draws))
    left *= rng.random()
    for index in range(work.cursor[0].hosts):
        weight = total(load(work.branches[work.hosts[index]].draws))
        if weight > 0 and left >= 0:
            left, chosen = left - weight, work.hosts[index]
    return chosen, _draw_point(work, load(work.branches[chosen].draws), rng)


@inline
def recombines(step: Any, log: Records, rng: np.random.Generator) -> bool:
    """Whether the thread took this chance to reach the step's state."""
    own = log[step.branch]
    inflow = own.inflow[step.point]
    return rng.random() * (own.before[step.point] + inflow) < inflow


@inline
def state_before_recombination(
    grid: Grid, work: Work, step: Any, log: Records, rng: np.random.Generator
) -> State:
    """Also notes in the step which of the two branches was cut."""
    forest, host, point = work.forest, work.branches[step.branch], step.point
    elsewhere = (zeros(grid) + 1) - load(grid.points[point].only)
    decay = load(work.populations[forest[step.branch].population].decay)
    by_host = floating_to(grid, load(host.floating), decay, point) * host.rejoining[point]
    by_host *= load(log[step.branch].before) * elsewhere
    decay = load(work.populations[forest[work.cursor[0].top].population].decay)
    by_thread = floating_to(grid, load(work.thread[0].floating), decay, point) * host.joining[point]
    weights = zeros(grid)
    for index in range(work.cursor[0].hosts):
        number = work.hosts[index]
        own = load(log[number].before) * by_thread
        if number == step.branch:
            own = own * elsewhere + by_host
        store(work.branches[number].draws, own)
        weights += own
    if not total(weights) > 0:  # Rounding alone gave it an inflow.
        return step.branch + 0, point + 0
    branch, earlier = draw_state(work, rng)
    if branch == step.branch:
        step.by_sibling = rng.random() * host.draws[earlier] < at(by_host, earlier)
    return branch, earlier


@inline
def _either_side(step: Any, lower: float, upper: float, rng: np.random.Generator) -> Int:
    return step.sibling if rng.random() * (lower + upper) < lower else step.spare


@inline
def state_before_change(work: Work, step: Any, log: Any, rng: np.random.Generator) -> State:
    branch, point = step.branch + 0, step.point + 0
    if branch == step.cut:
        if rng.random() * (log.carried[point] + log.joined[point]) < log.joined[point]:
            branch, point = step.target, step.time
            if branch == step.sibling:
                branch = _either_side(step, log.lower[point], log.upper[point], rng)
    elif (step.target if branch == step.spare else branch) == step.sibling:
        lower = log.lower[point] * (not (is_idle(step) and branch == step.sibling))
        upper = log.upper[point] * (not (is_idle(step) and branch == step.spare))
        landed = total(load(log.left_behind)) * (point == step.old_time)
        if rng.random() * (lower + upper + landed) < landed:
            branch, point = step.cut, _draw_point(work, load(log.left_behind), rng)
        else:
            branch = _either_side(step, lower, upper, rng)
    elif branch == step.spare:
        branch = step.target
    return branch, point
