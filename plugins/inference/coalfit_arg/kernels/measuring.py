"""What the traces follow: figures of an ARG over the part of its chunk that is kept."""

import math

import numpy as np

from coalfit.toolkit.jit import kernel
from coalfit_arg.kernels.layout import Arg, Evidence, Grid, Work
from coalfit_arg.kernels.mutations import prune_alleles, root_chance
from coalfit_arg.kernels.trees import copy_tree, list_downward, recombine, root_of


@kernel
def measure_trees(
    arg: Arg, evidence: Evidence, grid: Grid, work: Work, trees: np.ndarray, sites: np.ndarray
) -> None:
    """Fill `trees` with each one's branch length and height, and `sites` with their log chances."""
    tree, messages, times, site = work.old, work.messages[0], grid.axis[0].times, 0
    copy_tree(arg.first, tree)
    for index in range(arg.used[0] + 1):
        root = root_of(tree, 0)
        nodes, length = list_downward(tree, root, work.order, 0), 0.0
        for place in range(1, nodes):
            node = tree[work.order[place]]
            length += times[tree[node.parent].time] - times[node.time]
        trees[index, 0], trees[index, 1] = length, times[tree[root].time]
        last, event = index == arg.used[0], arg.events[index]
        while site < len(sites) and (last or evidence.sites[site].position < event.position):
            prune_alleles(tree, work.order, nodes, messages, grid, evidence, site)
            chance, own = root_chance(messages, root, evidence, site), evidence.sites[site]
            invariant = own.copies * math.log(chance / own.ancestral + 1e-300)
            sites[site] = math.log(chance + 1e-300) if own.varies else invariant
            site += 1
        if not last:
            recombine(tree, event)
