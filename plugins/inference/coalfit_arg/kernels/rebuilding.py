"""Puts a traced thread back into its forest, as the events of a new ARG."""

from typing import Any

from coalfit.toolkit.jit import Int, inline
from coalfit_arg.kernels.layout import Arg, Work
from coalfit_arg.kernels.trees import copy_tree, graft, prune, recombine


@inline
def _append(arg: Arg, position: Int, cut: Int, target: Int, time: Int) -> Any:
    event = arg.events[arg.used[0]]
    event.position, event.cut, event.target, event.time = position, cut, target, time
    arg.used[0] += 1
    return event


@inline
def begin(arg: Arg, work: Work, branch: Int, point: Int) -> None:
    """Start with the forest at the chunk's first base, and the thread in this state."""
    cursor = work.cursor[0]
    copy_tree(work.forest, work.new)
    work.new[cursor.top].parent = cursor.hook
    graft(work.new, cursor.top, branch, point)
    copy_tree(work.new, arg.first)
    arg.used[0] = 0
    for node in range(len(work.new)):
        work.to_new[node] = node


@inline
def _restore(arg: Arg, work: Work, step: Any, before: Int, top: Int) -> int:
    """The event that a change of the forest stands for, given the thread's states around it."""
    new, to_new, spare = work.new, work.to_new, work.cursor[0].hook
    hook, on_cut = new[top].parent, step.branch == step.cut
    cut = hook if on_cut and before == step.cut else to_new[step.cut]
    moved = new[cut].parent
    sibling = prune(new, cut)
    top = sibling if moved == top else top
    target = to_new[step.target]
    if on_cut and before != step.cut:
        target, time = top, step.point
    else:
        target, time = new[top].parent if step.branch == step.target else target, step.time
        top = moved if target == top else top
    graft(new, cut, target, time)
    _append(arg, step.position, cut, target, time)
    if new[top].parent != hook:
        to_new[step.spare], to_new[spare] = to_new[spare], to_new[step.spare]
    return top


@inline
def rebuild_run(arg: Arg, work: Work, count: Int, branch: Int, point: Int) -> None:
    """The thread starts in this state."""
    top = work.to_new[work.cursor[0].top] + 0
    for index in range(count):
        step = work.steps[index]
        if not step.weight:
            top = _restore(arg, work, step, branch, top)
        elif step.branch != branch or step.point != point:
            host = work.to_new[step.branch]
            cut, target = (host + 0, top) if step.by_sibling else (top, host + 0)
            recombine(work.new, _append(arg, step.position, cut, target, step.point))
        branch, point = step.branch, step.point


@inline
def keep_event(arg: Arg, work: Work, event: Any) -> None:
    """Pass an event between two runs, at which the old tree and the new are alike."""
    for node in range(len(work.new)):
        work.to_forest[node] = work.to_new[work.to_forest[node]]
    for node in range(len(work.new)):
        work.to_new[node] = work.to_forest[node]
    cut, target = work.to_new[event.cut], work.to_new[event.target]
    recombine(work.new, _append(arg, event.position, cut, target, event.time))
    recombine(work.old, event)
