"""Local trees, and the prune and regraft that a recombination makes of them."""

from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, Records, inline
from coalfit_arg.kernels.layout import NONE


@inline
def sibling_of(tree: Records, node: Int) -> int:
    parent = tree[tree[node].parent]
    return parent.left + parent.right - node


@inline
def end_of(tree: Records, node: Int, beyond: Int) -> int:
    """The point at which a branch ends, or `beyond` for a root's."""
    parent = tree[node].parent
    return beyond if parent == NONE else tree[parent].time


@inline
def root_of(tree: Records, node: Int) -> int:
    while tree[node].parent != NONE:
        node = tree[node].parent
    return node


@inline
def _replace(tree: Records, old: Int, new: Int) -> None:
    parent = tree[old].parent
    tree[new].parent = parent
    if parent != NONE:
        if tree[parent].left == old:
            tree[parent].left = new
        else:
            tree[parent].right = new


@inline
def prune(tree: Records, node: Int) -> int:
    """Take a branch out with its parent. Its sibling, which is returned, takes their place."""
    sibling = sibling_of(tree, node)
    _replace(tree, tree[node].parent, sibling)
    return sibling


@inline
def graft(tree: Records, node: Int, target: Int, time: Int) -> None:
    """Put a pruned branch back, with its parent on the branch `target`."""
    number = tree[node].parent
    _replace(tree, target, number)
    tree[target].parent = number
    parent = tree[number]
    parent.left, parent.right = node, target
    parent.time, parent.population = time, tree[node].population


@inline
def recombine(tree: Records, event: Any) -> None:
    prune(tree, event.cut)
    graft(tree, event.cut, event.target, event.time)


@inline
def copy_tree(source: Records, target: Records) -> None:
    for node in range(len(source)):
        target[node] = source[node]


@inline
def list_downward(tree: Records, root: Int, order: np.ndarray, start: Int) -> int:
    """Write the nodes from `root` down into `order[start:]`, parents first, and give the end."""
    order[start] = root
    end = start + 1
    while start < end:
        node = tree[order[start]]
        order[end], order[end + 1] = node.left, node.right
        end += 2 * (node.left != NONE)
        start += 1
    return end
